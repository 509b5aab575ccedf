//! `metric_tags` and `static_tags`, as joins, index labels and constants.

use serde_json::{Value, json};

use super::symbol::{READING_KEYS, by_groups, reading, replacement};
use crate::import::field::Field;
use crate::import::sections::Rows;
use crate::import::yaml::Node;

const TAG_KEYS: [&str; 12] = [
    "tag",
    "symbol",
    "column",
    "OID",
    "name",
    "MIB",
    "table",
    "index",
    "index_transform",
    "mapping",
    "match",
    "tags",
];
/// Of the joins that a section may have, the rest are for the tags of the whole device.
const MAX_TAGS: usize = 48;

/// A template that is this text and nothing else.
pub fn constant(text: &str) -> Value {
    text.replace('{', "{{").replace('}', "}}").into()
}

/// Of a file, whose tags are those `of_device`, or of an entry of its `metrics`.
pub fn read_all(holder: &Field<'_, '_>, of_device: bool) -> Rows {
    let mut rows = Rows::default();
    for tag in holder.list("static_tags").iter().chain(&holder.list("metric_tags")) {
        if rows.joins.len() + rows.index_labels.len() + rows.labels.len() >= MAX_TAGS {
            tag.note(format_args!("at most {MAX_TAGS} tags are taken"));
        } else if let Node::Text(text) = tag.node {
            let pair = text.split_once(':').or_else(|| tag.skip("must be `key:value`"));
            let label = pair.and_then(|(key, value)| Some((tag.label_key(key)?, constant(value))));
            rows.labels.extend(label);
        } else {
            read(tag, of_device, &mut rows);
        }
    }
    rows
}

fn read(tag: &Field<'_, '_>, of_device: bool, rows: &mut Rows) -> Option<()> {
    tag.knows(&TAG_KEYS);
    let mapping = tag.get("mapping").map(|mapping| mapping.words());
    // In the oldest form, `symbol` is only the name, and the OID stands beside it.
    let given = tag.get("symbol").or_else(|| tag.get("column"));
    let symbol = given.clone().filter(|symbol| matches!(symbol.node, Node::Map(_)));
    symbol.iter().for_each(|it| it.knows(&[&READING_KEYS[..], &["match_attributes"]].concat()));
    let symbol = symbol.unwrap_or_else(|| tag.clone());
    let old_name = || given.as_ref().filter(|it| matches!(it.node, Node::Text(_)))?.text();
    let name = tag.text_of("tag").or_else(|| symbol.text_of("name")).or_else(old_name);
    let key = || tag.label_key(name.or_else(|| tag.skip("has no `tag`"))?);

    let Some(oid) = symbol.get("OID").or_else(|| tag.get("OID")) else {
        let mut part = index_part(tag, &symbol).filter(|_| !of_device)?;
        part["as"] = key()?.into();
        mapping.into_iter().for_each(|mapping| part["map"] = mapping.into());
        rows.index_labels.push(part);
        return Some(());
    };
    let (oid, mut rule) = (oid.oid()?, reading(&symbol)?);
    rule.as_object_mut()?.remove("metric");
    let mut join = json!({"oid": oid.to_string()});
    if tag.get("index_transform").is_some() {
        join["parts"] = parts(tag)?.into();
    }
    let patterns = symbol.list("match_attributes");
    if !patterns.is_empty() && of_device {
        patterns[0].note("chooses rows, which a tag of the whole device has none of");
    } else if !patterns.is_empty() {
        let pattern = |field: &Field<'_, '_>| Some(field.pattern(field.text()?)?.to_string());
        let patterns = patterns.iter().map(pattern).collect::<Option<Vec<_>>>()?;
        rows.conditions.insert(oid.to_string(), json!({"matches": patterns, "read": rule}));
    }
    if of_device && oid.arcs().last() != Some(0) {
        join["first"] = json!({});
    }
    if let Some(mapping) = mapping {
        rule["map"] = mapping.into();
        // What is mapped to words is mostly a state.
        if !of_device {
            join["live"] = true.into();
        }
    }
    let labels = match tag.get("match").filter(|_| tag.get("tag").is_none()) {
        Some(pattern) => matched(&pattern, &tag.required("tags")?)?,
        None => by_groups(&symbol, key()?, rule),
    };
    for (key, rule) in labels {
        (join["as"], join["read"]) = (key.into(), rule);
        rows.joins.push(join.clone());
    }
    Some(())
}

/// Each of `tags` is a label, with a template for the groups of `match`.
fn matched(pattern: &Field<'_, '_>, tags: &Field<'_, '_>) -> Option<Vec<(String, Value)>> {
    let pattern = pattern.pattern(pattern.text()?)?;
    let label = |(key, template): (&str, Field<'_, '_>)| {
        let replace = replacement(template.text()?);
        let rule = json!({"as": "text", "extract": pattern.as_str(), "replace": replace});
        Some((template.label_key(key)?, rule))
    };
    Some(tags.pairs().into_iter().filter_map(label).collect())
}

/// The numbers of the index that `index_transform` takes, counted from 1.
fn parts(tag: &Field<'_, '_>) -> Option<Vec<u8>> {
    let mut parts = Vec::new();
    for range in tag.list("index_transform") {
        range.knows(&["start", "end"]);
        let [start, end] = ["start", "end"]
            .map(|key| range.get(key).map_or(Some(0), |number| number.integer::<u8>()));
        let (start, end) = (start?, end?);
        if start > end || end >= 128 {
            return range.skip("must go from a `start` to an `end` below 128");
        }
        parts.extend(start + 1..=end + 1);
    }
    Some(parts)
}

/// The index label for a tag that has no OID, without its key.
fn index_part(tag: &Field<'_, '_>, symbol: &Field<'_, '_>) -> Option<Value> {
    if let Some(index) = tag.get("index") {
        let at = index.integer::<u8>()?;
        let is_fit = (1..=128).contains(&at);
        return is_fit.then(|| json!({"at": at})).or_else(|| index.skip("must be from 1 to 128"));
    }
    let parts = parts(tag)?;
    let is_one_run = parts.windows(2).all(|pair| pair[0] + 1 == pair[1]);
    let kind = match (parts.len(), symbol.text_of("format")) {
        (0, _) => return tag.skip("has no `OID` and no `index`"),
        (1, None) => "number",
        (4, None | Some("ip_address")) if is_one_run => "ipv4",
        (6, Some("mac_address")) if is_one_run => "mac",
        _ => return tag.skip("a part of the index is one number, or an IPv4 or MAC address"),
    };
    Some(json!({"at": parts[0], "type": kind}))
}
