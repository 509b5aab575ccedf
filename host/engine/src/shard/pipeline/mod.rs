//! Gathers each monitor's rows in batches, numbers their series, runs them through its transforms
//! and filters, and keeps the latest values for the outputs that want them all.

mod batch;
mod call;
mod chain;
mod derivation;
mod filter;
mod gather;
mod groups;
mod held;
mod kept;
mod layout;
mod metrics;
mod monitor;
mod numbers;
mod publishing;
mod reachability;
mod records;
mod replay;
mod row_presence;
mod sections;
mod series;
mod series_view;
mod stages;
#[cfg(test)]
mod tests;
mod watcher;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::rc::Rc;

use foldhash::HashSet;
use trapline_model::Subscription;
use trapline_model::time::{Micros, Now};

pub use self::batch::{OpenBatch, RowHead, add_subject};
use self::chain::{Downstream, Role};
pub use self::kept::{KeptPoll, KeptPolls, Unasked};
use self::layout::{Layout, Slot};
use self::metrics::{AgentMetrics, Repeats, TargetMetrics};
pub use self::metrics::{Ending, Outcome, ScrapePart, Scraping};
use self::monitor::MonitorPipeline;
use self::reachability::Reachability;
pub use self::replay::{FilterReplay, ReplayOutcome};
pub use self::series::SeriesCursor;
use self::series::TargetSeries;
use self::stages::{Retiring, Stages};
use crate::shard::ids::{Dense, MonitorId, Target};
use crate::shard::interner::Interner;
use crate::shard::inventory::{Inventory, Lookups, Table};
use crate::shard::messages::Event;
use crate::shard::reporter::Reporter;
use crate::status::Status;

pub struct Pipeline {
    monitors: Dense<Option<Box<MonitorPipeline>>>,
    timers: BTreeSet<(Micros, MonitorId)>,
    targets: Dense<TargetSeries>,
    layouts: Interner<Layout>,
    reachability: Reachability,
    out: Downstream,
    /// This and the rest stay empty while outputs take only the news.
    subscriptions: Vec<Subscription>,
    published: Dense<TargetMetrics>,
    agents: AgentMetrics,
    repeats: Repeats,
    to_read_again: Vec<Target>,
}

/// Where one target's rows go. Call [`Pipeline::tend`] afterwards.
pub struct TargetRows<'a> {
    pub batch: &'a mut OpenBatch,
    pub series: SeriesCursor<'a>,
    /// Whether anything tells its series apart.
    pub has_series: bool,
    /// Failures and recoveries are for filters alone, and those of a section hear of none.
    pub has_filters: bool,
}

impl Pipeline {
    pub fn new(reporter: Reporter) -> Self {
        let (monitors, timers, targets, layouts, reachability) = Default::default();
        let (subscriptions, published, agents, repeats, to_read_again) = Default::default();
        let out = Downstream::new(reporter);
        Self {
            monitors,
            timers,
            targets,
            layouts,
            reachability,
            out,
            subscriptions,
            published,
            agents,
            repeats,
            to_read_again,
        }
    }

    /// Call [`tend`](Self::tend) after adding rows to it, or retiring its series.
    #[inline]
    pub fn monitor(&mut self, id: MonitorId) -> Option<&mut MonitorPipeline> {
        self.monitors.get_mut(id)?.as_deref_mut()
    }

