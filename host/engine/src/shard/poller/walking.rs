//! Follows the replies to a walk, and gives each of its polls their labels and rows.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};
use trapline_mib::Place;
use trapline_model::Alert;
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::{Cut, Get, Pdu};

use super::poll::PollState;
use super::polls::Polls;
use super::rows::{Arrived, Found, RowWriter};
use super::walk::{Held, Lookup, Member, SharedWalk, WalkPlan, find_offsets, varbind_at};
use super::want::{Role, Want};
use super::work::{Env, Work};
use crate::shard::failure::Failure;
use crate::shard::ids::AgentId;
use crate::shard::interner::Interner;
use crate::shard::inventory::{Column, Facts};
use crate::shard::transport::RequestOptions;
use crate::shard::values::{DecodeOptions, Object};

/// A walk that holds more replies than this, about 5,000 values, sends on what it has.
const HELD_BY_A_WALK: usize = 100;
/// And so does any walk, while the shard holds this many. Each is one datagram.
pub const HELD_BY_A_SHARD: usize = 20_000;
/// A batch may close after so many.
const VALUES_AT_ONCE: usize = 256;
const LARGEST_HELD_REPLY: usize = 4096;
const APART_AFTER_SILENCE: Micros = 600 * SECOND;

/// What the walks of a shard share.
#[derive(Default)]
pub struct Walks {
    /// Has a clone for each reply that a walk holds.
    held_replies: Rc<()>,
    columns: Interner<Column>,
    /// Scratch space: the object of each value, its held reply, and its offset in that.
    found: Vec<(Rc<Object>, u32, u32)>,
}

impl Walks {
    pub fn held_replies(&self) -> usize {
        Rc::strong_count(&self.held_replies) - 1
    }
}

/// One walk of one agent, while something has happened to it.
pub struct Walker<'a, 'e> {
    pub polls: &'a mut Polls,
    pub rows: &'a mut RowWriter,
    pub walks: &'a mut Walks,
    pub env: &'a mut Env<'e>,
    pub agent: AgentId,
    pub shared: Box<SharedWalk>,
}

/// Hands it to the transport.
pub fn start_walk(env: &mut Env<'_>, agent: AgentId, plan: WalkPlan) {
    let (Some(entry), Some(link)) = (env.inventory.agents.get(agent), env.transport.link(agent))
    else {
        return;
    };
    let (now, options) = (env.now.steady, plan.options.clone());
    let facts = entry.facts.of(options.context.as_deref());
    let walk = plan.begin(now, facts, link.capacity(now), link.envelope_bytes(&options));
    env.submit(agent, Work::Walk(Box::new(walk)), &options);
}

impl Walker<'_, '_> {
    pub fn handle_reply(mut self, options: &RequestOptions, reply: &Pdu<'_>) {
        self.shared.members.retain(|member| self.polls.get(member.order.poll).is_some());
        if self.shared.members.is_empty() {
            return;
        }
        self.take_values(options, reply);
        let now = self.env.now;
        self.env.transport.lower_capacity(now, self.agent, self.shared.walk.capacity);
        let stopped = (now.steady >= self.shared.deadline).then_some("max-time");
        if stopped.is_some()
            || self.shared.members.iter().any(|member| self.shared.has_ended(member))
        {
            let members = std::mem::take(&mut self.shared.members);
            let has_ended = |member: &Member| stopped.is_some() || self.shared.has_ended(member);
            let (ended, rest) = members.into_iter().partition(has_ended);
            self.shared.members = rest;
            self.finish(ended, options, stopped);
        }
        if self.shared.members.is_empty() {
            return self.note_disorder();
        }
        self.relieve(options, reply);
        self.env.submit(self.agent, Work::Walk(self.shared), options);
    }

