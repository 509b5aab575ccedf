//! Drops a value that is greater than the one before it. On sysUpTime, what is left is a reboot.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Accepts, Duration, Filter, Instant, LastValue, Number, Output};
use trapline_sdk::{Row, Snapshot, Value};

#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Monotone {
        /// Whether the first value of a series raises the event.
        #[serde(default)]
        event_on_first: bool,
    }
}

// The names are short because a snapshot repeats them for every series.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Previous {
    #[serde(rename = "v")]
    number: Number,
    #[serde(rename = "t")]
    at: Instant,
}

/// The previous number and its time.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Option<Previous>", into = "Option<Previous>")]
struct Series(LastValue);

impl Series {
    #[inline(always)]
    fn previous(&self) -> Option<Previous> {
        Some(Previous { number: self.0.number()?, at: self.0.time() })
    }
}

impl From<Series> for Option<Previous> {
    fn from(series: Series) -> Self {
        series.previous()
    }
}

impl From<Option<Previous>> for Series {
    fn from(previous: Option<Previous>) -> Self {
        let Some(Previous { number, at }) = previous else { return Self::default() };
        let value = match number {
            Number::Signed(n) => Value::Integer(n),
            Number::Unsigned(n) => Value::Counter64(n),
            Number::Float(n) => Value::Float(n),
        };
        Self(LastValue::new(value, at))
    }
}

impl Filter for Monotone {
    const NAME: &str = "monotone";
    const ABOUT: &str = "Drops a value that is greater than the one before it.";
    const ACCEPTS: Accepts = Accepts::Values;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Self::State> = Snapshot::version(1);
    type Params = Self;
    type State = Series;

    fn new(params: Self) -> Result<Self, String> {
        Ok(params)
    }

    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok(Some(names))
    }

    fn sample(&mut self, series: &mut Series, row: Row, out: &mut Output) {
        let (value, at) = (row.value(), row.steady_time());
        let Some(number) = value.number() else {
            // A record from this filter reads as a reboot, and no reading is none.
            if value != Value::Null {
                out.pass().had_previous(!series.0.is_empty()).quietly();
            }
            return;
        };
        let previous = series.previous();
        series.0.update(*row);
        series.0.set_time(at);
        let Some(previous) = previous else {
            out.pass().had_previous(false).event(self.event_on_first);
            return;
        };
        match value {
            _ if number > previous.number => {}
            // Agents cache their uptime, so two close polls may read the same.
            Value::Timeticks(_) if number == previous.number => {
                out.pass().had_previous(true).quietly();
            }
            Value::Timeticks(ticks) if wrapped(previous.number, at - previous.at, ticks) => {}
            _ => {
                out.pass().had_previous(true);
            }
        }
    }
}

/// Whether `ticks` is where a clock that read `previous` would be after passing 2³².
fn wrapped(previous: Number, elapsed: Duration, ticks: u64) -> bool {
    const WRAP: u64 = 1 << 32;
    const MICROS_PER_TICK: u64 = 10_000;
    const MINUTE: u64 = 6_000;

    let Some(previous) = previous.as_i128().and_then(|n| u32::try_from(n).ok()) else {
        return false;
    };
    let elapsed = elapsed.as_micros() / MICROS_PER_TICK;
    // A minute for caching and delay, and 1% for the drift of the agent's clock.
    let tolerance = MINUTE + elapsed / 100;
    let expected = u64::from(previous) + elapsed;
    let ahead = ticks.wrapping_sub(expected) % WRAP;
    expected + tolerance >= WRAP && ahead.min(WRAP - ahead) <= tolerance
}

trapline_sdk::export_filter!(Monotone);
