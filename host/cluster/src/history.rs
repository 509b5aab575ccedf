//! The configuration in etcd: a snapshot, the changes since, and one small key that names them.
//!
//! A change of any size is first written as a blob, and is made by the one write that adds it to
//! that key, the [`Head`].

use serde::{Deserialize, Serialize};
use trapline_store::{Delta, ReplicaState, Store, Updates};

use crate::blobs::Blobs;
use crate::etcd::{Etcd, Pair};
use crate::identity::ClusterIdentity;
use crate::{Error, EtcdSettings};

pub const HEAD: &str = "state/head";
/// A snapshot is due after so many changes, or once they are larger than the last and than this.
const MOST_CHANGES: usize = 256;
const LEAST_BYTES: usize = 1 << 20;
/// From before a snapshot, so that a node which is a little behind need not read it.
const KEPT_CHANGES: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub revision: u64,
    /// Random ids, oldest first. The first is only a place to go on from, and has no blob.
    changes: Vec<String>,
    /// The last change that the snapshot has.
    snapshot: String,
    snapshot_bytes: usize,
    bytes_since: usize,
}

fn change_blob(id: &str) -> String {
    format!("changes/{id}")
}

fn snapshot_blob(id: &str) -> String {
    format!("snapshots/{id}")
}

pub fn file_blob(digest: &str) -> String {
    format!("files/{digest}")
}

impl Head {
    /// With no pair, that of a cluster that has had no change.
    pub fn from_pair(pair: Option<&Pair>) -> Result<Self, Error> {
        let read = |pair: &Pair| {
            serde_json::from_slice(&pair.value).map_err(|_| Error::Damaged(HEAD.into()))
        };
        pair.map_or_else(|| Ok(Self::default()), read)
    }

    /// The id of the latest change.
    pub fn position(&self) -> &str {
        self.changes.last().map_or("", |id| id)
    }

    /// To follow an etcd that has gone back would delete entries, and the backlogs of outputs.
    pub fn check_not_behind(&self, node: u64) -> Result<(), Error> {
        match self.revision {
            etcd if etcd >= node => Ok(()),
            _ if self.changes.is_empty() => Err(Error::Vanished),
            etcd => Err(Error::Older { etcd, node }),
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.after(id).is_some()
    }

    fn after(&self, id: &str) -> Option<&[String]> {
        self.changes.iter().position(|known| known == id).map(|at| &self.changes[at + 1..])
    }

    /// Gives the name of the change's blob. The first change of all is the first snapshot.
    pub fn add_change(&mut self, revision: u64, bytes: usize) -> String {
        self.revision = revision;
        self.bytes_since += bytes;
        self.changes.push(format!("{:016x}", fastrand::u64(..)));
        if self.changes.len() == 1 {
            self.add_snapshot(bytes)
        } else {
            change_blob(self.position())
        }
    }

    pub fn needs_snapshot(&self) -> bool {
        self.changes.len() >= MOST_CHANGES
            || self.bytes_since > self.snapshot_bytes.max(LEAST_BYTES)
    }

    /// Gives the name of its blob.
    pub fn add_snapshot(&mut self, bytes: usize) -> String {
        (self.snapshot, self.snapshot_bytes, self.bytes_since) = (self.position().into(), bytes, 0);
        self.changes.drain(..self.changes.len().saturating_sub(KEPT_CHANGES));
        snapshot_blob(&self.snapshot)
    }

    /// Those of files aside.
    pub fn blobs(&self) -> impl Iterator<Item = String> {
        self.changes.iter().skip(1).map(|id| change_blob(id)).chain([snapshot_blob(&self.snapshot)])
    }
}

pub struct History {
    pub etcd: Etcd,
    pub identity: ClusterIdentity,
}

impl History {
    /// For a store that is empty or has been in this cluster. With one that has, etcd need not answer.
    pub fn open(
        settings: &EtcdSettings,
        passphrase: &[u8],
        store: &Store,
    ) -> Result<(Self, bool), Error> {
        let (etcd, known) = (
            Etcd::new(settings)?,
            store.replica_state()?.map(|replica_state| replica_state.cluster),
        );
        if known.is_none() && !store.snapshot()?.is_empty() {
            return Err(Error::OwnConfiguration);
        }
        let (text, answers) = match (ClusterIdentity::read(&etcd), known) {
            (Ok(None), None) => {
                (ClusterIdentity::create(&etcd, ClusterIdentity::generate(passphrase)?)?, true)
            }
            (Ok(None), Some(_)) => return Err(Error::Vanished),
            (Ok(Some(text)), Some(known)) if text != known => return Err(Error::OtherCluster),
            (Ok(Some(text)), _) => (text, true),
            (Err(Error::Unreachable(_)), Some(known)) => (known, false),
            (Err(error), _) => return Err(error),
        };
        Ok((Self { etcd, identity: ClusterIdentity::open(text, passphrase)? }, answers))
    }

