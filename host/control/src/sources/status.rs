//! How each source is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Kind, Name};

use super::{ScanProgress, Slot};
use crate::{ApplyError, Control};

/// Enough to judge a sync by.
const MAX_HELD_NAMES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    Running,
    /// Its last run has brought its agents up to date.
    Ok,
    Failed,
    /// Its last run would have removed many agents, and waits for approval.
    Held,
    /// It has `enabled = false`.
    Paused,
    /// In a cluster, this node does not run it.
    Elsewhere,
}

/// Since this collector's start.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SourceStatus {
    pub name: Name,
    #[serde(rename = "type")]
    pub method: String,
    pub state: SourceState,
    /// In a cluster, the node that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// While it tries credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<ScanProgress>,
    /// How many have ended.
    pub runs: u64,
    /// When the last one ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<String>,
    /// How long the last run took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Why the last run failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The devices that answered, or are listed.
    pub found: usize,
    /// The agents that the last run added.
    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
    /// The agents whose removal waits for approval.
    pub held: usize,
    /// The first of them.
    pub held_agents: Vec<Name>,
    /// Why devices are left out.
    pub notes: Vec<String>,
}

impl Control {
    pub(crate) fn source_statuses(&self) -> Vec<SourceStatus> {
        self.sources.slots.lock().iter().map(|(name, slot)| self.status_of(name, slot)).collect()
    }

    pub fn source_status(&self, name: &str) -> Result<SourceStatus, ApplyError> {
        let status = self.sources.slots.lock().get(name).map(|slot| self.status_of(name, slot));
        status.ok_or_else(|| ApplyError::NotFound(Kind::Sources, name.into()))
    }

    pub(super) fn status_of(&self, name: &str, slot: &Slot) -> SourceStatus {
        let Slot { source, last, running, is_requested, .. } = slot;
        let state = match last.error {
            _ if !self.runs_here(name, source) => SourceState::Elsewhere,
            _ if running.is_some() || *is_requested => SourceState::Running,
            Some(_) => SourceState::Failed,
            None if !last.held.is_empty() => SourceState::Held,
            None if !source.enabled => SourceState::Paused,
            None if last.runs == 0 => SourceState::Running,
            None => SourceState::Ok,
        };
        let [created, updated, deleted] = last.changes;
        SourceStatus {
            name: name.into(),
            method: source.method.word().into(),
            state,
            node: self.cluster.as_ref().and_then(|it| it.owner_of(source.zone.as_deref(), name)),
            progress: running.as_ref().and_then(|run| *run.progress.lock()),
            runs: last.runs,
            last_run: last.ended.clone(),
            last_success: last.succeeded.clone(),
            seconds: last.seconds,
            error: last.error.clone().filter(|_| state != SourceState::Elsewhere),
            found: last.found,
            created,
            updated,
            deleted,
            held: last.held.len(),
            held_agents: last.held.iter().take(MAX_HELD_NAMES).cloned().collect(),
            notes: last.notes.clone(),
        }
    }
}
