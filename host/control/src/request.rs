//! How a change is asked for, and what comes of it.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Change, Difference, Kind, Problem, Problems};
use trapline_delivery::Backlog;
use trapline_store::Authorship;

#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// Check and compare, but change nothing.
    pub dry_run: bool,
    /// Show each entry before and after.
    pub detail: bool,
    /// For the history.
    pub author: String,
    pub note: Option<String>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// The revision now in force.
    pub revision: u64,
    pub dry_run: bool,
    pub diff: Vec<Difference>,
    /// The backlogs that lose their output. They are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orphans: Vec<Backlog>,
    /// What is allowed, but was hardly meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error(transparent)]
    Invalid(#[from] Problems),
    #[error("there is no {} {}", .0.singular(), trapline_config::Quoted(.1))]
    NotFound(Kind, String),
    /// Something other than an entry is not there.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Precondition(&'static str),
    #[error("the collector is stopping")]
    Stopping,
    #[error(transparent)]
    Store(#[from] trapline_store::Error),
    #[error(transparent)]
    Cluster(#[from] trapline_cluster::Error),
}

pub(super) fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl ApplyOptions {
    pub fn by(author: &str) -> Self {
        Self { dry_run: false, detail: false, author: author.into(), note: None }
    }

    pub(super) fn noting(&self, note: String) -> Self {
        Self { note: Some(note), ..self.clone() }
    }

    pub(super) fn authorship(&self) -> Authorship {
        Authorship { time: now(), author: self.author.clone(), note: self.note.clone() }
    }
}

impl Applied {
    pub(super) fn new(
        revision: u64,
        changes: &[Change],
        orphans: Vec<Backlog>,
        options: &ApplyOptions,
    ) -> Self {
        let diff = changes.iter().map(|change| change.show(options.detail)).collect();
        Self { revision, dry_run: options.dry_run, diff, orphans, warnings: Vec::new() }
    }
}
