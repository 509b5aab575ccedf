//! What a shard tells of its agents.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Agent, Name};
use trapline_model::time::{Micros, Now};

use super::failure::Failure;
use super::ids::{AgentId, Target};
use super::inventory::{AgentEntry, Inventory};
use super::poller::{Latest, Poller, Work};
use super::transport::{Health, Transport};

/// Agents in one part of a survey, which holds the shard up for about a millisecond.
const SURVEYED_AT_ONCE: u32 = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "AgentState")]
pub enum Condition {
    Up,
    Down,
    /// Neither heard from nor given up on yet.
    Unknown,
    /// In a cluster, this node does not poll it.
    Elsewhere,
    /// It has `enabled = false`.
    Paused,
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
    pub profiles: Vec<ProfileInUse>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProfileInUse {
    /// As `LIBRARY/PROFILE`.
    pub name: String,
    /// Why the agent has it.
    pub reason: String,
    /// Those of its sections that the device has, and is polled for.
    pub sections: Vec<String>,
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

/// The parts that know how an agent is doing.
#[derive(Clone, Copy)]
pub struct Inspection<'a> {
    pub now: Now,
    pub inventory: &'a Inventory,
    pub transport: &'a Transport<Work>,
    pub poller: &'a Poller,
}

impl Inspection<'_> {
    fn vitals(self, id: AgentId) -> Option<Vitals> {
        let (agent, link) = (self.inventory.agents.get(id)?, self.transport.link(id)?);
        let health = self.transport.health(id);
        Some(Vitals {
            name: agent.name.clone(),
            config: agent.config.clone(),
            condition: match health {
                _ if !agent.config.enabled => Condition::Paused,
                _ if !agent.is_ours => Condition::Elsewhere,
                Health::Up => Condition::Up,
                Health::Down => Condition::Down,
                Health::Unknown => Condition::Unknown,
            },
            round_trip: link
                .round_trip
                .filter(|_| health == Health::Up)
                .map(|time| time.get().into()),
            heard_at: (link.heard_at != Micros::MIN).then(|| link.heard_at + self.now.offset),
            failure: agent.targets.iter().find_map(|&target| self.poller.failure(target)),
        })
    }

    pub fn survey(self, from: u32) -> (Vec<Vitals>, Option<u32>) {
        let (end, last) = (from.saturating_add(SURVEYED_AT_ONCE), self.inventory.agents.end());
        (
            (from..end.min(last)).filter_map(|id| self.vitals(id)).collect(),
            (end < last).then_some(end),
        )
    }

    pub fn examine(self, id: AgentId) -> Option<Examination> {
        let (agent, mut monitors) = (self.inventory.agents.get(id)?, Vec::new());
        let is_section = |target: &&Target| self.inventory.monitors.owner(target.monitor).is_some();
        for &target in agent.targets.iter().filter(|target| !is_section(target)) {
            let Some(identification) = &self.inventory.monitors.get(target.monitor)?.identification
            else {
                monitors.push(self.with_sections(agent, target));
                continue;
            };
            let decided = self.poller.decided_generation(target);
            for member in
                identification.members.iter().filter(|one| agent.target(one.monitor).is_none())
            {
                let matches = member.generation > decided;
                monitors.push(Monitoring {
                    name: self.inventory.monitors.name(member.monitor),
                    matches,
                    failure: self.poller.failure(target),
                    time: None,
                    values: Vec::new(),
                    omitted: 0,
                    profiles: Vec::new(),
                });
            }
        }
        monitors.sort_by(|a, b| a.name.cmp(&b.name));
        let listening = self.inventory.plan.trap_monitors.iter();
        let listening =
            listening.filter(|(_, spec)| spec.selection.includes(&agent.name, &agent.config));
        let trap_monitors = listening.map(|(name, _)| name.clone()).collect();
        Some(Examination { vitals: self.vitals(id)?, monitors, trap_monitors })
    }

    /// What the sections of its profiles have read counts as a monitor's own.
    fn with_sections(self, agent: &AgentEntry, target: Target) -> Monitoring {
        let (mut whole, mut parts) = (self.monitoring(target, self.poller.latest()), Vec::new());
        let monitor = |target: Target| self.inventory.monitors.get(target.monitor);
        for &other in &agent.targets {
            let section = monitor(other).and_then(|monitor| monitor.section.as_ref());
            let Some((_, part)) = section.filter(|(owner, _)| *owner == target.monitor) else {
                continue;
            };
            let own = self.monitoring(other, self.poller.latest());
            (whole.failure, whole.time) = (whole.failure.or(own.failure), whole.time.max(own.time));
            whole.values.extend(own.values);
            whole.omitted += own.omitted;
            parts.push(part);
        }
        let identification = monitor(target).and_then(|own| agent.target(own.identified_by?));
        for choice in
            identification.into_iter().flat_map(|it| self.poller.profiles(it, target.monitor))
        {
            let polled = choice.sections().filter(|it| parts.iter().any(|part| part.is_of(it)));
            let sections = polled.map(|section| section.name.to_string()).collect();
            let (name, reason) = (choice.name(), choice.reason.to_string());
            whole.profiles.push(ProfileInUse { name, reason, sections });
        }
        whole
    }

    fn monitoring(self, target: Target, latest: &Latest) -> Monitoring {
        let (polled, mut text) = (latest.of(target.agent, target.monitor), String::new());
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
        Monitoring {
            name: self.inventory.monitors.name(target.monitor),
            matches: true,
            failure: self.poller.failure(target),
            time: polled.map(|polled| polled.time + self.now.offset),
            values: values.collect(),
            omitted: polled.map_or(0, |polled| polled.omitted),
            profiles: Vec::new(),
        }
    }
}
