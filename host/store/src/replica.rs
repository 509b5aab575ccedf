//! A store as the copy of a cluster's: differences that one store gives and another takes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use trapline_config::{Change, Entry, Kind};

use crate::bucket::place;
use crate::error::damaged;
use crate::history::{RevisionRecord, raw};
use crate::pairs::Batch;
use crate::store::{REPLICA_KEY, SALT_KEY};
use crate::{Edit, Error, Key, Store, StoredUpload, UploadKind, bucket, uploads};

/// How much of the history a snapshot has, and so a node that joins.
const SNAPSHOT_REVISIONS: usize = 200;
const SNAPSHOT_HISTORY_BYTES: u64 = 4 << 20;

/// Which cluster a store is a copy of, and as of which change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicaState {
    /// Its identity, as etcd has it.
    #[serde(rename = "charter")]
    pub cluster: String,
    pub position: String,
}

/// Entries and uploads that are put or, with None, deleted. It has secrets in the clear. Taking
/// one twice does no harm.
#[derive(Default, Serialize, Deserialize)]
pub struct Delta {
    /// Of the store, afterwards.
    pub revision: u64,
    /// By `kind/name`: the revision that last changed it, and its keys.
    entries: BTreeMap<String, Option<(u64, Box<RawValue>)>>,
    /// By their keys in the database.
    #[serde(rename = "shelves")]
    pub(crate) uploads: BTreeMap<String, Option<StoredUpload>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    history: Vec<RevisionRecord>,
}

/// What a delta has changed.
#[derive(Default)]
pub struct Updates {
    /// They have no `before`.
    pub changes: Vec<Change>,
    pub modules: BTreeSet<String>,
    pub has_mibs: bool,
    pub has_profiles: bool,
    pub has_tokens: bool,
}

impl Delta {
    /// `revision` is that of the store before.
    pub fn of(revision: u64, edit: &Edit) -> Result<Self, Error> {
        let (revision, mut entries) = (edit.revision_after(revision), BTreeMap::new());
        for Change { kind, name, after, .. } in edit.changes {
            let json = after.as_ref().map(|entry| raw(entry.reveal().map_err(Error::failed)?));
            entries.insert(place(*kind, name), json.transpose()?.map(|json| (revision, json)));
        }
        let uploads =
            edit.uploads.iter().map(|(kind, name, upload)| (kind.key(name), upload.clone()));
        let history = RevisionRecord::of(revision, edit)?.into_iter().collect();
        Ok(Self { revision, entries, uploads: uploads.collect(), history })
    }

    /// With no `before`, and each with the revision that last changed its entry.
    pub fn changes(&self) -> impl Iterator<Item = Result<(Change, u64), Error>> {
        self.entries.iter().map(|(place, stated)| {
            let unknown =
                |cause: String| Error::Failed(format!("{place} needs a newer trapline: {cause}"));
            let (kind, name) = place.split_once('/').unwrap_or_default();
            let kind: Kind = kind.parse().map_err(|_| unknown("there is no such kind".into()))?;
            let after = stated
                .as_ref()
                .map(|(_, json)| Entry::from_revealed(kind, name, json.get().as_bytes()));
            let after = after.transpose().map_err(|faults| unknown(faults.to_string()))?;
            let revision = stated.as_ref().map_or(0, |(revision, _)| *revision);
            Ok((Change { kind, name: name.into(), before: None, after }, revision))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.uploads.is_empty()
    }

    /// The two as one.
    pub fn then(mut self, later: Self) -> Self {
        self.entries.extend(later.entries);
        self.uploads.extend(later.uploads);
        self.history.extend(later.history);
        Self { revision: later.revision, ..self }
    }

    /// The digests of the files that it names.
    pub fn files(&self) -> impl Iterator<Item = &String> + use<'_> {
        self.uploads.values().flatten().flat_map(|upload| &upload.files)
    }
}

/// Leaves in `wanted` what must be put or deleted to get there from `present`.
fn subtract<T>(
    wanted: &mut BTreeMap<String, Option<T>>,
    present: BTreeMap<String, Option<T>>,
    same: impl Fn(&T, &T) -> bool,
) {
    wanted.retain(|_, value| value.is_some());
    for (key, value) in present {
        let is_same = wanted
            .entry(key.clone())
            .or_default()
            .as_ref()
            .zip(value)
            .is_some_and(|(new, old)| same(new, &old));
        if is_same {
            wanted.remove(&key);
        }
    }
}

impl Store {
    /// None for the store of a single node.
    pub fn replica_state(&self) -> Result<Option<ReplicaState>, Error> {
        let read = |json: sled::IVec| {
            serde_json::from_slice(&json).map_err(|_| damaged(REPLICA_KEY.as_bytes()))
        };
        self.db.get(REPLICA_KEY)?.map(read).transpose()
    }

    pub fn set_replica_state(&mut self, replica_state: Option<&ReplicaState>) -> Result<(), Error> {
        self.write(batch_with(replica_state)?)
    }

    /// What makes an empty store this one.
    pub fn snapshot(&self) -> Result<Delta, Error> {
        let history = self.latest_revisions(SNAPSHOT_REVISIONS, SNAPSHOT_HISTORY_BYTES).collect();
        Ok(Delta { history, ..self.present()? })
    }

