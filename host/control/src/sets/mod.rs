//! Ready sets of monitors, and whether those that a host has are up to date.

mod enabling;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Config, Document, Kind};

pub use self::enabling::{Enabled, SetListing};

pub struct Set {
    pub name: &'static str,
    /// The sets that raise the events that it listens for.
    pub needs: &'static [&'static str],
    /// Its first line is a comment that sums it up.
    pub document: &'static str,
    /// Its entries that earlier releases lacked.
    added: &'static [&'static str],
}

const fn set(name: &'static str, needs: &'static [&'static str], document: &'static str) -> Set {
    Set { name, needs, document, added: &[] }
}

pub const SETS: [Set; 7] = [
    set("system", &[], include_str!("system.toml")),
    Set { added: &["traps-other"], ..set("traps", &[], include_str!("traps.toml")) },
    set("interfaces", &["system", "traps"], include_str!("interfaces.toml")),
    set("devices", &[], include_str!("devices.toml")),
    set("host-resources", &["system"], include_str!("host-resources.toml")),
    set("ups", &["system", "traps"], include_str!("ups.toml")),
    set("alarms", &["system", "traps", "interfaces", "devices"], include_str!("alarms.toml")),
];

/// The first leaves rows to the second, and so is updated only if that is too.
const RELIES_ON: [(&str, &str); 1] = [("interfaces-traffic", "interfaces-traffic-32")];

/// A ready set that has been mended since it was enabled.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OutdatedSet {
    pub name: String,
    /// What `trapline enable` would add or update, each as `KIND.NAME`.
    pub entries: Vec<String>,
}

fn entries_of(document: &str) -> Config {
    Document::read(document.as_bytes()).map(Document::into_entries).unwrap_or_default()
}

pub(crate) fn outdated(stored: &Config) -> Vec<OutdatedSet> {
    static CURRENT: LazyLock<[Config; SETS.len()]> =
        LazyLock::new(|| SETS.map(|set| entries_of(set.document)));
    static SUPERSEDED: LazyLock<Config> =
        LazyLock::new(|| entries_of(include_str!("superseded.toml")));
    let check = |(set, current): (&Set, &Config)| {
        let (mut entries, mut is_enabled) = (Vec::new(), false);
        for kind in [Kind::Monitors, Kind::TrapMonitors, Kind::Alarms] {
            for (name, _) in current.entries(kind) {
                let found = stored.get(kind, name);
                is_enabled |= found.is_some();
                let is_stale = match found {
                    Some(_) => found == SUPERSEDED.get(kind, name),
                    None => set.added.contains(&&**name),
                };
                let is_edited = |other| {
                    let found = stored.get(kind, other);
                    found.is_some()
                        && ![current, &SUPERSEDED].map(|set| set.get(kind, other)).contains(&found)
                };
                let must_wait =
                    RELIES_ON.iter().any(|&(one, other)| one == &**name && is_edited(other));
                entries.extend((is_stale && !must_wait).then(|| format!("{kind}.{name}")));
            }
        }
        (is_enabled && !entries.is_empty()).then(|| OutdatedSet { name: set.name.into(), entries })
    };
    SETS.iter().zip(&*CURRENT).filter_map(check).collect()
}
