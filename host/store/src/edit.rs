//! One change of a store, which is made whole or not at all.

use trapline_config::Change;

use crate::{StoredUpload, UploadKind};

#[derive(Default)]
pub struct Edit<'a> {
    /// If there are any, they are a new revision.
    pub changes: &'a [Change],
    pub authorship: Authorship,
    /// The names that are put or, with None, removed.
    pub uploads: Vec<(UploadKind, &'a str, Option<StoredUpload>)>,
    /// The files that these name for the first time.
    pub contents: Vec<&'a [u8]>,
}

/// Who makes a revision, when and why.
#[derive(Clone, Debug, Default)]
pub struct Authorship {
    /// RFC 3339.
    pub time: String,
    pub author: String,
    pub note: Option<String>,
}

impl<'a> Edit<'a> {
    pub fn of_entries(changes: &'a [Change], authorship: Authorship) -> Self {
        Self { changes, authorship, ..Self::default() }
    }

    pub fn of_uploads(
        kind: UploadKind,
        changes: impl IntoIterator<Item = (&'a str, Option<StoredUpload>)>,
        contents: &[&'a [u8]],
    ) -> Self {
        let uploads = changes.into_iter().map(|(name, upload)| (kind, name, upload)).collect();
        Self { uploads, contents: contents.into(), ..Self::default() }
    }

    pub(crate) fn revision_after(&self, revision: u64) -> u64 {
        revision + u64::from(!self.changes.is_empty())
    }
}
