//! Which keys of a table go together.

use serde_json::json;

use super::read::Keys;
use super::schema::TableSchema;

type Key = &'static str;
type Fault = &'static str;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    NotBoth(Key, Key, Fault),
    ExactlyOne {
        keys: [Key; 2],
        neither: Fault,
        both: Fault,
    },
    BothOrNeither(Key, Key, Fault),
    /// The first only with the second.
    Needs(Key, Key, Fault),
    /// One of the lists is not empty.
    ItemsInAny(&'static [Key], Fault),
    /// In a variant, a key of the table around it that it does not take.
    Without(Key, Fault),
    NotEmpty(Fault),
}

impl Rule {
    pub fn check(self, keys: &Keys) {
        match self {
            Self::NotBoth(first, second, fault)
            | Self::ExactlyOne { keys: [first, second], both: fault, .. }
                if keys.has(first) && keys.has(second) =>
            {
                keys.refuse(second, fault);
            }
            Self::ExactlyOne { keys: [first, second], neither, .. }
                if !keys.has(first) && !keys.has(second) =>
            {
                keys.refuse(first, neither);
            }
            Self::BothOrNeither(first, second, fault) if keys.has(first) != keys.has(second) => {
                keys.refuse(first, fault);
            }
            Self::Needs(first, second, fault) if keys.has(first) && !keys.has(second) => {
                keys.refuse(first, fault);
            }
            Self::ItemsInAny(lists, fault) if !lists.iter().any(|key| keys.has_items(key)) => {
                keys.refuse(lists[0], fault);
            }
            Self::Without(key, fault) if keys.has(key) => keys.refuse(key, fault),
            Self::NotEmpty(fault) if keys.is_empty() => keys.refuse_table(fault),
            _ => {}
        }
    }

    pub fn describe(self, table: &mut TableSchema) {
        match self {
            Self::NotBoth(first, second, _) => {
                table.constrain("not", json!({"required": [first, second]}));
            }
            Self::ExactlyOne { keys, .. } => {
                table.constrain("oneOf", json!(keys.map(|key| json!({"required": [key]}))));
            }
            Self::BothOrNeither(first, second, _) => {
                table.constrain("dependentRequired", json!({first: [second], second: [first]}));
            }
            Self::Needs(first, second, _) => {
                table.constrain("dependentRequired", json!({first: [second]}));
            }
            Self::ItemsInAny(lists, _) => {
                let has_items = |key: Key| json!({"required": [key], "properties": {key: {"not": {"const": []}}}});
                table.constrain("anyOf", lists.iter().copied().map(has_items).collect());
            }
            Self::Without(key, _) => table.exclude(key),
            Self::NotEmpty(_) => table.constrain("minProperties", 1.into()),
        }
    }
}
