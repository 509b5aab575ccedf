//! The monitors of a plan, under ids that last from one plan to the next.
//!
//! A monitor with `profiles` reads only the uptime itself. Each section of a profile is polled by
//! a further monitor of the same name, which exists for as long as a device needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use trapline_config::{Agent, Monitor, Name, Selection, Tables};
use trapline_profile::Part;

use super::identification::{Identification, Matcher, Member};
use super::monitor::PollMonitor;
use super::names::Names;
use super::trap_listener::TrapListener;
use crate::plan::Plan;
use crate::shard::ids::{Dense, MonitorId};
use crate::shard::values::Objects;
use crate::slab::Slab;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Poll,
    Trap,
    Identification,
}

#[derive(Default)]
pub struct Monitors {
    names: Slab<Name>,
    ids: HashMap<(Kind, Name), MonitorId>,
    polls: Dense<Option<Rc<PollMonitor>>>,
    /// Those with `otherwise` come last.
    pub trap_listeners: Vec<TrapListener>,
    /// Of those with no `match`: the ones that list each agent by name, and those that list none.
    naming: HashMap<Name, Vec<MonitorId>>,
    selecting: Vec<MonitorId>,
    /// By the monitor that has the profile.
    sections: HashMap<(MonitorId, Part), MonitorId>,
    /// How many targets each of those has.
    section_targets: Dense<u32>,
    generation: u32,
    objects: Objects,
}

#[derive(Default)]
pub struct PlanChange {
    /// The monitors that read something else than before, as they were.
    pub changed: HashMap<MonitorId, Rc<PollMonitor>>,
    pub removed: HashSet<MonitorId>,
    /// Names that no MIB defines.
    pub unknown: Vec<String>,
}

/// It listens for all that they do, and is as patient as the most patient.
fn identification_spec(members: &[Arc<Monitor>]) -> Option<Monitor> {
    let first = members.first()?;
    let events = BTreeSet::from_iter(members.iter().flat_map(|spec| spec.on.iter().cloned()));
    Some(Monitor {
        matching: None,
        profiles: Vec::new(),
        get: Vec::new(),
        tables: Tables { refresh: first.tables.refresh, ..Tables::default() },
        read: Vec::new(),
        on: events.into_iter().collect(),
        timeout: members.iter().map(|spec| spec.timeout).max()?,
        retries: members.iter().map(|spec| spec.retries).max()?,
        transforms: Vec::new(),
        filters: Vec::new(),
        ..Monitor::clone(first)
    })
}

