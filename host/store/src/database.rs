//! The sled database in `config/`: the copy of the store that a running host looks things up in.
//!
//! sled takes a damaged log for the end of it, then writes over the rest, and may panic. So a start
//! makes the database anew from the journal. It is read only where the journal will not do, and
//! then from a copy of its files.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::Error;
use crate::pairs::{Batch, Pairs};

pub(crate) const DB_DIR: &str = "config";
const SCRATCH_DIR: &str = "config.scratch";
/// Entries are held in memory elsewhere. sled's own default is a gigabyte.
const CACHE_BYTES: u64 = 4 << 20;

/// Nothing stays of the one before, whose old pages may have held secrets in the clear.
pub(crate) fn create(data_dir: &Path, pairs: Pairs) -> Result<sled::Db, Error> {
    let folder = data_dir.join(DB_DIR);
    remove(&data_dir.join(SCRATCH_DIR))?;
    remove(&folder)?;
    let db = sled::Config::new().path(&folder).cache_capacity(CACHE_BYTES).open()?;
    for (key, value) in pairs {
        db.insert(key, value)?;
    }
    db.flush()?;
    Ok(db)
}

/// On Linux sled's flush is no fsync. It is the journal that outlives a power cut.
pub(crate) fn write(db: &sled::Db, batch: Batch) -> Result<(), Error> {
    let mut all = sled::Batch::default();
    for (key, value) in batch.0 {
        match value {
            Some(value) => all.insert(&*key, value),
            None => all.remove(&*key),
        }
    }
    db.apply_batch(all)?;
    db.flush()?;
    Ok(())
}

pub(crate) fn pairs(db: &sled::Db) -> sled::Result<Pairs> {
    let own = |(key, value): (sled::IVec, sled::IVec)| {
        (String::from_utf8_lossy(&key).into_owned(), value.to_vec())
    };
    db.iter().map(|pair| pair.map(own)).collect()
}

/// What sled makes of the files that an earlier run left, which stay as they are. None if it
/// cannot read them.
pub(crate) fn salvage(data_dir: &Path) -> Result<Option<Pairs>, Error> {
    let (folder, scratch) = (data_dir.join(DB_DIR), data_dir.join(SCRATCH_DIR));
    if !folder.exists() {
        return Ok(Some(Pairs::new()));
    }
    remove(&scratch)?;
    let read = || {
        let config = sled::Config::new().path(&scratch).cache_capacity(CACHE_BYTES);
        let db = config.flush_every_ms(None).open()?;
        pairs(&db).and_then(|pairs| db.flush().map(|_| pairs))
    };
    let found = copy(&folder, &scratch).map(|()| read().ok());
    remove(&scratch).and(found)
}

fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop).map_err(Error::at(from));
    }
    fs::create_dir(to).map_err(Error::at(to))?;
    let entries = fs::read_dir(from).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(Error::at(from))?;
    entries.iter().try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
}

fn remove(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::at(folder)(error)),
        _ => Ok(()),
    }
}
