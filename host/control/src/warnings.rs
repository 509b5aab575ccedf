//! What a change is allowed to do, but was hardly meant to.

use std::collections::BTreeSet;

use trapline_config::{Change, Config, Entry, Kind, Name, Output, Problem, Quoted};
use wildmatch::WildMatch;

/// Whether records go by the names of these entries.
fn names_records(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Agents | Kind::Credentials | Kind::Schedules | Kind::Outputs | Kind::Sources
    )
}

/// The patterns in an output's `monitors` that match nothing, where the output or what they matched
/// has changed. `config` may be from before the changes, or after.
pub(super) fn of_changes(config: &Config, changes: &[Change]) -> Vec<Problem> {
    let of_sources = || changes.iter().filter(|change| names_records(change.kind));
    let deleted = Vec::from_iter(of_sources().filter(|change| change.after.is_none()));
    let of_outputs = Vec::from_iter(changes.iter().filter(|change| change.kind == Kind::Outputs));
    if deleted.is_empty() && of_outputs.is_empty() {
        return Vec::new();
    }
    let kinds = Kind::ALL.iter().copied().filter(|&kind| names_records(kind));
    let stored = kinds.flat_map(|kind| config.entries(kind).map(move |(name, _)| (kind, name)));
    let mut names = BTreeSet::from_iter(stored.chain(of_sources().map(|it| (it.kind, &it.name))));
    deleted.iter().for_each(|change| _ = names.remove(&(change.kind, &change.name)));

    let mut warnings = Vec::new();
    let mut check = |name: &Name, output: &Output, is_changed: bool| {
        for pattern in output.monitors.iter().filter(|pattern| &***pattern != "*") {
            let glob = WildMatch::new(pattern);
            if (is_changed || deleted.iter().any(|change| glob.matches(&change.name)))
                && !names.iter().any(|(_, name)| glob.matches(name))
            {
                warnings.push(Problem {
                    path: format!("{}.monitors", Kind::Outputs.path(name)),
                    message: format!("{} matches no monitor, so it takes nothing", Quoted(pattern)),
                });
            }
        }
    };
    for change in &of_outputs {
        if let Some(Entry::Output(output)) = &change.after {
            check(&change.name, output, true);
        }
    }
    for (name, output) in &config.outputs {
        if !of_outputs.iter().any(|change| change.name == *name) {
            check(name, output, false);
        }
    }
    warnings
}
