//! Several hosts on a real etcd.

pub mod alarms;
pub mod config;
mod failover;
mod joining;
mod traps;