    /// A snapshot with no history.
    pub(crate) fn present(&self) -> Result<Delta, Error> {
        let mut entries = BTreeMap::new();
        for stored in bucket::all(&self.db) {
            let (kind, bucket) = stored?;
            for (name, record) in bucket {
                let (place, revision) = (place(kind, &name), record.revision);
                let json = raw(record.open(&place, &self.key)?)?;
                entries.insert(place, Some((revision, json)));
            }
        }
        let uploads = self.uploads_below(uploads::PREFIX)?.into_iter();
        let uploads = uploads
            .map(|(key, upload)| (format!("{}{key}", uploads::PREFIX), Some(upload)))
            .collect();
        Ok(Delta { revision: self.revision, entries, uploads, history: Vec::new() })
    }

    /// What makes this store the one of that snapshot.
    pub fn difference_to(&self, mut snapshot: Delta) -> Result<Delta, Error> {
        let present = self.present()?;
        subtract(&mut snapshot.entries, present.entries, |new, old| {
            (new.0, new.1.get()) == (old.0, old.1.get())
        });
        subtract(&mut snapshot.uploads, present.uploads, PartialEq::eq);
        Ok(snapshot)
    }

    /// Takes all of it or none. Add its files first.
    pub fn apply_delta(
        &mut self,
        delta: &Delta,
        replica_state: &ReplicaState,
    ) -> Result<Updates, Error> {
        let (changes, revisions): (_, Vec<_>) = delta.changes().collect::<Result<_, _>>()?;
        let (mut updates, mut batch) =
            (Updates { changes, ..Updates::default() }, batch_with(Some(replica_state))?);
        // Its own revisions would pass for those of the cluster.
        if self.replica_state()?.is_none() && bucket::all(&self.db).next().is_none() {
            self.history.trim(|_, _| true);
        }
        for record in &delta.history {
            let revision = record.revision.revision;
            if revision > self.revision || !self.history.has(revision) {
                self.add_revision(record)?;
            }
        }
        self.stage_entries(&mut batch, delta.revision, updates.changes.iter().zip(revisions))?;
        for (key, upload) in &delta.uploads {
            uploads::stage(&mut batch, key, upload.as_ref())?;
            updates
                .modules
                .extend(key.strip_prefix(&UploadKind::Modules.key("")).map(String::from));
            updates.has_mibs |= key.starts_with(&UploadKind::Mibs.key(""));
            updates.has_profiles |= key.starts_with(&UploadKind::Profiles.key(""));
            updates.has_tokens |= key.starts_with(&UploadKind::Tokens.key(""));
        }
        self.write(batch)?;
        self.revision = delta.revision;
        if !delta.uploads.is_empty() {
            self.delete_unused_files();
        }
        Ok(updates)
    }

    /// Seals its secrets with this passphrase from now on. The snapshot is its own.
    pub fn reseal(
        &mut self,
        passphrase: &[u8],
        snapshot: &Delta,
        replica_state: &ReplicaState,
    ) -> Result<(), Error> {
        let salt = self.db.get(SALT_KEY)?.ok_or_else(|| damaged(SALT_KEY.as_bytes()))?;
        let before = std::mem::replace(&mut self.key, Key::derive(passphrase, &salt)?);
        match self.apply_delta(snapshot, replica_state) {
            Ok(_) => self.reseal_history(&before),
            Err(error) => {
                self.key = before;
                Err(error)
            }
        }
    }
}

fn batch_with(replica_state: Option<&ReplicaState>) -> Result<Batch, Error> {
    let mut batch = Batch::default();
    match replica_state {
        Some(replica_state) => {
            batch.insert(REPLICA_KEY, serde_json::to_vec(replica_state).map_err(Error::failed)?)
        }
        None => batch.remove(REPLICA_KEY),
    }
    Ok(batch)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest;

    #[test]
    fn a_copy_ends_up_the_same_by_deltas_and_by_snapshots() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let [mut original, mut by_deltas, mut by_snapshots] =
            folders.each_ref().map(|folder| Store::open(folder.path(), None).unwrap().0);
        let (replica_state, mut missed) =
            (ReplicaState { cluster: "c".into(), position: "p".into() }, Delta::default());
        let json = |store: &Store| serde_json::to_string(&store.snapshot().unwrap()).unwrap();
        for step in 0..24_usize {
            let (name, is_put) = (format!("n{}", step % 5), step % 3 != 2);
            let mut commit = |edit: Edit| {
                let delta = Delta::of(original.revision(), &edit).unwrap();
                original.commit(&edit).map(|_| delta).unwrap()
            };
            let delta = if step.is_multiple_of(4) {
                let changes = [(
                    &*name,
                    is_put
                        .then(|| StoredUpload { files: vec![digest(b"x")], metadata: step.into() }),
                )];
                commit(Edit::of_uploads(UploadKind::Modules, changes, &[b"x"]))
            } else {
                let keys = format!("version = 1\ncommunity = 'secret-{step}'");
                let after = is_put.then(|| {
                    Entry::from_revealed(Kind::Credentials, &name, keys.as_bytes()).unwrap()
                });
                let changes =
                    [Change { kind: Kind::Credentials, name: name.into(), before: None, after }];
                commit(Edit { changes: &changes, ..Edit::default() })
            };
            missed = missed.then(delta);
            if step % 6 == 5 {
                by_deltas.apply_delta(&std::mem::take(&mut missed), &replica_state).unwrap();
                let difference = by_snapshots.difference_to(original.snapshot().unwrap()).unwrap();
                by_snapshots.apply_delta(&difference, &replica_state).unwrap();
                assert_eq!(
                    [json(&by_deltas), json(&by_snapshots)],
                    [json(&original), json(&original)]
                );
                assert!(
                    by_snapshots.difference_to(original.snapshot().unwrap()).unwrap().is_empty()
                );
            }
        }
        assert!(json(&original).contains("secret-22"));
        assert_eq!(by_snapshots.revisions(u64::MAX).flatten().count(), 18);
    }
}