impl Monitors {
    #[inline]
    pub fn get(&self, id: MonitorId) -> Option<&Rc<PollMonitor>> {
        self.polls.get(id)?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (MonitorId, &PollMonitor)> {
        self.polls.iter().filter_map(|(id, monitor)| Some((id, monitor.as_deref()?)))
    }

    pub fn name(&self, id: MonitorId) -> Name {
        self.names.get(id).cloned().unwrap_or_default()
    }

    /// Those that serve an agent whatever kind of device it is.
    pub fn selecting(&self, name: &str, agent: &Agent) -> Vec<MonitorId> {
        let candidates = self.selecting.iter().chain(self.naming.get(name).into_iter().flatten());
        let selects = |&id: &MonitorId| {
            self.get(id).is_some_and(|monitor| monitor.spec.selection.includes(name, agent))
        };
        candidates.copied().filter(selects).collect()
    }

    pub fn set_plan(&mut self, plan: &Plan) -> PlanChange {
        self.objects.set_mibs(&plan.mibs);
        self.generation += 1;
        (self.naming, self.selecting) = Default::default();
        let (mut old_ids, old) = (std::mem::take(&mut self.ids), std::mem::take(&mut self.polls));
        let (mut change, mut objects) = (PlanChange::default(), std::mem::take(&mut self.objects));
        let mut names = Names { objects: &mut objects, unknown: &mut change.unknown };

        let mut groups: BTreeMap<MonitorId, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for (name, spec) in &plan.monitors {
            let id = self.id_for(&mut old_ids, Kind::Poll, name);
            let mut modules = spec.modules().filter_map(|one| plan.modules.get(&one.module));
            let needs_uptime = modules.any(|module| module.description().has_trait("needs-uptime"));
            let mut monitor = PollMonitor::new(spec, &mut names, needs_uptime);
            if let Some(matcher) = Matcher::new(spec, &plan.libraries, &mut names) {
                let Monitor { selection, context, community_suffix, tables, .. } = &**spec;
                let key = format!("{:?}", (selection, context, community_suffix, tables.refresh));
                let group = self.id_for(&mut old_ids, Kind::Identification, &key.into());
                let known = (|| old.get(group)?.as_ref()?.identification.as_ref()?.member(id))();
                let known = known.filter(|known| known.matcher == matcher);
                let generation = known.map_or(self.generation, |known| known.generation);
                let (specs, members) = groups.entry(group).or_default();
                specs.push(spec.clone());
                members.push(Member { monitor: id, matcher, generation });
                monitor.identified_by = Some(group);
            }
            self.add(id, monitor);
        }
        for (id, (specs, members)) in groups {
            let Some(spec) = identification_spec(&specs) else { continue };
            let identification = Some(Identification::new(members));
            self.add(
                id,
                PollMonitor { identification, ..PollMonitor::new(&spec.into(), &mut names, true) },
            );
        }
        let mut lost = Vec::new();
        for (key, id) in std::mem::take(&mut self.sections) {
            match self.section_monitor(&key, &mut names) {
                Some(monitor) => self.add_section(key, id, monitor),
                None => lost.push(id),
            }
        }
        self.trap_listeners.clear();
        for (name, spec) in &plan.trap_monitors {
            let id = self.id_for(&mut old_ids, Kind::Trap, name);
            self.trap_listeners.push(TrapListener::new(id, spec, &mut names));
        }
        self.trap_listeners.sort_by_key(|listener| listener.spec.otherwise);
        self.objects = objects;

        // Only now, so that no new monitor has the id of one whose targets are still there.
        change
            .removed
            .extend(old_ids.into_values().chain(lost).inspect(|&id| drop(self.names.remove(id))));
        change.changed.extend(self.iter().filter_map(|(id, new)| {
            Some((id, old.get(id)?.clone().filter(|old| !old.reads_as(new))?))
        }));
        change
    }

    /// None unless the owner has profiles.
    fn section_monitor(
        &self,
        (id, part): &(MonitorId, Part),
        names: &mut Names<'_>,
    ) -> Option<PollMonitor> {
        let owner = self.get(*id).filter(|owner| !owner.spec.profiles.is_empty())?;
        let mut monitor = PollMonitor::new(&part.monitor(&owner.spec).into(), names, true);
        (monitor.identified_by, monitor.section) = (owner.identified_by, Some((*id, part.clone())));
        Some(monitor)
    }

    fn add_section(&mut self, key: (MonitorId, Part), id: MonitorId, monitor: PollMonitor) {
        self.sections.insert(key, id);
        self.add(id, monitor);
    }

    /// The monitor that reads this part for `owner`, and whether it is new. Give a new one a target.
    pub fn section(&mut self, owner: MonitorId, part: Part) -> Option<(MonitorId, bool)> {
        let key = (owner, part);
        if let Some(&id) = self.sections.get(&key) {
            return Some((id, false));
        }
        let mut objects = std::mem::take(&mut self.objects);
        let monitor = self
            .section_monitor(&key, &mut Names { objects: &mut objects, unknown: &mut Vec::new() });
        self.objects = objects;
        let (monitor, id) = (monitor?, self.names.insert(self.name(owner)));
        *self.section_targets.entry(id) = 0;
        self.add_section(key, id, monitor);
        Some((id, true))
    }

    /// For a section's monitor, the one that has the profile.
    pub fn owner(&self, id: MonitorId) -> Option<MonitorId> {
        Some(self.get(id)?.section.as_ref()?.0)
    }

    pub(super) fn count_targets(&mut self, id: MonitorId, change: i32) {
        if self.owner(id).is_some() {
            let count = self.section_targets.entry(id);
            *count = count.saturating_add_signed(change);
        }
    }

    /// Whether it is a section's, and no device needs it any more.
    pub fn is_unused(&self, id: MonitorId) -> bool {
        self.owner(id).is_some() && self.section_targets.get(id) == Some(&0)
    }

    pub fn remove_section(&mut self, id: MonitorId) {
        let key = self.polls.take(id).and_then(|monitor| monitor.section.clone());
        key.map(|key| self.sections.remove(&key));
        self.names.remove(id);
    }

    fn id_for(
        &mut self,
        old: &mut HashMap<(Kind, Name), MonitorId>,
        kind: Kind,
        name: &Name,
    ) -> MonitorId {
        let shown = if kind == Kind::Identification { "match".into() } else { name.clone() };
        let id = |key: &(Kind, Name)| old.remove(key).unwrap_or_else(|| self.names.insert(shown));
        *self.ids.entry((kind, name.clone())).or_insert_with_key(id)
    }

    fn add(&mut self, id: MonitorId, monitor: PollMonitor) {
        match &monitor.spec.selection {
            _ if monitor.identified_by.is_some() => {}
            Selection::Named(agents) => agents
                .iter()
                .for_each(|agent| self.naming.entry(agent.clone()).or_default().push(id)),
            _ => self.selecting.push(id),
        }
        *self.polls.entry(id) = Some(Rc::new(monitor));
    }
}
