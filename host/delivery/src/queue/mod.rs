//! One output's backlog, with no I/O: what is sent next, what is packed and stored, and what goes
//! when there is no room.
//!
//! Each priority has a *lane* of chunks, oldest first. Chunks are packed and stored in that
//! order, so a lane begins with those on disk and ends with the plain ones. A chunk that is in
//! flight is never dropped, so each record is counted as delivered or as dropped, never both.

mod chunk;
mod recovering;
mod sending;
mod spooling;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use trapline_model::ledger::Stage;
use trapline_model::time::Micros;
use trapline_model::{AckToken, Alert, Batch};

use self::chunk::Chunk;
pub use self::chunk::Form;
pub use self::sending::{Next, Unwritten};
use crate::queued::Queued;
use crate::spool::SpoolUpdate;

const LANES: usize = Alert::PRIORITY as usize + 1;
/// Each chunk on disk takes about 110 bytes of memory.
pub const MAX_CHUNKS: usize = 500_000;
/// In memory, the number of the first batch that was ever pushed. Those that were taken over from
/// another spool get lower ones, and so go first.
const FIRST_NUMBER: u64 = 1 << 62;

/// Names a chunk, which may be gone by the time that it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub lane: usize,
    key: u64,
}

pub struct Queue {
    lanes: [VecDeque<Chunk>; LANES],
    /// In the order in which their batches were taken.
    in_flight: VecDeque<Ticket>,
    /// For each lane, the lowest key that may have a batch to take.
    cursors: [u64; LANES],
    /// Batches from this number on are live; those before it are the backlog.
    live_from: u64,
    /// No batch has a lower number.
    lowest_number: u64,
    next_number: u64,
    /// Batches before this one are dropped as soon as they are not in flight.
    discarded_until: Option<u64>,
    id_prefix: u64,
    next_id: u64,
    plain_bytes: u64,
    packed_bytes: u64,
    memory_limit: u64,
    /// For the spool to carry out.
    pub spool_updates: Vec<SpoolUpdate>,
    counters: Stage,
    /// By priority and reason.
    drops: BTreeMap<(u8, &'static str), u64>,
}

/// It is new with each start, so that ids need nothing stored to stay unique.
pub fn new_id_prefix() -> u64 {
    fastrand::u64(..1 << 48)
}

impl Queue {
    pub fn new(name: &str) -> Self {
        Self {
            lanes: Default::default(),
            in_flight: VecDeque::new(),
            cursors: [0; LANES],
            live_from: FIRST_NUMBER,
            lowest_number: FIRST_NUMBER,
            next_number: FIRST_NUMBER,
            discarded_until: None,
            id_prefix: new_id_prefix(),
            next_id: 1,
            plain_bytes: 0,
            packed_bytes: 0,
            memory_limit: u64::MAX,
            spool_updates: Vec::new(),
            counters: Stage::new("output", name),
            drops: BTreeMap::new(),
        }
    }

    /// For a queue that shares its ids with others.
    pub fn set_next_id(&mut self, prefix: u64, id: u64) {
        (self.id_prefix, self.next_id) = (prefix, id);
    }

    pub fn push(&mut self, now: Micros, records: Arc<Batch>, acks: Vec<AckToken>) {
        let (lane, count) = (usize::from(records.priority).min(LANES - 1), records.len() as u32);
        let batch = Queued {
            records,
            number: self.next_number,
            id_prefix: self.id_prefix,
            first_id: self.next_id,
        };
        let chunk = Chunk {
            key: batch.number,
            since: now,
            records: count,
            done: Default::default(),
            taken: 0,
            batches: vec![batch],
            form: Form::Plain,
            acks,
        };
        self.next_number += 1;
        self.next_id += u64::from(count);
        self.counters.came_in += u64::from(count);
        self.counters.queued += u64::from(count);
        self.plain_bytes += chunk.weight().0;
        self.lanes[lane].push_back(chunk);
        self.fit_memory();
    }

    /// Past it, what is in memory is dropped: the lowest priority first, and the oldest of that.
    pub fn set_memory_limit(&mut self, limit: u64) {
        self.memory_limit = limit;
        self.fit_memory();
    }

