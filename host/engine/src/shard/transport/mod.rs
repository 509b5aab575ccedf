//! Sends requests within each agent's limits, sends them again, and matches replies to them.
//!
//! It knows of a request only how to write it, and gives it back with its answer or its failure.

mod health;
mod link;
mod pending;
mod request;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::hint::black_box;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashSet;
use trapline_config::{Agent, Name};
use trapline_model::ledger::Stage;
use trapline_model::time::{MILLISECOND, Micros, Now};
use trapline_snmp::usm::{Keys, Refusal, Session, Step, User, V3Message};
use trapline_snmp::{Capacity, Malformed, Message, Pdu, PduType};

pub use self::health::Health;
use self::health::Healths;
use self::link::Endpoint;
pub use self::link::Link;
use self::pending::Pending;
pub use self::pending::PendingRequest;
pub use self::request::{Job, Request, RequestOptions, Split};
use crate::commons::Commons;
use crate::net::Outbox;
use crate::plan::Plan;
use crate::shard::failure::Failure;
use crate::shard::ids::{AgentId, AgentQueue, Dense};
use crate::shard::reporter::Reporter;
use crate::status::Status;

/// Requests in one turn. Their replies fit even the kernel's default socket buffer.
const SENDS_PER_TURN: usize = 128;
/// Discovery and setting the clock take two. A restart in between may take two more.
const MAX_REPORTS: u8 = 4;

pub struct Transport<R> {
    commons: Arc<Commons>,
    links: Dense<Option<Link<R>>>,
    healths: Healths,
    pending: Pending<R>,
    /// The keys of requests to send again.
    resends: VecDeque<i32>,
    /// Agents that may have a request to send.
    ready: AgentQueue,
    /// Empty. An idle agent keeps no room for jobs, and the next to need some takes this.
    spare_jobs: VecDeque<Job<R>>,
    events: VecDeque<TransportEvent<R>>,
    /// For IPv4 and for IPv6.
    pub outboxes: [Outbox; 2],
    /// For the caller to take, make, and give to [`handle_keys`](Self::handle_keys).
    pub key_orders: Vec<SessionKeys>,
    /// The v3 reply at hand, decrypted.
    plain: Vec<u8>,
    replies: Stage,
    pub reporter: Reporter,
}

pub enum TransportEvent<R> {
    /// The request was refused, or has nowhere to go.
    Failed(AgentId, Job<R>, Failure),
    /// An agent that was down has answered.
    Returned(AgentId),
    /// A silent agent is tried at another address, where another device may be.
    Moved(AgentId),
}

/// A datagram that may be a reply.
pub struct Reply<'a> {
    source: SocketAddr,
    /// Of the request that it would answer.
    key: i32,
    message: Message<'a>,
}

/// An agent's keys, which take milliseconds to make and so must be made on another thread.
pub struct SessionKeys {
    pub(crate) agent: Name,
    user: Arc<User>,
    engine_id: Box<[u8]>,
    keys: Option<Keys>,
}

impl SessionKeys {
    pub fn make(self) -> Self {
        Self { keys: Some(self.user.keys_for(&self.engine_id)), ..self }
    }
}

/// The agents.
impl<R: Request> Transport<R> {
    pub fn new(commons: Arc<Commons>, reporter: Reporter) -> Self {
        Self {
            commons,
            links: Dense::default(),
            healths: Healths::default(),
            pending: Pending::default(),
            resends: VecDeque::new(),
            ready: AgentQueue::default(),
            spare_jobs: VecDeque::new(),
            events: VecDeque::new(),
            outboxes: Default::default(),
            key_orders: Vec::new(),
            plain: Vec::new(),
            replies: Stage::new("replies", ""),
            reporter,
        }
    }

    #[inline]
    pub fn link(&self, id: AgentId) -> Option<&Link<R>> {
        self.links.get(id)?.as_ref()
    }

    #[inline]
    pub fn health(&self, id: AgentId) -> Health {
        self.healths.get(id)
    }

    /// Its first lookup has not ended.
    #[inline]
    pub fn is_resolving(&self, id: AgentId) -> bool {
        self.link(id).is_some_and(|link| link.endpoint == Endpoint::Resolving)
    }

