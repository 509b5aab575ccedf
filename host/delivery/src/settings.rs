//! The folders and limits that all outputs share.

use std::path::PathBuf;

pub struct Settings {
    /// Spools and dead letters go below it.
    pub data_dir: PathBuf,
    pub output_dir: PathBuf,
    /// Bytes for all queues together. Each output has an equal share.
    pub buffer_limit: u64,
    /// Bytes on disk, for all spools, orphans and rejected records together.
    pub spool_limit: u64,
    /// Whether a [`FlightServer`](crate::FlightServer) runs.
    pub serves_streams: bool,
}
