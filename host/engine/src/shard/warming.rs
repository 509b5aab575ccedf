//! Brings the memory of several agents or series into the cache at once.
//!
//! After a wake-up little of it is there, and serving an agent waits for one load after another.
//! These loops do nothing else, so the loads of many agents overlap.

use std::hint::black_box;

use smallvec::SmallVec;

use super::agent::AgentState;
use super::monitor::TrapKey;
use super::{AgentId, Shard};
use crate::net::BATCH;

type Agents<'a> = SmallVec<[&'a AgentState; BATCH]>;

impl Shard {
    pub(super) fn warm_agents(&self, ids: impl Iterator<Item = AgentId>) {
        warm_targets(&ids.filter_map(|id| self.agents.get(id)).collect());
    }

    pub(super) fn warm_trap_series<'a>(&self, keys: impl Iterator<Item = &'a TrapKey> + Clone) {
        for listener in &self.trap_listeners {
            for key in keys.clone().filter(|(_, trap)| listener.covers(trap)) {
                black_box(listener.series.peek(key));
            }
        }
    }

    /// With their agents, and what their records will say of those.
    pub(super) fn warm_flights(&self, keys: impl Iterator<Item = i32>) {
        let flights: SmallVec<[_; BATCH]> =
            keys.filter_map(|key| self.flights.by_key.get(&key)).collect();
        let agents: Agents<'_> =
            flights.iter().filter_map(|flight| self.agents.get(flight.agent)).collect();
        warm_targets(&agents);
        for (agent, flight) in agents.iter().zip(&flights) {
            black_box((agent.name.bytes().next(), agent.config.labels.iter().next()));
            black_box(
                agent.is_watched
                    && self.latest.first_of(flight.agent).is_some_and(|polled| polled.time > 0),
            );
        }
        for (key, value) in agents.iter().flat_map(|agent| agent.config.labels.iter()) {
            black_box((key.bytes().next(), value.bytes().next()));
        }
    }
}

/// Each loop follows one more pointer.
fn warm_targets(agents: &Agents<'_>) {
    for agent in agents {
        black_box((agent.jobs.len(), agent.queued, agent.targets.len(), agent.heard_at));
        black_box((agent.endpoint, agent.uptimes.of(None).restarts));
    }
    for agent in agents {
        black_box((
            agent.config.max_in_flight,
            agent.config.charset,
            agent.config.labels.is_empty(),
        ));
        if let Some(target) = agent.targets.first() {
            black_box((
                target.monitor,
                target.poll.is_some(),
                target.silence.is_some(),
                target.due.is_some(),
            ));
        }
    }
    for target in agents.iter().filter_map(|agent| agent.targets.first()) {
        black_box([target.variables.first().copied(), target.variables.last().copied()]);
    }
}
