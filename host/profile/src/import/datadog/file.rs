//! One file of Datadog's or Kentik's, before its `extends` is followed.

use std::collections::BTreeSet;

use regex::Regex;

use super::symbol::{self, Symbol};
use super::tag;
use crate::import::LEFT_OUT;
use crate::import::field::{Field, Notes};
use crate::import::sections::Rows;
use crate::import::yaml::Node;
use crate::matching::IdPattern;
use crate::source::SourceFile;

/// A file with one of these is a profile.
const TELLING_KEYS: [&str; 6] =
    ["metrics", "extends", "sysobjectid", "metric_tags", "metadata", "traps"];
const OTHER_KEYS: [&str; 8] = [
    "name",
    "description",
    "version",
    "device",
    "static_tags",
    "provider",
    "matches",
    "matches_list",
];
const NOT_HONOURED: [(&str, &str); 3] = [
    ("metadata", "is inventory, not a metric; the library `standard` gives `device_info`"),
    ("traps", "a profile only polls; trap monitors take traps, and name them by the MIBs"),
    ("no_use_bulkwalkall", "is left out; a walk falls back on GETNEXT by itself"),
];
const ENTRY_KEYS: [&str; 12] = [
    "MIB",
    "table",
    "symbol",
    "symbols",
    "metric_tags",
    "static_tags",
    "metric_type",
    "forced_type",
    "options",
    "is_interface",
    "walk_full_table",
    "description",
];
const KENTIKS_OWN: [&str; 8] = [
    "provider",
    "matches",
    "matches_list",
    "traps",
    "enum",
    "conversion",
    "poll_time_sec",
    "allow_duplicate",
];
const DATADOGS_OWN: [&str; 7] = [
    "metadata",
    "metric_type",
    "mapping",
    "extract_value",
    "scale_factor",
    "constant_value_one",
    "static_tags",
];

pub struct File<'n> {
    pub notes: &'n Notes,
    pub stem: String,
    /// Above 0 if it looks like Kentik's, and below if it looks like Datadog's.
    pub leaning: i64,
    pub about: Option<String>,
    pub mibs: BTreeSet<String>,
    pub extends: Vec<Reference>,
    pub ids: Vec<IdPattern>,
    pub redirects: Vec<(Regex, Reference)>,
    /// Those of the device as a whole.
    pub tags: Rows,
    pub entries: Vec<Entry<'n>>,
}

/// The name of another file, and the key under which it stands.
pub struct Reference {
    pub file: String,
    pub key: String,
}

/// An item of `metrics`.
pub struct Entry<'n> {
    pub table: Option<String>,
    pub rows: Rows,
    pub symbols: Vec<Symbol<'n>>,
}

pub fn recognises(root: &Node) -> bool {
    // A module of snmp_exporter's may have any name.
    let is_module = |node: &Node| node.get("metrics").is_some();
    TELLING_KEYS.iter().any(|key| root.get(key).is_some_and(|node| !is_module(node)))
}

pub fn without_secrets(root: &Node) -> Node {
    root.with_values(|key, node| match is_known(key) || node.is_empty() {
        true => node.clone(),
        false => Node::Text(LEFT_OUT.into()),
    })
}

fn known_keys() -> Vec<&'static str> {
    [&TELLING_KEYS[..], &OTHER_KEYS, &NOT_HONOURED.map(|(key, _)| key)].concat()
}

fn is_known(key: &str) -> bool {
    known_keys().contains(&key)
}

/// Without its folders and its ending.
pub fn stem_of(file: &str) -> &str {
    let name = file.trim().rsplit('/').next().unwrap_or_default();
    let ending = name.rsplit_once('.').filter(|(_, ending)| {
        ["yml", "yaml", "json"].iter().any(|known| known.eq_ignore_ascii_case(ending))
    });
    ending.map_or(name, |(stem, _)| stem)
}

fn leaning(node: &Node) -> i64 {
    let of_pair = |(key, value): &(_, Node)| {
        let key: &str = std::rc::Rc::as_ref(key);
        let renames = key == "symbol" && value.get("tag").is_some();
        match key {
            _ if KENTIKS_OWN.contains(&key) || renames => 1,
            _ if DATADOGS_OWN.contains(&key) => -1,
            _ => leaning(value),
        }
    };
    match node {
        Node::List(items) => items.iter().map(leaning).sum(),
        _ => node.pairs().iter().map(of_pair).sum(),
    }
}

