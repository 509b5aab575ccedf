//! The thread that reads traps. It does little else, so a busy shard costs no datagram.
//!
//! The kernel diverts a sender that floods to a flood socket, which is read last, and only while the shards
//! have room. What the host cannot take is then lost from that buffer alone, and costs it nothing.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mio::Waker;
use parking_lot::Mutex;
use trapline_model::ledger::Stage;
use trapline_model::time::Micros;
use trapline_snmp::usm::LocalEngine;

use super::key_worker::KeyWorker;
use super::shared::Shared;
use super::turns::{HELD_UP, Load, READS_PER_TURN, late_arrivals, read_socket};
use super::worker::Worker;
use crate::floods::Floods;
use crate::net::{Inbox, Outbox, Path, Socket, Waiter};
use crate::{Directory, Intake, KeyOrder, MadeKeys, Origin, Refusals, Responder, Strangers};

/// How long to go on emptying the sockets after being told to stop, should a flood keep them full.
const LAST_READS: Duration = Duration::from_millis(500);
const MOST_GATHERING: Duration = Duration::from_millis(5);
/// After so many datagrams, more gather for longer. Each round of them finds the shard's and the
/// output's memory gone from the cache, and a larger round shares that cost.
const BUSY_DATAGRAMS: usize = 128;
const MOST_BUSY_GATHERING: Duration = Duration::from_millis(10);

pub struct Listener {
    pub strangers: Strangers,
    pub refusals: Refusals,
    state: Arc<State>,
    waker: Arc<Waker>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct State {
    sockets: Vec<Arc<Socket>>,
    /// For those of the sockets that could have one.
    flood_sockets: Vec<Arc<Socket>>,
    counters: Mutex<Stage>,
    /// Until there is a configuration, traps wait in the kernel.
    reading: AtomicBool,
    stopping: AtomicBool,
}

impl Responder for Socket {
    /// If there is no room, the sender will ask again.
    fn respond(&self, path: Path, datagram: &[u8]) {
        let mut outbox = Outbox::default();
        outbox.push(path, |out| out.extend_from_slice(datagram));
        self.send(&mut outbox);
    }
}

/// What the thread has to itself.
struct Reader {
    state: Arc<State>,
    shared: Arc<Shared>,
    intake: Intake,
    inbox: Inbox,
    read_since_sleep: usize,
    /// Whatever is in the sockets came after this time.
    emptied_at: Micros,
    /// Only while datagrams may have waited long, since it makes each dearer to read.
    reports_arrivals: bool,
    floods: Floods,
    key_worker: KeyWorker<KeyOrder>,
    made_keys: Receiver<MadeKeys>,
}

impl Listener {
    pub fn start(
        sockets: Vec<Socket>,
        engine: LocalEngine,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        let without = |error: &io::Error| {
            tracing::warn!("a flood of traps can crowd out others here: {error}")
        };
        let flood_sockets: Vec<_> = sockets
            .iter()
            .flat_map(|socket| socket.open_flood_socket().inspect_err(without))
            .collect();
        // An inform must be acknowledged from the address that it came to.
        sockets.iter().chain(&flood_sockets).try_for_each(Socket::report_destinations)?;
        sockets.iter().chain(&flood_sockets).try_for_each(|socket| socket.report_arrivals(true))?;
        let waiter = Waiter::new(sockets.iter().chain(&flood_sockets))?;
        let waker = waiter.waker()?;
        let ((back, made_keys), wake) = (sync_channel(READS_PER_TURN), waker.clone());
        let key_worker = KeyWorker::start(move |order: KeyOrder| {
            if back.send(order.make()).is_ok() {
                let _ = wake.wake();
            }
        })?;
        let intake = Intake::new(shared.workers.len(), engine, shared.clock.steady());
        let [sockets, flood_sockets] =
            [sockets, flood_sockets].map(|all| all.into_iter().map(Arc::new).collect());
        let counters = Mutex::new(intake.counters());
        let state = Arc::new(State {
            sockets,
            flood_sockets,
            counters,
            reading: false.into(),
            stopping: false.into(),
        });
        let (strangers, refusals) = (intake.strangers.clone(), intake.refusals.clone());
        let reader = Reader {
            state: state.clone(),
            emptied_at: shared.clock.steady(),
            reports_arrivals: true,
            shared,
            intake,
            inbox: Inbox::default(),
            read_since_sleep: 0,
            floods: Floods::default(),
            key_worker,
            made_keys,
        };
        let thread =
            std::thread::Builder::new().name("traps".into()).spawn(move || reader.run(waiter))?;
        Ok(Self { strangers, refusals, state, waker, thread: Mutex::new(Some(thread)) })
    }

