//! The tree from and to TOML.
//!
//! The toml crate holds every token, every event and a B-tree for each table at once, several
//! kilobytes an agent. So its parser is driven here directly, a few lines at a time.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::mem::take;

use toml_parser::decoder::{Encoding, ScalarKind};
use toml_parser::lexer::TokenKind;
use toml_parser::parser::{EventReceiver, RecursionGuard, ValidateWhitespace, parse_document};
use toml_parser::{ErrorSink, Expected, ParseError, Raw, Source, Span};

use super::tree::{MAX_VALUES, Node, Origin, TOO_MANY_VALUES, Table, problem_at};
use crate::problems::{Problem, is_bare_key};

/// For brackets, and for the parts of a dotted key.
const MAX_DEPTH: u32 = 32;
const TOKENS_AT_A_TIME: usize = 4096;
/// The parser needs all the tokens between two brackets at once.
const MAX_TOKENS: usize = 5_000_000;
const TOO_MANY_TOKENS: &str = "one list or inline table holds at most 5,000,000 words, signs and \
    spaces; give its entries headers of their own, or write JSON";

pub(super) fn parse(text: &str) -> Result<Node<'_>, Problem> {
    let source = Source::new(text);
    let mut builder = Builder { text, ..Builder::default() };
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    for token in source.lex() {
        tokens.push(token);
        if tokens.len() > MAX_TOKENS {
            return Err(problem_at(text, token.span().start(), TOO_MANY_TOKENS));
        }
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
        let between_lines = token.kind() == TokenKind::Newline && depth == 0;
        if token.kind() == TokenKind::Eof || (between_lines && tokens.len() >= TOKENS_AT_A_TIME) {
            let mut first_error: Option<ParseError> = None;
            let mut checked = ValidateWhitespace::new(&mut builder, source);
            let mut bounded = RecursionGuard::new(&mut checked, MAX_DEPTH);
            parse_document(&tokens, &mut bounded, &mut first_error);
            if let Some(error) = first_error {
                return Err(describe(text, &error));
            }
            if builder.count > MAX_VALUES {
                return Err(problem_at(text, token.span().start(), TOO_MANY_VALUES));
            }
            tokens.clear();
        }
    }
    builder.end_section();
    Ok(Node::Table(builder.root, Origin::Implied))
}

fn describe(text: &str, error: &ParseError) -> Problem {
    let mut message = format!("invalid TOML: {}", error.description());
    for (index, expected) in error.expected().unwrap_or_default().iter().enumerate() {
        message += if index == 0 { ", expected " } else { " or " };
        match expected {
            Expected::Literal("\n") => message += "a new line",
            Expected::Literal(literal) => message += &format!("`{literal}`"),
            Expected::Description(description) => message += description,
            _ => message += "something else",
        }
    }
    let span = error.unexpected().or(error.context()).unwrap_or_default();
    let line =
        text.split('\n').nth(text.bytes().take(span.start()).filter(|b| *b == b'\n').count());
    if line.is_some_and(|line| line.contains(['\u{a0}', '\u{201c}', '\u{201d}'])) {
        message += "; the line holds a no-break space or a curly quote";
    } else if span.start() == 0 {
        message += "; if this is JSON, it must start with `{`";
    }
    problem_at(text, span.start(), &message)
}

type Keys<'a> = Vec<Cow<'a, str>>;

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    count: usize,
    root: Table<'a>,
    header: Option<(Keys<'a>, Origin)>,
    /// The lines since the last header.
    section: Table<'a>,
    /// Unclosed brackets, each with the key that it will go under.
    open: Vec<(Keys<'a>, Node<'a>)>,
    keys: Keys<'a>,
}

impl<'a> Builder<'a> {
    fn raw(&self, span: Span, encoding: Option<Encoding>) -> Raw<'a> {
        let text = self.text.get(span.start()..span.end()).unwrap_or_default();
        Raw::new_unchecked(text, encoding, span)
    }

    fn end_section(&mut self) {
        let lines = take(&mut self.section);
        match self.header.take() {
            None => self.root.extend(lines),
            Some((mut keys, origin)) => {
                let mut node = Node::Table(lines, origin);
                if origin == Origin::ListHeader {
                    node = Node::List(vec![node]);
                }
                self.count += append(&mut self.root, &mut keys, node);
            }
        }
    }

    fn add(&mut self, node: Node<'a>) {
        self.count += 1 + match self.open.last_mut() {
            Some((_, Node::List(items))) => {
                items.push(node);
                0
            }
            Some((_, Node::Table(table, _))) => append(table, &mut self.keys, node),
            _ => append(&mut self.section, &mut self.keys, node),
        };
    }

    fn begin(&mut self, node: Node<'a>) -> bool {
        self.open.push((take(&mut self.keys), node));
        true
    }

    fn end(&mut self) {
        if let Some((keys, node)) = self.open.pop() {
            self.keys = keys;
            self.add(node);
        }
    }
}

