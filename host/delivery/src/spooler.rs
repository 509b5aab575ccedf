//! Keeps a backlog small and safe: compresses what has waited, and moves it to the spool.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::MutexGuard;
use trapline_config::Queueing;
use trapline_model::time::{MILLISECOND, Micros, SECOND};
use trapline_model::{Alert, Sink};

use crate::clock::now;
use crate::disk::{Disk, segment_bytes};
use crate::output_queue::{OutputQueue, Phase, State, Takeover};
use crate::queue::{MAX_CHUNKS, Ticket};
use crate::spool::{Frame, Place, Recovered, Spool, SpoolUpdate};

const DISK_RETRY: Micros = SECOND;
/// For room that only a chunk in flight can give.
const ROOM_RETRY: Micros = 100 * MILLISECOND;

pub struct Spooler {
    pub output_queue: Arc<OutputQueue>,
    pub spool: Spool,
    /// Nothing is stored before this time.
    pub resume_at: Micros,
}

impl Spooler {
    /// With its queue, as [`OutputQueue::open`] gives it.
    pub fn open(
        name: &str,
        spool_dir: PathBuf,
        rules: Queueing,
        disk: Arc<Disk>,
        alerts: Option<Weak<dyn Sink>>,
    ) -> (Self, Vec<String>) {
        let (output_queue, spool, complaints) =
            OutputQueue::open(name, spool_dir, rules, disk, alerts);
        (Self { output_queue, spool, resume_at: 0 }, complaints)
    }

    pub fn run(mut self) {
        let output_queue = self.output_queue.clone();
        let mut state = output_queue.state.lock();
        while state.phase < Phase::Stopped {
            let time = now();
            self.turn(&mut state, time);
            let storing = (state.rules.spool
                && (state.disk_error.is_some() || state.queue.to_store().next().is_some()))
            .then_some(self.resume_at);
            let sampling = (!state.queue.is_empty()).then(|| state.forecast.next_sample());
            state.spooler_wakes_at =
                [state.packing_due(), storing, sampling].into_iter().flatten().min();
            let is_idle = state.queue.spool_updates.is_empty() && state.takeover.is_none();
            if is_idle && state.phase < Phase::Stopped {
                let until = state.spooler_wakes_at;
                OutputQueue::wait(&output_queue.for_spooler, &mut state, until);
            }
        }
        state.takeover = None;
        self.finish(&mut state);
        state.spooler_done = true;
        output_queue.for_closer.notify_all();
    }

    pub fn turn(&mut self, state: &mut MutexGuard<'_, State>, time: Micros) {
        if state.packing_due().is_some_and(|due| due <= time) {
            pack(state);
        }
        self.update_spool(state);
        if let Some(Takeover { source, done }) = state.takeover.take() {
            let (disk, mut taken) = (state.disk.clone(), Recovered::default());
            // Half of what is free, so that new records find room too.
            let room = MAX_CHUNKS.saturating_sub(state.queue.chunks()) / 2;
            let outcome = MutexGuard::unlocked(state, || {
                disk.hand_over(&source, &mut self.spool, room, &mut taken)?;
                Ok(disk.sizes().get(&source).map_or(0, |left| left.records))
            });
            let before = state.queue.counters().queued;
            state.queue.recover(&mut taken);
            state.set_disk_bytes(self.spool.bytes());
            let _ =
                done.try_send(outcome.map(|left| (state.queue.counters().queued - before, left)));
            self.output_queue.for_sender.notify_one();
        }
        self.make_room(state, usize::MAX, 0);
        if state.rules.spool && time >= self.resume_at {
            self.store(state, time);
        }
        let sizes = [state.queue.counters().queued, state.used(), state.queue.chunks() as u64];
        state.forecast.sample(time, sizes);
    }

    /// Stores all that it can.
    pub fn finish(&mut self, state: &mut MutexGuard<'_, State>) {
        self.update_spool(state);
        if state.rules.spool {
            pack(state);
            while self.store(state, now()) {}
        }
    }

    fn update_spool(&mut self, state: &mut MutexGuard<'_, State>) {
        let updates = std::mem::take(&mut state.queue.spool_updates);
        if !updates.is_empty() {
            MutexGuard::unlocked(state, || self.spool.apply(updates));
        }
        state.set_disk_bytes(self.spool.bytes());
    }

    /// Drops what is stored, up to the priority `lane`, until `bytes` more fit.
    fn make_room(&mut self, state: &mut MutexGuard<'_, State>, lane: usize, bytes: u64) -> bool {
        while self.spool.bytes() + bytes > state.disk_limit() || state.queue.has_too_many_chunks() {
            if !state.queue.drop_stored(lane) {
                return false;
            }
            self.update_spool(state);
        }
        true
    }

