//! An open store, and the one way in which it is written.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use trapline_config::{Change, Entry, Kind};

use crate::bucket::{self, Record, UNSEALED, place};
use crate::database::{self, DB_DIR};
use crate::history::History;
use crate::journal::{self, Journal};
use crate::key::Key;
use crate::pairs::{Batch, COMMIT_KEY, Commit, Pairs};
use crate::{Error, files};

pub(crate) const REPLICA_KEY: &str = "meta/cluster";
pub(crate) const REVISION_KEY: &str = "meta/revision";
pub(crate) const SALT_KEY: &str = "meta/salt";

/// The configuration on disk. It holds its data folder's lock.
pub struct Store {
    pub(crate) db: sled::Db,
    pub(crate) data_dir: PathBuf,
    pub(crate) key: Key,
    pub(crate) revision: u64,
    pub(crate) history: History,
    /// After a failed write, nobody knows whether the disk has it.
    pub(crate) unsound: bool,
    pub(crate) journal: Journal,
    pub(crate) commit: Commit,
    pub(crate) _lock: File,
}

impl Store {
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// The number of commits so far.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The revision that last changed an entry.
    pub fn revision_of(&self, kind: Kind, name: &str) -> Result<Option<u64>, Error> {
        let (_, bucket) = bucket::find(&self.db, &bucket::row(kind, name), name)?;
        Ok(bucket.get(name).map(|record| record.revision))
    }

    /// Each change comes with the revision that made it.
    pub(crate) fn stage_entries<'a>(
        &self,
        batch: &mut Batch,
        revision: u64,
        changes: impl Iterator<Item = (&'a Change, u64)>,
    ) -> Result<(), Error> {
        batch.insert(REVISION_KEY, revision.to_be_bytes());
        let mut rows: BTreeMap<String, BTreeMap<&str, _>> = BTreeMap::new();
        for (change, revision) in changes {
            let row = rows.entry(bucket::row(change.kind, &change.name)).or_default();
            row.insert(&change.name, (change, revision));
        }
        for (row, mut changes) in rows {
            while let Some((last, _)) = changes.last_key_value() {
                let (least, mut bucket) = bucket::find(&self.db, &row, last)?;
                for (name, (Change { kind, after, .. }, revision)) in changes.split_off(&*least) {
                    match after {
                        Some(entry) => {
                            let record =
                                self.record(place(*kind, name).as_bytes(), entry, revision)?;
                            bucket.insert(name.into(), record)
                        }
                        None => bucket.remove(name),
                    };
                }
                bucket::stage(batch, &row, &least, &bucket);
            }
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, mut batch: Batch) -> Result<(), Error> {
        if self.unsound {
            return Err(Error::Unsound);
        }
        let mut commit = self.commit;
        commit.number += 1;
        for (key, value) in &batch.0 {
            let before = self.db.get(key)?;
            let both = before.as_deref().into_iter().chain(value.as_deref());
            both.for_each(|value| commit.toggle(key, value));
        }
        batch.insert(COMMIT_KEY, commit.to_bytes());

        self.unsound = true;
        if self.journal.needs_compaction() {
            self.compact_journal()?;
        }
        let size = self.journal.mebibytes();
        self.journal.append(&batch)?;
        database::write(&self.db, batch)?;
        journal::write_head(&self.data_dir, commit.number)?;
        (self.commit, self.unsound) = (commit, false);
        if self.journal.mebibytes() > size {
            files::keep_reserve(&self.data_dir);
        }
        Ok(())
    }

    /// A database that has been damaged since the start must not replace the sound journal.
    fn compact_journal(&mut self) -> Result<(), Error> {
        let is_whole = |pairs: &Pairs| Commit::of(self.commit.number, pairs) == self.commit;
        let Some(pairs) = database::pairs(&self.db).ok().filter(is_whole) else {
            let path = self.data_dir.join(DB_DIR);
            return Err(Error::DamagedFile {
                path,
                remedy: "restart the collector, which repairs it",
            });
        };
        self.journal = Journal::create(&self.data_dir, &pairs)?;
        Ok(())
    }

    fn record(&self, place: &[u8], entry: &Entry, revision: u64) -> Result<Record, Error> {
        let json = entry.reveal().map_err(Error::failed)?;
        let (seal, body) = match entry.holds_secrets() {
            true => (self.key.source as u8, self.key.seal(place, &json)?),
            false => (UNSEALED, json),
        };
        Ok(Record { revision, seal, body })
    }
}
