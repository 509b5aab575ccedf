//! The thread of one shard.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use mio::Waker;
use parking_lot::{Condvar, Mutex};
use trapline_config::Name;
use trapline_model::Sink;
use trapline_model::time::{Micros, Now, duration};

use super::clock::Clock;
use super::key_worker::KeyWorker;
use super::turns::{HELD_UP, Load, READS_PER_TURN, late_arrivals, read_socket};
use crate::net::{Inbox, Socket, Waiter};
use crate::{Commons, SessionKeys, Shard, Share, Status, Traps, Update};

/// Traps that may wait for a shard: some 200,000, or a quarter of a minute of a trickle.
const WAITING_BYTES: usize = 48 << 20;
const WAITING_CHUNKS: usize = 8_192;
const WAITING_ORDERS: usize = 64;
/// Short, since each step of a walk waits for it.
const MOST_GATHERING: Duration = Duration::from_millis(2);

type Question = Box<dyn FnOnce(&mut Shard, Now) + Send>;

pub enum Order {
    /// Answers once it is in effect.
    Update(Update, SyncSender<()>),
    Share(Arc<Share>, SyncSender<()>),
    Resolved {
        agents: Vec<Name>,
        host: Box<str>,
        addresses: Arc<[SocketAddr]>,
    },
    Keys(SessionKeys),
    Ask(Question),
    /// Publish the status.
    Report,
    Stop,
}

