//! One output: its queue, and what its two threads and the rest of the host share.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex, MutexGuard};
use trapline_config::Queueing;
use trapline_model::time::{MILLISECOND, Micros, SECOND, duration};
use trapline_model::{AckToken, Alert, AlertLimiter, Batch, Sink};

use crate::clock::now;
use crate::disk::{Disk, Idle, nine_tenths};
use crate::forecast::Forecast;
use crate::queue::Queue;
use crate::spool::Spool;
use crate::transmitter::Transmitter;

/// Memory for records on their way to a sound disk, however small the share. A sync can take a
/// good part of a second.
const TRANSIT_BYTES: u64 = 32 << 20;
/// How long a closing output may go without delivering anything before it is given up.
const CLOSING_PATIENCE: Micros = 3 * SECOND;
/// How long it goes on at most.
const CLOSING_TIME: Micros = 3 * SECOND;
const CLOSING_TIME_WITHOUT_SPOOL: Micros = 30 * SECOND;
/// For an attempt that is under way then, so that its records are not repeated.
const ENDING_TIME: Micros = 500 * MILLISECOND;
/// Leaves a fifth of the second in which a record is to be on disk for writing and syncing.
pub const PATIENCE: Micros = 800 * MILLISECOND;
/// For informs, whose senders wait. Those that come meanwhile share the sync.
const INFORM_PATIENCE: Micros = 10 * MILLISECOND;
/// Patience with informs grows by that much for each so many chunks, to keep their number down.
const CHUNKS_PER_STEP: usize = 10_000;

pub struct OutputQueue {
    pub name: String,
    pub spool_dir: PathBuf,
    pub state: Mutex<State>,
    pub for_sender: Condvar,
    pub for_spooler: Condvar,
    pub for_closer: Condvar,
    alerts: Option<Weak<dyn Sink>>,
}

/// This output's part of the host's limits, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    pub memory: u64,
    pub disk: u64,
    /// For all outputs together. One may use what the others do not, until they need it.
    pub all_disk: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Open,
    /// The sender ends once the queue is empty, or at the next failure.
    Closing,
    /// The sender begins nothing new.
    Ending,
    /// The spooler stores what is left.
    Stopped,
}

/// Why an output is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Shutdown,
    /// Its backlog goes to disk even if it has no spool, since nobody meant to delete the records.
    Removal,
}

/// An idle backlog that the spooler is to take into the queue.
pub struct Takeover {
    pub source: (Idle, String),
    /// Gets the number of records taken, and of those left.
    pub done: SyncSender<io::Result<(u64, u64)>>,
}

pub struct State {
    pub queue: Queue,
    pub rules: Queueing,
    pub shares: Shares,
    pub phase: Phase,
    /// Takes over from the present transmitter before the next attempt. With none, the records wait.
    pub next_transmitter: Option<Option<Box<dyn Transmitter>>>,
    /// When the first inform among the plain chunks came.
    pub inform_since: Option<Micros>,
    pub spooler_wakes_at: Option<Micros>,
    pub disk_bytes: u64,
    pub disk: Arc<Disk>,
    pub takeover: Option<Takeover>,
    /// Since when the spool has failed to be read.
    pub unreadable_since: Option<Micros>,
    /// Its records get one attempt, whatever the pause or the rate of replay.
    pub last_chance: bool,
    pub disk_error: Option<String>,
    pub damaged_batches: u64,
    pub written_bytes: u64,
    pub error: Option<String>,
    pub forecast: Forecast,
    /// When a batch was last delivered, or closing began.
    pub progressed: Micros,
    /// Whether the latest attempt took its time in the formatter, not in waiting for the sink.
    pub short_of_processor: bool,
    pub sender_done: bool,
    pub spooler_done: bool,
    /// By reason.
    limiter: AlertLimiter,
}

impl State {
    pub fn is_spooling(&self) -> bool {
        self.rules.spool && self.disk_error.is_none()
    }

    pub fn memory_limit(&self) -> u64 {
        if self.is_spooling() {
            self.shares.memory.max(TRANSIT_BYTES)
        } else {
            nine_tenths(self.shares.memory)
        }
    }

