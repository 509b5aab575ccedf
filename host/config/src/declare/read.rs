//! Typed values out of the tree. A fault is noted with its path and gives `None`; reading goes on.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;
use trapline_model::oid::{Subtree, parse_arcs};
use trapline_model::{Name, units};

use crate::labels::{self, Labels};
use crate::oid::OidText;
use crate::problems::{Path, Problems, Quoted, nearest};
use crate::secret::Secret;
use crate::syntax::{Node, Table};

pub(crate) const MAX_NAME_BYTES: usize = 255;
pub(crate) const MAX_TEXT_BYTES: usize = 2048;
/// Room for a long bearer token, or a chain of certificates.
pub(super) const MAX_LONG_TEXT_BYTES: usize = 64 << 10;
pub(super) const MAX_SECRET_BYTES: usize = 255;
pub(crate) const MAX_LABELS: usize = 64;
pub(super) const MAX_PARAMS_DEPTH: usize = 16;
pub(super) const MAX_PARAMS_BYTES: usize = 64 << 10;

/// Names go into URLs, globs and records, so they hold nothing that any of those would read.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    let allowed = |char: char| char.is_alphanumeric() || "-_.:@".contains(char);
    if name.len() > MAX_NAME_BYTES {
        Err("a name has at most 255 bytes")
    } else if name.chars().all(allowed) && name.chars().any(char::is_alphanumeric) {
        Ok(())
    } else {
        Err("a name is made of letters and digits, and may also hold - _ . : and @")
    }
}

fn oid(text: &str) -> Result<OidText, String> {
    let is_name = text
        .trim_start_matches('.')
        .split(['.', ':'])
        .next()
        .is_some_and(|first| first.contains(char::is_alphabetic));
    match parse_arcs(text).and_then(|arcs| Subtree::from_arcs(&arcs)) {
        Err(error) if !is_name => Err(format!("{} is not an OID: {error}", Quoted(text))),
        _ => Ok(text.into()),
    }
}

/// One value of a document.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub node: &'a Node<'a>,
    pub path: Path<'a>,
    pub problems: &'a RefCell<Problems>,
}

impl<'a> Field<'a> {
    pub fn refuse<T>(self, message: impl Display) -> Option<T> {
        self.problems.borrow_mut().add(self.path, message);
        None
    }

    fn expected<T>(self, what: &str) -> Option<T> {
        self.refuse(format_args!("must be {what}, not {}", self.node.type_name()))
    }

    pub fn under<'b>(&'b self, key: &'b str, node: &'b Node<'b>) -> Field<'b> {
        Field { node, path: self.path.key(key), problems: self.problems }
    }

    pub fn is_text(self) -> bool {
        matches!(self.node, Node::Text(_))
    }

