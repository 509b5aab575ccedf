//! Starts the thread of one shard, and carries orders and traps to it.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use mio::Waker;
use parking_lot::{Condvar, Mutex};
use trapline_config::Name;
use trapline_model::Sink;
use trapline_model::time::Now;

use super::clock::Clock;
use super::driver::Driver;
use super::key_worker::KeyWorker;
use crate::net::{Socket, Waiter};
use crate::{Commons, SessionKeys, Shard, Share, Status, Traps, Update};

/// Traps that may wait for a shard: some 200,000, or a quarter of a minute of a trickle.
const WAITING_BYTES: usize = 48 << 20;
const WAITING_CHUNKS: usize = 8_192;
const WAITING_ORDERS: usize = 64;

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
pub struct Report {
    /// With the time at which it was taken.
    latest: Mutex<(Status, Option<Instant>)>,
    renewed: Condvar,
}

impl Report {
    pub fn publish(&self, status: Status) {
        *self.latest.lock() = (status, Some(Instant::now()));
        self.renewed.notify_all();
    }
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
