//! What is wrong with a document, and where.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One fault. The path, such as `monitors.ports.get[0]`, is empty for the document as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Fault")]
pub struct Problem {
    pub path: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// The first faults of a document, and a count of the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems {
    listed: Vec<Problem>,
    omitted: usize,
}

impl Problems {
    pub const MAX_LISTED: usize = 100;

    /// The message is formatted only if it is listed.
    pub fn add(&mut self, path: impl fmt::Display, message: impl fmt::Display) {
        if self.listed.len() < Self::MAX_LISTED {
            self.listed.push(Problem { path: path.to_string(), message: message.to_string() });
        } else {
            self.omitted += 1;
        }
    }

    pub fn one(path: impl fmt::Display, message: impl fmt::Display) -> Self {
        let mut problems = Self::default();
        problems.add(path, message);
        problems
    }

    /// Counts faults that were found elsewhere, and not listed there.
    pub fn omit(&mut self, count: usize) {
        self.omitted += count;
    }

    pub fn listed(&self) -> &[Problem] {
        &self.listed
    }

    pub fn omitted(&self) -> usize {
        self.omitted
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.listed.iter().enumerate() {
            write!(f, "{}{problem}", if index == 0 { "" } else { "; " })?;
        }
        match self.omitted {
            0 => Ok(()),
            omitted => write!(f, "; and {omitted} more"),
        }
    }
}

impl std::error::Error for Problems {}

/// A place in a document. It lives on the stack, and costs nothing until it is shown.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// With no key quoted or cut short.
    pub fn verbatim(&self) -> String {
        match *self {
            Self::Root => String::new(),
            Self::Key(Self::Root, key) => key.into(),
            Self::Key(parent, key) => format!("{}.{key}", parent.verbatim()),
            Self::Index(parent, index) => format!("{}[{index}]", parent.verbatim()),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Root => Ok(()),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
            Self::Key(parent, key) => {
                if !matches!(parent, Self::Root) {
                    write!(f, "{parent}.")?;
                }
                if is_bare_key(key) && key.len() <= Quoted::MAX_CHARS {
                    f.write_str(key)
                } else {
                    Quoted(key).fmt(f)
                }
            }
        }
    }
}

/// Whether TOML takes this key without quotes.
pub(super) fn is_bare_key(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// A user's text inside a message: quoted, escaped, and cut short.
pub struct Quoted<'a>(pub &'a str);

impl Quoted<'_> {
    const MAX_CHARS: usize = 128;
}

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(Self::MAX_CHARS) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// A hint is not worth a search through a whole inventory.
    const MAX_CANDIDATES: usize = 2_000;
    if word.len() > Quoted::MAX_CHARS {
        return None;
    }
    let word = word.to_lowercase().replace('_', "-");
    let close = known.into_iter().take(MAX_CANDIDATES).filter_map(|candidate| {
        let lower = candidate.to_lowercase();
        let distance = strsim::osa_distance(&word, &lower);
        let part = word.len().min(lower.len()) >= 3
            && (lower.starts_with(&word) || lower.ends_with(&word) || word.starts_with(&lower));
        (part || distance <= word.len().max(lower.len()).div_ceil(3))
            .then_some((distance, candidate))
    });
    close.min().map(|(_, candidate)| candidate)
}
