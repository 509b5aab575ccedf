//! What a shard tells of its agents.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use trapline_model::config::{Agent, Name};
use trapline_model::time::{Micros, Now};

use super::Shard;
use super::agent::{AgentState, Health};
use super::outcomes::Failure;
use super::target::Target;

/// Agents in one part of a survey, which holds the shard up for about a millisecond.
const SURVEYED_AT_ONCE: u32 = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "AgentState")]
pub enum Condition {
    Up,
    Down,
    /// Neither heard from nor given up on yet.
    Unknown,
    /// In a cluster, this node does not poll it.
    Elsewhere,
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Vitals {
    pub name: Name,
    pub config: Arc<Agent>,
    pub condition: Condition,
    /// Of its latest answer to a first try.
    pub round_trip: Option<Micros>,
    /// By the wall clock.
    pub heard_at: Option<Micros>,
    /// That of a monitor whose latest poll has failed.
    pub failure: Option<Failure>,
}

#[non_exhaustive]
pub struct Examination {
    pub vitals: Vitals,
    pub monitors: Vec<Monitoring>,
    pub trap_monitors: Vec<Name>,
}

/// One monitor on one agent.
#[non_exhaustive]
pub struct Monitoring {
    pub name: Name,
    /// False if its `match` leaves the device out.
    pub matches: bool,
    pub failure: Option<Failure>,
    /// Of the values, by the wall clock.
    pub time: Option<Micros>,
    pub values: Vec<LatestValue>,
    pub omitted: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LatestValue {
    pub oid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    #[serde(rename = "type")]
    pub type_name: &'static str,
    /// As text, so that a browser keeps every digit.
    pub value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display: Option<String>,
}

/// A poll that gave none of the monitor's variables counts too.
fn failure(target: &Target) -> Option<Failure> {
    let lacks_all =
        !target.variables.is_empty() && target.variables.iter().all(|variable| variable.missing);
    let of_poll = target.silence.as_ref().map(|silence| silence.failure.clone());
    of_poll.or_else(|| (lacks_all && !target.is_unmatched()).then(|| target.miss.reason().into()))
}

impl AgentState {
    fn vitals(&self, now: Now) -> Vitals {
        Vitals {
            name: self.name.clone(),
            config: self.config.clone(),
            condition: match self.health {
                _ if !self.is_ours => Condition::Elsewhere,
                Health::Up => Condition::Up,
                Health::Down => Condition::Down,
                Health::Unknown => Condition::Unknown,
            },
            round_trip: self
                .round_trip
                .filter(|_| self.health == Health::Up)
                .map(|time| time.get().into()),
            heard_at: (self.heard_at != Micros::MIN).then(|| self.heard_at + now.offset),
            failure: self.targets.iter().find_map(failure),
        }
    }
}

impl Shard {
    /// Some of the agents, and where to go on, if there are more. Begin at zero.
    pub fn survey(&self, now: Now, from: u32) -> (Vec<Vitals>, Option<u32>) {
        let end = from.saturating_add(SURVEYED_AT_ONCE);
        let agents = (from..end.min(self.agents.end())).filter_map(|id| self.agents.get(id));
        (agents.map(|agent| agent.vitals(now)).collect(), (end < self.agents.end()).then_some(end))
    }

    /// From now on, its latest values are kept.
    pub fn examine(&mut self, now: Now, name: &str) -> Option<Examination> {
        let id = *self.agent_ids.get(name)?;
        for other in self.latest.watch(id) {
            self.agents.get_mut(other).into_iter().for_each(|agent| agent.is_watched = false);
        }
        self.agents.get_mut(id)?.is_watched = true;

        let (agent, mut text) = (self.agents.get(id)?, String::new());
        let monitoring = |target: &Target| {
            let polled = self.latest.of(id, target.monitor);
            let values = polled.iter().flat_map(|polled| polled.values()).map(|(object, value)| {
                let display = object.display(value, &mut text);
                LatestValue {
                    oid: object.dotted().into(),
                    name: object.name().map(Into::into),
                    index: object.index().map(Into::into),
                    type_name: value.type_name(),
                    value: value.to_string(),
                    display: (!display.is_empty()).then(|| display.into()),
                }
            });
            Some(Monitoring {
                name: self.streams.get(target.monitor)?.rows.monitor.clone(),
                matches: !target.is_unmatched(),
                failure: failure(target),
                time: polled.map(|polled| polled.time + now.offset),
                values: values.collect(),
                omitted: polled.map_or(0, |polled| polled.omitted),
            })
        };
        let mut monitors: Vec<_> = agent.targets.iter().filter_map(monitoring).collect();
        monitors.sort_by(|a, b| a.name.cmp(&b.name));
        let listening = self.plan.trap_monitors.iter();
        let listening = listening.filter(|(_, spec)| spec.selection.includes(name, &agent.config));
        let trap_monitors = listening.map(|(name, _)| name.clone()).collect();
        Some(Examination { vitals: agent.vitals(now), monitors, trap_monitors })
    }
}
