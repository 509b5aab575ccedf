//! One worker's agents. A shard only carries what each of its parts gives to the next.
//!
//! Give it what has happened through the `handle_*` methods, call [`Shard::advance`], send what is
//! in its outboxes, and call again by [`Shard::deadline`].

mod asking;
mod columns;
mod failure;
mod ids;
mod inspect;
mod interner;
mod inventory;
mod latest;
mod messages;
mod pipeline;
mod poller;
mod query;
mod reconfigure;
mod reporter;
mod scheduler;
#[cfg(test)]
mod testing;
mod transport;
mod traps;
mod values;

use std::net::SocketAddr;
use std::sync::Arc;

use smallvec::SmallVec;
use trapline_config::Agent;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Sink, Subscription};

pub use self::columns::ValueColumns;
pub use self::failure::Failure;
use self::ids::AgentId;
use self::inspect::Inspection;
pub use self::inspect::{Condition, Examination, Monitoring, PollSummary, ProfileInUse, Vitals};
use self::inventory::Inventory;
pub use self::latest::LatestValue;
pub use self::pipeline::{FilterReplay, ReplayOutcome, ScrapePart};
use self::pipeline::{Pipeline, Scraping};
use self::poller::{Env, Poller, Signal, Work};
pub use self::query::{Answers, Query};
use self::reconfigure::Reconfiguration;
use self::reporter::Reporter;
use self::scheduler::{Pressure, Scheduler};
pub use self::transport::SessionKeys;
use self::transport::{Transport, TransportEvent};
use self::traps::TrapMatcher;
use crate::arrivals::Traps;
use crate::commons::Commons;
use crate::net::{BATCH, Outbox};
use crate::plan::Update;
use crate::share::Share;
use crate::status::Status;

/// Agents looked at in one turn, since not each leads to a request.
const AGENTS_PER_TURN: usize = 1024;

pub struct Shard {
    sink: Arc<dyn Sink>,
    commons: Arc<Commons>,
    inventory: Inventory,
    scheduler: Scheduler,
    poller: Poller,
    transport: Transport<Work>,
    traps: TrapMatcher,
    pipeline: Pipeline,
    is_behind: bool,
}

impl Shard {
    pub fn new(sink: Arc<dyn Sink>, commons: Arc<Commons>) -> Self {
        let reporter = || Reporter::new(sink.clone());
        Self {
            inventory: Inventory::default(),
            scheduler: Scheduler::new(reporter()),
            poller: Poller::new(reporter()),
            transport: Transport::new(commons.clone(), reporter()),
            traps: TrapMatcher::new(reporter()),
            pipeline: Pipeline::new(reporter()),
            is_behind: false,
            sink,
            commons,
        }
    }

    /// Lets polls wait a little for others, and share their wake-ups and system calls.
    pub fn gather_polls(&mut self) {
        self.scheduler.gathers_polls = true;
    }

    /// Whether its turns take so long that replies have to wait. First polls then begin slowly.
    pub fn set_behind(&mut self, is_behind: bool) {
        self.is_behind = is_behind;
    }

    pub fn handle_update(&mut self, now: Now, update: Update) {
        self.reconfigure(now, |parts| parts.update(update));
    }

    pub fn handle_share(&mut self, now: Now, share: Arc<Share>) {
        self.reconfigure(now, |parts| parts.set_share(share));
    }

    /// The outcome of looking up `host`, the name in this agent's address.
    pub fn handle_resolved(&mut self, now: Now, agent: &str, host: &str, addresses: &[SocketAddr]) {
        self.parts(now).set_addresses(agent, host, addresses);
    }

    /// Takes back one of the [`key_orders`](Self::key_orders), made.
    pub fn handle_keys(&mut self, keys: SessionKeys) {
        if let Some(id) = self.inventory.agent_id(&keys.agent) {
            self.transport.handle_keys(id, keys);
        }
    }

    pub fn handle_traps(&mut self, now: Now, traps: Traps) {
        let (Self { traps: matcher, inventory, pipeline, transport, .. }, mut news) =
            (&mut *self, Vec::new());
        matcher.handle_traps(now, inventory, pipeline, traps, |id, has_restarted| {
            let was_down = transport.note_trap(id);
            news.extend((has_restarted || was_down).then_some((id, has_restarted, was_down)));
        });
        let mut parts = self.parts(now);
        for (id, has_restarted, was_down) in news {
            has_restarted.then(|| parts.note_restart(id));
            was_down.then(|| parts.resume(id));
        }
        self.route(now);
    }

    /// A datagram has come to a socket that requests are sent from.
    pub fn handle_reply(&mut self, now: Now, source: SocketAddr, datagram: &[u8]) {
        self.handle_replies(now, [(source, datagram)].into_iter());
    }

