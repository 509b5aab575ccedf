//! YAML as a tree of texts, within bounds. No error repeats any of the file, which may hold secrets.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle};
use serde::{Serialize, Serializer};

const MAX_DEPTH: usize = 32;
/// What a value weighs beside its text.
const NODE_BYTES: usize = 16;
const MAX_BYTES: usize = 64 << 20;
/// With its aliases written out, a file may be this many times its size, and a little more.
const MAX_GROWTH: usize = 32;
const GROWTH_SLACK: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    /// Numbers and booleans too, as they are spelled.
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// In the order of the file, each key once.
    Map(Rc<[(Rc<str>, Node)]>),
}

impl Node {
    /// Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let (_, node) = self.pairs().iter().find(|(known, _)| **known == *key)?;
        Some(node).filter(|node| **node != Self::Null)
    }

    pub fn pairs(&self) -> &[(Rc<str>, Self)] {
        if let Self::Map(pairs) = self { pairs } else { &[] }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(pairs) => pairs.is_empty(),
        }
    }

    /// A map with each of its values replaced. It is empty if this is no map.
    pub fn with_values(&self, value: impl Fn(&str, &Self) -> Self) -> Self {
        Self::Map(self.pairs().iter().map(|(key, node)| (key.clone(), value(key, node))).collect())
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items.iter()),
            Self::Map(pairs) => serializer.collect_map(pairs.iter().map(|(key, it)| (&**key, it))),
        }
    }
}

/// In JSON, which is YAML too.
pub fn write(root: &Node) -> String {
    format!("--- {}\n", serde_json::to_string(root).unwrap_or_default())
}

#[derive(Clone)]
struct Measured {
    node: Node,
    /// With its aliases written out.
    bytes: usize,
    height: usize,
}

/// A list or a map whose end is yet to come.
struct Open {
    is_map: bool,
    anchor: usize,
    /// Of a map, keys and values in turn.
    items: Vec<Node>,
    bytes_before: usize,
    height: usize,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    bytes: usize,
    most_bytes: usize,
    root: Option<Node>,
}

pub fn parse(text: &str) -> Result<Node, String> {
    let most_bytes = (text.len().saturating_mul(MAX_GROWTH) + GROWTH_SLACK).min(MAX_BYTES);
    let mut builder = Builder { most_bytes, ..Builder::default() };
    let at = |place: &Marker, cause: &str| {
        format!("line {}, column {}: {cause}", place.line(), place.col() + 1)
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let cause = error.info().split(": `").next().unwrap_or_default();
            at(error.marker(), &format!("is not valid YAML: {cause}"))
        })?;
        builder.take(event).map_err(|cause| at(&span.start, &cause))?;
    }
    builder.root.ok_or_else(|| "is empty".into())
}

impl Builder {
    fn take(&mut self, event: Event<'_>) -> Result<(), String> {
        let is_map = matches!(event, Event::MappingStart(..));
        match event {
            Event::Scalar(text, style, anchor, _) => {
                let is_key =
                    self.open.last().is_some_and(|it| it.is_map && it.items.len() % 2 == 0);
                let is_null = style == ScalarStyle::Plain
                    && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                let node = if is_null && !is_key { Node::Null } else { Node::Text((*text).into()) };
                let bytes = NODE_BYTES + text.len();
                self.count(bytes, 0)?;
                self.place(Measured { node, bytes, height: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let known = self.anchors.get(&anchor).cloned();
                let value = known.ok_or("an alias stands inside its own anchor")?;
                self.count(value.bytes, value.height)?;
                self.place(value, 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                let (items, bytes_before) = (Vec::new(), self.bytes);
                self.count(NODE_BYTES, 1)?;
                self.open.push(Open { is_map, anchor, items, bytes_before, height: 1 });
                Ok(())
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let node =
                    if open.is_map { map(&open.items)? } else { Node::List(open.items.into()) };
                let bytes = self.bytes - open.bytes_before;
                self.place(Measured { node, bytes, height: open.height }, open.anchor)
            }
            _ => Ok(()),
        }
    }

    fn count(&mut self, bytes: usize, height: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            Err(format!("it comes to more than {} MiB in memory", MAX_BYTES >> 20))
        } else if self.bytes > self.most_bytes {
            Err(format!("its aliases make it more than {MAX_GROWTH} times as large"))
        } else if self.open.len() + height > MAX_DEPTH {
            Err(format!("it is nested deeper than {MAX_DEPTH} levels"))
        } else {
            Ok(())
        }
    }

    fn place(&mut self, value: Measured, anchor: usize) -> Result<(), String> {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        match self.open.last_mut() {
            Some(open) => {
                open.height = open.height.max(value.height + 1);
                open.items.push(value.node);
            }
            None if value.node == Node::Null => {}
            None if self.root.is_none() => self.root = Some(value.node),
            None => return Err("a second document ends here; give each a file of its own".into()),
        }
        Ok(())
    }
}

/// Of a key that is given twice the later stands, and any stands over one that `<<` brings in.
fn map(items: &[Node]) -> Result<Node, String> {
    let (mut pairs, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for pair in items.chunks_exact(2).rev() {
        match pair {
            [Node::Text(key), Node::List(maps)] if &**key == "<<" => merged.extend(maps.iter()),
            [Node::Text(key), map] if &**key == "<<" => merged.push(map),
            [Node::Text(key), value] => {
                pairs.extend(seen.insert(key).then(|| (key.clone(), value.clone())));
            }
            _ => return Err("a map that ends here has a key that is no text".into()),
        }
    }
    pairs.reverse();
    pairs
        .extend(merged.iter().flat_map(|map| map.pairs()).filter(|it| seen.insert(&it.0)).cloned());
    Ok(Node::Map(pairs.into()))
}
