//! Which monitors' variables travel together.

use std::rc::Rc;

use trapline_snmp::{Get, Wanted, fit_one_request};

use super::want::{PollId, Role, Want, wants_of};
use super::work::Work;
use crate::shard::inventory::Routine;
use crate::shard::transport::{Job, RequestOptions};

/// The variables that the polls of one agent want at one moment.
pub struct Packs {
    packs: Vec<Pack>,
    /// While it is all that they want.
    routine: Option<(RequestOptions, PollId, Rc<Routine>)>,
    max_oids: usize,
}

struct Pack {
    options: RequestOptions,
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

    pub fn add_routine(&mut self, options: RequestOptions, poll: PollId, routine: Rc<Routine>) {
        if self.packs.is_empty() && self.routine.is_none() {
            self.routine = Some((options, poll, routine));
        } else {
            self.add(options, wants_of(&routine, poll), false);
        }
    }

    /// Those of a monitor that `is_failing` go alone, since one of them may be what hangs the agent.
    pub fn add(&mut self, options: RequestOptions, wants: Vec<Want>, is_failing: bool) {
        if wants.is_empty() {
            return;
        }
        if let Some((options, poll, routine)) = self.routine.take() {
            self.add(options, wants_of(&routine, poll), false);
        }
        // Where the uptime travels with variables, it is the first.
        let indivisible = matches!(&wants[..], [Want { role: Role::Uptime, .. }, _, ..]);
        let has_room = |pack: &Pack| {
            let oids = pack.wants.iter().chain(&wants).map(Want::oid);
            !(pack.indivisible || indivisible) || fit_one_request(oids, self.max_oids)
        };
        let fits =
            |pack: &Pack| !is_failing && !pack.closed && pack.options == options && has_room(pack);
        let Some(position) = self.packs.iter().position(fits) else {
            return self.packs.push(Pack { options, wants, closed: is_failing, indivisible });
        };
        let pack = &mut self.packs[position];
        pack.indivisible |= indivisible;
        pack.wants.extend(wants);
        // Neighbours that are equal are asked for once. The uptime comes before what it bears on.
        pack.wants.sort_by(|a, b| {
            (!a.object.is_uptime, &a.object.oid).cmp(&(!b.object.is_uptime, &b.object.oid))
        });
    }

    pub fn into_jobs(self, v1: bool, mut send: impl FnMut(Job<Work>)) {
        if let Some((options, poll, routine)) = self.routine {
            send(Job::new(Work::Routine(poll, routine), options));
        }
        for Pack { options, wants, .. } in self.packs {
            Get::pack(wants, self.max_oids, v1, |get| {
                send(Job::new(Work::Get(get), options.clone()))
            });
        }
    }
}
