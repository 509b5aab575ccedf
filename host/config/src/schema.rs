//! The JSON Schema of a document, and what else the declarations tell of each kind.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::config::Entry;
use crate::declare::{Codec, Definitions, NAME};
use crate::kind::Kind;

const ABOUT: &str = "What a collector collects, and where it sends it. Words are given in their usual \
    spelling; the collector also takes other letter cases, and numbers in quotes. Only the collector checks \
    references, OIDs, module parameters, and the ranges of durations and sizes. It counts lengths \
    in bytes.";

/// The JSON Schema of a document.
pub fn schema() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| format!("{:#}\n", document()));
    &TEXT
}

fn document() -> Value {
    let mut definitions = Definitions::default();
    let sections = Map::from_iter(Kind::ALL.iter().map(|&kind| {
        let section = json!({
            "description": kind.about(),
            "type": "object",
            "propertyNames": NAME.schema(&mut definitions),
            "additionalProperties": Entry::schema(kind, &mut definitions),
            "maxProperties": kind.max_entries(),
        });
        (kind.key().into(), section)
    }));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Trapline configuration",
        "description": ABOUT,
        "type": "object",
        "properties": sections,
        "additionalProperties": false,
        "$defs": definitions.schemas,
    })
}

/// What the entries of a kind can hold, so that a check can pass over all of them.
struct Contents {
    references: BTreeSet<Kind>,
    has_oids: bool,
}

/// In the order of [`Kind::ALL`].
static CONTENTS: LazyLock<Vec<Contents>> = LazyLock::new(|| {
    let contents = |&kind| {
        let mut definitions = Definitions::default();
        Entry::schema(kind, &mut definitions);
        Contents { references: definitions.references, has_oids: definitions.has_oids }
    };
    Kind::ALL.iter().map(contents).collect()
});

pub(super) fn refers_to(kind: Kind, target: Kind) -> bool {
    CONTENTS[kind as usize].references.contains(&target)
}

pub(super) fn has_oids(kind: Kind) -> bool {
    CONTENTS[kind as usize].has_oids
}
