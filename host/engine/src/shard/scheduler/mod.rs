//! When each target is polled: by timers, for events, and again after a failure.

mod backoff;
mod cause;
mod events;
mod identification;
mod ready;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::rc::Rc;

use foldhash::HashMap;
use trapline_config::START_EVENT;
use trapline_model::time::{Micros, Now, SECOND};

use self::backoff::Backoff;
use self::cause::Cause;
use self::identification::Triggers;
pub use self::ready::Pressure;
use self::ready::Ready;
use self::ready::Urgency;
use self::timers::{Timers, Turn};
use crate::net::BATCH;
use crate::shard::ids::{AgentId, Dense, MonitorId, Target, TargetId};
use crate::shard::inventory::Inventory;
use crate::shard::messages::{PollEnd, PollStart};
use crate::shard::reporter::Reporter;
use crate::status::Status;

/// The polls that a takeover calls for are spread over this long.
const SPREAD: Micros = 3 * SECOND;
/// After this, a first poll takes its turn with the others, so that an overload cannot keep it out.
const START_PATIENCE: Micros = 180 * SECOND;

/// Devices serve counters from a cache that is up to ten seconds old. A poll that is closer than
/// this to another would give the outputs a false rate.
pub const LEAST_RATE_SPAN: Micros = 15 * SECOND;

pub struct Scheduler {
    timers: Timers,
    targets: Dense<TargetState>,
    ready: Ready,
    /// Polls that are owed, by time.
    retries: BTreeSet<(Micros, Target)>,
    /// Turns that came too soon for a rate, by the time for which they wait.
    put_off: BTreeSet<(Micros, Target)>,
    /// For identifications that have not ended well since.
    triggers: HashMap<TargetId, Triggers>,
    /// Targets that have let a turn pass, since they are backed off.
    skipped: Vec<Target>,
    /// Whether polls may wait a little for others, and share their wake-ups and system calls.
    pub gathers_polls: bool,
    rests_until: Micros,
    pub reporter: Reporter,
}

#[derive(Default)]
struct TargetState {
    due: Option<Due>,
    running: Option<Urgency>,
    /// Any poll at all.
    has_begun: bool,
    /// If no timer began its latest poll: the steady second from which another gives a true rate.
    clear_at: u32,
    /// The chain of events behind the latest poll.
    cause: Option<Rc<Cause>>,
    backoff: Option<Box<Backoff>>,
    /// Until its second poll on this node.
    takeover: Option<Takeover>,
}

#[derive(Clone)]
struct Due {
    urgency: Urgency,
    /// When it should have begun.
    since: Micros,
    cause: Option<Rc<Cause>>,
    /// Other polls of the agent wait for it, so it begins as soon as they could go on.
    is_awaited: bool,
}

/// How far a target that another node had has come here.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takeover {
    /// It listens for `start`, or has missed a turn, and so is among the retries.
    Owed,
    Waiting,
    /// Its first values are no news of the device, and so raise no events.
    FirstPoll,
}

impl TargetState {
    /// It then keeps its place, behind the agents that have been polled before.
    fn awaits_first_poll(&self, now: Micros) -> bool {
        let is_patient =
            |due: &Due| due.urgency == Urgency::Start && now < due.since + START_PATIENCE;
        !self.has_begun && self.takeover.is_none() && self.due.as_ref().is_some_and(is_patient)
    }
}

impl Due {
    fn new(urgency: Urgency, since: Micros) -> Self {
        Self { urgency, since, cause: None, is_awaited: false }
    }
}

impl Scheduler {
    pub fn new(reporter: Reporter) -> Self {
        Self {
            timers: Timers::default(),
            targets: Dense::default(),
            ready: Ready::default(),
            retries: BTreeSet::new(),
            put_off: BTreeSet::new(),
            triggers: HashMap::default(),
            skipped: Vec::new(),
            gathers_polls: false,
            rests_until: Micros::MIN,
            reporter,
        }
    }

