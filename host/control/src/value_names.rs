//! Checks the names of values that a monitor's modules and alarms ask for, and those that modules give.

use std::collections::BTreeSet;

use trapline_config::{
    Alarm, Change, Config, Entry, FilterUse, Kind, Monitor, Problems, Quoted, ReadRule, nearest,
};
use trapline_mib::Mibs;
use trapline_sandbox::ParamError;

use crate::catalogue::Catalogue;

type Names = BTreeSet<String>;

pub(super) fn check(
    stored: &Config,
    changes: &[Change],
    mibs: &Mibs,
    modules: &Catalogue,
) -> Result<(), Problems> {
    let mut problems = Problems::default();
    for change in changes {
        if let Some(Entry::Alarm(alarm)) = &change.after
            && let Some(monitor) = watched_by(alarm, stored, changes)
        {
            check_alarm((change, alarm), monitor, (mibs, modules), &mut problems);
        }
        let Some(Entry::Monitor(monitor)) = &change.after else { continue };
        for rule in monitor.read.iter().filter(|rule| takes_a_devices_name(rule, monitor, mibs)) {
            let cause = "is the name of one of the device's own values; choose another";
            problems.add(format_args!("{}.read.{:?}.name", change.path(), rule.oid), cause);
        }
        if monitor.modules().next().is_none() || monitor.get.len() + monitor.tables.walk.len() == 0
        {
            continue;
        }
        let mut refuse = |key: &str, position: usize, ParamError { path, message }| {
            let dot = if path.is_empty() { "" } else { "." };
            problems.add(
                format_args!("{}.{key}[{position}].params{dot}{path}", change.path()),
                message,
            );
        };
        let mut names = read_by(monitor, mibs);
        let mut taken = names.clone();
        let transformed =
            monitor.transforms.iter().enumerate().try_for_each(|(position, usage)| {
                names = after(usage, &names, &taken, modules).map_err(|fault| (position, fault))?;
                taken.extend(names.iter().cloned());
                Ok(())
            });
        if let Err((position, fault)) = transformed {
            refuse("transforms", position, fault);
            continue;
        }
        names.retain(|name| monitor.transforms.is_empty() || !name.starts_with('_'));
        for (position, usage) in monitor.filters.iter().enumerate() {
            if let Err(fault) = after(usage, &names, &taken, modules) {
                refuse("filters", position, fault);
            }
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// A rule may repeat the MIB's name for its own OID, if it leaves the number as it is.
fn takes_a_devices_name(rule: &ReadRule, monitor: &Monitor, mibs: &Mibs) -> bool {
    let arcs_of = |oid: &str| mibs.resolve(oid).ok().map(|resolved| resolved.arcs);
    let Some((name, own)) = rule.name.as_deref().zip(arcs_of(&rule.oid)) else { return false };
    let is_as_sent = !rule.is_scaled() && rule.map.is_empty();
    let mut roots = monitor.get.iter().chain(&monitor.tables.walk).filter_map(|oid| arcs_of(oid));
    roots.any(|root| {
        mibs.value_names(&root)
            .any(|(arcs, known)| known == name && !(is_as_sent && own.starts_with(arcs)))
    })
}

/// As it will be.
fn watched_by<'a>(alarm: &Alarm, stored: &'a Config, changes: &'a [Change]) -> Option<&'a Monitor> {
    let name = alarm.monitor()?;
    match changes.iter().find(|change| change.kind == Kind::Monitors && change.name == *name) {
        Some(Change { after: Some(Entry::Monitor(monitor)), .. }) => Some(monitor),
        _ => stored.monitors.get(name).map(|monitor| &**monitor),
    }
}

/// An alarm that watches a mistyped name would never be raised.
fn check_alarm(
    (change, alarm): (&Change, &Alarm),
    monitor: &Monitor,
    (mibs, modules): (&Mibs, &Catalogue),
    problems: &mut Problems,
) {
    let Some(watch) = &alarm.watch else { return };
    if monitor.get.len() + monitor.tables.walk.len() == 0 {
        return;
    }
    let mut names = read_by(monitor, mibs);
    let mut all = names.clone();
    for usage in &monitor.transforms {
        let Ok(given) = after(usage, &names, &all, modules) else { return };
        all.extend(given.iter().cloned());
        names = given;
    }
    for (key, name) in [("name", &watch.test.name), ("percent-of", &watch.percent_of)] {
        let is_unknown = |name: &&str| name.contains(char::is_alphabetic) && !all.contains(*name);
        let Some(name) = name.as_deref().filter(is_unknown) else { continue };
        let meant = nearest(name, all.iter().map(String::as_str));
        let hint = meant.map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        problems.add(
            format_args!("{}.while.{key}", change.path()),
            format_args!("that monitor neither reads nor computes {}{hint}", Quoted(name)),
        );
    }
}

/// As far as the MIBs and its rules tell.
fn read_by(monitor: &Monitor, mibs: &Mibs) -> Names {
    let arcs_of = |oid: &str| mibs.resolve(oid).ok().map(|resolved| resolved.arcs);
    let given =
        monitor.read.iter().filter_map(|rule| Some((arcs_of(&rule.oid)?, rule.name.as_deref()?)));
    let (given, mut names) = (Vec::from_iter(given), Names::new());
    for root in monitor.get.iter().chain(&monitor.tables.walk).filter_map(|oid| arcs_of(oid)) {
        let is_renamed = |arcs: &[u32]| {
            given.iter().any(|(rule, _)| arcs.starts_with(rule) || root.starts_with(rule))
        };
        let of_mibs =
            mibs.value_names(&root).filter(|(arcs, _)| !is_renamed(arcs)).map(|(_, name)| name);
        let of_rules =
            given.iter().filter(|(rule, _)| rule.starts_with(&root) || root.starts_with(rule));
        names.extend(of_mibs.chain(of_rules.map(|(_, name)| *name)).map(String::from));
    }
    names
}

/// `taken` has all that were read or computed before, whether or not they have come this far.
fn after(
    usage: &FilterUse,
    names: &Names,
    taken: &Names,
    modules: &Catalogue,
) -> Result<Names, ParamError> {
    let Ok(module) = modules.get(&usage.module) else { return Ok(names.clone()) };
    let Some(given) = module.names_after(&usage.params, &Vec::from_iter(names.iter().cloned()))?
    else {
        let computed =
            names.iter().map(|name| format!("{name}_{}", usage.module.replace('-', "_")));
        return Ok(names.iter().cloned().chain(computed).collect());
    };
    match given.iter().find(|name| taken.contains(*name) && !names.contains(*name)) {
        Some(name) => {
            let message =
                format!("gives the name {name:?}, which another value of this monitor has");
            Err(ParamError { path: String::new(), message })
        }
        None => Ok(given.into_iter().collect()),
    }
}
