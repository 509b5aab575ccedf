//! The checks that span entries: all that one names must exist once the changes are made.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde_json::Value;
use trapline_model::Name;

use crate::change::Change;
use crate::config::Entry;
use crate::declare::Item;
use crate::entries::{Destination, FilterUse, START_EVENT};
use crate::kind::Kind;
use crate::outcome::Outcome;
use crate::problems::{Path, Problem, Problems, Quoted, nearest};
use crate::{schema, zones};

/// The job that an entry gives a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    ValueFilter,
    TrapFilter,
    Formatter,
}

/// The modules that a host has.
pub trait Modules {
    /// Why the module is missing or unfit for the role, if it is.
    fn check_role(&self, module: &str, role: Role) -> Result<(), String>;

    /// Paths are relative to the parameters, and empty for them as a whole.
    fn check_params(&self, module: &str, params: &Value) -> Vec<Problem>;

    /// The position and the fault of each of a monitor's `profiles` that the host lacks.
    fn check_profiles(&self, _profiles: &[Name]) -> Vec<(usize, String)> {
        Vec::new()
    }
}

pub(super) fn check(
    outcome: &Outcome,
    changes: &[Change],
    modules: &dyn Modules,
    problems: &mut Problems,
) {
    let touched: BTreeSet<Kind> = changes.iter().map(|change| change.kind).collect();
    check_names(outcome, problems);
    check_deletions(outcome, problems);
    zones::check(outcome, changes, problems);
    if EVENT_SOURCES.iter().any(|kind| touched.contains(kind)) {
        check_events(outcome, problems);
    }
    if touched.contains(&Kind::Outputs) {
        check_files(outcome, problems);
    }
    if touched.contains(&Kind::Outputs) || touched.contains(&Kind::Credentials) {
        crate::entries::check_trap_credentials(outcome, problems);
    }
    for change in changes {
        if let Some(entry) = &change.after {
            check_modules(&change.path(), entry, modules, problems);
        }
        if let Some(Entry::Monitor(monitor)) = &change.after {
            let faults = modules.check_profiles(&monitor.profiles);
            for (at, fault) in faults.iter().filter(|&&(at, _)| !monitor.profiles[at].is_empty()) {
                problems.add(format_args!("{}.profiles[{at}]", change.path()), fault);
            }
        }
    }
}

const EVENT_SOURCES: [Kind; 3] = [Kind::Schedules, Kind::Monitors, Kind::TrapMonitors];

impl Entry {
    /// Its uses of filter modules, under the keys that hold them.
    pub fn stages(&self) -> [(&'static str, &[FilterUse]); 2] {
        let [transforms, filters]: [&[_]; 2] = match self {
            Self::Monitor(monitor) => [&monitor.transforms, &monitor.filters],
            Self::TrapMonitor(monitor) => [&[], &monitor.filters],
            _ => [&[], &[]],
        };
        [("transforms", transforms), ("filters", filters)]
    }

    /// Transforms among them.
    pub fn filters(&self) -> impl Iterator<Item = &FilterUse> {
        self.stages().into_iter().flat_map(|(_, uses)| uses)
    }

    fn raised_events(&self, name: &Name) -> Vec<Name> {
        match self {
            Self::Schedule(schedule) => vec![schedule.event.as_ref().unwrap_or(name).clone()],
            _ => self.filters().filter_map(|filter| filter.event.clone()).collect(),
        }
    }
}

fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(name, known).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default()
}

fn check_names(outcome: &Outcome, problems: &mut Problems) {
    let mut check = |path: &Path, target: Kind, link: &Name| {
        if link.is_empty() || outcome.has(target, link) {
            return;
        }
        let message = fmt::from_fn(|f| {
            write!(f, "there is no {} {}", target.singular(), Quoted(link))?;
            if outcome.is_deleted(target, link) {
                return f.write_str(" in the document, so pruning would delete it");
            }
            f.write_str(&hint(link, outcome.entries(target).map(|(name, _)| &**name)))
        });
        problems.add(path, message);
    };
    for &kind in Kind::ALL {
        let section = Path::Root.key(kind.key());
        for (name, entry) in outcome.put.entries(kind) {
            entry.visit(&section.key(name), &mut |path, item| match item {
                Item::Reference(target, link) => check(path, target, link),
                Item::References(target, links) => {
                    links.iter().for_each(|link| check(path, target, link));
                }
                _ => {}
            });
        }
    }
}

