//! The latest batches of a stream, for its readers. It has no I/O.
//!
//! Each reader has a position in it. A batch stays until all have read it or it is pushed out, so
//! however many readers stall, they hold one copy, and only they lose anything.

use std::collections::{BTreeMap, VecDeque};

use trapline_model::ledger::Stage;

use crate::queued::Queued;

pub struct Ring {
    /// Their ids follow one another.
    batches: VecDeque<Queued>,
    bytes: u64,
    limit: u64,
    readers: BTreeMap<u64, Reader>,
    next_reader: u64,
    /// It counts a record once for each reader.
    counters: Stage,
}

struct Reader {
    /// The id of the next record for it.
    position: u64,
    missed: u64,
}

#[derive(Default)]
pub struct Taken {
    pub batches: Vec<Queued>,
    /// Records that it lost before these, and that wait after them.
    pub missed: u64,
    pub backlog: u64,
}

fn end(batch: &Queued) -> u64 {
    batch.first_id + batch.records.len() as u64
}

impl Ring {
    pub fn new(name: &str) -> Self {
        let (batches, readers, counters) =
            (VecDeque::new(), BTreeMap::new(), Stage::new("readers", name));
        Self { batches, bytes: 0, limit: u64::MAX, readers, next_reader: 0, counters }
    }

    pub fn set_limit(&mut self, bytes: u64) {
        self.limit = bytes;
        self.fit();
    }

    pub fn readers(&self) -> usize {
        self.readers.len()
    }

    pub fn counters(&self) -> &Stage {
        &self.counters
    }

    /// `position` is the id that the next record will have. Gives the reader's number.
    pub fn join(&mut self, position: u64) -> u64 {
        self.next_reader += 1;
        self.readers.insert(self.next_reader, Reader { position, missed: 0 });
        self.next_reader
    }

    pub fn leave(&mut self, reader: u64) {
        let unread = self.waiting(reader);
        self.readers.remove(&reader);
        self.counters.queued -= unread;
        self.counters.filtered += unread;
        self.trim();
    }

    pub fn push(&mut self, batch: Queued) {
        let copies = (batch.records.len() * self.readers.len()) as u64;
        if copies > 0 {
            self.counters.came_in += copies;
            self.counters.queued += copies;
            self.bytes += batch.records.size() as u64;
            self.batches.push_back(batch);
            self.fit();
        }
    }

    pub fn waiting(&self, reader: u64) -> u64 {
        let both = self.batches.back().zip(self.readers.get(&reader));
        both.map_or(0, |(last, reader)| end(last).saturating_sub(reader.position))
    }

    /// Whole batches, until they reach either limit. They count as sent.
    pub fn take(&mut self, number: u64, rows: usize, bytes: usize) -> Taken {
        let Some(reader) = self.readers.get_mut(&number) else { return Taken::default() };
        let first = self.batches.partition_point(|batch| batch.first_id < reader.position);
        let (mut batches, mut count, mut size) = (Vec::new(), 0, 0);
        for batch in self.batches.range(first..) {
            if count >= rows || size >= bytes {
                break;
            }
            (count, size) = (count + batch.records.len(), size + batch.records.size());
            batches.push(batch.clone());
        }
        reader.position += count as u64;
        let missed = std::mem::take(&mut reader.missed);
        self.counters.queued -= count as u64;
        self.counters.went_on += count as u64;
        self.trim();
        Taken { batches, missed, backlog: self.waiting(number) }
    }

    /// So many of the records that were taken are not in their reader's selection.
    pub fn count_unselected(&mut self, records: u64) {
        self.counters.went_on -= records;
        self.counters.filtered += records;
    }

    fn pop(&mut self) -> Option<Queued> {
        self.batches.pop_front().inspect(|batch| self.bytes -= batch.records.size() as u64)
    }

    fn trim(&mut self) {
        let slowest = self.readers.values().map(|reader| reader.position).min().unwrap_or(u64::MAX);
        while self.batches.front().is_some_and(|batch| end(batch) <= slowest) {
            self.pop();
        }
    }

    fn fit(&mut self) {
        while self.bytes > self.limit && self.batches.len() > 1 {
            let Some(oldest) = self.pop() else { return };
            let records = oldest.records.len() as u64;
            for reader in self.readers.values_mut().filter(|reader| reader.position < end(&oldest))
            {
                (reader.position, reader.missed) = (end(&oldest), reader.missed + records);
                self.counters.queued -= records;
                self.counters.dropped.add("reader-too-slow", records);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use trapline_model::Batch;
    use trapline_model::batch::Row;

    use super::*;

    #[test]
    fn stalled_readers_lose_the_oldest_and_cost_the_others_nothing() {
        let mut records = Batch::new("m".into(), 5);
        (0..10).for_each(|_| records.push(Row::default()));
        let (records, mut ring) = (Arc::new(records), Ring::new("s"));
        ring.set_limit(3 * records.size() as u64);
        let [stalled, gone, quick] = [(); 3].map(|()| ring.join(1));
        let firsts =
            |taken: &Taken| taken.batches.iter().map(|batch| batch.first_id).collect::<Vec<_>>();
        for first_id in (1..100).step_by(10) {
            ring.push(Queued { records: records.clone(), number: 0, id_prefix: 0, first_id });
            let taken = ring.take(quick, 100, usize::MAX);
            assert_eq!((firsts(&taken), taken.missed), (vec![first_id], 0));
            assert!(Arc::strong_count(&records) <= 5 && ring.counters().balances());
        }
        ring.leave(gone);
        let taken = ring.take(stalled, 15, usize::MAX);
        assert_eq!((firsts(&taken), taken.missed, taken.backlog), (vec![71, 81], 70, 10));
        ring.leave(stalled);
        let counters = ring.counters();
        assert_eq!(
            (counters.went_on, counters.filtered, counters.dropped.total(), counters.queued),
            (120, 40, 140, 0)
        );
        assert_eq!(ring.bytes, 0);
    }
}
