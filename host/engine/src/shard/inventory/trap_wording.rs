//! Gives a trap's record the labels, the severity and the message that its monitor asks for.

use trapline_mib::Mibs;
use trapline_model::message::Topic;
use trapline_model::{Batch, Value};

use super::{AgentEntry, TrapListener};

/// Holds the text of the trap at hand.
#[derive(Default)]
pub struct Wording {
    index: String,
    encoded: Vec<u8>,
    line: String,
}

impl Wording {
    /// Completes the last row of `rows`, which has all of its varbinds. A filter that has made the
    /// row may have given it a severity or a message of its own.
    #[inline]
    pub fn add_to(
        &mut self,
        rows: &mut Batch,
        listener: &TrapListener,
        agent: Option<&AgentEntry>,
        mibs: &Mibs,
    ) {
        let Self { index, encoded, line } = self;
        let (last, spec) = (rows.len().wrapping_sub(1), &listener.spec);
        index.clear();
        if let Some(trap) = rows.record(last).filter(|_| !listener.row.is_empty()) {
            listener.row.write_index(trap, mibs, listener.names(trap.oid()), index);
            agent.into_iter().for_each(|agent| listener.row.label(rows, agent, index, encoded));
        }
        let Some(record) = rows.record(last) else { return };
        let severity = spec.severity.filter(|_| !record.has_field("severity"));
        let needs_message = !record.has_field("message");
        if needs_message {
            Topic { record, index }.write(&spec.message, line);
        }
        if let Some(severity) = severity {
            rows.add_field("severity", Value::String(severity.name()));
        }
        if needs_message {
            rows.add_field("message", Value::String(line));
        }
    }
}
