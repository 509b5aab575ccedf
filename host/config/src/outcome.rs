//! What a document would leave.

use std::collections::BTreeSet;

use trapline_model::Name;

use crate::config::{Config, Entry};
use crate::entries::Agent;
use crate::kind::Kind;

/// The configuration as it would be, seen without copying it.
pub(super) struct Outcome<'a> {
    pub stored: &'a Config,
    pub put: &'a Config,
    pub deleted: &'a BTreeSet<(Kind, Name)>,
}

impl<'a> Outcome<'a> {
    pub fn is_deleted(&self, kind: Kind, name: &Name) -> bool {
        self.deleted.contains(&(kind, name.clone()))
    }

    /// The stored entries that the document does not mention.
    pub fn untouched(&self, kind: Kind) -> impl Iterator<Item = (&'a Name, Entry)> {
        self.stored.entries(kind).filter(move |(name, _)| {
            self.put.get(kind, name).is_none() && !self.is_deleted(kind, name)
        })
    }

    pub fn entries(&self, kind: Kind) -> impl Iterator<Item = (&'a Name, Entry)> {
        self.untouched(kind).chain(self.put.entries(kind))
    }

    pub fn agent(&self, name: &Name) -> Option<&'a Agent> {
        let stored =
            || self.stored.agents.get(name).filter(|_| !self.is_deleted(Kind::Agents, name));
        self.put.agents.get(name).or_else(stored).map(|agent| &**agent)
    }

    pub fn has(&self, kind: Kind, name: &Name) -> bool {
        self.put.get(kind, name).is_some()
            || (self.stored.get(kind, name).is_some() && !self.is_deleted(kind, name))
    }
}
