use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use trapline_config::Name;

use super::clock::Clock;
use super::worker::{Order, Worker};
use crate::{Directory, Plan};

/// What the engine's threads have in common.
pub struct Shared {
    pub workers: Vec<Worker>,
    pub directory: RwLock<Directory>,
    pub clock: Clock,
    /// The plan in effect. Its lock keeps changes in one order for the directory and the shards.
    pub changing: Mutex<Arc<Plan>>,
}

impl Shared {
    pub fn set_addresses(&self, host: &str, addresses: &[SocketAddr]) {
        let _in_order = self.changing.lock();
        let agents = self.directory.write().set_addresses(host, addresses);
        self.tell_address(host, agents);
    }

    pub fn tell_address(&self, host: &str, agents: Vec<Name>) {
        let directory = self.directory.read();
        let addresses: Arc<[SocketAddr]> = directory.addresses(host).unwrap_or_default().into();
        let mut by_shard: BTreeMap<usize, Vec<Name>> = BTreeMap::new();
        for agent in agents {
            by_shard.entry(directory.shard_of(&agent).unwrap_or_default()).or_default().push(agent);
        }
        drop(directory);
        for (shard, agents) in by_shard {
            self.workers[shard].order(Order::Resolved {
                agents,
                host: host.into(),
                addresses: addresses.clone(),
            });
        }
    }
}
