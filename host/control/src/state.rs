//! What a change works on, under one lock.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use parking_lot::MutexGuard;
use trapline_cluster::ChangeLock;
use trapline_config::{Config, Name};
use trapline_store::{Edit, Store};

use crate::ApplyError;
use crate::mib_library::MibLibrary;

pub(super) struct State {
    pub store: Store,
    pub config: Config,
    pub library: MibLibrary,
    pub cluster_state: ClusterState,
}

#[derive(Default)]
pub(super) struct ClusterState {
    /// While this node makes a change.
    pub lock: Option<ChangeLock>,
    /// Outputs that another node has accepted, and that cannot be opened here.
    pub unopened: BTreeSet<Name>,
    /// The latest that was raised.
    pub last_error: Option<String>,
}

/// The state, up to date, with nobody else able to change it.
pub(super) struct ChangeGuard<'a>(pub MutexGuard<'a, State>);

impl Deref for ChangeGuard<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for ChangeGuard<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for ChangeGuard<'_> {
    fn drop(&mut self) {
        if let Some(lock) = self.cluster_state.lock.take() {
            lock.finish(&self.store);
        }
    }
}

impl State {
    pub fn commit(&mut self, edit: &Edit) -> Result<u64, ApplyError> {
        match &mut self.cluster_state.lock {
            Some(lock) => Ok(lock.commit(&mut self.store, edit)?),
            None => Ok(self.store.commit(edit)?),
        }
    }
}