    /// Stores a part of what is packed, with one sync. Says whether it got anywhere.
    fn store(&mut self, state: &mut MutexGuard<'_, State>, time: Micros) -> bool {
        // What is written cannot be dropped before it is synced, so each part is a small one.
        let mut budget = (state.disk_limit() / 8).min(32 << 20) as i64;
        let in_budget = |(_, frame): &(Ticket, Arc<Frame>)| {
            budget -= frame.len() as i64;
            budget + frame.len() as i64 >= 0
        };
        let jobs: Vec<_> = state.queue.to_store().take_while(in_budget).collect();
        let Some(most_important) = jobs.first().map(|(ticket, _)| ticket.lane) else {
            if state.disk_error.is_some() {
                self.resume_at = time + DISK_RETRY;
                let probed = MutexGuard::unlocked(state, || self.spool.probe());
                self.note_disk(state, probed.err().as_ref());
            }
            return false;
        };
        let mut written = Vec::new();
        let appended = self.append(state, jobs, &mut written);
        let synced = MutexGuard::unlocked(state, || self.spool.sync());
        for (ticket, place) in written {
            match synced {
                Ok(()) => state.queue.stored(ticket, place),
                Err(_) => state.queue.spool_updates.push(SpoolUpdate::Discard(place)),
            }
        }
        self.update_spool(state);
        let outcome = synced.and(appended);
        self.resume_at =
            time + outcome.as_ref().map_or(DISK_RETRY, |&all| if all { 0 } else { ROOM_RETRY });
        self.note_disk(state, outcome.as_ref().err());
        if outcome.as_ref().is_err_and(|error| {
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        }) {
            self.resume_at =
                time + if self.yield_room(state, most_important) { 0 } else { ROOM_RETRY };
        }
        outcome.unwrap_or(false)
    }

    /// On a full disk an idle backlog makes way or, once memory runs short too, a segment of a
    /// priority below `lane`.
    fn yield_room(&mut self, state: &mut MutexGuard<'_, State>, lane: usize) -> bool {
        let disk = state.disk.clone();
        if MutexGuard::unlocked(state, || disk.give_way()) {
            return true;
        }
        let (before, is_short) =
            (self.spool.bytes(), state.queue.memory_bytes() > state.memory_limit() / 4);
        while is_short
            && lane > 0
            && self.spool.bytes() == before
            && state.queue.drop_stored(lane - 1)
        {
            self.update_spool(state);
        }
        self.spool.bytes() < before
    }

    /// False if it had to stop at a chunk that can neither be stored nor dropped.
    fn append(
        &mut self,
        state: &mut MutexGuard<'_, State>,
        jobs: Vec<(Ticket, Arc<Frame>)>,
        written: &mut Vec<(Ticket, Place)>,
    ) -> io::Result<bool> {
        let (segment_bytes, disk) = (segment_bytes(state.disk_limit()), state.disk.clone());
        for (ticket, frame) in jobs {
            let fits = frame.len() <= state.disk_limit()
                && self.make_room(state, ticket.lane, frame.len());
            if !fits && state.queue.drop_chunk(ticket, "spool-full") {
                continue;
            }
            if self.spool.bytes() + frame.len() > state.disk_limit() / 9 * 10 {
                return Ok(false);
            }
            let place = MutexGuard::unlocked(state, || {
                disk.make_room(frame.len());
                self.spool.append(ticket.lane as u8, &frame, segment_bytes)
            })?;
            state.set_disk_bytes(self.spool.bytes());
            written.push((ticket, place));
        }
        Ok(true)
    }

    fn note_disk(&self, state: &mut MutexGuard<'_, State>, error: Option<&io::Error>) {
        let was_failing =
            std::mem::replace(&mut state.disk_error, error.map(io::Error::to_string)).is_some();
        state.apply_limits();
        let alert = match (was_failing, error) {
            (false, Some(error)) => Alert::new(
                "spool-failing",
                format!("cannot write its spool, and keeps records in memory: {error}"),
            ),
            (true, None) => Alert::new("spool-recovered", "writes its spool again".into()),
            _ => return,
        };
        self.output_queue.alert(state, alert);
    }
}

pub fn pack(state: &mut MutexGuard<'_, State>) {
    state.inform_since = None;
    for (ticket, since, batches) in state.queue.begin_packing() {
        match MutexGuard::unlocked(state, move || Frame::pack(since, &batches)) {
            Ok(frame) => state.queue.packed(ticket, frame),
            // zstd fails only for want of memory. The chunk stays, and is packed with the next.
            Err(_) => return,
        }
    }
}
