//! Keeps Alertmanager in step with the alarms that stand.
//!
//! Changes come through the queue, in order. Beside them go *rounds* of all standing alarms, which
//! are never queued. A round leaves out an alarm that has changed since it began, and a `raised`
//! record that has had to wait is left to the next round: the alarm may have passed to another
//! node and cleared there, and then no `cleared` record would follow it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use trapline_config::{Alertmanager, Output};
use trapline_model::batch::Record;
use trapline_model::time::{Micros, SECOND, micros};
use trapline_model::{Batch, Value};
use wildmatch::WildMatch;

use crate::clock::{now, wall};
use crate::collector::Collector;
use crate::sinks::Failure;
use crate::transmitter::{Attempt, Transmitter, Written};
use crate::writer::Writer;

/// A `raised` record that is older than this has had to wait.
const STALE: Micros = 10 * SECOND;

pub struct Repeater {
    writer: Writer,
    collector: Arc<Collector>,
    monitors: Vec<WildMatch>,
    resend: Micros,
    /// When the next round is due.
    due: Micros,
    /// Whether one is to begin as soon as no record waits.
    is_owed: bool,
    /// The collector's count when the latest began.
    repeats_asked: u64,
    /// What is left of the present round, and the alarms that have changed during it.
    round: Vec<Batch>,
    changed: HashSet<[String; 3]>,
    round_went_last: bool,
}

fn identity(record: Record<'_>) -> [String; 3] {
    let alarm = record.field("alarm").unwrap_or_default().to_string();
    [alarm, record.agent().into(), record.index().into()]
}

impl Repeater {
    pub fn new(
        writer: Writer,
        output: &Output,
        spec: &Alertmanager,
        collector: Arc<Collector>,
    ) -> Self {
        Self {
            writer,
            collector,
            monitors: output.monitors.iter().map(|glob| WildMatch::new(glob)).collect(),
            resend: micros(spec.resend),
            due: now(),
            is_owed: false,
            repeats_asked: 0,
            round: Vec::new(),
            changed: HashSet::new(),
            round_went_last: false,
        }
    }

    fn begin_round(&mut self) {
        self.repeats_asked = self.collector.repeats_asked.load(Ordering::Relaxed);
        (self.due, self.is_owed) = (now() + self.resend, false);
        self.round = self.collector.standing_alarms.get().map_or_else(Vec::new, |source| source());
        self.round.retain(|batch| self.monitors.iter().any(|glob| glob.matches(&batch.monitor)));
        self.changed = HashSet::new();
    }
}

impl Transmitter for Repeater {
    fn rows_at_once(&self, most: usize) -> usize {
        self.writer.rows_at_once(most)
    }

    fn transmit(&mut self, attempt: Attempt<'_>) -> Written {
        if !self.round.is_empty() {
            let records = attempt.batches.iter().flat_map(|batch| batch.records.records());
            self.changed.extend(records.map(identity));
        }
        let (oldest, mut has_skipped) = (wall() - STALE, false);
        let mut is_stale = |record: Record<'_>| {
            let is_raised = record.field("state") == Some(Value::String("raised"));
            let is_stale = is_raised && record.time() < oldest;
            has_skipped |= is_stale;
            is_stale
        };
        let written = self.writer.transmit_except(attempt, Some(&mut is_stale));
        // An Alertmanager that has restarted knows no alerts.
        self.is_owed |= has_skipped || written.failure.is_some();
        self.round_went_last = false;
        written
    }

    /// A backlog goes first, but does not hold a round up for good. Then the two take turns.
    fn repeat_at(&self, has_backlog: bool) -> Option<Micros> {
        let is_asked = self.repeats_asked != self.collector.repeats_asked.load(Ordering::Relaxed);
        match has_backlog {
            true if self.round_went_last => None,
            _ if !self.round.is_empty() => Some(0),
            true => Some(self.due + self.resend),
            false if self.is_owed || is_asked => Some(0),
            false => Some(self.due),
        }
    }

    fn repeat(&mut self) -> Result<(), Failure> {
        if self.round.is_empty() {
            self.begin_round();
        }
        self.round_went_last = true;
        let Some(batch) = self.round.pop() else { return Ok(()) };
        let changed = &self.changed;
        let mut has_changed =
            |record: Record<'_>| !changed.is_empty() && changed.contains(&identity(record));
        let sent = self.writer.send_unqueued(batch, &mut has_changed);
        sent.inspect_err(|_| (self.round, self.is_owed) = (Vec::new(), true))
    }
}
