//! Hosts that share a configuration and divide its agents. etcd does the consensus.
//!
//! `docs/cluster.md` has the keys in etcd, and what happens in each kind of failure.

mod alarm_copies;
mod alerts;
mod apis;
mod assignment;
mod blobs;
mod error;
mod etcd;
mod history;
mod holds_file;
mod identity;
mod link;
mod lock;
mod membership;
mod migrate;
mod moves;
mod node;
mod registry;
mod settings;
mod shared;
mod status;

pub use alarm_copies::AlarmCopies;
pub use apis::Apis;
pub use error::Error;
pub use lock::ChangeLock;
pub use migrate::migrate;
pub use node::Cluster;
pub use settings::{EtcdSettings, OnEtcdLoss, Settings};
pub use status::Status;
