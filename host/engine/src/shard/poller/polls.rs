//! The running polls: how they begin, fail and end.

use std::collections::VecDeque;
use std::rc::Rc;

use trapline_model::batch::Kind;
use trapline_model::time::Micros;
use trapline_model::{Batch, Value};

use super::failed::report_failed_poll;
use super::findings::{Findings, Identified};
use super::poll::{LastPoll, Poll, PollState, TargetState};
use super::want::PollId;
use super::work::Env;
use crate::shard::failure::Failure;
use crate::shard::ids::{AgentId, AgentQueue, Dense, Target};
use crate::shard::inventory::PollMonitor;
use crate::shard::messages::{PollEnd, PollStart, Profiled, Verdict};
use crate::shard::pipeline::{Outcome, RowHead};
use crate::shard::reporter::Reporter;
use crate::shard::transport::Health;
use crate::shard::values::{Object, Reading};
use crate::slab::Slab;
use crate::status::Status;

/// What the poller wants of the parts that come before it.
pub enum Signal {
    Ended(PollEnd),
    Restarted(AgentId),
    /// A poll waits for this identification.
    NeedsIdentity(Target),
    Identified(Box<Verdict>),
}

pub struct Polls {
    running: Slab<Poll>,
    pub targets: Dense<TargetState>,
    begun: u32,
    /// Agents that have a poll which may go on.
    pub ready: AgentQueue,
    pub signals: VecDeque<Signal>,
    pub reporter: Reporter,
}

/// Adds a row with no value, about one variable or the polls as a whole. None without filters.
pub fn push_notice<'e>(
    env: &'e mut Env<'_>,
    target: Target,
    kind: Kind,
    variable: Option<&Rc<Object>>,
) -> Option<&'e mut Batch> {
    let mut rows = env.pipeline.rows_of(target).filter(|rows| rows.has_filters)?;
    let series = match variable {
        Some(object) => rows.series.of_variable(object),
        None => rows.series.of_polls(),
    };
    let subject =
        rows.batch.subject_of(Some((target.agent, env.inventory.agents.get(target.agent)?)));
    let head = RowHead {
        time: env.now.steady,
        subject,
        object: variable.map(|one| &**one),
        series,
        flags: 0,
    };
    rows.batch.push(env.now, kind, head, &Reading::default());
    Some(&mut rows.batch.rows)
}

impl Polls {
    pub fn new(reporter: Reporter) -> Self {
        let (running, targets, ready, signals) = Default::default();
        Self { running, targets, begun: 0, ready, signals, reporter }
    }

    /// None if that poll has been cancelled.
    #[inline]
    pub fn get(&mut self, id: PollId) -> Option<(&mut Poll, &mut TargetState)> {
        self.get_with_counters(id).map(|(poll, state, _)| (poll, state))
    }

    #[inline]
    pub fn get_with_counters(
        &mut self,
        id: PollId,
    ) -> Option<(&mut Poll, &mut TargetState, &mut Status)> {
        let poll = self.running.get_mut(id.slot).filter(|poll| poll.id == id)?;
        let state = self.targets.get_mut(poll.target.id)?;
        Some((poll, state, &mut self.reporter.counters))
    }

    #[inline]
    pub fn of(&self, target: Target) -> Option<&Poll> {
        self.running.get(self.targets.get(target.id)?.poll?)
    }

    #[inline]
    pub fn begin(&mut self, now: Micros, start: PollStart, monitor: &Rc<PollMonitor>) {
        let PollStart { target, since, is_probe } = start;
        self.begun = self.begun.wrapping_add(1);
        self.reporter.counters.polls.started += 1;
        let (state, slot) = (self.targets.entry(target.id), self.running.next_id());
        state.poll = Some(slot);
        self.running.insert(Poll {
            id: PollId { slot, number: self.begun },
            target,
            monitor: monitor.clone(),
            state: PollState::Due,
            outstanding: 0,
            since,
            began: now,
            is_probe,
            shares_walks: monitor.may_share_walks && state.failure.is_none() && !state.walks_alone,
            failed: false,
            values: 0,
            restarts: None,
            lookups: Vec::new(),
            relabels: false,
            walked: None,
        });
    }

    /// No signal tells of it.
    pub fn cancel(&mut self, target: Target) {
        if let Some(slot) = self.targets.entry(target.id).poll.take() {
            self.running.remove(slot);
        }
        // Others may have waited for it.
        self.ready.push(target.agent);
    }

    /// A poll fails once, however many of its requests do. The caller settles the request.
    pub fn fail(&mut self, env: &mut Env<'_>, id: PollId, failure: &Failure) {
        let Some((poll, state)) = self.get(id).filter(|(poll, _)| !poll.failed) else { return };
        let target = poll.target;
        (poll.failed, state.failure) = (true, Some(Box::new(failure.clone())));
        if let Some(rows) = push_notice(env, target, Kind::Unreachable, None) {
            state.has_reported = true;
            rows.add_field("reason", Value::String(failure.reason));
            failure
                .advice
                .iter()
                .for_each(|advice| rows.add_field("message", Value::String(advice)));
        }
        self.reporter.counters.polls.failed.add(failure.reason, 1);
        report_failed_poll(&*self.reporter.sink, env, target, failure);
        env.pipeline.tend(env.now, env.inventory, target.monitor);
    }

