//! The versions of a deployed module, as the store keeps them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_sandbox::Limits;
use trapline_store::StoredUpload;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// The one in use is the last.
    pub versions: Vec<ModuleVersion>,
    pub candidate: Option<ModuleVersion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModuleVersion {
    pub digest: String,
    pub bytes: usize,
    /// As the module gives it.
    pub version: String,
    pub deployed: String,
    pub limits: StoredLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ModuleLimits")]
pub struct StoredLimits {
    pub memory_bytes: u64,
    pub time_ms: u64,
    pub output_bytes: u64,
    pub log_lines_per_second: u32,
}

impl From<Limits> for StoredLimits {
    fn from(Limits { memory, time, output, log_rate }: Limits) -> Self {
        Self {
            memory_bytes: memory,
            time_ms: time.as_millis() as u64,
            output_bytes: output,
            log_lines_per_second: log_rate,
        }
    }
}

impl From<StoredLimits> for Limits {
    fn from(stored: StoredLimits) -> Self {
        Self {
            memory: stored.memory_bytes,
            time: Duration::from_millis(stored.time_ms),
            output: stored.output_bytes,
            log_rate: stored.log_lines_per_second,
        }
    }
}

impl History {
    pub fn to_stored(&self) -> Option<StoredUpload> {
        let files: Vec<_> =
            self.versions.iter().chain(&self.candidate).map(|one| one.digest.clone()).collect();
        (!files.is_empty()).then(|| StoredUpload { files, metadata: serde_json::json!(self) })
    }
}
