//! What a user may do to the agents of a source. An edit that the next run would undo is refused.

use std::collections::BTreeSet;

use trapline_model::Name;

use crate::config::{Config, Entry};
use crate::declare::Item;
use crate::entries::{Agent, Source, SourceMethod};
use crate::kind::Kind;
use crate::problems::{Path, Problems, Quoted};
use crate::schema;

impl Config {
    /// None for a user's own agent, and for one whose source has been deleted.
    pub fn source_of<'a>(&'a self, agent: &Agent) -> Option<(&'a Name, &'a Source)> {
        let (name, source) = self.sources.get_key_value(agent.source.as_ref()?)?;
        Some((name, source))
    }

    pub(super) fn is_sourced(&self, entry: &Entry) -> bool {
        entry.agent().is_some_and(|agent| self.source_of(agent).is_some())
    }

    /// The agents that other entries name, which therefore cannot be deleted.
    pub fn named_agents(&self) -> BTreeSet<Name> {
        let mut named = BTreeSet::new();
        let kinds = Kind::ALL.iter().filter(|&&kind| schema::refers_to(kind, Kind::Agents));
        for (_, entry) in kinds.flat_map(|&kind| self.entries(kind)) {
            entry.visit(&Path::Root, &mut |_, item| match item {
                Item::Reference(Kind::Agents, name) => drop(named.insert(name.clone())),
                Item::References(Kind::Agents, names) => named.extend(names.iter().cloned()),
                _ => {}
            });
        }
        named
    }

    pub(super) fn check_edit(
        &self,
        before: &Agent,
        after: &Agent,
        at: &Path,
        faults: &mut Problems,
    ) {
        let Some((name, source)) = self.source_of(before).filter(|_| after.source == before.source)
        else {
            return;
        };
        let (has_its_labels, has_its_aliases) = match &source.method {
            SourceMethod::Scan(scan) => (
                after.labels == before.labels || after.labels.contains_all(&source.labels),
                (before.aliases.iter())
                    .all(|old| after.aliases.contains(old) || !scan.covers(*old)),
            ),
            _ => (after.labels == before.labels, true),
        };
        for (key, is_kept) in [
            ("address", after.address == before.address),
            ("credential", after.credential == before.credential),
            ("zone", after.zone == before.zone),
            ("labels", has_its_labels),
            ("aliases", has_its_aliases),
            ("device-id", after.device_id == before.device_id),
        ] {
            if !is_kept {
                let message = format_args!(
                    "is set by the source {}, which would undo this; change it there, or leave out \
                    `source` to make the agent your own",
                    Quoted(name)
                );
                faults.add(at.key(key), message);
            }
        }
    }
}
