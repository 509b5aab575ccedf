//! Tells the alarms of each poll of a monitor that they watch, and of which agents answer.
//!
//! They see the values as they were read, and those that transforms compute, whatever a transform
//! or a filter leaves out.

use std::sync::Arc;

use foldhash::HashMap;
use trapline_alarm::{MISSES_TO_GO, Observation, PollReport, PollRows, Source, is_named, names_in};
use trapline_config::START_EVENT;
use trapline_model::Batch;
use trapline_model::batch::{Kind, Record};

use super::Pipeline;
use super::metrics::{Ending, Outcome};
use super::monitor::Notice;
use super::numbers::Numbers;
use crate::shard::ids::{AgentId, Dense, MonitorId, Target, TargetId};
use crate::shard::inventory::Inventory;

/// Of one monitor.
pub struct Watcher {
    /// Of the values that any alarm looks at.
    names: Vec<String>,
    source: Source,
    has_transforms: bool,
    /// Those values, of the polls that have not ended.
    open: HashMap<TargetId, PollRows>,
}

/// What the alarms have been told.
#[derive(Default)]
pub struct Watching {
    pub wants_health: bool,
    /// For each agent, whether the last word of it was that it is up.
    is_up: Dense<bool>,
    /// For each target, how many polls in a row have had none of the values. Most sections of a
    /// profile never do.
    empty_polls: Dense<u8>,
    /// Monitors that an alarm has begun to watch.
    to_read: Vec<MonitorId>,
}

impl Watcher {
    /// `series` gives that of a row, if the row is new.
    pub fn take(&mut self, rows: &Batch, numbers: &Numbers, series: impl Fn(usize) -> Option<u32>) {
        let mut is_watched = vec![None; rows.objects.oids.len()];
        let mut target_of = |record: Record<'_>| {
            let series = series(record.row()).filter(|_| record.kind() == Kind::Value)?;
            is_watched[rows.row_objects[record.row()] as usize]
                .get_or_insert_with(|| self.names.iter().any(|name| is_named(record, name)))
                .then(|| Some(numbers.place(series)?.target))?
        };
        let mut targets = Vec::from_iter(rows.records().map(&mut target_of));
        if targets.iter().all(Option::is_none) {
            return;
        }
        // One copy serves all of the batch's polls.
        let watched = Arc::new(match targets.contains(&None) {
            true => rows.select(|record| targets[record.row()].is_some()),
            false => rows.clone(),
        });
        targets.retain(Option::is_some);
        let mut part = 0..0;
        for run in targets.chunk_by(PartialEq::eq) {
            part = part.end..part.end + run.len();
            let own = run[0].map(|target| self.open.entry(target).or_default());
            own.into_iter().for_each(|own| own.add(&watched, part.clone()));
        }
    }

    /// Call once their rows have been taken.
    pub fn end_polls(
        &mut self,
        inventory: &Inventory,
        watching: &mut Watching,
        notices: &[(Target, Notice)],
    ) {
        for &(target, notice) in notices {
            let Notice::Ended(Outcome { began, is_complete, .. }) = notice else { continue };
            let (rows, empty_polls) =
                (self.open.remove(&target.id), watching.empty_polls.entry(target.id));
            match rows {
                Some(_) => *empty_polls = 0,
                None if is_complete && *empty_polls <= MISSES_TO_GO => *empty_polls += 1,
                None => continue,
            }
            let Some(agent) = inventory.agents.get(target.agent) else { continue };
            inventory.plan.observe(Observation::Poll(Box::new(PollReport {
                agent: agent.name.clone(),
                config: agent.config.clone(),
                source: self.source,
                began,
                is_complete,
                has_transforms: self.has_transforms,
                monitor: inventory.monitors.name(target.monitor),
                rows: rows.unwrap_or_default(),
            })));
        }
    }
}

impl Pipeline {
    /// Call with no rows waiting. A monitor that was not known before is about to poll anyway.
    pub(super) fn watch(&mut self, inventory: &Inventory, id: MonitorId, is_known: bool) {
        let name = inventory.monitors.name(id);
        let rules = inventory.plan.alarms.values().filter(|rule| rule.monitor() == Some(&name));
        let mut names = Vec::from_iter(rules.flat_map(|rule| names_in(rule)).map(String::from));
        names.sort_unstable();
        names.dedup();
        let Some((monitor, read)) = self.monitor(id).zip(inventory.monitors.get(id)) else {
            return;
        };
        let old = monitor.watcher.take();
        let is_new =
            !names.iter().all(|name| old.as_ref().is_some_and(|old| old.names.contains(name)));
        monitor.watcher = (!names.is_empty()).then(|| Watcher {
            names,
            source: Source::new(&name, read.section.as_ref().map_or("", |(_, part)| part.name())),
            has_transforms: !read.spec.transforms.is_empty(),
            open: old.map(|old| old.open).unwrap_or_default(),
        });
        self.out
            .watching
            .to_read
            .extend((is_new && is_known && read.listens_for(START_EVENT)).then_some(id));
    }

    /// Call once the monitors are configured. A new rule then learns how things stand.
    pub(super) fn follow_alarms(&mut self, inventory: &Inventory) {
        let watching = &mut self.out.watching;
        watching.wants_health = inventory.plan.alarms.values().any(|rule| rule.is_for_silence());
        watching.is_up = Dense::default();
        let monitors = std::mem::take(&mut watching.to_read);
        if !monitors.is_empty() {
            let targets = inventory.agents.iter().flat_map(|(_, agent)| &agent.targets);
            self.to_read_again.extend(targets.filter(|target| monitors.contains(&target.monitor)));
        }
    }

    /// That an agent is down is said after each poll, and that it is up only once.
    #[inline]
    pub(super) fn report_health(&mut self, inventory: &Inventory, id: AgentId, is_up: bool) {
        let Watching { wants_health: true, is_up: told, .. } = &mut self.out.watching else {
            return;
        };
        let is_known = std::mem::replace(told.entry(id), is_up) && is_up;
        if let Some(agent) = inventory.agents.get(id).filter(|_| !is_known) {
            let (agent, config) = (agent.name.clone(), agent.config.clone());
            inventory.plan.observe(Observation::Health { agent, config, is_down: !is_up });
        }
    }

    /// Its running poll is cancelled.
    pub(super) fn cancel_watched_poll(&mut self, target: Target) -> Option<Source> {
        let watcher = self.monitor(target.monitor)?.watcher.as_mut()?;
        watcher.open.remove(&target.id);
        Some(watcher.source)
    }

    /// Call while its agent still has it.
    pub(super) fn unwatch(&mut self, inventory: &Inventory, target: Target, ending: Ending) {
        let (source, watching) = (self.cancel_watched_poll(target), &mut self.out.watching);
        let had_values = watching.empty_polls.take(target.id) <= MISSES_TO_GO;
        let Some(agent) = inventory.agents.get(target.agent) else { return };
        let is_last = watching.wants_health && agent.targets.len() == 1;
        if is_last {
            watching.is_up.take(target.agent);
        }
        let sources = [source.filter(|_| had_values), is_last.then_some(Source::ANY)];
        for source in sources.into_iter().flatten().filter(|_| ending != Ending::HandedOver) {
            inventory.plan.observe(Observation::Unpolled { agent: agent.name.clone(), source });
        }
    }
}
