//! In a cluster, which node has each group.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_config::{Agent, Name};
use trapline_model::time::Micros;

use crate::Traps;
use crate::plan::stable_hash;

/// Of each zone. All nodes of a cluster must agree on it.
pub const PARTITIONS: usize = 1024;

/// The link to another node.
pub trait Peer: Send + Sync {
    /// Gives back what it cannot take. It must not block.
    fn offer(&self, traps: Traps) -> Result<(), Traps>;
}

#[derive(Clone)]
pub enum Owner {
    Nobody,
    Here {
        /// For how long nobody has polled it, if it is being taken over.
        unpolled_for: Option<Micros>,
    },
    Peer(Arc<dyn Peer>),
}

/// The default has nothing.
#[derive(Clone, Default)]
pub struct Share {
    /// For each zone, the owner of each partition. Agents with no zone are under "".
    pub owners: BTreeMap<Name, Vec<Owner>>,
    /// A revision of the configuration that every node has in effect.
    pub followed: u64,
}

/// Other bits than those that choose a shard.
pub fn partition_of(group: &[u8]) -> usize {
    (stable_hash(group) >> 24) as usize % PARTITIONS
}

/// The zone and the partition of an agent.
pub fn place_of<'a>(name: &str, agent: &'a Agent) -> (&'a str, usize) {
    let group = agent.group.as_deref().unwrap_or(name);
    (agent.zone.as_deref().unwrap_or_default(), partition_of(group.as_bytes()))
}

impl Share {
    pub(crate) fn owner(&self, (zone, partition): (&str, usize)) -> &Owner {
        self.owners.get(zone).and_then(|owners| owners.get(partition)).unwrap_or(&Owner::Nobody)
    }

    /// Whether the same partitions are here.
    pub(crate) fn holds_as(&self, other: &Self) -> bool {
        self.held().eq(other.held())
    }

    fn held(&self) -> impl Iterator<Item = (&Name, usize)> {
        let all = self
            .owners
            .iter()
            .flat_map(|(zone, owners)| owners.iter().enumerate().map(move |one| (zone, one)));
        all.filter_map(|(zone, (at, owner))| {
            matches!(owner, Owner::Here { .. }).then_some((zone, at))
        })
    }
}
