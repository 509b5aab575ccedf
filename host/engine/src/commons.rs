//! The little that shards share.

use std::net::SocketAddr;

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use trapline_config::Name;
use trapline_model::Generations;
use trapline_model::time::{Micros, Now};

use crate::plan::stable_hash;
use crate::throttle::Throttle;

/// Engine ids that are remembered, to warn of twins.
const ENGINE_IDS: usize = 131_072;

pub struct Commons {
    pub(crate) throttle: Throttle,
    /// Until when requests may be sent, by the steady clock and by the wall clock. The steady one
    /// stands still while the machine is suspended.
    permit: [AtomicI64; 2],
    /// By the hash of the id. It is touched only when an agent's id is learned.
    engines: Mutex<Generations<u64, (Name, Option<SocketAddr>)>>,
}

impl Commons {
    /// `throttle` is in requests a second.
    pub fn new(throttle: Option<u32>) -> Self {
        let permit = [Micros::MAX; 2].map(AtomicI64::new);
        Self { throttle: Throttle::new(throttle), permit, engines: Mutex::default() }
    }

    pub fn permit_polls(&self, steady: Micros, wall: Micros) {
        self.permit[0].store(steady, Relaxed);
        self.permit[1].store(wall, Relaxed);
    }

    #[inline]
    pub fn may_poll(&self, now: Now) -> bool {
        now.steady < self.permit[0].load(Relaxed) && now.wall() < self.permit[1].load(Relaxed)
    }

    /// Gives the agent at another address that had this engine id before, if there is one.
    pub(crate) fn claim_engine_id(
        &self,
        id: &[u8],
        agent: &Name,
        address: Option<SocketAddr>,
    ) -> Option<Name> {
        let (mut engines, key) = (self.engines.lock(), stable_hash(id));
        let twin = engines
            .get_mut(&key)
            .filter(|(name, at)| name != agent && *at != address)
            .map(|(name, _)| name.clone());
        engines.insert(key, (agent.clone(), address), ENGINE_IDS);
        twin
    }
}
