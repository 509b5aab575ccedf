//! A section as one profile has it: a monitor, and when a device is polled for that.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use trapline_config::{Monitor, Name, Problems};
use trapline_model::Oid;

use crate::format::oids;
use crate::names::INFO;
use crate::profile::{Common, Section};
use crate::section_keys::{
    add_common, add_info_labels, complete, has_rows, inputs, joined_keys, monitor, take, topics,
};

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

fn mark(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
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
