//! A metric's `indexes` and `lookups`, as index labels and joins.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trapline_config::Quoted;

use super::Asked;
use crate::import::field::Field;
use crate::import::sections::{Keys, Rows};

pub const INDEX_KEYS: [&str; 5] = ["labelname", "type", "fixed_size", "implied", "enum_values"];
pub const LOOKUP_KEYS: [&str; 6] =
    ["labels", "labelname", "oid", "type", "display_hint", "enum_values"];

/// What a label stands for when a lookup goes by it.
#[derive(Clone, Default)]
struct Source {
    /// Positions among the indexes.
    parts: Vec<usize>,
    /// The columns that earlier lookups have led through.
    via: Vec<String>,
}

/// Where a label's text comes from.
enum Shown {
    Part(usize),
    Join(Value, Vec<usize>),
}

/// Also gives the keys of the labels.
pub fn read(metric: &Field<'_, '_>, asked: &Asked) -> Option<(Rows, Vec<String>)> {
    let (mut parts, mut shown, mut sources) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for index in metric.list("indexes") {
        let (label, part) = read_index(&index)?;
        sources.insert(label.clone(), Source { parts: vec![parts.len()], via: Vec::new() });
        shown.insert(label, Shown::Part(parts.len()));
        parts.push(part);
    }
    for lookup in metric.list("lookups") {
        lookup.knows(&LOOKUP_KEYS);
        let Some(label) = label_of(&lookup) else { continue };
        shown.remove(&label);
        if let Some((join, source)) = read_lookup(&lookup, &label, &sources, asked) {
            shown.insert(label.clone(), Shown::Join(join, source.parts.clone()));
            sources.insert(label, source);
        }
    }

    // A part that is not shown has a name only if a join goes by it.
    let mut names = vec!["_".to_owned(); parts.len()];
    for one in shown.values() {
        if let Shown::Join(_, by) = one {
            by.iter().for_each(|&at| names[at] = format!("_{}", at + 1));
        }
    }
    for (label, one) in &shown {
        if let Shown::Part(at) = one {
            names[*at] = label.clone();
        }
    }
    let labels = Vec::from_iter(shown.keys().cloned());
    let joins = shown.into_values().filter_map(|one| {
        let Shown::Join(mut join, by) = one else { return None };
        join["by"] = by.iter().map(|&at| names[at].as_str()).collect();
        Some(join)
    });
    let joins = joins.collect();
    parts.iter_mut().zip(names).for_each(|(part, name)| part["as"] = name.into());
    let rows =
        Rows { joins, is_index_exact: !parts.is_empty(), index_labels: parts, ..Rows::default() };
    Some((rows, labels))
}

fn label_of(field: &Field<'_, '_>) -> Option<String> {
    let name = field.required("labelname")?;
    name.label_key(name.text()?)
}

fn read_index(index: &Field<'_, '_>) -> Option<(String, Value)> {
    index.knows(&INDEX_KEYS);
    let (label, given) = (label_of(index)?, index.required("type")?);
    let kind = match given.text()? {
        "Integer32" | "Integer" | "gauge" | "counter" => return Some((label, json!({}))),
        "EnumAsInfo" => return Some((label, json!({"enum": words(index)}))),
        "DisplayString" => "exact-text",
        "OctetString" => "hex",
        "PhysAddress48" => "upper-mac",
        "InetAddressIPv4" | "IpAddr" => "ipv4",
        "InetAddressIPv6" => "full-ipv6",
        "InetAddress" => "typed-ip",
        "InetAddressMissingSize" => "typed-ip-without-count",
        "LldpPortId" => "lldp-port-id",
        other => return given.skip(format_args!("{} is no type of index", Quoted(other))),
    };
    let mut part = json!({"type": kind});
    if matches!(kind, "exact-text" | "hex") {
        match index.get("fixed_size").map_or(Some(0), |size| size.integer::<u8>())? {
            _ if index.is_set("implied") => part["implied"] = true.into(),
            0 => {}
            size => part["size"] = size.into(),
        }
    }
    Some((label, part))
}

pub fn words(field: &Field<'_, '_>) -> Keys {
    field.get("enum_values").map(|words| words.words()).unwrap_or_default()
}

/// The rule that writes a value as the exporter writes a string of that type.
pub fn text_rule(field: &Field<'_, '_>, kind: &str, form: &str) -> Value {
    match field.text_of("display_hint").filter(|_| matches!(kind, "" | "OctetString")) {
        Some(hint) => json!({"as": form, "display-hint": hint}),
        None => json!({"as": form}),
    }
}

/// None where the label is left out, as it is by a lookup with no `labels`.
fn read_lookup(
    lookup: &Field<'_, '_>,
    label: &str,
    sources: &BTreeMap<String, Source>,
    asked: &Asked,
) -> Option<(Value, Source)> {
    let by = lookup.list("labels");
    let mut source = Source::default();
    for name in &by {
        let Some(Source { parts, via }) = sources.get(name.text()?) else {
            return name.skip("is no index, and no earlier lookup that the module reads");
        };
        if by.len() > 1 && !via.is_empty() {
            return name
                .skip("a lookup goes by indexes, or by one earlier lookup, but not by both");
        }
        source.parts.extend(parts);
        source.via.extend_from_slice(via);
    }
    by.first()?;
    // The exporter finds nothing in a column that the module does not read.
    let oid = lookup.required("oid")?.oid().filter(|oid| asked.has(oid))?;
    let mut join = json!({"oid": oid.to_string(), "as": label, "read": "plain"});
    match lookup.text_of("type").unwrap_or_default() {
        "EnumAsInfo" => {
            join["read"] = json!({"as": "plain", "enum": words(lookup)});
            join["live"] = true.into();
        }
        "Bits" => join["read"] = "hex".into(),
        kind => {
            let rule = asked.text_form(kind, &oid).map(|form| text_rule(lookup, kind, form));
            rule.into_iter().for_each(|rule| join["read"] = rule);
        }
    }
    if !source.via.is_empty() {
        join["via"] = json!(source.via);
    }
    source.via.push(oid.to_string());
    Some((join, source))
}
