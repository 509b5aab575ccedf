//! Values into the tree, in the shape that they are read from.

use std::fmt::Display;

use serde_json::Value;

use crate::secret::Secret;
use crate::syntax::{Node, Origin, Table};

#[derive(Clone, Copy)]
pub(crate) enum Secrets {
    Masked,
    /// For the store, and for comparing.
    Revealed,
}

impl Secrets {
    pub fn write(self, secret: &Secret) -> Node<'_> {
        match self {
            Self::Masked => as_text(Secret::MASK),
            Self::Revealed => as_text(secret.reveal()),
        }
    }
}

/// The keys of one table, in the order in which they are put.
pub(crate) struct Writer<'a> {
    table: Table<'a>,
    pub secrets: Secrets,
}

impl<'a> Writer<'a> {
    pub fn keys(secrets: Secrets, write: impl FnOnce(&mut Self)) -> Table<'a> {
        let mut writer = Self { table: Vec::new(), secrets };
        write(&mut writer);
        writer.table
    }

    pub fn table(secrets: Secrets, write: impl FnOnce(&mut Self)) -> Node<'a> {
        Node::Table(Self::keys(secrets, write), Origin::Braces)
    }

    /// A null is an absent key.
    pub fn put(&mut self, key: &'static str, value: Node<'a>) {
        if !matches!(value, Node::Null) {
            self.table.push((key.into(), value));
        }
    }
}

pub(crate) fn as_text<T: AsRef<str> + ?Sized>(text: &T) -> Node<'_> {
    Node::Text(text.as_ref().into())
}

pub(crate) fn displayed<T: Display>(value: &T) -> Node<'static> {
    Node::Text(value.to_string().into())
}

pub(super) fn from_json(value: &Value) -> Node<'_> {
    match value {
        Value::Null => Node::Null,
        Value::Bool(value) => Node::Bool(*value),
        Value::Number(number) => Node::Number(number.to_string().into()),
        Value::String(text) => as_text(text),
        Value::Array(items) => Node::List(items.iter().map(from_json).collect()),
        Value::Object(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| (key.into(), from_json(value)));
            Node::Table(pairs.collect(), Origin::Braces)
        }
    }
}
