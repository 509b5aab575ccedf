//! What an identification finds out about a device, and which monitors that lets in.

use std::ops::Range;

use foldhash::HashMap;
use trapline_model::Oid;
use trapline_model::time::Micros;
use trapline_profile::Choice;

use super::profiling::Profiling;
use crate::shard::failure::Failure;
use crate::shard::ids::MonitorId;
use crate::shard::inventory::{Identification, Root};
use crate::shard::messages::Profiled;
use crate::shard::values::Objects;

#[derive(Default)]
pub struct Findings {
    /// The context's count of restarts when it began to look.
    pub restarts: u8,
    /// Encoded.
    pub object_id: Option<Box<[u8]>>,
    pub descr: Option<String>,
    /// The `has` of the candidates, each once, and then what their profiles ask about.
    pub roots: Vec<(Root, Presence)>,
    /// Each monitor whose other keys fit, with its generation and positions among the roots.
    candidates: Vec<(MonitorId, u32, Vec<usize>)>,
    profiling: Profiling,
    /// How many lists of roots it has made.
    lists: u8,
}

pub enum Presence {
    Absent,
    Present,
    /// The agent failed before it had shown which.
    Unknown(Failure),
    /// It answered, with an error or with nonsense.
    Unreadable(Failure),
}

impl Presence {
    pub fn silence(&self) -> Option<&Failure> {
        if let Self::Unknown(failure) = self { Some(failure) } else { None }
    }
}

/// The latest outcome of an identification on one agent.
#[derive(Default)]
pub struct Identified {
    /// Of the newest member that has been decided on; 0 before the first outcome.
    pub generation: u32,
    pub restarts: u8,
    /// None if something was left undecided.
    pub at: Option<Micros>,
    /// The generation as of which the members have been told of a failure.
    pub announced: u32,
    pub profiles: Box<[(MonitorId, Choice)]>,
}

impl Identified {
    /// It speaks for all members, and the device has not restarted since.
    pub fn is_current(&self, identification: &Identification, restarts: u8) -> bool {
        self.generation >= identification.generation && self.restarts == restarts
    }
}

#[derive(Default)]
pub struct Decision {
    pub matched: Vec<MonitorId>,
    /// With their generations.
    pub undecided: Vec<(MonitorId, u32)>,
    /// Why those are.
    pub failure: Option<Failure>,
    pub profiled: Vec<Profiled>,
}

impl Findings {
    /// Call once the sysObjectID and the sysDescr are known, and again after each round. The first is
    /// for the choice of monitors and profiles, and the second for what those profiles read. Gives
    /// the positions of the roots to look for.
    pub fn next_round(
        &mut self,
        identification: &Identification,
        objects: &mut Objects,
    ) -> Option<Range<usize>> {
        let first = self.roots.len();
        while self.lists < 2 {
            if self.lists == 0 {
                self.list_roots(identification);
            } else {
                let fits = |monitor| {
                    self.candidates.iter().any(|(own, _, roots)| {
                        *own == monitor
                            && roots.iter().all(|&at| matches!(self.roots[at].1, Presence::Present))
                    })
                };
                self.profiling.choose(&self.roots, fits);
            }
            self.lists += 1;
            self.profiling.list_roots(&mut self.roots, objects);
            if self.roots.len() > first {
                return Some(first..self.roots.len());
            }
        }
        None
    }

    fn list_roots(&mut self, identification: &Identification) {
        let object_id = self.object_id.as_deref().and_then(Oid::from_ber);
        let mut positions: HashMap<Oid, Vec<usize>> = HashMap::default();
        for member in identification.candidates(self.object_id.as_deref(), self.descr.as_deref()) {
            let position = |root: &Root| {
                let alike = positions.entry(root.subtree.root().clone()).or_default();
                alike.iter().copied().find(|&at| self.roots[at].0 == *root).unwrap_or_else(|| {
                    alike.push(self.roots.len());
                    self.roots.push((root.clone(), Presence::Absent));
                    self.roots.len() - 1
                })
            };
            let own = member.matcher.has.iter().map(position).collect();
            self.candidates.push((member.monitor, member.generation, own));
            if let Some(set) = &member.matcher.profiles {
                self.profiling.add(member.monitor, set, object_id.as_ref(), self.descr.as_deref());
            }
        }
    }

    pub fn decide(&self) -> Decision {
        let mut decision = Decision::default();
        for &(monitor, generation, ref roots) in &self.candidates {
            let presences = || roots.iter().map(|&at| &self.roots[at].1);
            let doubt = presences().find_map(|presence| match presence {
                Presence::Unknown(failure) | Presence::Unreadable(failure) => Some(failure),
                _ => None,
            });
            match doubt.or_else(|| self.profiling.doubt(monitor)) {
                _ if presences().any(|presence| matches!(presence, Presence::Absent)) => {}
                None => {
                    decision.matched.push(monitor);
                    decision.profiled.extend(self.profiling.outcome(monitor, &self.roots));
                }
                Some(failure) => {
                    decision.undecided.push((monitor, generation));
                    decision.failure.get_or_insert_with(|| failure.clone());
                }
            }
        }
        decision.failure =
            decision.failure.or_else(|| self.profiling.failure(&self.roots).cloned());
        decision
    }
}
