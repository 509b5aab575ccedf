//! Reads the keys of a section, and completes them to those of a monitor.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use trapline_config::{Config, Entry, Kind, Monitor, Problem, Problems};
use trapline_model::Oid;

use crate::format::{items, oids, texts};
use crate::names::{help_of, unit_of};
use crate::profile::Common;

pub type Keys = Map<String, Value>;

pub fn topics(value: &Value) -> Result<Vec<(String, Vec<String>)>, String> {
    match value {
        Value::String(topic) => Ok(vec![(topic.clone(), Vec::new())]),
        Value::Object(topics) => {
            topics.iter().map(|(topic, names)| Ok((topic.clone(), texts(names)?))).collect()
        }
        _ => Err("must be a word, or a table of words with the names that belong to each".into()),
    }
}

/// An absent key gives the default.
pub fn take<T: Default>(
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
pub fn inputs(keys: &mut Keys) -> Result<Vec<(Oid, bool, String)>, Problems> {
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
pub fn complete(keys: &mut Keys) -> Vec<Option<String>> {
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
pub fn joined_keys(keys: &Keys) -> Vec<&str> {
    let joins = keys.get("label-with").map(items).unwrap_or_default().iter();
    let key = |join| Value::as_str(join).or(join["as"].as_str()).or(join["oid"].as_str());
    let mut joined = Vec::from_iter(joins.filter_map(key));
    joined.sort_unstable();
    joined.dedup();
    joined
}

/// Constants and scalars as labels say nothing: they may as well label a single variable.
pub fn has_rows(keys: &Keys) -> bool {
    let goes_by_row = |join: &Value| {
        let oid = join.as_str().or(join["oid"].as_str()).unwrap_or_default();
        !oid.ends_with(".0") && join.get("first").is_none() && join.get("index").is_none()
    };
    let templates = keys.get("labels").and_then(Value::as_object).into_iter().flatten();
    ["index-labels", "where"].iter().any(|&key| keys.contains_key(key))
        || keys.get("label-with").map(items).unwrap_or_default().iter().any(goes_by_row)
        || templates.flat_map(|(_, one)| items(one)).any(|one| one.to_string().contains('{'))
}

pub fn add_common(keys: &mut Keys, Common { label_with, labels }: &Common) {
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
pub fn add_info_labels(keys: &mut Keys, constants: &BTreeMap<String, String>) {
    let joined = Vec::from_iter(joined_keys(keys).into_iter().map(String::from));
    let Some(labels) = keys.entry("labels").or_insert(json!({})).as_object_mut() else { return };
    for (key, constant) in constants {
        let mut templates = labels.get(key).map(items).unwrap_or_default().to_vec();
        templates.extend(joined.contains(key).then(|| format!("{{{key}}}").into()));
        templates.push(constant.replace('{', "{{").replace('}', "}}").into());
        labels.insert(key.clone(), templates.into());
    }
}

pub fn monitor(keys: &Keys) -> Result<(Monitor, String), Problems> {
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
