//! What a node is started with. Nothing here has `Debug`, since some of it is secret.

use std::net::TcpListener;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct EtcdSettings {
    pub urls: Vec<String>,
    /// Of all keys.
    pub prefix: String,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<Vec<u8>>,
    /// A PEM certificate chain, and its key.
    pub identity: Option<[Vec<u8>; 2]>,
    /// A user, and the password.
    pub login: Option<[String; 2]>,
}

pub struct Settings {
    pub etcd: EtcdSettings,
    pub node: String,
    /// Tells this data folder from others, so that a node knows its own earlier run.
    pub folder_id: String,
    /// For traps from other nodes.
    pub listener: TcpListener,
    /// The host and port at which they reach it.
    pub peer: String,
    /// The host and port at which Prometheus reaches its API.
    pub api: String,
    pub zones: Vec<String>,
    pub lease: Duration,
    pub on_etcd_loss: OnEtcdLoss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnEtcdLoss {
    /// No agent is polled twice.
    Stop,
    /// No agent goes unpolled.
    Continue,
}
