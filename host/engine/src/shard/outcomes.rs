//! What answers and failures mean for a poll, and for its agent.

use trapline_model::Value;
use trapline_model::batch::Kind;
use trapline_model::time::Now;
use trapline_snmp::{Miss, WireValue};

use super::dispatch::Urgency;
use super::polling::{PollId, Role, Want};
use super::reading::{Habits, Reading};
use super::requests::Manner;
use super::rows::{Delivery, Found, Slot};
use super::stream::Place;
use super::target::{Phase, Silence, Target};
use super::{AgentId, MonitorId, Shard};

/// Why a request got no answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    pub reason: &'static str,
    /// What to do about it, where the reason does not say.
    pub advice: Option<Box<str>>,
}

impl From<&'static str> for Failure {
    fn from(reason: &'static str) -> Self {
        Self { reason, advice: None }
    }
}

pub type Outcome<'a> = (Want, Result<WireValue<'a>, Miss>);

/// If it is a value of the monitor's `get`.
#[inline(always)]
fn variable<'a>((want, outcome): &'a Outcome<'_>) -> Option<Found<'a>> {
    let (Role::Variable(position), &Ok(wire)) = (want.role, outcome) else { return None };
    Some(Found { object: &want.object, wire, slot: Slot::Variable(position.into()) })
}

impl Shard {
    /// None if that poll has been cancelled.
    #[inline]
    pub(super) fn polling(&mut self, id: AgentId, poll: PollId) -> Option<&mut Target> {
        self.agents
            .get_mut(id)?
            .target_mut(poll.monitor)
            .filter(|target| target.poll.is_some_and(|own| own.number == poll.number))
    }

