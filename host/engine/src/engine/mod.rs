//! The running engine, as the rest of the host sees it.

mod apply;
mod node;
mod scrape;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use trapline_config::{Agent, Name};
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now};
use trapline_model::{Alert, Sink};
use trapline_snmp::usm::LocalEngine;

use crate::intake::RefusedTraps;
use crate::net::{BUFFER_BYTES, Socket};
use crate::threads::clock::Clock;
use crate::threads::listener::Listener;
use crate::threads::resolver::Resolver;
use crate::threads::shared::Shared;
use crate::threads::worker::{Order, Worker};
use crate::{Answers, Commons, Directory, Examination, Query, Shard, Status, Stranger, Vitals};

/// How long a status waits for a busy shard before it makes do with the shard's last.
const STATUS_PATIENCE: Duration = Duration::from_millis(50);

pub struct Settings {
    pub workers: usize,
    pub traps: Vec<SocketAddr>,
    /// Requests a second, for all agents together.
    pub throttle: Option<u32>,
    pub local_engine: LocalEngine,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen for traps on {address}: {source}")]
    Bind { address: SocketAddr, source: io::Error },
    #[error("cannot start the workers: {0}")]
    Workers(#[from] io::Error),
}

pub struct Engine {
    shared: Arc<Shared>,
    resolver: Arc<Resolver>,
    listener: Listener,
    trap_addresses: Vec<SocketAddr>,
    engine_id: String,
    capped_buffer: Option<usize>,
    commons: Arc<Commons>,
    /// Of the traps from [`take_traps`](Self::take_traps).
    taken: Mutex<Stage>,
}

impl Engine {
    /// Nothing is polled, and no trap is read, before the first [`apply`](Self::apply).
    pub fn bind(settings: Settings, sink: Arc<dyn Sink>) -> Result<Self, StartError> {
        let bind = |&address: &SocketAddr| {
            let dual_stack = !settings
                .traps
                .iter()
                .any(|other| other.is_ipv4() && other.port() == address.port());
            Socket::bind(address, dual_stack).map_err(|source| StartError::Bind { address, source })
        };
        let sockets = settings.traps.iter().map(bind).collect::<Result<Vec<_>, _>>()?;
        let trap_addresses = sockets.iter().map(Socket::local_address).collect::<Result<_, _>>()?;
        let capped_buffer = sockets.iter().find_map(Socket::capped_buffer);
        if let Some(given) = capped_buffer {
            tracing::warn!(
                "net.core.rmem_max caps each socket buffer at {} KiB, so a burst of traps or replies \
                can be lost; raise it with `sysctl -w net.core.rmem_max={BUFFER_BYTES}`, and restart",
                given >> 10
            );
        }
        let (commons, clock) = (Arc::new(Commons::new(settings.throttle)), Clock::start());
        let workers = (0..settings.workers.max(1))
            .map(|_| Worker::start(sink.clone(), commons.clone(), clock));
        let shared = Arc::new(Shared {
            workers: workers.collect::<Result<_, _>>()?,
            directory: RwLock::new(Directory::new(settings.workers)),
            clock,
            changing: Mutex::default(),
        });
        let engine_id = hex::encode(&settings.local_engine.id);
        Ok(Self {
            listener: Listener::start(sockets, settings.local_engine, shared.clone())?,
            shared,
            resolver: Arc::default(),
            trap_addresses,
            engine_id,
            capped_buffer,
            commons,
            taken: Mutex::new(Stage::new("forwarded", "")),
        })
    }

    pub fn clock(&self) -> Now {
        self.shared.clock.glance()
    }

    pub fn trap_addresses(&self) -> &[SocketAddr] {
        &self.trap_addresses
    }

    pub fn status(&self) -> Status {
        let (workers, asked) = (&self.shared.workers, Instant::now());
        workers.iter().for_each(Worker::ask_for_status);
        let mut status = Status { engine_id: self.engine_id.clone(), ..Status::default() };
        status.capped_socket_buffer_bytes = self.capped_buffer;
        workers.iter().for_each(|worker| status.merge(&worker.status(asked, STATUS_PATIENCE)));
        let traps = self.listener.counters();
        for stage in &mut status.ledger {
            match stage.stage {
                "replies" => stage.add_unread(
                    "socket-buffer-full",
                    workers.iter().map(Worker::kernel_drops).sum(),
                ),
                "trap-monitors" => {
                    stage.queued = workers
                        .iter()
                        .map(Worker::traps_given)
                        .sum::<u64>()
                        .saturating_sub(stage.came_in);
                    stage.came_in += stage.queued;
                }
                _ => {}
            }
        }
        if self.shared.directory.read().share.is_some() {
            status.ledger.insert(0, self.taken.lock().clone());
        }
        status.ledger.insert(0, traps);
        status
    }