    fn take_values(&mut self, options: &RequestOptions, reply: &Pdu<'_>) {
        let SharedWalk { walk, lookups, gives_rows, held, size_key, .. } = &mut *self.shared;
        let mut values = Vec::with_capacity(walk.most_in_reply());
        walk.handle_reply(reply, |position, column| values.push((position as u32, column as u32)));
        let Some(agent) =
            self.env.inventory.agents.get_mut(self.agent).filter(|_| !values.is_empty())
        else {
            return;
        };
        if let (Some(key), Some(facts)) =
            (size_key.take(), agent.facts.of_mut(options.context.as_deref()))
        {
            facts.tables_mut().reply_size = Some((key, walk.size()));
        }
        find_offsets(reply.varbind_bytes, &mut values);
        if !lookups.is_empty() {
            let (RowWriter { objects, decoder, .. }, charset) =
                (&mut *self.rows, agent.config.charset);
            for Lookup { spec, column, cells, .. } in lookups {
                let own = values.iter().filter(|value| value.1 as usize == *column);
                for varbind in own.filter_map(|value| varbind_at(reply.varbind_bytes, value.0)) {
                    let Some(object) = varbind.oid.and_then(|oid| objects.by_ber(oid)) else {
                        continue;
                    };
                    let options =
                        DecodeOptions { rules: &spec.rules, charset, mibs: &objects.mibs };
                    let reading = decoder.read(varbind.value(), &object, options);
                    cells.push(spec, object.oid.ber(), &reading);
                }
            }
            values.retain(|&(_, column)| gives_rows[column as usize]);
        }
        if !values.is_empty() {
            let (time, _counted) = (self.env.now.steady, self.walks.held_replies.clone());
            held.push(Held { time, varbind_bytes: reply.varbind_bytes.into(), values, _counted });
        }
    }

    /// Files rows early where too many are held. They need their labels, which then go first.
    fn relieve(&mut self, options: &RequestOptions, reply: &Pdu<'_>) {
        let SharedWalk { walk, lookups, members, held, .. } = &mut *self.shared;
        let is_full =
            match members[0].order.monitor.table.as_ref().is_some_and(|one| one.ignores_index()) {
                // A row may yet be superseded by one at the walk's end.
                true => held.len() > HELD_BY_A_SHARD,
                false => {
                    held.len() > HELD_BY_A_WALK
                        || self.walks.held_replies() > HELD_BY_A_SHARD
                        || reply.varbind_bytes.len() > LARGEST_HELD_REPLY
                }
            };
        if !is_full || held.len() < 2 {
            return;
        }
        if !lookups.iter().all(|lookup| walk.has_ended(lookup.column)) {
            return walk.defer(|column| !lookups.iter().any(|lookup| lookup.column == column));
        }
        // The latest reply stays, so that there is always something to mark.
        let (latest, mut members) = (held.pop(), std::mem::take(members));
        members.iter().for_each(|member| self.file_lookups(member, options, None));
        self.file_rows(&mut members, |_, _| None);
        (self.shared.members, self.shared.held) = (members, latest.into_iter().collect());
    }

    /// None once the agent has restarted, since what this walk has found may then be stale.
    fn facts(&mut self, options: &RequestOptions) -> Option<&mut Facts> {
        let facts =
            self.env.inventory.agents.get_mut(self.agent)?.facts.of_mut(options.context.as_deref());
        facts.filter(|facts| facts.restarts == self.shared.restarts)
    }

    /// Gives a poll the columns that it has waited for, and keeps labels for later ones.
    fn file_lookups(
        &mut self,
        member: &Member,
        options: &RequestOptions,
        stopped: Option<&'static str>,
    ) {
        for (&at, &position) in member.order.lookups.iter().zip(&member.lookups) {
            let is_whole = self
                .shared
                .cut([self.shared.lookups[position].column].into_iter(), stopped)
                .is_none();
            let (began, lookup) = (self.shared.began, &mut self.shared.lookups[position]);
            let is_new = lookup.finished.is_none();
            let cells = lookup.finished.get_or_insert_with(|| {
                match (std::mem::take(&mut lookup.cells).finish(), lookup.is_label) {
                    (cells, true) => self.walks.columns.intern(Rc::new(cells.compact())),
                    (cells, false) => Rc::new(cells),
                }
            });
            let (cells, spec, column) = (cells.clone(), lookup.spec.clone(), lookup.column);
            // If it may be a variable and is empty, a GET is yet to tell.
            let is_whole =
                is_whole && (!spec.may_be_variable || self.shared.walk.has_values(column));
            if let Some(facts) = (is_new && lookup.is_label).then(|| self.facts(options)).flatten()
            {
                facts.tables_mut().set_column(&spec, is_whole.then(|| (cells.clone(), began)));
            }
            if let Some((poll, state)) = self.polls.get(member.order.poll) {
                state.wants_labels &= !poll.relabels;
                poll.lookups[at] = Some(cells);
            }
        }
    }

