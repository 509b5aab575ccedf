//! How a monitor walks tables, and chooses and labels their rows.

use std::time::Duration;

use serde_json::json;

use super::values::{oids, texts};
use crate::declare::*;
use crate::labels;
use crate::oid::{OidRole, OidText};
use crate::problems::Quoted;
use crate::syntax::Node;

const MAX_LOOKUPS: usize = 32;
const MAX_ALTERNATIVES: usize = 8;

table! {
    /// A monitor's keys for tables. They stand beside its others.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Tables {
        /// Columns, tables or any other subtrees.
        pub walk: Vec<OidText> = key("walk", oids(OidRole::Walk, 256)).default_empty(),
        /// Columns whose value in the same row becomes a label.
        pub label_with: Vec<Join> = key("label-with", joins()).default_empty(),
        /// Columns, each with the values that a row must have there.
        pub conditions: Vec<Condition> = key("where", conditions(None)).default_empty(),
        /// Tables like `where`, of which a row must meet one.
        pub where_any: Vec<Vec<Condition>> = key("where-any", alternatives()).default_empty(),
        /// Tables like `where`. A row that meets one of them is left out.
        pub except: Vec<Vec<Condition>> = key("except", alternatives()).default_empty(),
        /// Labels for the parts of the index, each `label` or `label:type`. The type is number (the
        /// default), ip, mac, text or implied-text. The label `_` skips its part.
        pub index_labels: Vec<IndexLabel> =
            key("index-labels", list(INDEX_LABEL, 0..=32)).default_empty(),
        /// Numbers of the index that are left out of a row's identity and of its joins.
        pub ignore_index: Vec<u8> = key("ignore-index", positions()).default_empty(),
        /// How long labels and the outcome of `match` are kept.
        pub refresh: Duration =
            key("refresh", Timespan(seconds(1)..=days(30))).default(seconds(600)),
        /// Where a walk stops.
        pub max_values: u64 = key("max-values", Integer(1..=10_000_000)).default(1_000_000),
        /// When a walk stops.
        pub max_time: Duration =
            key("max-time", Timespan(millis(10)..=days(1))).default(seconds(600)),
    }
}

impl Default for Tables {
    fn default() -> Self {
        Self::absent()
    }
}

fn positions() -> impl Codec<Value = Vec<u8>> {
    Defined("Positions", "Places in an index, counted from 1.", list(Integer(1..=128), 0..=128))
}

table! {
    /// A column, a scalar that labels every row, or a table.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct Join {
        /// The column that holds the label.
        pub oid: OidText = key("oid", Oid(OidRole::Column)).required(),
        /// The label's key. By default the column's name, or else its OID.
        pub label: Option<Box<str>> = key("as", LABEL_KEY).optional(),
        /// Columns; the value of each is the index into the next, and that of the last into `oid`.
        pub via: Vec<OidText> = key("via", oids(OidRole::Column, 4)).default_empty(),
        /// The numbers of the row's index to join by. By default, all.
        pub parts: Vec<u8> = key("parts", positions()).default_empty(),
    }
}

fn joins() -> impl Codec<Value = Vec<Join>> {
    fn plain(oid: OidText) -> Join {
        Join { oid, ..Join::absent() }
    }
    let join = Shorthand {
        short: Oid(OidRole::Column),
        expand: plain,
        shorten: |join| (*join == plain(join.oid.clone())).then_some(&join.oid),
    };
    list(or_empty(Defined("Join", Join::ABOUT, join)), 0..=MAX_LOOKUPS)
}

/// An entry of `where`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub oid: OidText,
    /// A row is kept if its value in that column, or the `display` of it, matches one of these.
    pub globs: Vec<Box<str>>,
    /// Keep the rows that match none instead.
    pub negated: bool,
}

impl OidKeyed for Condition {
    fn oid(&self) -> &str {
        &self.oid
    }

    fn with_oid(self, oid: OidText) -> Self {
        Self { oid, ..self }
    }
}

const NOT: &str = "not";

/// The patterns, or a table with them under `not`.
const CONDITION: Plain<Condition> = Plain {
    read: |field| {
        let negated = matches!(field.node, Node::Table(..));
        let globs = match negated {
            true => field.table(|keys| key(NOT, texts()).read_required(keys))?,
            false => texts().read(field),
        };
        Some(Condition { oid: OidText::default(), globs: globs?, negated })
    },
    write: |Condition { globs, negated, .. }| {
        let globs = texts().write(globs, Secrets::Masked);
        if *negated { Writer::table(Secrets::Masked, |keys| keys.put(NOT, globs)) } else { globs }
    },
    schema: |definitions| {
        let (mut table, about) =
            (TableSchema::default(), "Keep the rows that match none of these.");
        key(NOT, texts()).describe_required(about, &mut table, definitions);
        let schema = json!({"anyOf": [texts().schema(definitions), table.finish()]});
        let about = "Patterns for a value or its `display`. They may hold `*` and `?`, \
            and letter case does not matter.";
        definitions.define("Condition", about, schema)
    },
};

fn conditions(if_empty: Option<&'static str>) -> impl Codec<Value = Vec<Condition>> {
    ByOid { key: Oid(OidRole::Column), value: CONDITION, most: MAX_LOOKUPS, if_empty }
}

fn alternatives() -> impl Codec<Value = Vec<Vec<Condition>>> {
    let one = conditions(Some("needs a column, and the values that a row has there"));
    let one = Defined("Conditions", "Columns, each with the values that a row has there.", one);
    list(or_empty(one), 0..=MAX_ALTERNATIVES)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexType {
    /// One number.
    Number,
    /// Four or sixteen numbers, with or without their count before them.
    Ip,
    /// Six numbers.
    Mac,
    /// A count, and that many characters.
    Text,
    /// All the numbers that are left, as characters.
    ImpliedText,
}

/// An entry of `index-labels`, written `label` or `label:type`. The label `_` skips its part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexLabel {
    pub label: Box<str>,
    pub kind: IndexType,
}

const INDEX_TYPES: Choice<IndexType> = Choice(&[
    ("number", IndexType::Number),
    ("ip", IndexType::Ip),
    ("mac", IndexType::Mac),
    ("text", IndexType::Text),
    ("implied-text", IndexType::ImpliedText),
]);

const INDEX_LABEL: Plain<IndexLabel> = Plain {
    read: |field| field.parsed(index_label),
    write: |part| Node::Text(format!("{}:{}", part.label, INDEX_TYPES.word(&part.kind)).into()),
    schema: |_| {
        let pattern = format!("^([^:]+|.+:({}))$", INDEX_TYPES.words().join("|"));
        json!({"type": "string", "pattern": pattern})
    },
};

fn index_label(text: &str) -> Result<IndexLabel, String> {
    let (label, kind) = text.rsplit_once(':').unwrap_or((text, "number"));
    let found = INDEX_TYPES.0.iter().find(|(word, _)| word.eq_ignore_ascii_case(kind.trim()));
    let Some(&(_, kind)) = found else {
        let kind = Quoted(kind);
        return Err(format!("the type must be number, ip, mac, text or implied-text, not {kind}"));
    };
    labels::check_key(label.trim())?;
    Ok(IndexLabel { label: label.trim().into(), kind })
}
