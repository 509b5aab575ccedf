//! What the answer to a GET means for its polls.

use std::rc::Rc;

use trapline_model::Value;
use trapline_model::batch::Kind;
use trapline_snmp::{Capacity, Get, Miss, Oddity, Pdu, Progress, WireValue};

use super::findings::Presence;
use super::polls::{Polls, Signal, push_notice};
use super::rows::{Arrived, Found, RowWriter};
use super::want::{PollId, Role, Want, wants_of};
use super::work::{Env, Work};
use crate::shard::ids::AgentId;
use crate::shard::inventory::{Column, Routine};
use crate::shard::transport::RequestOptions;
use crate::shard::values::{DecodeOptions, spelled_oid};

type Outcome<'a> = (Want, Result<WireValue<'a>, Miss>);

/// One GET of one agent that has been answered.
pub struct Answer<'a, 'e> {
    pub polls: &'a mut Polls,
    pub rows: &'a mut RowWriter,
    pub env: &'a mut Env<'e>,
    pub agent: AgentId,
    pub options: &'a RequestOptions,
}

/// If it is a value of the monitor's `get`.
#[inline(always)]
fn variable<'a>((want, outcome): &'a Outcome<'_>) -> Option<Found<'a>> {
    let (Role::Variable(position), &Ok(wire)) = (want.role, outcome) else { return None };
    Some(Found { object: &want.object, wire, variable: Some(position.into()) })
}

impl Answer<'_, '_> {
    #[inline]
    pub fn handle_routine(mut self, poll: PollId, routine: &Routine, reply: &Pdu<'_>) {
        let Some(values) = routine.get.values(reply) else {
            return self.handle_get(Get::whole(wants_of(routine, poll)), reply);
        };
        if let Some(at) = routine.uptime_at {
            self.note_uptime(Ok(values[at]), true);
        }
        let variables = routine.variables.iter().zip(&values[routine.variables_at..]).enumerate();
        self.write(
            poll,
            variables.map(|(at, (object, &wire))| Found { object, wire, variable: Some(at) }),
        );
        self.polls.settle(self.env, poll, routine.want_count() as u32);
    }

    pub fn handle_get(mut self, get: Get<Want>, reply: &Pdu<'_>) {
        let (mut outcomes, mut is_odd) = (Vec::with_capacity(get.wanted().len()), false);
        let (env, agent) = (&mut *self.env, self.agent);
        get.handle_reply(reply, |progress| match progress {
            Progress::Done(want, outcome) => outcomes.push((want, outcome)),
            Progress::AskAgain(get) => env.submit(agent, Work::Get(get), self.options),
            Progress::Respelled => is_odd = true,
            Progress::Shrink(most) => {
                let capacity =
                    Capacity { oids: most as u8, bulk_varbinds: u16::MAX, repetitions: 0 };
                env.transport.lower_capacity(env.now, agent, capacity);
            }
        });
        if is_odd {
            self.note_bare_scalar();
        }
        self.file_outcomes(&outcomes);
    }

