//! Walks under way, and what becomes of the values that they find.

use std::rc::Rc;

use trapline_model::Alert;
use trapline_model::config::Tables;
use trapline_model::oid::Subtree;
use trapline_model::time::{Micros, Now, micros};
use trapline_snmp::{Capacity, Cut, Encoded, Get, Pdu, Varbinds, Walk, WireValue};

use super::objects::Object;
use super::polling::{PollId, Role, Want};
use super::reading::Habits;
use super::requests::{Job, Manner, Work};
use super::rows::{Delivery, Found, Slot};
use super::table::Cell;
use super::{AgentId, Shard};

/// Replies are held until their walk ends, so that their values can be marked if it ends early.
/// A walk with more than this many, about 5,000 values, sends on what it has.
const HELD_BY_A_WALK: usize = 100;
/// And so does any walk, while the shard holds this many. Each is one datagram.
const HELD_BY_A_SHARD: usize = 20_000;
const LARGEST_HELD_REPLY: usize = 4096;

pub enum Purpose {
    /// Of one of `match.has`, with the variable that it may be.
    Presence(Option<Rc<Object>>),
    /// Of the first so many of the table's columns.
    Lookup,
    Values,
}

pub struct Walking {
    pub walk: Walk,
    pub poll: PollId,
    purpose: Purpose,
    deadline: Micros,
    held: Vec<Held>,
}

struct Held {
    time: Micros,
    varbind_bytes: Box<[u8]>,
    /// The position and column of each varbind that is a value.
    values: Vec<(u32, u32)>,
    /// The shard counts the clones of this.
    _counted: Rc<()>,
}

impl Held {
    /// Calls `found` with each value and its column.
    #[inline]
    fn for_each<'a>(&'a self, mut found: impl FnMut(Encoded<'a>, usize)) {
        let (mut varbinds, mut position) = (Varbinds::new(&self.varbind_bytes), 0);
        let mut rest = &self.values[..];
        while let ([(wanted, column), later @ ..], Some(varbind)) = (rest, varbinds.next_encoded())
        {
            if position == *wanted {
                found(varbind, *column as usize);
                rest = later;
            }
            position += 1;
        }
    }
}

impl Walking {
    pub fn new(
        now: Micros,
        poll: PollId,
        purpose: Purpose,
        subtrees: Vec<Subtree>,
        capacity: Capacity,
        limits: &Tables,
    ) -> Self {
        let max_values =
            if matches!(purpose, Purpose::Presence(_)) { 1 } else { limits.max_values };
        Self {
            walk: Walk::new(subtrees, capacity, max_values),
            poll,
            purpose,
            deadline: now + micros(limits.max_time),
            held: Vec::new(),
        }
    }
}

impl Shard {
    pub(super) fn continue_walk(
        &mut self,
        now: Now,
        id: AgentId,
        mut walking: Box<Walking>,
        manner: Manner,
        reply: &Pdu<'_>,
    ) {
        if self.polling(id, walking.poll).is_none() {
            return;
        }
        let mut values = Vec::with_capacity(walking.walk.most_in_reply());
        walking
            .walk
            .handle_reply(reply, |position, column| values.push((position as u32, column as u32)));
        if !values.is_empty() {
            walking.held.push(Held {
                time: now.steady,
                varbind_bytes: reply.varbind_bytes.into(),
                values,
                _counted: self.held_replies.clone(),
            });
        }
        let Some(agent) = self.agents.get_mut(id) else { return };
        agent.lower_capacity(now.steady, walking.walk.capacity);
        let found_enough =
            matches!(walking.purpose, Purpose::Presence(_)) && walking.walk.has_values(0);
        if walking.walk.is_done() || found_enough {
            let cut = walking.walk.cut().map(Cut::reason);
            return self.finish_walk(now, id, &mut walking, &manner, cut);
        }
        if now.steady >= walking.deadline {
            return self.finish_walk(now, id, &mut walking, &manner, Some("max-time"));
        }
        if walking.held.len() > HELD_BY_A_WALK
            || Rc::strong_count(&self.held_replies) > HELD_BY_A_SHARD
            || reply.varbind_bytes.len() > LARGEST_HELD_REPLY
        {
            // The latest reply stays, so that there is always something to mark.
            let latest = walking.held.pop();
            self.release(now, id, &mut walking, None);
            walking.held.extend(latest);
        }
        if let Some(agent) = self.agents.get_mut(id) {
            agent.jobs.push_back(Job::new(Work::Walk(walking), manner));
        }
    }

    /// Its request has failed. A walk that has found nothing is not partial, only failed.
    pub(super) fn abandon_walk(
        &mut self,
        now: Now,
        id: AgentId,
        walking: &mut Walking,
        reason: &'static str,
    ) {
        self.release(now, id, walking, Some(reason));
        if walking.walk.has_any_values() && self.polling(id, walking.poll).is_some() {
            self.report_walk(now, id, walking, Some(reason));
        }
    }

