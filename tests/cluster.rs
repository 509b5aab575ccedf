//! Several hosts on a real etcd.

mod alarms;
pub mod config;
mod failover;
mod joining;
mod traps;