    #[inline]
    fn write<'v>(&mut self, poll: PollId, values: impl IntoIterator<Item = Found<'v>>) {
        let (arrived, time) = (Arrived { poll, partial: None }, self.env.now.steady);
        self.rows.write(self.polls, self.env, arrived, values.into_iter().map(|one| (time, one)));
    }

    #[inline]
    fn note_uptime(&mut self, outcome: Result<WireValue<'_>, Miss>, is_watched: bool) {
        let Some(agent) = self.env.inventory.agents.get_mut(self.agent) else { return };
        if agent.facts.read_uptime(
            self.env.now.steady,
            self.options.context.as_deref(),
            outcome,
            is_watched,
        ) {
            self.polls.signals.push_back(Signal::Restarted(self.agent));
        }
    }

    /// Files what a reply has settled, in its order.
    fn file_outcomes(&mut self, mut rest: &[Outcome<'_>]) {
        // A restart bears on all values of the reply, wherever sysUpTime stands among them.
        let mut uptimes = rest.iter().filter(|(want, _)| want.object.is_uptime);
        if let Some((_, outcome)) = uptimes.clone().next() {
            let is_watched = uptimes.any(|(want, _)| {
                self.polls
                    .get(want.poll)
                    .is_some_and(|(poll, _)| poll.monitor.identification.is_none())
            });
            self.note_uptime(*outcome, is_watched);
        }
        while let Some((first, outcome)) = rest.first() {
            let follows =
                |next: &&Outcome<'_>| next.0.poll == first.poll && variable(next).is_some();
            let count = rest.iter().take_while(follows).count();
            if count > 0 {
                self.write(first.poll, rest[..count].iter().filter_map(variable));
            } else {
                self.file_outcome(first, *outcome);
            }
            self.polls.settle(self.env, first.poll, count.max(1) as u32);
            rest = &rest[count.max(1)..];
        }
    }

    /// Anything that the agent said of one OID, but a value of the monitor's `get`.
    fn file_outcome(&mut self, want: &Want, outcome: Result<WireValue<'_>, Miss>) {
        let Some((poll, state)) = self.polls.get(want.poll) else { return };
        let (target, monitor, object) = (poll.target, poll.monitor.clone(), &want.object);
        match (want.role, outcome) {
            (Role::Respelled(position, _), Ok(wire)) => {
                let variable = &mut state.variables(&monitor).all[usize::from(position)];
                variable.is_bare = !variable.is_bare;
                if variable.is_bare {
                    self.note_bare_scalar();
                }
                self.write(want.poll, [Found { object, wire, variable: Some(position.into()) }]);
            }
            (Role::Variable(position), Err(miss)) | (Role::Respelled(position, miss), Err(_)) => {
                let (at, variables) = (usize::from(position), state.variables(&monitor));
                let (variable, is_first_try) =
                    (&mut variables.all[at], matches!(want.role, Role::Variable(_)));
                variable.misses = variable.misses.wrapping_add(is_first_try.into());
                // A scalar is asked for the other way, with or without its last 0, ever more seldom.
                if let Some(bare) = monitor.bare[at]
                    .as_ref()
                    .filter(|_| is_first_try && variable.misses.is_power_of_two())
                {
                    let object = if bare == object { &monitor.get[at] } else { bare }.clone();
                    let again = Want {
                        role: Role::Respelled(position, miss),
                        missing: true,
                        object,
                        ..*want
                    };
                    poll.outstanding += 1;
                    return self.env.submit(
                        self.agent,
                        Work::Get(Get::whole(vec![again])),
                        self.options,
                    );
                }
                (variable.missing, variables.miss) = (true, miss);
                let variable = monitor.variable(at);
                let rows = push_notice(self.env, target, Kind::Unreachable, Some(&variable));
                rows.into_iter()
                    .for_each(|rows| rows.add_field("reason", Value::String(miss.reason())));
                self.env.pipeline.tend(self.env.now, self.env.inventory, target.monitor);
            }
            (Role::Root, Ok(wire)) => {
                let agent = self.env.inventory.agents.get_mut(self.agent);
                if let Some(facts) =
                    agent.and_then(|agent| agent.facts.of_mut(monitor.context.as_deref()))
                {
                    facts.tables_mut().set_lacking(&object.oid.clone().into(), None);
                }
                self.write(want.poll, [Found { object, wire, variable: None }]);
            }
            (Role::Lookup(at), _) => self.file_lookup(want, at.into(), outcome.ok()),
            (Role::SysObjectId | Role::SysDescr | Role::Presence(_), Ok(wire)) => {
                self.file_finding(want, wire)
            }
            _ => {}
        }
    }

    /// A column of one cell, or of none.
    fn file_lookup(&mut self, want: &Want, at: usize, wire: Option<WireValue<'_>>) {
        let Some((poll, _)) = self.polls.get(want.poll) else { return };
        let Some(agent) = self.env.inventory.agents.get_mut(self.agent) else { return };
        let Some(table) = &poll.monitor.table else { return };
        let (spec, mut column) = (&table.columns[at], Column::default());
        if let Some(wire) = wire {
            let (charset, mibs) = (agent.config.charset, &self.rows.objects.mibs);
            let options = DecodeOptions { rules: &spec.rules, charset, mibs };
            let reading = self.rows.decoder.read(wire, &want.object, options);
            column.push(spec, want.object.oid.ber(), &reading);
        }
        let column = Rc::new(column.compact());
        if let Some(facts) = agent.facts.of_mut(poll.monitor.context.as_deref()) {
            facts.tables_mut().set_lacking(&spec.subtree, None);
            facts.tables_mut().set_column(spec, Some((column.clone(), self.env.now.steady)));
        }
        poll.lookups[at] = Some(column);
    }

    fn file_finding(&mut self, want: &Want, wire: WireValue<'_>) {
        let Some((poll, _, counters)) = self.polls.get_with_counters(want.poll) else { return };
        let Some(findings) = poll.findings() else { return };
        match (want.role, wire) {
            (Role::Presence(at), _) => findings.roots[at as usize].1 = Presence::Present,
            (Role::SysObjectId, WireValue::Oid(ber)) => findings.object_id = Some(ber.into()),
            (Role::SysObjectId, WireValue::Octets(text)) => {
                counters.oddities.add(Oddity::OidAsText.name(), 1);
                findings.object_id = spelled_oid(text).map(|oid| oid.ber().into());
            }
            (Role::SysDescr, _) => {
                let charset =
                    self.env.inventory.agents.get(self.agent).and_then(|one| one.config.charset);
                let options = DecodeOptions { rules: &[], charset, mibs: &self.rows.objects.mibs };
                findings.descr =
                    Some(self.rows.decoder.read(wire, &want.object, options).value.to_string());
            }
            _ => {}
        }
    }

    fn note_bare_scalar(&mut self) {
        let message = "it has a scalar whose OID has a last 0 too few or too many";
        self.polls.reporter.note_oddity(
            self.env.now,
            self.env.name_of(self.agent),
            "scalar-without-0",
            message,
        );
    }
}
