//! How a row finds its cell in another column.

use serde_json::json;
use trapline_model::oid::{parse_arcs, write_dotted};

use super::conditions::{Condition, conditions};
use super::read_rules::{ReadRule, read_rule};
use super::values::oids;
use crate::declare::*;
use crate::oid::{OidRole, OidText};
use crate::syntax::Node;

/// Joins of a monitor, and columns of a `where`.
pub(super) const MAX_LOOKUPS: usize = 64;

table! {
    /// A column, a scalar that labels every row, or a table.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Join {
        /// The column that holds the label.
        pub oid: OidText = key("oid", Oid(OidRole::Column)).required(),
        /// The label's key. By default the column's name, or else its OID.
        pub label: Option<Box<str>> = key("as", LABEL_KEY).optional(),
        /// The keys that lead to the cell.
        pub path: JoinPath = inline(),
        /// As `where`. The first row that meets it, and has a label, serves all.
        pub first: Option<Vec<Condition>> = key("first", conditions(None)).optional(),
        /// Read the column with every poll, since it holds a state and not a name.
        pub live: bool = key("live", BOOLEAN).default(false),
    }
}

table! {
    /// The way from a row to a cell, for a join or a condition.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct JoinPath {
        /// Columns; the value of each is the index into the next, and that of the last into this one.
        pub via: Vec<OidText> = key("via", oids(OidRole::Column, 4)).default_empty(),
        /// The numbers of the row's index to join by. By default, all.
        pub parts: Vec<u8> = key("parts", positions()).default_empty(),
        /// The labels of `index-labels` whose parts of the index to join by.
        pub by: Vec<Box<str>> = key("by", list(LABEL_KEY, 0..=32)).default_empty(),
        /// The index of one row that serves all.
        pub index: Option<Vec<u32>> = key("index", INDEX).optional(),
        /// How to read the cell. By default, as the monitor's `read` says.
        pub read: Option<ReadRule> = key("read", read_rule()).optional(),
    }
    finish: check_start;
}

fn check_start(path: JoinPath, keys: &Keys) -> JoinPath {
    let mut given = ["parts", "by", "index", "first"].into_iter().filter(|key| keys.has_items(key));
    if let Some(second) = given.nth(1) {
        keys.refuse(second, "only one of `parts`, `by`, `index` and `first` can be given");
    }
    path
}

const INDEX: Plain<Vec<u32>> = Plain {
    read: |field| field.parsed(|text| parse_arcs(text).map_err(|_| "must be numbers with dots")),
    write: |arcs| {
        let mut text = String::new();
        write_dotted(arcs.iter().copied(), &mut text);
        Node::Text(text.into())
    },
    schema: |_| json!({"type": ["string", "integer"], "pattern": r"^[0-9.]+$", "minimum": 0}),
};

pub(super) fn positions() -> impl Codec<Value = Vec<u8>> {
    Defined("Positions", "Places in an index, counted from 1.", list(Integer(1..=128), 0..=128))
}

pub(super) fn joins() -> impl Codec<Value = Vec<Join>> {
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
