//! How a monitor walks tables, and chooses and labels their rows.

use std::time::Duration;

use super::conditions::{Condition, alternatives, conditions};
use super::index_labels::{IndexLabel, index_labels};
use super::joins::{Join, joins, positions};
use super::templates::{Template, TemplateLabel, template_labels};
use super::values::oids;
use crate::declare::*;
use crate::oid::{OidRole, OidText};
use crate::problems::Quoted;

table! {
    /// A monitor's keys for tables. They stand beside its others.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Tables {
        /// Columns, tables or any other subtrees.
        pub walk: Vec<OidText> = key("walk", oids(OidRole::Walk, 256)).default_empty(),
        /// Columns whose value in the same row becomes a label.
        pub label_with: Vec<Join> = key("label-with", joins()).default_empty(),
        /// Labels that are constant, or made from others, as in `CPU {index}`.
        pub labels: Vec<TemplateLabel> = key("labels", template_labels()).default_empty(),
        /// Columns, each with the values that a row must have there.
        pub conditions: Vec<Condition> = key("where", conditions(None)).default_empty(),
        /// Tables like `where`, of which a row must meet one.
        pub where_any: Vec<Vec<Condition>> = key("where-any", alternatives()).default_empty(),
        /// Tables like `where`. A row that meets one of them is left out.
        pub except: Vec<Vec<Condition>> = key("except", alternatives()).default_empty(),
        /// Labels for the parts of the index, in order. The label `_` skips its part.
        pub index_labels: Vec<IndexLabel> = key("index-labels", index_labels()).default_empty(),
        /// An index that is too short for `index-labels` is filled up with zeros.
        pub pad_index: bool = key("pad-index", BOOLEAN).default(false),
        /// Metric outputs add the MIB's names for the parts of the index as labels.
        pub mib_labels: bool = key("mib-labels", BOOLEAN).default(true),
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
    finish: check_names;
}

impl Default for Tables {
    fn default() -> Self {
        Self::absent()
    }
}

/// Refuses a template or a `by` that names a label which is not there.
fn check_names(tables: Tables, keys: &Keys) -> Tables {
    let of_index = || tables.index_labels.iter().map(|part| &*part.label);
    let conditions = tables.where_any.iter().chain(&tables.except).flatten();
    let conditions = conditions.chain(&tables.conditions).map(|one| ("where", &one.path));
    let joins = tables.label_with.iter().map(|join| ("label-with", &join.path));
    for (key, path) in joins.chain(conditions) {
        if let Some(label) = path.by.iter().find(|&by| !of_index().any(|known| known == &**by)) {
            keys.refuse(key, format_args!("`by` names {}, not in `index-labels`", Quoted(label)));
        }
    }
    // Without `as`, only the MIBs know a join's key.
    let joined = tables.label_with.iter().map(|join| join.label.as_deref());
    let Some(mut known) = joined.collect::<Option<Vec<_>>>() else { return tables };
    known.extend(of_index().chain([Template::INDEX]));
    for TemplateLabel { key, templates } in &tables.labels {
        for name in templates.iter().flat_map(Template::keys).filter(|name| !known.contains(name)) {
            let (key, name, known) = (Quoted(key), Quoted(name), known.join(", "));
            keys.refuse("labels", format_args!("{key} needs {name}; the known labels are {known}"));
        }
    }
    tables
}
