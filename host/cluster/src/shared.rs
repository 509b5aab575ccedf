//! What the threads of a node share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use trapline_engine::Engine;

use crate::OnEtcdLoss;
use crate::assignment::Members;
use crate::history::History;
use crate::link::Links;
use crate::moves::MoveLog;

pub struct Shared {
    pub name: String,
    pub history: Arc<History>,
    pub engine: Arc<Engine>,
    pub links: Links,
    pub data_dir: PathBuf,
    pub lease: Duration,
    pub on_etcd_loss: OnEtcdLoss,
    /// Of the configuration in effect.
    pub revision: AtomicU64,
    pub is_leaving: AtomicBool,
    pub seen: Mutex<LastSeen>,
}

/// As of the last time that etcd answered.
#[derive(Default)]
pub struct LastSeen {
    pub members: Members,
    pub move_log: MoveLog,
    /// Of the latest change.
    pub position: String,
    /// Why the latest step failed.
    pub error: Option<String>,
    pub has_no_etcd: bool,
}
