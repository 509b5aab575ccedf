//! The checks of an apply, with no host.

use std::collections::BTreeMap;

use trapline_config::{Config, Document, Kind, Problems};
use trapline_mib::MibFile;
use trapline_sandbox::{LoadError, Sandbox};

use super::catalogue::Catalogue;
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
        Ok(Self {
            config: Config::default(),
            library: MibLibrary::of_folders(mib_files),
            modules: Catalogue::new(Sandbox::new(None)?),
        })
    }

    pub fn add_module(&mut self, name: &str, bytes: &[u8]) -> Result<(), LoadError> {
        self.modules.add_unstored(name, bytes)
    }

    /// Later documents may refer to its entries. Gives how many of each kind there are now.
    pub fn check(&mut self, document: Document) -> Result<BTreeMap<Kind, usize>, Problems> {
        let document = self.library.check_names(document.taking_masks(), &self.config);
        let changes = self.config.diff(document, &self.modules)?;
        super::change::check_certificates(&changes)?;
        super::value_names::check(&changes, &self.library.mibs, &self.modules)?;
        self.config.apply(&changes);
        Ok(Kind::ALL.iter().map(|&kind| (kind, self.config.count(kind))).collect())
    }
}