    /// So many variables or walks less are outstanding.
    #[inline]
    pub fn settle(&mut self, env: &mut Env<'_>, id: PollId, count: u32) {
        let Some(poll) = self.running.get_mut(id.slot).filter(|poll| poll.id == id) else { return };
        poll.outstanding -= count;
        if poll.outstanding > 0 {
            return;
        }
        if poll.failed || matches!(poll.state, PollState::ReadingValues) {
            self.end(env, id);
        } else {
            self.ready.push(poll.target.agent);
        }
    }

    #[inline]
    pub fn end(&mut self, env: &mut Env<'_>, id: PollId) {
        let Some(Poll {
            target,
            monitor,
            state: last,
            since,
            began,
            failed,
            restarts,
            walked,
            values,
            ..
        }) = self.running.remove(id.slot)
        else {
            return;
        };
        let state = self.targets.entry(target.id);
        (state.poll, state.last) = (None, Some(LastPoll::new(began, env.now.steady, values)));
        state.variables.take_if(|own| !own.all.iter().any(|one| one.missing || one.is_bare));
        if !failed {
            self.reporter.counters.polls.answered += 1;
            state.restarts = restarts.unwrap_or(state.restarts);
            self.report_recovery(env, target);
        } else if !matches!(last, PollState::ReadingValues) {
            self.announce_silence(target, &monitor, since);
        }
        if failed || monitor.identification.is_some() || monitor.section.is_some() {
            self.ready.push(target.agent);
        }
        if env.pipeline.follows_polls(target.monitor) {
            let heard_at =
                env.transport.link(target.agent).map_or(Micros::MIN, |link| link.heard_at);
            let is_silent = failed && heard_at < began && self.is_down(env, target.agent);
            let is_complete = !failed && walked != Some(false);
            let outcome =
                Outcome { began, ended: env.now.steady, failed, is_complete, heard_at, is_silent };
            env.pipeline.note_outcome(env.now, env.inventory, target, outcome);
        }
        env.pipeline.end_poll(
            env.now,
            env.inventory,
            target,
            walked.map(|is_whole| is_whole && !failed),
        );
        let end = PollEnd { target, failed, had_values: restarts.is_some() };
        env.pipeline.end_keeping(env.now, env.inventory, end);
        self.signals.push_back(Signal::Ended(end));
    }

    fn is_down(&self, env: &Env<'_>, agent: AgentId) -> bool {
        // The transport does not take silence in a context for that of the agent.
        let has_timed_out = |target: &Target| {
            let failure = self.targets.get(target.id).and_then(|state| state.failure.as_ref());
            failure.is_some_and(|failure| failure.reason == "timeout")
        };
        env.transport.health(agent) != Health::Up
            || env.inventory.targets(agent).iter().all(has_timed_out)
    }

    /// For a silence that ends with no value to carry the news, as with an empty table.
    #[inline]
    pub fn report_recovery(&mut self, env: &mut Env<'_>, target: Target) {
        let state = self.targets.entry(target.id);
        if state.failure.take().is_some() && std::mem::take(&mut state.has_reported) {
            push_notice(env, target, Kind::Recovery, None);
            env.pipeline.tend(env.now, env.inventory, target.monitor);
        }
    }

    /// An identification that fails before it has looked leaves all of its members undecided.
    fn announce_silence(&mut self, target: Target, monitor: &PollMonitor, since: Micros) {
        let Some(identification) = &monitor.identification else { return };
        let known = self.targets.entry(target.id).identified.get_or_insert_default();
        if std::mem::replace(&mut known.announced, identification.generation)
            < identification.generation
        {
            let members = identification.members.iter();
            let undecided =
                members.map(|one| (one.monitor, one.generation > known.generation)).collect();
            let (matched, profiled) = Default::default();
            let verdict = Verdict { identification: target, since, matched, undecided, profiled };
            self.signals.push_back(Signal::Identified(Box::new(verdict)));
        }
    }

    /// Ends an identification that has looked at all that it had to.
    pub fn conclude(&mut self, env: &mut Env<'_>, id: PollId, findings: &Findings) {
        let Some((poll, state)) = self.get(id) else { return };
        let (target, since, monitor) = (poll.target, poll.since, poll.monitor.clone());
        let generation = monitor.identification.as_ref().map_or(0, |one| one.generation);
        let decision = findings.decide();
        let at = Some(env.now.steady).filter(|_| decision.failure.is_none());
        let known = state.identified.take().map(|known| *known).unwrap_or_default();
        let (before, mut profiles) = (known.generation, known.profiles.into_vec());
        profiles.retain(|(monitor, _)| decision.undecided.iter().any(|(one, _)| one == monitor));
        for Profiled { monitor, choices, .. } in &decision.profiled {
            profiles.extend(choices.iter().map(|choice| (*monitor, choice.clone())));
        }
        let (restarts, announced, profiles) = (findings.restarts, generation, profiles.into());
        state.identified =
            Some(Box::new(Identified { generation, restarts, at, announced, profiles }));
        let undecided =
            decision.undecided.iter().map(|&(one, generation)| (one, generation > before));
        let verdict = Verdict {
            identification: target,
            since,
            matched: decision.matched,
            undecided: undecided.collect(),
            profiled: decision.profiled,
        };
        self.signals.push_back(Signal::Identified(Box::new(verdict)));
        decision.failure.iter().for_each(|failure| self.fail(env, id, failure));
        self.end(env, id);
        let agent = env.inventory.agents.get(target.agent);
        if agent.is_some_and(|agent| {
            agent.facts.of(monitor.context.as_deref()).restarts != findings.restarts
        }) {
            self.signals.push_back(Signal::Restarted(target.agent));
        }
    }
}