    /// Files the held values of each of these, marked as `partial` says.
    fn file_rows(
        &mut self,
        members: &mut [Member],
        partial: impl Fn(&SharedWalk, &Member) -> Option<&'static str>,
    ) {
        members.iter_mut().for_each(|member| self.drop_superseded(member));
        let (shared, found) = (&*self.shared, &mut self.walks.found);
        for member in members.iter().filter(|member| !member.columns.is_empty()) {
            let mut is_own: SmallVec<[_; 32]> = smallvec![false; shared.gives_rows.len()];
            member.columns.iter().for_each(|&column| is_own[column] = true);
            // Apart from the branches of decoding, these lookups wait for memory side by side.
            for (held, reply) in shared.held.iter().zip(0..) {
                let is_own = &is_own[..];
                for &(offset, _) in held.values.iter().filter(|value| is_own[value.1 as usize]) {
                    let oid = varbind_at(&held.varbind_bytes, offset).and_then(|one| one.oid);
                    if let Some(object) = oid.and_then(|oid| self.rows.objects.by_ber(oid)) {
                        found.push((object, reply, offset));
                    }
                }
            }
            let arrived = Arrived { poll: member.order.poll, partial: partial(shared, member) };
            for part in found.chunks(VALUES_AT_ONCE) {
                let values = part.iter().filter_map(
                    #[inline(always)]
                    |(object, reply, offset)| {
                        let Held { time, varbind_bytes, .. } = &shared.held[*reply as usize];
                        let wire = varbind_at(varbind_bytes, *offset)?.value();
                        Some((*time, Found { object, wire, variable: None }))
                    },
                );
                self.rows.write(self.polls, self.env, arrived, values);
            }
            found.clear();
            found.shrink_to(HELD_BY_A_WALK * VALUES_AT_ONCE);
        }
    }

    /// Of the values that differ only in an ignored part of their index, the last stays. Past the
    /// replies that a walk holds, it is the one that has been filed. Such a walk is not shared.
    fn drop_superseded(&mut self, member: &mut Member) {
        let Some(table) = member.order.monitor.table.as_ref().filter(|one| one.ignores_index())
        else {
            return;
        };
        let mut superseded = 0;
        for held in self.shared.held.iter_mut().rev() {
            let identities = Vec::from_iter(held.values.iter().map(|&(offset, _)| {
                let oid = varbind_at(&held.varbind_bytes, offset)?.oid?;
                let object = self.rows.objects.by_ber(oid)?;
                let (column, index) = table.split(&object);
                Some([column, &table.identity(index)].concat())
            }));
            for (at, identity) in identities.into_iter().enumerate().rev() {
                if identity.is_some_and(|identity| !member.filed.insert(identity)) {
                    held.values.remove(at);
                    superseded += 1;
                }
            }
        }
        let message =
            "two of its rows differ only in what `ignore-index` leaves out; the last is kept";
        for _ in 0..superseded {
            self.polls.reporter.note_oddity(
                self.env.now,
                self.env.name_of(self.agent),
                "superseded-row",
                message,
            );
        }
    }

    fn finish(
        &mut self,
        mut members: Vec<Member>,
        options: &RequestOptions,
        stopped: Option<&'static str>,
    ) {
        members.iter().for_each(|member| self.file_lookups(member, options, stopped));
        let partial = |shared: &SharedWalk, member: &Member| {
            shared.cut(member.columns.iter().copied(), stopped)
        };
        self.file_rows(&mut members, partial);
        for member in &members {
            self.note_lacking(member, options);
            let (shared, id, monitor) = (&*self.shared, member.order.poll, &member.order.monitor);
            let (cut, of_lookups) =
                (partial(shared, member), shared.cut(shared.lookup_columns(member), stopped));
            // A device that cannot be walked may go back to the start of its MIB, and still serve a GET.
            let may_get = cut.is_none_or(|cut| cut == Cut::Loop.reason());
            let roots = member.order.roots.iter().zip(&member.columns);
            let empty = roots.filter(|&(_, &column)| may_get && !shared.walk.has_values(column));
            let variables = empty.filter_map(|(&at, _)| monitor.walk[at].variable.clone());
            let lookups = member.order.lookups.iter().zip(&member.lookups);
            let lookups = lookups.filter_map(|(&at, &position)| {
                let Lookup { spec, column, .. } = &shared.lookups[position];
                let is_wanted = spec.may_be_variable && !shared.walk.has_values(*column);
                let object =
                    is_wanted.then(|| self.rows.objects.by_oid(spec.subtree.root().clone()));
                Some((Role::Lookup(at as u16), object?))
            });
            let wanted = variables.map(|object| (Role::Root, object)).chain(lookups);
            let wants = Vec::from_iter(wanted.map(|(role, object)| Want {
                poll: id,
                role,
                missing: true,
                object,
            }));
            if let Some((poll, state)) = self.polls.get(id) {
                let is_limit = |cut| Some(cut) == stopped || cut == Cut::MaxValues.reason();
                state.walks_alone = cut.or(of_lookups).is_some_and(is_limit);
                poll.outstanding += wants.len() as u32;
                poll.walked = poll.walked.map(|_| cut.is_none());
            }
            Get::pack(wants, 1, false, |get| self.env.submit(self.agent, Work::Get(get), options));
            cut.or(of_lookups).into_iter().for_each(|cut| self.report_cut(member, cut));
            self.polls.settle(self.env, id, 1);
        }
    }

