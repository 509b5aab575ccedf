use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use trapline_model::config::{Change, Config, Entry, Kind};

use crate::bucket::{self, Record, UNSEALED};
use crate::files::Syncer;
use crate::history::{Chapter, History};
use crate::key::{Key, Source};
use crate::{Edit, Error, files, shelves};

const DB_DIR: &str = "config";
/// 1 is the same, but with one bucket in each row.
const FORMAT: u64 = 2;
const FORMAT_KEY: &str = "meta/format";
const REVISION_KEY: &str = "meta/revision";
pub(crate) const SALT_KEY: &str = "meta/salt";

/// Entries are read once, at the start. sled's own default is a gigabyte.
const CACHE_BYTES: u64 = 4 << 20;

/// The configuration on disk. It holds its data folder's lock.
pub struct Store {
    pub(crate) db: sled::Db,
    pub(crate) data_dir: PathBuf,
    pub(crate) key: Key,
    pub(crate) revision: u64,
    pub(crate) history: History,
    /// After a failed write, nobody knows whether the disk has it.
    unsound: bool,
    syncer: Syncer,
    _lock: File,
}

impl Store {
    /// Opens or makes the store of a data folder, and reads its configuration. With no passphrase,
    /// the key for secrets is a file in the folder.
    pub fn open(data_dir: &Path, passphrase: Option<&[u8]>) -> Result<(Self, Config), Error> {
        let lock = files::lock(data_dir)?;
        let (history, db_dir) = (History::open(data_dir)?, data_dir.join(DB_DIR));
        let db = sled::Config::new().path(&db_dir).cache_capacity(CACHE_BYTES).open()?;
        match number(&db, FORMAT_KEY)? {
            Some(found) if found > FORMAT => {
                return Err(Error::NewerFormat { found, known: FORMAT });
            }
            Some(FORMAT) => {}
            older => {
                let mut batch = sled::Batch::default();
                batch.insert(FORMAT_KEY, &FORMAT.to_be_bytes());
                if older.is_none() {
                    batch.insert(SALT_KEY, &files::random::<16>()?);
                }
                write(&db, &db_dir, &mut Syncer::default(), batch)?;
                files::sync(data_dir).map_err(Error::at(data_dir))?;
            }
        }
        let salt = db.get(SALT_KEY)?.ok_or_else(|| damaged(SALT_KEY.as_bytes()))?;
        let (config, key) = load(&db, |needed| Key::load(data_dir, passphrase, &salt, needed))?;
        let revision = number(&db, REVISION_KEY)?.unwrap_or(0);
        Ok((
            Self {
                db,
                data_dir: data_dir.into(),
                key,
                revision,
                history,
                unsound: false,
                syncer: Syncer::default(),
                _lock: lock,
            },
            config,
        ))
    }

    pub fn exists(data_dir: &Path) -> bool {
        data_dir.join(DB_DIR).is_dir()
    }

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

    /// Returns once the edit would survive a power cut, with the revision then in force.
    pub fn commit(&mut self, edit: &Edit) -> Result<u64, Error> {
        let (revision, mut batch) = (edit.revision_after(self.revision), sled::Batch::default());
        edit.contents.iter().try_for_each(|content| self.add_file(content))?;
        Chapter::of(revision, edit)?.iter().try_for_each(|chapter| self.add_chapter(chapter))?;
        let changes = edit.changes.iter().map(|change| (change, revision));
        self.stage_entries(&mut batch, revision, changes)?;
        for (shelf, name, shelved) in &edit.shelved {
            shelves::stage(&mut batch, &shelf.key(name), shelved.as_ref())?;
        }
        self.write(batch)?;
        self.revision = revision;
        if !edit.shelved.is_empty() {
            self.sweep();
        }
        Ok(revision)
    }

    /// Each change comes with the revision that made it.
    pub(crate) fn stage_entries<'a>(
        &self,
        batch: &mut sled::Batch,
        revision: u64,
        changes: impl Iterator<Item = (&'a Change, u64)>,
    ) -> Result<(), Error> {
        batch.insert(REVISION_KEY, &revision.to_be_bytes());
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

    pub(crate) fn write(&mut self, batch: sled::Batch) -> Result<(), Error> {
        if self.unsound {
            return Err(Error::Unsound);
        }
        write(&self.db, &self.data_dir.join(DB_DIR), &mut self.syncer, batch)
            .inspect_err(|_| self.unsound = true)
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

/// What a sealed entry is bound to.
pub(crate) fn place(kind: Kind, name: &str) -> String {
    format!("{kind}/{name}")
}

pub(crate) fn damaged(place: &[u8]) -> Error {
    Error::Damaged(format!("{} cannot be read", place.escape_ascii()))
}

fn number(db: &sled::Db, place: &str) -> Result<Option<u64>, Error> {
    let Some(value) = db.get(place)? else { return Ok(None) };
    let bytes = value.first_chunk().ok_or_else(|| damaged(place.as_bytes()))?;
    Ok(Some(u64::from_be_bytes(*bytes)))
}

/// On Linux sled's flush is no fsync, and it never syncs its blobs or its folder.
fn write(
    db: &sled::Db,
    db_dir: &Path,
    syncer: &mut Syncer,
    batch: sled::Batch,
) -> Result<(), Error> {
    db.apply_batch(batch)?;
    db.flush()?;
    syncer.sync(db_dir).map_err(Error::at(db_dir))
}

/// A store is tied to its key only while it holds a sealed entry.
fn load(
    db: &sled::Db,
    load_key: impl Fn(Option<Source>) -> Result<Key, Error>,
) -> Result<(Config, Key), Error> {
    let (mut config, mut key) = (Config::default(), None);
    for stored in bucket::all(db) {
        let (kind, bucket) = stored?;
        for (name, Record { seal, mut body, .. }) in bucket {
            if seal != UNSEALED {
                let source =
                    [Source::File, Source::Passphrase].into_iter().find(|s| *s as u8 == seal);
                let place = place(kind, &name);
                let source = source.ok_or_else(|| damaged(place.as_bytes()))?;
                let loaded = key.take().map_or_else(|| load_key(Some(source)), Ok)?;
                body = key.insert(loaded).unseal(place.as_bytes(), &body)?;
            }
            let entry = Entry::from_revealed(kind, &name, &body);
            config.insert(name.into(), entry.map_err(|faults| Error::Damaged(faults.to_string()))?);
        }
    }
    Ok((config, key.map_or_else(|| load_key(None), Ok)?))
}

#[cfg(test)]
mod tests;
