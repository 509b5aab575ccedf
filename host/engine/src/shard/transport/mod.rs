//! Sends requests within each agent's limits, sends them again, and matches replies to them.
//!
//! It knows of a request only how to write it, and gives it back with its answer or its failure.

mod health;
mod link;
mod pending;
mod receiving;
mod request;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::hint::black_box;
use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashSet;
use trapline_config::{Agent, Name};
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now};
use trapline_snmp::Capacity;
use trapline_snmp::usm::{Keys, Session, User};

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
