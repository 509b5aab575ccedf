//! A section as one profile has it: a monitor, and when a device is polled for that.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};
use trapline_config::{Config, Entry, Kind, Monitor, Name, Problem, Problems};
use trapline_model::Oid;

use crate::format::{items, oids, texts};
use crate::names::{INFO, help_of, unit_of};
use crate::profile::{Common, Section};

type Keys = Map<String, Value>;

/// Those of a monitor's keys that are the user's to set.
const NOT_OF_SECTIONS: &[&str] = &[
    "select",
    "agents",
    "enabled",
    "match",
    "profiles",
    "context",
    "community-suffix",
    "on",
    "priority",
    "timeout",
    "retries",
    "refresh",
    "filters",
];
const CONDITIONS: [&str; 3] = ["where", "where-any", "except"];

#[derive(Debug)]
pub struct ResolvedSection {
    pub name: Name,
    /// Each with the names that belong to it. With none, all do.
    pub(crate) topics: Vec<(String, Vec<String>)>,
    pub(crate) has: Vec<Oid>,
    /// Its `get` and its `walk`.
    pub(crate) inputs: Vec<Input>,
    /// For each of its transforms, what that computes, if it is a formula.
    pub(crate) formulas: Vec<Option<Output>>,
    pub(crate) monitor: Monitor,
    /// The monitor's keys. Sections with equal ones read and give the same.
    pub(crate) text: String,
}

#[derive(Debug)]
pub(crate) struct Input {
    pub oid: Oid,
    pub shape: Shape,
    pub output: Output,
}

/// Where a device that has an OID has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Variable,
    /// Below it.
    Column,
    /// At it or below it.
    Subtree,
}

impl Shape {
    pub fn of_has(oid: &Oid) -> Self {
        if oid.arcs().last() == Some(0) { Self::Variable } else { Self::Subtree }
    }
}

#[derive(Debug)]
pub(crate) struct Output {
    pub name: String,
    /// Two that share one of these would write the same series.
    pub marks: Vec<u64>,
}

impl Output {
    /// The others only serve formulas.
    pub fn leaves(&self) -> bool {
        !self.name.starts_with('_')
    }
}

fn topics(value: &Value) -> Result<Vec<(String, Vec<String>)>, String> {
    match value {
        Value::String(topic) => Ok(vec![(topic.clone(), Vec::new())]),
        Value::Object(topics) => {
            topics.iter().map(|(topic, names)| Ok((topic.clone(), texts(names)?))).collect()
        }
        _ => Err("must be a word, or a table of words with the names that belong to each".into()),
    }
}

/// An absent key gives the default.
fn take<T: Default>(
    keys: &mut Keys,
    key: &str,
    read: fn(&Value) -> Result<T, String>,
) -> Result<T, Problems> {
    let value = keys.remove(key).map(|value| read(&value)).transpose();
    value.map(Option::unwrap_or_default).map_err(|fault| Problems::one(key, fault))
}

/// The OIDs of `read`, each with its name if it has one. Faults are left to the monitor's check.
fn rules(keys: &Keys) -> Vec<(Oid, Option<String>)> {
    let rules = keys.get("read").and_then(Value::as_object).into_iter().flatten();
    let rule = |(oid, rule): (&String, &Value)| {
        Some((oid.parse().ok()?, rule["name"].as_str().map(|name| name.trim().into())))
    };
    rules.filter_map(rule).collect()
}

/// With no `get` or no `walk`, what `read` names stands for it.
fn inputs(keys: &mut Keys) -> Result<Vec<(Oid, bool, String)>, Problems> {
    let given = ["get", "walk"].map(|key| keys.contains_key(key));
    let mut lists = [take(keys, "get", oids)?, take(keys, "walk", oids)?];
    let (rules, listed) = (rules(keys), lists.concat());
    for (oid, _) in rules.iter().filter(|(_, name)| name.is_some()) {
        let list = usize::from(oid.arcs().last() != Some(0));
        if !given[list] && !listed.iter().any(|one| one.starts_with(oid) || oid.starts_with(one)) {
            lists[list].push(oid.clone());
        }
    }
    let (mut inputs, mut problems) = (Vec::new(), Problems::default());
    for (key, list) in ["get", "walk"].into_iter().zip(lists) {
        keys.insert(key.into(), list.iter().map(Oid::to_string).collect());
        for oid in list {
            let covering = rules.iter().filter(|(rule, _)| oid.starts_with(rule));
            match covering.max_by_key(|(rule, _)| rule.ber().len()).and_then(|rule| rule.1.clone())
            {
                Some(name) => inputs.push((oid, key == "walk", name)),
                None => problems.add(key, format_args!("{oid} needs a `name` under `read`")),
            }
        }
    }
    if problems.is_empty() { Ok(inputs) } else { Err(problems) }
}

