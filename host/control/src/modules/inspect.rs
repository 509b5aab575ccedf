//! What there is to know about the modules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_sandbox::{Description, Differences, Limits, LogLine, Report, Sandbox, World};
use trapline_store::digest;

use super::deploy::ModuleError;
use super::stored::{ModuleVersion, StoredLimits};
use super::uses::uses;
use crate::Control;
use crate::catalogue::Loaded;

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Module")]
pub struct ModuleInspection {
    pub name: String,
    pub used_by: Vec<String>,
    #[serde(flatten)]
    pub current: RunningModule,
    /// The latest first.
    pub earlier: Vec<ModuleVersion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<RunningModule>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct RunningModule {
    pub built_in: bool,
    pub digest: String,
    pub bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployed: Option<String>,
    pub limits: StoredLimits,
    #[serde(flatten)]
    pub load_state: LoadState,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum LoadState {
    Loaded {
        world: World,
        description: Box<Description>,
        #[serde(flatten)]
        report: Report,
        #[serde(skip_serializing_if = "Option::is_none")]
        differences: Option<Differences>,
    },
    Broken {
        error: String,
    },
}

impl RunningModule {
    fn new(name: &str, stored: Option<ModuleVersion>, loaded: Loaded, is_candidate: bool) -> Self {
        let in_effect =
            loaded.as_ref().map_or_else(|_| Limits::default(), |module| module.limits());
        let load_state = loaded.map_or_else(
            |error| LoadState::Broken { error },
            |module| LoadState::Loaded {
                world: module.world(),
                description: module.description().clone().into(),
                report: module.health().report(),
                differences: is_candidate.then(|| module.comparison().report()),
            },
        );
        match stored {
            Some(ModuleVersion { digest, bytes, deployed, limits, .. }) => Self {
                built_in: false,
                digest,
                bytes,
                deployed: Some(deployed),
                limits,
                load_state,
            },
            None => {
                let (file, limits) =
                    (Sandbox::builtin_bytes(name).unwrap_or_default(), in_effect.into());
                Self {
                    built_in: true,
                    digest: digest(file),
                    bytes: file.len(),
                    deployed: None,
                    limits,
                    load_state,
                }
            }
        }
    }
}

impl Control {
    pub fn inspect_modules(&self) -> Vec<ModuleInspection> {
        self.modules.names().iter().filter_map(|name| self.inspect_module(name).ok()).collect()
    }

    pub fn inspect_module(&self, name: &str) -> Result<ModuleInspection, ModuleError> {
        let used_by =
            self.read(|config, _| uses(config, name).into_iter().map(|one| one.path).collect());
        let mut upload = self.known_upload(name)?;
        Ok(ModuleInspection {
            name: name.into(),
            used_by,
            current: RunningModule::new(
                name,
                upload.history.versions.pop(),
                self.modules.get(name),
                false,
            ),
            earlier: upload.history.versions.into_iter().rev().collect(),
            candidate: upload
                .candidate
                .map(|loaded| RunningModule::new(name, upload.history.candidate, loaded, true)),
        })
    }

    /// Of the version in use or, with `shadow`, of the candidate.
    pub fn module_log(&self, name: &str, shadow: bool) -> Result<Vec<LogLine>, ModuleError> {
        let candidate = self.known_upload(name)?.candidate;
        let loaded = if shadow {
            candidate.unwrap_or_else(|| Err(format!("{name:?} has no candidate")))
        } else {
            self.modules.get(name)
        };
        Ok(loaded.map_err(ModuleError::Conflict)?.log_lines())
    }
}
