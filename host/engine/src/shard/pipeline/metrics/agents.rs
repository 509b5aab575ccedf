//! `snmp_up`: whether each agent answers.

use std::time::Duration;

use trapline_model::batch::flag;
use trapline_model::time::{MILLISECOND, Micros, Now};
use trapline_model::{Alert, Feed, Sink, Subscription, Value};

use super::Ending;
use super::demand::Demand;
use super::latest::after;
use super::outbox::Outbox;
use super::samples::Sample;
use crate::shard::ids::{AgentId, Dense};
use crate::shard::inventory::AgentEntry;

pub const UP: &str = "snmp_up";
/// The polls of one round end at about the same time, and one sample does for them all.
const LEAST_INTERVAL: Micros = 900 * MILLISECOND;
const MAX_AGE: Micros = 50 * MILLISECOND;

#[derive(Default)]
pub struct AgentState {
    /// None while it has no series.
    pub is_up: Option<bool>,
    /// One of its targets is to be read again.
    pub has_lost: bool,
    /// As for a target.
    pub ticket: u32,
    pub polled_at: Micros,
    /// By the wall clock.
    written_at: Micros,
}

pub struct AgentMetrics {
    pub demand: Demand,
    pub states: Dense<AgentState>,
    outbox: Outbox,
    /// When what is in that must be sent.
    pub deadline: Option<Micros>,
}

impl Default for AgentMetrics {
    fn default() -> Self {
        let mut outbox = Outbox::new("".into());
        outbox.priority = Alert::PRIORITY - 1;
        Self { demand: Demand::default(), states: Dense::default(), outbox, deadline: None }
    }
}

impl AgentMetrics {
    /// Each metric output has it, whichever monitors it takes.
    pub fn subscribe(&mut self, subscriptions: &[Subscription]) {
        let of_samples = subscriptions.iter().filter(|one| one.feed != Feed::Values);
        self.demand = Demand::new(of_samples.cloned().collect());
    }

    /// Gives what it was before.
    pub fn set(
        &mut self,
        now: Now,
        (id, agent): (AgentId, &AgentEntry),
        is_up: bool,
    ) -> Option<bool> {
        let state = self.states.entry(id);
        let before = state.is_up.replace(is_up);
        if before != Some(is_up) || now.steady >= state.polled_at + LEAST_INTERVAL {
            state.polled_at = now.steady;
            self.write(now, (id, agent), 0, None);
        }
        before
    }

    pub fn end(&mut self, now: Now, (id, agent): (AgentId, &AgentEntry), ending: Ending) {
        if ending == Ending::Marked {
            self.write(now, (id, agent), flag::ENDED, None);
        }
        let state = self.states.entry(id);
        *state = AgentState { written_at: state.written_at, ..AgentState::default() };
    }

    pub fn write(
        &mut self,
        now: Now,
        (id, agent): (AgentId, &AgentEntry),
        flags: u8,
        repeat: Option<Duration>,
    ) {
        let (state, wall) = (self.states.entry(id), now.wall());
        let Some(is_up) = state.is_up else { return };
        state.written_at = after(state.written_at, wall, wall);
        let sample = Sample {
            time: state.written_at,
            value: Value::Integer(is_up.into()),
            flags,
            help: None,
        };
        let is_for = |&feed: &Feed| {
            repeat.map_or(self.demand.pushes(feed), |one| self.demand.repeats(feed, one))
        };
        for feed in [Feed::Samples, Feed::NewsSamples].into_iter().filter(is_for) {
            self.outbox.batch((feed, repeat), None).add_own(agent, (UP, None), [], sample);
            self.deadline.get_or_insert(now.steady + MAX_AGE);
        }
    }

    pub fn send(&mut self, sink: &dyn Sink) {
        self.deadline = None;
        self.outbox.send(sink);
    }
}
