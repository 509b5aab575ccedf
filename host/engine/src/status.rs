//! What the engine has done so far.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::ledger::{Reasons, Stage};
use trapline_model::time::{MILLISECOND, Micros, SECOND};

use crate::{Distribution, Histogram};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Status {
    pub workers: usize,
    /// Ours, in hex: what senders of v3 informs discover.
    pub engine_id: String,
    /// Present if `net.core.rmem_max` gives each socket less than it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capped_socket_buffer_bytes: Option<usize>,
    pub agents: AgentCounts,
    pub polls: Polls,
    /// Of the requests that were answered at the first try.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing)]
    pub round_trips: Histogram,
    /// What devices did that they should not, by kind.
    pub oddities: Reasons,
    pub events_raised: u64,
    pub event_cycles_cut: u64,
    #[serde(skip)]
    pub ledger: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct AgentCounts {
    pub up: u64,
    pub down: u64,
    /// Neither heard from nor given up on yet.
    pub unknown: u64,
    /// With `enabled = false`. Every node of a cluster counts all of them.
    #[serde(default)]
    pub paused: u64,
}

/// A poll is one monitor reading one agent once.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Polls {
    pub started: u64,
    pub answered: u64,
    pub failed: Reasons,
    /// Walks that stopped before their end.
    pub partial: Reasons,
    /// Rounds of a schedule that got no poll: the host was `late`, or the last was `still-polling`.
    pub missed: Reasons,
    /// Rounds left out because the agent has been silent.
    pub backed_off: u64,
    /// Events that came while a poll was due anyway.
    pub merged: u64,
    pub values: u64,
    pub requests: u64,
    /// Those of `requests` that repeated an earlier one.
    pub retries: u64,
    /// Those of `requests` that got no answer in time.
    pub timeouts: u64,
    pub in_flight: u64,
    /// Agents that wait for their turn to send.
    pub waiting: u64,
    pub send_errors: u64,
    pub lag: Lag,
}

/// How many scheduled polls began how long after their time. Each is counted once.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Lag {
    pub within_10ms: u64,
    pub within_100ms: u64,
    pub within_1s: u64,
    pub later: u64,
    #[serde(skip)]
    sum: Micros,
}

impl Lag {
    pub(crate) fn record(&mut self, lag: Micros) {
        *match lag / MILLISECOND {
            ..10 => &mut self.within_10ms,
            10..100 => &mut self.within_100ms,
            100..1000 => &mut self.within_1s,
            1000.. => &mut self.later,
        } += 1;
        self.sum += lag.max(0);
    }
}

impl From<Lag> for Distribution {
    fn from(Lag { within_10ms, within_100ms, within_1s, later, sum }: Lag) -> Self {
        let bounds = [10 * MILLISECOND, 100 * MILLISECOND, SECOND];
        Self::new(&bounds, &[within_10ms, within_100ms, within_1s, later], sum)
    }
}

macro_rules! add_fields {
    ($sum:expr, $part:expr; $($field:ident),+) => { $($sum.$field += $part.$field;)+ };
}

macro_rules! subtract_fields {
    ($now:expr, $then:expr; $($field:ident),+) => { $($now.$field = $now.$field.saturating_sub($then.$field);)+ };
}

impl Status {
    /// Leaves what has been counted since, except in the ledger.
    pub fn subtract(&mut self, earlier: &Status) {
        subtract_fields!(self, earlier; events_raised, event_cycles_cut);
        subtract_fields!(self.polls, earlier.polls; started, answered, backed_off, merged, values, requests, retries, timeouts, send_errors);
        subtract_fields!(self.polls.lag, earlier.polls.lag; within_10ms, within_100ms, within_1s, later, sum);
        self.round_trips.subtract(&earlier.round_trips);
        self.polls.failed.subtract(&earlier.polls.failed);
        self.polls.partial.subtract(&earlier.polls.partial);
        self.polls.missed.subtract(&earlier.polls.missed);
        self.oddities.subtract(&earlier.oddities);
    }

    /// Adds another shard's counts.
    pub(crate) fn merge(&mut self, other: &Status) {
        add_fields!(self, other; workers, events_raised, event_cycles_cut);
        add_fields!(self.agents, other.agents; up, down, unknown, paused);
        add_fields!(self.polls, other.polls; started, answered, backed_off, merged, values, requests, retries, timeouts, in_flight, waiting, send_errors);
        add_fields!(self.polls.lag, other.polls.lag; within_10ms, within_100ms, within_1s, later, sum);
        self.round_trips.merge(&other.round_trips);
        self.polls.failed.merge(&other.polls.failed);
        self.polls.partial.merge(&other.polls.partial);
        self.polls.missed.merge(&other.polls.missed);
        self.oddities.merge(&other.oddities);
        for (position, stage) in other.ledger.iter().enumerate() {
            // Shards list the same stages in the same order, except while a change is under way.
            let likely = position.min(self.ledger.len());
            let (before, after) = self.ledger.split_at_mut(likely);
            match after
                .iter_mut()
                .chain(before)
                .find(|known| known.stage == stage.stage && known.name == stage.name)
            {
                Some(known) => known.merge(stage),
                None => self.ledger.push(stage.clone()),
            }
        }
    }
}
