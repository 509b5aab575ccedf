//! Limits how many rows of a series pass in a window of time.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Duration, Filter, Instant, Output, Row, Snapshot};

use crate::held::Held;
use crate::keys::Keys;
use crate::total::Aggregate;

mod held;
mod keys;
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
        /// Varbinds, by name or OID, or labels. Each set of their values has a limit of its own.
        #[serde(default)]
        by: Vec<String>,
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
    held: Option<Box<Kept>>,
}

/// Untagged, so that the snapshot of a use without `by` is that of every version.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Kept {
    Whole(Held),
    ByKey(Keys),
}

impl Filter for BatchingLimit {
    const NAME: &str = "batching-limit";
    const ABOUT: &str = "Passes so many rows of a series a window, and drops or batches the rest.";
    const HOLDS_ONLY_WITH_TIMER: bool = true;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Window> = Snapshot::version(1);
    type Params = Self;
    type State = Window;

    fn new(mut params: Self) -> Result<Self, String> {
        for key in &mut params.by {
            // Rows have `IF-MIB::ifIndex` and `.1.3.6` without their beginnings.
            *key = key.rsplit("::").next().unwrap_or_default().trim_start_matches('.').into();
        }
        let fault = match params.mode {
            _ if params.per == Duration::ZERO => "per: must be longer than zero",
            Mode::Drop if params.max == 0 => "max: must be at least 1, unless mode = \"batch\"",
            Mode::Drop if params.aggregate != Aggregate::Last => {
                "aggregate: needs mode = \"batch\""
            }
            _ if params.by.iter().any(String::is_empty) => "by: a name must not be empty",
            _ => return Ok(params),
        };
        Err(fault.into())
    }

    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok((self.mode == Mode::Drop).then_some(names))
    }

    fn sample(&mut self, window: &mut Window, row: Row, out: &mut Output) {
        let time = row.steady_time();
        let is_new = window.seen == 0 || time >= window.end;
        if is_new {
            (window.end, window.seen) = (time + self.per, 0);
        }
        let within_limit = window.seen < self.max;
        window.seen = window.seen.saturating_add(1);
        if !self.by.is_empty() {
            self.sample_by_key(window, is_new, row, out);
        } else if within_limit {
            out.pass();
        } else if self.mode == Mode::Batch {
            let held = window.held.get_or_insert_with(|| {
                out.set_timer(window.end);
                Box::new(Kept::Whole(Held::default()))
            });
            if let Kept::Whole(held) = &mut **held {
                held.add(row, self.aggregate);
            }
        }
    }

    fn trap(&mut self, window: &mut Window, row: Row, out: &mut Output) {
        self.sample(window, row, out);
    }

    // The window stays as it is: a row from before its end may still be on its way.
    fn timer(&mut self, window: &mut Window, out: &mut Output) {
        match window.held.as_deref_mut() {
            Some(Kept::Whole(held)) => {
                held.give(self.aggregate, out);
                window.held = None;
            }
            Some(Kept::ByKey(keys)) => keys.give(self.aggregate, out),
            None => {}
        }
    }
}

impl BatchingLimit {
    /// The keys of a series share its window, so that all that it holds is given at once. The host
    /// counts on that when it lets go of the informs that a record stands for.
    #[inline(never)]
    fn sample_by_key(&self, window: &mut Window, is_new: bool, row: Row, out: &mut Output) {
        if is_new || window.held.is_none() {
            window.held = Some(Box::new(Kept::ByKey(Keys::default())));
        }
        let Some(Kept::ByKey(keys)) = window.held.as_deref_mut() else { return };
        let key = keys::key_of(row, &self.by);
        if keys.count(key) <= self.max {
            out.pass();
        } else if self.mode == Mode::Batch {
            if keys.holds_nothing() {
                out.set_timer(window.end);
            }
            keys.hold(key, row, self.aggregate);
        }
    }
}

trapline_sdk::export_filter!(BatchingLimit);
