//! Limits how many rows of a series pass in a window of time.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Duration, Filter, Instant, Output, Row, Snapshot};

use crate::held::Held;
use crate::total::Aggregate;

mod held;
#[cfg(test)]
mod tests;
mod total;

trapline_sdk::params! {
    struct BatchingLimit {
        /// How many rows of a series pass in one window.
        max: u32,
        /// The length of a window, which opens with its first row.
        per: Duration,
        /// Whether the rows past max are dropped, or become one record when the window ends.
        #[serde(default)]
        mode: Mode,
        /// What that record makes of the numbers in the rows that it stands for.
        #[serde(default)]
        aggregate: Aggregate,
    }

    #[derive(Clone, Copy, Default, PartialEq)]
    enum Mode {
        #[default]
        Drop,
        Batch,
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Window {
    end: Instant,
    /// Zero before the first row.
    seen: u32,
    held: Option<Box<Held>>,
}

impl Filter for BatchingLimit {
    const NAME: &str = "batching-limit";
    const ABOUT: &str = "Passes so many rows of a series a window, and drops or batches the rest.";
    const HOLDS_ONLY_WITH_TIMER: bool = true;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Window> = Snapshot::version(1);
    type Params = Self;
    type State = Window;

    fn new(params: Self) -> Result<Self, String> {
        let fault = match params.mode {
            _ if params.per == Duration::ZERO => "per: must be longer than zero",
            Mode::Drop if params.max == 0 => "max: must be at least 1, unless mode = \"batch\"",
            Mode::Drop if params.aggregate != Aggregate::Last => {
                "aggregate: needs mode = \"batch\""
            }
            _ => return Ok(params),
        };
        Err(fault.into())
    }

    fn sample(&mut self, window: &mut Window, row: Row, out: &mut Output) {
        let time = row.steady_time();
        if window.seen == 0 || time >= window.end {
            (window.end, window.seen) = (time + self.per, 0);
        }
        let within_limit = window.seen < self.max;
        window.seen = window.seen.saturating_add(1);
        if within_limit {
            out.pass();
        } else if self.mode == Mode::Batch {
            let held = window.held.get_or_insert_with(|| {
                out.set_timer(window.end);
                Box::default()
            });
            held.add(row, self.aggregate);
        }
    }

    fn trap(&mut self, window: &mut Window, row: Row, out: &mut Output) {
        self.sample(window, row, out);
    }

    // The window stays as it is: a row from before its end may still be on its way.
    fn timer(&mut self, window: &mut Window, out: &mut Output) {
        if let Some(held) = window.held.take() {
            held.give(self.aggregate, out);
        }
    }
}

trapline_sdk::export_filter!(BatchingLimit);
