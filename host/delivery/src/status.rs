//! How each output is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::keyword::{self, Keyword};
use trapline_model::ledger::Stage;
use trapline_model::time::duration;

use crate::clock::now;
use crate::output_queue::OutputQueue;
use crate::queue::MAX_CHUNKS;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Status {
    pub outputs: Vec<OutputStatus>,
    pub streams: Vec<StreamStatus>,
    /// The backlogs of outputs that are gone.
    pub orphans: Vec<Backlog>,
    #[serde(skip)]
    pub ledger: Vec<Stage>,
}

/// The records of an output, or of one that is gone.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Backlog {
    /// A stream's named subscriber is `OUTPUT+SUBSCRIBER`.
    pub name: String,
    /// Whether its output is gone.
    pub orphaned: bool,
    pub queued_records: u64,
    pub rejected_records: u64,
    /// Of both, on disk.
    pub spool_bytes: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OutputStatus {
    pub name: String,
    pub queued_records: u64,
    /// In memory and on disk.
    pub queued_bytes: u64,
    pub memory_bytes: u64,
    pub spool_bytes: u64,
    /// From here on records are dropped. It is of the spool or, with none that works, of memory.
    pub limit_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_seconds: Option<f64>,
    /// Absent unless the backlog is growing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_until_full: Option<u64>,
    /// Absent while there is a backlog that is not shrinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_until_caught_up: Option<u64>,
    pub written_records: u64,
    pub written_bytes: u64,
    pub dropped: Vec<Dropped>,
    /// Those that were set aside, and can be sent again.
    pub rejected_records: u64,
    pub rejected_bytes: u64,
    pub damaged_batches: u64,
    /// Why it is not delivering, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool_error: Option<String>,
}

/// The readers of a `flight` output. Its subscribers are among the outputs.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StreamStatus {
    pub name: String,
    pub readers: usize,
    pub sent_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Dropped {
    /// Alerts have 10.
    pub priority: u8,
    #[serde(deserialize_with = "keyword::deserialize")]
    pub reason: Keyword,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RaisedAlert {
    pub time: String,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl OutputStatus {
    /// Leaves what has been counted since.
    pub fn subtract(&mut self, earlier: &Self) {
        self.written_records = self.written_records.saturating_sub(earlier.written_records);
        self.written_bytes = self.written_bytes.saturating_sub(earlier.written_bytes);
        self.damaged_batches = self.damaged_batches.saturating_sub(earlier.damaged_batches);
        self.dropped.retain_mut(|now| {
            let is_same =
                |then: &&Dropped| (then.priority, then.reason) == (now.priority, now.reason);
            let before = earlier.dropped.iter().find(is_same).map_or(0, |then| then.count);
            now.count = now.count.saturating_sub(before);
            now.count > 0
        });
    }
}

impl OutputQueue {
    pub fn status(&self) -> (OutputStatus, Stage) {
        let state = self.state.lock();
        let (queue, counters) = (&state.queue, state.queue.counters().clone());
        let status = OutputStatus {
            name: self.name.clone(),
            queued_records: counters.queued,
            queued_bytes: queue.memory_bytes() + state.disk_bytes,
            memory_bytes: queue.memory_bytes(),
            spool_bytes: state.disk_bytes,
            limit_bytes: state.capacity(),
            oldest_seconds: queue
                .oldest()
                .map(|since| duration(now() - since).as_millis() as f64 / 1e3),
            seconds_until_full: state
                .forecast
                .seconds_until_full(
                    state.capacity().saturating_sub(state.used()),
                    MAX_CHUNKS.saturating_sub(queue.chunks()) as u64,
                )
                .filter(|_| !queue.is_empty()),
            seconds_until_caught_up: state
                .forecast
                .seconds_until_empty(counters.queued)
                .filter(|_| state.error.is_none() || queue.is_empty()),
            written_records: counters.went_on,
            written_bytes: state.written_bytes,
            dropped: queue
                .drops()
                .map(|(priority, reason, count)| Dropped { priority, reason, count })
                .collect(),
            rejected_records: 0,
            rejected_bytes: 0,
            damaged_batches: state.damaged_batches,
            error: state.error.clone(),
            spool_error: state.disk_error.clone(),
        };
        (status, counters)
    }
}
