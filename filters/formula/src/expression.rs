//! Prepares a formula for `nanoexpr`, which parses and evaluates it.
//!
//! That library has no quoted names, looks names up only when it evaluates, and gives up at the
//! first argument that has no value. So each name becomes a letter, and each argument of `if` and
//! `or` an expression of its own. All keeps its offset, by which a fault is placed.

use std::ops::{Range, RangeInclusive};

use trapline_common::nearest;

use crate::functions::FUNCTIONS;
use crate::program::Compiled;

const MAX_BYTES: usize = 2000;
const MAX_DEPTH: usize = 16;
/// Each is one of the letters a to z and A to Z.
pub const MAX_INPUTS: usize = 52;

#[derive(Default)]
pub struct Expression {
    /// In the order in which they first come.
    pub inputs: Vec<Input>,
    /// The last is the whole.
    pub parts: Vec<Part>,
    /// A part calls the Nth of these `_N`.
    pub choices: Vec<Choice>,
}

pub struct Input {
    pub name: String,
    pub at: usize,
}

pub struct Part {
    pub text: String,
    pub at: usize,
}

/// A call, with the positions of its arguments among the parts.
pub enum Choice {
    If(usize),
    Or(Range<usize>),
}

pub struct Fault {
    /// An offset in the formula.
    pub at: Option<usize>,
    pub message: String,
}

/// A parenthesis that is open.
struct Group<'a> {
    /// Its function's offset, name and number of arguments.
    function: Option<(usize, &'a str, RangeInclusive<usize>)>,
    /// The offset of the parenthesis, and then of each comma.
    separators: Vec<usize>,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn letter(input: usize) -> u8 {
    if input < 26 { b'a' + input as u8 } else { b'A' + (input - 26) as u8 }
}

/// The inverse of [`letter`].
pub fn input_of(letter: u8) -> usize {
    usize::from(if letter >= b'a' { letter - b'a' } else { letter - b'A' + 26 })
}

fn fault<T>(at: usize, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { at: Some(at), message: message.into() })
}

impl Fault {
    pub fn describe(&self, formula: &str) -> String {
        let place = match self.at.and_then(|at| formula.split_at_checked(at)) {
            Some((_, after)) if after.trim().is_empty() => "at the end: ".into(),
            Some((before, _)) => format!("at character {}: ", before.chars().count() + 1),
            None => String::new(),
        };
        format!("value: {place}{}", self.message)
    }
}

impl Expression {
    pub fn parse(formula: &str) -> Result<Self, Fault> {
        let whole = |message: String| Err(Fault { at: None, message });
        if formula.len() > MAX_BYTES {
            return whole(format!("must be at most {MAX_BYTES} bytes long"));
        }
        let (expression, text) = (Self::default(), formula.into());
        let expression = Scanner { formula, text, groups: Vec::new(), expression }.scan()?;
        Compiled::new(&expression, &mut Vec::new()).map_err(|(at, kind)| Fault {
            at: Some(at.start),
            message: explain(kind, formula.get(at).unwrap_or_default()),
        })?;
        if expression.inputs.is_empty() {
            return whole("must use at least one value".into());
        }
        Ok(expression)
    }
}

fn explain(kind: nanoexpr::ErrorKind, found: &str) -> String {
    use nanoexpr::ErrorKind::*;
    match (kind, found) {
        (UnexpectedCharacter, "=" | "&" | "|") => format!("did you mean `{found}{found}`?"),
        (UnexpectedCharacter, "." | "\"" | "'" | "{" | "[") => {
            format!(
                "`{found}` is not expected here; a name with other characters goes in backticks"
            )
        }
        (UnexpectedCharacter, _) if !found.is_ascii() => {
            format!("`{found}` ({}) is not expected here", found.escape_unicode())
        }
        (UnexpectedToken, _)
            if found.starts_with(|c: char| c.is_ascii_alphanumeric() || "_`(".contains(c)) =>
        {
            "an operator is missing before this".into()
        }
        (UnexpectedCharacter | UnexpectedToken, _) => format!("`{found}` is not expected here"),
        (UnexpectedEnd, _) => "a number or a name is missing".into(),
        (UnclosedParenthesis, _) => "this parenthesis is never closed".into(),
        (TooDeep | TooLong, _) => "it is nested too deeply".into(),
        _ => kind.to_string(),
    }
}

struct Scanner<'a> {
    formula: &'a str,
    /// The formula, rewritten as far as it has been scanned.
    text: Vec<u8>,
    groups: Vec<Group<'a>>,
    expression: Expression,
}

impl<'a> Scanner<'a> {
    fn scan(mut self) -> Result<Expression, Fault> {
        let mut at = 0;
        while let Some(&byte) = self.formula.as_bytes().get(at) {
            at = match byte {
                b'0'..=b'9' => self.number(at)?,
                b'`' => self.quoted(at)?,
                _ if is_in_name(byte) => self.word(at)?,
                b'(' => self.open(at, None)?,
                b')' => self.close(at)?,
                b',' => {
                    self.groups.last_mut().into_iter().for_each(|open| open.separators.push(at));
                    at + 1
                }
                _ => at + 1,
            };
        }
        self.add_part(0..at);
        Ok(self.expression)
    }

