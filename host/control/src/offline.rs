//! The checks of an apply, with no host.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use trapline_config::{Config, Document, Kind, Problems};
use trapline_engine::Update;
use trapline_mib::MibFile;
use trapline_profile::Library;
use trapline_sandbox::{LoadError, Module, Sandbox};

use super::catalogue::Catalogue;
use super::change::plan;
use super::mib_library::MibLibrary;

/// Stands for a host that starts empty.
pub struct Checker {
    config: Config,
    library: MibLibrary,
    modules: Catalogue,
}

impl Checker {
    /// The files are in rising precedence.
    pub fn new(mib_files: Vec<MibFile>) -> Result<Self, LoadError> {
        Self::with_cache(mib_files, None)
    }

    /// Compiled modules are kept in that folder.
    pub fn with_cache(mib_files: Vec<MibFile>, cache: Option<&Path>) -> Result<Self, LoadError> {
        Ok(Self {
            config: Config::default(),
            library: MibLibrary::of_folders(mib_files),
            modules: Catalogue::new(Sandbox::new(cache)?),
        })
    }

    pub fn add_module(&mut self, name: &str, bytes: &[u8]) -> Result<(), LoadError> {
        self.modules.add_unstored(name, bytes)
    }

    /// Of files with their paths. What it cannot take is in its `skipped`.
    pub fn add_library(&mut self, name: &str, files: &[(&str, &[u8])]) -> Arc<Library> {
        let library = Arc::new(self.modules.take_library(name, files).0);
        self.insert_library(library.clone());
        library
    }

    pub fn insert_library(&mut self, library: Arc<Library>) {
        self.modules.libraries.write().libraries.added.insert(library.name.clone(), library);
    }

    /// What a host would have its engine do, with the documents so far.
    pub fn update(&self) -> Update {
        let plan = Some(plan(&self.config, &self.library, &self.modules).into());
        let agents = self.config.agents.iter().map(|(name, it)| (name.clone(), Some(it.clone())));
        Update { plan, agents: agents.collect(), ..Update::default() }
    }

    pub fn module(&self, name: &str) -> Result<Arc<Module>, String> {
        self.modules.get(name)
    }

    /// Later documents may refer to its entries. Gives how many of each kind there are now.
    pub fn check(&mut self, document: Document) -> Result<BTreeMap<Kind, usize>, Problems> {
        let document = self.library.check_names(document.taking_masks(), &self.config);
        let changes = self.config.diff(document, &self.modules)?;
        super::change::check_certificates(&changes)?;
        super::value_names::check(&self.config, &changes, &self.library.mibs, &self.modules)?;
        self.config.apply(&changes);
        Ok(Kind::ALL.iter().map(|&kind| (kind, self.config.count(kind))).collect())
    }
}