    pub fn begin_reading(&self) {
        if !self.state.reading.swap(true, Relaxed) {
            let _ = self.waker.wake();
        }
    }

    pub fn counters(&self) -> Stage {
        let mut counters = self.state.counters.lock().clone();
        let drops =
            |all: &[Arc<Socket>]| all.iter().map(|socket| u64::from(socket.kernel_drops())).sum();
        counters.add_unread("socket-buffer-full", drops(&self.state.sockets));
        counters.add_unread("sender-flood", drops(&self.state.flood_sockets));
        counters
    }

    pub fn stop(&self) {
        self.state.stopping.store(true, Relaxed);
        let _ = self.waker.wake();
        self.thread.lock().take().map(JoinHandle::join);
    }
}

impl Reader {
    fn run(mut self, mut waiter: Waiter) {
        let [gathering, busy_gathering] = [MOST_GATHERING, MOST_BUSY_GATHERING].map(|most| {
            let times = self.state.sockets.iter().map(|socket| socket.gathering_time(most));
            times.min().unwrap_or_default()
        });
        while !self.state.stopping.load(Relaxed) {
            match self.turn() {
                Load::More => {}
                Load::Some => {
                    let is_busy = std::mem::take(&mut self.read_since_sleep) >= BUSY_DATAGRAMS;
                    std::thread::sleep(if is_busy { busy_gathering } else { gathering });
                }
                Load::Nothing => drop(waiter.wait(None)),
            }
        }
        let began = Instant::now();
        while self.turn() > Load::Nothing && began.elapsed() < LAST_READS {}
    }

    fn turn(&mut self) -> Load {
        let (state, mut load) = (self.state.clone(), Load::Nothing);
        for keys in self.made_keys.try_iter().take(READS_PER_TURN) {
            self.intake.handle_keys(keys, &self.shared.directory.read());
            load = Load::Some;
        }
        if state.reading.load(Relaxed) {
            let began = self.shared.clock.steady();
            let may_be_late = began - self.emptied_at > HELD_UP;
            if std::mem::replace(&mut self.reports_arrivals, may_be_late) != may_be_late {
                let all = state.sockets.iter().chain(&state.flood_sockets);
                all.for_each(|socket| drop(socket.report_arrivals(may_be_late)));
            }
            load = load.max(self.read(&state.sockets));
            if load < Load::More {
                load = load.max(self.read_flood_sockets(&state.flood_sockets));
            }
            if load < Load::More {
                self.emptied_at = began;
            }
        }
        if let Some(flooders) = self.floods.news() {
            // One that has no flood socket refuses, and is read as before.
            state.sockets.iter().for_each(|socket| drop(socket.divert(&flooders)));
        }
        if load > Load::Nothing {
            self.key_worker.take_from(&mut self.intake.key_orders);
            hand_over(&mut self.intake, &self.shared, &self.shared.directory.read());
            *state.counters.lock() = self.intake.counters();
        }
        load
    }

    fn read_flood_sockets(&mut self, flood_sockets: &[Arc<Socket>]) -> Load {
        let has_room = self.shared.workers.iter().all(Worker::has_room_for_floods);
        if !has_room && !self.state.stopping.load(Relaxed) {
            return Load::Some;
        }
        let load = self.read(flood_sockets);
        if load == Load::Nothing {
            self.floods.forgive(self.shared.clock.steady());
        }
        load
    }

    fn read(&mut self, sockets: &[Arc<Socket>]) -> Load {
        let Self { shared, intake, inbox, floods, read_since_sleep, emptied_at, .. } = self;
        let (mut load, began) = (Load::Nothing, shared.clock.steady());
        for socket in sockets {
            let responder: Arc<dyn Responder> = socket.clone();
            load = load.max(read_socket(socket, inbox, |inbox| {
                let (now, directory) = (shared.clock.glance(), shared.directory.read());
                let mut arrivals = late_arrivals(inbox, now, *emptied_at, began);
                for (path, datagram) in inbox.iter() {
                    let time = arrivals.as_mut().and_then(Iterator::next).unwrap_or(now.steady);
                    *read_since_sleep += 1;
                    floods.note(now.steady, path.remote.ip());
                    intake.handle_datagram(
                        Origin { time, path, responder: &responder },
                        datagram,
                        &directory,
                    );
                    if intake.is_full() {
                        hand_over(intake, shared, &directory);
                    }
                }
            }));
        }
        load
    }
}

fn hand_over(intake: &mut Intake, shared: &Shared, directory: &Directory) {
    intake.forward(directory);
    intake.hand_over(|shard, traps| shared.workers[shard].offer_traps(traps));
}
