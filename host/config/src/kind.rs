//! The kinds of entry.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::problems::{Path, Quoted, nearest};

macro_rules! kinds {
    ($(#[doc = $about:literal] $kind:ident, $key:literal, $max:literal;)*) => {
        /// A top-level key of a document.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $(#[doc = $about] $kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$kind => $key,)*
                }
            }

            pub fn max_entries(self) -> usize {
                match self {
                    $(Self::$kind => $max,)*
                }
            }

            pub(crate) fn about(self) -> &'static str {
                match self {
                    $(Self::$kind => $about.trim(),)*
                }
            }
        }
    };
}

kinds! {
    /// Communities and v3 users, by name.
    Credentials, "credentials", 200_000;
    /// Devices, by name.
    Agents, "agents", 2_000_000;
    /// Scans and inventories that keep agents, by name.
    Sources, "sources", 256;
    /// Sources of timed events, by name.
    Schedules, "schedules", 10_000;
    /// What to poll, by name.
    Monitors, "monitors", 10_000;
    /// Which traps to take, by name.
    TrapMonitors, "trap-monitors", 10_000;
    /// When to raise and clear alarms, by name.
    Alarms, "alarms", 1_000;
    /// Where records go, by name.
    Outputs, "outputs", 256;
}

impl Kind {
    pub fn singular(self) -> &'static str {
        self.key().trim_end_matches('s')
    }

    /// What the API lists its entries under. It has the alarms that stand under their key.
    pub fn list_key(self) -> &'static str {
        if self == Self::Alarms { "alarm-rules" } else { self.key() }
    }

    /// Where the faults of an entry are, such as `agents.sw1`.
    pub fn path(self, name: &str) -> impl fmt::Display {
        fmt::from_fn(move |f| fmt::Display::fmt(&Path::Root.key(self.key()).key(name), f))
    }

    pub(super) fn not_a_section(self) -> String {
        format!("must be a table of entries by name, such as [{self}.NAME]")
    }

    pub(super) fn keys() -> Vec<&'static str> {
        Self::ALL.iter().map(|kind| kind.key()).collect()
    }
}

/// Also takes the singular, in any letter case, as people type it in a command.
impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.to_lowercase().replace('_', "-");
        let found = Self::ALL
            .iter()
            .find(|kind| [kind.key(), kind.singular(), kind.list_key()].contains(&&*word));
        found.copied().ok_or_else(|| match nearest(text, Self::keys()) {
            Some(meant) => format!("unknown kind {}; did you mean `{meant}`?", Quoted(text)),
            None => format!("unknown kind {}; there are {}", Quoted(text), Self::keys().join(", ")),
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.key())
    }
}