    pub fn set_agent(&mut self, id: AgentId, name: &Name, config: &Arc<Agent>) {
        let link =
            self.links.entry(id).get_or_insert_with(|| Link::new(name.clone(), config.clone()));
        link.set_config(config.clone());
    }

    /// Whether it is another than before.
    pub fn set_credential(&mut self, id: AgentId, plan: &Plan) -> bool {
        let Some(link) = self.links.entry(id) else { return false };
        let name = &link.config.credential;
        let old = std::mem::replace(&mut link.credential, plan.credentials.get(name).cloned());
        if old != link.credential {
            link.session = plan.users.get(name).map(|user| Box::new(Session::new(user.clone())));
        }
        old != link.credential
    }

    /// Drops the requests of these agents, and all that is known of how they answer.
    pub fn forget(&mut self, ids: &HashSet<AgentId>) {
        self.pending.by_key.retain(|_, request| !ids.contains(&request.agent));
        for &id in ids {
            self.links.entry(id).iter_mut().for_each(Link::forget);
            self.healths.set(id, Health::Unknown);
        }
    }

    /// Call after [`forget`](Self::forget).
    pub fn remove_agent(&mut self, id: AgentId) {
        self.links.take(id);
    }

    /// None if nothing has changed. Else whether it had an address before.
    pub fn handle_resolved(&mut self, id: AgentId, host: &str, all: &[SocketAddr]) -> Option<bool> {
        let link = self.links.get_mut(id)?.as_mut()?;
        let had_address = link.endpoint.address().is_some();
        link.resolve(host, all).then_some(had_address)
    }

    /// The agent has another address, where another device may be.
    pub fn note_move(&mut self, id: AgentId) {
        let Some(link) = self.links.entry(id) else { return };
        link.session.iter_mut().for_each(|session| session.rediscover());
        (link.heard_at, link.round_trip) = (Micros::MIN, None);
        self.healths.set(id, Health::Unknown);
    }

    /// A trap shows that a silent agent is worth polling again, but not that polls will work.
    /// Whether it was silent.
    #[inline]
    pub fn note_trap(&mut self, id: AgentId) -> bool {
        self.health(id) == Health::Down && self.healths.set(id, Health::Unknown) == Health::Down
    }

    pub fn lower_capacity(&mut self, now: Now, id: AgentId, found: Capacity) {
        self.links.entry(id).iter_mut().for_each(|link| link.lower_capacity(now.steady, found));
    }

    /// Takes back one of `key_orders`, made.
    pub fn handle_keys(
        &mut self,
        id: AgentId,
        SessionKeys { user, engine_id, keys, .. }: SessionKeys,
    ) {
        let session = self.links.entry(id).as_mut().and_then(|link| link.session.as_mut());
        if let (Some(session), Some(keys)) =
            (session.filter(|one| Arc::ptr_eq(one.user(), &user)), keys)
        {
            session.set_keys(&engine_id, keys);
            self.wake(id);
        }
    }

    /// Brings their memory into the cache. In a loop of their own, these loads overlap.
    pub fn prefetch(&self, ids: impl Iterator<Item = AgentId> + Clone) {
        let links = || ids.clone().filter_map(|id| self.link(id));
        links().for_each(|link| {
            _ = black_box((link.jobs.len(), link.endpoint, link.heard_at, link.in_flight))
        });
        links().for_each(|link| _ = black_box((link.config.max_in_flight, link.config.charset)));
    }

    pub fn status(&self) -> Status {
        let mut status = self.reporter.counters.clone();
        (status.agents, status.ledger) = (self.healths.counts, vec![self.replies.clone()]);
        status.polls.in_flight = self.pending.by_key.len() as u64;
        status.polls.waiting = self.ready.len() as u64;
        status
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<TransportEvent<R>> {
        self.events.pop_front()
    }
}

/// Sending.
impl<R: Request> Transport<R> {
    /// It goes with the next [`send`](Self::send) for that agent.
    #[inline]
    pub fn submit(&mut self, id: AgentId, job: Job<R>) {
        let Some(link) = self.links.entry(id) else { return };
        if link.jobs.capacity() == 0 {
            link.jobs = std::mem::take(&mut self.spare_jobs);
        }
        link.jobs.push_back(job);
    }