    fn word_at(&self, at: usize) -> &'a str {
        let length = self.formula.bytes().skip(at).take_while(|&byte| is_in_name(byte)).count();
        &self.formula[at..at + length]
    }

    /// Passes over digits, and an exponent's `e`, which must not be taken for a name.
    fn number(&self, at: usize) -> Result<usize, Fault> {
        let mut end = at + self.word_at(at).len();
        if self.formula[end..].starts_with('.') {
            end += 1 + self.word_at(end + 1).len();
        }
        let literal = &self.formula[at..end];
        let is_valid = literal.bytes().all(|byte| byte.is_ascii_digit() || b".eE".contains(&byte));
        // `1e` is whole only with the sign and digits that follow.
        let next = &self.formula.as_bytes()[end..];
        let is_whole =
            !literal.ends_with(['e', 'E']) || matches!(next, [b'+' | b'-', b'0'..=b'9', ..]);
        if !is_valid || !is_whole || next.starts_with(b"`") {
            return fault(at, format!("`{literal}` is no number, or lacks an operator"));
        }
        Ok(end)
    }

    /// The offset of the parenthesis, if one comes next.
    fn call_after(&self, end: usize) -> Option<usize> {
        let rest = self.formula[end..].trim_ascii_start();
        rest.starts_with('(').then_some(self.formula.len() - rest.len())
    }

    fn quoted(&mut self, at: usize) -> Result<usize, Fault> {
        let Some((name, _)) = self.formula[at + 1..].split_once('`') else {
            return fault(at, "this backtick is never closed");
        };
        let end = at + name.len() + 2;
        if let Some(next) = self.call_after(end) {
            return fault(next, "an operator is missing before this");
        }
        // A letter just after a word would join it.
        if at > 0 && is_in_name(self.formula.as_bytes()[at - 1]) {
            return fault(at, "an operator is missing before this");
        }
        self.input(name, at..end)
    }

    fn word(&mut self, at: usize) -> Result<usize, Fault> {
        let word = self.word_at(at);
        let Some(parenthesis) = self.call_after(at + word.len()) else {
            return self.input(word, at..at + word.len());
        };
        let Some((_, arguments)) = FUNCTIONS.into_iter().find(|(name, _)| *name == word) else {
            let names = FUNCTIONS.map(|(name, _)| name);
            let hint = match nearest(word, names) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the functions are {}", names.join(", ")),
            };
            return fault(at, format!("there is no function `{word}`; {hint}"));
        };
        self.open(parenthesis, Some((at, word, arguments)))
    }

    fn input(&mut self, name: &str, span: Range<usize>) -> Result<usize, Fault> {
        let inputs = &mut self.expression.inputs;
        let number = inputs.iter().position(|input| input.name == name).unwrap_or_else(|| {
            inputs.push(Input { name: name.into(), at: span.start });
            inputs.len() - 1
        });
        if number == MAX_INPUTS {
            return fault(span.start, format!("a formula may use up to {MAX_INPUTS} values"));
        }
        Ok(self.replace(span, &[letter(number)]))
    }

    /// Gives the end of the span.
    fn replace(&mut self, span: Range<usize>, name: &[u8]) -> usize {
        self.text[span.clone()].fill(b' ');
        self.text[span.start..][..name.len()].copy_from_slice(name);
        span.end
    }

    fn open(
        &mut self,
        at: usize,
        function: Option<(usize, &'a str, RangeInclusive<usize>)>,
    ) -> Result<usize, Fault> {
        if self.groups.len() == MAX_DEPTH {
            return fault(at, format!("parentheses may be nested {MAX_DEPTH} deep"));
        }
        self.groups.push(Group { function, separators: vec![at] });
        Ok(at + 1)
    }

    fn close(&mut self, at: usize) -> Result<usize, Fault> {
        let Some(Group { function: Some((start, name, allowed)), mut separators }) =
            self.groups.pop()
        else {
            return Ok(at + 1);
        };
        let is_empty = self.formula[separators[0] + 1..at].trim().is_empty();
        let count = if is_empty { 0 } else { separators.len() };
        if !allowed.contains(&count) {
            let takes = match allowed.into_inner() {
                (1, 1) => "1 argument".into(),
                (least, most) if least == most => format!("{least} arguments"),
                (least, most) => format!("{least} to {most} arguments"),
            };
            return fault(start, format!("`{name}` takes {takes}, not {count}"));
        }
        let first = self.expression.parts.len();
        let choice = match name {
            "if" => Choice::If(first),
            "or" => Choice::Or(first..first + count),
            _ => return Ok(at + 1),
        };
        separators.push(at);
        separators.windows(2).for_each(|pair| self.add_part(pair[0] + 1..pair[1]));
        // It fits: the shortest call, `or(,)`, has room for four digits.
        let name = format!("_{}", self.expression.choices.len());
        self.expression.choices.push(choice);
        Ok(self.replace(start..at + 1, name.as_bytes()))
    }

    fn add_part(&mut self, span: Range<usize>) {
        let text = String::from_utf8_lossy(&self.text[span.clone()]).into();
        self.expression.parts.push(Part { text, at: span.start });
    }
}
