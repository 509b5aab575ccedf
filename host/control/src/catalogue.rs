//! The modules and profiles that a configuration may name: those that were deployed, and the built-in ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use trapline_config::{
    Change, Config, Entry, Modules, Name, Output, Problem, Problems, Quoted, Role, nearest,
};
use trapline_delivery::{Formatters, subscription};
use trapline_model::Subscription;
use trapline_profile::ProfileSet;
use trapline_sandbox::{Demand, Limits, LoadError, Module, ParamError, Sandbox};
use trapline_store::{ReadFile, Store, StoredUpload, UploadKind};

use crate::modules::stored::{History, ModuleVersion};
use crate::modules::uses::{check_role, filters_in_use};
use crate::profiles::StoredLibraries;

pub(super) struct Catalogue {
    pub sandbox: Arc<Sandbox>,
    /// Changed only under the lock of the state.
    pub uploads: RwLock<BTreeMap<Name, Upload>>,
    /// Likewise.
    pub libraries: RwLock<StoredLibraries>,
    /// One at a time, since a large module takes every core and a gigabyte.
    pub compiling: Arc<Mutex<()>>,
}

/// A module, or why its stored file does not give one.
pub(super) type Loaded = Result<Arc<Module>, String>;

#[derive(Clone, Default)]
pub(super) struct Upload {
    pub history: History,
    /// None where only a candidate for a built-in module was deployed.
    pub current: Option<Loaded>,
    pub candidate: Option<Loaded>,
}

impl Catalogue {
    pub fn new(sandbox: Sandbox) -> Self {
        let (uploads, libraries, compiling) = Default::default();
        Self { sandbox: sandbox.into(), uploads, libraries, compiling }
    }

    /// A module that does not load matters only to the entries that use it.
    pub fn open(sandbox: Sandbox, store: &Store) -> Result<Self, trapline_store::Error> {
        let catalogue = Self::new(sandbox);
        catalogue.libraries.write().reload(store)?;
        catalogue.reload(store, |_| true).map(|()| catalogue)
    }

    /// A copy to try changes on, which may then be [adopted](Self::adopt).
    pub fn fork(&self) -> Self {
        let uploads = RwLock::new(self.uploads.read().clone());
        let libraries = RwLock::new(self.libraries.read().clone());
        Self {
            sandbox: self.sandbox.clone(),
            uploads,
            libraries,
            compiling: self.compiling.clone(),
        }
    }

    pub fn adopt(&self, fork: Self) {
        *self.uploads.write() = fork.uploads.into_inner();
        *self.libraries.write() = fork.libraries.into_inner();
    }

    pub fn add_unstored(&self, name: &str, bytes: &[u8]) -> Result<(), LoadError> {
        let current = Some(Ok(self.sandbox.load(name, bytes, Limits::default())?));
        self.uploads.write().insert(name.into(), Upload { current, ..Upload::default() });
        Ok(())
    }

    pub fn reload(
        &self,
        store: &Store,
        has_changed: impl Fn(&str) -> bool,
    ) -> Result<(), trapline_store::Error> {
        self.load_uploads(
            store.uploads(UploadKind::Modules)?,
            &|digest| store.file(digest),
            has_changed,
        )
    }

    /// Loads those that have changed. A version that is loaded already stays as it is.
    pub fn load_uploads(
        &self,
        stored_uploads: BTreeMap<String, StoredUpload>,
        file: ReadFile,
        has_changed: impl Fn(&str) -> bool,
    ) -> Result<(), trapline_store::Error> {
        self.uploads.write().retain(|name, _| stored_uploads.contains_key(&**name));
        for (name, stored) in stored_uploads.into_iter().filter(|(name, _)| has_changed(name)) {
            let history: History = serde_json::from_value(stored.metadata).map_err(|error| {
                trapline_store::Error::Damaged(format!("module {name}: {error}"))
            })?;
            let Upload { history: old, current, candidate } =
                self.uploads.read().get(&*name).cloned().unwrap_or_default();
            let loaded = [(old.versions.last(), current), (old.candidate.as_ref(), candidate)];
            let load =
                |version: &ModuleVersion, places: &[(Option<&ModuleVersion>, Option<Loaded>)]| {
                    let known = places.iter().find(|(old, _)| *old == Some(version));
                    known.and_then(|(_, loaded)| loaded.clone()).unwrap_or_else(|| {
                        let bytes = file(&version.digest).map_err(|error| error.to_string())?;
                        let _alone = self.compiling.lock();
                        self.sandbox
                            .load(&name, &bytes, version.limits.into())
                            .map_err(|error| error.to_string())
                    })
                };
            let candidate = history.candidate.as_ref().map(|version| load(version, &loaded[1..]));
            // A candidate that has left that place was promoted.
            let places = if history.candidate == old.candidate { &loaded[..1] } else { &loaded };
            let current = history.versions.last().map(|version| load(version, places));
            if let Some(Err(cause)) = &current {
                tracing::error!("the module {name} does not load: {cause}");
            }
            self.uploads
                .write()
                .insert(name.as_str().into(), Upload { history, current, candidate });
        }
        Ok(())
    }

