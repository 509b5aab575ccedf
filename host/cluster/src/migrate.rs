//! Moves a single node's store into a cluster.

use std::sync::Arc;

use trapline_store::Store;

use crate::etcd::Etcd;
use crate::history::History;
use crate::identity::ClusterIdentity;
use crate::{ChangeLock, Error, EtcdSettings};

/// Makes the store's entries, modules and MIBs those of a cluster that has none, and the store a
/// node's copy of them. A store that is such a copy already gives its cluster back to an etcd that
/// has lost it.
pub fn migrate(settings: &EtcdSettings, passphrase: &[u8], store: &mut Store) -> Result<(), Error> {
    let etcd = Etcd::new(settings)?;
    let text = match (ClusterIdentity::read(&etcd)?, store.replica_state()?) {
        (Some(text), _) => text,
        (None, Some(replica_state)) => ClusterIdentity::create(&etcd, replica_state.cluster)?,
        (None, None) => ClusterIdentity::create(&etcd, ClusterIdentity::generate(passphrase)?)?,
    };
    let history = Arc::new(History { etcd, identity: ClusterIdentity::open(text, passphrase)? });
    let mut lock = ChangeLock::take(history.clone())?;
    if !lock.is_first() {
        return Err(Error::NotEmpty);
    }
    for digest in store.named_files()? {
        lock.add_files(&[&store.file(&digest)?])?;
    }
    let snapshot = store.snapshot()?;
    let replica_state = history.replica_state_at(lock.publish(&snapshot)?);
    Ok(store.reseal(passphrase, &snapshot, &replica_state)?)
}
