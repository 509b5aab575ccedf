//! One worker's agents, with their timers, requests, filters and events.
//!
//! Give a shard what has happened through the `handle_*` methods, call [`Shard::advance`], send
//! what is in its outboxes, and call again by [`Shard::deadline`].

mod address;
mod agent;
mod attach;
mod copies;
mod dispatch;
mod events;
mod filter;
mod filtering;
mod inspect;
mod latest;
mod monitor;
mod objects;
mod outcomes;
mod owning;
mod packing;
mod placing;
mod polling;
mod reading;
mod reconfigure;
mod rehearsal;
mod replies;
mod requests;
mod resuming;
mod routine;
mod rows;
mod stamp;
mod stream;
mod table;
mod target;
mod timeouts;
mod traps;
mod uptime;
mod verdicts;
mod walking;
mod warming;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use trapline_model::config::Name;
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Alert, Sink};

use self::agent::{AgentState, Health};
use self::copies::Copies;
use self::dispatch::Ready;
pub use self::inspect::{Condition, Examination, LatestValue, Monitoring, Vitals};
use self::latest::Latest;
use self::monitor::{PollMonitor, TrapListener};
use self::objects::Objects;
pub use self::outcomes::Failure;
use self::reading::Reader;
pub use self::rehearsal::{Performance, Rehearsal};
pub use self::replies::SessionKeys;
use self::requests::{Flights, Job};
use self::stream::Stream;
use crate::net::Outbox;
use crate::schedule::Ticker;
use crate::slab::Slab;
use crate::{Commons, Plan, Share, Status};

type AgentId = u32;
/// Of a monitor or a trap monitor, and of its stream.
type MonitorId = u32;
type TickerId = u32;

/// The least time between two alerts about one thing.
const ALERT_INTERVAL: Micros = 10 * SECOND;

pub struct Shard {
    sink: Arc<dyn Sink>,
    commons: Arc<Commons>,
    plan: Arc<Plan>,

    /// None outside a cluster.
    share: Option<Arc<Share>>,
    /// Agents whose group or zone has changed, with the revision that did so. Until every node has
    /// that, another may still be polling them.
    moving: HashMap<AgentId, u64>,
    copies: Copies,

    agents: Slab<AgentState>,
    agents_ours: u64,
    agent_ids: HashMap<Name, AgentId>,
    /// Only the agents that name a group.
    groups: HashMap<Name, BTreeSet<AgentId>>,

    streams: Slab<Stream>,
    stream_timers: BTreeSet<(Micros, MonitorId)>,
    monitors: HashMap<MonitorId, PollMonitor>,
    /// The monitors that list each agent by name, and those that list none.
    monitors_naming: HashMap<Name, Vec<MonitorId>>,
    monitors_selecting: Vec<MonitorId>,
    trap_listeners: Vec<TrapListener>,
    tickers: Slab<Ticker>,
    /// Whether polls may wait a little for others, and share their wake-ups and system calls.
    pub gathers_polls: bool,
    schedules_rest_until: Micros,
    ticker_ids: BTreeMap<Name, TickerId>,

    objects: Objects,
    ready: Ready,
    flights: Flights,
    /// Empty. An idle agent keeps no room for jobs, and the next to need some takes this.
    spare_jobs: VecDeque<Job>,
    /// When each poll that is owed is tried again. That of a removed target stays until it is due.
    debt_timers: BTreeSet<(Micros, AgentId, MonitorId)>,
    /// For IPv4 and for IPv6.
    pub outboxes: [Outbox; 2],
    /// Gives each poll a number, so that a reply to one that was cancelled is known.
    polls_begun: u32,
    /// For the caller to take, make, and give to [`handle_keys`](Self::handle_keys).
    pub key_orders: Vec<SessionKeys>,
    /// Has a clone for each reply that a walk holds.
    held_replies: Rc<()>,
    reader: Reader,
    /// The v3 reply at hand, decrypted.
    plain: Vec<u8>,

    latest: Latest,
    status: Status,
    reply_books: Stage,
    trap_books: Stage,
    alerted: HashMap<String, Micros>,
}

impl Shard {
    pub fn new(sink: Arc<dyn Sink>, commons: Arc<Commons>) -> Self {
        Self {
            sink,
            commons,
            plan: Arc::default(),
            share: None,
            moving: HashMap::default(),
            copies: Copies::default(),
            agents: Slab::default(),
            agents_ours: 0,
            agent_ids: HashMap::default(),
            groups: HashMap::default(),
            streams: Slab::default(),
            stream_timers: BTreeSet::new(),
            monitors: HashMap::default(),
            monitors_naming: HashMap::default(),
            monitors_selecting: Vec::new(),
            trap_listeners: Vec::new(),
            tickers: Slab::default(),
            gathers_polls: false,
            schedules_rest_until: Micros::MIN,
            ticker_ids: BTreeMap::new(),
            objects: Objects::default(),
            ready: Ready::default(),
            flights: Flights::default(),
            spare_jobs: VecDeque::new(),
            debt_timers: BTreeSet::new(),
            outboxes: Default::default(),
            polls_begun: 0,
            key_orders: Vec::new(),
            held_replies: Rc::default(),
            reader: Reader::default(),
            plain: Vec::new(),
            latest: Latest::default(),
            status: Status { workers: 1, ..Status::default() },
            reply_books: Stage::new("replies", ""),
            trap_books: Stage::new("trap-monitors", ""),
            alerted: HashMap::default(),
        }
    }

