//! Which monitors' variables travel together.

use std::rc::Rc;

use trapline_snmp::{Get, Wanted, fit_one_request};

use super::polling::{PollId, Role, Want};
use super::requests::{Job, Manner, Work};
use super::routine::Routine;

/// The variables that the polls of one agent want at one moment.
pub struct Packs {
    packs: Vec<Pack>,
    /// While it is all that they want.
    routine: Option<(Manner, PollId, Rc<Routine>)>,
    max_oids: usize,
}

struct Pack {
    manner: Manner,
    wants: Vec<Want>,
    /// It takes no other monitor's variables.
    closed: bool,
    /// It must stay one request, or a value could be filed before the uptime that bears on it.
    indivisible: bool,
}

impl Packs {
    pub fn new(max_oids: usize) -> Self {
        Self { packs: Vec::new(), routine: None, max_oids }
    }

    pub fn add_routine(&mut self, manner: Manner, poll: PollId, routine: Rc<Routine>) {
        if self.packs.is_empty() && self.routine.is_none() {
            self.routine = Some((manner, poll, routine));
        } else {
            self.add(manner, routine.wants(poll), false);
        }
    }

    /// Those of a monitor that `is_failing` go alone, since one of them may be what hangs the agent.
    pub fn add(&mut self, manner: Manner, wants: Vec<Want>, is_failing: bool) {
        if wants.is_empty() {
            return;
        }
        if let Some((manner, poll, routine)) = self.routine.take() {
            self.add(manner, routine.wants(poll), false);
        }
        // Where the uptime travels with variables, it is the first.
        let indivisible = matches!(&wants[..], [Want { role: Role::Uptime, .. }, _, ..]);
        let has_room = |pack: &Pack| {
            let oids = pack.wants.iter().chain(&wants).map(Want::oid);
            !(pack.indivisible || indivisible) || fit_one_request(oids, self.max_oids)
        };
        let fits =
            |pack: &Pack| !is_failing && !pack.closed && pack.manner == manner && has_room(pack);
        let Some(position) = self.packs.iter().position(fits) else {
            return self.packs.push(Pack { manner, wants, closed: is_failing, indivisible });
        };
        let pack = &mut self.packs[position];
        pack.indivisible |= indivisible;
        pack.wants.extend(wants);
        // Neighbours that are equal are asked for once. The uptime comes before what it bears on.
        pack.wants.sort_by(|a, b| {
            (!a.object.is_uptime, &a.object.oid).cmp(&(!b.object.is_uptime, &b.object.oid))
        });
    }

    pub fn into_jobs(self, v1: bool, mut send: impl FnMut(Job)) {
        if let Some((manner, poll, routine)) = self.routine {
            send(Job::new(Work::Routine(poll, routine), manner));
        }
        for Pack { manner, wants, .. } in self.packs {
            Get::pack(wants, self.max_oids, v1, |get| {
                send(Job::new(Work::Get(get), manner.clone()))
            });
        }
    }
}
