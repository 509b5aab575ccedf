//! Drops every value, and passes the failures to poll them.

use trapline_sdk::{Accepts, Filter, Output, Row, Snapshot, Value};

#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Reachable {
        /// Passes only the first failure in a row, and those with a new reason.
        #[serde(default)]
        on_change: bool,
        /// Passes the first value after a failure, with the field `recovered`.
        #[serde(default)]
        recovery: bool,
        /// Whether a recovery raises the event.
        #[serde(default)]
        event_on_recovery: bool,
    }
}

/// Why the series is failing, if it is.
type Reason = Option<Box<str>>;

impl Filter for Reachable {
    const NAME: &str = "reachable";
    const ABOUT: &str = "Drops every value, and reports what could not be polled.";
    const ACCEPTS: Accepts = Accepts::Values;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Reason> = Snapshot::version(1);
    type Params = Self;
    type State = Reason;

    fn new(params: Self) -> Result<Self, String> {
        if params.event_on_recovery && !params.recovery {
            return Err("event-on-recovery: needs recovery = true".into());
        }
        Ok(params)
    }

    fn sample(&mut self, failing: &mut Reason, row: Row, out: &mut Output) {
        if failing.is_some() {
            self.recovery(failing, row, out);
        }
    }

    fn failure(&mut self, failing: &mut Reason, row: Row, out: &mut Output) {
        let reason = row.field("reason").and_then(Value::as_str).unwrap_or_default();
        let changed = failing.as_deref() != Some(reason);
        if changed {
            *failing = Some(reason.into());
        }
        if changed || !self.on_change {
            out.pass();
        }
    }

    // The host knows that the poll had failed, even if this instance is too new to have seen it.
    fn recovery(&mut self, failing: &mut Reason, _: Row, out: &mut Output) {
        *failing = None;
        if self.recovery {
            out.pass().event(self.event_on_recovery).field("recovered", true);
        }
    }
}

trapline_sdk::export_filter!(Reachable);
