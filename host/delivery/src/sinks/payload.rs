//! The formatted records of one attempt, as a sink sees them, and what has become of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_model::Batch;
use trapline_model::batch::Record;
use trapline_model::time::Micros;
use trapline_sandbox::{Fault, Formatted, Framing};

use crate::formatting::Formatting;
use crate::queued::Queued;

pub struct Payload<'a> {
    batches: &'a [Queued],
    pub formatted: &'a [Formatted],
    formatting: &'a mut Formatting,
    /// A sink that can choose must sync before it says that these are delivered.
    pub durable: bool,
    /// The first so many batches are delivered, for a sink that takes them whole.
    pub delivered: usize,
    /// Of each batch, for a sink that deals with single records. Earlier attempts count too.
    pub outcomes: Vec<RowOutcomes>,
}

/// What has become of the rows of one batch.
#[derive(Clone, Default)]
pub struct RowOutcomes {
    /// Empty until one is.
    done: Vec<bool>,
    /// The rows that are set aside, and why.
    pub kept: BTreeMap<usize, Arc<str>>,
    /// How many of those count as not delivered.
    pub rejected: u64,
    /// How many rows the output had no more use for.
    pub skipped: u64,
    /// Of both.
    pub unsent_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    pub batch: usize,
    pub row: usize,
}

/// The records stay queued.
#[derive(Debug)]
pub struct Failure {
    /// It is logged, so it holds no secret.
    pub message: String,
    /// The least time before the next attempt.
    pub pause: Micros,
    /// Whether more records would help to tell a bad record from a consumer that is down.
    pub is_undecided: bool,
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self { message, pause: 0, is_undecided: false }
    }

    pub fn undecided(message: String) -> Self {
        Self { is_undecided: true, ..Self::new(message) }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(format!("cannot write: {error}"))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new(format!("the formatter failed: {fault}"))
    }
}

impl RowOutcomes {
    pub fn is_untouched(&self) -> bool {
        self.done.is_empty()
    }
}

impl<'a> Payload<'a> {
    pub fn new(
        batches: &'a [Queued],
        formatted: &'a [Formatted],
        formatting: &'a mut Formatting,
        durable: bool,
        outcomes: Vec<RowOutcomes>,
    ) -> Self {
        Self { batches, formatted, formatting, durable, delivered: 0, outcomes }
    }

    pub fn framing(&self) -> &Framing {
        &self.formatting.framing
    }

    fn waiting_in(&self, batch: usize) -> impl Iterator<Item = RecordId> {
        let all = (0..self.formatted[batch].ends.len()).map(move |row| RecordId { batch, row });
        all.filter(|&record| !self.is_done(record) && !self.bytes(record).is_empty())
    }

    /// Those that have bytes and are not done with, in order.
    pub fn records(&self) -> Vec<RecordId> {
        (0..self.batches.len()).flat_map(|batch| self.waiting_in(batch)).collect()
    }

    /// How many of the first batches are done with.
    pub fn settled(&self) -> usize {
        let is_open = |&batch: &usize| self.waiting_in(batch).next().is_some();
        (self.delivered..self.batches.len()).find(is_open).unwrap_or(self.batches.len())
    }

    #[inline]
    pub fn is_done(&self, RecordId { batch, row }: RecordId) -> bool {
        self.outcomes[batch].done.get(row) == Some(&true)
    }

    /// False if it was done with already.
    #[inline]
    fn finish(&mut self, RecordId { batch, row }: RecordId) -> bool {
        let done = &mut self.outcomes[batch].done;
        done.resize(self.formatted[batch].ends.len(), false);
        !std::mem::replace(&mut done[row], true)
    }

    #[inline]
    pub fn deliver(&mut self, record: RecordId) {
        self.finish(record);
    }

    pub fn reject(&mut self, record: RecordId, cause: &Arc<str>) {
        if self.finish(record) {
            let (bytes, outcomes) = (self.bytes(record).len(), &mut self.outcomes[record.batch]);
            outcomes.kept.insert(record.row, cause.clone());
            (outcomes.rejected, outcomes.unsent_bytes) =
                (outcomes.rejected + 1, outcomes.unsent_bytes + bytes);
        }
    }

    pub fn skip(&mut self, mut is_skipped: impl FnMut(Record<'_>) -> bool) {
        for record in self.records() {
            if self.record(record).is_some_and(&mut is_skipped) && self.finish(record) {
                self.outcomes[record.batch].skipped += 1;
                self.outcomes[record.batch].unsent_bytes += self.bytes(record).len();
            }
        }
    }

    /// For one that counts as delivered, but may be among those that the consumer left out.
    pub fn deliver_and_keep(&mut self, record: RecordId, cause: &Arc<str>) {
        if self.finish(record) {
            self.outcomes[record.batch].kept.insert(record.row, cause.clone());
        }
    }

    pub fn batch(&self, record: RecordId) -> &'a Batch {
        &self.batches[record.batch].records
    }

    pub fn record(&self, record: RecordId) -> Option<Record<'a>> {
        self.batch(record).record(record.row)
    }

    #[inline]
    pub fn bytes(&self, record: RecordId) -> &'a [u8] {
        self.formatted[record.batch].row(record.row)
    }

    /// The record's `id`.
    pub fn id(&self, record: RecordId) -> String {
        let batch = &self.batches[record.batch];
        format!("{}-{}", batch.id_prefix(), batch.first_id + record.row as u64)
    }

    /// One whole request or message, encoded if the format asks for that.
    pub fn body(&mut self, records: &[&[u8]]) -> Result<Vec<u8>, Fault> {
        let Framing { header, footer, .. } = self.framing();
        let body = [&[&header[..]], records, &[&footer[..]]].concat().concat();
        if self.framing().content_encoding.is_none() {
            return Ok(body);
        }
        self.formatting.current.call(|instance| instance.encode(&body))
    }
}
