//! What a node of a cluster asks of its engine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::{Instant, SystemTime};

use trapline_config::Name;
use trapline_model::time::{Micros, micros};

use super::Engine;
use crate::threads::worker::Order;
use crate::{Share, Traps};

impl Engine {
    /// Returns once no other agents than those of this share are polled.
    pub fn set_share(&self, share: Share) {
        let (share, (done, all_done)) = (Arc::new(share), sync_channel(self.shared.workers.len()));
        self.shared
            .workers
            .iter()
            .for_each(|worker| worker.order(Order::Share(share.clone(), done.clone())));
        drop(done);
        all_done.iter().count();
        self.shared.directory.write().share = Some(share);
    }

    /// No request is sent once either time has come.
    pub fn permit_polls(&self, steady: Instant, wall: SystemTime) {
        let wall = micros(wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        self.commons.permit_polls(self.shared.clock.steady_at(steady), wall);
    }

    pub fn may_poll(&self) -> bool {
        self.commons.may_poll(self.shared.clock.glance())
    }

    /// The steady time of arrivals.
    pub fn now(&self) -> Micros {
        self.shared.clock.steady()
    }

    /// For each zone that has agents, how many each partition has.
    pub fn census(&self) -> BTreeMap<Name, Vec<u32>> {
        self.shared.directory.read().census.clone()
    }

    /// Handles traps that have been accepted already, whoever owns their agents.
    pub fn take_traps(&self, traps: Traps) {
        let workers = &self.shared.workers;
        let mut chunks: Vec<_> = workers.iter().map(|_| Traps::default()).collect();
        self.shared.directory.read().sort_by_shard(traps, &mut chunks);
        let mut counters = self.taken.lock();
        for (worker, chunk) in workers.iter().zip(chunks).filter(|(_, chunk)| !chunk.is_empty()) {
            let count = chunk.len() as u64;
            counters.came_in += count;
            match worker.offer_traps(chunk) {
                true => counters.went_on += count,
                false => counters.dropped.add("queue-full", count),
            }
        }
    }
}