    pub fn handle_replies<'a>(
        &mut self,
        now: Now,
        datagrams: impl Iterator<Item = (SocketAddr, &'a [u8])>,
    ) {
        let replies =
            Vec::from_iter(datagrams.map(|(source, one)| self.transport.read_reply(source, one)));
        self.prefetch(
            replies.iter().flatten().filter_map(|reply| self.transport.agent_of(reply)),
            true,
        );
        let Self { inventory, poller, transport, pipeline, .. } = self;
        for reply in replies {
            transport.handle_reply(now, reply, |transport, agent, job, pdu| {
                poller.handle_answer(
                    &mut Env { now, inventory, transport, pipeline },
                    agent,
                    job,
                    pdu,
                );
            });
        }
        self.route(now);
    }

    /// Does the work that is due, the most urgent first.
    pub fn advance(&mut self, now: Now) {
        let may_poll = self.commons.may_poll(now);
        while let Some(request) = may_poll.then(|| self.transport.poll_timeout(now)).flatten() {
            let (agent, mut parts) = (request.agent, self.parts(now));
            parts.poller.handle_timeout(&mut parts.env, request);
            self.transport.wake(agent);
        }
        self.pipeline.advance(now, &self.inventory);
        self.pipeline.publish(now, &self.inventory, may_poll);
        self.route(now);
        self.scheduler.advance(now, &self.inventory, may_poll);
        self.route(now);
        if may_poll {
            self.dispatch(now);
        }
    }

    /// The steady time by which [`advance`](Self::advance) must be called again.
    pub fn deadline(&mut self, now: Now) -> Micros {
        let polls = [
            self.scheduler.retry_deadline(),
            self.transport.deadline(),
            self.dispatch_deadline(now),
        ];
        let polls = polls.into_iter().filter(|_| self.commons.may_poll(now));
        let all =
            [self.scheduler.timer_deadline(now), self.pipeline.deadline()].into_iter().chain(polls);
        // Once a second at least, to notice that the wall clock was set.
        all.flatten().fold(now.steady + SECOND, Micros::min)
    }

    /// Whether requests are waiting for nothing but the next turn.
    pub fn has_backlog(&self, now: Now) -> bool {
        self.dispatch_deadline(now) == Some(now.steady) && self.commons.may_poll(now)
    }

    pub fn awaits_replies(&self) -> bool {
        self.transport.awaits_replies()
    }

    /// For IPv4 and for IPv6.
    pub fn outboxes(&mut self) -> &mut [Outbox; 2] {
        &mut self.transport.outboxes
    }

    /// For the caller to take, make, and give to [`handle_keys`](Self::handle_keys).
    pub fn key_orders(&mut self) -> &mut Vec<SessionKeys> {
        &mut self.transport.key_orders
    }

    pub fn count_send_errors(&mut self, count: u64) {
        self.transport.reporter.counters.polls.send_errors += count;
    }

    /// Sends on all that the filters hold. Nothing may be handled afterwards.
    pub fn close(&mut self, now: Now) {
        self.pipeline.close(now, &self.inventory);
    }

    pub fn status(&self) -> Status {
        let mut status = Status { workers: 1, ..self.transport.status() };
        for mut part in [
            self.traps.status(),
            self.pipeline.status(),
            self.poller.status(),
            self.scheduler.status(),
        ] {
            status.ledger.append(&mut part.ledger);
            status.merge(&part);
        }
        status.agents.paused = self.inventory.paused().len() as u64;
        status.agents.unknown =
            self.inventory.ours().saturating_sub(status.agents.up + status.agents.down);
        status
    }

    /// Some of the agents, and where to go on, if there are more. Begin at zero.
    pub fn survey(&self, now: Now, from: u32) -> (Vec<Vitals>, Option<u32>) {
        self.inspection(now).survey(from)
    }

    /// It has values only while it is [watched](Self::watch).
    pub fn examine(&self, now: Now, name: &str) -> Option<Examination> {
        self.inspection(now).examine(self.inventory.agent_id(name)?)
    }

    pub fn agent(&self, name: &str) -> Option<Arc<Agent>> {
        Some(self.inventory.agents.get(self.inventory.agent_id(name)?)?.config.clone())
    }

    /// The latest values that an output takes.
    pub fn scraping<'a>(&'a self, now: Now, subscription: &'a Subscription) -> Scraping<'a> {
        self.pipeline.scraping(now, &self.inventory, subscription)
    }