    pub fn set_plan(&mut self, now: Now, inventory: &Inventory) {
        self.timers.set_plan(now, inventory);
    }

    /// A new monitor, which is polled whenever `owner` is.
    pub fn add_section(&mut self, monitor: MonitorId, owner: MonitorId) {
        self.timers.hear_as(monitor, owner);
    }

    /// Call when an agent's targets, or the plan, have changed.
    pub fn join_timers(&mut self, inventory: &Inventory, agent: AgentId) {
        self.timers.join(inventory, agent);
    }

    /// For a target that is new, or reads something else. A poll that it had is made again.
    pub fn start(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let monitor = inventory.monitors.get(target.monitor);
        let start = monitor.filter(|one| one.listens_for(START_EVENT)).map(|_| Urgency::Start);
        if let Some(urgency) = self.targets.entry(target.id).running.take().or(start) {
            self.ensure_due(target, Due::new(urgency, now.steady));
        }
    }

    pub fn remove(&mut self, target: Target) {
        let retry = self.targets.take(target.id).backoff.and_then(|backoff| backoff.retry);
        retry.map(|retry| self.retries.remove(&(retry.at, target)));
        self.triggers.remove(&target.id);
    }

    /// One that is due already stays as it is.
    fn ensure_due(&mut self, target: Target, due: Due) {
        let own = self.targets.entry(target.id).due.get_or_insert(due.clone());
        own.is_awaited |= due.is_awaited;
        self.ready.push(own.urgency, target.agent);
    }

    /// Of two, the more urgent stands, or else the earlier.
    #[inline]
    fn merge_due(&mut self, target: Target, due: Due) {
        let own = &mut self.targets.entry(target.id).due;
        self.reporter.counters.polls.merged += u64::from(own.is_some());
        let is_awaited = own.as_ref().is_some_and(|earlier| earlier.is_awaited);
        let earlier = own.take().filter(|earlier| earlier.urgency <= due.urgency);
        let urgency = own.insert(earlier.unwrap_or(Due { is_awaited, ..due })).urgency;
        self.ready.push(urgency, target.agent);
    }

    /// Runs the timers, unless they rest. `may_poll` is false without a cluster's lease.
    pub fn advance(&mut self, now: Now, inventory: &Inventory, may_poll: bool) {
        if now.steady >= self.rests_until {
            self.run_timers(now, inventory, may_poll);
        }
        while may_poll && self.put_off.first().is_some_and(|&(time, _)| time <= now.steady) {
            let Some((time, target)) = self.put_off.pop_first() else { break };
            // A poll since then stands for it.
            let state = self.targets.entry(target.id);
            if Micros::from(state.clear_at) * SECOND == time
                && inventory.targets(target.agent).contains(&target)
            {
                self.merge_due(target, Due::new(Urgency::Timer, time));
            }
        }
        while may_poll && self.retries.first().is_some_and(|&(time, _)| time <= now.steady) {
            let Some((time, target)) = self.retries.pop_first() else { break };
            let state = self.targets.entry(target.id);
            let retry = state.backoff.as_ref().and_then(|backoff| backoff.retry);
            // That of a takeover stays when its target goes.
            let is_owed = retry.is_some_and(|one| one.at == time)
                || (state.takeover == Some(Takeover::Owed)
                    && inventory.targets(target.agent).contains(&target));
            // A poll that is under way will settle it, or put it off.
            if is_owed && state.running.is_none() {
                self.ensure_due(target, Due::new(Urgency::Start, time));
            }
        }
    }

    pub fn run_timers(&mut self, now: Now, inventory: &Inventory, may_poll: bool) {
        let (turns, missed) = self.timers.advance(now);
        self.reporter.counters.polls.missed.add("late", missed);
        if self.gathers_polls && !turns.is_empty() {
            self.rests_until = now.steady + self.timers.slack();
        }
        for turns in turns.chunks(BATCH) {
            // After a wake-up the cache is cold. In a loop of their own, these loads overlap.
            for first in turns.iter().filter_map(|turn| inventory.targets(turn.1).first()) {
                black_box(self.targets.get(first.id).map(|state| state.running));
            }
            turns.iter().for_each(|&turn| self.take_turn(now, inventory, turn, may_poll));
        }
    }

