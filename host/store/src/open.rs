//! Opening a store: recovery, the upgrade of older formats, and reading the configuration.

use std::path::Path;

use trapline_config::{Config, Entry, Kind};

use crate::bucket::{self, Record, UNSEALED, place};
use crate::database::{self, DB_DIR};
use crate::error::{Error, damaged};
use crate::files::{self, JOURNAL_FILE};
use crate::history::History;
use crate::journal::{self, Journal};
use crate::key::{Key, Source};
use crate::pairs::{COMMIT_KEY, Commit, Pairs};
use crate::recovery::{Recovered, recover};
use crate::store::{REPLICA_KEY, REVISION_KEY, SALT_KEY, Store};

/// 2 is the same, but has no journal, and URLs in the clear. 1 also has one bucket in each row.
const FORMAT: u64 = 3;
const FORMAT_KEY: &str = "meta/format";

impl Store {
    /// Opens or makes the store of a data folder, and reads its configuration. With no passphrase,
    /// the key for secrets is a file in the folder. It repairs what it can, and writes nothing to a
    /// store that it refuses.
    pub fn open(data_dir: &Path, passphrase: Option<&[u8]>) -> Result<(Self, Config), Error> {
        let lock = files::lock(data_dir)?;
        let (history, recovered) = (History::open(data_dir)?, recover(data_dir)?);
        if let Some(found) = number(&recovered.pairs, FORMAT_KEY)?.filter(|&found| found > FORMAT) {
            return Err(Error::NewerFormat { found, known: FORMAT });
        }
        let revision = number(&recovered.pairs, REVISION_KEY)?.unwrap_or(0);
        let is_node = recovered.pairs.contains_key(REPLICA_KEY);
        recovered.check_is_latest(data_dir, &history, revision, is_node)?;

        let Recovered { mut pairs, journal_length, damaged: repaired, .. } = recovered;
        if pairs.is_empty() {
            pairs.insert(SALT_KEY.into(), files::random::<16>()?.into());
        }
        let salt = pairs.get(SALT_KEY).ok_or_else(|| damaged(SALT_KEY.as_bytes()))?;
        let (config, key) = load(&pairs, |needed| Key::load(data_dir, passphrase, salt, needed))?;
        let has_sealed = seal_outputs(&mut pairs, &config, &key)?;

        let mut commit = Commit::stated_in(&pairs).unwrap_or_default();
        let journal = match journal_length.filter(|_| !has_sealed) {
            Some(length) => Journal::resume(data_dir, &pairs, length)?,
            None => {
                pairs.insert(FORMAT_KEY.into(), FORMAT.to_be_bytes().into());
                commit = Commit::of(commit.number, &pairs);
                pairs.insert(COMMIT_KEY.into(), commit.to_bytes());
                Journal::create(data_dir, &pairs)?
            }
        };
        journal::write_head(data_dir, commit.number)?;
        files::sync(data_dir).map_err(Error::at(data_dir))?;
        let db = database::create(data_dir, pairs)?;
        if let Some(path) = repaired.map(|name| data_dir.join(name)) {
            let path = path.display();
            tracing::warn!(
                "{path} was damaged or missing; the store is repaired, at revision {revision}"
            );
        }
        if !is_node {
            history.report_gaps(revision);
        }
        let (data_dir, unsound) = (data_dir.into(), false);
        let store =
            Self { db, data_dir, key, revision, history, unsound, journal, commit, _lock: lock };
        store.repair_files()?;
        Ok((store, config))
    }

    pub fn exists(data_dir: &Path) -> bool {
        [DB_DIR, JOURNAL_FILE].iter().any(|name| data_dir.join(name).exists())
    }
}

fn number(pairs: &Pairs, place: &str) -> Result<Option<u64>, Error> {
    let Some(value) = pairs.get(place) else { return Ok(None) };
    let bytes = value.first_chunk().ok_or_else(|| damaged(place.as_bytes()))?;
    Ok(Some(u64::from_be_bytes(*bytes)))
}

/// Seals the outputs that are stored in the clear, though their URLs hold secrets. Tells whether
/// there were any.
fn seal_outputs(pairs: &mut Pairs, config: &Config, key: &Key) -> Result<bool, Error> {
    let (prefix, mut has_sealed) = (format!("{}{}/", bucket::PREFIX, Kind::Outputs), false);
    for (row, bytes) in pairs.iter_mut().filter(|(row, _)| row.starts_with(&prefix)) {
        let (kind, mut bucket) = bucket::read(row.as_bytes(), bytes)?;
        for (name, record) in bucket.iter_mut().filter(|(_, record)| record.seal == UNSEALED) {
            if config.get(kind, name).is_some_and(|entry| entry.holds_secrets()) {
                record.body = key.seal(place(kind, name).as_bytes(), &record.body)?;
                (record.seal, has_sealed) = (key.source as u8, true);
            }
        }
        *bytes = bucket::encode(&Vec::from_iter(&bucket));
    }
    Ok(has_sealed)
}

/// A store is tied to its key only while it holds a sealed entry.
fn load(
    pairs: &Pairs,
    load_key: impl Fn(Option<Source>) -> Result<Key, Error>,
) -> Result<(Config, Key), Error> {
    let (mut config, mut key) = (Config::default(), None);
    for (row, bytes) in pairs.iter().filter(|(row, _)| row.starts_with(bucket::PREFIX)) {
        let (kind, bucket) = bucket::read(row.as_bytes(), bytes)?;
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
#[cfg(test)]
mod tests_of_damage;
