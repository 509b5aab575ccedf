//! Typed values out of a file's tree. What cannot be used is noted under its key, and gives `None`.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::str::FromStr;

use serde_json::{Map, Value};
use trapline_config::Quoted;
use trapline_model::Oid;

use super::pattern;
use super::yaml::Node;
use crate::source::{Imported, Skipped};

/// Of one file. Those past it are counted.
const MAX_NOTES: usize = 1_000;
const MAX_KEY_BYTES: usize = 255;
const MAX_NAME_BYTES: usize = 128;
const MAX_HELP_BYTES: usize = 1_024;

/// What is not honoured of one file, and how many of its metrics that touches.
#[derive(Default)]
pub struct Notes {
    pub file: String,
    listed: RefCell<Vec<Skipped>>,
    count: Cell<usize>,
    is_refused: Cell<bool>,
    metrics: Cell<usize>,
    /// The keys of those that are read only in part, or not at all.
    flawed: RefCell<HashSet<String>>,
}

impl Notes {
    pub fn new(file: &str) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    pub fn add(&self, key: &str, reason: impl Display) {
        let note = Skipped { file: self.file.clone(), key: key.into(), reason: reason.to_string() };
        let mut listed = self.listed.borrow_mut();
        self.count.set(self.count.get() + 1);
        if !self.is_refused.get() && listed.len() < MAX_NOTES && !listed.contains(&note) {
            listed.push(note);
        }
    }

    /// The whole file.
    pub fn refuse(&self, reason: impl Display) {
        self.listed.borrow_mut().clear();
        self.add("", reason);
        self.is_refused.set(true);
    }

    /// Also says whether `read` noted nothing.
    pub fn watch<T>(&self, read: impl FnOnce() -> T) -> (T, bool) {
        let before = self.count.get();
        (read(), self.count.get() == before)
    }

    pub fn count_metric(&self, key: &str, is_whole: bool) {
        self.metrics.set(self.metrics.get() + 1);
        self.flawed.borrow_mut().extend((!is_whole).then(|| key.into()));
    }

    /// One that was counted before.
    pub fn lose_metric(&self, key: &str, reason: impl Display) {
        self.add(key, reason);
        self.flawed.borrow_mut().insert(key.into());
    }

    pub fn report_to(&self, imported: &mut Imported) {
        let (metrics, listed) = (self.metrics.get(), self.listed.take());
        let lost = if self.is_refused.get() { metrics } else { self.flawed.borrow().len() };
        imported.metrics += metrics;
        imported.honoured += metrics.saturating_sub(lost);
        let more = (listed.len() == MAX_NOTES).then(|| Skipped {
            file: self.file.clone(),
            key: "...".into(),
            reason: format!("only the first {MAX_NOTES} keys of a file are listed"),
        });
        imported.skipped.extend(listed.into_iter().chain(more));
    }
}

#[derive(Clone)]
pub struct Field<'a, 'n> {
    pub node: &'a Node,
    pub path: String,
    pub notes: &'n Notes,
}

impl<'a, 'n> Field<'a, 'n> {
    pub fn root(node: &'a Node, notes: &'n Notes) -> Self {
        Self { node, path: String::new(), notes }
    }

    pub fn skip<T>(&self, reason: impl Display) -> Option<T> {
        self.note(reason);
        None
    }

    pub fn note(&self, reason: impl Display) {
        self.notes.add(&self.path, reason);
    }

    fn under(&self, key: &str, node: &'a Node) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let key = &key[..key.floor_char_boundary(MAX_KEY_BYTES)];
        let key = if key.is_empty() { "\"\"".into() } else { key.replace(char::is_control, " ") };
        Self { node, path: format!("{}{dot}{key}", self.path), notes: self.notes }
    }