/// Puts `node` under the dotted key, which is used up. Gives how many tables that has added.
fn append<'a>(mut table: &mut Table<'a>, keys: &mut Keys<'a>, node: Node<'a>) -> usize {
    let mut added = 0;
    let Some(last) = keys.pop() else { return added };
    for key in keys.drain(..) {
        if !matches!(table.last(), Some((latest, Node::Table(_, Origin::Implied))) if *latest == key)
        {
            table.push((key, Node::Table(Vec::new(), Origin::Implied)));
            added += 1;
        }
        let Some((_, Node::Table(inner, _))) = table.last_mut() else { return added };
        table = inner;
    }
    table.push((last, node));
    added
}

impl EventReceiver for Builder<'_> {
    fn std_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.end_section();
        self.header = Some((take(&mut self.keys), Origin::Header));
    }

    fn array_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.end_section();
        self.header = Some((take(&mut self.keys), Origin::ListHeader));
    }

    fn std_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.count += 1;
    }

    fn array_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.count += 1;
    }

    fn inline_table_open(&mut self, _: Span, _: &mut dyn ErrorSink) -> bool {
        self.begin(Node::Table(Vec::new(), Origin::Braces))
    }

    fn inline_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.end();
    }

    fn array_open(&mut self, _: Span, _: &mut dyn ErrorSink) -> bool {
        self.begin(Node::List(Vec::new()))
    }

    fn array_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.end();
    }

    fn simple_key(&mut self, span: Span, encoding: Option<Encoding>, errors: &mut dyn ErrorSink) {
        if self.keys.len() == MAX_DEPTH as usize {
            return errors.report_error(ParseError::new("too many dots").with_unexpected(span));
        }
        let mut key = Cow::Borrowed("");
        self.raw(span, encoding).decode_key(&mut key, errors);
        self.keys.push(key);
    }

    fn scalar(&mut self, span: Span, encoding: Option<Encoding>, errors: &mut dyn ErrorSink) {
        let mut text = Cow::Borrowed("");
        let node = match self.raw(span, encoding).decode_scalar(&mut text, errors) {
            ScalarKind::String | ScalarKind::DateTime => Some(Node::Text(text)),
            ScalarKind::Boolean(value) => Some(Node::Bool(value)),
            ScalarKind::Float => text.parse::<f64>().is_ok().then_some(Node::Number(text)),
            ScalarKind::Integer(radix) => i128::from_str_radix(&text, radix.value())
                .ok()
                .map(|value| Node::Number(value.to_string().into())),
        };
        match node {
            Some(node) => self.add(node),
            None => errors.report_error(
                ParseError::new("not a number; text goes in quotes").with_unexpected(span),
            ),
        }
    }
}

/// Writes `[kind.name]` and a line for each key.
pub(crate) fn write_entry(
    output: &mut impl Write,
    kind: &str,
    name: &str,
    keys: &Table,
) -> fmt::Result {
    writeln!(output, "[{kind}.{}]", Key(name))?;
    keys.iter().try_for_each(|(key, value)| writeln!(output, "{} = {}", Key(key), Inline(value)))
}

struct Key<'a>(&'a str);

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_bare_key(self.0) { f.write_str(self.0) } else { write_text(f, self.0) }
    }
}

/// Always on one line, and with no control character left to reach a terminal.
fn write_text(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    for char in text.chars() {
        match char {
            '"' | '\\' => write!(f, "\\{char}")?,
            _ if char.is_control() => write!(f, "\\u{:04X}", u32::from(char))?,
            _ => f.write_char(char)?,
        }
    }
    f.write_char('"')
}

struct Inline<'a>(&'a Node<'a>);

impl fmt::Display for Inline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index: usize| if index == 0 { "" } else { "," };
        match self.0 {
            // No entry holds a null: the reader takes one as an absent key.
            Node::Null => f.write_str("{}"),
            Node::Bool(value) => write!(f, "{value}"),
            Node::Number(digits) => f.write_str(digits),
            Node::Text(text) => write_text(f, text),
            Node::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{}", if index == 0 { "" } else { ", " }, Inline(item))?;
                }
                f.write_char(']')
            }
            Node::Table(table, _) => {
                f.write_char('{')?;
                for (index, (key, value)) in table.iter().enumerate() {
                    write!(f, "{} {} = {}", comma(index), Key(key), Inline(value))?;
                }
                f.write_str(if table.is_empty() { "}" } else { " }" })
            }
        }
    }
}
