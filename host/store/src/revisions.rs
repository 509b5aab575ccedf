//! Reads and writes the files of the [history](crate::history).

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trapline_config::{Change, Entry};

use crate::history::{Revision, RevisionRecord};
use crate::{Error, Key, Store, files};

const FORMAT: u64 = 1;
/// Past either, the oldest go.
const MOST_REVISIONS: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u64,
    #[serde(flatten)]
    revision: Revision,
}

type Line = (String, String, Option<Box<RawValue>>, Option<Box<RawValue>>);

impl Store {
    /// Those that are kept, the latest first. One whose seal does not open says so in its note.
    pub fn revisions(&self, before: u64) -> impl Iterator<Item = Result<Revision, Error>> {
        let kept = self.history.sizes.range(..before.min(self.revision + 1)).rev();
        kept.map(|(&revision, _)| match self.read_revision(revision, &self.key) {
            Ok(record) => Ok(record.revision),
            Err(Error::OtherKey(_) | Error::NewerFormat { .. }) => {
                let stated = self.open_revision(revision).map(|(stated, ..)| stated);
                let note = format!("history/{revision} is damaged, or has another key");
                Ok(Revision { revision, note: Some(note), ..stated.unwrap_or_default() })
            }
            Err(error) => Err(error),
        })
    }

    /// Its changes are read as they are asked for, after the first `skipped`.
    pub fn changes_of(
        &self,
        revision: u64,
        skipped: usize,
    ) -> Result<(Revision, impl Iterator<Item = Result<Change, Error>> + use<>), Error> {
        let record = self.read_revision(revision, &self.key)?;
        let lines = zstd::Decoder::with_buffer(std::io::Cursor::new(record.compressed))
            .map_err(Error::failed)?;
        let changes = BufReader::new(lines).lines().skip(skipped);
        let damaged = move || Error::Damaged(format!("revision {revision} cannot be read"));
        Ok((
            record.revision,
            changes.map(move |line| read_change(&line.map_err(|_| damaged())?).ok_or_else(damaged)),
        ))
    }

    fn read_revision(&self, revision: u64, key: &Key) -> Result<RevisionRecord, Error> {
        let (header, line, mut rest) = self.open_revision(revision)?;
        let mut sealed = Vec::new();
        rest.read_to_end(&mut sealed).map_err(Error::at(&self.history.path(revision)))?;
        let compressed = key.unseal(&line, &sealed).map_err(|_| Error::OtherKey(revision))?;
        Ok(RevisionRecord { revision: header, compressed })
    }

    /// The latest that fit, up to the first that cannot be read.
    pub(crate) fn latest_revisions(
        &self,
        most: usize,
        mut bytes: u64,
    ) -> impl Iterator<Item = RevisionRecord> {
        let kept = self.history.sizes.range(..=self.revision).rev().take(most);
        kept.map_while(move |(&revision, &size)| {
            bytes = bytes.checked_sub(size)?;
            self.read_revision(revision, &self.key).ok()
        })
    }

    /// Seals what `old_key` opens with the store's key.
    pub(crate) fn reseal_history(&mut self, old_key: &Key) -> Result<(), Error> {
        for revision in Vec::from_iter(self.history.sizes.keys().copied()) {
            if let Ok(record) = self.read_revision(revision, old_key) {
                self.add_revision(&record)?;
            }
        }
        Ok(())
    }

    pub(crate) fn add_revision(
        &mut self,
        RevisionRecord { revision, compressed }: &RevisionRecord,
    ) -> Result<(), Error> {
        let header = Header { format: FORMAT, revision: revision.clone() };
        let mut content = serde_json::to_vec(&header).map_err(Error::failed)?;
        content.push(b'\n');
        content.extend(self.key.seal(&content, compressed)?);
        files::replace(&self.history.path(revision.revision), &content)?;
        self.history.sizes.insert(revision.revision, content.len() as u64);
        self.history
            .trim(|count, bytes| count > MOST_REVISIONS || (count > 1 && bytes > MOST_BYTES));
        Ok(())
    }

    /// Also gives its first line, and the file from there on.
    fn open_revision(
        &self,
        revision: u64,
    ) -> Result<(Revision, Vec<u8>, impl Read + use<>), Error> {
        let path = self.history.path(revision);
        let mut file = match File::open(&path) {
            _ if revision > self.revision => return Err(Error::Forgotten(revision)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::Forgotten(revision));
            }
            file => BufReader::new(file.map_err(Error::at(&path))?),
        };
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).map_err(Error::at(&path))?;
        match serde_json::from_slice(&line) {
            Ok(Header { format: FORMAT, revision }) => Ok((revision, line, file)),
            Ok(Header { format, .. }) => Err(Error::NewerFormat { found: format, known: FORMAT }),
            Err(_) => Err(Error::OtherKey(revision)),
        }
    }
}

fn read_change(line: &str) -> Option<Change> {
    let (kind, name, before, after): Line = serde_json::from_str(line).ok()?;
    let kind = kind.parse().ok()?;
    let [before, after] = [before, after].map(|json| {
        json.map(|json| Entry::from_revealed(kind, &name, json.get().as_bytes())).transpose().ok()
    });
    Some(Change { kind, name: name.into(), before: before?, after: after? })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use trapline_config::Kind;

    use super::*;
    use crate::{Authorship, Edit};

    fn credential(community: &str) -> Option<Entry> {
        let keys = format!("version = 1\ncommunity = '{community}'");
        Entry::from_revealed(Kind::Credentials, "lab", keys.as_bytes()).ok()
    }

    #[test]
    fn a_revision_counts_once_it_is_committed_and_its_author_cannot_be_changed() {
        let folder = tempfile::tempdir().unwrap();
        let (mut store, _) = Store::open(folder.path(), None).unwrap();
        let (before, after) = (credential("hunter2"), credential("hunter3"));
        let changes = [Change { kind: Kind::Credentials, name: "lab".into(), before, after }];
        let edit = Edit::of_entries(
            &changes,
            Authorship { author: "noc".into(), ..Authorship::default() },
        );
        store.commit(&edit).unwrap();
        // As a crash between the two writes of a commit leaves it.
        store.add_revision(&RevisionRecord::of(2, &edit).unwrap().unwrap()).unwrap();

        let listed: Vec<_> = store.revisions(u64::MAX).map(Result::unwrap).collect();
        let (revision, read) = store.changes_of(1, 0).unwrap();
        assert_eq!((&*revision.author, revision.updated), ("noc", 1));
        assert_eq!(
            (listed, read.map(Result::unwrap).collect()),
            (vec![revision], changes.to_vec())
        );
        assert!(matches!(store.changes_of(2, 0), Err(Error::Forgotten(2))));

        let mut content = fs::read(store.history.path(1)).unwrap();
        let at = content.windows(3).position(|name| name == b"noc").unwrap();
        content[at] = b's';
        fs::write(store.history.path(1), content).unwrap();
        assert!(store.changes_of(1, 0).is_err());
        let listed = store.revisions(u64::MAX).next().unwrap().unwrap();
        assert!(listed.note.unwrap().contains("history/1 is damaged"));

        store.history.trim(|count, _| count > 1);
        assert!(!store.history.path(1).exists() && store.history.path(2).exists());
    }
}