fn fill_in(keys: &mut Keys, key: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        keys.entry(key).or_insert(value.into());
    }
}

fn name_in(keys: &Keys) -> Option<String> {
    Some(keys.get("name")?.as_str()?.trim().into())
}

/// Gives names their units, and has formulas keep their inputs. Returns each transform's name.
fn complete(keys: &mut Keys) -> Vec<Option<String>> {
    let rules = keys.get_mut("read").and_then(Value::as_object_mut).into_iter().flatten();
    for rule in rules.filter_map(|(_, rule)| rule.as_object_mut()) {
        let name = name_in(rule).unwrap_or_default();
        fill_in(rule, "unit", unit_of(&name));
        fill_in(rule, "help", help_of(&name));
    }
    let transforms = match keys.get_mut("transforms") {
        Some(Value::Array(all)) => &mut all[..],
        one => one.map(std::slice::from_mut).unwrap_or_default(),
    };
    let formula = |transform: &mut Value| {
        let is_formula = transform["use"] == "formula";
        let params = transform.get_mut("params").filter(|_| is_formula)?.as_object_mut()?;
        let name = name_in(params)?;
        fill_in(params, "keep", Some(true));
        fill_in(params, "unit", unit_of(&name));
        Some(name)
    };
    transforms.iter_mut().map(formula).collect()
}

/// The keys of the labels that its joins give.
fn joined_keys(keys: &Keys) -> Vec<&str> {
    let joins = keys.get("label-with").map(items).unwrap_or_default().iter();
    let key = |join| Value::as_str(join).or(join["as"].as_str()).or(join["oid"].as_str());
    let mut joined = Vec::from_iter(joins.filter_map(key));
    joined.sort_unstable();
    joined.dedup();
    joined
}

/// Constants and scalars as labels say nothing: they may as well label a single variable.
fn has_rows(keys: &Keys) -> bool {
    let goes_by_row = |join: &Value| {
        let oid = join.as_str().or(join["oid"].as_str()).unwrap_or_default();
        !oid.ends_with(".0") && join.get("first").is_none() && join.get("index").is_none()
    };
    let templates = keys.get("labels").and_then(Value::as_object).into_iter().flatten();
    ["index-labels", "where"].iter().any(|&key| keys.contains_key(key))
        || keys.get("label-with").map(items).unwrap_or_default().iter().any(goes_by_row)
        || templates.flat_map(|(_, one)| items(one)).any(|one| one.to_string().contains('{'))
}

fn add_common(keys: &mut Keys, Common { label_with, labels }: &Common) {
    if !label_with.is_empty() {
        let own = keys.get("label-with").map(items).unwrap_or_default();
        keys.insert("label-with".into(), [&label_with[..], own].concat().into());
    }
    for (key, template) in labels {
        if let Some(own) = keys.entry("labels").or_insert(json!({})).as_object_mut() {
            fill_in(own, key, Some(template.clone()));
        }
    }
}

/// Each stands where the section finds no value of its own.
fn add_info_labels(keys: &mut Keys, constants: &BTreeMap<String, String>) {
    let joined = Vec::from_iter(joined_keys(keys).into_iter().map(String::from));
    let Some(labels) = keys.entry("labels").or_insert(json!({})).as_object_mut() else { return };
    for (key, constant) in constants {
        let mut templates = labels.get(key).map(items).unwrap_or_default().to_vec();
        templates.extend(joined.contains(key).then(|| format!("{{{key}}}").into()));
        templates.push(constant.replace('{', "{{").replace('}', "}}").into());
        labels.insert(key.clone(), templates.into());
    }
}

