//! Replaces each number by its change per second.

use trapline_common::{is_value_name, unknown_name};
use trapline_sdk::{Accepts, Duration, Filter, Output, Row, Snapshot, Value};

use crate::counter::Readings;
use crate::series::Series;
use crate::window::Step;

mod counter;
mod doubt;
mod series;
mod speed;
#[cfg(test)]
mod tests;
mod window;

/// Agents serve their uptime from a cache, or in whole seconds.
const TICKS_CACHED_SECONDS: f64 = 3.0;

trapline_sdk::params! {
    struct Rate {
        /// Multiplies each rate: 8 turns octets into bits, 60 gives a rate per minute.
        #[serde(default = "one")]
        scale: f64,
        /// The highest rate that a counter can really have, after scaling. More is a reset.
        max_rate: Option<f64>,
        /// Averages over this long, for agents that serve counters from a cache.
        window: Option<Duration>,
        /// The names of the values to replace. The others pass as they are.
        only: Option<Vec<String>>,
        /// Whether each value goes on too, beside a rate that is called NAME_rate.
        #[serde(default)]
        keep: bool,
    }
}

fn one() -> f64 {
    1.0
}

impl Filter for Rate {
    const NAME: &str = "rate";
    const ABOUT: &str = "Replaces each number by its change per second.";
    const ACCEPTS: Accepts = Accepts::Values;
    const NEEDS_UPTIME: bool = true;
    const COMPUTES_VALUES: bool = true;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Series> = Snapshot::version(1);
    type Params = Self;
    type State = Series;

    fn new(params: Self) -> Result<Self, String> {
        let fault = match params {
            _ if params.scale <= 0.0 => "scale: must be greater than zero",
            Self { max_rate: Some(..=0.0), .. } => "max-rate: must be greater than zero",
            Self { window: Some(Duration::ZERO), .. } => "window: must be longer than zero",
            _ if params.only.as_ref().is_some_and(Vec::is_empty) => "only: must name a value",
            _ => return Ok(params),
        };
        Err(fault.into())
    }

    fn names_after(&self, mut names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        if let Some(unknown) = self.only.iter().flatten().find(|name| !names.contains(name)) {
            return Err(format!("only: {}", unknown_name(unknown, &names)));
        }
        let replaced = |name: &String| self.replaces(|| Some(name));
        let rates =
            Vec::from_iter(names.iter().filter(|name| replaced(name)).map(|name| rate_name(name)));
        names.retain(|name| self.keep || !replaced(name));
        names.extend(rates);
        Ok(Some(names))
    }

    fn sample(&mut self, series: &mut Series, row: Row, out: &mut Output) {
        let is_replaced = self.replaces(|| row.name());
        if self.keep || !is_replaced {
            out.pass().quietly();
        }
        if !is_replaced {
            return;
        }
        forget_if_restarted(series, row);
        match row.value() {
            Value::Null => {}
            Value::Float(n) if !n.is_finite() => {}
            // Its width is not known, so a drop is no wrap. Nor is it a baseline: it may be false.
            Value::Float(n) if row.is_counter() && has_dropped(series, n) => {
                series.baseline.clear();
            }
            value if value.number().is_none() && self.keep => {}
            value if value.number().is_none() => _ = out.pass().quietly(),
            _ => {
                let Some(rate) = self.rate(series, row) else { return };
                let mut record = out.pass();
                record.value(rate);
                if self.keep
                    && let Some(name) = row.name().map(rate_name).filter(|name| is_value_name(name))
                {
                    record.name(&name);
                }
            }
        }
    }

    fn failure(&mut self, series: &mut Series, row: Row, _: &mut Output) {
        forget_if_restarted(series, row);
    }
}

/// Only one row tells of a restart, and it may be one with no reading.
fn forget_if_restarted(series: &mut Series, row: Row) {
    if row.restarted() {
        series.baseline.clear();
    }
}

fn rate_name(name: &str) -> String {
    [name, "_rate"].concat()
}

fn has_dropped(series: &Series, scaled_counter: f64) -> bool {
    matches!(series.baseline.value(), Some(Value::Float(old)) if scaled_counter < old)
}

impl Rate {
    #[inline]
    fn replaces<'a>(&self, name: impl FnOnce() -> Option<&'a str>) -> bool {
        let Some(only) = &self.only else { return true };
        name().is_some_and(|name| only.iter().any(|listed| listed == name))
    }

    /// Makes the row's number the baseline, and gives the rate up to it if there is one.
    fn rate(&self, series: &mut Series, row: Row) -> Option<f64> {
        let time = row.steady_time() - series.baseline.time();
        if time == Duration::ZERO && !series.baseline.is_empty() {
            return None;
        }
        let change = self.change(series, row, time).filter(|change| change.is_finite());
        series.baseline.update(*row);
        series.baseline.set_time(row.steady_time());
        let Some(change) = change else {
            series.clear_window();
            return None;
        };
        let mut step = Step { change, seconds: time.as_secs_f64() };
        if let Some(length) = self.window {
            step = series.window().slide(step, length.as_secs_f64())?;
        }
        Some(step.change * self.scale / step.seconds).filter(|rate| rate.is_finite())
    }

    /// How far the value has moved since the baseline, unless there is a break between the two.
    fn change(&self, series: &mut Series, row: Row, time: Duration) -> Option<f64> {
        let baseline = series.baseline.value().unwrap_or_default();
        let (old, new, wraps, cached) = match (baseline, row.value()) {
            (Value::Counter64(old), Value::Counter64(new)) => (old, new, false, 0.0),
            (Value::Counter32(old), Value::Counter32(new)) => (old, new, true, 0.0),
            (Value::Timeticks(old), Value::Timeticks(new)) => {
                (old, new, true, TICKS_CACHED_SECONDS)
            }
            (Value::Float(old), Value::Float(new)) if row.is_counter() => {
                let most = self.max_rate.map(|rate| rate / self.scale * time.as_secs_f64());
                return Some(new - old).filter(|&change| most.is_none_or(|most| change <= most));
            }
            (old, new) if old.type_name() == new.type_name() => {
                return Some((new.number()? - old.number()?).as_f64());
            }
            _ => {
                series.forget_counter();
                return None;
            }
        };
        let readings = Readings {
            old,
            new,
            wraps,
            seconds: time.as_secs_f64(),
            cached_seconds: time.max(self.window.unwrap_or_default()).as_secs_f64() + cached,
            max_rate: self.max_rate.map(|rate| rate / self.scale),
            speed: series.speed.of(row),
        };
        series.increase(readings)
    }
}

trapline_sdk::export_filter!(Rate);
