//! An expression, compiled to be evaluated for one table row after another.

use std::ops::Range;

use nanoexpr::{Context, ErrorKind, Instruction, Program};

use crate::expression::{Choice, Expression, input_of};
use crate::functions;

pub struct Compiled<'a> {
    choices: &'a [Choice],
    /// One for each part.
    programs: Vec<Program<'a, 'a, f64>>,
}

/// An instruction takes at least one character, and `&&` or `||`, which have two, take two.
fn most_instructions(text: &str) -> usize {
    text.bytes().filter(|&byte| byte != b' ').count()
}

impl<'a> Compiled<'a> {
    /// `code` is room for the instructions. An error has its span in the formula.
    pub fn new<'code>(
        expression: &'a Expression,
        code: &'code mut Vec<Instruction<'a, f64>>,
    ) -> Result<Compiled<'code>, (Range<usize>, ErrorKind)> {
        let size = expression.parts.iter().map(|part| most_instructions(&part.text)).sum();
        code.resize(size, Instruction::default());
        let (mut room, mut programs) = (&mut code[..], Vec::with_capacity(expression.parts.len()));
        for part in &expression.parts {
            let own;
            (own, room) = room.split_at_mut(most_instructions(&part.text));
            programs.push(nanoexpr::compile(&part.text, own).map_err(|error| {
                (part.at + error.span.start..part.at + error.span.end, error.kind)
            })?);
        }
        Ok(Compiled { choices: &expression.choices, programs })
    }

    /// The inputs and the result are finite.
    pub fn evaluate(&self, inputs: &[Option<f64>]) -> Option<f64> {
        // Adding zero turns -0 into 0.
        Scope { compiled: self, inputs }.part(self.programs.len() - 1).map(|result| result + 0.0)
    }
}

struct Scope<'a> {
    compiled: &'a Compiled<'a>,
    inputs: &'a [Option<f64>],
}

impl Scope<'_> {
    fn part(&self, number: usize) -> Option<f64> {
        self.compiled.programs[number].evaluate(self).ok()
    }
}

impl Context<f64> for Scope<'_> {
    fn variable(&self, name: &str) -> Option<f64> {
        let Some(number) = name.strip_prefix('_') else {
            return *self.inputs.get(input_of(name.bytes().next()?))?;
        };
        match self.compiled.choices.get(number.parse::<usize>().ok()?)? {
            Choice::If(first) => self.part(first + if self.part(*first)? == 0.0 { 2 } else { 1 }),
            Choice::Or(parts) => parts.clone().find_map(|part| self.part(part)),
        }
    }

    fn call(&self, name: &str, arguments: &[f64]) -> Option<Result<f64, ErrorKind>> {
        Some(functions::call(name, arguments))
    }
}