/// How other threads reach a shard.
pub struct Worker {
    orders: SyncSender<Order>,
    traps: SyncSender<Traps>,
    traps_given: AtomicU64,
    waiting_bytes: Arc<AtomicUsize>,
    /// For a shard that is idle, and for one that lets datagrams gather.
    waker: Arc<Waker>,
    gatherer: Thread,
    report: Arc<Report>,
    sockets: Arc<[Option<Socket>; 2]>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Report {
    /// With the time at which it was taken.
    latest: Mutex<(Status, Option<Instant>)>,
    renewed: Condvar,
}

impl Worker {
    pub fn start(sink: Arc<dyn Sink>, commons: Arc<Commons>, clock: Clock) -> io::Result<Self> {
        // On a machine with no IPv6, such agents fail one by one.
        let v6 = Socket::bind((Ipv6Addr::UNSPECIFIED, 0).into(), false).ok();
        let sockets = Arc::new([Some(Socket::bind((Ipv4Addr::UNSPECIFIED, 0).into(), false)?), v6]);
        sockets.iter().flatten().try_for_each(|socket| socket.report_arrivals(true))?;
        let waiter = Waiter::new(sockets.iter().flatten())?;
        let waker = waiter.waker()?;
        let ((orders, order_queue), (traps, trap_queue)) =
            (sync_channel(WAITING_ORDERS), sync_channel(WAITING_CHUNKS));
        let report = Arc::new(Report::default());
        let (back, wake) = (orders.clone(), waker.clone());
        let key_worker = KeyWorker::start(move |order: SessionKeys| {
            if back.send(Order::Keys(order.make())).is_ok() {
                let _ = wake.wake();
            }
        })?;
        let waiting_bytes = Arc::new(AtomicUsize::new(0));
        let driver = Driver {
            waiting_bytes: waiting_bytes.clone(),
            sockets: sockets.clone(),
            has_sent: [false; 2],
            emptied_at: clock.steady(),
            reports_arrivals: true,
            waiter,
            orders: order_queue,
            traps: trap_queue,
            report: report.clone(),
            key_worker,
            commons: commons.clone(),
            clock,
        };
        let thread = std::thread::Builder::new()
            .name("shard".into())
            .spawn(move || driver.run(Shard::new(sink, commons)))?;
        Ok(Self {
            orders,
            traps,
            traps_given: 0.into(),
            waiting_bytes,
            waker,
            gatherer: thread.thread().clone(),
            report,
            sockets,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// Waits for room. A shard that has stopped ignores it.
    pub fn order(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            let _ = self.waker.wake();
            self.gatherer.unpark();
        }
    }

    /// Waits for the answer. None from a shard that has stopped.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Shard, Now) -> T + Send + 'static,
    ) -> Option<T> {
        let (back, answer) = sync_channel(1);
        self.order(Order::Ask(Box::new(move |shard, now| drop(back.send(question(shard, now))))));
        answer.recv().ok()
    }

    pub fn offer_traps(&self, traps: Traps) -> bool {
        let (count, bytes) = (traps.len() as u64, traps.size());
        let has_room = self.waiting_bytes.fetch_add(bytes, Relaxed) < WAITING_BYTES;
        let is_taken = has_room && self.traps.try_send(traps).is_ok();
        self.waiting_bytes.fetch_sub(if is_taken { 0 } else { bytes }, Relaxed);
        if is_taken {
            self.traps_given.fetch_add(count, Relaxed);
            let _ = self.waker.wake();
        }
        is_taken
    }

    /// The rest of the queue is kept for senders that do not flood.
    pub fn has_room_for_floods(&self) -> bool {
        self.waiting_bytes.load(Relaxed) < WAITING_BYTES / 2
    }

    pub fn traps_given(&self) -> u64 {
        self.traps_given.load(Relaxed)
    }

    pub fn ask_for_status(&self) {
        if self.orders.try_send(Order::Report).is_ok() {
            let _ = self.waker.wake();
        }
    }

    /// The status as of `asked` or, from a shard that is busy past `patience`, an earlier one.
    pub fn status(&self, asked: Instant, patience: Duration) -> Status {
        let mut latest = self.report.latest.lock();
        self.report.renewed.wait_while_until(
            &mut latest,
            |(_, taken)| *taken < Some(asked),
            asked + patience,
        );
        latest.0.clone()
    }

    pub fn kernel_drops(&self) -> u64 {
        self.sockets.iter().flatten().map(|socket| u64::from(socket.kernel_drops())).sum()
    }

    pub fn join(&self) {
        self.thread.lock().take().map(JoinHandle::join);
    }
}

struct Driver {
    sockets: Arc<[Option<Socket>; 2]>,
    /// Until it has, a socket is not worth a system call at each turn.
    has_sent: [bool; 2],
    /// Whatever is in the sockets came after this time.
    emptied_at: Micros,
    /// Only while replies may have waited long, since it makes each dearer to read.
    reports_arrivals: bool,
    waiter: Waiter,
    orders: Receiver<Order>,
    traps: Receiver<Traps>,
    waiting_bytes: Arc<AtomicUsize>,
    report: Arc<Report>,
    key_worker: KeyWorker<SessionKeys>,
    commons: Arc<Commons>,
    clock: Clock,
}

impl Driver {
    fn run(mut self, mut shard: Shard) {
        let mut inbox = Inbox::default();
        let gathering = self
            .sockets
            .iter()
            .flatten()
            .map(|socket| socket.gathering_time(MOST_GATHERING))
            .min()
            .unwrap_or_default();
        shard.gather_polls();
        loop {
            let mut load = self.read_replies(&mut shard, &mut inbox);
            if load == Load::Some && !shard.awaits_replies() {
                load = Load::Nothing;
            }
            // Traps have gathered already.
            if self.take_traps(&mut shard) == Load::More {
                load = Load::More;
            }
            if let Ok(order) = self.orders.try_recv() {
                load = Load::More;
                if !self.obey(&mut shard, order) {
                    break;
                }
            }
            shard.advance(self.clock.now());
            self.key_worker.take_from(shard.key_orders());
            load = load.max(self.send(&mut shard));

            let now = self.clock.now();
            let idle = duration(shard.deadline(now) - now.steady);
            match load {
                Load::More => {}
                Load::Some if shard.has_backlog(now) => {}
                // Datagrams and timers gather meanwhile, and share the next turn's system calls.
                // Only an order ends that early.
                Load::Some => std::thread::park_timeout(gathering),
                Load::Nothing => drop(self.waiter.wait(Some(idle))),
            }
        }
        self.read_replies(&mut shard, &mut inbox);
        while self.take_traps(&mut shard) > Load::Nothing {}
        shard.close(self.clock.now());
        self.publish(&shard);
    }

