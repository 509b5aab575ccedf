//! Listing the ready sets, and turning them on.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Document, Kind, Quoted};

use super::{SETS, Set, entries_of, outdated};
use crate::{Applied, ApplyError, ApplyOptions, Control};

#[derive(Serialize, JsonSchema)]
pub struct SetListing {
    name: &'static str,
    about: &'static str,
    /// Those that are turned on with it.
    needs: &'static [&'static str],
    state: SetState,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SetState {
    /// Some or all of its entries are missing.
    Off,
    On,
    /// Enabling it again mends it.
    Outdated,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Enabled {
    #[serde(flatten)]
    pub applied: Applied,
    /// How many entries were there already, and are left as they are.
    pub kept: usize,
}

impl Set {
    /// In either case, and with `_` for `-`.
    pub fn named(text: &str) -> Result<&'static Self, String> {
        let found = all().find(|set| set.name.eq_ignore_ascii_case(&text.replace('_', "-")));
        found.ok_or_else(|| {
            let names = SETS.map(|set| set.name).join(", ");
            format!("there is no set {}; there are {names}", Quoted(text))
        })
    }

    /// Those of these names, and those that they need. With no name, all.
    pub fn with_needs(names: &[&str]) -> Vec<&'static Self> {
        let is_named = |set: &&Self| names.is_empty() || names.contains(&set.name);
        let needed = Vec::from_iter(all().filter(is_named).flat_map(|set| set.needs));
        all().filter(|set| is_named(set) || needed.contains(&&set.name)).collect()
    }

    /// What it collects.
    pub fn about(&self) -> &'static str {
        let summary = self.document.lines().next().and_then(|line| line.split_once(": "));
        summary.map_or("", |(_, summary)| summary)
    }
}

fn all() -> impl Iterator<Item = &'static Set> {
    let all: &'static [Set] = &SETS;
    all.iter()
}

impl Control {
    pub fn sets(&self) -> Vec<SetListing> {
        self.read(|stored, _| {
            let outdated = outdated(stored);
            let listing = |set: &'static Set| {
                let own = entries_of(set.document);
                let has = |&kind: &Kind| {
                    own.entries(kind).all(|(name, _)| stored.get(kind, name).is_some())
                };
                let state = match Kind::ALL.iter().all(has) {
                    _ if outdated.iter().any(|other| other.name == set.name) => SetState::Outdated,
                    true => SetState::On,
                    false => SetState::Off,
                };
                SetListing { name: set.name, about: set.about(), needs: set.needs, state }
            };
            all().map(listing).collect()
        })
    }

    /// Unless it is to `replace` them, it leaves the entries that are there, but for those that are
    /// as an earlier release made them.
    pub fn enable_sets(
        &self,
        names: &[&str],
        replace: bool,
        options: &ApplyOptions,
    ) -> Result<Enabled, ApplyError> {
        let mut state = self.begin_change(options.dry_run)?;
        let outdated =
            BTreeSet::from_iter(outdated(&state.config).into_iter().flat_map(|set| set.entries));
        let (mut entries, mut kept) = (Vec::new(), 0);
        for own in Set::with_needs(names).iter().map(|set| entries_of(set.document)) {
            for &kind in Kind::ALL {
                for (name, entry) in own.entries(kind) {
                    let is_there = state.config.get(kind, name).is_some();
                    match is_there && !replace && !outdated.contains(&format!("{kind}.{name}")) {
                        true => kept += 1,
                        false => entries.push((kind, name.clone(), Some(entry))),
                    }
                }
            }
        }
        Ok(Enabled { applied: self.change(&mut state, Document::of(entries), options)?, kept })
    }
}
