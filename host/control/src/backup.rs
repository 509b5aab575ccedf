//! Backups, and making a host what one holds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Change, Config, Document, Kind, Problems};
use trapline_store::{Backup, Edit, Error as StoreError, StoredUpload, UploadKind};

use super::change::as_new;
use super::mib_library::MibLibrary;
use super::{Applied, ApplyError, ApplyOptions, Control};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Restored {
    #[serde(flatten)]
    pub applied: Applied,
    pub modules: RestoredUploads,
    pub mibs: RestoredUploads,
    /// Libraries of profiles.
    pub profiles: RestoredUploads,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Restocked")]
pub struct RestoredUploads {
    /// Those that were missing, or differed.
    pub restored: Vec<String>,
    /// Those that the backup lacks.
    pub deleted: Vec<String>,
}

impl RestoredUploads {
    fn between(
        present: BTreeMap<String, StoredUpload>,
        wanted: &BTreeMap<String, StoredUpload>,
    ) -> Self {
        let differing = wanted.iter().filter(|(name, stored)| present.get(*name) != Some(stored));
        Self {
            restored: differing.map(|(name, _)| name.clone()).collect(),
            deleted: present.into_keys().filter(|name| !wanted.contains_key(name)).collect(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.restored.iter().chain(&self.deleted).map(String::as_str)
    }
}

impl Control {
    pub fn backup(&self, passphrase: &[u8]) -> Result<Vec<u8>, ApplyError> {
        let backup = self.state.lock().store.backup()?;
        Ok(backup.seal(passphrase)?)
    }

    /// All or nothing: the backup's modules, MIBs and profiles are loaded beside the host's, and its entries
    /// are checked, before anything is stored.
    pub fn restore(&self, backup: Backup, options: &ApplyOptions) -> Result<Restored, ApplyError> {
        let entries = backup.content.changes().map(|change| change.map(|(change, _)| change));
        let entries: Vec<Change> =
            entries.collect::<Result<_, _>>().map_err(|error| Problems::one("", error))?;
        let document = || {
            Document::of(entries.iter().map(|one| (one.kind, one.name.clone(), one.after.clone())))
        };
        let file = |digest: &str| {
            backup.files.get(digest).cloned().ok_or_else(|| StoreError::Damaged(digest.into()))
        };
        let [backup_modules, backup_mibs, backup_profiles] =
            [UploadKind::Modules, UploadKind::Mibs, UploadKind::Profiles]
                .map(|kind| backup.uploads(kind));

        let state = &mut *self.begin_change(options.dry_run)?;
        let modules =
            RestoredUploads::between(state.store.uploads(UploadKind::Modules)?, &backup_modules);
        let mibs = RestoredUploads::between(state.store.uploads(UploadKind::Mibs)?, &backup_mibs);
        let profiles =
            RestoredUploads::between(state.store.uploads(UploadKind::Profiles)?, &backup_profiles);
        let catalogue = self.modules.fork();
        catalogue.libraries.write().load(backup_profiles.clone(), &file);
        catalogue.load_uploads(backup_modules.clone(), &file, |_| true)?;
        let library = MibLibrary::of(backup_mibs.clone(), &file, state.library.folders.clone());

        // Entries that stay as they are must suit the modules too. A name from a MIB folder that this
        // host lacks only raises an alert, as at a start.
        let mut whole = Config::default();
        whole.apply(&whole.diff(document(), &catalogue)?);
        let diff = state.config.diff(document().pruning(), &catalogue)?;
        let is_changed = !diff.is_empty()
            || modules.names().chain(mibs.names()).chain(profiles.names()).next().is_some();
        if is_changed && !options.dry_run {
            let outputs = self.prepare_with(&catalogue, &as_new(&whole, &[Kind::Outputs]))?;
            let mut edit = Edit::of_entries(&diff, options.noting("restore".into()).authorship());
            for (kind, changed, wanted) in [
                (UploadKind::Modules, &modules, &backup_modules),
                (UploadKind::Mibs, &mibs, &backup_mibs),
                (UploadKind::Profiles, &profiles, &backup_profiles),
            ] {
                edit.uploads
                    .extend(changed.names().map(|name| (kind, name, wanted.get(name).cloned())));
            }
            let named =
                edit.uploads.iter().flat_map(|(.., stored)| stored).flat_map(|one| &one.files);
            let contents: BTreeMap<_, _> =
                named.filter_map(|digest| backup.files.get_key_value(digest)).collect();
            edit.contents = contents.into_values().map(Vec::as_slice).collect();
            state.commit(&edit)?;
            self.modules.adopt(catalogue);
            state.library = library;
            state.config.apply(&diff);
            self.activate(state, &diff, outputs, true);
            tracing::info!(
                "revision {}: {} restored a backup",
                state.store.revision(),
                options.author
            );
        }
        Ok(Restored {
            applied: Applied::new(state.store.revision(), &diff, self.orphaned_by(&diff), options),
            modules,
            mibs,
            profiles,
        })
    }
}