    /// Does the work that is due, the most urgent first.
    pub fn advance(&mut self, now: Now) {
        let may_poll = self.commons.may_poll(now);
        if may_poll {
            self.expire_requests(now);
        }
        self.run_stream_timers(now);
        if now.steady >= self.schedules_rest_until {
            self.run_schedules(now);
        }
        if may_poll {
            self.run_debt_timers(now);
            self.dispatch(now);
        }
    }

    /// The steady time by which [`advance`](Self::advance) must be called again.
    pub fn deadline(&mut self, now: Now) -> Micros {
        let schedules = self.tickers.iter().filter_map(|(_, ticker)| ticker.deadline()).min();
        let schedules = schedules.map(|time| time.max(self.schedules_rest_until));
        let streams = self.stream_timers.first().map(|&(time, _)| time);
        let debts = self.debt_timers.first().map(|&(time, ..)| time);
        // Once a second at least, to notice that the wall clock was set.
        let polls = [debts, self.flights.deadline(), self.dispatch_deadline(now)];
        [schedules, streams]
            .into_iter()
            .chain(polls.into_iter().filter(|_| self.commons.may_poll(now)))
            .flatten()
            .fold(now.steady + SECOND, Micros::min)
    }

    /// The outcome of looking up `host`, the name in this agent's address.
    pub fn handle_resolved(&mut self, now: Now, agent: &str, host: &str, address: Option<IpAddr>) {
        let Some(&id) = self.agent_ids.get(agent) else { return };
        let Some(agent) = self.agents.get_mut(id) else { return };
        let had_address = agent.endpoint.address().is_some();
        if agent.resolve(host, address) {
            if had_address {
                self.note_move(now, id);
            }
            self.resume_agent(now, id);
        }
    }

    /// Sends on all that the filters hold. Nothing may be handled afterwards.
    pub fn close(&mut self, now: Now) {
        for id in self.streams.ids() {
            self.close_stream(now, id);
        }
    }

    pub fn count_send_errors(&mut self, count: u64) {
        self.status.polls.send_errors += count;
    }

    pub fn status(&self) -> Status {
        let mut status = self.status.clone();
        status.agents.unknown =
            self.agents_ours.saturating_sub(status.agents.up + status.agents.down);
        status.polls.in_flight = self.flights.by_key.len() as u64;
        status.polls.waiting = self.ready.waiting() as u64;
        status.ledger = vec![self.reply_books.clone(), self.trap_books.clone()];
        status.ledger.extend(self.streams.iter().flat_map(|(_, stream)| stream.books()));
        status
    }

    fn set_health(&mut self, id: AgentId, health: Health) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        let counts = &mut self.status.agents;
        for (health, change) in [(std::mem::replace(&mut agent.health, health), -1), (health, 1)] {
            match health {
                Health::Up => counts.up = counts.up.saturating_add_signed(change),
                Health::Down => counts.down = counts.down.saturating_add_signed(change),
                Health::Unknown => {}
            }
        }
    }

    /// False if `subject` came up a moment ago.
    fn is_news(&mut self, now: Now, subject: String) -> bool {
        let is_news =
            self.alerted.get(&subject).is_none_or(|&then| now.steady >= then + ALERT_INTERVAL);
        if is_news {
            self.alerted.retain(|_, &mut then| now.steady < then + ALERT_INTERVAL);
            self.alerted.insert(subject, now.steady);
        }
        is_news
    }

    fn alert_rarely(&mut self, now: Now, subject: String, alert: Alert) {
        if self.is_news(now, subject) {
            self.sink.alert(alert);
        }
    }

    /// Names one agent now and then for each `kind` of trouble, however many have it.
    fn warn_rarely(&mut self, now: Now, id: AgentId, kind: &str, message: &str) {
        if let (true, Some(agent)) = (self.is_news(now, kind.into()), self.agents.get(id)) {
            tracing::warn!("agent {}: {message}", agent.name);
        }
    }

    fn note_oddity(&mut self, now: Now, id: AgentId, kind: &'static str, message: &str) {
        self.status.oddities.add(kind, 1);
        self.warn_rarely(now, id, kind, message);
    }
}