    pub fn disk_limit(&self) -> u64 {
        let of_others = self.disk.in_use.load(Relaxed) - self.disk_bytes;
        let spare = nine_tenths(self.shares.all_disk).saturating_sub(of_others);
        nine_tenths(self.shares.disk).max(spare)
    }

    pub fn set_disk_bytes(&mut self, bytes: u64) {
        let before = std::mem::replace(&mut self.disk_bytes, bytes);
        self.disk.in_use.fetch_add(bytes.wrapping_sub(before), Relaxed);
    }

    /// The bytes of whichever will run out, memory or disk.
    pub fn used(&self) -> u64 {
        if self.is_spooling() { self.disk_bytes } else { self.queue.memory_bytes() }
    }

    /// The value of [`used`](Self::used) from which records are dropped.
    pub fn capacity(&self) -> u64 {
        if self.is_spooling() { self.disk_limit() } else { self.memory_limit() }
    }

    /// When the plain chunks are to be packed.
    pub fn packing_due(&self) -> Option<Micros> {
        let inform_patience =
            INFORM_PATIENCE * (1 + self.queue.chunks() / CHUNKS_PER_STEP) as Micros;
        let by_age = self.queue.oldest_plain()? + PATIENCE;
        let for_informs =
            self.inform_since.filter(|_| self.rules.spool).map(|since| since + inform_patience);
        Some(if self.queue.plain_bytes() > self.shares.memory / 2 {
            0
        } else {
            by_age.min(for_informs.unwrap_or(by_age))
        })
    }

    pub fn apply_limits(&mut self) {
        self.queue.set_memory_limit(self.memory_limit());
    }
}

impl OutputQueue {
    /// Takes over what is in `spool_dir`, and has no limits until it is given shares. Also gives
    /// what is wrong with the spool.
    pub fn open(
        name: &str,
        spool_dir: PathBuf,
        rules: Queueing,
        disk: Arc<Disk>,
        alerts: Option<Weak<dyn Sink>>,
    ) -> (Arc<Self>, Spool, Vec<String>) {
        let (spool, mut recovered) = Spool::open(spool_dir.clone());
        let mut queue = Queue::new(name);
        queue.recover(&mut recovered);
        disk.in_use.fetch_add(spool.bytes(), Relaxed);
        let state = State {
            disk,
            takeover: None,
            unreadable_since: None,
            last_chance: false,
            queue,
            rules,
            shares: Shares { memory: u64::MAX, disk: u64::MAX / 2, all_disk: 0 },
            phase: Phase::Open,
            next_transmitter: None,
            inform_since: None,
            spooler_wakes_at: None,
            disk_bytes: spool.bytes(),
            disk_error: None,
            damaged_batches: recovered.gaps.len() as u64,
            written_bytes: 0,
            error: None,
            forecast: Forecast::default(),
            progressed: 0,
            short_of_processor: false,
            sender_done: false,
            spooler_done: false,
            limiter: AlertLimiter::default(),
        };
        let (for_sender, for_spooler, for_closer) = Default::default();
        let output_queue = Arc::new(Self {
            name: name.into(),
            spool_dir,
            state: Mutex::new(state),
            for_sender,
            for_spooler,
            for_closer,
            alerts,
        });
        (output_queue, spool, recovered.complaints)
    }

