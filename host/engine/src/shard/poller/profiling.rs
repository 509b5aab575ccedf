//! The part of an identification that picks a device's profiles, and finds out which of their OIDs
//! it has.

use std::collections::BTreeMap;

use foldhash::HashMap;
use trapline_mib::Place;
use trapline_model::Oid;
use trapline_profile::{Candidate, Choice, ProfileSet, Shape};

use super::findings::Presence;
use crate::shard::failure::Failure;
use crate::shard::ids::MonitorId;
use crate::shard::inventory::{Root, last_arc};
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
    pub fn add(
        &mut self,
        monitor: MonitorId,
        set: &ProfileSet,
        id: Option<&Oid>,
        descr: Option<&str>,
    ) {
        let (candidates, choices) = (set.candidates(id, descr), set.named().to_vec());
        self.monitors.push(Picking { monitor, candidates, choices, is_chosen: false, doubt: None });
    }

    /// Adds those that have not been looked for.
    pub fn list_roots(&mut self, roots: &mut Vec<(Root, Presence)>, objects: &mut Objects) {
        let mut wanted = BTreeMap::<&Oid, Shape>::new();
        for picking in &self.monitors {
            let of_candidates = picking.candidates.iter().flat_map(|candidate| &candidate.has);
            let chosen = picking.choices.iter().filter(|_| picking.is_chosen);
            let of_sections = chosen.flat_map(Choice::sections).flat_map(|section| section.oids());
            for (oid, shape) in
                of_candidates.map(|oid| (oid, Shape::of_has(oid))).chain(of_sections)
            {
                let known = wanted.entry(oid).or_insert(shape);
                *known = if *known == shape { shape } else { Shape::Subtree };
            }
        }
        wanted.retain(|oid, _| !self.positions.contains_key(*oid));
        for (oid, shape) in wanted {
            self.positions.insert(oid.clone(), roots.len());
            let parent = || Oid::from_ber(&oid.ber()[..last_arc(oid.ber())]);
            let start = (shape == Shape::Variable).then(parent).flatten();
            let subtree = start.unwrap_or_else(|| oid.clone()).into();
            let variable = (shape != Shape::Column).then(|| objects.by_oid(oid.clone()));
            roots.push((Root { subtree, variable, place: Place::Unknown }, Presence::Absent));
        }
    }

    /// Call once the `has` of the candidates has been looked for. `fits` is about a monitor's `match`.
    pub fn choose(&mut self, roots: &Roots, fits: impl Fn(MonitorId) -> bool) {
        self.monitors.retain(|picking| fits(picking.monitor));
        for picking in &mut self.monitors {
            for Candidate { choice, has } in std::mem::take(&mut picking.candidates) {
                let presences =
                    || has.iter().filter_map(|oid| Some(&roots[*self.positions.get(oid)?].1));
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