    /// Has [`poll_ready`](Self::poll_ready) give this agent, if it has requests waiting.
    #[inline]
    pub fn wake(&mut self, id: AgentId) {
        if self.link(id).is_some_and(|link| !link.jobs.is_empty()) {
            self.ready.push(id);
        }
    }

    #[inline]
    pub fn poll_ready(&mut self) -> Option<AgentId> {
        self.ready.pop()
    }

    pub fn has_ready(&self) -> bool {
        !(self.ready.is_empty() && self.resends.is_empty())
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.outboxes.iter().map(Outbox::len).sum::<usize>() >= SENDS_PER_TURN
    }

    /// When the outboxes and the throttle next let a request go.
    #[inline]
    pub fn room_at(&self, now: Now) -> Micros {
        let earliest = now.steady + if self.is_full() { MILLISECOND } else { 0 };
        earliest.max(self.commons.throttle.ready_at())
    }

    /// Sends as many of an agent's waiting requests as its limit and the throttle allow.
    pub fn send(&mut self, now: Now, id: AgentId) {
        let Some(link) = self.links.entry(id) else { return };
        while link.in_flight < link.config.max_in_flight && !link.jobs.is_empty() {
            let address = match link.endpoint {
                Endpoint::At(address)
                    if !link.session.as_ref().is_some_and(|one| one.awaits_keys()) =>
                {
                    address
                }
                Endpoint::Unresolved => {
                    self.healths.set(id, Health::Down);
                    let fail = |job: Job<R>| TransportEvent::Failed(id, job, "unresolved".into());
                    self.events.extend(link.jobs.drain(..).map(fail));
                    break;
                }
                _ => return,
            };
            let Some(position) = link.next_job() else { return };
            let ids = self.pending.unused_id(address, &link.config);
            let Some((request_id, key)) = ids.filter(|_| self.commons.throttle.take(now.steady))
            else {
                return self.ready.push(id);
            };
            let Some(job) = link.jobs.remove(position) else { return };
            link.write(&mut self.outboxes, now.steady, request_id, &job);
            link.in_flight += 1;
            link.in_flight_in_contexts += u8::from(job.options.context.is_some());
            self.reporter.counters.polls.requests += 1;
            let request = PendingRequest {
                agent: id,
                retries_left: if job.split.is_some() { 0 } else { job.options.retries },
                job,
                rejected: None,
                request_id,
                first_sent: now.steady,
                expires: None,
            };
            self.pending.insert(now.steady, key, request);
        }
        if link.jobs.is_empty() && link.jobs.capacity() > 0 {
            self.spare_jobs = std::mem::take(&mut link.jobs);
        }
    }

    pub fn resend(&mut self, now: Now) {
        while !self.resends.is_empty() && !self.is_full() && self.commons.throttle.take(now.steady)
        {
            let Some(key) = self.resends.pop_front() else { return };
            let Some(request) = self.pending.by_key.remove(&key) else { continue };
            let Some(link) = self.links.entry(request.agent) else { continue };
            link.write(&mut self.outboxes, now.steady, request.request_id, &request.job);
            self.pending.insert(now.steady, key, request);
            self.reporter.counters.polls.requests += 1;
            self.reporter.counters.polls.retries += 1;
        }
    }

    pub fn awaits_replies(&self) -> bool {
        !self.pending.by_key.is_empty()
    }

    /// Of the next timeout.
    pub fn deadline(&mut self) -> Option<Micros> {
        self.pending.deadline()
    }

    /// A request that has used up its retries. The caller tries a smaller one, or calls
    /// [`give_up`](Self::give_up); and then [`wake`](Self::wake).
    pub fn poll_timeout(&mut self, now: Now) -> Option<PendingRequest<R>> {
        loop {
            let key = self.pending.pop_expired(now.steady)?;
            self.reporter.counters.polls.timeouts += 1;
            let Some(request) =
                self.pending.by_key.get_mut(&key).filter(|one| one.retries_left > 0)
            else {
                return self.finish(key);
            };
            (request.retries_left, request.expires) = (request.retries_left - 1, None);
            self.resends.push_back(key);
        }
    }

