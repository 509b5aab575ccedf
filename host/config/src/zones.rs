//! A group is polled by one node, so its agents must have one zone.

use std::collections::BTreeMap;
use std::fmt;

use crate::change::Change;
use crate::config::Entry;
use crate::group_zones::GroupZones;
use crate::outcome::Outcome;
use crate::problems::{Problems, Quoted};

pub(super) fn check(outcome: &Outcome, changes: &[Change], problems: &mut Problems) {
    let mut changed = GroupZones::default();
    for Change { before, after, .. } in changes {
        changed.count(before.as_ref().and_then(Entry::agent), -1);
        changed.count(after.as_ref().and_then(Entry::agent), 1);
    }
    for change in changes {
        let Some(Entry::Agent(agent)) = &change.after else { continue };
        let group = agent.group.as_ref().unwrap_or(&change.name);
        let mut counts: BTreeMap<_, i64> = BTreeMap::new();
        for (zone, count) in outcome.stored.group_zones.of(group).chain(changed.of(group)) {
            *counts.entry(zone).or_default() += count;
        }
        let namesake = outcome.agent(group).filter(|namesake| namesake.group.is_none());
        let named = counts.into_iter().filter(|&(_, count)| count > 0).map(|(zone, _)| zone);
        if let Some(other) =
            named.chain(namesake.map(|one| &one.zone)).find(|&zone| *zone != agent.zone)
        {
            let other = fmt::from_fn(|f| match other {
                Some(zone) => write!(f, "the zone {}", Quoted(zone)),
                None => f.write_str("no zone"),
            });
            let message = format_args!(
                "must be the same in all of the group {}, where another agent has {other}",
                Quoted(group)
            );
            problems.add(format_args!("{}.zone", change.path()), message);
        }
    }
}