    /// Files what a reply has settled, in its order.
    #[inline]
    pub(super) fn file_outcomes(
        &mut self,
        now: Now,
        id: AgentId,
        manner: &Manner,
        mut rest: &[Outcome<'_>],
    ) {
        // A restart bears on all values of the reply, wherever sysUpTime stands among them.
        if let Some((_, outcome)) = rest.iter().find(|(want, _)| want.object.is_uptime) {
            self.note_uptime(now, id, manner.context.as_deref(), *outcome);
        }
        while let Some((first, outcome)) = rest.first() {
            let count = if variable(&rest[0]).is_some() {
                let follows =
                    |next: &&Outcome<'_>| next.0.poll == first.poll && variable(next).is_some();
                let count = 1 + rest[1..].iter().take_while(follows).count();
                let values = rest[..count].iter().filter_map(variable);
                self.file_values(now, id, Delivery::whole(now, first.poll), values);
                self.settle(now, id, first.poll, count as u32);
                count
            } else {
                self.file_outcome(now, id, first, *outcome);
                1
            };
            rest = &rest[count..];
            if rest.first().is_none_or(|(next, _)| next.poll != first.poll) {
                self.tend_stream(now, first.poll.monitor);
            }
        }
    }

    /// Files anything that the agent said of one OID, but a value of the monitor's `get`.
    fn file_outcome(
        &mut self,
        now: Now,
        id: AgentId,
        want: &Want,
        outcome: Result<WireValue<'_>, Miss>,
    ) {
        let Some(target) = self.polling(id, want.poll) else { return };
        match (want.role, outcome) {
            (Role::Variable(position), Err(miss)) => {
                target.miss = miss;
                let variable = &mut target.variables[usize::from(position)];
                variable.missing = true;
                let series = variable.series;
                let place = Place::new(
                    now.steady,
                    self.agents.get(id).map(|agent| (id, agent)),
                    Some(&want.object),
                    series,
                );
                self.streams
                    .get_mut(want.poll.monitor)
                    .and_then(|stream| stream.push_failure(now, place, miss.reason()));
            }
            (Role::Root, Ok(wire)) => {
                let (object, slot) = (&want.object, Slot::Walked(None));
                self.file_values(
                    now,
                    id,
                    Delivery::whole(now, want.poll),
                    [Found { object, wire, slot }],
                )
            }
            (Role::Root | Role::Uptime, _) | (Role::Variable(_) | Role::Presence(_), Ok(_)) => {}
            (Role::Presence(Some(cut)), Err(_)) => {
                self.doubt_match(now, id, want.poll, cut.reason())
            }
            (_, Err(_)) => target.learned().mismatch = true,
            (_, Ok(wire)) => {
                let fits = self.fits_match(id, want, wire);
                self.polling(id, want.poll)
                    .into_iter()
                    .for_each(|target| target.learned().mismatch |= !fits);
            }
        }
        self.settle(now, id, want.poll, 1);
    }

    fn fits_match(&mut self, id: AgentId, want: &Want, wire: WireValue<'_>) -> bool {
        let (Some(monitor), Some(agent)) =
            (self.monitors.get(&want.poll.monitor), self.agents.get(id))
        else {
            return false;
        };
        match (want.role, wire) {
            (Role::SysObjectId, WireValue::Oid(ber)) => monitor
                .matcher
                .iter()
                .flat_map(|matcher| &matcher.sys_object_id)
                .any(|prefix| prefix.contains(ber)),
            (Role::SysDescr, _) => {
                let habits =
                    Habits { rules: &[], charset: agent.config.charset, mibs: &self.objects.mibs };
                let text = self.reader.read(wire, &want.object, habits).value.to_string();
                monitor
                    .spec
                    .matching
                    .iter()
                    .flat_map(|spec| &spec.sys_descr)
                    .any(|pattern| pattern.0.is_match(&text))
            }
            _ => false,
        }
    }

    /// A poll fails once, however many of its requests do. The caller settles the request.
    pub(super) fn fail_poll(&mut self, now: Now, id: AgentId, poll_id: PollId, failure: &Failure) {
        let Some(target) = self.polling(id, poll_id) else { return };
        let Some(poll) = target.poll.as_mut().filter(|poll| !poll.failed) else { return };
        poll.failed = true;
        // What was half learned is not to be trusted.
        match poll.phase {
            Phase::Match => target.learned().matched_at = None,
            Phase::Lookup => target.learned().labelled_at = None,
            _ => {}
        }
        let series = Some(target.series).filter(|_| !target.is_unmatched());
        let silence = target.silence.get_or_insert_with(|| Box::new(Silence::new(now.steady)));
        silence.add_failure(now.steady, failure);
        silence.reported |= series.is_some();
        self.status.polls.failed.add(failure.reason, 1);
        let (Some(series), Some(stream)) = (series, self.streams.get_mut(poll_id.monitor)) else {
            return;
        };
        let place =
            Place::new(now.steady, self.agents.get(id).map(|agent| (id, agent)), None, series);
        if let (Some(rows), Some(advice)) =
            (stream.push_failure(now, place, failure.reason), &failure.advice)
        {
            rows.add_field("message", Value::String(advice));
        }
        self.tend_stream(now, poll_id.monitor);
    }

    /// So many variables or walks less are outstanding.
    #[inline]
    pub(super) fn settle(&mut self, now: Now, id: AgentId, poll_id: PollId, count: u32) {
        let Some(poll) = self.polling(id, poll_id).and_then(|target| target.poll.as_mut()) else {
            return;
        };
        poll.outstanding -= count;
        if poll.outstanding > 0 {
            return;
        }
        if poll.failed || poll.phase == Phase::Read {
            self.end_poll(now, id, poll_id.monitor);
        } else if let Some(agent) = self.agents.get_mut(id) {
            self.ready.push(Urgency::Continue, id, agent);
        }
    }

    pub(super) fn end_poll(&mut self, now: Now, id: AgentId, monitor: MonitorId) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        let Some(target) = agent.target_mut(monitor) else { return };
        let Some(poll) = target.poll.take() else { return };
        let due = target.due.as_ref().map(|due| due.urgency);
        let mut recovered = None;
        if !poll.failed {
            self.status.polls.answered += 1;
            target.restarts = poll.restarts.unwrap_or(target.restarts);
            recovered =
                target.silence.take().filter(|silence| silence.reported).map(|_| target.series);
        }
        let (has_rows, has_debt) = (target.learned.is_some(), target.debt.is_some());
        due.into_iter().for_each(|urgency| self.ready.push(urgency, id, agent));
        if poll.failed {
            self.defer_debt(now, id, monitor, poll.urgency);
        } else if has_debt {
            self.clear_debt(id, monitor);
        }
        if let Some(series) = recovered {
            self.report_recovery(now, id, monitor, series);
        }
        if has_rows {
            self.retire_rows(now, id, monitor, !poll.failed);
        }
    }

    /// For a poll that ends the silence with no value to carry the news, as of an empty table.
    fn report_recovery(&mut self, now: Now, id: AgentId, monitor: MonitorId, series: u32) {
        let place =
            Place::new(now.steady, self.agents.get(id).map(|agent| (id, agent)), None, series);
        if let Some(stream) =
            self.streams.get_mut(monitor).filter(|stream| !stream.filters.is_empty())
        {
            stream.push(now, Kind::Recovery, place, &Reading::default());
            self.tend_stream(now, monitor);
        }
    }

    /// A walk for `match.has` was cut before it showed whether there is a value. The poll fails, so
    /// that the next asks again, unless the agent is left out whatever the answer.
    pub(super) fn doubt_match(&mut self, now: Now, id: AgentId, poll: PollId, cut: &'static str) {
        if self.polling(id, poll).is_some_and(|target| !target.is_unmatched()) {
            self.fail_poll(now, id, poll, &cut.into());
        }
    }
}
