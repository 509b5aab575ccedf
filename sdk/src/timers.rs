use std::collections::BTreeSet;
use std::num::NonZero;

use crate::Instant;
use crate::dense::Dense;

/// At most one deadline a series, however often it is set.
#[derive(Default)]
pub struct Timers {
    queue: BTreeSet<(Instant, u32)>,
    deadlines: Dense<Option<Deadline>>,
}

/// An instant that takes eight bytes in an `Option`. The earliest of all counts as the next one.
#[derive(Clone, Copy)]
struct Deadline(NonZero<u64>);

impl Deadline {
    fn new(at: Instant) -> Self {
        Self(NonZero::new(at.0.abs_diff(i64::MIN)).unwrap_or(NonZero::<u64>::MIN))
    }

    #[inline(always)]
    fn get(self) -> Instant {
        Instant(i64::MIN.wrapping_add_unsigned(self.0.get()))
    }
}

impl Timers {
    pub fn set(&mut self, series: u32, at: Instant) {
        let deadline = Deadline::new(at);
        let at = deadline.get();
        match self.deadlines.slot(series).replace(deadline).map(Deadline::get) {
            Some(old) if old == at => return,
            Some(old) => _ = self.queue.remove(&(old, series)),
            None => {}
        }
        self.queue.insert((at, series));
    }

    /// Says whether the timer was set.
    pub fn cancel(&mut self, series: u32) -> bool {
        self.deadlines
            .take(series)
            .flatten()
            .is_some_and(|at| self.queue.remove(&(at.get(), series)))
    }

    #[inline(always)]
    pub fn deadline(&self, series: u32) -> Option<Instant> {
        if self.queue.is_empty() { None } else { self.deadlines.get(series)?.map(Deadline::get) }
    }

    pub fn first(&self) -> Option<(Instant, u32)> {
        self.queue.first().copied()
    }

    /// Earliest first.
    pub fn iter(&self) -> impl Iterator<Item = (Instant, u32)> {
        self.queue.iter().copied()
    }
}
