//! Adding, listing and removing MIBs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::Quoted;
use trapline_mib::{Mibs, ModuleReport};
use trapline_store::{Edit, UploadKind};

use crate::mib_library::{Files, Upload, UploadError, load};
use crate::{Control, names};

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Mibs")]
pub struct MibListing {
    pub modules: Vec<ModuleReport>,
    pub uploads: Vec<MibUpload>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct MibUpload {
    pub name: String,
    pub bytes: usize,
    pub sha256: String,
    pub modules: Vec<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ChangedMibs {
    pub dry_run: bool,
    pub created: Vec<String>,
    pub updated: Vec<String>,
    pub deleted: Vec<String>,
    /// Those that the files of the request define.
    pub modules: Vec<ModuleReport>,
}

impl Control {
    /// Adds, replaces and removes all of these uploads or none, and loads the MIBs once.
    pub fn change_mibs(&self, files: &Files, dry_run: bool) -> Result<ChangedMibs, UploadError> {
        let state = &mut *self.begin_change(dry_run)?;
        let library = &state.library;
        let uploads = library.uploads_after(files)?;
        let mibs = load(&|digest| state.store.file(digest), &library.folders, &uploads, files);
        let lost = state.config.check_oids(|name, role| {
            let cause = names::fault(&mibs, name, role)?;
            let works_now = names::fault(&library.mibs, name, role).is_none();
            works_now.then(|| format!("uses {}, which would stop working: {cause}", Quoted(name)))
        });
        if !lost.is_empty() {
            return Err(UploadError::InUse(lost));
        }

        let modules = mibs.modules().iter().filter(|report| files.contains_key(&report.file));
        let modules = modules.cloned().collect();
        let (created, updated, deleted) = Default::default();
        let mut done = ChangedMibs { dry_run, created, updated, deleted, modules };
        for name in files.keys() {
            match (library.uploads.get(name), uploads.get(name)) {
                (None, _) => done.created.push(name.clone()),
                (_, None) => done.deleted.push(name.clone()),
                (Some(old), Some(new)) if old.digest == new.digest => {}
                _ => done.updated.push(name.clone()),
            }
        }
        if !dry_run {
            let change = |name| (name, uploads.get(name).map(Upload::stored));
            let changes: Vec<_> = files.keys().map(String::as_str).map(change).collect();
            let contents: Vec<_> = files.values().flatten().map(|content| &**content).collect();
            state.commit(&Edit::of_uploads(UploadKind::Mibs, changes, &contents))?;
            tracing::info!("MIBs changed; {} modules are loaded", mibs.modules().len());
            (state.library.uploads, state.library.mibs) = (uploads, Arc::new(mibs));
            self.activate(state, &[], Vec::new(), true);
        }
        Ok(done)
    }

    /// Everything, or one upload and the modules that are taken from it.
    pub fn list_mibs(&self, only: Option<&str>) -> Result<MibListing, UploadError> {
        let library = &self.state.lock().library;
        if let Some(name) = only.filter(|name| !library.uploads.contains_key(*name)) {
            return Err(library.missing(name));
        }
        let wanted = |file: &str| only.is_none_or(|name| name == file);
        let modules = library.mibs.modules().iter().filter(|report| wanted(&report.file));
        let uploads = library.uploads.iter().filter(|(name, _)| wanted(name));
        let listed = |(name, Upload { digest, metadata }): (&String, &Upload)| MibUpload {
            name: name.clone(),
            bytes: metadata.bytes,
            sha256: digest.clone(),
            modules: metadata.modules.clone(),
        };
        Ok(MibListing {
            modules: modules.cloned().collect(),
            uploads: uploads.map(listed).collect(),
        })
    }

    pub fn mibs(&self) -> Arc<Mibs> {
        self.state.lock().library.mibs.clone()
    }
}
