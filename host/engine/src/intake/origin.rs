use std::sync::Arc;

use trapline_model::time::Micros;

use crate::net::Path;

/// Sends a datagram back the way that one came. It is called from any thread, and must not block.
pub trait Responder: Send + Sync {
    fn respond(&self, path: Path, datagram: &[u8]);
}

/// When and how a datagram came.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// Steady.
    pub time: Micros,
    pub path: Path,
    pub responder: &'a Arc<dyn Responder>,
}