    /// Numbers and booleans count as their spelling.
    pub fn text(self) -> Option<&'a str> {
        match self.node {
            Node::Text(text) | Node::Number(text) if text.len() <= MAX_TEXT_BYTES => Some(text),
            Node::Text(_) | Node::Number(_) => {
                self.refuse(format_args!("is longer than {MAX_TEXT_BYTES} bytes"))
            }
            Node::Bool(value) => Some(if *value { "true" } else { "false" }),
            _ => self.expected("text"),
        }
    }

    pub fn parsed<T, E: Display>(self, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        parse(self.text()?.trim()).map_or_else(|error| self.refuse(error), Some)
    }

    pub fn name(self) -> Option<Name> {
        self.parsed(|name| check_name(name).map(|()| name.into()))
    }

    /// Numbers are checked here, and names against the host's MIBs later.
    pub fn oid(self) -> Option<OidText> {
        self.parsed(oid)
    }

    /// A table whose keys are OIDs, sorted by key.
    pub fn by_oid<T>(
        self,
        most: usize,
        read: impl Fn(OidText, Field) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut pairs: Vec<_> = self.pairs()?.iter().collect();
        if pairs.len() > most {
            return self.refuse(format_args!("holds more than {most} items"));
        }
        pairs.sort_by_key(|(key, _)| key);
        let items = pairs.into_iter().filter_map(|(key, node)| {
            let field = self.under(key, node);
            match oid(key.trim()) {
                _ if key.parse::<u8>().is_ok() && matches!(node, Node::Table(..)) => {
                    field.refuse("an OID with dots goes in quotes here")
                }
                Ok(oid) => read(oid, field),
                Err(error) => field.refuse(error),
            }
        });
        Some(items.collect())
    }

    /// Taken to the letter, spaces included, and never echoed.
    pub fn secret(self) -> Option<Secret> {
        match self.given_in_place()?.node {
            Node::Text(text) if (1..=MAX_SECRET_BYTES).contains(&text.len()) => {
                Some(Secret::new(text))
            }
            Node::Text(_) => self.refuse("must be from 1 to 255 bytes long"),
            _ => self.expected("text in quotes"),
        }
    }

    /// Never echoed.
    pub fn long_text(self) -> Option<&'a str> {
        match self.given_in_place()?.node {
            Node::Text(text) if (1..=MAX_LONG_TEXT_BYTES).contains(&text.len()) => Some(text),
            _ => self.refuse("must be text in quotes, from 1 byte to 64 KiB long"),
        }
    }

    /// One of `words`, in any letter case.
    pub fn choice<T: Copy>(self, words: &[(&str, T)]) -> Option<T> {
        let given = self.text()?.trim();
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given));
        found.map(|(_, value)| *value).or_else(|| {
            let words: Vec<_> = words.iter().map(|(word, _)| format!("{word:?}")).collect();
            self.refuse(format_args!("must be {}, not {}", words.join(" or "), Quoted(given)))
        })
    }

    pub fn boolean(self) -> Option<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub fn integer<T>(self, range: RangeInclusive<T>) -> Option<T>
    where
        T: std::str::FromStr + PartialOrd + Display,
    {
        let number = match self.node {
            Node::Number(text) | Node::Text(text) => {
                text.trim().trim_end_matches(".0").parse().ok()
            }
            _ => None,
        };
        number.filter(|number| range.contains(number)).or_else(|| {
            let (min, max) = (range.start(), range.end());
            self.refuse(format_args!("must be a whole number from {min} to {max}"))
        })
    }

    pub fn duration(self, range: RangeInclusive<Duration>) -> Option<Duration> {
        let duration = self.parsed(units::parse_duration)?;
        if !range.contains(&duration) {
            let [min, max] = [*range.start(), *range.end()].map(units::format_duration);
            self.refuse(format_args!("must be from {min} to {max}"))
        } else if !duration.subsec_nanos().is_multiple_of(1_000_000) {
            self.refuse("must be a whole number of milliseconds")
        } else {
            Some(duration)
        }
    }

    /// A single value counts as a list of one.
    pub fn list<T>(
        self,
        length: RangeInclusive<usize>,
        read: impl Fn(Field) -> T,
    ) -> Option<Vec<T>> {
        let Node::List(items) = self.node else { return Some(vec![read(self)]) };
        if items.len() < *length.start() {
            return self.refuse("must not be empty");
        }
        if items.len() > *length.end() {
            return self.refuse(format_args!("holds more than {} items", length.end()));
        }
        let field = |(index, node)| Field { node, path: self.path.index(index), ..self };
        Some(items.iter().enumerate().map(field).map(read).collect())
    }

    pub fn pairs(self) -> Option<&'a Table<'a>> {
        match self.node {
            Node::Table(table, _) => Some(table),
            _ => self.expected("a table"),
        }
    }

    /// A table whose keys are those that `read` asks for. Any other is refused.
    pub fn table<T>(self, read: impl FnOnce(&mut Keys) -> T) -> Option<T> {
        let mut keys = Keys::new(self, self.pairs()?);
        let value = read(&mut keys);
        keys.refuse_unknown();
        Some(value)
    }

    pub fn labels(self) -> Option<Labels> {
        let pairs = self.pairs()?;
        if pairs.len() > MAX_LABELS {
            return self.refuse(format_args!("holds more than {MAX_LABELS} labels"));
        }
        let labels = pairs.iter().filter_map(|(key, node)| {
            let label = self.under(key, node);
            if let Err(fault) = labels::check_key(key) {
                return label.refuse(fault);
            }
            Some((&**key, Box::<str>::from(label.text()?)))
        });
        Some(labels.collect())
    }

    /// A module's parameters, which the module's own schema judges.
    pub fn params(self) -> Option<Value> {
        self.pairs()?;
        let params = self.json(MAX_PARAMS_DEPTH)?;
        if params.to_string().len() > MAX_PARAMS_BYTES {
            return self.refuse("is larger than 64 KiB");
        }
        Some(params)
    }

    /// Takes only what both TOML and JSON can write back.
    fn json(self, levels: usize) -> Option<Value> {
        match self.node {
            Node::List(_) | Node::Table(..) if levels == 0 => {
                self.refuse(format_args!("is nested deeper than {MAX_PARAMS_DEPTH} levels"))
            }
            Node::List(_) => {
                self.list(0..=MAX_PARAMS_BYTES, |item| item.json(levels - 1))?.into_iter().collect()
            }
            Node::Table(table, _) => {
                let given = table.iter().filter(|(_, node)| *node != Node::Null);
                let pairs: Vec<_> = given
                    .map(|(key, node)| Some((&**key, self.under(key, node).json(levels - 1)?)))
                    .collect();
                pairs.into_iter().collect()
            }
            Node::Null => self.expected("a value"),
            scalar => {
                let value = serde_json::to_value(scalar).ok().filter(|value| !value.is_null());
                value.or_else(|| self.refuse("must be a finite number"))
            }
        }
    }
}

