//! Changing which version of a module is in use, and which shadows it.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Change, Entry, Kind, Problems, check_name};
use trapline_sandbox::{Limits, LoadError, Module, Sandbox, World};
use trapline_store::{Edit, UploadKind, digest};

use super::stored::{History, ModuleVersion};
use super::uses::{check_uses, uses};
use crate::ApplyError;
use crate::Control;
use crate::catalogue::Upload;
use crate::request::now;
use crate::state::State;

const MAX_MODULES: usize = 256;
const KEPT_VERSIONS: usize = 10;

/// Those that are absent stay as the version before had them.
#[derive(Clone, Copy, Debug, Default)]
pub struct LimitChanges {
    pub memory: Option<u64>,
    pub time: Option<Duration>,
    pub output: Option<u64>,
    pub log_rate: Option<u32>,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Deployed {
    pub name: String,
    pub world: World,
    pub version: String,
    pub digest: String,
    pub shadow: bool,
    pub used_by: Vec<String>,
    /// `carried-over`, `reset`, or `none` where no instance had any.
    pub state: String,
    /// Why it was reset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_reason: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The name of the check, and the entries that it fails for.
    #[error("{1}")]
    Unfit(&'static str, Problems),
    #[error("{0}")]
    Name(&'static str),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error(transparent)]
    Apply(#[from] ApplyError),
}

impl From<trapline_store::Error> for ModuleError {
    fn from(error: trapline_store::Error) -> Self {
        Self::Apply(error.into())
    }
}

impl Control {
    /// With `shadow`, it becomes the candidate, and the version in use stays.
    pub fn deploy(
        &self,
        name: &str,
        bytes: &[u8],
        changes: LimitChanges,
        shadow: bool,
    ) -> Result<Deployed, ModuleError> {
        check_name(name).map_err(ModuleError::Name)?;
        let before = self
            .upload(name)
            .history
            .versions
            .last()
            .map_or_else(Limits::default, |last| last.limits.into());
        let limits = Limits {
            memory: changes.memory.unwrap_or(before.memory),
            time: changes.time.unwrap_or(before.time),
            output: changes.output.unwrap_or(before.output),
            log_rate: changes.log_rate.unwrap_or(before.log_rate),
        };
        let module = self.compile(name, bytes, limits)?;
        let version = ModuleVersion {
            digest: digest(bytes),
            bytes: bytes.len(),
            version: module.description().version.clone(),
            deployed: now(),
            limits: limits.into(),
        };
        let mut state = self.begin_change(false)?;
        let mut upload = self.upload(name);
        if !shadow {
            upload.make_current(version, module.clone());
        } else if self.modules.names().contains(name) {
            (upload.history.candidate, upload.candidate) =
                (Some(version), Some(Ok(module.clone())));
        } else {
            return Err(ModuleError::Conflict(format!(
                "there is no module {name:?} to shadow; deploy it without shadow first"
            )));
        }
        self.install(&mut state, name, (&module, shadow), upload, &[bytes])
    }

    /// Here and below, `seen` is the digest of the version that the caller means to act on.
    pub fn promote(&self, name: &str, seen: Option<&str>) -> Result<Deployed, ModuleError> {
        let mut state = self.begin_change(false)?;
        let mut upload = self.known_upload(name)?;
        upload.check_is(name, true, seen)?;
        let (Some(version), Some(loaded)) =
            (upload.history.candidate.take(), upload.candidate.take())
        else {
            return Err(ModuleError::Conflict(format!(
                "{name:?} has no candidate; deploy one as a shadow first"
            )));
        };
        let module = loaded.map_err(ModuleError::Conflict)?;
        upload.make_current(version, module.clone());
        self.install(&mut state, name, (&module, false), upload, &[])
    }

    /// Discards the version in use. The first of all may be a built-in one.
    pub fn roll_back(&self, name: &str, seen: Option<&str>) -> Result<Deployed, ModuleError> {
        let mut state = self.begin_change(false)?;
        let mut upload = self.known_upload(name)?;
        upload.check_is(name, false, seen)?;
        let module = match (upload.history.versions.pop(), upload.history.versions.last()) {
            (_, Some(earlier)) => {
                self.compile(name, &state.store.file(&earlier.digest)?, earlier.limits.into())?
            }
            (Some(_), None) if Sandbox::builtin_bytes(name).is_some() => {
                self.modules.builtin(name).map_err(ModuleError::Conflict)?
            }
            _ => return Err(ModuleError::Conflict(format!("{name:?} has no earlier version"))),
        };
        upload.current = upload.history.versions.last().map(|_| Ok(module.clone()));
        self.install(&mut state, name, (&module, false), upload, &[])
    }

    /// Removes the candidate alone or else every deployed version. A built-in module comes back.
    pub fn remove_module(
        &self,
        name: &str,
        shadow: bool,
        seen: Option<&str>,
    ) -> Result<(), ModuleError> {
        let mut state = self.begin_change(false)?;
        let upload = self.known_upload(name)?;
        upload.check_is(name, shadow, seen)?;
        let rest = match (shadow, &upload.candidate, &upload.current) {
            (true, None, _) => {
                return Err(ModuleError::Conflict(format!("{name:?} has no candidate")));
            }
            (true, ..) => Upload {
                history: History { candidate: None, ..upload.history },
                candidate: None,
                current: upload.current,
            },
            (false, None, None) => {
                return Err(ModuleError::Conflict(format!(
                    "{name:?} is built in, and cannot be removed"
                )));
            }
            (false, ..) => Upload::default(),
        };
        if let (false, Some(first)) = (shadow, uses(&state.config, name).first()) {
            let builtin = self.modules.builtin(name).map_err(|_| {
                ModuleError::Conflict(format!("{name:?} is in use by {}", first.path))
            })?;
            check_uses(name, &builtin, &uses(&state.config, name))?;
        }
        if let Some(library) = self.modules.library_using(name).filter(|_| !shadow) {
            let conflict = format!("{name:?} is in use by a profile of the library {library}");
            self.modules.builtin(name).map_err(|_| ModuleError::Conflict(conflict))?;
        }
        self.replace_upload(&mut state, name, rest, &[])
    }

    fn upload(&self, name: &str) -> Upload {
        self.modules.uploads.read().get(name).cloned().unwrap_or_default()
    }

    pub(super) fn known_upload(&self, name: &str) -> Result<Upload, ModuleError> {
        let known = self.modules.names().contains(name);
        known
            .then(|| self.upload(name))
            .ok_or_else(|| ModuleError::NotFound(self.modules.missing(name)))
    }

    fn compile(&self, name: &str, bytes: &[u8], limits: Limits) -> Result<Arc<Module>, LoadError> {
        let _alone = self.modules.compiling.lock();
        self.modules.sandbox.load(name, bytes, limits)
    }

    fn install(
        &self,
        state: &mut State,
        name: &str,
        (module, shadow): (&Module, bool),
        upload: Upload,
        contents: &[&[u8]],
    ) -> Result<Deployed, ModuleError> {
        let used = uses(&state.config, name);
        check_uses(name, module, &used)?;
        let used_by = used.into_iter().map(|one| one.path).collect();
        let stored =
            if shadow { upload.history.candidate.as_ref() } else { upload.history.versions.last() };
        let digest = stored.map_or_else(
            || digest(Sandbox::builtin_bytes(name).unwrap_or_default()),
            |one| one.digest.clone(),
        );
        module.health().take_handovers();
        self.replace_upload(state, name, upload, contents)?;
        let (carried_over, state_reason) = module.health().take_handovers();
        let state = match (carried_over, &state_reason) {
            (_, Some(_)) => "reset",
            (true, None) => "carried-over",
            (false, None) => "none",
        };
        let (world, version) = (module.world(), module.description().version.clone());
        Ok(Deployed {
            name: name.into(),
            world,
            version,
            digest,
            shadow,
            used_by,
            state: state.into(),
            state_reason,
        })
    }

    /// Returns once every shard has made the swap.
    fn replace_upload(
        &self,
        state: &mut State,
        name: &str,
        upload: Upload,
        contents: &[&[u8]],
    ) -> Result<(), ModuleError> {
        let stored = upload.history.to_stored();
        let set = |upload: Option<Upload>| match upload {
            Some(upload) => self.modules.uploads.write().insert(name.into(), upload),
            None => self.modules.uploads.write().remove(name),
        };
        let demand = self.modules.demand(&state.config);
        let before = set(stored.is_some().then_some(upload));
        let outputs =
            state.config.outputs.iter().filter(|(_, output)| output.formatter() == Some(name)).map(
                |(name, output)| {
                    let entry = Some(Entry::Output(output.clone()));
                    Change {
                        kind: Kind::Outputs,
                        name: name.clone(),
                        before: entry.clone(),
                        after: entry,
                    }
                },
            );
        let outputs: Vec<_> = outputs.collect();
        let store = || {
            if self.modules.uploads.read().len() > MAX_MODULES {
                return Err(ModuleError::Conflict(format!(
                    "a collector holds at most {MAX_MODULES} modules; remove one first"
                )));
            }
            let fits =
                self.modules.sandbox.check_capacity(&demand, &self.modules.demand(&state.config));
            fits.map_err(|cause| ModuleError::Conflict(cause.to_string()))?;
            let prepared = self.prepare(&outputs).map_err(ApplyError::from)?;
            state.commit(&Edit::of_uploads(UploadKind::Modules, [(name, stored)], contents))?;
            Ok(prepared)
        };
        let prepared = store().inspect_err(|_| drop(set(before)))?;
        self.activate(state, &[], prepared, true);
        self.modules.candidate(name).iter().for_each(|candidate| candidate.comparison().reset());
        tracing::info!("module {name} changed");
        Ok(())
    }
}

impl Upload {
    /// With no such version, the request is refused for that.
    fn check_is(&self, name: &str, shadow: bool, seen: Option<&str>) -> Result<(), ModuleError> {
        let History { versions, candidate, .. } = &self.history;
        match (if shadow { candidate.as_ref() } else { versions.last() }).zip(seen) {
            Some((version, seen)) if !version.digest.eq_ignore_ascii_case(seen) => {
                Err(ModuleError::Conflict(format!(
                    "another version of {name:?} has been deployed meanwhile; look at it first"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The same file again, as to end a quarantine or change a limit, adds no version.
    fn make_current(&mut self, version: ModuleVersion, module: Arc<Module>) {
        let versions = &mut self.history.versions;
        versions.pop_if(|last| last.digest == version.digest);
        versions.push(version);
        versions.drain(..versions.len().saturating_sub(KEPT_VERSIONS));
        self.current = Some(Ok(module));
    }
}
