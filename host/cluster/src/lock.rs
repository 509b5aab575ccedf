//! The right to change the configuration, which one node has at a time.
//!
//! Every write is on condition that the lock is still held. So a node that has stalled can spoil
//! nothing, and blobs that no head names can be deleted with no fear that one is about to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trapline_store::{Delta, Edit, Store, Updates, digest};

use crate::Error;
use crate::etcd::{Condition, Lease, Operation};
use crate::history::{HEAD, Head, History, file_blob};

const KEY: &str = "turn";
/// For how long a node that dies with the lock holds up the others.
const LEASE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);

/// Dropping it gives it up.
pub struct ChangeLock {
    lease: Lease,
    history: Arc<History>,
    head: Head,
    /// In etcd.
    head_revision: i64,
    has_garbage: bool,
}

impl ChangeLock {
    pub(crate) fn take(history: Arc<History>) -> Result<Self, Error> {
        let (etcd, began) = (&history.etcd, Instant::now());
        let lease = etcd.lease(LEASE, |_| {})?;
        loop {
            let is_free = Condition::unchanged_since(etcd.key(KEY), 0);
            let took = etcd
                .commit(vec![is_free], vec![Operation::put(etcd.key(KEY), Vec::new(), lease.id)])?;
            if took || etcd.read(KEY)?.pairs.iter().any(|pair| pair.lease == lease.id) {
                let (head, head_revision) = history.head()?;
                return Ok(Self { lease, history, head, head_revision, has_garbage: false });
            }
            if began.elapsed() > TIMEOUT {
                return Err(Error::Busy);
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..50)));
        }
    }

    pub(crate) fn is_first(&self) -> bool {
        self.head.position().is_empty()
    }

    /// Call it before a change is checked.
    pub fn catch_up(&self, store: &mut Store) -> Result<Updates, Error> {
        self.history.bring_to(&self.head, store)
    }

    /// As [`Store::commit`], for the whole cluster.
    pub fn commit(&mut self, store: &mut Store, edit: &Edit) -> Result<u64, Error> {
        if !edit.uploads.is_empty() {
            self.has_garbage = true;
            self.add_files(&edit.contents)?;
        }
        self.publish(&Delta::of(store.revision(), edit)?)?;
        let replica_state = self.history.replica_state_at(&self.head);
        store
            .commit(edit)
            .and_then(|_| store.set_replica_state(Some(&replica_state)))
            .map_err(Error::NotStored)?;
        Ok(store.revision())
    }

    pub(crate) fn add_files(&self, contents: &[&[u8]]) -> Result<(), Error> {
        self.write_blobs(contents.iter().map(|&content| (file_blob(&digest(content)), content)))
    }

    pub(crate) fn publish(&mut self, delta: &Delta) -> Result<&Head, Error> {
        let (json, mut head) =
            (serde_json::to_vec(delta).map_err(Error::other)?, self.head.clone());
        self.write_blobs([(head.add_change(delta.revision, json.len()), &json[..])])?;
        self.set_head(head)?;
        Ok(&self.head)
    }

    /// Clears up after the changes. What fails here is done after a later one.
    pub fn finish(mut self, store: &Store) {
        if let Err(error) = self.clear_up(store) {
            tracing::warn!("old changes stay in etcd for now: {error}");
        }
    }

    fn clear_up(&mut self, store: &Store) -> Result<(), Error> {
        if store.replica_state()? != Some(self.history.replica_state_at(&self.head)) {
            return Ok(());
        }
        if self.head.needs_snapshot() {
            let (json, mut head) =
                (serde_json::to_vec(&store.snapshot()?).map_err(Error::other)?, self.head.clone());
            self.write_blobs([(head.add_snapshot(json.len()), &json[..])])?;
            self.set_head(head)?;
            // The head from before has the same latest change, and so passes for this one.
            if self.history.head()?.0 != self.head {
                return Err(Error::Unconfirmed(self.history.etcd.url().into()));
            }
        } else if !self.has_garbage {
            return Ok(());
        }
        let files = store.named_files()?;
        let kept = self.head.blobs().chain(files.iter().map(|digest| file_blob(digest))).collect();
        self.history.blobs().delete_all_but(&kept, |operations| self.write(operations))
    }

    fn write_blobs<'a>(
        &self,
        blobs: impl IntoIterator<Item = (String, &'a [u8])>,
    ) -> Result<(), Error> {
        self.history.blobs().write(blobs, |operations| self.write(operations))
    }

    fn is_held(&self) -> Condition {
        Condition::held_by(self.history.etcd.key(KEY), self.lease.id)
    }

    fn write(&self, operations: Vec<Operation>) -> Result<(), Error> {
        self.history
            .etcd
            .commit(vec![self.is_held()], operations)?
            .then_some(())
            .ok_or(Error::LockLost)
    }

    fn set_head(&mut self, head: Head) -> Result<(), Error> {
        let etcd = &self.history.etcd;
        let put =
            Operation::put(etcd.key(HEAD), serde_json::to_vec(&head).map_err(Error::other)?, 0);
        let conditions =
            vec![self.is_held(), Condition::unchanged_since(etcd.key(HEAD), self.head_revision)];
        let outcome = etcd.commit(conditions, vec![put]);
        // Whatever the answer, an attempt that seemed to fail may have gone through.
        let found = self.history.head();
        let has_it = found.as_ref().is_ok_and(|(found, _)| found.has(head.position()));
        match outcome {
            Ok(false) if !has_it && found.is_ok() => return Err(Error::LockLost),
            Ok(false) | Err(Error::Unreachable(_)) if !has_it => {
                return Err(Error::Unconfirmed(etcd.url().into()));
            }
            Err(error) if !has_it => return Err(error),
            _ => {}
        }
        // With a revision that is out of date, the next write fails, which is safe.
        let revision = found.ok().filter(|(found, _)| *found == head).map(|(_, revision)| revision);
        self.head_revision = revision.unwrap_or(self.head_revision);
        self.head = head;
        Ok(())
    }
}
