//! Runs polls: turns each into requests, and their answers into rows.

mod answers;
mod failed;
mod findings;
mod packing;
mod poll;
mod polls;
mod probing;
mod profiling;
mod rows;
mod steps;
mod walk;
mod walking;
mod want;
mod work;

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;

use trapline_model::Value;
use trapline_model::batch::Kind;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_profile::Choice;
use trapline_snmp::{Get, Pdu};

use self::answers::Answer;
use self::poll::{LastPoll, TargetState};
pub use self::polls::Signal;
use self::polls::{Polls, push_notice};
use self::rows::RowWriter;
use self::walk::SharedWalk;
use self::walking::{HELD_BY_A_SHARD, Walker, Walks};
use self::want::{Role, Want, wants_of};
pub use self::work::{Env, Work};
use crate::shard::failure::Failure;
use crate::shard::ids::{AgentId, MonitorId, Target};
use crate::shard::inventory::Inventory;
use crate::shard::messages::{PollEnd, PollStart};
use crate::shard::reporter::Reporter;
use crate::shard::transport::{Job, PendingRequest, RequestOptions, Split};
use crate::status::Status;

/// An identification looks for restarts only where no monitor has read the uptime for this long.
const UPTIME_WATCHED: Micros = 75 * SECOND;

pub struct Poller {
    polls: Polls,
    rows: RowWriter,
    walks: Walks,
}

/// Its targets.
impl Poller {
    pub fn new(reporter: Reporter) -> Self {
        Self { polls: Polls::new(reporter), rows: RowWriter::default(), walks: Walks::default() }
    }

    pub fn set_plan(&mut self, inventory: &Inventory) {
        self.rows.objects.set_mibs(&inventory.plan.mibs);
    }

    /// Its first values follow no restart. Call it again when a provisional one is found to match.
    pub fn add_target(&mut self, inventory: &Inventory, target: Target, is_provisional: bool) {
        let state = self.polls.targets.entry(target.id);
        (state.restarts, state.is_provisional) = (restarts_of(inventory, target), is_provisional);
    }

    /// Its monitor reads something else, so a poll of the old is cancelled.
    pub fn change_target(&mut self, inventory: &Inventory, target: Target, has_new_context: bool) {
        self.polls.cancel(target);
        let state = self.polls.targets.entry(target.id);
        (state.variables, state.wants_labels) = (None, true);
        state.is_provisional &=
            inventory.monitors.get(target.monitor).is_some_and(|one| one.identified_by.is_some());
        if has_new_context {
            // Values of another context are as little to be compared as those across a restart.
            state.restarts = restarts_of(inventory, target).wrapping_sub(1);
        }
    }

    /// With `has_answered`, filters that have heard of the agent's silence hear of its end.
    pub fn remove_target(&mut self, env: &mut Env<'_>, target: Target, has_answered: bool) {
        self.polls.cancel(target);
        if has_answered {
            self.polls.report_recovery(env, target);
        }
        self.polls.targets.take(target.id);
    }

    pub fn is_provisional(&self, target: Target) -> bool {
        self.polls.targets.get(target.id).is_some_and(|state| state.is_provisional)
    }

    /// For an identification: the generation of the newest member that it has decided on, or 0.
    pub fn decided_generation(&self, target: Target) -> u32 {
        let known = self.polls.targets.get(target.id).and_then(|state| state.identified.as_deref());
        known.map_or(0, |known| known.generation)
    }

    /// Those that an identification has found for this monitor.
    pub fn profiles(&self, target: Target, monitor: MonitorId) -> impl Iterator<Item = &Choice> {
        let known = self.polls.targets.get(target.id).and_then(|state| state.identified.as_deref());
        let all = known.into_iter().flat_map(|known| &known.profiles);
        all.filter(move |(own, _)| *own == monitor).map(|(_, choice)| choice)
    }

    /// Whether an identification's outcome is from before the agent's latest restart.
    pub fn is_outdated(&self, inventory: &Inventory, target: Target) -> bool {
        let known = self.polls.targets.get(target.id).and_then(|state| state.identified.as_deref());
        known.is_some_and(|known| {
            known.generation > 0 && known.restarts != restarts_of(inventory, target)
        })
    }

