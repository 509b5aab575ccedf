//! An agent, as a list shows it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::Name;
use trapline_engine::{Condition, Vitals};
use trapline_model::time::{MILLISECOND, Micros, rfc3339};

use super::poll_error::PollError;
use crate::Control;

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct AgentSummary {
    pub name: Name,
    pub address: String,
    pub credential: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Name>,
    pub labels: BTreeMap<String, String>,
    pub state: Condition,
    /// The round-trip time of its latest answer to a first try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rtt_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_answer: Option<String>,
    /// While the latest poll of one of its monitors has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<PollError>,
    /// If this collector has refused any in the last hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_traps: Option<RefusedTraps>,
}

/// Traps from an agent that matched no credential.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct RefusedTraps {
    /// Of the latest, as the ledger spells it.
    pub reason: String,
    pub message: String,
    /// In a storm of more than 10,000 a second, not all are counted.
    pub count: u64,
    pub last_seen: String,
}

impl Control {
    pub(super) fn summary_of(&self, vitals: Vitals) -> AgentSummary {
        let refused_traps = self.engine.refused_traps(&vitals.name).map(|refused| {
            let cause = trapline_engine::RefusedTraps::cause(refused.reason).unwrap_or_default();
            RefusedTraps {
                reason: refused.reason.into(),
                message: format!("its traps are refused: {cause}"),
                count: refused.count,
                last_seen: rfc3339(refused.last_seen),
            }
        });
        AgentSummary { refused_traps, ..vitals.into() }
    }
}

pub(super) fn milliseconds(time: Micros) -> f64 {
    time as f64 / MILLISECOND as f64
}

impl From<Vitals> for AgentSummary {
    fn from(Vitals { name, config, condition, round_trip, heard_at, failure, .. }: Vitals) -> Self {
        Self {
            name,
            address: config.address.to_string(),
            credential: config.credential.clone(),
            group: config.group.clone(),
            labels: config.labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
            state: condition,
            rtt_ms: round_trip.map(milliseconds),
            last_answer: heard_at.map(rfc3339),
            error: failure.map(PollError::from),
            refused_traps: None,
        }
    }
}
