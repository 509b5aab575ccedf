//! The parts of a running host.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use trapline_cluster::Cluster;
use trapline_delivery::Delivery;
use trapline_engine::Engine;
use trapline_model::ledger::DropWatch;

use crate::access::TokenTable;
use crate::alarms::AlarmService;
use crate::catalogue::Catalogue;
use crate::sources::Sources;
use crate::state::State;
use crate::status::{Status, Summary};

/// A running host. Its methods block, so async code calls them on other threads.
pub struct Control {
    /// Held through a whole apply.
    pub(super) state: Mutex<State>,
    /// Apart from the state, so that status never waits for an apply.
    pub(super) summary: Mutex<Summary>,
    /// The counts as of the latest reset.
    pub(super) baseline: Mutex<Option<Status>>,
    pub(super) drops: Mutex<DropWatch>,
    pub(super) token_table: TokenTable,
    pub(super) modules: Catalogue,
    pub(super) delivery: Arc<Delivery>,
    pub(super) engine: Arc<Engine>,
    pub(super) alarms: Arc<AlarmService>,
    pub(super) cluster: Option<Cluster>,
    pub(super) sources: Sources,
    pub(super) started: Instant,
    pub(super) stopping: AtomicBool,
}

impl Control {
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}
