//! The MIBs of a host: those that its folders held at the start, and over them the uploads.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_config::{Config, Document, Problems, Quoted, check_name, nearest};
use trapline_mib::{MAX_FILE_BYTES, MibFile, Mibs, module_names};
use trapline_store::{ReadFile, Store, StoredUpload, UploadKind, digest};

use super::{ApplyError, names};

const MAX_UPLOADS: usize = 5_000;
const MAX_UPLOADED_BYTES: usize = 256 << 20;

pub(super) struct MibLibrary {
    pub folders: Vec<MibFile>,
    pub uploads: Uploads,
    pub mibs: Arc<Mibs>,
}

type Uploads = BTreeMap<String, Upload>;
/// By name. With no content, the upload is removed.
pub type Files = BTreeMap<String, Option<Arc<[u8]>>>;

#[derive(Clone)]
pub(super) struct Upload {
    pub digest: String,
    pub metadata: Metadata,
}

/// Stored. A field that is added later needs a default.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Metadata {
    /// Where two uploads define one module, the higher wins.
    sequence: u64,
    pub bytes: usize,
    pub modules: Vec<String>,
}

/// Of MIBs, and of libraries of profiles.
#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    TooLarge(String),
    /// What uses the names or profiles that would be lost.
    #[error(transparent)]
    InUse(Problems),
    #[error(transparent)]
    Other(#[from] ApplyError),
}

impl MibLibrary {
    pub fn open(store: &Store, folders: Vec<MibFile>) -> Result<Self, trapline_store::Error> {
        Ok(Self::of(store.uploads(UploadKind::Mibs)?, &|digest| store.file(digest), folders))
    }

    pub fn of_folders(folders: Vec<MibFile>) -> Self {
        Self { mibs: Arc::new(Mibs::load(&folders)), folders, uploads: Uploads::new() }
    }

    pub fn of(
        stored_uploads: BTreeMap<String, StoredUpload>,
        file: ReadFile,
        folders: Vec<MibFile>,
    ) -> Self {
        let upload = |(name, StoredUpload { mut files, metadata })| {
            let metadata = serde_json::from_value(metadata).unwrap_or_default();
            (name, Upload { digest: files.pop().unwrap_or_default(), metadata })
        };
        let uploads = stored_uploads.into_iter().map(upload).collect();
        let mibs = Arc::new(load(file, &folders, &uploads, &Files::new()));
        Self { folders, uploads, mibs }
    }

    pub fn reload(&mut self, store: &Store) -> Result<(), trapline_store::Error> {
        *self = Self::open(store, self.folders.clone())?;
        Ok(())
    }

    pub fn check_names(&self, document: Document, stored: &Config) -> Document {
        document.check_oids(stored, |name, role| names::fault(&self.mibs, name, role))
    }

    pub fn missing(&self, name: &str) -> UploadError {
        let holds = |upload: &Upload| upload.metadata.modules.iter().any(|module| module == name);
        let holder = self.uploads.iter().find(|(_, upload)| holds(upload)).map(|(name, _)| &**name);
        let in_folder = self.mibs.modules().iter().find(|report| report.module == name);
        let hint = match (holder, in_folder) {
            (Some(holder), _) => format!("; that module is in the upload {holder:?}"),
            (None, Some(report)) => format!("; that module comes from {}", report.file),
            (None, None) => nearest(name, self.uploads.keys().map(String::as_str))
                .map(|meant| format!("; did you mean {meant:?}?"))
                .unwrap_or_default(),
        };
        UploadError::NotFound(format!("there is no uploaded MIB {}{hint}", Quoted(name)))
    }

    /// The uploads as they would be after a request.
    pub fn uploads_after(&self, files: &Files) -> Result<Uploads, UploadError> {
        let too_many =
            || UploadError::TooLarge(format!("a collector keeps at most {MAX_UPLOADS} MIBs"));
        if files.values().flatten().count() > MAX_UPLOADS {
            return Err(too_many());
        }
        let (mut uploads, mut problems) = (self.uploads.clone(), Problems::default());
        let sequence = uploads.values().map(|old| old.metadata.sequence + 1).max().unwrap_or(0);
        for (name, content) in files {
            let Some(content) = content else {
                uploads.remove(name).ok_or_else(|| self.missing(name))?;
                continue;
            };
            if content.len() > MAX_FILE_BYTES {
                let (name, limit) = (Quoted(name), MAX_FILE_BYTES >> 20);
                return Err(UploadError::TooLarge(format!("{name} is larger than {limit} MiB")));
            }
            let modules = module_names(&MibFile { name: name.clone(), bytes: content.clone() });
            if let Err(rule) = check_name(name) {
                problems.add(format_args!("mibs.{}", Quoted(name)), rule);
            } else if modules.is_empty() {
                let cause = "holds no MIB module; one begins with `NAME DEFINITIONS ::= BEGIN`";
                problems.add(format_args!("mibs.{name}"), cause);
            }
            let metadata = Metadata { sequence, bytes: content.len(), modules };
            uploads.insert(name.clone(), Upload { digest: digest(content), metadata });
        }
        if !problems.is_empty() {
            Err(ApplyError::Invalid(problems).into())
        } else if uploads.len() > MAX_UPLOADS {
            Err(too_many())
        } else if uploads.values().map(|one| one.metadata.bytes).sum::<usize>() > MAX_UPLOADED_BYTES
        {
            let limit = MAX_UPLOADED_BYTES >> 20;
            Err(UploadError::TooLarge(format!("a collector keeps at most {limit} MiB of MIBs")))
        } else {
            Ok(uploads)
        }
    }
}

/// An upload that cannot be read is left out: the host must run for it to be uploaded again.
pub(super) fn load(file: ReadFile, folders: &[MibFile], uploads: &Uploads, fresh: &Files) -> Mibs {
    let mut in_order: Vec<_> = uploads.iter().collect();
    in_order.sort_by_key(|(_, upload)| upload.metadata.sequence);
    let mut files = folders.to_vec();
    for (name, upload) in in_order {
        let stored = || file(&upload.digest).map(Arc::from);
        match fresh.get(name).cloned().flatten().map_or_else(stored, Ok) {
            Ok(bytes) => files.push(MibFile { name: name.clone(), bytes }),
            Err(error) => tracing::error!("the MIB {name} is left out; add it again: {error}"),
        }
    }
    Mibs::load(&files)
}

impl Upload {
    pub fn stored(&self) -> StoredUpload {
        StoredUpload {
            files: vec![self.digest.clone()],
            metadata: serde_json::json!(self.metadata),
        }
    }
}
