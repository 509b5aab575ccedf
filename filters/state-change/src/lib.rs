//! Drops a value that equals the one before it.

use std::hash::{DefaultHasher, Hasher};

use trapline_sdk::{Duration, Filter, Output, Row, Snapshot, Value};

use self::last::Last;

mod last;
#[cfg(test)]
mod tests;

trapline_sdk::params! {
    pub(crate) struct Params {
        /// Passes an unchanged value, with no event, once nothing has passed for this long.
        heartbeat: Option<Duration>,
        /// Whether the first value of a series raises the event.
        #[serde(default = "yes")]
        event_on_first: bool,
    }
}

fn yes() -> bool {
    true
}

pub(crate) struct StateChange {
    params: Params,
    /// The varbinds of the trap at hand, as one run of bytes.
    varbinds: Vec<u8>,
}

/// Past this many bytes, a trap's varbinds are kept as a hash, so that no sender can fill memory.
const VARBIND_BYTES: usize = 512;

impl Params {
    /// The time of `last` is when a row last passed, and is kept only when there is a heartbeat.
    #[inline(always)]
    fn judge(&self, last: &mut Last, value: Value, row: Row, out: &mut Output) {
        let had_previous = !last.is_empty();
        if last.update(value) {
            out.pass().had_previous(had_previous).event(had_previous || self.event_on_first);
        } else if self.heartbeat.is_some_and(|every| last.age(row.steady_time()) >= every) {
            out.pass().had_previous(true).quietly().field("heartbeat", true);
        } else {
            return;
        }
        if self.heartbeat.is_some() {
            last.set_time(row.steady_time());
        }
    }
}

impl Filter for StateChange {
    const NAME: &str = "state-change";
    const ABOUT: &str = "Drops a value that equals the one before it.";
    const HOLDS_ONLY_WITH_TIMER: bool = true;
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<Last> = Snapshot::version(1);
    type Params = Params;
    type State = Last;

    fn new(params: Params) -> Result<Self, String> {
        if params.heartbeat == Some(Duration::ZERO) {
            return Err("heartbeat: must be longer than zero".into());
        }
        Ok(Self { params, varbinds: Vec::new() })
    }

    fn names_after(&self, names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        Ok(Some(names))
    }

    #[inline(always)]
    fn sample(&mut self, last: &mut Last, row: Row, out: &mut Output) {
        self.params.judge(last, row.value(), row, out);
    }

    fn trap(&mut self, last: &mut Last, row: Row, out: &mut Output) {
        flatten_varbinds(row, &mut self.varbinds);
        self.params.judge(last, Value::Bytes(&self.varbinds), row, out);
    }
}

fn flatten_varbinds(row: Row, flat: &mut Vec<u8>) {
    flat.clear();
    let mut add = |piece: &[u8]| {
        flat.extend_from_slice(&(piece.len() as u32).to_le_bytes());
        flat.extend_from_slice(piece);
    };
    for varbind in row.varbinds() {
        let value = varbind.value();
        add(varbind.oid().as_bytes());
        add(value.type_name().as_bytes());
        match value {
            Value::Integer(n) => add(&n.to_le_bytes()),
            Value::Counter32(n) | Value::Counter64(n) | Value::Gauge32(n) | Value::Timeticks(n) => {
                add(&n.to_le_bytes());
            }
            Value::Float(n) => add(&n.to_le_bytes()),
            Value::Bytes(bytes) => add(bytes),
            // Two strings that are not UTF-8 may have been given the same text.
            _ => add(varbind.raw().unwrap_or(value.as_str().unwrap_or_default().as_bytes())),
        }
    }
    if flat.len() > VARBIND_BYTES {
        let mut hasher = DefaultHasher::new();
        hasher.write(flat);
        flat.clear();
        flat.extend_from_slice(&hasher.finish().to_le_bytes());
    }
}

trapline_sdk::export_filter!(StateChange);
