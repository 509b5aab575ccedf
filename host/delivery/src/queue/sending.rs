//! The queue as the sender sees it: take batches, then settle or release them.

use std::ops::Range;

use trapline_model::AckToken;
use trapline_model::time::Micros;

use super::{Form, LANES, Queue, Ticket};
use crate::queued::Queued;
use crate::spool::SpoolUpdate;

pub enum Next {
    /// It is in flight now.
    Batch(Queued),
    /// Unpack this, give it to [`Queue::unpacked`], and ask again.
    Unpack(Ticket, Form),
    Nothing,
}

/// What became of the records of a batch. The rest were delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unwritten {
    /// Left out on purpose.
    pub filtered: u64,
    pub unformattable: u64,
    /// By the consumer.
    pub rejected: u64,
}

impl Queue {
    /// All that is queued now counts as backlog.
    pub fn fall_behind(&mut self) {
        self.live_from = self.next_number;
    }

    /// The numbers of the backlog, and of the live batches.
    pub fn backlog_and_live(&self) -> [Range<u64>; 2] {
        [0..self.live_from, self.live_from..u64::MAX]
    }

    /// When the oldest of these batches came, if there are any.
    pub fn oldest_of(&self, numbers: &Range<u64>) -> Option<Micros> {
        self.heads(numbers, [0; LANES]).map(|(_, chunk)| chunk.since).min()
    }

    fn heads(
        &self,
        numbers: &Range<u64>,
        cursors: [u64; LANES],
    ) -> impl Iterator<Item = (usize, &super::Chunk)> {
        self.lanes.iter().enumerate().filter_map(move |(lane, chunks)| {
            let from = numbers.start.max(cursors[lane]);
            let head = chunks.get(chunks.partition_point(|chunk| chunk.key < from));
            head.filter(|chunk| chunk.key < numbers.end).map(|chunk| (lane, chunk))
        })
    }

    /// The oldest of these batches that is not in flight. Use one range until the next release.
    pub fn take(&mut self, numbers: &Range<u64>) -> Next {
        let oldest = self.heads(numbers, self.cursors).min_by_key(|(_, chunk)| chunk.next_number());
        let Some(ticket) = oldest.map(|(lane, chunk)| Ticket { lane, key: chunk.key }) else {
            return Next::Nothing;
        };
        let Some(chunk) = self.get_mut(ticket) else { return Next::Nothing };
        let Some(batch) = chunk.batches.get(chunk.taken as usize).cloned() else {
            return Next::Unpack(ticket, chunk.form.clone());
        };
        chunk.taken += 1;
        if chunk.taken as usize == chunk.batches.len() {
            self.cursors[ticket.lane] = ticket.key + 1;
        }
        self.in_flight.push_back(ticket);
        Next::Batch(batch)
    }

    /// False if the chunk is damaged, and has been dropped for it.
    pub fn unpacked(&mut self, ticket: Ticket, batches: Option<Vec<Queued>>) -> bool {
        let Some(chunk) = self.get_mut(ticket) else { return true };
        let left = |batches: &Vec<Queued>| {
            batches
                .iter()
                .skip(chunk.done.batches as usize)
                .map(|batch| batch.records.len() as u64)
                .sum::<u64>()
        };
        match batches.filter(|batches| left(batches) == chunk.left()) {
            Some(mut batches) => {
                let first = batches.first().map_or(0, |batch| batch.number);
                for batch in &mut batches {
                    batch.number = chunk.key.saturating_add(batch.number.saturating_sub(first));
                }
                chunk.batches = batches;
            }
            None => return !self.drop_chunk(ticket, "spool-damaged"),
        }
        true
    }

    /// Whether anything in flight is on disk now, or will be acknowledged to its agent.
    pub fn needs_care(&self) -> bool {
        let mut chunks = self
            .in_flight
            .iter()
            .filter_map(|&ticket| self.lanes[ticket.lane].get(self.position(ticket)?));
        chunks.any(|chunk| chunk.is_stored() || !chunk.acks.is_empty())
    }

    /// When the oldest of what is in flight came.
    pub fn oldest_in_flight(&self) -> Option<Micros> {
        let ticket = *self.in_flight.front()?;
        Some(self.lanes[ticket.lane].get(self.position(ticket)?)?.since)
    }

    /// No inform among the batches in flight will be acknowledged.
    pub fn forsake_informs(&mut self) {
        for ticket in self.in_flight.clone() {
            self.get_mut(ticket).into_iter().for_each(|chunk| chunk.acks.clear());
        }
    }

    /// The batch that has been in flight the longest is done with.
    pub fn settle(&mut self, unwritten: Unwritten) {
        let Some(ticket) = self.in_flight.pop_front() else { return };
        let Some(chunk) = self.get_mut(ticket) else { return };
        let records = chunk.batches[chunk.done.batches as usize].records.len() as u64;
        chunk.done.batches += 1;
        chunk.done.records += records as u32;
        match (chunk.left(), &chunk.form) {
            (0, _) => self
                .remove(ticket)
                .into_iter()
                .flat_map(|chunk| chunk.acks)
                .for_each(AckToken::done),
            (_, &Form::Stored(place)) => {
                let update = SpoolUpdate::Mark(place, chunk.done);
                self.spool_updates.pop_if(
                    |last| matches!(last, SpoolUpdate::Mark(earlier, _) if *earlier == place),
                );
                self.spool_updates.push(update);
            }
            _ => {}
        }
        self.counters.queued -= records;
        self.counters.filtered += unwritten.filtered;
        self.counters.went_on +=
            records - unwritten.filtered - unwritten.unformattable - unwritten.rejected;
        self.count_drop(ticket.lane, "unformattable", unwritten.unformattable);
        self.count_drop(ticket.lane, "rejected", unwritten.rejected);
    }

    /// What is still in flight will be taken again.
    pub fn release(&mut self) {
        self.cursors = [0; LANES];
        while let Some(ticket) = self.in_flight.pop_front() {
            let Some(chunk) = self.get_mut(ticket) else { continue };
            chunk.taken = chunk.done.batches;
            if chunk.is_packed() {
                chunk.batches = Vec::new();
            }
        }
        self.drop_discarded();
    }
}