    /// Files the values that a walk holds.
    fn release(
        &mut self,
        now: Now,
        id: AgentId,
        walking: &mut Walking,
        partial: Option<&'static str>,
    ) {
        let (poll, replies) = (walking.poll, std::mem::take(&mut walking.held));
        let mut values = Vec::new();
        for held in &replies {
            if self.polling(id, poll).is_none() {
                return;
            }
            values.clear();
            values.reserve(held.values.len());
            // Apart from the branches of decoding, these lookups wait for memory side by side.
            held.for_each(|varbind, column| {
                if let Some(object) = varbind.oid.and_then(|oid| self.objects.by_ber(oid)) {
                    values.push((object, varbind, column));
                }
            });
            match walking.purpose {
                Purpose::Values => {
                    let found = values.iter().map(
                        #[inline(always)]
                        |&(ref object, varbind, column)| Found {
                            object,
                            wire: varbind.value(),
                            slot: Slot::Walked(Some(column)),
                        },
                    );
                    self.file_values(now, id, Delivery { poll, time: held.time, partial }, found)
                }
                Purpose::Lookup => {
                    for (object, varbind, column) in &values {
                        self.file_cell(id, poll, *column, object, varbind.value());
                    }
                }
                Purpose::Presence(_) => {}
            }
            self.tend_stream(now, poll.monitor);
        }
    }

    fn file_cell(
        &mut self,
        id: AgentId,
        poll: PollId,
        column: usize,
        object: &Object,
        wire: WireValue<'_>,
    ) {
        let (Some(monitor), Some(agent)) =
            (self.monitors.get(&poll.monitor), self.agents.get_mut(id))
        else {
            return;
        };
        let habits = Habits {
            rules: &monitor.rules,
            charset: agent.config.charset,
            mibs: &self.objects.mibs,
        };
        let (Some(table), Some(target)) = (&monitor.table, agent.target_mut(poll.monitor)) else {
            return;
        };
        let key = table.cell_key(column, &object.oid.ber()[table.columns[column].ber().len()..]);
        let cell = Cell::new(&self.reader.read(wire, object, habits));
        target.learned().cells[column].extend(cell.map(|cell| (key.into(), cell)));
    }

    fn finish_walk(
        &mut self,
        now: Now,
        id: AgentId,
        walking: &mut Walking,
        manner: &Manner,
        cut: Option<&'static str>,
    ) {
        self.release(now, id, walking, cut);
        let (poll, walk) = (walking.poll, &walking.walk);
        let Some(monitor) = self.monitors.get(&poll.monitor) else { return };
        let want =
            |role, object: &Rc<Object>| Want { poll, role, missing: true, object: object.clone() };
        let wants: Vec<_> = match &walking.purpose {
            Purpose::Presence(variable) => variable
                .iter()
                .filter(|_| !walk.has_values(0))
                .map(|object| want(Role::Presence(walk.cut()), object))
                .collect(),
            // A device that cannot be walked may go back to the start of its MIB, and still serve a GET.
            Purpose::Values if cut.is_none() || walk.cut() == Some(Cut::Loop) => {
                let empty =
                    monitor.walk.iter().enumerate().filter(|&(column, _)| !walk.has_values(column));
                empty
                    .filter_map(|(_, root)| Some(want(Role::Root, root.variable.as_ref()?)))
                    .collect()
            }
            _ => Vec::new(),
        };
        let Some(target) = self.polling(id, poll) else { return };
        target.poll.iter_mut().for_each(|poll| poll.outstanding += wants.len() as u32);
        match (&walking.purpose, cut) {
            (Purpose::Presence(_), _) if walk.has_values(0) || !wants.is_empty() => {}
            (Purpose::Presence(_), None) => target.learned().mismatch = true,
            (Purpose::Presence(_), Some(cut)) => self.doubt_match(now, id, poll, cut),
            (Purpose::Values, _) => target.learned().walked_whole = cut.is_none(),
            (Purpose::Lookup, None) => {}
            (Purpose::Lookup, Some(_)) => target.learned().labelled_at = None,
        }
        if let Some(agent) = self.agents.get_mut(id) {
            Get::pack(wants, 1, false, |get| {
                agent.jobs.push_back(Job::new(Work::Get(get), manner.clone()))
            });
        }
        if !matches!(walking.purpose, Purpose::Presence(_)) {
            self.report_walk(now, id, walking, cut);
        }
        self.settle(now, id, poll, 1);
    }

    fn report_walk(&mut self, now: Now, id: AgentId, walking: &Walking, cut: Option<&'static str>) {
        let (Some(agent), Some(stream)) =
            (self.agents.get(id), self.streams.get(walking.poll.monitor))
        else {
            return;
        };
        let (agent, monitor) = (agent.name.clone(), stream.rows.monitor.clone());
        if walking.walk.was_out_of_order() {
            self.note_oddity(
                now,
                id,
                "out-of-order",
                "its OIDs do not increase; the walk went on regardless",
            );
        }
        if let Some(cut) = cut {
            self.status.polls.partial.add(cut, 1);
            let alert = Alert::new(
                "walk-partial",
                format!("monitor {monitor} stopped walking agent {agent} before the end: {cut}"),
            );
            self.alert_rarely(now, format!("{monitor} {cut}"), alert.about("cause", cut));
        }
    }
}
