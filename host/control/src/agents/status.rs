//! One agent with its monitors, and the senders that are no agent.

use schemars::JsonSchema;
use serde::Serialize;
use trapline_config::{Kind, Name};
use trapline_engine::{Examination, LatestValue, Monitoring, ProfileInUse, Stranger};
use trapline_model::time::rfc3339;

use super::poll_error::PollError;
use super::summary::AgentSummary;
use crate::{ApplyError, Control};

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
    /// Those that were read last, before any filter.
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

impl Control {
    pub fn agent_status(&self, name: &str) -> Result<AgentStatus, ApplyError> {
        let missing = || ApplyError::NotFound(Kind::Agents, name.into());
        let Examination { vitals, monitors, trap_monitors, .. } =
            self.engine.examine(name.into()).ok_or_else(missing)?;
        let monitors = monitors.into_iter().map(|monitoring| {
            let Monitoring { name, matches, failure, time, values, omitted, profiles, .. } =
                monitoring;
            let (error, time) = (failure.map(PollError::from), time.map(rfc3339));
            MonitorStatus { name, matches, error, time, values, omitted, profiles }
        });
        Ok(AgentStatus {
            summary: self.summary_of(vitals),
            monitors: monitors.collect(),
            trap_monitors,
        })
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