    pub fn failure(&self, target: Target) -> Option<Failure> {
        self.polls.targets.get(target.id).and_then(TargetState::latest_failure)
    }

    pub fn last_poll(&self, target: Target) -> Option<LastPoll> {
        self.polls.targets.get(target.id)?.last
    }

    pub fn has_many_walks(&self) -> bool {
        self.walks.held_replies() > HELD_BY_A_SHARD / 8
    }

    /// Brings the target's memory into the cache.
    #[inline]
    pub fn prefetch(&self, target: Target) {
        black_box(self.polls.of(target).map(|poll| poll.outstanding));
    }

    pub fn status(&self) -> Status {
        let mut status = self.polls.reporter.counters.clone();
        status.polls.waiting = self.polls.ready.len() as u64;
        status
    }
}

fn restarts_of(inventory: &Inventory, target: Target) -> u8 {
    let context = inventory.monitors.get(target.monitor).and_then(|one| one.context.as_deref());
    inventory.agents.get(target.agent).map_or(0, |agent| agent.facts.of(context).restarts)
}

/// Its polls.
impl Poller {
    /// It asks nothing before the next [`step`](Self::step) of its agent.
    #[inline]
    pub fn handle_start(&mut self, now: Now, inventory: &Inventory, start: PollStart) {
        let target = start.target;
        let is_idle = || {
            let monitor = inventory
                .monitors
                .get(target.monitor)
                .filter(|one| one.identification.is_some())?;
            let state =
                self.polls.targets.get(target.id).filter(|state| state.failure.is_none())?;
            let facts = inventory.agents.get(target.agent)?.facts.of(monitor.context.as_deref());
            let is_watched =
                facts.is_uptime_watched && now.steady < facts.uptime_read_at? + UPTIME_WATCHED;
            Some(is_watched && steps::is_settled(now.steady, monitor, state, facts))
        };
        match inventory.monitors.get(target.monitor).filter(|_| is_idle() != Some(true)) {
            Some(monitor) => self.polls.begin(now.steady, start, monitor),
            None => self.polls.signals.push_back(Signal::Ended(PollEnd {
                target,
                failed: false,
                had_values: false,
            })),
        }
    }

    /// Gives the transport the next requests of each of an agent's polls that can go on.
    #[inline]
    pub fn step(&mut self, env: &mut Env<'_>, agent: AgentId) {
        steps::step(&mut self.polls, &mut self.rows.objects, env, agent);
    }

    /// Has [`poll_ready`](Self::poll_ready) give this agent.
    pub fn wake(&mut self, agent: AgentId) {
        self.polls.ready.push(agent);
    }

    /// An agent that is to be given a [`step`](Self::step).
    #[inline]
    pub fn poll_ready(&mut self) -> Option<AgentId> {
        self.polls.ready.pop()
    }

    #[inline]
    pub fn has_signals(&self) -> bool {
        !self.polls.signals.is_empty()
    }

    pub fn has_ready(&self) -> bool {
        !self.polls.ready.is_empty()
    }

    #[inline]
    pub fn poll_signal(&mut self) -> Option<Signal> {
        self.polls.signals.pop_front()
    }

    /// A target that is backed off has let a turn pass.
    pub fn handle_skipped(&mut self, env: &mut Env<'_>, target: Target) {
        let Some(failure) = &self.polls.targets.entry(target.id).failure else { return };
        if let Some(rows) = push_notice(env, target, Kind::Unreachable, None) {
            rows.add_field("reason", Value::String(failure.reason));
            rows.add_field("backed_off", Value::Boolean(true));
            env.pipeline.tend(env.now, env.inventory, target.monitor);
        }
    }

    fn walker<'a, 'e>(
        &'a mut self,
        env: &'a mut Env<'e>,
        agent: AgentId,
        shared: Box<SharedWalk>,
    ) -> Walker<'a, 'e> {
        Walker {
            polls: &mut self.polls,
            rows: &mut self.rows,
            walks: &mut self.walks,
            env,
            agent,
            shared,
        }
    }

