//! The informs that a filter has not passed. Its verdict does not say whether it has dropped them or
//! holds them, so they stay in the sink's journal until a record accounts for them.
//!
//! A record of a series accounts for as many as its `count` says, or for one. Nothing is held once
//! the filter's last timer has run, it is closed, or the series has ended.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use trapline_config::Name;
use trapline_model::batch::{Copier, Edit};
use trapline_model::{AckToken, Batch, Sink, Value};
use trapline_sandbox::{Entry, Origin, Verdict};

use super::call::Call;

/// Past either, the filter is closed and started again, so that the journal can be emptied.
const MOST_ENTRIES: usize = 100_000;
const MOST_BYTES: usize = 64 << 20;

/// The informs among a batch's rows.
#[derive(Clone, Default)]
pub struct Informs {
    pub rows: Vec<u32>,
    pub acks: Vec<AckToken>,
}

#[derive(Default)]
pub struct HeldInforms {
    /// The oldest first.
    by_series: HashMap<u32, VecDeque<JournalEntry>>,
    entries: usize,
    bytes: usize,
}

struct JournalEntry {
    unaccounted: u64,
    bytes: usize,
    ack: AckToken,
}

/// How many earlier rows a record stands for.
fn folded(entry: &Entry<'_>) -> u64 {
    let count = entry.fields().find(|(name, _)| *name == "count").map(|(_, value)| value);
    let count = match count {
        Some(Value::Integer(count)) => count.try_into().unwrap_or(0),
        Some(Value::Counter32(count) | Value::Counter64(count) | Value::Gauge32(count)) => count,
        _ => 1,
    };
    count.saturating_sub(matches!(entry.origin, Origin::Row(_)).into())
}

/// It is done however it ends: an output that drops the records counts that.
fn join(accounted: Vec<AckToken>) -> Option<AckToken> {
    (!accounted.is_empty())
        .then(|| AckToken::new(move |_| accounted.into_iter().for_each(AckToken::done)))
}

impl HeldInforms {
    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    pub fn is_full(&self) -> bool {
        self.entries > MOST_ENTRIES || self.bytes > MOST_BYTES
    }

    /// Journals the informs that the verdict leaves out. Gives an ack token to send with its records, if
    /// those account for earlier ones.
    pub fn follow(
        &mut self,
        (call, verdict): (Call<'_>, &Verdict),
        informs: &Informs,
        filter: &Name,
        sink: &dyn Sink,
    ) -> Option<AckToken> {
        let series = if let Call::Process(_, series, _) = call { series } else { &[] };
        let mut unpassed: BTreeMap<u32, VecDeque<u32>> = BTreeMap::new();
        let mut passed = vec![false; series.len()];
        for entry in verdict.entries().filter(Entry::gives_record) {
            if let Origin::Row(row) = entry.origin {
                passed[row as usize] = true;
            }
        }
        for &row in informs.rows.iter().filter(|&&row| !passed[row as usize]) {
            unpassed.entry(series[row as usize]).or_default().push_back(row);
        }

        let mut accounted = Vec::new();
        for entry in verdict.entries().filter(Entry::gives_record) {
            let (own, before) = match entry.origin {
                Origin::Row(row) => (series[row as usize], row),
                Origin::Series(series) => (series, 0),
            };
            let left = self.account(own, folded(&entry), &mut accounted);
            if let Some(rows) = unpassed.get_mut(&own) {
                rows.drain(..rows.partition_point(|&row| row < before).min(left as usize));
            }
        }
        match call {
            Call::Process(rows, ..) => {
                for (series, kept) in unpassed.into_iter().filter(|(_, kept)| !kept.is_empty()) {
                    let mut copier = Copier::new(rows);
                    let records = kept.iter().filter_map(|&row| rows.record(row as usize));
                    records.for_each(|record| copier.copy(record, Edit::default()));
                    self.add(
                        series,
                        Batch { filter: filter.clone(), ..copier.finish() },
                        informs,
                        sink,
                    );
                }
            }
            Call::Retire(ended) => {
                ended.iter().for_each(|&one| _ = self.account(one, u64::MAX, &mut accounted))
            }
            Call::Wake if verdict.wake_at.is_some() => {}
            Call::Wake | Call::Close => accounted.extend(std::mem::take(self).into_acks()),
        }
        join(accounted)
    }

    /// As [`follow`](Self::follow), for a filter that is known to hold nothing.
    pub fn release(&mut self) -> Option<AckToken> {
        join(std::mem::take(self).into_acks().collect())
    }

    fn add(&mut self, series: u32, rows: Batch, informs: &Informs, sink: &dyn Sink) {
        let (unaccounted, bytes) = (rows.len() as u64, rows.size());
        let ack = sink.journal(rows, &informs.acks);
        self.by_series.entry(series).or_default().push_back(JournalEntry {
            unaccounted,
            bytes,
            ack,
        });
        (self.entries, self.bytes) = (self.entries + 1, self.bytes + bytes);
    }

    /// Gives what is left of `count`.
    fn account(&mut self, series: u32, mut count: u64, accounted: &mut Vec<AckToken>) -> u64 {
        let Some(entries) = self.by_series.get_mut(&series) else { return count };
        while let Some(entry) = entries.pop_front_if(|entry| entry.unaccounted <= count) {
            count -= entry.unaccounted;
            (self.entries, self.bytes) = (self.entries - 1, self.bytes - entry.bytes);
            accounted.push(entry.ack);
        }
        match entries.front_mut() {
            Some(entry) => entry.unaccounted -= std::mem::take(&mut count),
            None => drop(self.by_series.remove(&series)),
        }
        count
    }

    /// Those that are dropped, and not done, go on as `unfiltered`.
    pub fn into_acks(self) -> impl Iterator<Item = AckToken> {
        self.by_series.into_values().flatten().map(|entry| entry.ack)
    }
}