/// Gives one fault for each deleted entry, however many use it.
fn check_deletions(outcome: &Outcome, problems: &mut Problems) {
    let mut deleted: BTreeMap<Kind, BTreeSet<Name>> = BTreeMap::new();
    for (kind, name) in outcome.deleted {
        deleted.entry(*kind).or_default().insert(name.clone());
    }
    let mut users: BTreeMap<(Kind, Name), (String, usize)> = BTreeMap::new();
    for &kind in Kind::ALL {
        if !deleted.keys().any(|&target| schema::refers_to(kind, target)) {
            continue;
        }
        for (name, entry) in outcome.untouched(kind) {
            let mut note = |target: Kind, link: &Name| {
                let first = || (kind.path(name).to_string(), 0);
                users.entry((target, link.clone())).or_insert_with(first).1 += 1;
            };
            entry.visit(&Path::Root, &mut |_, item| match item {
                Item::Reference(target, link) if outcome.is_deleted(target, link) => {
                    note(target, link);
                }
                // An intersection walks the shorter set: a monitor may name a whole inventory.
                Item::References(target, links) => {
                    let lost =
                        deleted.get(&target).into_iter().flat_map(|all| all.intersection(links));
                    lost.for_each(|link| note(target, link));
                }
                _ => {}
            });
        }
    }
    for ((kind, name), (first, count)) in users {
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        problems.add(kind.path(&name), format_args!("is in use by {first}{others}"));
    }
}

fn check_events(outcome: &Outcome, problems: &mut Problems) {
    let sources = EVENT_SOURCES.into_iter().flat_map(|kind| outcome.entries(kind));
    let mut raised: BTreeSet<Name> =
        sources.flat_map(|(name, one)| one.raised_events(name)).collect();
    raised.insert(START_EVENT.into());
    let former_source = |event: &Name| {
        EVENT_SOURCES.into_iter().find_map(|kind| {
            let mut stored = outcome.stored.entries(kind);
            let (name, _) = stored.find(|(name, one)| one.raised_events(name).contains(event))?;
            Some(kind.path(name))
        })
    };
    for (name, entry) in outcome.entries(Kind::Monitors) {
        let Entry::Monitor(monitor) = entry else { continue };
        let unraised = |(_, event): &(usize, &Name)| !event.is_empty() && !raised.contains(*event);
        for (index, event) in monitor.on.iter().enumerate().filter(unraised) {
            let message = fmt::from_fn(|f| match former_source(event) {
                Some(source) => {
                    write!(f, "the event {event:?} is in use here, and only {source} raises it")
                }
                None => {
                    let hint = hint(event, raised.iter().map(|event| &**event));
                    write!(f, "no schedule or filter raises the event {event:?}{hint}")
                }
            });
            problems.add(format_args!("{}.on[{index}]", Kind::Monitors.path(name)), message);
        }
    }
}

fn check_files(outcome: &Outcome, problems: &mut Problems) {
    let mut files: Vec<(&Name, std::path::PathBuf)> = Vec::new();
    for (name, entry) in outcome.entries(Kind::Outputs).take(Kind::Outputs.max_entries()) {
        let Entry::Output(output) = entry else { continue };
        let Destination::File { path: file, .. } = &output.destination else { continue };
        if file.file_name().is_none() {
            continue;
        }
        let clash = files.iter().find(|(_, other)| covers(file, other) || covers(other, file));
        if let Some((other, _)) = clash {
            let other = Kind::Outputs.path(other);
            problems.add(
                format_args!("{}.path", Kind::Outputs.path(name)),
                format_args!("clashes with the file of {other}; each output needs its own"),
            );
        }
        files.push((name, file.clone()));
    }
}

/// Whether `other` is this file, lies below it, or is named as one of its full files would be.
fn covers(file: &std::path::Path, other: &std::path::Path) -> bool {
    let numbered =
        other.extension().is_some_and(|end| end.to_string_lossy().parse::<u64>().is_ok());
    other.starts_with(file) || (numbered && other.with_extension("") == file)
}

fn check_modules(at: &dyn Display, entry: &Entry, modules: &dyn Modules, problems: &mut Problems) {
    let mut check = |at: &dyn Display, key: &str, module: &str, params: &Value, role: Role| {
        if module.is_empty() {
            return;
        }
        if let Err(message) = modules.check_role(module, role) {
            problems.add(format_args!("{at}.{key}"), message);
        } else if !params.is_null() {
            for Problem { path, message } in modules.check_params(module, params) {
                let dot = if path.is_empty() { "" } else { "." };
                problems.add(format_args!("{at}.params{dot}{path}"), message);
            }
        }
    };
    let role = match entry {
        Entry::Output(output) => {
            let module = output.formatter().unwrap_or(&output.format);
            return check(at, "format", module, &output.params, Role::Formatter);
        }
        Entry::TrapMonitor(_) => Role::TrapFilter,
        _ => Role::ValueFilter,
    };
    for (key, uses) in entry.stages() {
        for (index, filter) in uses.iter().enumerate() {
            check(
                &format_args!("{at}.{key}[{index}]"),
                "use",
                &filter.module,
                &filter.params,
                role,
            );
        }
    }
}
