//! What a shard tells of its agents.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Agent, FilterUse, Labels, Monitor, Name};
use trapline_model::time::{Micros, Now};

use super::columns::ValueColumns;
use super::failure::Failure;
use super::ids::{AgentId, Target};
use super::inventory::{AgentEntry, Inventory};
use super::latest::{LatestValue, latest_values};
use super::pipeline::{KeptPolls, Pipeline};
use super::poller::{Poller, Work};
use super::scheduler::Scheduler;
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
    /// False while its `match` or its profiles wait for the device to say what it is.
    pub is_decided: bool,
    pub failure: Option<Failure>,
    pub last_poll: Option<PollSummary>,
    /// Its first values for those who look are on their way.
    pub is_pending: bool,
    /// Its first values wait, since a poll now would give a false rate.
    pub is_put_off: bool,
    pub profiles: Vec<ProfileInUse>,
    sections: Vec<Arc<Monitor>>,
    kept: Vec<KeptPolls>,
    /// While a poll is due or running: when the one before it began, by the steady clock.
    busy_after: Option<Micros>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PollSummary {
    /// By the wall clock.
    pub began: Micros,
    pub duration: Micros,
    /// How many the device gave.
    pub values: u64,
}

impl Monitoring {
    /// Of the values that are kept, by the wall clock.
    pub fn time(&self) -> Option<Micros> {
        self.kept.iter().map(|polls| polls.latest.time).max()
    }

    /// After the transforms, and before the filters.
    pub fn values(&self, of_agent: &Labels) -> Vec<LatestValue> {
        self.kept.iter().flat_map(|polls| latest_values(polls, of_agent)).collect()
    }

    /// The same by column.
    pub fn columns(&self, of_agent: &Labels) -> ValueColumns {
        let mut columns = ValueColumns::default();
        self.kept.iter().for_each(|polls| columns.add(polls, of_agent));
        columns
    }

    /// Those of the sections of its profiles that the agent is polled for.
    pub fn section_transforms(&self) -> impl Iterator<Item = &FilterUse> {
        self.sections.iter().flat_map(|section| &section.transforms)
    }

    /// How many more there were, for which there was no room.
    pub fn omitted(&self) -> u64 {
        self.kept.iter().map(|polls| polls.latest.omitted).sum()
    }

    /// Whether a poll that was asked for at this steady time is over.
    pub fn has_polled_since(&self, asked: Micros) -> bool {
        self.busy_after.is_none_or(|began| began >= asked)
    }

    fn add_section(&mut self, section: Self) {
        self.failure = self.failure.take().or(section.failure);
        self.is_pending |= section.is_pending;
        self.is_put_off |= section.is_put_off;
        self.kept.extend(section.kept);
        self.busy_after = self.busy_after.into_iter().chain(section.busy_after).min();
        self.last_poll = self.last_poll.into_iter().chain(section.last_poll).reduce(|a, b| {
            let (began, duration) = (a.began.max(b.began), a.duration.max(b.duration));
            PollSummary { began, duration, values: a.values + b.values }
        });
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProfileInUse {
    /// As `LIBRARY/PROFILE`.
    pub name: String,
    /// Why the agent has it.
    pub reason: String,
    /// Those of its sections that the device has, and is polled for.
    pub sections: Vec<String>,
}

/// The parts that know how an agent is doing.
#[derive(Clone, Copy)]
pub struct Inspection<'a> {
    pub now: Now,
    pub inventory: &'a Inventory,
    pub transport: &'a Transport<Work>,
    pub poller: &'a Poller,
    pub scheduler: &'a Scheduler,
    pub pipeline: &'a Pipeline,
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
                let (name, own) =
                    (self.inventory.monitors.name(member.monitor), self.monitoring(target));
                monitors.push(Monitoring {
                    name,
                    matches,
                    is_decided: !matches,
                    is_pending: matches && own.is_pending,
                    kept: Vec::new(),
                    last_poll: own.last_poll.filter(|_| matches),
                    ..own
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
        let (mut whole, mut parts) = (self.monitoring(target), Vec::new());
        let monitor = |target: Target| self.inventory.monitors.get(target.monitor);
        for &other in &agent.targets {
            let section = monitor(other).and_then(|monitor| monitor.section.as_ref());
            let Some((_, part)) = section.filter(|(owner, _)| *owner == target.monitor) else {
                continue;
            };
            whole.add_section(self.monitoring(other));
            whole.sections.extend(monitor(other).map(|section| section.spec.clone()));
            parts.push(part);
        }
        let identification = monitor(target).and_then(|own| agent.target(own.identified_by?));
        if let Some(identification) = identification.filter(|_| self.poller.is_provisional(target))
        {
            return Monitoring {
                name: whole.name,
                is_decided: false,
                ..self.monitoring(identification)
            };
        }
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

    fn monitoring(self, target: Target) -> Monitoring {
        let (last, failure) = (self.poller.last_poll(target), self.poller.failure(target));
        let (kept, is_busy) = (self.pipeline.kept().of(target), self.scheduler.is_busy(target));
        Monitoring {
            name: self.inventory.monitors.name(target.monitor),
            matches: true,
            is_decided: true,
            is_pending: is_busy && kept.is_none() && failure.is_none(),
            is_put_off: self.pipeline.kept().awaits_rates(target.agent)
                && self.inventory.monitors.get(target.monitor).is_some_and(|one| one.needs_uptime)
                && (kept.is_none() && failure.is_none() && last.is_some()),
            failure,
            last_poll: last.map(|last| PollSummary {
                began: last.began + self.now.offset,
                duration: last.duration.get().into(),
                values: last.values.into(),
            }),
            profiles: Vec::new(),
            sections: Vec::new(),
            kept: kept.into_iter().cloned().collect(),
            busy_after: is_busy.then(|| last.map_or(Micros::MIN, |last| last.began)),
        }
    }
}
