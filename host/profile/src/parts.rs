//! What a device is polled for, once its profiles are known and which OIDs it has.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use trapline_config::{Monitor, Tables};
use trapline_model::Oid;

use crate::lineage::Inherited;
use crate::resolved::{Output, ResolvedSection, Shape};
use crate::set::Choice;

/// A section, without what a device lacks and what other sections give. Equal parts may come from
/// different profiles.
#[derive(Clone, Debug)]
pub struct Part {
    section: Arc<ResolvedSection>,
    /// For each of its inputs, and then each of its transforms.
    kept: Box<[bool]>,
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.kept == other.kept && self.section.text == other.section.text
    }
}

impl Eq for Part {}

impl Hash for Part {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.kept, &self.section.text).hash(hasher);
    }
}

/// `has` says whether the device has an OID of [`ResolvedSection::oids`].
pub fn parts(choices: &[Choice], has: impl Fn(&Oid) -> bool) -> Vec<Part> {
    let (mut topics, mut marks, mut parts) = (HashSet::new(), HashSet::new(), Vec::new());
    for Inherited { section, without } in choices.iter().flat_map(Choice::inherited) {
        let mut kept = Vec::from_iter(section.inputs.iter().map(|input| has(&input.oid)));
        let is_taken =
            |(topic, _): &&(String, Vec<String>)| topics.contains(topic) || without.contains(topic);
        let taken = Vec::from_iter(section.topics.iter().filter(is_taken));
        if !kept.contains(&true)
            || !section.has.iter().all(&has)
            || (!taken.is_empty() && taken.len() == section.topics.len())
        {
            continue;
        }
        topics.extend(
            section.topics.iter().map(|(topic, _)| topic).filter(|it| !without.contains(it)),
        );

        kept.resize(kept.len() + section.formulas.len(), true);
        let is_given = |output: &Output| {
            taken.iter().any(|(_, names)| names.contains(&output.name))
                || output.leaves() && output.marks.iter().any(|mark| marks.contains(mark))
        };
        for (is_kept, output) in kept.iter_mut().zip(section.outputs()) {
            *is_kept &= !output.is_some_and(is_given);
        }
        let (of_inputs, of_transforms) = kept.split_at_mut(section.inputs.len());
        if !of_transforms.contains(&true) {
            of_inputs
                .iter_mut()
                .zip(&section.inputs)
                .for_each(|(it, input)| *it &= input.output.leaves());
        }
        let part = Part { section: section.clone(), kept: kept.into() };
        let gives_any = part.outputs().any(|output| output.is_none_or(Output::leaves));
        if gives_any && part.inputs().next().is_some() && !parts.contains(&part) {
            marks.extend(part.outputs().flatten().flat_map(|output| output.marks.clone()));
            parts.push(part);
        }
    }
    parts
}

impl Part {
    /// That of its section.
    pub fn name(&self) -> &str {
        &self.section.name
    }

    pub fn is_of(&self, section: &ResolvedSection) -> bool {
        self.section.text == section.text
    }

    fn keep<T>(&self, all: impl Iterator<Item = T>, first: usize) -> impl Iterator<Item = T> {
        all.zip(&self.kept[first..]).filter_map(|(one, is_kept)| is_kept.then_some(one))
    }

    fn outputs(&self) -> impl Iterator<Item = Option<&Output>> {
        self.keep(self.section.outputs(), 0)
    }

    fn inputs(&self) -> impl Iterator<Item = (&Oid, bool)> {
        self.keep(
            self.section.inputs.iter().map(|input| (&input.oid, input.shape != Shape::Variable)),
            0,
        )
    }

    /// Whether a device that is polled for it was found to have this OID.
    pub fn implies(&self, oid: &Oid) -> bool {
        self.section.has.contains(oid) || self.inputs().any(|(own, _)| own == oid)
    }

    /// It reads as the section says. All else is as in `owner`, the monitor that uses the profile.
    pub fn monitor(&self, owner: &Monitor) -> Monitor {
        let own = &self.section.monitor;
        let oids = |wanted: bool| {
            let inputs = self.inputs().filter(|&(_, is_walked)| is_walked == wanted);
            inputs.map(|(oid, _)| oid.to_string().into()).collect()
        };
        let (ours, theirs, usual) = (&own.tables, &owner.tables, Tables::default());
        let limits = |tables: &Tables| (tables.max_values, tables.max_time);
        let (max_values, max_time) =
            limits(if limits(theirs) == limits(&usual) { ours } else { theirs });
        let transforms = self.keep(own.transforms.iter(), self.section.inputs.len());
        let (walk, refresh) = (oids(true), theirs.refresh);
        Monitor {
            matching: None,
            profiles: Vec::new(),
            get: oids(false),
            tables: Tables { walk, refresh, max_values, max_time, ..ours.clone() },
            read: own.read.clone(),
            transforms: transforms.chain(&owner.transforms).cloned().collect(),
            ..owner.clone()
        }
    }
}