    pub fn names(&self) -> BTreeSet<Name> {
        self.uploads
            .read()
            .keys()
            .cloned()
            .chain(Sandbox::builtin_names().map(Name::from))
            .collect()
    }

    pub fn missing(&self, name: &str) -> String {
        let names = self.names();
        let hint = match nearest(name, names.iter().map(|name| &**name)) {
            Some(meant) => format!("did you mean {meant:?}?"),
            None => format!(
                "deploy it, or use one of {}",
                Vec::from_iter(names.iter().take(30).cloned()).join(", ")
            ),
        };
        format!("there is no module {}; {hint}", Quoted(name))
    }

    /// The version in use.
    pub fn get(&self, name: &str) -> Result<Arc<Module>, String> {
        let deployed = self.uploads.read().get(name).and_then(|upload| upload.current.clone());
        match deployed {
            Some(loaded) => {
                loaded.map_err(|cause| format!("the module {name:?} does not load: {cause}"))
            }
            None => self.builtin(name),
        }
    }

    pub fn builtin(&self, name: &str) -> Result<Arc<Module>, String> {
        let loaded = self.sandbox.builtin(name).ok_or_else(|| self.missing(name))?;
        loaded.map_err(|error| format!("the module {name:?} does not load: {error}"))
    }

    pub fn formatters(&self, name: &str) -> Result<Formatters, String> {
        Ok(Formatters {
            current: self.get(name)?,
            candidate: self.candidate(name),
            json: self.builtin("json")?,
        })
    }

    /// The one in use, if it has one and that loads.
    pub fn formatter(&self, output: &Output) -> Option<Arc<Module>> {
        self.get(output.formatter()?).ok()
    }

    pub fn subscriptions(&self, config: &Config) -> Vec<Subscription> {
        let of_output =
            |output: &Arc<Output>| subscription(output, self.formatter(output).as_deref());
        config.outputs.values().filter_map(of_output).collect()
    }

    pub fn candidate(&self, name: &str) -> Option<Arc<Module>> {
        self.uploads.read().get(name)?.candidate.clone()?.ok()
    }

    /// Those that each use runs.
    fn versions(&self, name: &str) -> impl Iterator<Item = Arc<Module>> {
        self.get(name).into_iter().chain(self.candidate(name))
    }

    pub fn demand(&self, config: &Config) -> Demand {
        let mut demand = Demand::default();
        filters_in_use(config)
            .flat_map(|name| self.versions(name))
            .for_each(|one| demand.add_use(one));
        demand
    }

    /// Whether the sandbox can hold the filters of `config` after these changes.
    pub fn check_capacity(&self, config: &Config, changes: &[Change]) -> Result<(), Problems> {
        let adds =
            |change: &&Change| change.after.iter().any(|entry| entry.filters().next().is_some());
        let Some(last) = changes.iter().rfind(adds) else { return Ok(()) };
        let before = self.demand(config);
        let mut after = before.clone();
        for change in changes {
            let [old, new] = [&change.before, &change.after].map(|entry| {
                entry
                    .iter()
                    .flat_map(Entry::filters)
                    .flat_map(|filter| self.versions(&filter.module))
            });
            old.for_each(|module| after.remove_use(&module));
            new.for_each(|module| after.add_use(module));
        }
        let checked = self.sandbox.check_capacity(&before, &after);
        checked.map_err(|cause| Problems::one(format_args!("{}.filters", last.path()), cause))
    }
}

impl Modules for Catalogue {
    fn check_profiles(&self, profiles: &[Name]) -> Vec<(usize, String)> {
        ProfileSet::new(profiles, &self.libraries.read().libraries).1
    }

    fn check_role(&self, name: &str, role: Role) -> Result<(), String> {
        check_role(name, &*self.get(name)?, role)
    }

    fn check_params(&self, name: &str, params: &Value) -> Vec<Problem> {
        let errors = self.get(name).map(|module| module.check_params(params)).unwrap_or_default();
        errors.into_iter().map(|ParamError { path, message }| Problem { path, message }).collect()
    }
}