    #[inline]
    pub fn handle_answer(
        &mut self,
        env: &mut Env<'_>,
        agent: AgentId,
        job: Job<Work>,
        reply: &Pdu<'_>,
    ) {
        let (options, Self { polls, rows, .. }) = (&job.options, &mut *self);
        match job.request {
            Work::Routine(poll, routine) => {
                Answer { polls, rows, env, agent, options }.handle_routine(poll, &routine, reply)
            }
            Work::Get(get) => Answer { polls, rows, env, agent, options }.handle_get(get, reply),
            Work::Probe(probe) => probing::handle_reply(polls, env, agent, (probe, options), reply),
            Work::Walk(shared) => self.walker(env, agent, shared).handle_reply(options, reply),
            Work::Query(query) => query.handle_reply(env, agent, options, reply),
        }
    }

    /// A request has used up its retries. A smaller one follows, or its polls fail.
    pub fn handle_timeout(&mut self, env: &mut Env<'_>, mut request: PendingRequest<Work>) {
        let (agent, since, options) = (request.agent, request.since(), request.job.options.clone());
        let may_split = env.transport.may_split(&request);
        let may_shrink = env.transport.may_be_too_large(&request);
        if let Work::Routine(poll, routine) = &request.job.request {
            request.job.request = Work::Get(Get::whole(wants_of(routine, *poll)));
        }
        if let Work::Walk(shared) = &mut request.job.request
            && may_shrink
            && !shared.is_divisible()
            && shared.walk.handle_timeout()
        {
            return env.transport.submit(agent, request.job);
        }
        if let Work::Query(query) = &mut request.job.request
            && may_shrink
            && query.handle_timeout()
        {
            return env.transport.submit(agent, request.job);
        }
        match request.job.request {
            Work::Walk(shared) if may_shrink && shared.is_divisible() => {
                self.walker(env, agent, shared).divide(&options)
            }
            Work::Probe(probe) if may_split && probe.count > 1 => {
                probing::divide(&mut self.polls, env, agent, &probe, &options)
            }
            Work::Get(get) if may_split && get.oid_count() > 1 => {
                let split = Some(Rc::new(Split { since, answered: Cell::new(false) }));
                divide(get, |part| {
                    let job = Job::new(Work::Get(part), options.clone());
                    env.transport.submit(
                        agent,
                        Job { reports: request.job.reports, split: split.clone(), ..job },
                    );
                });
            }
            _ => {
                let failure = env.transport.give_up(env.now, &request);
                self.handle_failure(env, agent, (request.job.request, &options), &failure);
            }
        }
    }

    pub fn handle_failure(
        &mut self,
        env: &mut Env<'_>,
        agent: AgentId,
        (work, options): (Work, &RequestOptions),
        failure: &Failure,
    ) {
        if failure.reason != "timeout" || failure.advice.is_some() {
            let advice =
                failure.advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default();
            let message = format!("cannot be polled: {}{advice}", failure.reason);
            self.polls.reporter.warn(env.now, env.name_of(agent), failure.reason, &message);
        }
        let wants = match work {
            Work::Get(get) => get.into_wanted(),
            Work::Routine(poll, routine) => wants_of(&routine, poll),
            Work::Query(query) => return query.fail(failure),
            Work::Probe(probe) => return probing::fail(&mut self.polls, env, &probe, failure),
            Work::Walk(shared) => return self.walker(env, agent, shared).abandon(options, failure),
        };
        for Want { poll, role, .. } in wants {
            match role {
                Role::Presence(at) => {
                    probing::doubt(&mut self.polls, poll, at as usize..at as usize + 1, failure)
                }
                _ => self.polls.fail(env, poll, failure),
            }
            self.polls.settle(env, poll, 1);
        }
    }
}

/// One part for each monitor or, of one monitor's variables, two halves.
fn divide(get: Get<Want>, mut send: impl FnMut(Get<Want>)) {
    let (count, mut wants) = (get.oid_count(), get.into_wanted());
    let is_mixed = wants.windows(2).any(|pair| pair[0].poll != pair[1].poll);
    let most = if is_mixed { count } else { count.div_ceil(2) };
    while let Some(poll) = wants.first().map(|want| want.poll) {
        let own = wants.extract_if(.., |want| want.poll == poll).collect();
        Get::pack(own, most, false, &mut send);
    }
}