fn mark(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

fn monitor(keys: &Keys) -> Result<(Monitor, String), Problems> {
    let mut keys = keys.clone();
    keys.insert("on".into(), "start".into());
    let text = Value::from(keys).to_string();
    let relative = |faults: Problems| {
        let mut problems = Problems::default();
        for Problem { path, message } in faults.listed() {
            problems.add(path.trim_start_matches("monitors.it").trim_start_matches('.'), message);
        }
        problems
    };
    let mut config = Config::default();
    let entry = Entry::from_revealed(Kind::Monitors, "it", text.as_bytes()).map_err(relative)?;
    config.insert("it".into(), entry);
    let named =
        config.check_oids(|_, _| Some("a profile needs no MIB, so give the OID in numbers"));
    match config.monitors.into_values().next().filter(|_| named.is_empty()) {
        Some(monitor) => Ok((std::sync::Arc::unwrap_or_clone(monitor), text)),
        None => Err(relative(named)),
    }
}

impl ResolvedSection {
    /// Paths are relative to the section. `info` has the labels for `device_info`.
    pub(crate) fn new(
        section: &Section,
        common: &Common,
        info: &BTreeMap<String, String>,
    ) -> Result<Self, Problems> {
        let Value::Object(mut keys) = section.keys() else {
            return Err(Problems::one("", "must be a table"));
        };
        if let Some(key) = NOT_OF_SECTIONS.iter().find(|&&key| keys.contains_key(key)) {
            return Err(Problems::one(key, "belongs in the monitor that uses the profile"));
        }
        let (topics, has) = (take(&mut keys, "topic", topics)?, take(&mut keys, "has", oids)?);
        let (inputs, formulas) = (inputs(&mut keys)?, complete(&mut keys));
        let has_rows = has_rows(&keys);
        add_common(&mut keys, common);
        let mut names = inputs.iter().map(|(.., name)| name).chain(formulas.iter().flatten());
        if !info.is_empty() && names.any(|name| name == INFO) {
            add_info_labels(&mut keys, info);
        }
        let (monitor, text) = monitor(&keys)?;

        let shown = |key: &str| keys.get(key).map(Value::to_string);
        let rows = mark((CONDITIONS.map(shown), ["labels", "index-labels"].map(shown)));
        let (joins, joined) = (mark(shown("label-with")), mark(joined_keys(&keys)));
        let output = |name: String, oid: Option<&Oid>| {
            let of_oid = oid.map(|oid| mark((&name, rows, joined, oid.ber())));
            let marks = of_oid.into_iter().chain([mark((&name, rows, joins))]).collect();
            Output { name, marks }
        };
        let input = |(oid, is_walked, name): (Oid, bool, _)| Input {
            output: output(name, Some(&oid)),
            // The entry of a table is number 1 below it.
            shape: match Vec::from_iter(oid.arcs())[..] {
                _ if !is_walked => Shape::Variable,
                [.., 1, 1..=u32::MAX] if has_rows => Shape::Column,
                _ => Shape::Subtree,
            },
            oid,
        };
        let inputs = inputs.into_iter().map(input).collect();
        let formulas = formulas.into_iter().map(|name| Some(output(name?, None))).collect();
        Ok(Self { name: section.name.clone(), topics, has, inputs, formulas, monitor, text })
    }

    /// As a monitor that reads all of it.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Those of which it must be known whether a device has them.
    pub fn oids(&self) -> impl Iterator<Item = (&Oid, Shape)> {
        let others = self.has.iter().filter(|&oid| self.inputs.iter().all(|it| it.oid != *oid));
        let inputs = self.inputs.iter().map(|input| (&input.oid, input.shape));
        others.map(|oid| (oid, Shape::of_has(oid))).chain(inputs)
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = Option<&Output>> {
        let inputs = self.inputs.iter().map(|input| Some(&input.output));
        inputs.chain(self.formulas.iter().map(Option::as_ref))
    }

    /// Those that leave it, as far as `read` and its formulas name them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.outputs().flatten().filter(|output| output.leaves()).map(|output| &*output.name)
    }
}