    fn fit_memory(&mut self) {
        while self.memory_bytes() > self.memory_limit {
            let victim = (0..LANES).find_map(|lane| {
                self.unstored(lane)
                    .find(|chunk| !chunk.is_in_flight())
                    .map(|chunk| Ticket { lane, key: chunk.key })
            });
            let Some(victim) = victim else { return };
            self.drop_chunk(victim, "queue-full");
        }
    }

    fn unstored(&self, lane: usize) -> impl Iterator<Item = &Chunk> {
        self.lanes[lane].range(self.lanes[lane].partition_point(Chunk::is_stored)..)
    }

    fn position(&self, Ticket { lane, key }: Ticket) -> Option<usize> {
        self.lanes[lane].binary_search_by_key(&key, |chunk| chunk.key).ok()
    }

    fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Chunk> {
        self.position(ticket).map(|at| &mut self.lanes[ticket.lane][at])
    }

    fn set_form(&mut self, ticket: Ticket, form: Form) {
        let Some(chunk) = self.get_mut(ticket) else { return };
        let before = chunk.weight();
        chunk.form = form;
        if !chunk.is_in_flight() {
            chunk.batches = Vec::new();
        }
        let after = chunk.weight();
        self.plain_bytes = self.plain_bytes + after.0 - before.0;
        self.packed_bytes = self.packed_bytes + after.1 - before.1;
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Chunk> {
        let chunk = self.position(ticket).and_then(|at| self.lanes[ticket.lane].remove(at))?;
        let (plain, packed) = chunk.weight();
        (self.plain_bytes, self.packed_bytes) =
            (self.plain_bytes - plain, self.packed_bytes - packed);
        if let Form::Stored(place) = chunk.form {
            self.spool_updates.push(SpoolUpdate::Discard(place));
        }
        Some(chunk)
    }

    /// False if it is in flight, and so stays.
    pub fn drop_chunk(&mut self, ticket: Ticket, reason: &'static str) -> bool {
        if self.get_mut(ticket).is_some_and(|chunk| chunk.is_in_flight()) {
            return false;
        }
        if let Some(chunk) = self.remove(ticket) {
            self.counters.queued -= chunk.left();
            self.count_drop(ticket.lane, reason, chunk.left());
        }
        true
    }

    /// Drops all that is queued, and gives its number. What is in flight goes if its attempt fails.
    pub fn discard(&mut self) -> u64 {
        let queued = self.counters.queued;
        self.discarded_until = Some(self.next_number);
        self.drop_discarded();
        queued
    }

    fn drop_discarded(&mut self) {
        let Some(end) = self.discarded_until else { return };
        let tickets = self.lanes.iter().enumerate().flat_map(|(lane, chunks)| {
            let keys = chunks.iter().map(|chunk| chunk.key).take_while(move |&key| key < end);
            keys.map(move |key| Ticket { lane, key })
        });
        let mut left = Vec::from_iter(tickets);
        left.retain(|&ticket| !self.drop_chunk(ticket, "discarded"));
        self.discarded_until.take_if(|_| left.is_empty());
    }

    fn count_drop(&mut self, lane: usize, reason: &'static str, records: u64) {
        if records > 0 {
            self.counters.dropped.add(reason, records);
            *self.drops.entry((lane as u8, reason)).or_default() += records;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counters.queued == 0
    }

    pub fn memory_bytes(&self) -> u64 {
        self.plain_bytes + self.packed_bytes
    }

    pub fn plain_bytes(&self) -> u64 {
        self.plain_bytes
    }

    pub fn chunks(&self) -> usize {
        self.lanes.iter().map(VecDeque::len).sum()
    }

    pub fn oldest(&self) -> Option<Micros> {
        self.lanes.iter().filter_map(|lane| Some(lane.front()?.since)).min()
    }

    /// Records that would not outlive the process.
    pub fn unstored_records(&self) -> u64 {
        (0..LANES).flat_map(|lane| self.unstored(lane)).map(Chunk::left).sum()
    }

    pub fn counters(&self) -> &Stage {
        &self.counters
    }

    pub fn drops(&self) -> impl Iterator<Item = (u8, &'static str, u64)> {
        self.drops.iter().map(|(&(priority, reason), &count)| (priority, reason, count))
    }
}
