//! Drops values that lie within a band.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Accepts, Filter, Number, Output, Row, Snapshot, Value};

#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Params {
        /// The lowest value that is dropped.
        min: Option<Number>,
        /// The highest value that is dropped.
        max: Option<Number>,
        /// Once outside, values keep passing until they are this far back inside.
        #[serde(default)]
        hysteresis: Number,
    }
}

struct Band {
    lower: Option<Edge>,
    upper: Option<Edge>,
}

#[derive(Clone, Copy)]
struct Edge {
    /// A value beyond this is outside.
    leave: Number,
    /// A series that has left by this edge is inside again from here on.
    rejoin: Number,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Side {
    #[default]
    Inside,
    Below,
    Above,
}

impl Edge {
    fn limit(self, outside: bool) -> Number {
        if outside { self.rejoin } else { self.leave }
    }
}

impl Filter for Band {
    const NAME: &str = "band";
    const ABOUT: &str = "Drops values from min to max.";
    const ACCEPTS: Accepts = Accepts::Values;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Side> = Snapshot::version(1);
    type Params = Params;
    type State = Side;

    fn new(Params { min, max, hysteresis }: Params) -> Result<Self, String> {
        let fault = match (min, max) {
            (None, None) => "give min, max or both",
            _ if hysteresis < Number::from(0) => "hysteresis: must not be negative",
            (Some(min), Some(max)) if min > max => "min: must not be greater than max",
            (Some(min), Some(max)) if hysteresis > max - min => {
                "hysteresis: must not be wider than the band"
            }
            _ => {
                return Ok(Self {
                    lower: min.map(|leave| Edge { leave, rejoin: leave + hysteresis }),
                    upper: max.map(|leave| Edge { leave, rejoin: leave - hysteresis }),
                });
            }
        };
        Err(fault.into())
    }

    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok(Some(names))
    }

    fn sample(&mut self, side: &mut Side, row: Row, out: &mut Output) {
        let Some(number) = row.value().number() else {
            // A record from this filter reads as an alarm, and no reading is none.
            if row.value() != Value::Null {
                out.pass().quietly();
            }
            return;
        };
        *side = if self.lower.is_some_and(|edge| number < edge.limit(*side == Side::Below)) {
            Side::Below
        } else if self.upper.is_some_and(|edge| number > edge.limit(*side == Side::Above)) {
            Side::Above
        } else {
            Side::Inside
        };
        if *side != Side::Inside {
            out.pass();
        }
    }
}

trapline_sdk::export_filter!(Band);
