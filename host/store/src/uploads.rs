//! What the database says of an upload: its kind, its name, and the digests of its files.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::pairs::Batch;

pub(crate) const PREFIX: &str = "shelves/";
pub(crate) const FOLDERS: [&str; 2] = ["files", "files.copy"];

/// A named token is kept as an upload with no files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UploadKind {
    Mibs,
    Modules,
    Profiles,
    Tokens,
}

/// What is kept under one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredUpload {
    /// Digests. A file is deleted once nothing names it.
    pub files: Vec<String>,
    /// Each kind has its own.
    #[serde(rename = "notes")]
    pub metadata: serde_json::Value,
}

/// Gives an uploaded file by its digest, from the store or from a backup.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, Error>;

/// SHA-256, in hex.
pub fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

impl UploadKind {
    pub(crate) fn key(self, name: &str) -> String {
        match self {
            Self::Mibs => format!("{PREFIX}mibs/{name}"),
            Self::Modules => format!("{PREFIX}modules/{name}"),
            Self::Profiles => format!("{PREFIX}profiles/{name}"),
            Self::Tokens => format!("{PREFIX}tokens/{name}"),
        }
    }
}

pub(crate) fn stage(
    batch: &mut Batch,
    key: &str,
    upload: Option<&StoredUpload>,
) -> Result<(), Error> {
    match upload {
        Some(upload) => batch.insert(key, serde_json::to_vec(upload).map_err(Error::failed)?),
        None => batch.remove(key),
    }
    Ok(())
}