    fn inspection(&self, now: Now) -> Inspection<'_> {
        Inspection {
            now,
            inventory: &self.inventory,
            transport: &self.transport,
            poller: &self.poller,
            scheduler: &self.scheduler,
            pipeline: &self.pipeline,
        }
    }

    #[inline]
    fn parts(&mut self, now: Now) -> Reconfiguration<'_> {
        let Self { inventory, scheduler, poller, transport, traps, pipeline, .. } = self;
        Reconfiguration {
            env: Env { now, inventory, transport, pipeline },
            scheduler,
            poller,
            traps,
        }
    }

    fn reconfigure(&mut self, now: Now, change: impl FnOnce(&mut Reconfiguration<'_>)) {
        // So that the rings are up to date when agents join them.
        self.scheduler.run_timers(now, &self.inventory, self.commons.may_poll(now));
        self.route(now);
        change(&mut self.parts(now));
        self.route(now);
    }

    /// Carries what the parts want done to those that do it.
    #[inline]
    fn route(&mut self, now: Now) {
        let mut parts = self.parts(now);
        loop {
            if let Some(signal) = parts.poller.poll_signal() {
                match signal {
                    Signal::Ended(end) => parts.scheduler.handle_end(now, end),
                    Signal::Restarted(agent) => parts.identify_again(agent),
                    Signal::Identified(verdict) => parts.follow_verdict(*verdict),
                    Signal::NeedsIdentity(target) => {
                        parts.scheduler.identify(now, target, false);
                        if !parts.env.transport.is_resolving(target.agent) {
                            parts.poller.wake(target.agent);
                        }
                    }
                }
            } else if let Some(event) = parts.env.transport.poll_event() {
                match event {
                    TransportEvent::Returned(agent) => parts.resume(agent),
                    TransportEvent::Moved(agent) => parts.env.inventory.note_restart(agent),
                    TransportEvent::Failed(agent, job, failure) => parts.poller.handle_failure(
                        &mut parts.env,
                        agent,
                        (job.request, &job.options),
                        &failure,
                    ),
                }
            } else if let Some(event) = parts.env.pipeline.poll_event() {
                parts.scheduler.handle_event(now, parts.env.inventory, &event);
            } else if let Some(target) = parts.env.pipeline.poll_read_again(parts.env.inventory) {
                parts.scheduler.read_again(now, target);
            } else if let Some(target) = parts.scheduler.poll_skipped() {
                parts.poller.handle_skipped(&mut parts.env, target);
            } else {
                return;
            }
        }
    }

    /// Sends retries, then the next requests of polls that have begun, and then begins others.
    fn dispatch(&mut self, now: Now) {
        let is_congested = self.scheduler.waiting() > 0 && self.sink.congested();
        let (has_many_walks, is_behind) = (self.poller.has_many_walks(), self.is_behind);
        self.scheduler.set_pressure(Pressure { is_congested, has_many_walks, is_behind });
        self.transport.resend(now);
        for count in 0..AGENTS_PER_TURN {
            if self.transport.room_at(now) > now.steady {
                break;
            }
            if count % BATCH == 0 && !is_congested {
                self.prefetch(self.scheduler.upcoming().take(BATCH), false);
            }
            let agent = if let Some(agent) = self.transport.poll_ready() {
                agent
            } else if let Some(agent) = self.poller.poll_ready() {
                self.step(now, agent, true);
                agent
            } else if let Some(agent) = self.scheduler.poll_ready(now) {
                self.step(now, agent, false);
                agent
            } else {
                break;
            };
            self.transport.send(now, agent);
            if self.poller.has_signals() {
                self.route(now);
            }
        }
        self.route(now);
    }

    #[inline]
    fn step(&mut self, now: Now, agent: AgentId, only_awaited: bool) {
        let Reconfiguration { mut env, scheduler, poller, .. } = self.parts(now);
        for &target in
            env.inventory.targets(agent).iter().filter(|_| !env.transport.is_resolving(agent))
        {
            if let Some(start) = scheduler.poll_due(now, target, only_awaited) {
                poller.handle_start(now, env.inventory, start);
            }
        }
        poller.step(&mut env, agent);
    }

    fn dispatch_deadline(&self, now: Now) -> Option<Micros> {
        let has_begun = self.transport.has_ready() || self.poller.has_ready();
        let due = if has_begun { now.steady } else { self.scheduler.ready_deadline(now)? };
        Some(due.max(self.transport.room_at(now)))
    }

    /// After a wake-up the cache is cold, and serving an agent waits for one load after another.
    /// In loops of their own, the loads of many agents overlap.
    fn prefetch(&self, agents: impl Iterator<Item = AgentId>, has_replied: bool) {
        let agents: SmallVec<[AgentId; BATCH]> = agents.collect();
        self.transport.prefetch(agents.iter().copied());
        for &target in agents.iter().filter_map(|&agent| self.inventory.targets(agent).first()) {
            self.poller.prefetch(target);
        }
        if has_replied {
            self.inventory.prefetch(&agents);
            let first_targets =
                agents.iter().filter_map(|&agent| self.inventory.targets(agent).first());
            first_targets.for_each(|&target| self.pipeline.prefetch(target));
        }
    }
}
