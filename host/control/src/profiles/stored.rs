//! The libraries of profiles that were added to a host. Each is one stored file, of JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_config::Name;
use trapline_profile::{Libraries, Library, SourceFile};
use trapline_store::{Error, ReadFile, Store, StoredUpload, UploadKind, digest};

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Content {
    version: u32,
    files: Vec<SourceFile>,
}

#[derive(Clone, Default)]
pub struct StoredLibraries {
    pub libraries: Libraries,
    digests: BTreeMap<Name, String>,
}

/// What the store keeps under a library's name, and the file that this names.
pub fn pack(files: Vec<SourceFile>) -> (StoredUpload, Vec<u8>) {
    let content = serde_json::json!(Content { version: VERSION, files }).to_string().into_bytes();
    (StoredUpload { files: vec![digest(&content)], metadata: serde_json::json!({}) }, content)
}

pub fn unpack(upload: &StoredUpload, file: ReadFile) -> Result<Vec<SourceFile>, Error> {
    let content = file(upload.files.first().map_or("", String::as_str))?;
    match serde_json::from_slice(&content) {
        Ok(Content { version: VERSION, files }) => Ok(files),
        _ => Err(Error::Damaged("a library of profiles is of a later version".into())),
    }
}

impl StoredLibraries {
    pub fn reload(&mut self, store: &Store) -> Result<(), Error> {
        self.load(store.uploads(UploadKind::Profiles)?, &|digest| store.file(digest));
        Ok(())
    }

    /// One that is as before stays, so that its devices are not identified again. One that cannot be
    /// read is empty: the host must run for it to be added again.
    pub fn load(&mut self, uploads: BTreeMap<String, StoredUpload>, file: ReadFile) {
        self.libraries.added.retain(|name, _| uploads.contains_key(&**name));
        self.digests.retain(|name, _| uploads.contains_key(&**name));
        for (name, upload) in uploads {
            if self.digests.get(&*name) != upload.files.first() {
                let files = unpack(&upload, file).unwrap_or_else(|error| {
                    tracing::error!("the profiles of {name} are left out; add them again: {error}");
                    Vec::new()
                });
                self.set(&name, Some((Library::open(&name, &files).into(), &upload)));
            }
        }
    }

    pub fn set(&mut self, name: &str, library: Option<(Arc<Library>, &StoredUpload)>) {
        self.digests.remove(name);
        self.libraries.added.remove(name);
        if let Some((library, upload)) = library {
            self.digests.extend(upload.files.first().map(|digest| (name.into(), digest.clone())));
            self.libraries.added.insert(name.into(), library);
        }
    }
}
