//! One agent with its monitors, and the senders that are no agent.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use trapline_config::{Labels, Name};
use trapline_engine::{Examination, LatestValue, Monitoring, ProfileInUse, Stranger, ValueColumns};
use trapline_model::time::rfc3339;

use super::poll_error::PollError;
use super::polling::{LastPoll, no_agent};
use super::summary::AgentSummary;
use crate::{ApplyError, Control};

/// How long a first look waits for the polls that it has caused. A page must not be held up.
const PATIENCE_OF_VALUES: Duration = Duration::from_millis(800);
const PATIENCE_OF_STATUS: Duration = Duration::from_secs(3);

#[derive(Serialize, JsonSchema)]
pub struct AgentValues {
    /// Those that serve the agent.
    monitors: Vec<MonitorStatus>,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentColumns {
    /// Those that have values kept.
    monitors: Vec<MonitorColumns>,
}

#[derive(Serialize, JsonSchema)]
struct MonitorColumns {
    name: Name,
    /// Of the values.
    time: String,
    #[serde(flatten)]
    values: ValueColumns,
    /// How many more there were.
    omitted: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentStatus {
    #[serde(flatten)]
    summary: AgentSummary,
    monitors: Vec<MonitorStatus>,
    trap_monitors: Vec<Name>,
}

#[derive(Serialize, JsonSchema)]
struct MonitorStatus {
    name: Name,
    /// False if its `match` leaves the device out.
    matches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<PollError>,
    /// Of the values.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_poll: Option<LastPoll>,
    /// A poll for its first values is under way or, for a monitor with rates, at most 30 s off.
    pending: bool,
    /// Those that were read last, after the transforms and before any filter.
    values: Vec<LatestValue>,
    /// How many more there were.
    omitted: u64,
    /// For a monitor with `profiles`, those that the agent has got.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    profiles: Vec<ProfileInUse>,
}

/// An address that sends traps, and is no agent's.
#[derive(Serialize, JsonSchema)]
pub struct Sender {
    address: String,
    /// In a storm of more than 10,000 a second, not all are counted.
    traps: u64,
    last_seen: String,
    /// The one that its latest trap matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    credential: Option<Name>,
    /// Why its latest trap matched none.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'static str>,
}

impl MonitorStatus {
    /// With the agent's labels, it has its values.
    fn new(monitoring: Monitoring, labels: Option<&Labels>) -> Self {
        Self {
            time: monitoring.time().map(rfc3339),
            values: labels.map(|labels| monitoring.values(labels)).unwrap_or_default(),
            omitted: monitoring.omitted(),
            name: monitoring.name,
            matches: monitoring.matches,
            error: monitoring.failure.map(PollError::from),
            last_poll: monitoring.last_poll.map(LastPoll::from),
            pending: monitoring.is_pending || monitoring.is_put_off,
            profiles: monitoring.profiles,
        }
    }
}

impl Control {
    fn look_at(
        &self,
        name: &str,
        only: Option<&str>,
        patience: Duration,
    ) -> Result<Examination, ApplyError> {
        let is_wanted = |one: &Monitoring| only.is_none_or(|only| *one.name == *only);
        let first = self.engine.watch(name.into()).ok_or_else(|| no_agent(name))?;
        let mut found =
            self.wait_for_polls(first, patience, |one| !is_wanted(one) || !one.is_pending)?;
        found.monitors.retain(is_wanted);
        Ok(found)
    }

    pub fn agent_status(&self, name: &str, with_values: bool) -> Result<AgentStatus, ApplyError> {
        let patience = if with_values { PATIENCE_OF_STATUS } else { Duration::ZERO };
        let Examination { vitals, monitors, trap_monitors, .. } =
            self.look_at(name, None, patience)?;
        let labels = with_values.then_some(&vitals.config.labels);
        let monitors = monitors.into_iter().map(|one| MonitorStatus::new(one, labels)).collect();
        Ok(AgentStatus { summary: self.summary_of(vitals), monitors, trap_monitors })
    }

    pub fn agent_values(
        &self,
        name: &str,
        monitor: Option<&str>,
    ) -> Result<AgentValues, ApplyError> {
        let Examination { vitals, monitors, .. } =
            self.look_at(name, monitor, PATIENCE_OF_VALUES)?;
        let serving = monitors.into_iter().filter(|one| one.matches);
        let labels = Some(&vitals.config.labels);
        Ok(AgentValues { monitors: serving.map(|one| MonitorStatus::new(one, labels)).collect() })
    }

    /// It waits for no poll.
    pub fn agent_columns(
        &self,
        name: &str,
        monitor: Option<&str>,
    ) -> Result<AgentColumns, ApplyError> {
        let Examination { vitals, monitors, .. } = self.look_at(name, monitor, Duration::ZERO)?;
        let monitors = monitors.into_iter().filter_map(|one| {
            let (time, values) = (rfc3339(one.time()?), one.columns(&vitals.config.labels));
            Some(MonitorColumns { time, values, omitted: one.omitted(), name: one.name })
        });
        Ok(AgentColumns { monitors: monitors.collect() })
    }

    pub fn senders(&self) -> Vec<Sender> {
        let sender = |Stranger { address, traps, last_seen, credential, .. }| Sender {
            address: address.to_string(),
            traps,
            last_seen: rfc3339(last_seen),
            refused: credential.as_ref().err().copied(),
            credential: credential.ok(),
        };
        self.engine.strangers().into_iter().map(sender).collect()
    }
}
