//! Drives a [`Filter`] over batches, in a module and in the test harness alike.

use std::ops::Range;

use crate::bindings::computing::Grouping;
use crate::bindings::filtering::{Input, Verdict};
use crate::dense::Dense;
use crate::timers::Timers;
use crate::{Filter, Instant, Output, Poll, Record, Row, params};

// One call stays within the host's limits on time and output. Timers that are left over are
// already due, so the host calls again at once.
const TIMERS_PER_WAKE: usize = 1024;
const HEAP_BYTES_PER_WAKE: usize = 1 << 20;

/// A configured filter, whatever its type.
pub trait Run {
    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String>;
    fn process(&mut self, input: &Input) -> Verdict;
    fn process_polls(&mut self, input: &Input, grouping: &Grouping) -> Verdict;
    fn wake(&mut self, now: Instant, closing: bool) -> Verdict;
    fn retire(&mut self, now: Instant, series: &[u32]) -> Verdict;
    fn snapshot(&self) -> Option<Vec<u8>>;
    fn restore(&mut self, snapshot: &[u8]) -> Result<(), String>;
}

pub struct Runner<F: Filter> {
    filter: F,
    states: Dense<F::State>,
    timers: Timers,
}

impl<F: Filter> Runner<F> {
    pub fn new(params: &str) -> Result<Self, String> {
        let filter = F::new(params::parse(params)?)?;
        Ok(Self { filter, states: Dense::default(), timers: Timers::default() })
    }
}

/// Fires the timer of the series, if it is set.
#[cold]
fn fire<F: Filter>(filter: &mut F, states: &mut Dense<F::State>, series: u32, out: &mut Output) {
    if out.timers.cancel(series) {
        out.turn_to_timer(series);
        filter.timer(states.slot(series), out);
    }
}

/// Out of line, so that the loop over samples has no jump table and keeps its registers.
#[inline(never)]
fn other_kind<F: Filter>(
    filter: &mut F,
    kind: u8,
    state: &mut F::State,
    row: Row,
    out: &mut Output,
) {
    match kind {
        1 => filter.trap(state, row, out),
        2 => filter.failure(state, row, out),
        4 => filter.recovery(state, row, out),
        _ => {}
    }
}

#[inline(always)]
fn each_row<F: Filter>(
    filter: &mut F,
    states: &mut Dense<F::State>,
    input: &Input,
    rows: Range<usize>,
    out: &mut Output,
) {
    let (batch, clock_offset) = (&input.rows, input.clock_offset);
    let columns = input.series[rows.clone()].iter().zip(&batch.kinds[rows.clone()]);
    for (at, (&series, &kind)) in rows.zip(columns) {
        let row = Row { record: Record { batch, row: at }, clock_offset };
        if out.timers.deadline(series).is_some_and(|due| due <= row.steady_time()) {
            fire(filter, states, series, out);
        }
        out.turn_to_row(series, at as u32);
        let state = states.slot(series);
        if kind == 0 {
            filter.sample(state, row, out);
        } else {
            other_kind(filter, kind, state, row, out);
        }
    }
}

impl<F: Filter> Run for Runner<F> {
    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        self.filter.names_after(names)
    }

    fn process(&mut self, input: &Input) -> Verdict {
        let Self { filter, states, timers } = self;
        let mut out = Output::new(timers, Instant(input.now), input.series.len());
        each_row(filter, states, input, 0..input.series.len(), &mut out);
        out.finish()
    }

    fn process_polls(&mut self, input: &Input, grouping: &Grouping) -> Verdict {
        // Also keeps a second copy of the loop out of the other filters.
        assert!(F::SEES_TABLE_ROWS, "the host groups rows only for a filter that asks");
        let Self { filter, states, timers } = self;
        let mut out = Output::new(timers, Instant(input.now), input.series.len());
        let (mut rows, mut cells) = (0..0, Vec::new());
        for poll in grouping.polls.chunk_by(|a, b| a == b) {
            rows = rows.end..rows.end + poll.len();
            each_row(filter, states, input, rows.clone(), &mut out);
            filter.poll(Poll::new(input, &grouping.table_rows, rows.clone(), &mut cells), &mut out);
        }
        out.finish()
    }

    fn wake(&mut self, now: Instant, closing: bool) -> Verdict {
        // Listed first, so that a timer that sets itself in the past cannot keep this call going.
        let due = self.timers.iter().take_while(|&(at, _)| closing || at <= now);
        let limit = if closing { usize::MAX } else { TIMERS_PER_WAKE };
        let due: Vec<u32> = due.take(limit).map(|(_, series)| series).collect();

        let mut out = Output::new(&mut self.timers, now, due.len());
        out.ending = closing;
        for series in due {
            if !closing && out.heap_size() >= HEAP_BYTES_PER_WAKE {
                break;
            }
            fire(&mut self.filter, &mut self.states, series, &mut out);
        }
        out.finish()
    }

    fn retire(&mut self, now: Instant, series: &[u32]) -> Verdict {
        let mut out = Output::new(&mut self.timers, now, 0);
        out.ending = true;
        for &series in series {
            fire(&mut self.filter, &mut self.states, series, &mut out);
            self.states.take(series);
        }
        out.finish()
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        F::SNAPSHOT.save(F::NAME, &self.states, &self.timers)
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), String> {
        (self.states, self.timers) = F::SNAPSHOT.load(F::NAME, snapshot)?;
        Ok(())
    }
}
