//! Puts the metrics that share their rows into sections.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value, json};
use trapline_config::{Name, check_name};
use trapline_model::Oid;

use super::field::Notes;
use crate::profile::Section;

/// As many as a monitor has rules.
const MAX_METRICS_OF_SECTION: usize = 256;
const MAX_SECTIONS: usize = 1_000;

pub type Keys = Map<String, Value>;

/// The keys of a section that choose and label its rows.
#[derive(Clone, Default)]
pub struct Rows {
    pub joins: Vec<Value>,
    pub index_labels: Vec<Value>,
    /// The index gives these labels and no others, and may lack its last zeros.
    pub is_index_exact: bool,
    pub labels: Keys,
    pub conditions: Keys,
}

impl Rows {
    /// Those of `other` come later, and so win.
    pub fn extend(&mut self, other: &Self) {
        for (ours, theirs) in
            [(&mut self.joins, &other.joins), (&mut self.index_labels, &other.index_labels)]
        {
            ours.retain(|item| !theirs.contains(item));
            ours.extend_from_slice(theirs);
        }
        self.labels.extend(other.labels.clone());
        self.conditions.extend(other.conditions.clone());
    }

    /// In JSON, so that equal ones are quickly told.
    pub fn written(&self) -> Rc<str> {
        let lists = [("label-with", &self.joins), ("index-labels", &self.index_labels)];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        let tables = [("labels", &self.labels), ("where", &self.conditions)];
        let tables = tables.into_iter().filter(|(_, keys)| !keys.is_empty());
        let exact = [("pad-index", true.into()), ("mib-labels", false.into())];
        let keys = (lists.map(|(key, items)| (key, json!(items))))
            .chain(tables.map(|(key, keys)| (key, json!(keys))))
            .chain(exact.into_iter().filter(|_| self.is_index_exact));
        Value::from_iter(keys).to_string().into()
    }
}

/// One value that a file names.
#[derive(Clone)]
pub struct Metric<'n> {
    /// Of its file, and its key there.
    pub notes: &'n Notes,
    pub key: Rc<str>,
    pub name: String,
    /// Its index follows this.
    pub oid: Oid,
    pub get: Vec<Oid>,
    pub walk: Vec<Oid>,
    /// Its `read` rule, without the name.
    pub rule: Rc<Keys>,
    /// As [`Rows::written`] gives them.
    pub rows: Rc<str>,
    pub is_scalar: bool,
    /// Its rate is a metric too.
    pub has_rate: bool,
}

impl Metric<'_> {
    /// None for a scalar. An empty table must not pass for a column that another table lacks.
    fn table(&self) -> Option<Vec<u32>> {
        let mut arcs = Some(Vec::from_iter(self.oid.arcs())).filter(|_| !self.is_scalar)?;
        arcs.pop();
        Some(arcs)
    }

    /// An OID has one rule in a section, and of two with one name the device gives only one.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.name == other.name
            || self.oid.starts_with(&other.oid)
            || other.oid.starts_with(&self.oid)
    }
}

/// A name that a profile or a section can have.
pub fn fit_name(given: &str) -> Name {
    let name = given.trim().replace(|char| check_name(&format!("a{char}")).is_err(), "-");
    name[..name.floor_char_boundary(200)].into()
}

/// The keys of a section that reads these, which share their rows.
pub fn keys_of(metrics: &[&Metric<'_>]) -> Value {
    let rows = metrics.first().and_then(|first| serde_json::from_str(&first.rows).ok());
    let mut keys: Value = rows.unwrap_or_else(|| json!({}));
    keys["get"] = metrics.iter().flat_map(|metric| &metric.get).map(Oid::to_string).collect();
    keys["walk"] = metrics.iter().flat_map(|metric| &metric.walk).map(Oid::to_string).collect();
    for metric in metrics {
        let rule = &mut keys["read"][metric.oid.to_string()];
        *rule = json!(metric.rule);
        rule["name"] = metric.name.as_str().into();
    }
    let rated = Vec::from_iter(metrics.iter().filter(|it| it.has_rate).map(|it| &it.name));
    if !rated.is_empty() {
        keys["transforms"] = json!([{"use": "rate", "params": {"only": rated, "keep": true}}]);
    }
    keys
}

/// Checks each section once, however many profiles have it.
#[derive(Default)]
pub struct SectionMaker {
    checked: HashMap<String, Result<Section, String>>,
}

impl SectionMaker {
    pub fn make(&mut self, name: &str, keys: Value) -> Result<Section, String> {
        let check = || Section::new(name, keys.clone()).map_err(|faults| faults.to_string());
        let mut section = self.checked.entry(keys.to_string()).or_insert_with(check).clone()?;
        section.name = name.into();
        Ok(section)
    }

    /// They are named `PROFILE-1` and so on. Of two metrics with one name, the earlier is in the
    /// earlier section.
    pub fn sections(&mut self, profile: &str, metrics: &[Metric<'_>]) -> Vec<Section> {
        let mut sections = Vec::new();
        for members in groups(metrics) {
            let mut add = |members: &[&Metric<'_>]| {
                let name = format!("{profile}-{}", sections.len() + 1);
                self.make(&name, keys_of(members)).map(|section| sections.push(section))
            };
            if add(&members).is_ok() {
                continue;
            }
            let fault = |metric: &Metric<'_>| Section::new(profile, keys_of(&[metric])).err();
            let faults = Vec::from_iter(members.iter().map(|metric| fault(metric)));
            let sound = members.iter().zip(&faults).filter(|(_, fault)| fault.is_none());
            let sound = Vec::from_iter(sound.map(|(metric, _)| *metric));
            let shared = if sound.is_empty() { None } else { add(&sound).err() };
            for (metric, own) in members.iter().zip(faults) {
                if let Some(fault) = own.map(|faults| faults.to_string()).or_else(|| shared.clone())
                {
                    metric.notes.lose_metric(&metric.key, format_args!("cannot be read: {fault}"));
                }
            }
        }
        sections
    }
}

fn groups<'m, 'n>(metrics: &'m [Metric<'n>]) -> Vec<Vec<&'m Metric<'n>>> {
    let mut groups: Vec<Vec<&Metric<'_>>> = Vec::new();
    let (mut by_rows, mut by_name) = (HashMap::<_, Vec<usize>>::new(), HashMap::new());
    for metric in metrics {
        let alike = by_rows.entry((&*metric.rows, metric.table())).or_default();
        let namesake = by_name.get(&(&*metric.rows, &metric.name)).copied();
        let has_room = |&at: &usize| {
            Some(at) > namesake
                && groups[at].len() < MAX_METRICS_OF_SECTION
                && !groups[at].iter().any(|member| member.clashes_with(metric))
        };
        let at = alike.iter().copied().find(has_room).unwrap_or(groups.len());
        if at == MAX_SECTIONS {
            let reason = format!("a profile has at most {MAX_SECTIONS} sections");
            metric.notes.lose_metric(&metric.key, reason);
            continue;
        } else if at == groups.len() {
            alike.push(at);
            groups.push(Vec::new());
        }
        groups[at].push(metric);
        by_name.insert((&*metric.rows, &metric.name), at);
    }
    groups
}
