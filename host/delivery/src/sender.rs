//! The thread that empties a queue into its sink.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::MutexGuard;
use trapline_model::Alert;
use trapline_model::time::{Micros, SECOND};

use crate::clock::now;
use crate::output_queue::{OutputQueue, PATIENCE, Phase, State};
use crate::pace::{Action, Pace};
use crate::queue::{Form, Next};
use crate::queued::Queued;
use crate::sinks::Failure;
use crate::spool;
use crate::transmitter::{Attempt, Transmitter};

/// A spool that cannot be read for this long counts as damaged, so that newer records get by.
const READ_PATIENCE: Micros = 300 * SECOND;
/// Memory that the batches of one attempt may take.
pub const MOST_IN_FLIGHT: u64 = 8 << 20;

pub struct Sender {
    output_queue: Arc<OutputQueue>,
    transmitter: Option<Box<dyn Transmitter>>,
    pace: Pace,
    /// When the transmitter must be synced.
    sync_at: Option<Micros>,
}

impl Sender {
    pub fn new(output_queue: Arc<OutputQueue>) -> Self {
        Self { output_queue, transmitter: None, pace: Pace::default(), sync_at: None }
    }

    pub fn run(mut self) {
        let output_queue = self.output_queue.clone();
        let mut state = output_queue.state.lock();
        while state.phase < Phase::Ending {
            if let Some(next) = state.next_transmitter.take() {
                MutexGuard::unlocked(&mut state, || self.replace_transmitter(next));
                (self.pace, state.error) = (Pace::default(), None);
                continue;
            }
            if self.sync_at.take_if(|time| *time <= now()).is_some() {
                self.sync(&mut state);
                continue;
            }
            let closing = state.phase == Phase::Closing;
            if std::mem::take(&mut state.last_chance) {
                (self.pace, state.rules.replay_rate) = (Pace::default(), None);
            }
            let repeat_at = self.repeat_at(&state).filter(|_| !closing);
            if repeat_at.is_some_and(|time| time <= now()) {
                self.repeat(&mut state);
                continue;
            }
            match self.pace.next(&mut state, now()) {
                Action::Send { numbers, is_replay } if self.transmitter.is_some() => {
                    self.attempt(&mut state, &numbers, is_replay)
                }
                _ if closing => break,
                Action::Wait(until) => {
                    let until = until.into_iter().chain(self.sync_at).chain(repeat_at).min();
                    OutputQueue::wait(&output_queue.for_sender, &mut state, until)
                }
                Action::Send { .. } => {
                    OutputQueue::wait(&output_queue.for_sender, &mut state, None)
                }
            }
        }
        MutexGuard::unlocked(&mut state, || self.replace_transmitter(None));
        state.sender_done = true;
        output_queue.for_closer.notify_all();
    }

    fn repeat_at(&self, state: &State) -> Option<Micros> {
        let due = self.transmitter.as_ref()?.repeat_at(state.queue.counters().queued > 0)?;
        Some(due.max(self.pace.retry_at))
    }

    fn repeat(&mut self, state: &mut MutexGuard<'_, State>) {
        let Some(transmitter) = &mut self.transmitter else { return };
        let outcome = MutexGuard::unlocked(state, || transmitter.repeat());
        // Only its records can show that an output with a backlog works again.
        if outcome.is_err() || state.queue.counters().queued == 0 {
            self.note_outcome(state, outcome);
        }
    }

    fn sync(&mut self, state: &mut MutexGuard<'_, State>) {
        let Some(transmitter) = &mut self.transmitter else { return };
        if let Err(error) = MutexGuard::unlocked(state, || transmitter.sync()) {
            let message = format!("cannot sync, so its latest records may not be on disk: {error}");
            self.output_queue.alert(state, Alert::new("output-failing", message));
        }
    }

    pub fn replace_transmitter(&mut self, next: Option<Box<dyn Transmitter>>) {
        self.sync_at = None;
        if let Some(Err(error)) =
            std::mem::replace(&mut self.transmitter, next).map(|mut old| old.close())
        {
            tracing::warn!("output {}: cannot end its body: {error}", self.output_queue.name);
        }
    }