    /// A turn that cannot be taken now is left out, since the next will come.
    #[inline]
    fn take_turn(&mut self, now: Now, inventory: &Inventory, turn: Turn, may_poll: bool) {
        let (ticker, agent, time) = turn;
        for &target in inventory.targets(agent) {
            if !self.timers.heard_by(target.monitor).contains(&ticker) {
                continue;
            }
            if let Some(triggers) = self.triggers_of(inventory, target) {
                triggers.tickers.retain(|known| *known != ticker);
                triggers.tickers.push(ticker);
            }
            let (state, polls) = (self.targets.entry(target.id), &mut self.reporter.counters.polls);
            match (state.running, &state.due, &state.backoff) {
                _ if !may_poll => polls.missed.add("no-lease", 1),
                (Some(Urgency::Timer), ..) => polls.missed.add("still-polling", 1),
                (Some(_), ..) => polls.merged += 1,
                (_, Some(_), _) if state.awaits_first_poll(time) => polls.merged += 1,
                (_, Some(due), _) if due.urgency == Urgency::Timer && due.since < time => {
                    polls.missed.add("late", 1)
                }
                (_, None, Some(backoff)) if backoff.is_paused(now.steady) => {
                    polls.backed_off += 1;
                    self.skipped.push(target);
                }
                (_, None, None)
                    if now.steady < Micros::from(state.clear_at) * SECOND
                        && self.timers.interval(ticker) >= Some(2 * LEAST_RATE_SPAN)
                        && inventory
                            .monitors
                            .get(target.monitor)
                            .is_some_and(|it| it.needs_uptime) =>
                {
                    self.put_off.insert((Micros::from(state.clear_at) * SECOND, target));
                }
                _ => self.merge_due(target, Due::new(Urgency::Timer, time)),
            }
        }
    }

    #[inline]
    pub fn handle_end(&mut self, now: Now, PollEnd { target, failed, had_values }: PollEnd) {
        let state = self.targets.entry(target.id);
        let will_recur = state.running.take() == Some(Urgency::Timer);
        if let Some(due) = &state.due {
            self.ready.push(due.urgency, target.agent);
        }
        if let Some(retry) = state.backoff.as_ref().and_then(|backoff| backoff.retry) {
            self.retries.remove(&(retry.at, target));
        }
        if !failed {
            state.backoff = None;
            if !self.triggers.is_empty() {
                self.triggers.remove(&target.id);
            }
            return;
        }
        let backoff = state.backoff.get_or_insert_with(|| Box::new(Backoff::new(now.steady)));
        if had_values {
            backoff.reset(now.steady);
        }
        backoff.add_failure(now.steady, will_recur);
        self.retries.extend(backoff.retry.map(|retry| (retry.at, target)));
    }

    /// Ends an agent's backoff, and repeats the polls for events that it missed.
    pub fn resume(&mut self, now: Now, inventory: &Inventory, agent: AgentId) {
        for &target in inventory.targets(agent) {
            let state = self.targets.entry(target.id);
            state.backoff.iter_mut().for_each(|backoff| backoff.reset(now.steady));
            let is_owed = state.backoff.as_ref().is_some_and(|backoff| backoff.retry.is_some());
            if state.due.is_some() || (is_owed && state.running.is_none()) {
                self.ensure_due(target, Due::new(Urgency::Start, now.steady));
            }
        }
    }

    /// A poll that is due or running will do.
    pub fn read_again(&mut self, now: Now, target: Target) {
        if self.targets.entry(target.id).running.is_none() {
            self.ensure_due(target, Due::new(Urgency::Start, now.steady));
        }
    }

    /// For somebody who waits for it. It follows a poll that is running, and ignores a backoff.
    pub fn poll_now(&mut self, now: Now, target: Target) {
        self.merge_due(target, Due::new(Urgency::VariableEvent, now.steady));
    }