/// The keys of one table.
pub(crate) struct Keys<'a> {
    pub field: Field<'a>,
    table: &'a Table<'a>,
    known: Vec<&'static str>,
    faulty: Vec<&'static str>,
    /// How many of the table's keys have not been asked for.
    unread: usize,
}

impl<'a> Keys<'a> {
    fn new(field: Field<'a>, table: &'a Table<'a>) -> Self {
        let known = Vec::with_capacity(32);
        Self { field, table, known, faulty: Vec::new(), unread: table.len() }
    }

    /// JSON's null counts as absent.
    fn find(&self, key: &str) -> Option<&'a Node<'a>> {
        let found = self.table.iter().find(|(given, node)| given == key && *node != Node::Null);
        found.map(|(_, node)| node)
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn has_items(&self, key: &str) -> bool {
        self.find(key).is_some_and(|node| *node != Node::List(Vec::new()))
    }

    /// Whether it holds nothing but nulls and empty lists.
    pub fn is_empty(&self) -> bool {
        let says_nothing =
            |node: &Node| matches!(node, Node::Null) || *node == Node::List(Vec::new());
        self.table.iter().all(|(_, node)| says_nothing(node))
    }

    /// Whether the key has been read, and gave no value.
    pub fn is_faulty(&self, key: &str) -> bool {
        self.faulty.contains(&key)
    }

    /// The text of a key that has been read with no fault.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        match self.find(key)? {
            Node::Text(text) if !self.is_faulty(key) => Some(text.trim()),
            _ => None,
        }
    }

    /// Each key is asked for once.
    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Field) -> Option<T>,
    ) -> Option<T> {
        self.known.push(key);
        let value = read(self.field.under(key, self.find(key)?));
        self.unread = self.unread.saturating_sub(1);
        if value.is_none() {
            self.faulty.push(key);
        }
        value
    }

    pub fn required<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Field) -> Option<T>,
    ) -> Option<T> {
        let value = self.optional(key, read);
        if value.is_none() && !self.has(key) {
            self.refuse(key, "is required");
        }
        value
    }

    pub fn refuse(&self, key: &str, message: impl Display) {
        self.field.problems.borrow_mut().add(self.field.path.key(key), message);
    }

    pub fn refuse_table(&self, message: impl Display) {
        self.field.refuse::<()>(message);
    }

    /// For when a faulty key leaves it open which others belong.
    pub fn allow_unknown(&mut self) {
        self.unread = 0;
    }

    fn refuse_unknown(&self) {
        if self.unread == 0 {
            return;
        }
        for (key, node) in self.table.iter().filter(|(key, _)| !self.known.contains(&&**key)) {
            let is_table = matches!(node, Node::Table(..));
            self.refuse(key, unknown_key(key, &self.known, is_table));
        }
    }
}

/// Lazy, since the search for a hint is wasted on a fault that is not listed.
pub(crate) fn unknown_key(key: &str, known: &[&str], is_table: bool) -> impl Display {
    std::fmt::from_fn(move |f| match nearest(key, known.iter().copied()) {
        Some(meant) => write!(f, "unknown key; did you mean `{meant}`?"),
        None => {
            let dots = if is_table { " (a name with dots goes in quotes)" } else { "" };
            write!(f, "unknown key{dots}; the known ones are {}", known.join(", "))
        }
    })
}
