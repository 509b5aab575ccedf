//! A limit on a rate, which threads can share without a lock.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use trapline_model::time::Micros;

/// Unused time that may be caught up at once. A shard sleeps for milliseconds between turns.
const BURST_NANOS: i64 = 10_000_000;

pub struct Throttle {
    /// Zero for no limit.
    interval_nanos: i64,
    /// The steady time of the next turn, in nanoseconds.
    next: AtomicI64,
}

impl Throttle {
    pub fn new(per_second: Option<u32>) -> Self {
        let interval_nanos = per_second.map_or(0, |rate| 1_000_000_000 / i64::from(rate.max(1)));
        Self { interval_nanos, next: AtomicI64::new(0) }
    }

    /// When [`take`](Self::take) may next succeed.
    pub fn ready_at(&self) -> Micros {
        (self.next.load(Relaxed) + 999) / 1000
    }

    /// Only a turn that has gone unused for a while, so those who call [`take`](Self::take) come first.
    pub fn take_spare(&self, now: Micros) -> bool {
        self.next.load(Relaxed) <= now.saturating_mul(1000) - BURST_NANOS / 2 && self.take(now)
    }

    pub fn take(&self, now: Micros) -> bool {
        let now = now.saturating_mul(1000);
        let after =
            |next: i64| (next <= now).then(|| next.max(now - BURST_NANOS) + self.interval_nanos);
        self.interval_nanos == 0 || self.next.fetch_update(Relaxed, Relaxed, after).is_ok()
    }
}
