//! The tree, and what both parsers need to build one.

use std::borrow::Cow;

use crate::problems::Problem;

/// Bounds the memory of a tree, which is many times that of a text full of tiny values.
pub(super) const MAX_VALUES: usize = 5_000_000;
pub(super) const TOO_MANY_VALUES: &str =
    "a document holds at most 5,000,000 values; apply it in parts";

#[derive(Debug, PartialEq)]
pub(crate) enum Node<'a> {
    Null,
    Bool(bool),
    /// In decimal, as written, so that a label `1.10` keeps its last digit.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Table(Table<'a>, Origin),
}

pub(crate) type Table<'a> = Vec<(Cow<'a, str>, Node<'a>)>;

/// How a table was written, which decides whether a later line may add to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Braces,
    Header,
    /// `[[a]]`
    ListHeader,
    /// The `a` of `a.b`.
    Implied,
}

impl Node<'_> {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "true or false",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Table(..) => "a table",
        }
    }
}

/// Says where, but never quotes the line: it may hold a secret.
pub fn problem_at(text: &str, offset: usize, message: &str) -> Problem {
    let before = &text[..text.floor_char_boundary(offset)];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|char| *char != '\n').count() + 1;
    Problem { path: String::new(), message: format!("line {line}, column {column}: {message}") }
}
