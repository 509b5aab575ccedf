//! This node's end of all links.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use trapline_engine::Engine;
use trapline_model::ledger::Stage;

use super::tls::Tls;

pub struct LocalEnd {
    pub name: String,
    pub tls: Tls,
    pub engine: Arc<Engine>,
    /// Held while traps from others are given to the engine.
    pub is_open: RwLock<bool>,
    /// Those that were handled here after all count as filtered.
    pub counters: Mutex<Stage>,
}
