//! An entry of any kind, and a configuration as a map for each kind.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use serde_json::Value;
use trapline_model::Name;

use crate::declare::{
    Codec, Declared, Defined, Definitions, Item, ItemMut, Keys, Secrets, Visit, VisitMut, Writer,
    nested,
};
use crate::entries::{Agent, Alarm, Credential, Monitor, Output, Schedule, Source, TrapMonitor};
use crate::group_zones::GroupZones;
use crate::kind::Kind;
use crate::problems::Path;
use crate::secret::Secret;
use crate::syntax::Table;
use crate::url::Url;

/// Spells out, from one line a kind, all that only passes on to the entry's own type.
macro_rules! entries {
    ($($kind:ident($type:ident), $field:ident;)*) => {
        /// An entry of any kind. It serialises with its secrets masked.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Entry {
            $($type(Arc<$type>),)*
        }

        impl Entry {
            pub(super) fn read(kind: Kind, keys: &mut Keys) -> Self {
                match kind {
                    $(Kind::$kind => Self::$type(Arc::new($type::read(keys))),)*
                }
            }

            pub(super) fn write(&self, secrets: Secrets) -> Table<'_> {
                Writer::keys(secrets, |keys| match self {
                    $(Self::$type(entry) => entry.write(keys),)*
                })
            }

            pub(super) fn schema(kind: Kind, definitions: &mut Definitions) -> Value {
                match kind {$(
                    Kind::$kind => {
                        Defined(stringify!($type), $type::ABOUT, nested::<$type>())
                            .schema(definitions)
                    }
                )*}
            }

            pub(super) fn visit<'a>(&'a self, path: &Path, visit: &mut Visit<'a, '_>) {
                match self {
                    $(Self::$type(entry) => entry.visit(path, visit),)*
                }
            }

            /// Copies an entry that is shared.
            fn visit_mut<'a>(&'a mut self, visit: &mut VisitMut<'a, '_>) {
                match self {
                    $(Self::$type(entry) => Arc::make_mut(entry).visit_mut(&Path::Root, visit),)*
                }
            }

            pub(super) fn url(&self) -> Option<&Url> {
                match self {
                    $(Self::$type(entry) => entry.url(),)*
                }
            }
        }

        /// Every entry, by kind and name. It serialises with its secrets masked.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Config {
            $(pub $field: BTreeMap<Name, Arc<$type>>,)*
            pub(super) group_zones: GroupZones,
        }

        impl Config {
            pub fn count(&self, kind: Kind) -> usize {
                match kind {
                    $(Kind::$kind => self.$field.len(),)*
                }
            }

            pub fn get(&self, kind: Kind, name: &str) -> Option<Entry> {
                match kind {
                    $(Kind::$kind => self.$field.get(name).cloned().map(Entry::$type),)*
                }
            }

            /// In order of name, from the first name that is later than `after`.
            pub fn entries_after<'a>(
                &'a self,
                kind: Kind,
                after: Option<&str>,
            ) -> Box<dyn Iterator<Item = (&'a Name, Entry)> + 'a> {
                let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
                match kind {
                    $(Kind::$kind => Box::new(
                        self.$field
                            .range::<str, _>(range)
                            .map(|(name, entry)| (name, Entry::$type(entry.clone()))),
                    ),)*
                }
            }

            /// Checks no reference; [`Config::diff`] does.
            pub fn insert(&mut self, name: Name, entry: Entry) {
                if let Entry::Agent(agent) = &entry {
                    self.group_zones.count(self.agents.get(&name).map(|old| &**old), -1);
                    self.group_zones.count(Some(agent), 1);
                }
                match entry {
                    $(Entry::$type(entry) => drop(self.$field.insert(name, entry)),)*
                }
            }

            pub(super) fn remove(&mut self, kind: Kind, name: &str) {
                self.group_zones.count(self.get(kind, name).as_ref().and_then(Entry::agent), -1);
                match kind {
                    $(Kind::$kind => drop(self.$field.remove(name)),)*
                }
            }
        }
    };
}

entries! {
    Credentials(Credential), credentials;
    Agents(Agent), agents;
    Sources(Source), sources;
    Schedules(Schedule), schedules;
    Monitors(Monitor), monitors;
    TrapMonitors(TrapMonitor), trap_monitors;
    Alarms(Alarm), alarms;
    Outputs(Output), outputs;
}

impl Entry {
    pub(super) fn agent(&self) -> Option<&Agent> {
        if let Self::Agent(agent) = self { Some(agent) } else { None }
    }

    /// Every secret, with its key.
    pub(super) fn secrets(&self) -> Vec<(String, &Secret)> {
        let mut secrets = Vec::new();
        self.visit(&Path::Root, &mut |path, item| {
            if let Item::Secret(secret) = item {
                secrets.push((path.verbatim(), secret));
            }
        });
        secrets
    }

    /// The secret under one of those keys.
    pub(super) fn secret_mut(&mut self, key: &str) -> Option<&mut Secret> {
        let mut found = None;
        self.visit_mut(&mut |path, item| {
            if let ItemMut::Secret(secret) = item
                && path.verbatim() == key
            {
                found.get_or_insert(secret);
            }
        });
        found
    }

    pub(super) fn url_mut(&mut self) -> Option<&mut Url> {
        let mut found = None;
        self.visit_mut(&mut |_, item| {
            if let ItemMut::Url(url) = item {
                found.get_or_insert(url);
            }
        });
        found
    }
}

impl Config {
    pub fn entries(&self, kind: Kind) -> impl Iterator<Item = (&Name, Entry)> {
        self.entries_after(kind, None)
    }
}
