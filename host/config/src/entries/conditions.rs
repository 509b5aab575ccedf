//! Which rows of a table a monitor keeps.

use serde_json::{Value, json};

use super::joins::{JoinPath, MAX_LOOKUPS};
use super::matching::{PATTERN, Pattern};
use super::values::texts;
use crate::declare::*;
use crate::oid::{OidRole, OidText};
use crate::problems::Path;
use crate::syntax::Node;

const MAX_ALTERNATIVES: usize = 8;

table! {
    /// Patterns for a value or its `display`, or a table, all of whose keys must hold. Patterns may
    /// hold `*` and `?`, and letter case does not matter.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Condition {
        /// The condition's own key in `where`.
        pub oid: OidText = Unkeyed::default(),
        /// Keep the rows that match one of these.
        pub is: Vec<Box<str>> = key("is", texts()).default_empty(),
        /// Keep the rows that match none of these.
        pub not: Vec<Box<str>> = key("not", texts()).default_empty(),
        /// Keep the rows in which one of these regular expressions is found.
        pub matches: Vec<Pattern> = key("matches", list(PATTERN, 1..=32)).default_empty(),
        /// The keys that lead to the cell.
        pub path: JoinPath = inline(),
    }
    finish: check_has_test;
}

fn check_has_test(condition: Condition, keys: &Keys) -> Condition {
    if !["is", "not", "matches"].iter().any(|key| keys.has(key)) {
        keys.refuse_table("needs `is`, `not` or `matches`");
    }
    condition
}

impl OidKeyed for Condition {
    fn oid(&self) -> &str {
        &self.oid
    }

    fn with_oid(self, oid: OidText) -> Self {
        Self { oid, ..self }
    }
}

/// A table with the keys of [`Condition`], or the value of `is` alone.
struct ConditionCodec;

impl Codec for ConditionCodec {
    type Value = Condition;

    fn read(&self, field: Field) -> Option<Condition> {
        match field.node {
            Node::Table(..) => nested().read(field),
            _ => Some(Condition { is: texts().read(field)?, ..Condition::absent() }),
        }
    }

    fn write<'a>(&self, condition: &'a Condition, secrets: Secrets) -> Node<'a> {
        let Condition { is, not, matches, path, .. } = condition;
        match not.is_empty() && matches.is_empty() && *path == JoinPath::default() {
            true => texts().write(is, secrets),
            false => nested().write(condition, secrets),
        }
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let tests = ["is", "not", "matches"].map(|key| json!({"required": [key]}));
        let table = extended(nested::<Condition>().schema(definitions), json!({"anyOf": tests}));
        json!({"anyOf": [texts().schema(definitions), table]})
    }

    fn visit<'a>(&self, condition: &'a Condition, path: &Path, visit: &mut Visit<'a, '_>) {
        condition.visit(path, visit);
    }
}

pub(super) fn conditions(if_empty: Option<&'static str>) -> impl Codec<Value = Vec<Condition>> {
    let value = Defined("Condition", Condition::ABOUT, ConditionCodec);
    ByOid { key: Oid(OidRole::Column), value, most: MAX_LOOKUPS, if_empty }
}

pub(super) fn alternatives() -> impl Codec<Value = Vec<Vec<Condition>>> {
    let one = conditions(Some("needs a column, and the values that a row has there"));
    let one = Defined("Conditions", "Columns, each with the values that a row has there.", one);
    list(or_empty(one), 0..=MAX_ALTERNATIVES)
}