    /// False where something else than its size explains a timeout.
    pub fn may_be_too_large(&self, request: &PendingRequest<R>) -> bool {
        let session = self.link(request.agent).and_then(|link| link.session.as_ref());
        request.rejected.is_none() && !session.is_some_and(|session| session.is_discovering())
    }

    /// Whether a request that timed out is worth sending in parts.
    pub fn may_split(&self, request: &PendingRequest<R>) -> bool {
        let is_alive = self.health(request.agent) != Health::Down;
        self.may_be_too_large(request)
            && request.job.split.as_ref().map_or(is_alive, |split| split.answered.get())
    }

    /// Gives the likeliest cause. An agent that has not been heard meanwhile is down.
    pub fn give_up(&mut self, now: Now, request: &PendingRequest<R>) -> Failure {
        let (id, since, job) = (request.agent, request.since(), &request.job);
        let Some(link) = self.links.entry(id) else { return "timeout".into() };
        let explained = || link.explain_silence(job, self.healths.get(id) == Health::Up);
        let failure = request.rejected.as_deref().cloned().unwrap_or_else(explained);
        if link.heard_at < since {
            link.session.iter_mut().for_each(|session| session.rediscover());
            // One silent context does not make a silent agent.
            if job.options.context.is_none() {
                let has_moved = link.try_next_address(now.steady, since);
                self.events.extend(has_moved.then_some(TransportEvent::Moved(id)));
                self.healths.set(id, Health::Down);
            }
        }
        failure
    }

