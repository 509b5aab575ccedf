//! One attempt at delivery: format, hand to the sink, and set aside what can never be delivered.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_model::Batch;
use trapline_model::batch::{Copier, Edit, Record};
use trapline_model::time::Micros;
use trapline_sandbox::{Fault, Formatted};

use crate::TailFilter;
use crate::clock::now;
use crate::dead_letters::DeadLetters;
use crate::formatting::Formatting;
use crate::queue::Unwritten;
use crate::queued::Queued;
use crate::sinks::{Endpoint, Failure, Payload, RowOutcomes};
use crate::transmitter::{Attempt, Transmitter, Written};

/// A formatter that keeps failing gets at most a tenth of a core.
const FAULT_PAUSE_FACTOR: Micros = 10;

/// After a fault, an attempt needs other records to tell a bad record from a bad formatter.
const ROWS_AFTER_A_FAULT: usize = 64;
/// The same for a bad record and a consumer that is down. Memory may allow fewer.
const ROWS_WHEN_UNDECIDED: usize = 1 << 17;
/// Forgetting one only makes for repeats.
const MOST_PARTLY_SENT: usize = 4096;

/// Says which records are left out, and count as filtered.
pub type Skip<'a> = &'a mut dyn FnMut(Record<'_>) -> bool;

pub struct Writer {
    formatting: Formatting,
    endpoint: Box<dyn Endpoint>,
    pub dead_letters: Option<DeadLetters>,
    pub only: Option<TailFilter>,
    /// By batch number.
    partly_sent: BTreeMap<u64, RowOutcomes>,
    /// For the next attempt.
    least_rows: usize,
}

impl Writer {
    pub fn new(formatting: Formatting, endpoint: Box<dyn Endpoint>) -> Self {
        Self {
            formatting,
            endpoint,
            dead_letters: None,
            only: None,
            partly_sent: BTreeMap::new(),
            least_rows: 1,
        }
    }

    fn format(&mut self, batches: &[Queued]) -> Result<Vec<Formatted>, Fault> {
        let encoded = batches.iter().map(|batch| self.endpoint.encode(&batch.records));
        encoded.collect::<Option<_>>().map_or_else(|| self.formatting.format(batches), Ok)
    }

    /// For records that no queue holds, and that are made anew if this fails.
    pub fn send_unqueued(&mut self, records: Batch, skip: Skip<'_>) -> Result<(), Failure> {
        let batches = [Queued { records: records.into(), number: 0, id_prefix: 0, first_id: 0 }];
        let (formatted, outcomes) = (self.format(&batches)?, vec![RowOutcomes::default()]);
        let mut payload = Payload::new(&batches, &formatted, &mut self.formatting, false, outcomes);
        payload.skip(skip);
        self.endpoint.write(&mut payload)
    }

    pub fn transmit_except(&mut self, attempt: Attempt<'_>, skip: Option<Skip<'_>>) -> Written {
        let (Attempt { batches: queued, durable, .. }, began) = (attempt, now());
        let select = |batch: &Queued| {
            let selected = self.only.as_ref().and_then(|only| only.select(&batch.records));
            Queued { records: selected.map_or_else(|| batch.records.clone(), Arc::new), ..*batch }
        };
        let batches: Vec<_> = queued.iter().map(select).collect();
        let formatted = self.format(&batches);
        self.least_rows = if formatted.is_err() { ROWS_AFTER_A_FAULT } else { 1 };
        let formatted = match formatted {
            Ok(formatted) => formatted,
            Err(fault) => {
                let failure =
                    Failure { pause: (now() - began) * FAULT_PAUSE_FACTOR, ..fault.into() };
                return Written { failure: Some(failure), ..Written::default() };
            }
        };
        let mut written = Written { formatting: now() - began, ..Written::default() };
        let earlier = |batch: &Queued| self.partly_sent.remove(&batch.number).unwrap_or_default();
        let outcomes = batches.iter().map(earlier).collect();
        let mut payload =
            Payload::new(&batches, &formatted, &mut self.formatting, durable, outcomes);
        skip.into_iter().for_each(|skip| payload.skip(skip));
        written.failure = self.endpoint.write(&mut payload).err();
        written.needs_sync = self.endpoint.needs_sync();
        if written.failure.as_ref().is_some_and(|failure| failure.is_undecided) {
            let rows: usize = batches.iter().map(|batch| batch.records.len()).sum();
            self.least_rows = (rows * 2).clamp(ROWS_AFTER_A_FAULT, ROWS_WHEN_UNDECIDED);
        }
        let settled = payload.settled();
        for (position, mut outcomes) in payload.outcomes.into_iter().enumerate() {
            let (batch, formatted) = (&batches[position], &formatted[position]);
            if position >= settled {
                self.partly_sent
                    .extend((!outcomes.is_untouched()).then_some((batch.number, outcomes)));
                continue;
            }
            let left_out =
                queued[position].records.len() - batch.records.len() + skipped(formatted);
            written.settled.push(Unwritten {
                filtered: left_out as u64 + outcomes.skipped,
                unformattable: formatted.rejections.len() as u64,
                rejected: outcomes.rejected,
            });
            written.bytes += formatted.bytes.len().saturating_sub(outcomes.unsent_bytes) as u64;
            let Some(dead_letters) = &mut self.dead_letters else { continue };
            outcomes.kept.extend(
                formatted.rejections.iter().map(|(row, why)| (*row as usize, why.as_str().into())),
            );
            for (run, cause) in runs(batch, &outcomes.kept) {
                dead_letters.add(&run, cause);
                written.set_aside.push(run);
            }
        }
        while self.partly_sent.len() > MOST_PARTLY_SENT {
            self.partly_sent.pop_last();
        }
        written
    }
}

impl Transmitter for Writer {
    fn rows_at_once(&self, most: usize) -> usize {
        most.min(self.endpoint.rows_at_once()).max(self.least_rows)
    }

    fn transmit(&mut self, attempt: Attempt<'_>) -> Written {
        self.transmit_except(attempt, None)
    }

    fn sync(&mut self) -> std::io::Result<()> {
        self.endpoint.sync()
    }

    fn close(&mut self) -> std::io::Result<()> {
        self.endpoint.close(&self.formatting.framing)
    }
}

/// The rows that the format has no use for.
fn skipped(formatted: &Formatted) -> usize {
    let empty = usize::from(formatted.ends.first() == Some(&0))
        + formatted.ends.windows(2).filter(|ends| ends[0] == ends[1]).count();
    empty.saturating_sub(formatted.rejections.len())
}

/// These rows, as batches of neighbours that have one cause. So each keeps its id.
fn runs<'a>(batch: &Queued, rows: &'a BTreeMap<usize, Arc<str>>) -> Vec<(Queued, &'a str)> {
    let rows = Vec::from_iter(rows);
    let runs = rows.chunk_by(|(row, cause), (next, same)| **row + 1 == **next && cause == same);
    let to_batch = |run: &[(&usize, &'a Arc<str>)]| {
        let mut copier = Copier::new(&batch.records);
        let records = run.iter().filter_map(|&(&row, _)| batch.records.record(row));
        records.for_each(|record| copier.copy(record, Edit::default()));
        let (records, first_id) = (Arc::new(copier.finish()), batch.first_id + *run[0].0 as u64);
        (Queued { records, first_id, ..*batch }, &**run[0].1)
    };
    runs.map(to_batch).collect()
}
