//! A module as it is written, before its names are linked, and the report on it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_PROBLEMS: usize = 10;
const MAX_MISSING_IMPORTS: usize = 200;

/// How far a module loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct ModuleReport {
    pub module: String,
    pub file: String,
    /// The names that got an OID.
    pub objects: usize,
    pub missing_imports: Vec<MissingImport>,
    /// The first few, in plain words.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct MissingImport {
    pub module: String,
    pub symbol: String,
    /// The built-in table stood in for it.
    pub built_in: bool,
}

impl ModuleReport {
    pub(crate) fn note(&mut self, problem: impl FnOnce() -> String) {
        match self.problems.len() {
            ..MAX_PROBLEMS => self.problems.push(problem()),
            MAX_PROBLEMS => self.problems.push("further problems are not listed".into()),
            _ => {}
        }
    }

    pub(crate) fn miss(&mut self, import: MissingImport) {
        if self.missing_imports.len() < MAX_MISSING_IMPORTS {
            self.missing_imports.push(import);
        }
    }
}

#[derive(Default)]
pub(crate) struct Module {
    pub name: Arc<str>,
    /// Empty for the built-in table.
    pub report: ModuleReport,
    pub built_in: bool,
    /// Over a limit, so it holds nothing and replaces nothing.
    pub refused: bool,
    /// LAST-UPDATED with a four-digit year; empty for SMIv1.
    pub updated: String,
    /// The module that each symbol comes from.
    pub imports: HashMap<String, Arc<str>>,
    pub types: HashMap<String, Type>,
    pub definitions: Vec<Definition>,
}

/// A name with an OID.
#[derive(Default)]
pub(crate) struct Definition {
    pub name: Arc<str>,
    /// The name that `arcs` continue; none when they start at the root.
    pub parent: Option<String>,
    pub arcs: Vec<u32>,
    pub form: Form,
    pub syntax: Option<Type>,
    pub index: Vec<IndexName>,
    pub augments: Option<String>,
    pub units: Option<Arc<str>>,
    pub description: Option<Arc<str>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Form {
    #[default]
    Branch,
    Table,
    /// A row, column or scalar: its place in the tree tells which.
    Object,
    Notification,
    /// An SMIv1 trap, whose arcs end in 0 and its number.
    Trap,
}

pub(crate) struct IndexName {
    pub name: String,
    pub implied: bool,
}

/// The names of an enumeration's values or of bits, sorted by number.
pub(crate) type Labels = Arc<[(i64, Box<str>)]>;

/// The lengths that a SIZE clause allows.
pub(crate) type Sizes = Arc<[RangeInclusive<usize>]>;

/// A named type, and what is added to it.
#[derive(Default)]
pub(crate) struct Type {
    pub base: String,
    pub labels: Option<Labels>,
    pub hint: Option<Box<str>>,
    pub sizes: Option<Sizes>,
    /// Octets that may hold anything, which SMI has no way to say.
    pub binary: bool,
}

pub(crate) fn sorted_labels(mut labels: Vec<(i64, Box<str>)>) -> Option<Labels> {
    labels.sort_by_key(|label| label.0);
    labels.dedup_by_key(|label| label.0);
    (!labels.is_empty()).then(|| labels.into())
}
