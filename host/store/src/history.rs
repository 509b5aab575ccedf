//! Every revision, with its entries before and after.
//!
//! Each is a file in `history/`, named by its number: a line of JSON that says who made it and
//! when, then its changes, compressed with zstd, and sealed under that line. The changes are lines
//! of `[kind, name, before, after]`. The file is written before its commit, so one whose number is
//! past the store's revision does not count.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trapline_config::{Action, Change, Entry};

use crate::{Authorship, Edit, Error};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Revision {
    pub revision: u64,
    pub time: String,
    /// The name of the token.
    pub author: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// How many entries were.
    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
}

/// A revision with its changes. It has secrets in the clear.
#[derive(Serialize, Deserialize)]
pub(crate) struct RevisionRecord {
    pub revision: Revision,
    #[serde(with = "hex")]
    pub compressed: Vec<u8>,
}

impl RevisionRecord {
    /// None if the edit is no revision.
    pub fn of(
        revision: u64,
        Edit { changes, authorship, .. }: &Edit,
    ) -> Result<Option<Self>, Error> {
        if changes.is_empty() {
            return Ok(None);
        }
        let reveal = |entry: &Entry| raw(entry.reveal().map_err(Error::failed)?);
        let mut lines =
            std::io::BufWriter::new(zstd::Encoder::new(Vec::new(), 1).map_err(Error::failed)?);
        for Change { kind, name, before, after } in *changes {
            let [before, after] =
                [before, after].map(|entry| entry.as_ref().map(reveal).transpose());
            serde_json::to_writer(&mut lines, &(kind, name, before?, after?))
                .map_err(Error::failed)?;
            writeln!(lines).map_err(Error::failed)?;
        }
        let compressed =
            lines.into_inner().map_err(Error::failed)?.finish().map_err(Error::failed)?;
        let [created, updated, deleted] = [Action::Create, Action::Update, Action::Delete]
            .map(|action| changes.iter().filter(|change| change.action() == action).count());
        let Authorship { time, author, note } = authorship.clone();
        let revision = Revision { revision, time, author, note, created, updated, deleted };
        Ok(Some(Self { revision, compressed }))
    }
}

/// The size of each file.
pub(crate) struct History {
    folder: PathBuf,
    pub sizes: BTreeMap<u64, u64>,
}

impl History {
    pub fn open(data_dir: &Path) -> Result<Self, Error> {
        let folder = data_dir.join("history");
        let entries = fs::create_dir_all(&folder).and_then(|()| fs::read_dir(&folder));
        let size = |entry: fs::DirEntry| {
            Some((entry.file_name().to_str()?.parse().ok()?, entry.metadata().ok()?.len()))
        };
        let sizes = entries.map_err(Error::at(&folder))?.flatten().filter_map(size).collect();
        Ok(Self { folder, sizes })
    }

    pub fn path(&self, revision: u64) -> PathBuf {
        self.folder.join(revision.to_string())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn latest(&self) -> u64 {
        self.sizes.last_key_value().map_or(0, |(&revision, _)| revision)
    }

    /// For the store of a single host, which has seen every revision up to this one.
    pub fn report_gaps(&self, revision: u64) {
        let oldest = self.sizes.first_key_value().map_or(revision, |(&oldest, _)| oldest).max(1);
        if let Some(missing) = (oldest..=revision).rev().find(|&one| !self.has(one)) {
            let path = self.path(missing);
            tracing::warn!("{} is missing, so no rollback goes past it", path.display());
        }
        if self.latest() > revision {
            let path = self.path(self.latest());
            tracing::warn!("{} is of a change that was never finished", path.display());
        }
    }

    pub fn has(&self, revision: u64) -> bool {
        self.sizes.contains_key(&revision)
    }

    /// Deletes the oldest for as long as `is_too_much` says so of their number and their bytes.
    pub fn trim(&mut self, is_too_much: impl Fn(usize, u64) -> bool) {
        let mut bytes = self.sizes.values().sum();
        while is_too_much(self.sizes.len(), bytes)
            && let Some((oldest, size)) = self.sizes.pop_first()
        {
            let _ = fs::remove_file(self.path(oldest));
            bytes -= size;
        }
    }
}

pub(crate) fn raw(json: Vec<u8>) -> Result<Box<RawValue>, Error> {
    RawValue::from_string(String::from_utf8(json).map_err(Error::failed)?).map_err(Error::failed)
}