    /// Calls `each` with every agent, in no order. The shards go on with their work meanwhile.
    pub fn survey(&self, mut each: impl FnMut(Vitals)) {
        for worker in &self.shared.workers {
            let mut next = Some(0);
            while let Some((agents, later)) =
                next.and_then(|from| worker.ask(move |shard, now| shard.survey(now, from)))
            {
                agents.into_iter().for_each(&mut each);
                next = later;
            }
        }
    }

    /// None unless there is such an agent.
    fn ask_about<T: Send + 'static>(
        &self,
        name: Name,
        question: impl FnOnce(&mut Shard, Now, &str) -> T + Send + 'static,
    ) -> Option<T> {
        let shard = self.shared.directory.read().shard_of(&name)?;
        self.shared.workers[shard].ask(move |shard, now| question(shard, now, &name))
    }

    pub fn examine(&self, name: Name) -> Option<Examination> {
        self.ask_about(name, |shard, now, name| shard.examine(now, name))?
    }

    /// As [`examine`](Self::examine), and has the agent's values kept for a while.
    pub fn watch(&self, name: Name) -> Option<Examination> {
        self.ask_about(name, |shard, now, name| {
            shard.watch(now, name);
            shard.examine(now, name)
        })?
    }

    /// Does not wait for the polls. Gives the steady time at which they fell due.
    pub fn poll_now(&self, name: Name, monitor: Option<Name>) -> Option<Micros> {
        self.ask_about(name, move |shard, now, name| {
            shard.poll_now(now, name, monitor.as_deref());
            now.steady
        })
    }

    /// None unless the agent is polled here.
    pub fn query(&self, name: Name, query: Query) -> Option<Receiver<Answers>> {
        self.ask_about(name, |shard, now, name| shard.query(now, name, query))?
    }

    /// Whichever node polls it.
    pub fn agent(&self, name: Name) -> Option<Arc<Agent>> {
        let shard = self.shared.directory.read().shard_of(&name)?;
        self.shared.workers[shard].ask(move |shard, _| shard.agent(&name))?
    }

    /// Whether a request that is no poll may go now, within what polls leave of the throttle.
    pub fn take_spare_turn(&self) -> bool {
        self.commons.throttle.take_spare(self.now())
    }

    /// Those that an agent's host name has been found to have.
    pub fn addresses_of(&self, host: &str) -> Vec<SocketAddr> {
        self.shared.directory.read().addresses(host).unwrap_or_default().into()
    }

    /// The senders of traps that are still no agent, the latest first, by the wall clock.
    pub fn strangers(&self) -> Vec<Stranger> {
        let (mut strangers, offset) =
            (self.listener.strangers.latest(), self.shared.clock.glance().offset);
        let directory = self.shared.directory.read();
        strangers.retain(|stranger| directory.sender((stranger.address, 0).into(), &[]).is_none());
        strangers.iter_mut().for_each(|stranger| stranger.last_seen += offset);
        strangers
    }

    /// Those of the last hour, by the wall clock.
    pub fn refused_traps(&self, agent: &Name) -> Option<RefusedTraps> {
        let now = self.shared.clock.glance();
        let mut refused = self.listener.refusals.of(now.steady, agent)?;
        refused.last_seen += now.offset;
        Some(refused)
    }

    /// About the agents whose traps have begun to be refused since the last call.
    pub fn refusal_alerts(&self) -> Vec<Alert> {
        self.listener.refusals.take_alerts()
    }

    /// Handles what has arrived, sends on what the filters hold, and ends the threads.
    pub fn stop(&self) {
        self.resolver.stop();
        self.listener.stop();
        self.shared.workers.iter().for_each(|worker| worker.order(Order::Stop));
        self.shared.workers.iter().for_each(Worker::join);
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
    }
}