fn reference(field: &Field<'_, '_>) -> Option<Reference> {
    Some(Reference { file: field.text()?.into(), key: field.path.clone() })
}

impl<'n> File<'n> {
    pub fn read(source: &SourceFile, root: &Field<'_, 'n>) -> Self {
        root.knows(&known_keys());
        for (key, reason) in NOT_HONOURED {
            let given = root.get(key).filter(|it| *it.node != Node::Text("false".into()));
            given.into_iter().for_each(|field| field.note(reason));
        }
        let id = |field: &Field<'_, '_>| {
            let unmatched =
                |fault| field.skip(format_args!("{fault}, so no device is matched by it"));
            IdPattern::glob(field.text()?).map_or_else(unmatched, Some)
        };
        let mut tags = tag::read_all(root, true);
        let vendor = root.get("device").and_then(|device| device.text_of("vendor"));
        for (key, text) in [("device_vendor", vendor), ("provider", root.text_of("provider"))] {
            tags.labels.extend(text.map(|text| (key.into(), tag::constant(text))));
        }
        let metrics = root.list("metrics");
        let mibs = metrics.iter().filter_map(|entry| entry.text_of("MIB"));
        let about = root.help("description").and_then(|text| text.lines().next());
        // Only in Kentik's files is a tag of the whole device a `column`.
        let columns =
            root.list("metric_tags").into_iter().filter(|tag| tag.get("column").is_some());
        let file = Self {
            notes: root.notes,
            stem: stem_of(&source.name).into(),
            leaning: leaning(root.node) + columns.count() as i64,
            about: about.map(String::from),
            mibs: mibs.map(String::from).collect(),
            extends: root.list("extends").iter().filter_map(reference).collect(),
            ids: root.list("sysobjectid").iter().filter_map(id).collect(),
            redirects: redirects(root),
            tags,
            entries: metrics.iter().map(read_entry).collect(),
        };
        if let Some(first) = file.symbols().find(|symbol| symbol.has_own_interval) {
            let key = format!("{}.poll_time_sec", first.metric.key);
            root.notes
                .add(&key, "here and below: all metrics are polled on the monitor's schedule");
        }
        file
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol<'n>> {
        self.entries.iter().flat_map(|entry| &entry.symbols)
    }
}

/// Kentik looks for each pattern in sysDescr in lower case.
fn redirects(root: &Field<'_, '_>) -> Vec<(Regex, Reference)> {
    let redirect = |pattern: &str, target: &Field<'_, '_>| {
        Some((target.pattern(&format!("(?i){pattern}"))?, reference(target)?))
    };
    let listed = root
        .list("matches_list")
        .into_iter()
        .filter_map(|item| redirect(item.required("regex")?.text()?, &item.required("target")?));
    let pairs = root.get("matches").into_iter().flat_map(|matches| matches.pairs());
    listed.chain(pairs.filter_map(|(pattern, target)| redirect(pattern, &target))).collect()
}

fn read_entry<'n>(entry: &Field<'_, 'n>) -> Entry<'n> {
    let notes = entry.notes;
    let (columns, scalar) = (entry.list("symbols"), entry.get("symbol"));
    // In the oldest form, the entry is itself the symbol.
    let is_bare = columns.is_empty() && scalar.is_none();
    if is_bare && entry.get("OID").is_none() {
        entry.note("has no `symbol` and no `symbols`");
        notes.count_metric(&entry.path, false);
        return Entry { table: None, rows: Rows::default(), symbols: Vec::new() };
    }
    let (rows, is_labelled) = notes.watch(|| {
        if !is_bare {
            entry.knows(&ENTRY_KEYS);
        }
        tag::read_all(entry, false)
    });
    let table = entry.get("table").map(|table| match table.node {
        Node::Text(name) => name.to_string(),
        _ => table.text_of("name").unwrap_or_default().into(),
    });
    let is_table = table.is_some() || !rows.joins.is_empty() || !rows.index_labels.is_empty();
    let scalars = scalar.or_else(|| is_bare.then(|| entry.clone())).map(|field| (field, false));
    let mut read = Entry { table, rows, symbols: Vec::new() };
    for (field, is_column) in
        scalars.into_iter().chain(columns.into_iter().map(|it| (it, is_table)))
    {
        let (symbols, is_whole) =
            notes.watch(|| symbol::read(&field, entry, is_column, &mut read.rows));
        notes.count_metric(&field.path, is_whole && is_labelled);
        read.symbols.extend(symbols.into_iter().flatten());
    }
    read
}
