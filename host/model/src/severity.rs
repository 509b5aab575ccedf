//! How much a trap or an alarm matters.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The gravest comes first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Major,
    Minor,
    Warning,
    Info,
}

impl Severity {
    pub const ALL: [(&str, Self); 5] = [
        ("critical", Self::Critical),
        ("major", Self::Major),
        ("minor", Self::Minor),
        ("warning", Self::Warning),
        ("info", Self::Info),
    ];

    /// As a record spells it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

impl FromStr for Severity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        found
            .map(|&(_, severity)| severity)
            .ok_or("must be critical, major, minor, warning or info")
    }
}