    fn note_lacking(&mut self, member: &Member, options: &RequestOptions) {
        let (shared, began) = (&*self.shared, self.shared.began);
        let places = member.order.roots.iter().map(|&at| member.order.monitor.walk[at].place);
        let lookups =
            member.lookups.iter().map(|&at| &shared.lookups[at]).filter(|one| !one.is_label);
        let columns = member
            .columns
            .iter()
            .copied()
            .zip(places)
            .chain(lookups.map(|one| (one.column, Place::Unknown)));
        let lacking = columns.filter(|&(column, place)| shared.is_lacking(column, place));
        let lacking =
            Vec::from_iter(lacking.filter_map(|(column, _)| shared.walk.subtree(column).cloned()));
        if let Some(facts) = (!lacking.is_empty()).then(|| self.facts(options)).flatten() {
            lacking.iter().for_each(|column| facts.tables_mut().set_lacking(column, Some(began)));
        }
    }

    fn report_cut(&mut self, member: &Member, cut: &'static str) {
        let Some((poll, _)) = self.polls.get(member.order.poll) else { return };
        let monitor = self.env.inventory.monitors.name(poll.target.monitor);
        let agent = self.env.name_of(self.agent);
        let message =
            format!("monitor {monitor} stopped walking agent {agent} before the end: {cut}");
        let alert = Alert::new("walk-partial", message).about("cause", cut);
        self.polls.reporter.counters.polls.partial.add(cut, 1);
        self.polls.reporter.alert(self.env.now, &format!("{monitor} {cut}"), alert);
    }

    fn note_disorder(&mut self) {
        if self.shared.walk.was_out_of_order() {
            let message = "its OIDs do not increase; the walk went on regardless";
            self.polls.reporter.note_oddity(
                self.env.now,
                self.env.name_of(self.agent),
                "out-of-order",
                message,
            );
        }
    }

    /// It has had no answer. For a while each poll walks alone, so that a column that hangs the
    /// agent costs only its own, and a request that is too large for it is not made in every round.
    pub fn divide(mut self, options: &RequestOptions) {
        let until = self.env.now.steady + APART_AFTER_SILENCE;
        self.facts(options)
            .into_iter()
            .for_each(|facts| facts.tables_mut().walks_apart_until = Some(until));
        for Member { order, .. } in self.shared.members {
            let Some((poll, _)) = self.polls.get(order.poll) else { continue };
            poll.shares_walks = false;
            if order.lookups.is_empty() || order.roots.is_empty() {
                start_walk(self.env, self.agent, WalkPlan::new(order, options.clone(), false));
            } else {
                poll.state = PollState::Waiting;
                self.polls.settle(self.env, order.poll, 1);
            }
        }
    }

    /// Its request has failed. A walk that has found nothing is not partial, only failed.
    pub fn abandon(mut self, options: &RequestOptions, failure: &Failure) {
        let (mut members, reason) = (std::mem::take(&mut self.shared.members), failure.reason);
        let has_lookups = |member: &mut Member| {
            self.shared.lookup_columns(member).all(|one| self.shared.walk.has_ended(one))
        };
        let mut labelled = Vec::from_iter(members.extract_if(.., has_lookups));
        labelled.iter().for_each(|member| self.file_lookups(member, options, None));
        self.file_rows(&mut labelled, |_, _| Some(reason));
        for member in labelled.iter().chain(&members) {
            let mut columns =
                self.shared.lookup_columns(member).chain(member.columns.iter().copied());
            let has_values = columns.any(|column| self.shared.walk.has_values(column));
            drop(columns);
            if has_values {
                self.report_cut(member, reason);
            }
            self.polls.fail(self.env, member.order.poll, failure);
            self.polls.settle(self.env, member.order.poll, 1);
        }
        self.note_disorder();
    }
}
