//! The configuration: its entries, how a document is read and checked, and how it is written.
//!
//! [`Document::read`] turns bytes into entries, [`Config::diff`] checks them against what is
//! there, and [`Config::apply`] makes the changes. Each key is declared once, in `entries`.

mod address;
mod change;
mod config;
mod cron;
mod declare;
mod diff;
mod document;
mod entries;
mod export;
mod firings;
mod group_zones;
mod ip_range;
mod kind;
mod labels;
mod masks;
mod merge;
mod oid;
mod oid_check;
mod outcome;
mod problems;
mod references;
mod schema;
mod secret;
mod secret_reference;
mod sourced;
mod syntax;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_keys;
#[cfg(test)]
mod tests_of_snmp;
#[cfg(test)]
mod tests_of_urls;
mod url;
mod weekdays;
mod zones;

pub use self::cron::Cron;
pub use address::Address;
pub use change::{Action, Change, Difference};
pub use config::{Config, Entry};
pub use declare::check_name;
pub use document::Document;
pub use entries::*;
pub use ip_range::IpRange;
pub use kind::Kind;
pub use labels::Labels;
pub use merge::{Added, Merge};
pub use oid::{OidRole, OidText};
pub use problems::{Problem, Problems, Quoted, nearest};
pub use references::{Modules, Role};
pub use schema::schema;
pub use secret::Secret;
pub use secret_reference::SecretReference;
pub use syntax::{decode, problem_at};
pub use trapline_model::Name;
pub use url::Url;
