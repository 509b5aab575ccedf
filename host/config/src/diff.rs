//! What a document would change.

use crate::change::Change;
use crate::config::{Config, Entry};
use crate::document::Document;
use crate::kind::Kind;
use crate::masks::unmask;
use crate::outcome::Outcome;
use crate::problems::{Path, Problems};
use crate::references::{self, Modules};
use crate::secret_reference::check_placeholders;

impl Config {
    /// Checks a document against this configuration, and gives its changes or all of its faults.
    ///
    /// The work does not grow with the number of agents, unless it prunes or deletes a credential.
    pub fn diff(&self, document: Document, modules: &dyn Modules) -> Result<Vec<Change>, Problems> {
        let is_written = document.is_written;
        let Document { entries, mut deletions, prune, takes_masks, mut problems, .. } = document;
        let mut changes = Vec::new();
        for &kind in Kind::ALL {
            let mut count = self.count(kind);
            for (name, mut after) in entries.entries(kind) {
                let before = self.get(kind, name);
                let section = Path::Root.key(kind.key());
                if !takes_masks {
                    unmask(&mut after, before.as_ref(), &section.key(name), &mut problems);
                }
                count += usize::from(before.is_none());
                if before.as_ref() != Some(&after) {
                    if is_written
                        && let Entry::Agent(agent) = &after
                        && let Some(fault) = agent.address.fault()
                    {
                        problems.add(section.key(name).key("address"), fault);
                    }
                    if is_written
                        && let Entry::Schedule(schedule) = &after
                        && let Some(fault) = schedule.starves_agents()
                    {
                        problems.add(section.key(name).key("every"), fault);
                    }
                    if is_written {
                        check_placeholders(&after, &section.key(name), &mut problems);
                        if let Some((old, new)) =
                            before.as_ref().and_then(Entry::agent).zip(after.agent())
                        {
                            self.check_edit(old, new, &section.key(name), &mut problems);
                        }
                    }
                    changes.push(Change { kind, name: name.clone(), before, after: Some(after) });
                }
            }
            if prune {
                let absent =
                    self.entries(kind).filter(|(name, _)| entries.get(kind, name).is_none());
                let absent = absent.filter(|(_, entry)| !(is_written && self.is_sourced(entry)));
                deletions.extend(absent.map(|(name, _)| (kind, name.clone())));
            }
            for (_, name) in deletions.iter().filter(|(deleted, _)| *deleted == kind) {
                if let before @ Some(_) = self.get(kind, name) {
                    changes.push(Change { kind, name: name.clone(), before, after: None });
                    count -= 1;
                }
            }
            if count > kind.max_entries() {
                problems.add(kind, format_args!("at most {} are allowed", kind.max_entries()));
            }
        }
        let outcome = Outcome { stored: self, put: &entries, deleted: &deletions };
        references::check(&outcome, &changes, modules, &mut problems);
        if problems.is_empty() { Ok(changes) } else { Err(problems) }
    }

    /// Makes the changes that [`Config::diff`] gave.
    pub fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            match &change.after {
                Some(entry) => self.insert(change.name.clone(), entry.clone()),
                None => self.remove(change.kind, &change.name),
            }
        }
    }
}
