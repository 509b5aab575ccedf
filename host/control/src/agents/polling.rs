//! Polling an agent now, and what all asking of a device has in common.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Kind, Name, Quoted};
use trapline_engine::{Condition, Examination, Monitoring, PollSummary, Vitals};
use trapline_model::time::rfc3339;

use super::poll_error::PollError;
use super::summary::milliseconds;
use crate::{ApplyError, Control};

const PATIENCE: Duration = Duration::from_secs(25);
const LOOK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct LastPoll {
    /// When it began.
    pub time: String,
    pub duration_ms: f64,
    /// How many the device gave.
    pub values: u64,
}

impl From<PollSummary> for LastPoll {
    fn from(PollSummary { began, duration, values, .. }: PollSummary) -> Self {
        Self { time: rfc3339(began), duration_ms: milliseconds(duration), values }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Polled {
    pub monitors: Vec<PollOutcome>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct PollOutcome {
    pub name: Name,
    /// False if the poll is still under way after 25 s. The rest is then of the one before.
    pub finished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_poll: Option<LastPoll>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<PollError>,
}

pub(super) fn no_agent(name: &str) -> ApplyError {
    ApplyError::NotFound(Kind::Agents, name.into())
}

impl Control {
    /// Why this collector sends the agent no request, if it does not.
    pub(super) fn why_not_polled(&self, agent: &Vitals) -> Option<String> {
        let apis = || self.cluster.as_ref().map(|cluster| cluster.apis());
        Some(match agent.condition {
            Condition::Paused => "The agent is paused: it has `enabled = false`.".into(),
            Condition::Elsewhere => {
                let apis = apis();
                let other = apis.as_ref().and_then(|apis| {
                    apis.of(&agent.name, &agent.config).filter(|api| *api != apis.own)
                });
                match other {
                    Some(api) => format!("Another node polls this agent; ask the one at {api}."),
                    None => {
                        "No node polls this agent at the moment; its zone may have none.".into()
                    }
                }
            }
            _ if !self.engine.may_poll() => {
                "This node has lost its lease, and polls nothing.".into()
            }
            _ => return None,
        })
    }

    /// An agent that this collector may send requests to.
    pub(super) fn polled_here(&self, name: &str) -> Result<Examination, ApplyError> {
        let found = self.engine.examine(name.into()).ok_or_else(|| no_agent(name))?;
        self.why_not_polled(&found.vitals).map_or(Ok(found), |why| Err(ApplyError::Conflict(why)))
    }

    /// Gives the agent as it is once each of its monitors is done, or the time is up.
    pub(super) fn wait_for_polls(
        &self,
        mut found: Examination,
        patience: Duration,
        is_done: impl Fn(&Monitoring) -> bool,
    ) -> Result<Examination, ApplyError> {
        let (began, name) = (Instant::now(), found.vitals.name.clone());
        while !found.monitors.iter().all(&is_done) && began.elapsed() < patience {
            std::thread::sleep(LOOK_INTERVAL);
            found = self.engine.examine(name.clone()).ok_or_else(|| no_agent(&name))?;
        }
        Ok(found)
    }

    /// The values go to the filters and outputs, as those of any poll do.
    pub fn poll_agent(&self, name: &str, only: Option<&str>) -> Result<Polled, ApplyError> {
        if let Some(only) =
            only.filter(|only| self.read(|all, _| !all.monitors.contains_key(*only)))
        {
            return Err(ApplyError::NotFound(Kind::Monitors, only.into()));
        }
        self.polled_here(name)?;
        let asked = self.engine.poll_now(name.into(), only.map(Name::from));
        let asked = asked.ok_or_else(|| no_agent(name))?;
        let is_wanted =
            |one: &Monitoring| one.matches && only.is_none_or(|only| *one.name == *only);
        let is_done = |one: &Monitoring| !is_wanted(one) || one.has_polled_since(asked);
        let found = self.wait_for_polls(self.polled_here(name)?, PATIENCE, is_done)?;
        let outcomes = found.monitors.into_iter().filter(is_wanted).map(|one| PollOutcome {
            finished: one.has_polled_since(asked),
            name: one.name,
            last_poll: one.last_poll.map(LastPoll::from),
            error: one.failure.map(PollError::from),
        });
        let monitors = Vec::from_iter(outcomes);
        match only {
            _ if !monitors.is_empty() => Ok(Polled { monitors }),
            Some(only) => Err(format!("The monitor {} does not serve this agent", Quoted(only))),
            None => Err("No monitor serves this agent".into()),
        }
        .map_err(|what| ApplyError::Conflict(format!("{what}; `trapline explain` says why.")))
    }
}
