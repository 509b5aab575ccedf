//! The latest traps and failed polls, for searching after the fact.
//!
//! A batch of traps is shared with the outputs, so keeping it costs the way of a trap no copy.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_model::Batch;
use trapline_model::batch::{Kind, Record};
use trapline_model::time::Micros;
use wildmatch::WildMatch;

use crate::TailFilter;

/// For each of the two kinds.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Ring {
    /// The oldest first, each with the number of its first row.
    batches: VecDeque<(u64, Arc<Batch>)>,
    bytes: usize,
    rows: u64,
}

#[derive(Default)]
pub struct Recent {
    traps: Mutex<Ring>,
    failures: Mutex<Ring>,
}

pub struct RecentRecords {
    /// The latest first, each alone in a batch, with a number that is unique within its kind.
    pub records: Vec<(u64, Batch)>,
    /// How many match.
    pub total: usize,
    /// The time of the oldest that is kept of these kinds.
    pub oldest: Option<Micros>,
}

impl Ring {
    fn push(&mut self, batch: Arc<Batch>) {
        let first = self.rows;
        (self.bytes, self.rows) = (self.bytes + batch.size(), first + batch.len() as u64);
        self.batches.push_back((first, batch));
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.batches.pop_front()
        {
            self.bytes -= oldest.size();
        }
    }
}

/// All that a person may search a record for, in lower case.
fn text_of(monitor: &str, record: Record<'_>) -> String {
    let mut text = format!("{monitor} {} {} {}", record.agent(), record.name(), record.oid());
    record.labels().for_each(|(key, value)| _ = write!(text, " {key}={value}"));
    record.fields().for_each(|(name, value)| _ = write!(text, " {name}={value}"));
    for varbind in record.varbinds() {
        let name = record.name_and_index(varbind.object).0;
        let _ = write!(text, " {} {name}={} {}", varbind.oid, varbind.value, varbind.display);
    }
    text.to_lowercase()
}

impl Recent {
    #[inline]
    pub(crate) fn keep_traps(&self, records: &Arc<Batch>) {
        if records.kinds.first() == Some(&(Kind::Trap as u8)) {
            self.traps.lock().push(records.clone());
        }
    }

    pub(crate) fn keep_failure(&self, record: Arc<Batch>) {
        self.failures.lock().push(record);
    }

    /// Those that pass the filter, and in which each of the words is found.
    pub fn search(&self, filter: &TailFilter, words: &str, limit: usize) -> RecentRecords {
        let [monitor, agent, kind] = [&filter.monitor, &filter.agent, &filter.kind]
            .map(|glob| WildMatch::new(glob.as_deref().unwrap_or("*")));
        let mut batches = Vec::new();
        for (own, ring) in [(Kind::Trap, &self.traps), (Kind::Unreachable, &self.failures)] {
            if kind.matches(own.name()) {
                batches.extend(ring.lock().batches.iter().cloned());
            }
        }
        let (words, mut found) = (words.to_lowercase(), Vec::new());
        for (first, batch) in batches.iter().filter(|(_, batch)| monitor.matches(&batch.monitor)) {
            let has_words = |record: &Record<'_>| {
                words.is_empty() || {
                    let text = text_of(&batch.monitor, *record);
                    words.split_whitespace().all(|word| text.contains(word))
                }
            };
            let own = batch.records().filter(|record| agent.matches(record.agent()));
            found.extend(own.filter(has_words).map(|record| (first + record.row() as u64, record)));
        }
        found.sort_unstable_by_key(|(number, record)| Reverse((record.time(), *number)));
        let latest = found.iter().take(limit);
        RecentRecords {
            records: latest.map(|(number, record)| (*number, record.to_batch(&[]))).collect(),
            total: found.len(),
            oldest: batches.iter().filter_map(|(_, batch)| batch.times.first().copied()).min(),
        }
    }
}

#[cfg(test)]
mod tests {
    use trapline_model::batch::Row;

    use super::*;

    fn record(kind: Kind, time: Micros, agent: &str) -> Arc<Batch> {
        let mut batch = Batch::new("m".into(), 5);
        let (subject, object) = (batch.add_subject(agent, []), batch.add_object("", "", ""));
        batch.push(Row { time, kind, subject, object, ..Row::default() });
        batch.into()
    }

    #[test]
    fn a_storm_of_traps_replaces_the_oldest_and_leaves_the_failed_polls() {
        let recent = Recent::default();
        recent.keep_failure(record(Kind::Unreachable, 0, "silent"));
        recent.keep_traps(&record(Kind::Value, 0, "polled"));
        (1..=20_000).for_each(|time| recent.keep_traps(&record(Kind::Trap, time, "loud")));
        let search = |words| recent.search(&TailFilter::default(), words, 1);
        let traps = search("LOUD");
        assert!((5_000..12_000).contains(&traps.total), "{}", traps.total);
        assert_eq!(traps.records[0].1.times, [20_000]);
        assert_eq!((search("silent").total, search("polled").total), (1, 0));
    }
}