    /// Whether a schedule will have it polled within `span`.
    pub fn has_turn_soon(
        &self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        span: Micros,
    ) -> bool {
        let hash = inventory.agents.get(target.agent).map_or(0, |agent| agent.hash());
        let then = Now { steady: now.steady + span, ..now };
        !self.timers.missed(then, target.monitor, hash, span).is_empty()
    }

    /// Whether a poll is due or running.
    pub fn is_busy(&self, target: Target) -> bool {
        self.targets.get(target.id).is_some_and(|own| own.due.is_some() || own.running.is_some())
    }

    /// For an agent that comes from another node, and has not been polled for `gap`.
    pub fn take_over(&mut self, now: Now, inventory: &Inventory, agent: AgentId, gap: Micros) {
        let hash = inventory.agents.get(agent).map_or(0, |agent| agent.hash());
        for &target in inventory.targets(agent) {
            let missed = self.timers.missed(now, target.monitor, hash, gap);
            let state = self.targets.entry(target.id);
            let is_owed = state.due.take().is_some() || !missed.is_empty();
            state.takeover = Some(if is_owed { Takeover::Owed } else { Takeover::Waiting });
            let time = now.steady + (hash.rotate_left(20) % SPREAD as u64) as Micros;
            self.retries.extend(is_owed.then_some((time, target)));
            self.triggers_of(inventory, target)
                .into_iter()
                .for_each(|one| one.tickers = missed.clone());
        }
    }

    pub fn set_pressure(&mut self, pressure: Pressure) {
        self.ready.pressure = pressure;
    }

    /// The next agent that has polls due. Take them with [`poll_due`](Self::poll_due).
    #[inline]
    pub fn poll_ready(&mut self, now: Now) -> Option<AgentId> {
        self.ready.pop(now.steady)
    }

    /// The poll counts as running from here until [`handle_end`](Self::handle_end).
    #[inline]
    pub fn poll_due(&mut self, now: Now, target: Target, only_awaited: bool) -> Option<PollStart> {
        let state = self.targets.get_mut(target.id).filter(|state| state.running.is_none())?;
        let Due { urgency, since, cause, .. } =
            state.due.take_if(|due| due.is_awaited || !only_awaited)?;
        if urgency == Urgency::Timer {
            self.reporter.counters.polls.lag.record(now.steady - since);
        }
        let clear_at = (urgency != Urgency::Timer).then(|| (now.steady + LEAST_RATE_SPAN) / SECOND);
        state.clear_at = clear_at.and_then(|second| second.try_into().ok()).unwrap_or(0);
        (state.running, state.cause, state.has_begun) = (Some(urgency), cause, true);
        let has_had_values = state.takeover == Some(Takeover::FirstPoll) && state.backoff.is_none();
        state.takeover = state.takeover.filter(|_| !has_had_values).map(|_| Takeover::FirstPoll);
        let is_probe =
            urgency >= Urgency::Timer && state.backoff.as_ref().is_some_and(|one| one.is_long());
        Some(PollStart { target, since, is_probe })
    }

    pub fn poll_skipped(&mut self) -> Option<Target> {
        self.skipped.pop()
    }

    pub fn upcoming(&self) -> impl Iterator<Item = AgentId> + Clone {
        self.ready.upcoming()
    }

    pub fn waiting(&self) -> usize {
        self.ready.waiting()
    }

    pub fn status(&self) -> Status {
        let mut status = self.reporter.counters.clone();
        status.polls.waiting = self.waiting() as u64;
        status
    }

    pub fn timer_deadline(&mut self, now: Now) -> Option<Micros> {
        self.timers.deadline(now).map(|time| time.max(self.rests_until))
    }

    pub fn retry_deadline(&self) -> Option<Micros> {
        self.retries.first().into_iter().chain(self.put_off.first()).map(|&(time, _)| time).min()
    }

    pub fn ready_deadline(&self, now: Now) -> Option<Micros> {
        self.ready.deadline(now.steady)
    }
}
