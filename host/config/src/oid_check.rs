//! The OIDs that entries hold, for a host to check against its MIBs.

use std::fmt::Display;

use crate::config::Config;
use crate::declare::Item;
use crate::document::Document;
use crate::kind::Kind;
use crate::oid::OidRole;
use crate::problems::{Path, Problems};
use crate::schema;

impl Config {
    /// Notes each OID that is written as a name and for which `fault` gives a cause.
    pub fn check_oids<E: Display>(&self, fault: impl Fn(&str, OidRole) -> Option<E>) -> Problems {
        let mut problems = Problems::default();
        check(self, &Config::default(), fault, &mut problems);
        problems
    }
}

impl Document {
    /// As [`Config::check_oids`], with the faults kept for [`Config::diff`]. An entry that is just
    /// as in `stored` is passed over, so that a MIB that has vanished holds up nothing else.
    pub fn check_oids<E: Display>(
        mut self,
        stored: &Config,
        fault: impl Fn(&str, OidRole) -> Option<E>,
    ) -> Self {
        check(&self.entries, stored, fault, &mut self.problems);
        self
    }
}

fn check<E: Display>(
    config: &Config,
    except: &Config,
    fault: impl Fn(&str, OidRole) -> Option<E>,
    problems: &mut Problems,
) {
    let mut visit = |path: &Path, item: Item| {
        // The search for what was meant is too slow to spend on faults that are not listed.
        if let Item::Oid(text, role) = item
            && text.contains(char::is_alphabetic)
            && problems.omitted() == 0
            && let Some(cause) = fault(text, role)
        {
            problems.add(path, cause);
        }
    };
    for &kind in Kind::ALL.iter().filter(|&&kind| schema::has_oids(kind)) {
        let section = Path::Root.key(kind.key());
        for (name, entry) in config.entries(kind) {
            if except.get(kind, name).as_ref() != Some(&entry) {
                entry.visit(&section.key(name), &mut visit);
            }
        }
    }
}
