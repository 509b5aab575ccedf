//! The part of an identification that picks a device's profiles, and finds out which of their OIDs
//! it has.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use trapline_mib::Place;
use trapline_model::Oid;
use trapline_profile::{Candidate, Choice, ProfileSet};

use super::findings::Presence;
use crate::shard::failure::Failure;
use crate::shard::ids::MonitorId;
use crate::shard::inventory::Root;
use crate::shard::messages::Profiled;
use crate::shard::values::Objects;

type Roots = [(Root, Presence)];

#[derive(Default)]
pub struct Profiling {
    monitors: Vec<Picking>,
    /// Among the roots of the findings.
    positions: HashMap<Oid, usize>,
}

struct Picking {
    monitor: MonitorId,
    /// Until one is chosen.
    candidates: Vec<Candidate>,
    choices: Vec<Choice>,
    is_chosen: bool,
    /// Why none could be.
    doubt: Option<Failure>,
}

impl Profiling {
    pub fn add(&mut self, monitor: MonitorId, set: &ProfileSet, id: Option<&Oid>, descr: Option<&str>) {
        let (candidates, choices) = (set.candidates(id, descr), set.named().to_vec());
        self.monitors.push(Picking { monitor, candidates, choices, is_chosen: false, doubt: None });
    }

    /// Adds those that have not been looked for, and gives the positions of the last of them, which
    /// are variables.
    pub fn list_roots(&mut self, roots: &mut Vec<(Root, Presence)>, objects: &mut Objects) -> Range<usize> {
        let mut wanted = BTreeMap::<&Oid, bool>::new();
        for picking in &self.monitors {
            let of_candidates = picking.candidates.iter().flat_map(|candidate| &candidate.has);
            let sections = picking.choices.iter().filter(|_| picking.is_chosen).flat_map(Choice::sections);
            let all = of_candidates.map(|oid| (oid, true)).chain(sections.flat_map(|it| it.oids()));
            for (oid, is_subtree) in all.filter(|(oid, _)| !self.positions.contains_key(*oid)) {
                *wanted.entry(oid).or_default() |= is_subtree && oid.arcs().last() != Some(0);
            }
        }
        let (subtrees, variables): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|&(_, it)| it);
        let first_variable = roots.len() + subtrees.len();
        for (oid, _) in subtrees.into_iter().chain(variables) {
            self.positions.insert(oid.clone(), roots.len());
            let (subtree, variable) = (oid.clone().into(), Some(objects.by_oid(oid.clone())));
            roots.push((Root { subtree, variable, place: Place::Unknown }, Presence::Absent));
        }
        first_variable..roots.len()
    }

    /// Call once the `has` of the candidates has been looked for. `fits` is about a monitor's `match`.
    pub fn choose(&mut self, roots: &Roots, fits: impl Fn(MonitorId) -> bool) {
        self.monitors.retain(|picking| fits(picking.monitor));
        for picking in &mut self.monitors {
            for Candidate { choice, has } in std::mem::take(&mut picking.candidates) {
                let presences = || has.iter().filter_map(|oid| Some(&roots[*self.positions.get(oid)?].1));
                if presences().all(|it| matches!(it, Presence::Present | Presence::Unknown(_))) {
                    picking.doubt = presences().find_map(Presence::silence).cloned();
                    picking.choices.retain(|named| *named != choice);
                    picking.choices.insert(0, choice);
                    break;
                }
            }
            picking.is_chosen = picking.doubt.is_none();
        }
    }

    fn of(&self, monitor: MonitorId) -> Option<&Picking> {
        self.monitors.iter().find(|picking| picking.monitor == monitor)
    }

    /// Why it is not known which profile the device is to get.
    pub fn doubt(&self, monitor: MonitorId) -> Option<&Failure> {
        self.of(monitor)?.doubt.as_ref()
    }

    /// That of a root for which the device has not answered.
    pub fn failure<'a>(&self, roots: &'a Roots) -> Option<&'a Failure> {
        self.positions.values().find_map(|&at| roots[at].1.silence())
    }

    /// What the device cannot serve, it lacks.
    pub fn outcome(&self, monitor: MonitorId, roots: &Roots) -> Option<Profiled> {
        let choices = self.of(monitor)?.choices.clone();
        let oids = self.positions.iter().filter_map(|(oid, &at)| match roots[at].1 {
            Presence::Present => Some((oid.clone(), true)),
            Presence::Unknown(_) => Some((oid.clone(), false)),
            Presence::Absent | Presence::Unreadable(_) => None,
        });
        Some(Profiled { monitor, choices, oids: oids.collect() })
    }
}