    #[inline]
    pub fn rows_of(&mut self, target: Target) -> Option<TargetRows<'_>> {
        let monitor = self.monitors.get_mut(target.monitor)?.as_deref_mut()?;
        let has_series = monitor.has_series();
        let has_filters = monitor.has_filters() && monitor.owner.is_none();
        let (own, numbers) = (self.targets.entry(target.id), &mut monitor.numbers);
        let series = SeriesCursor { agent: target.agent, target: target.id, own, numbers };
        Some(TargetRows { batch: &mut monitor.batch, series, has_series, has_filters })
    }

    /// Sends on a batch that is full, or sets the time at which it will be old.
    #[inline]
    pub fn tend(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        let Some(Some(monitor)) = self.monitors.get_mut(id) else { return };
        if monitor.is_full() {
            return self.flush(now, inventory, id);
        }
        // Whatever else is due waits no longer than the open batch does.
        if monitor.timer.is_some() && monitor.timer == monitor.batch.deadline() {
            return;
        }
        let deadline = monitor.deadline(now);
        if deadline != monitor.timer {
            if let Some(old) = std::mem::replace(&mut monitor.timer, deadline) {
                self.timers.remove(&(old, id));
            }
            self.timers.extend(deadline.map(|time| (time, id)));
        }
    }

    pub fn advance(&mut self, now: Now, inventory: &Inventory) {
        while let Some(&(_, id)) = self.timers.first().filter(|(time, _)| *time <= now.steady) {
            self.timers.pop_first();
            self.monitor(id).into_iter().for_each(|monitor| monitor.timer = None);
            self.flush(now, inventory, id);
        }
    }

    pub fn deadline(&self) -> Option<Micros> {
        let of_batches = self.timers.first().map(|&(time, _)| time);
        [of_batches, self.agents.deadline, self.repeats.deadline()].into_iter().flatten().min()
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.events.pop_front()
    }

    fn stages<'a>(
        &'a mut self,
        now: Now,
        inventory: &'a Inventory,
        id: MonitorId,
    ) -> Option<Stages<'a>> {
        let Self { monitors, targets, published, out, .. } = self;
        let monitor = monitors.get_mut(id)?.as_deref_mut()?;
        Some(Stages { now, inventory, monitor, targets, published, out })
    }

    fn flush(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        self.flush_and_retire(now, inventory, id, (&mut [], Ending::Marked));
    }

    fn flush_and_retire(
        &mut self,
        now: Now,
        inventory: &Inventory,
        id: MonitorId,
        (retiring, ending): (&mut Retiring, Ending),
    ) {
        let Some(mut stages) = self.stages(now, inventory, id) else { return };
        let notices = stages.flush(retiring, ending);
        self.follow_notices(now, &notices);
        self.tend(now, inventory, id);
    }

    /// So that rows meet the filters, and the agents, that they came under.
    pub fn flush_all(&mut self, now: Now, inventory: &Inventory) {
        for id in Vec::from_iter(self.timers.iter().map(|&(_, id)| id)) {
            self.flush(now, inventory, id);
        }
    }

    /// Sends on all that the filters hold.
    pub fn close(&mut self, now: Now, inventory: &Inventory) {
        for id in Vec::from_iter(self.iter().map(|(id, _)| id)) {
            self.close_monitor(now, inventory, id);
        }
        self.agents.send(&*self.out.reporter.sink);
    }

    fn close_monitor(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        self.flush(now, inventory, id);
        self.stages(now, inventory, id).iter_mut().for_each(Stages::close);
        self.tend(now, inventory, id);
    }

    /// Call with no rows waiting.
    pub fn set_plan(&mut self, now: Now, inventory: &Inventory, removed: &HashSet<MonitorId>) {
        self.out.objects.set_mibs(&inventory.plan.mibs);
        removed.iter().for_each(|&id| self.remove_monitor(now, inventory, id));
        let polls = inventory.monitors.iter().filter(|(_, one)| one.identification.is_none());
        let lacking = polls
            .map(|(id, _)| id)
            .filter(|&id| self.configure_monitor(now, inventory, id))
            .collect();
        self.follow_subscriptions(now, inventory, &lacking);
        self.follow_alarms(inventory);
        for listener in &inventory.monitors.trap_listeners {
            self.add_monitor(inventory, listener.id, Role::TrapFilters);
            if let Some(mut stages) = self.stages(now, inventory, listener.id) {
                stages.configure_filters(listener.spec.priority, &listener.spec.filters);
            }
            self.tend(now, inventory, listener.id);
        }
    }

    fn add_monitor(&mut self, inventory: &Inventory, id: MonitorId, role: Role) {
        let new = || Box::new(MonitorPipeline::new(id, inventory.monitors.name(id), role));
        self.monitors.entry(id).get_or_insert_with(new).owner = inventory.monitors.owner(id);
    }

    /// For a poll monitor, new or known. Says whether an output lacks the values that it has read.
    pub fn configure_monitor(&mut self, now: Now, inventory: &Inventory, id: MonitorId) -> bool {
        let is_known = self.monitor(id).is_some();
        self.add_monitor(inventory, id, Role::Filters);
        let is_lacking = self.subscribe(inventory, id);
        self.watch(inventory, id, is_known);
        if let Some((mut stages, monitor)) =
            self.stages(now, inventory, id).zip(inventory.monitors.get(id))
        {
            stages.configure(&monitor.spec);
        }
        self.tend(now, inventory, id);
        is_lacking
    }

    /// Its modules give up what they hold, and its series end.
    pub fn remove_monitor(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        self.close_monitor(now, inventory, id);
        if let Some(mut stages) = self.stages(now, inventory, id) {
            if let Some(mut publisher) = stages.publisher() {
                for target in publisher.view.numbers.targets() {
                    publisher.end_target(target, Ending::Marked);
                }
            }
            stages.send();
        }
        self.monitors
            .take(id)
            .and_then(|gone| gone.timer)
            .map(|time| self.timers.remove(&(time, id)));
    }

    /// At once, since the filters' last records of these series need their names and labels.
    fn retire(&mut self, now: Now, inventory: &Inventory, target: Target, slots: Vec<u32>) {
        if !slots.is_empty() {
            let retiring = &mut [(target.id, slots)];
            self.flush_and_retire(now, inventory, target.monitor, (retiring, Ending::Marked));
        }
    }

    pub fn remove_target(
        &mut self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        ending: Ending,
    ) {
        self.begin_rows(now, inventory, target);
        let slots = self.targets.entry(target.id).all_slots();
        if !slots.is_empty() {
            self.flush_and_retire(
                now,
                inventory,
                target.monitor,
                (&mut [(target.id, slots)], ending),
            );
        }
        self.targets.take(target.id);
        self.reachability.remove(inventory, target);
        self.unwatch(inventory, target, ending);
        // The next target with this id is likely to be the one that takes its place.
        if let Some(state) = self.published.get_mut(target.id) {
            *state = TargetMetrics { floor: now.wall(), ..TargetMetrics::default() };
        }
    }

    /// Its monitor reads something else. A variable that stays keeps its series, and so does a row
    /// for as long as walks find it. Its metrics may have other names or labels, and begin anew.
    pub fn change_target(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let Some(monitor) = inventory.monitors.get(target.monitor) else { return };
        self.lose(now, inventory, target);
        let gone = self.targets.entry(target.id).slots(|_, slot| match slot {
            Slot::Variable(object) => {
                !(0..monitor.get.len()).any(|at| monitor.variable(at) == *object)
            }
            Slot::Row(_) => monitor.walk.is_empty(),
            Slot::Derived(..) => false,
        });
        if self.monitor(target.monitor).is_some_and(|one| one.follows_polls()) || !gone.is_empty() {
            self.flush_and_retire(
                now,
                inventory,
                target.monitor,
                (&mut [(target.id, gone)], Ending::Marked),
            );
        }
        self.published
            .get_mut(target.id)
            .into_iter()
            .for_each(|state| state.floor = state.floor.max(now.wall()));
        self.recover(target);
        self.cancel_watched_poll(target);
        if monitor.table.is_none() {
            self.targets.entry(target.id).set_labels(None);
        }
    }

    /// Call before a poll's first value. A row that has got other labels is another row, such as a
    /// port that was renumbered, and must not be compared with the old.
    pub fn set_labels(
        &mut self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        table: &Rc<Table>,
        lookups: &Lookups,
    ) {
        if let Some(slots) = self.targets.entry(target.id).relabelled(table, lookups) {
            self.retire(now, inventory, target, slots);
            self.targets.entry(target.id).set_labels(Some((table, lookups)));
        }
    }

    /// `walked` is whether its walk reached the end, if it made one.
    #[inline]
    pub fn end_poll(
        &mut self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        walked: Option<bool>,
    ) {
        if let Some(is_complete) = walked {
            let gone = self.targets.entry(target.id).age_rows(is_complete);
            self.retire(now, inventory, target, gone);
        } else if self.monitor(target.monitor).is_none_or(|monitor| !monitor.has_series()) {
            return;
        }
        self.targets.entry(target.id).share_layout(&mut self.layouts);
    }

    /// Brings the target's memory into the cache.
    #[inline]
    pub fn prefetch(&self, target: Target) {
        if matches!(self.monitors.get(target.monitor), Some(Some(monitor)) if monitor.has_series())
        {
            black_box(self.targets.get(target.id).map(TargetSeries::is_empty));
        }
    }

    fn iter(&self) -> impl Iterator<Item = (MonitorId, &MonitorPipeline)> {
        self.monitors.iter().filter_map(|(id, monitor)| Some((id, monitor.as_deref()?)))
    }

    pub fn status(&self) -> Status {
        Status { ledger: self.ledger(), ..self.out.reporter.counters.clone() }
    }
}
