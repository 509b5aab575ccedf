//! How a monitor chooses its devices by what they say of themselves.

use std::sync::LazyLock;

use serde_json::json;

use super::values::oids;
use crate::declare::*;
use crate::oid::{OidRole, OidText};

const MAX_PATTERN_BYTES: usize = 1 << 20;

table! {
    /// All of its keys must hold.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Match {
        /// sysObjectID begins with one of these OIDs.
        pub sys_object_id: Vec<OidText> =
            key("sys-object-id", oids(OidRole::Prefix, 256)).default_empty(),
        /// This regular expression is found in sysDescr.
        pub sys_descr: Option<Pattern> = key("sys-descr", PATTERN).optional(),
        /// The agent has a value at or below each of these OIDs.
        pub has: Vec<OidText> = key("has", oids(OidRole::Walk, 16)).default_empty(),
    }
    rules: [Rule::NotEmpty("needs `sys-object-id`, `sys-descr` or `has`")];
}

/// A regular expression, equal to another of the same text.
#[derive(Clone, Debug)]
pub struct Pattern(pub regex::Regex);

impl Pattern {
    /// A placeholder.
    pub(super) fn empty() -> Self {
        static EMPTY: LazyLock<Pattern> = LazyLock::new(|| pattern("").expect("it is valid"));
        EMPTY.clone()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

pub(super) const PATTERN: Plain<Pattern> = Plain {
    read: |field| field.parsed(pattern),
    write: |pattern| as_text(pattern.0.as_str()),
    schema: |definitions| extended(TEXT.schema(definitions), json!({"examples": ["(?i)catalyst"]})),
};

fn pattern(text: &str) -> Result<Pattern, String> {
    let built = regex::RegexBuilder::new(text).size_limit(MAX_PATTERN_BYTES).build();
    built.map(Pattern).map_err(|error| {
        let error = error.to_string();
        format!("is not a regular expression: {}", error.lines().last().unwrap_or_default())
    })
}