    /// An empty value counts as absent.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.node.get(key).filter(|node| !node.is_empty()).map(|node| self.under(key, node))
    }

    pub fn required(&self, key: &str) -> Option<Self> {
        self.get(key).or_else(|| self.skip(format_args!("has no `{key}`")))
    }

    /// The items under a key. A single value counts as a list of one.
    pub fn list(&self, key: &str) -> Vec<Self> {
        let Some(field) = self.get(key) else { return Vec::new() };
        let Node::List(items) = field.node else { return vec![field] };
        let items = items.iter().enumerate().filter(|(_, node)| !node.is_empty());
        items
            .map(|(at, node)| Self { node, path: format!("{}[{at}]", field.path), ..field })
            .collect()
    }

    pub fn pairs(&self) -> Vec<(&'a str, Self)> {
        if !matches!(self.node, Node::Map(_)) {
            self.note("must be a map of keys and values");
        }
        self.node.pairs().iter().map(|(key, node)| (&**key, self.under(key, node))).collect()
    }

    /// Notes every other key that has a value.
    pub fn knows(&self, keys: &[&str]) {
        let others = self.node.pairs().iter().filter(|(key, _)| !keys.contains(&&**key));
        for (key, node) in others.filter(|(_, node)| !node.is_empty()) {
            self.under(key, node).note("unknown key");
        }
    }

    pub fn text(&self) -> Option<&'a str> {
        match self.node {
            Node::Text(text) => Some(text),
            Node::Null => Some(""),
            _ => self.skip("must be text"),
        }
    }

    pub fn text_of(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.text()
    }

    pub fn is_set(&self, key: &str) -> bool {
        let words = ["true", "yes", "on"];
        self.text_of(key).is_some_and(|text| words.iter().any(|it| it.eq_ignore_ascii_case(text)))
    }

    pub fn integer<T: TryFrom<i64>>(&self) -> Option<T> {
        let number = integer(self.text()?).and_then(|number| number.try_into().ok());
        number.or_else(|| self.skip("must be a whole number within its range"))
    }

    pub fn number(&self) -> Option<f64> {
        let number = self.text()?.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.or_else(|| self.skip("must be a number"))
    }

    pub fn oid(&self) -> Option<Oid> {
        let text = self.text()?;
        let oid = Oid::from_str(text.trim().trim_matches('.')).ok();
        oid.or_else(|| self.skip(format_args!("{} is not an OID in numbers", Quoted(text))))
    }

    /// `source` is a regular expression of Go's that stands here.
    pub fn pattern(&self, source: &str) -> Option<regex::Regex> {
        pattern::compile(source).map_or_else(|fault| self.skip(fault), Some)
    }

    /// A metric's name, as near to this one as ours can be.
    pub fn metric_name(&self, given: &str) -> Option<String> {
        let is_unfit = |char: char| !char.is_ascii_alphanumeric() && !"_-.:".contains(char);
        // A name that begins with `_` would be only an input.
        let mut name = given.trim().replace(is_unfit, "_").trim_start_matches('_').to_owned();
        name.truncate(MAX_NAME_BYTES);
        if name.is_empty() {
            return self.skip(format_args!("{} cannot be a metric's name", Quoted(given)));
        } else if name != given.trim() {
            self.note(format_args!("{} cannot be a metric's name, and is {name}", Quoted(given)));
        }
        Some(name)
    }

    /// `given` is a label's key that stands here.
    pub fn label_key(&self, given: &str) -> Option<String> {
        let key = given.trim();
        let is_fit = (1..=MAX_KEY_BYTES).contains(&key.len())
            && !key.starts_with('_')
            && !key.contains(char::is_control);
        is_fit
            .then(|| key.into())
            .or_else(|| self.skip(format_args!("{} cannot be a label's key", Quoted(given))))
    }

    /// A map of texts. Keys that are numbers are spelled as a value's are.
    pub fn words(&self) -> Map<String, Value> {
        let word = |(key, field): (&str, Self)| {
            let is_hex = key.starts_with("0x");
            let number = integer(key).filter(|_| is_hex).map(|number| number.to_string());
            Some((number.unwrap_or_else(|| key.into()), field.text()?.into()))
        };
        self.pairs().into_iter().filter_map(word).collect()
    }

    pub fn help(&self, key: &str) -> Option<&'a str> {
        self.text_of(key).map(|text| text[..text.floor_char_boundary(MAX_HELP_BYTES)].trim())
    }
}

fn integer(text: &str) -> Option<i64> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}
