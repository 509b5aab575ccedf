//! The tree from and to JSON. Unlike `serde_json::Value`, it notices a key that is given twice.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tree::{MAX_VALUES, Node, Origin, TOO_MANY_VALUES};
use crate::problems::Problem;

pub(super) fn parse(text: &str) -> Result<Node<'_>, Problem> {
    let mut input = serde_json::Deserializer::from_str(text);
    let root = NodeReader { count: &Cell::new(0) }.deserialize(&mut input);
    root.and_then(|root| input.end().map(|()| root)).map_err(|error| {
        let (line, column, whole) = (error.line(), error.column(), error.to_string());
        let cause = whole.split(" at line ").next().unwrap_or_default();
        let kind = if cause == TOO_MANY_VALUES { "" } else { "invalid JSON: " };
        let message = format!("line {line}, column {column}: {kind}{cause}");
        Problem { path: String::new(), message }
    })
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Clone, Copy)]
struct NodeReader<'a> {
    count: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for NodeReader<'_> {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Node<'de>, D::Error> {
        if self.count.replace(self.count.get() + 1) == MAX_VALUES {
            return Err(Error::custom(TOO_MANY_VALUES));
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for NodeReader<'_> {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.to_string().into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.to_string().into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'de>, E> {
        Ok(Node::Number(format!("{value:?}").into()))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Node<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node<'de>, A::Error> {
        let mut table = Vec::new();
        while let Some(Key(key)) = input.next_key()? {
            table.push((key, input.next_value_seed(self)?));
        }
        Ok(Node::Table(table, Origin::Braces))
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => output.serialize_unit(),
            Self::Bool(value) => output.serialize_bool(*value),
            Self::Number(digits) => match (digits.parse(), digits.parse(), digits.parse()) {
                (Ok(value), _, _) => output.serialize_i64(value),
                (_, Ok(value), _) => output.serialize_u64(value),
                (_, _, value) => output.serialize_f64(value.map_err(serde::ser::Error::custom)?),
            },
            Self::Text(text) => output.serialize_str(text),
            Self::List(items) => output.collect_seq(items),
            Self::Table(table, _) => output.collect_map(table.iter().map(|(k, v)| (k, v))),
        }
    }
}
