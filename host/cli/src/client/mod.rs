//! The commands that call a running collector.

pub mod agents;
pub mod alarms;
mod applied;
pub mod apply;
pub mod backup;
pub mod connection;
pub mod delete;
pub mod diff;
pub mod discover;
pub mod enable;
pub mod explain;
pub mod export;
pub mod get;
pub mod history;
pub mod import;
mod import_snmptt;
pub mod mib;
pub mod output;
pub mod snmp;
pub mod source;
pub mod status;
pub mod tail;
pub mod token;
mod word;
