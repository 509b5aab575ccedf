//! What to poll.

use std::time::Duration;

use serde_json::json;
use trapline_model::Name;

use super::filter::{FilterUse, filters, transforms};
use super::matching::Match;
use super::read_rules::{ReadRule, read_rules};
use super::selection::Selection;
use super::tables::Tables;
use super::values::oids;
use crate::declare::*;
use crate::oid::{OidRole, OidText};

table! {
    /// Reads OIDs from an agent whenever one of its events fires. Needs `get`, `walk` or both, or
    /// else `profiles`.
    #[derive(Clone, Debug, PartialEq)]
    pub struct Monitor {
        /// The keys `select` and `agents`.
        pub selection: Selection = inline(),
        /// With `false` it is paused, and polls nothing.
        pub enabled: bool = key("enabled", BOOLEAN).default(true),
        /// What the device must say of itself. By default, every device will do.
        pub matching: Option<Match> =
            key("match", Defined("Match", Match::ABOUT, nested())).optional(),
        /// Libraries of profiles, of which each device gets the profile that fits it best, or
        /// single profiles as `LIBRARY/PROFILE`, which every device gets. They say what to read.
        pub profiles: Vec<Name> = key("profiles", list(or_empty(PROFILES), 0..=64)).default_empty(),
        /// Variables. A known scalar needs no `.0`.
        pub get: Vec<OidText> = key("get", oids(OidRole::Get, 1000)).default_empty(),
        /// The keys for walks.
        pub tables: Tables = inline(),
        /// How to read the values at and below certain OIDs.
        pub read: Vec<ReadRule> = read_rules(),
        /// The v3 context. By default, the agent's.
        pub context: Option<Box<str>> = key("context", SHORT_TEXT).optional(),
        /// For v1 and v2c, text to put after the community.
        pub community_suffix: Option<Box<str>> = key("community-suffix", SUFFIX).optional(),
        /// Events that a schedule or a filter raises, or `start`, which fires when the monitor
        /// first becomes active for an agent.
        pub on: Vec<Name> = key("on", list(or_empty(NAME), 1..=64)).required(),
        /// The lowest priority is dropped first.
        pub priority: u8 = priority(),
        /// For each attempt.
        pub timeout: Duration =
            key("timeout", Timespan(millis(1)..=seconds(300))).default(seconds(2)),
        /// Attempts after the first.
        pub retries: u8 = key("retries", Integer(0..=10)).default(2),
        /// Filter modules that run in series, before the filters.
        pub transforms: Vec<FilterUse> = transforms(),
        /// Filters that run side by side on the same input. With none, everything passes.
        pub filters: Vec<FilterUse> = filters(),
    }
    rules: [Rule::ItemsInAny(&["get", "walk", "profiles"], "`get` or `walk` must name an OID")];
    finish: finish;
}

pub(super) fn priority() -> impl Member<Value = u8> {
    key("priority", Integer(0..=9)).default(5)
}

const SUFFIX: Plain<Box<str>> = Plain {
    schema: |definitions| extended(SHORT_TEXT.schema(definitions), json!({"examples": ["@20"]})),
    ..SHORT_TEXT
};

impl Monitor {
    /// Its transforms, and then its filters.
    pub fn modules(&self) -> impl Iterator<Item = &FilterUse> + Clone {
        self.transforms.iter().chain(&self.filters)
    }
}

const PROFILES: Plain<Name> = Plain {
    read: |field| {
        field.parsed(|text| text.splitn(2, '/').try_for_each(check_name).map(|()| text.into()))
    },
    write: as_text,
    schema: |_| string(2 * MAX_NAME_BYTES + 1, json!({"examples": ["standard"]})),
};

/// What a profile says in their place.
const NOT_WITH_PROFILES: &[&str] = &[
    "get",
    "walk",
    "read",
    "label-with",
    "labels",
    "where",
    "where-any",
    "except",
    "index-labels",
    "ignore-index",
];

fn finish(mut monitor: Monitor, keys: &Keys) -> Monitor {
    for key in NOT_WITH_PROFILES.iter().filter(|_| !monitor.profiles.is_empty()) {
        if keys.has_items(key) {
            keys.refuse(key, "does not go with `profiles`; put it in a profile or another monitor");
        }
    }
    for event in std::mem::take(&mut monitor.on) {
        if !monitor.on.contains(&event) {
            monitor.on.push(event);
        }
    }
    monitor
}
