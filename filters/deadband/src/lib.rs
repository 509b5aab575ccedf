//! Drops a value that is close to the last one that passed.

use trapline_sdk::{Accepts, Duration, Filter, LastValue, Number, Output};
use trapline_sdk::{Row, Snapshot, Value};

#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Params {
        /// How far a value must move.
        absolute: Option<Number>,
        /// How far it must move, in percent of the last value that passed. With absolute, both hold.
        percent: Option<f64>,
        /// Passes a value anyway, with no event, once nothing has passed for this long.
        heartbeat: Option<Duration>,
        /// Whether the first value of a series raises the event.
        #[serde(default = "yes")]
        event_on_first: bool,
    }
}

fn yes() -> bool {
    true
}

struct Deadband {
    params: Params,
    /// The two thresholds again, for integers. The share is in parts of [`WHOLE`].
    least_step: u128,
    least_share: u128,
}

/// Makes a percentage of up to nine decimals a whole number.
const WHOLE: u128 = 100_000_000_000;

impl Filter for Deadband {
    const NAME: &str = "deadband";
    const ABOUT: &str = "Drops a value that is close to the last one that passed.";
    const ACCEPTS: Accepts = Accepts::Values;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<LastValue> = Snapshot::version(1);
    type Params = Params;
    /// The last value that passed, and when.
    type State = LastValue;

    fn new(params: Params) -> Result<Self, String> {
        let (absolute, percent) =
            (params.absolute.unwrap_or_default(), params.percent.unwrap_or(0.0));
        let fault = match params {
            Params { absolute: None, percent: None, .. } => "give absolute, percent or both",
            _ if absolute < Number::from(0) => "absolute: must not be negative",
            _ if percent < 0.0 => "percent: must not be negative",
            Params { heartbeat: Some(Duration::ZERO), .. } => "heartbeat: must be longer than zero",
            _ => {
                let rounded_up = absolute.as_f64().ceil() as u128;
                return Ok(Self {
                    params,
                    least_step: absolute.as_i128().map_or(rounded_up, i128::unsigned_abs),
                    least_share: (percent * (WHOLE / 100) as f64).round() as u128,
                });
            }
        };
        Err(fault.into())
    }

    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok(Some(names))
    }

    fn sample(&mut self, passed: &mut LastValue, row: Row, out: &mut Output) {
        let (value, time) = (row.value(), row.steady_time());
        let Params { heartbeat, event_on_first, .. } = self.params;
        match passed.value() {
            None => _ = out.pass().had_previous(false).event(event_on_first),
            Some(old) if self.has_moved(old, value).unwrap_or_else(|| !passed.holds(value)) => {
                _ = out.pass().had_previous(true)
            }
            _ if heartbeat.is_some_and(|every| time - passed.time() >= every) => {
                out.pass().had_previous(true).quietly().field("heartbeat", true);
            }
            _ => return,
        }
        passed.update(*row);
        passed.set_time(time);
    }
}

impl Deadband {
    /// None unless both are numbers.
    fn has_moved(&self, old: Value, new: Value) -> Option<bool> {
        let (old, new) = (old.number()?, new.number()?);
        let is_far = || match (old.as_i128(), new.as_i128()) {
            (Some(old), Some(new)) => self.integer_has_moved(old, new),
            _ => self.float_has_moved(old.as_f64(), new.as_f64()),
        };
        Some(old != new && is_far())
    }

    fn integer_has_moved(&self, old: i128, new: i128) -> bool {
        let step = old.abs_diff(new);
        step >= self.least_step
            && step * WHOLE >= self.least_share.saturating_mul(old.unsigned_abs())
    }

    fn float_has_moved(&self, old: f64, new: f64) -> bool {
        // As floats, 0.3 - 0.2 is a little less than 0.1.
        let rounding = old.abs().max(new.abs()) * 4.0 * f64::EPSILON;
        let step = (new - old).abs() + rounding;
        let Params { absolute, percent, .. } = self.params;
        absolute.is_none_or(|least| step >= least.as_f64())
            && percent.is_none_or(|least| step.is_infinite() || step >= least / 100.0 * old.abs())
    }
}

trapline_sdk::export_filter!(Deadband);
