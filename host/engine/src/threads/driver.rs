//! The loop of a shard's thread: it reads, lets the shard work, sends, and waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use trapline_model::time::{Micros, Now, duration};

use super::clock::Clock;
use super::key_worker::KeyWorker;
use super::turns::{HELD_UP, Load, READS_PER_TURN, late_arrivals, read_socket};
use super::worker::{Order, Report};
use crate::net::{Inbox, Socket, Waiter};
use crate::{Commons, SessionKeys, Shard, Traps};

/// Short, since each step of a walk waits for it.
const MOST_GATHERING: Duration = Duration::from_millis(2);

pub struct Driver {
    pub sockets: Arc<[Option<Socket>; 2]>,
    /// Until it has, a socket is not worth a system call at each turn.
    pub has_sent: [bool; 2],
    /// Whatever is in the sockets came after this time.
    pub emptied_at: Micros,
    /// Only while replies may have waited long, since it makes each dearer to read.
    pub reports_arrivals: bool,
    pub waiter: Waiter,
    pub orders: Receiver<Order>,
    pub traps: Receiver<Traps>,
    pub waiting_bytes: Arc<AtomicUsize>,
    pub report: Arc<Report>,
    pub key_worker: KeyWorker<SessionKeys>,
    pub commons: Arc<Commons>,
    pub clock: Clock,
}

impl Driver {
    pub fn run(mut self, mut shard: Shard) {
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
        shard.set_behind(may_be_late);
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
        self.report.publish(shard.status());
    }
}