    fn read_replies(&mut self, shard: &mut Shard, inbox: &mut Inbox) -> Load {
        let (mut load, began) = (Load::Nothing, self.clock.steady());
        let may_be_late = began - self.emptied_at > HELD_UP && shard.awaits_replies();
        if std::mem::replace(&mut self.reports_arrivals, may_be_late) != may_be_late {
            self.sockets
                .iter()
                .flatten()
                .for_each(|socket| drop(socket.report_arrivals(may_be_late)));
        }
        let used = self.sockets.iter().zip(self.has_sent).filter(|&(_, has_sent)| has_sent);
        for socket in used.filter_map(|(socket, _)| socket.as_ref()) {
            load = load.max(read_socket(socket, inbox, |inbox| {
                let now = self.clock.now();
                let datagrams = inbox.iter().map(|(path, datagram)| (path.peer(), datagram));
                let Some(arrivals) = late_arrivals(inbox, now, self.emptied_at, began) else {
                    return shard.handle_replies(now, datagrams);
                };
                for ((source, datagram), steady) in datagrams.zip(arrivals) {
                    shard.handle_reply(Now { steady, ..now }, source, datagram);
                }
            }));
        }
        if load < Load::More {
            self.emptied_at = began;
        }
        load
    }

    fn take_traps(&mut self, shard: &mut Shard) -> Load {
        let taken = self.traps.try_iter().take(READS_PER_TURN).map(|traps| {
            self.waiting_bytes.fetch_sub(traps.size(), Relaxed);
            shard.handle_traps(self.clock.now(), traps)
        });
        match taken.count() {
            0 => Load::Nothing,
            READS_PER_TURN => Load::More,
            _ => Load::Some,
        }
    }

    fn send(&mut self, shard: &mut Shard) -> Load {
        let (mut load, mut refused) = (Load::Nothing, 0);
        // The process may have been paused since these requests were made.
        let may_send = || self.commons.may_poll(self.clock.glance());
        let families = self.sockets.iter().zip(&mut self.has_sent).zip(shard.outboxes());
        for ((socket, has_sent), outbox) in families.filter(|(_, outbox)| !outbox.is_empty()) {
            (load, *has_sent) = (Load::Some, true);
            refused += socket
                .as_ref()
                .map_or(outbox.len() as u64, |socket| socket.send_while(outbox, may_send));
            if socket.is_none() || (!outbox.is_empty() && !may_send()) {
                outbox.clear();
            }
        }
        shard.count_send_errors(refused);
        load
    }

    /// False when it is time to stop.
    fn obey(&mut self, shard: &mut Shard, order: Order) -> bool {
        let now = self.clock.now();
        match order {
            Order::Update(update, done) => {
                shard.handle_update(now, update);
                let _ = done.try_send(());
            }
            Order::Share(share, done) => {
                self.send(shard);
                shard.handle_share(now, share);
                let _ = done.try_send(());
            }
            Order::Resolved { agents, host, addresses } => {
                agents
                    .iter()
                    .for_each(|agent| shard.handle_resolved(now, agent, &host, &addresses));
            }
            Order::Keys(keys) => shard.handle_keys(keys),
            Order::Ask(question) => question(shard, now),
            Order::Report => self.publish(shard),
            Order::Stop => return false,
        }
        true
    }

    fn publish(&self, shard: &Shard) {
        *self.report.latest.lock() = (shard.status(), Some(Instant::now()));
        self.report.renewed.notify_all();
    }
}