    #[inline]
    fn finish(&mut self, key: i32) -> Option<PendingRequest<R>> {
        let request = self.pending.by_key.remove(&key)?;
        let link = self.links.get_mut(request.agent)?.as_mut()?;
        link.in_flight -= 1;
        link.in_flight_in_contexts -= u8::from(request.job.options.context.is_some());
        Some(request)
    }
}

/// Receiving.
impl<R: Request> Transport<R> {
    #[inline]
    pub fn read_reply<'a>(
        &self,
        source: SocketAddr,
        datagram: &'a [u8],
    ) -> Result<Reply<'a>, Malformed> {
        let message = Message::read(datagram)?;
        let request_id = match &message {
            Message::Community(message) if message.pdu.header.kind == PduType::Response => {
                message.pdu.header.request_id
            }
            Message::Community(_) => return Err(Malformed::PduType),
            Message::V3(message) => message.envelope.id,
        };
        Ok(Reply { source, key: self.pending.key(request_id, source), message })
    }

    /// The one that it would be from.
    #[inline]
    pub fn agent_of(&self, reply: &Reply<'_>) -> Option<AgentId> {
        self.pending.by_key.get(&reply.key).map(|request| request.agent)
    }

    /// Calls `answered` if it is the answer to a request.
    #[inline]
    pub fn handle_reply(
        &mut self,
        now: Now,
        reply: Result<Reply<'_>, Malformed>,
        answered: impl FnOnce(&mut Self, AgentId, Job<R>, &Pdu<'_>),
    ) {
        self.replies.came_in += 1;
        match reply.map_err(Malformed::reason).and_then(|one| self.match_reply(now, one, answered))
        {
            Ok(true) => self.replies.went_on += 1,
            Ok(false) => self.replies.filtered += 1,
            Err(reason) => self.replies.dropped.add(reason, 1),
        }
    }

    /// False for a reply that nothing waits for: a second one after a retry, or one that is too late.
    #[inline]
    fn match_reply(
        &mut self,
        now: Now,
        Reply { source, key, message }: Reply<'_>,
        answered: impl FnOnce(&mut Self, AgentId, Job<R>, &Pdu<'_>),
    ) -> Result<bool, &'static str> {
        let request = self.pending.by_key.get_mut(&key).filter(|one| !one.is_overdue(now.steady));
        let Some(request) = request else { return Ok(false) };
        let (id, Some(link)) = (request.agent, self.links.entry(request.agent)) else {
            return Ok(false);
        };
        let is_source =
            |asked: SocketAddr| (asked.ip(), asked.port()) == (source.ip(), source.port());
        if !link.endpoint.address().is_some_and(is_source) && !link.config.any_source {
            let advice =
                format!("the reply came from {source}; set any-source on the agent to accept that");
            let failure = Failure { reason: "wrong-source", advice: Some(advice.into()) };
            request.rejected = Some(Box::new(failure));
            return Err("wrong-source");
        }
        let (is_v3, mut plain) = (link.session.is_some(), std::mem::take(&mut self.plain));
        let answer = match (&message, is_v3) {
            (Message::Community(message), false) => Ok(Some(message.pdu)),
            (Message::V3(message), true) => self.follow_v3(now, id, key, message, &mut plain),
            _ => Err("wrong-version"),
        };
        let outcome = answer.map(|answer| {
            if let Some((pdu, job)) =
                answer.and_then(|pdu| Some((pdu, self.take_answer(now, key)?)))
            {
                answered(self, id, job, &pdu);
            }
            self.wake(id);
            true
        });
        self.plain = plain;
        outcome
    }

    /// None for a report, which is followed here.
    fn follow_v3<'a>(
        &mut self,
        now: Now,
        id: AgentId,
        key: i32,
        message: &V3Message<'a>,
        plain: &'a mut Vec<u8>,
    ) -> Result<Option<Pdu<'a>>, &'static str> {
        let Some(link) = self.links.entry(id) else { return Ok(None) };
        let Some(session) = &mut link.session else { return Ok(None) };
        let new_engine = session.engine_id() != message.envelope.engine_id;
        let step = session.handle_reply(now.steady, message, plain);
        if new_engine && matches!(step, Step::Again(_)) {
            let (agent, engine_id) = (link.name.clone(), Box::<[u8]>::from(session.engine_id()));
            if let Some(twin) =
                self.commons.claim_engine_id(&engine_id, &agent, link.endpoint.address())
            {
                let message = format!("it has the engine id of agent {twin}; both are polled");
                self.reporter.note_oddity(now, &agent, "shared-engine-id", &message);
            }
            let order = SessionKeys { agent, user: session.user().clone(), engine_id, keys: None };
            self.key_orders.extend(session.awaits_keys().then_some(order));
        }
        let (refusal, may_repeat) = match step {
            Step::Answer(pdu) => return Ok(Some(pdu)),
            Step::Ignored(refusal) => {
                let rejected = Some(Box::new(link.explain_refusal(refusal)));
                self.pending.by_key.entry(key).and_modify(|request| request.rejected = rejected);
                return Err(refusal.reason());
            }
            Step::Again(refusal) => (refusal, true),
            Step::Refused(refusal) => (refusal, false),
        };
        let (Some(PendingRequest { job, .. }), Some(link)) =
            (self.finish(key), self.links.entry(id))
        else {
            return Ok(None);
        };
        if may_repeat && job.reports < MAX_REPORTS {
            link.jobs.push_front(Job { reports: job.reports + 1, ..job });
        } else {
            if refusal != Refusal::UnknownContext {
                self.healths.set(id, Health::Down);
            }
            self.events.push_back(TransportEvent::Failed(id, job, link.explain_refusal(refusal)));
        }
        Ok(None)
    }

    #[inline]
    fn take_answer(&mut self, now: Now, key: i32) -> Option<Job<R>> {
        let request = self.finish(key)?;
        let link = self.links.get_mut(request.agent)?.as_mut()?;
        link.heard_at = now.steady;
        if let Some(time) = request.round_trip(now.steady) {
            link.round_trip = NonZeroU32::new(time.clamp(1, u32::MAX.into()) as u32);
            self.reporter.counters.round_trips.record(time);
        }
        if self.healths.set(request.agent, Health::Up) == Health::Down {
            self.events.push_back(TransportEvent::Returned(request.agent));
        }
        request.job.split.iter().for_each(|split| split.answered.set(true));
        Some(request.job)
    }
}
