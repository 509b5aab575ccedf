//! A profile as Kentik's collector puts it together. It holds all that it inherits, since a file's
//! tags and names bear on the metrics of those that it extends.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde_json::json;
use trapline_config::Quoted;

use super::derived;
use super::file::{Entry, File};
use super::symbol::Symbol;
use crate::import::sections::{Metric, Rows, SectionMaker};
use crate::profile::Profile;

/// ifTable and ifXTable count as one.
fn table_of(entry: &Entry<'_>) -> Option<String> {
    let name = entry.table.as_ref()?.to_ascii_lowercase();
    let name = name.strip_suffix("xtable").or(name.strip_suffix("table")).unwrap_or(&name);
    Some(name.to_owned()).filter(|name| !name.is_empty())
}

pub fn profile(name: &str, lineage: &[&File<'_>], maker: &mut SectionMaker) -> Profile {
    // The tags of a table label all of its metrics, and those of the device the scalars.
    let (mut of_device, mut of_tables) = (Rows::default(), HashMap::<_, Rows>::new());
    for file in lineage.iter().rev() {
        of_device.extend(&file.tags);
        for entry in &file.entries {
            table_of(entry)
                .into_iter()
                .for_each(|it| of_tables.entry(it).or_default().extend(&entry.rows));
        }
    }
    let constants = Rows { labels: of_device.labels.clone(), ..Rows::default() };
    let own_names = HashSet::<_>::from_iter(lineage[0].symbols().map(|symbol| &symbol.metric.name));
    let mut metrics = Vec::new();
    for (level, file) in lineage.iter().enumerate() {
        let (first, mut order) = (metrics.len(), HashMap::new());
        for entry in &file.entries {
            let own =
                table_of(entry).and_then(|table| of_tables.get(&table)).unwrap_or(&entry.rows);
            let [of_scalars, of_columns] = [&of_device, &constants].map(|shared| {
                let mut rows = shared.clone();
                rows.extend(own);
                (rows.written(), rows)
            });
            let stands = |symbol: &&Symbol<'_>| {
                level == 0 || symbol.allows_duplicate || !own_names.contains(&symbol.metric.name)
            };
            for symbol in entry.symbols.iter().filter(stands) {
                let (written, rows) =
                    if symbol.metric.is_scalar { &of_scalars } else { &of_columns };
                let chosen = with_condition(symbol, entry, rows).map(|rows| rows.written());
                let rows = chosen.unwrap_or_else(|| written.clone());
                metrics.push(Metric { rows, ..symbol.metric.clone() });
                let position = order.len();
                order.entry(&symbol.metric.name).or_insert(position);
            }
        }
        // Of several with one name, Kentik takes the one with the longest OID.
        metrics[first..].sort_by_cached_key(|metric| {
            (order.get(&metric.name).copied(), Reverse(metric.oid.to_string().len()))
        });
    }
    let mut sections = maker.sections(name, &metrics);
    sections.extend(derived::sections(name, &derived::KENTIK, &metrics, maker));
    Profile { sections, ..Profile::default() }
}

/// None if it has no `condition` that can be followed.
fn with_condition(symbol: &Symbol<'_>, entry: &Entry<'_>, rows: &Rows) -> Option<Rows> {
    let (name, value) = symbol.condition.as_ref()?;
    let mut symbols = entry.symbols.iter();
    let of_metric = symbols.find(|other| other.metric.name == *name || other.own_name == *name);
    let of_tag = || rows.joins.iter().find(|join| join["as"] == **name)?["oid"].as_str();
    let Some(oid) =
        of_metric.map(|it| it.metric.oid.to_string()).or_else(|| of_tag().map(String::from))
    else {
        let reason = format_args!("its table has no {}, so every row is read", Quoted(name));
        symbol.metric.notes.lose_metric(&symbol.metric.key, format_args!("`condition`: {reason}"));
        return None;
    };
    let (mut rows, pattern) = (rows.clone(), format!("^{}$", regex::escape(value)));
    rows.conditions.insert(oid, json!({"matches": pattern, "read": "plain"}));
    Some(rows)
}