    pub fn blobs(&self) -> Blobs<'_> {
        Blobs { etcd: &self.etcd, key: &self.identity.key }
    }

    /// Also gives etcd's revision of it.
    pub fn head(&self) -> Result<(Head, i64), Error> {
        let pair = self.etcd.read(HEAD)?.pairs.pop();
        // With no identity, the lack of a head does not mean an empty configuration.
        self.check_identity(ClusterIdentity::read(&self.etcd)?.as_deref().map(str::as_bytes))?;
        Ok((Head::from_pair(pair.as_ref())?, pair.map_or(0, |pair| pair.mod_revision)))
    }

    pub fn check_identity(&self, found: Option<&[u8]>) -> Result<(), Error> {
        match found {
            Some(text) if text == self.identity.text.as_bytes() => Ok(()),
            Some(_) => Err(Error::OtherCluster),
            None => Err(Error::Vanished),
        }
    }

    pub fn replica_state_at(&self, head: &Head) -> ReplicaState {
        ReplicaState { cluster: self.identity.text.clone(), position: head.position().into() }
    }

    /// Brings the store to the present.
    pub fn catch_up(&self, store: &mut Store) -> Result<Updates, Error> {
        let mut head = self.head()?.0;
        loop {
            match self.bring_to(&head, store) {
                // A later change may have swept a blob away meanwhile.
                Err(Error::Damaged(what)) => match self.head()?.0 {
                    later if later != head => head = later,
                    _ => return Err(Error::Damaged(what)),
                },
                outcome => return outcome,
            }
        }
    }

    pub fn bring_to(&self, head: &Head, store: &mut Store) -> Result<Updates, Error> {
        let (before, replica_state) = (store.replica_state()?, self.replica_state_at(head));
        if before.as_ref() == Some(&replica_state) {
            return Ok(Updates::default());
        }
        head.check_not_behind(store.revision())?;
        if head.changes.is_empty() && !store.snapshot()?.is_empty() {
            return Err(Error::Vanished);
        }
        let read = |name: String| {
            serde_json::from_slice::<Delta>(&self.blobs().read(&name)?)
                .map_err(|_| Error::Damaged(name))
        };
        let replay = |start: Delta, ids: &[String]| {
            ids.iter().try_fold(start, |sum, id| read(change_blob(id)).map(|later| sum.then(later)))
        };
        let delta = match (
            before.and_then(|before| head.after(&before.position)),
            head.after(&head.snapshot),
        ) {
            (Some(missed), _) => replay(Delta::default(), missed)?,
            (None, Some(since)) => {
                store.difference_to(replay(read(snapshot_blob(&head.snapshot))?, since)?)?
            }
            (None, None) => Delta::default(),
        };
        for digest in delta.files().filter(|digest| store.file(digest).is_err()) {
            store.add_file(&self.blobs().read(&file_blob(digest))?)?;
        }
        Ok(store.apply_delta(&delta, &replica_state)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_head_stays_small_and_names_all_that_a_reader_needs() {
        let (mut head, mut written, mut random) =
            (Head::default(), BTreeSet::new(), fastrand::Rng::with_seed(7));
        for revision in 1..2_000 {
            let before = head.position().to_owned();
            let bytes = if random.u16(..400) == 0 { 9 << 20 } else { 90 };
            written.insert(head.add_change(revision, bytes));
            if head.needs_snapshot() {
                written.insert(head.add_snapshot(8 << 20));
            }
            assert!(head.changes.len() < MOST_CHANGES && head.bytes_since <= 9 << 20);
            assert!(
                head.blobs().all(|name| written.contains(&name))
                    && head.after(&head.snapshot).is_some()
            );
            assert_eq!(head.after(&before).map(<[String]>::len), (revision > 1).then_some(1));
        }
    }
}
