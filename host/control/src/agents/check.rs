//! Trying an agent's credential on the device.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Kind, Labels};
use trapline_engine::{Examination, Failure, LatestValue, probe};

use super::poll_error::PollError;
use super::summary::milliseconds;
use crate::{ApplyError, Control};

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Check")]
pub struct AgentCheck {
    pub ok: bool,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rtt_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<System>,
}

/// What a device says of itself.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct System {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uptime_seconds: Option<u64>,
}

impl System {
    fn of(values: &[LatestValue]) -> Self {
        let get = |name| {
            values.iter().find(|one| one.name.as_deref() == Some(name)).map(|one| one.value.clone())
        };
        Self {
            name: get("sysName"),
            description: get("sysDescr"),
            object_id: get("sysObjectID"),
            location: get("sysLocation"),
            uptime_seconds: get("sysUpTime")
                .and_then(|ticks| ticks.parse().ok())
                .map(|ticks: u64| ticks / 100),
        }
    }
}

impl AgentCheck {
    fn of(found: Option<Examination>) -> Self {
        let vitals = found.as_ref().map(|found| &found.vitals);
        let rtt_ms = vitals.and_then(|vitals| vitals.round_trip).map(milliseconds);
        let has_answered = vitals.is_some_and(|vitals| vitals.heard_at.is_some());
        let asked = found.and_then(|mut found| found.monitors.pop());
        match asked.as_ref().map(|asked| asked.values(&Labels::default())) {
            Some(values) if !values.is_empty() => {
                let message = "The device answers, and takes this credential.".into();
                Self { ok: true, message, reason: None, rtt_ms, system: Some(System::of(&values)) }
            }
            _ => {
                let silence = if has_answered { "not-returned" } else { "timeout" };
                let failure =
                    asked.and_then(|asked| asked.failure).unwrap_or(Failure::from(silence));
                let PollError { reason, message } = failure.into();
                Self { ok: false, message, reason: Some(reason), rtt_ms, system: None }
            }
        }
    }
}

impl Control {
    pub fn check_agent(&self, name: &str) -> Result<AgentCheck, ApplyError> {
        let found = self.read(|config, _| {
            let agent = config.agents.get(name)?;
            Some((agent.clone(), config.credentials.get(&agent.credential)?.clone()))
        });
        let (agent, credential) =
            found.ok_or_else(|| ApplyError::NotFound(Kind::Agents, name.into()))?;
        Ok(probe(&name.into(), &agent, credential).map_or_else(
            |error| AgentCheck {
                ok: false,
                message: format!("This collector cannot send to that address: {error}."),
                reason: Some("cannot-send".into()),
                rtt_ms: None,
                system: None,
            },
            AgentCheck::of,
        ))
    }
}