    pub fn attempt(
        &mut self,
        state: &mut MutexGuard<'_, State>,
        numbers: &Range<u64>,
        is_replay: bool,
    ) {
        let Some(transmitter) = &mut self.transmitter else { return };
        let (began, rate) = (now(), state.rules.replay_rate.filter(|_| is_replay));
        let rows = transmitter.rows_at_once(rate.map_or(usize::MAX, |rate| rate as usize / 10 + 1));
        self.pace.linger = (began + transmitter.linger(), rows as u64 / 4);
        let outcome =
            take(state, &self.output_queue.spool_dir, numbers, rows).and_then(|batches| {
                let records: usize = batches.iter().map(|batch| batch.records.len()).sum();
                let backlog = state.queue.counters().queued - records as u64;
                let attempt =
                    Attempt { batches: &batches, durable: state.queue.needs_care(), backlog };
                let written = MutexGuard::unlocked(state, || transmitter.transmit(attempt));
                keep_rejected(&self.output_queue, state, &written.set_aside);
                if written.needs_sync {
                    let due = state.queue.oldest_in_flight().map(|since| since + PATIENCE);
                    self.sync_at = self.sync_at.into_iter().chain(due).min();
                }
                written.settled.iter().for_each(|&unwritten| state.queue.settle(unwritten));
                state.written_bytes += written.bytes;
                if is_replay {
                    self.pace.replayed(
                        began,
                        batches
                            .iter()
                            .take(written.settled.len())
                            .map(|batch| batch.records.len())
                            .sum(),
                        rate,
                    );
                }
                if !written.settled.is_empty() {
                    self.pace.pause = 0;
                    state.progressed = now();
                    state.short_of_processor =
                        rate.is_none() && written.formatting * 4 > state.progressed - began;
                }
                written.failure.map_or(Ok(()), Err)
            });
        state.queue.release();
        if !state.queue.spool_updates.is_empty() {
            self.output_queue.for_spooler.notify_one();
        }
        self.note_outcome(state, outcome);
    }

    fn note_outcome(&mut self, state: &mut MutexGuard<'_, State>, outcome: Result<(), Failure>) {
        match outcome {
            Ok(()) => (self.pace.pause, state.error) = (0, None),
            Err(Failure { message, pause, .. }) => {
                state.queue.fall_behind();
                self.pace.failed(now(), pause);
                if state.error.replace(message.clone()).is_none() {
                    self.output_queue.alert(
                        state,
                        Alert::new(
                            "output-failing",
                            format!("keeps its records, and will try again: {message}"),
                        ),
                    );
                }
            }
        }
    }
}

/// Call while they are in flight, so that a crash finds them in the queue or among the rejected.
fn keep_rejected(
    output_queue: &OutputQueue,
    state: &mut MutexGuard<'_, State>,
    batches: &[Queued],
) {
    if batches.is_empty() {
        return;
    }
    let disk = state.disk.clone();
    // To wait for the disk would hold up the records that the consumer does take.
    if let Err(error) = MutexGuard::unlocked(state, || disk.set_aside(&output_queue.name, batches))
    {
        state.queue.forsake_informs();
        let message = format!("cannot keep its rejected records: {error}");
        output_queue.alert(state, Alert::new("spool-failing", message));
    }
}

/// Puts the oldest of these batches in flight, until they hold `rows` records.
pub fn take(
    state: &mut MutexGuard<'_, State>,
    spool_dir: &Path,
    numbers: &Range<u64>,
    rows: usize,
) -> Result<Vec<Queued>, Failure> {
    // What is in flight cannot be dropped, and must not crowd out what matters more.
    let most_bytes = MOST_IN_FLIGHT.min(state.memory_limit().min(state.capacity()) / 4);
    let (mut batches, mut count, mut bytes) = (Vec::new(), 0, 0);
    while count < rows && bytes <= most_bytes {
        match state.queue.take(numbers) {
            Next::Batch(batch) => {
                (count, bytes) = (count + batch.records.len(), bytes + batch.records.size() as u64);
                batches.push(batch);
            }
            Next::Unpack(ticket, form) => {
                let unpacked = MutexGuard::unlocked(state, || match form {
                    Form::Stored(place) => spool::read(spool_dir, place),
                    Form::Packed(frame) => Ok(frame.unpack()),
                    Form::Plain | Form::Packing => Ok(None),
                });
                let failing_since = state.unreadable_since.take().unwrap_or_else(now);
                state.unreadable_since = unpacked.is_err().then_some(failing_since);
                let unpacked = match unpacked {
                    Err(error) if now() < failing_since + READ_PATIENCE => {
                        return Err(Failure::new(format!("cannot read the spool: {error}")));
                    }
                    unpacked => unpacked.unwrap_or(None),
                };
                state.damaged_batches += u64::from(!state.queue.unpacked(ticket, unpacked));
            }
            Next::Nothing => break,
        }
    }
    Ok(batches)
}
