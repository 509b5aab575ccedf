//! When to look whether a target or an agent has gone unwritten for too long.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use trapline_model::time::{MILLISECOND, Micros, SECOND, micros};

use crate::shard::ids::{AgentId, Target};

const LONGEST_STEP: Micros = 250 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    Agent(AgentId),
    Target(Target),
}

/// An entry counts only while its target or agent holds its ticket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    time: Micros,
    pub due: Due,
    pub ticket: u32,
    pub interval: Duration,
}

#[derive(Default)]
pub struct Repeats {
    heap: BinaryHeap<Reverse<Entry>>,
    tickets: u32,
    paused_until: Option<Micros>,
}

/// How much later than its interval the first repeat comes, so that a poll at that very interval has none.
pub fn slack(interval: Duration) -> Micros {
    (micros(interval) / 10).min(5 * SECOND)
}

impl Entry {
    /// When a value of that time is first repeated.
    pub fn first_after(&self, polled_at: Micros) -> Micros {
        polled_at + micros(self.interval) + slack(self.interval)
    }
}

impl Repeats {
    /// Gives the ticket.
    pub fn add(
        &mut self,
        [now, polled_at]: [Micros; 2],
        due: Due,
        intervals: Vec<Duration>,
    ) -> u32 {
        self.tickets = self.tickets.checked_add(1).unwrap_or(1);
        for interval in intervals {
            let entry = Entry { time: now, due, ticket: self.tickets, interval };
            self.put_off(entry, entry.first_after(polled_at).max(now));
        }
        self.tickets
    }

    /// Entries that are due at about the same time share a wake-up, and so their batches.
    pub fn put_off(&mut self, entry: Entry, time: Micros) {
        let step = (slack(entry.interval) / 2).clamp(1, LONGEST_STEP);
        self.heap.push(Reverse(Entry { time: time - time.rem_euclid(step) + step, ..entry }));
    }

    /// For one that has just been repeated.
    pub fn again(&mut self, now: Micros, entry: Entry) {
        let time = (entry.time + micros(entry.interval)).max(now + slack(entry.interval));
        self.heap.push(Reverse(Entry { time, ..entry }));
    }

    pub fn pop(&mut self, now: Micros) -> Option<Entry> {
        self.deadline()
            .filter(|&time| time <= now)
            .and_then(|_| self.heap.pop())
            .map(|entry| entry.0)
    }

    pub fn deadline(&self) -> Option<Micros> {
        self.heap.peek().map(|entry| entry.0.time.max(self.paused_until.unwrap_or(Micros::MIN)))
    }

    /// Nothing is due for a moment.
    pub fn pause(&mut self, now: Micros) {
        self.paused_until = Some(now + LONGEST_STEP);
    }

    pub fn clear(&mut self) {
        self.heap = BinaryHeap::new();
    }
}