    pub fn wait(signal: &Condvar, state: &mut MutexGuard<'_, State>, until: Option<Micros>) {
        match until {
            Some(time) => drop(signal.wait_for(state, duration(time - now()))),
            None => signal.wait(state),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.apply_limits();
        self.for_sender.notify_one();
        self.for_spooler.notify_one();
    }

    pub fn set_transmitter(&self, transmitter: Option<Box<dyn Transmitter>>) {
        self.change(|state| state.next_transmitter = Some(transmitter));
    }

    /// In one step, since an output that spools and has no share of the disk drops its records.
    pub fn set_terms(&self, rules: Queueing, shares: Shares) {
        self.change(|state| (state.rules, state.shares) = (rules, shares));
    }

    /// Puts an idle backlog ahead of the queue. Gives the number of records taken, and of those left.
    pub fn take_over(&self, kind: Idle, name: &str) -> io::Result<(u64, u64)> {
        let (done, outcome) = sync_channel(1);
        self.change(|state| {
            let takeover = Takeover { source: (kind, name.into()), done };
            state.takeover = Some(takeover).filter(|_| state.phase == Phase::Open);
        });
        outcome.recv().map_err(|_| io::Error::other("the output is closing"))?
    }

    /// Drops all that waits, and gives its number.
    pub fn discard(&self) -> u64 {
        let mut records = 0;
        self.change(|state| records = state.queue.discard());
        records
    }

    pub fn begin_closing(&self, end: End) {
        self.change(|state| state.last_chance = end == End::Removal || !state.is_spooling());
        self.set_phase(Phase::Closing);
    }

    pub fn set_phase(&self, phase: Phase) {
        self.change(|state| (state.phase, state.progressed) = (phase, now()));
    }

    pub fn push(&self, time: Micros, records: Arc<Batch>, acks: &[AckToken]) {
        let mut state = self.state.lock();
        state.queue.push(time, records, acks.to_vec());
        if !acks.is_empty() {
            state.inform_since.get_or_insert(time);
        }
        let is_sooner = |due: &Micros| state.spooler_wakes_at.is_none_or(|planned| *due < planned);
        if let Some(due) = state.packing_due().filter(is_sooner) {
            state.spooler_wakes_at = Some(due);
            self.for_spooler.notify_one();
        }
        let failing = state.error.is_some() && state.queue.chunks() > 1;
        drop(state);
        if !failing {
            self.for_sender.notify_one();
        }
    }

    /// Whether records will soon be dropped only because this host cannot keep up. An output that
    /// waits for its sink is not congested: it must not slow collection.
    pub fn congested(&self) -> bool {
        let state = self.state.lock();
        let disk_is_behind =
            state.is_spooling() && state.queue.memory_bytes() > state.memory_limit() / 4 * 3;
        let is_formatting =
            state.short_of_processor && now() - state.progressed < 250 * MILLISECOND;
        let is_filling =
            state.used() > state.capacity() / 2 && state.forecast.seconds_until_empty(1).is_none();
        disk_is_behind || (is_formatting && is_filling)
    }

    /// Call once it is closing. Lets it deliver for a while, and stores the rest. Gives the number
    /// of records that are lost.
    pub fn finish(&self, began: Micros, end: End) -> u64 {
        let mut state = self.state.lock();
        loop {
            let most = if end == End::Shutdown && !state.is_spooling() {
                CLOSING_TIME_WITHOUT_SPOOL
            } else {
                CLOSING_TIME
            };
            let deadline = (state.progressed + CLOSING_PATIENCE).min(began + most);
            if state.sender_done || now() >= deadline {
                break;
            }
            Self::wait(&self.for_closer, &mut state, Some(deadline));
        }
        MutexGuard::unlocked(&mut state, || self.set_phase(Phase::Ending));
        self.for_closer.wait_while_for(
            &mut state,
            |state| !state.sender_done,
            duration(ENDING_TIME),
        );
        state.rules.spool |= end == End::Removal;
        MutexGuard::unlocked(&mut state, || self.set_phase(Phase::Stopped));
        self.for_closer.wait_while(&mut state, |state| !state.spooler_done);
        state.set_disk_bytes(0);
        state.queue.unstored_records()
    }

    /// At most one for each reason in ten seconds, as when a consumer flaps.
    pub fn alert(&self, state: &mut MutexGuard<'_, State>, mut alert: Alert) {
        let sink = self.alerts.as_ref().and_then(Weak::upgrade);
        let Some(sink) = sink.filter(|_| state.limiter.allows(now(), &alert.reason)) else {
            return;
        };
        alert.message = format!("output {} {}", self.name, alert.message);
        MutexGuard::unlocked(state, move || sink.alert(alert.about("output", &self.name)));
    }
}
