//! Gathers each monitor's rows in batches, numbers their series, and runs them through its filters.

mod batch;
mod call;
mod chain;
mod filter;
mod held;
mod layout;
mod records;
mod replay;
mod series;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::rc::Rc;

use foldhash::HashSet;
use trapline_config::FilterUse;
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now};

use self::batch::MAX_AGE;
pub use self::batch::{OpenBatch, RowHead, add_subject};
use self::chain::{Downstream, FilterChain, Run};
use self::layout::Layout;
pub use self::replay::{FilterReplay, ReplayOutcome};
pub use self::series::SeriesCursor;
use self::series::{Numbers, SeriesView, TargetSeries};
use crate::shard::ids::{Dense, MonitorId, Target};
use crate::shard::interner::Interner;
use crate::shard::inventory::{Inventory, Lookups, PollMonitor, Table};
use crate::shard::messages::Event;
use crate::shard::reporter::Reporter;
use crate::status::Status;

pub struct Pipeline {
    monitors: Dense<Option<Box<MonitorPipeline>>>,
    timers: BTreeSet<(Micros, MonitorId)>,
    targets: Dense<TargetSeries>,
    layouts: Interner<Layout>,
    out: Downstream,
}

pub struct MonitorPipeline {
    pub batch: OpenBatch,
    pub numbers: Numbers,
    chain: FilterChain,
    /// The time under which it stands in the timers.
    timer: Option<Micros>,
}

/// Where one target's rows go. Call [`Pipeline::tend`] afterwards.
pub struct TargetRows<'a> {
    pub batch: &'a mut OpenBatch,
    pub series: SeriesCursor<'a>,
    /// Series, failures and recoveries are for filters alone.
    pub has_filters: bool,
}

impl MonitorPipeline {
    #[inline]
    pub fn has_filters(&self) -> bool {
        !self.chain.filters.is_empty()
    }

    #[inline]
    fn deadline(&self, now: Now) -> Option<Micros> {
        let retiring = (!self.numbers.retiring.is_empty())
            .then(|| self.timer.unwrap_or(Micros::MAX).min(now.steady + MAX_AGE));
        [self.chain.wake_at(), self.batch.deadline(), retiring].into_iter().flatten().min()
    }
}

impl Pipeline {
    pub fn new(reporter: Reporter) -> Self {
        let (monitors, timers, targets, layouts) = Default::default();
        Self { monitors, timers, targets, layouts, out: Downstream::new(reporter) }
    }

    /// Call [`tend`](Self::tend) after adding rows to it, or retiring its series.
    #[inline]
    pub fn monitor(&mut self, id: MonitorId) -> Option<&mut MonitorPipeline> {
        self.monitors.get_mut(id)?.as_deref_mut()
    }

    #[inline]
    pub fn rows_of(&mut self, target: Target) -> Option<TargetRows<'_>> {
        let monitor = self.monitors.get_mut(target.monitor)?.as_deref_mut()?;
        let (has_filters, own) = (monitor.has_filters(), self.targets.entry(target.id));
        let series = SeriesCursor { target, own, numbers: &mut monitor.numbers };
        Some(TargetRows { batch: &mut monitor.batch, series, has_filters })
    }

    /// Sends on a batch that is full, or sets the time at which it will be old.
    #[inline]
    pub fn tend(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        let Some(Some(monitor)) = self.monitors.get_mut(id) else { return };
        if monitor.batch.is_full() {
            return self.flush(now, inventory, id, Vec::new());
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
            self.flush(now, inventory, id, Vec::new());
        }
    }

    pub fn deadline(&self) -> Option<Micros> {
        self.timers.first().map(|&(time, _)| time)
    }

    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.events.pop_front()
    }

    fn with_chain(
        &mut self,
        now: Now,
        inventory: &Inventory,
        id: MonitorId,
        work: impl FnOnce(&mut FilterChain, &mut Run<'_>),
    ) {
        let Some(Some(monitor)) = self.monitors.get_mut(id) else { return };
        let series = &SeriesView { numbers: &monitor.numbers, targets: &self.targets, inventory };
        work(&mut monitor.chain, &mut Run { now, series, out: &mut self.out });
    }

    /// The filters are given the rows, and then told that the `ended` series have.
    fn flush(&mut self, now: Now, inventory: &Inventory, id: MonitorId, mut ended: Vec<u32>) {
        let Some(monitor) = self.monitor(id) else { return };
        let (batch, traps) = (monitor.batch.close(), std::mem::take(&mut monitor.numbers.retiring));
        ended.extend(&traps);
        self.with_chain(now, inventory, id, |chain, run| {
            batch.into_iter().for_each(|batch| chain.process(run, batch));
            chain.retire_and_wake(run, &ended);
        });
        if let Some(monitor) = self.monitor(id) {
            traps.into_iter().for_each(|series| drop(monitor.numbers.traps.remove(series)));
        }
        self.tend(now, inventory, id);
    }

    /// So that rows meet the filters, and the agents, that they came under.
    pub fn flush_all(&mut self, now: Now, inventory: &Inventory) {
        for id in Vec::from_iter(self.timers.iter().map(|&(_, id)| id)) {
            self.flush(now, inventory, id, Vec::new());
        }
    }

    /// Sends on all that the filters hold.
    pub fn close(&mut self, now: Now, inventory: &Inventory) {
        for id in Vec::from_iter(self.iter().map(|(id, _)| id)) {
            self.close_monitor(now, inventory, id);
        }
    }

    fn close_monitor(&mut self, now: Now, inventory: &Inventory, id: MonitorId) {
        self.flush(now, inventory, id, Vec::new());
        self.with_chain(now, inventory, id, |chain, run| chain.close(run));
        self.tend(now, inventory, id);
    }

    /// Call with no rows waiting.
    pub fn set_plan(&mut self, now: Now, inventory: &Inventory, removed: &HashSet<MonitorId>) {
        self.out.objects.set_mibs(&inventory.plan.mibs);
        for &id in removed {
            self.close_monitor(now, inventory, id);
            self.monitors
                .take(id)
                .and_then(|gone| gone.timer)
                .map(|time| self.timers.remove(&(time, id)));
        }
        let polls = inventory.monitors.iter().filter(|(_, one)| one.identification.is_none());
        for (id, PollMonitor { spec, .. }) in polls {
            self.configure(now, inventory, (id, false), spec.priority, &spec.filters);
        }
        for listener in &inventory.monitors.trap_listeners {
            let spec = &listener.spec;
            self.configure(now, inventory, (listener.id, true), spec.priority, &spec.filters);
        }
    }

    fn configure(
        &mut self,
        now: Now,
        inventory: &Inventory,
        (id, of_traps): (MonitorId, bool),
        priority: u8,
        uses: &[FilterUse],
    ) {
        let monitor = self.monitors.entry(id).get_or_insert_with(|| {
            let name = inventory.monitors.name(id);
            let (batch, chain) =
                (OpenBatch::new(name.clone()), FilterChain::new(id, name, of_traps));
            Box::new(MonitorPipeline { batch, chain, numbers: Numbers::default(), timer: None })
        });
        (monitor.batch.rows.priority, monitor.batch.is_bulk) =
            (priority, !of_traps && uses.is_empty());
        self.with_chain(now, inventory, id, |chain, run| {
            chain.configure(run, &inventory.plan, priority, uses)
        });
        self.tend(now, inventory, id);
    }

    /// At once, since the filters' last records of these series need their names and labels.
    fn retire(&mut self, now: Now, inventory: &Inventory, target: Target, slots: &[u32]) {
        if slots.is_empty() {
            return;
        }
        let own = self.targets.entry(target.id);
        let ended = slots.iter().map(|&slot| own.number(slot)).collect();
        self.flush(now, inventory, target.monitor, ended);
        if let Some(Some(monitor)) = self.monitors.get_mut(target.monitor) {
            self.targets.entry(target.id).remove(slots, &mut monitor.numbers);
        }
    }

    pub fn remove_target(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let slots = self.targets.entry(target.id).all_slots();
        self.retire(now, inventory, target, &slots);
        self.targets.take(target.id);
    }

    /// Its monitor reads something else. A variable that stays keeps its series, and so does a row
    /// for as long as walks find it.
    pub fn change_target(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let Some(monitor) = inventory.monitors.get(target.monitor) else { return };
        let gone =
            self.targets.entry(target.id).slots(|_, object, is_variable| match is_variable {
                true => !(0..monitor.get.len()).any(|at| monitor.variable(at) == *object),
                false => monitor.walk.is_empty(),
            });
        self.retire(now, inventory, target, &gone);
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
            self.retire(now, inventory, target, &slots);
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
            self.retire(now, inventory, target, &gone);
        } else if self.monitor(target.monitor).is_none_or(|monitor| !monitor.has_filters()) {
            return;
        }
        self.targets.entry(target.id).share_layout(&mut self.layouts);
    }

    /// Brings the target's memory into the cache.
    #[inline]
    pub fn prefetch(&self, target: Target) {
        if matches!(self.monitors.get(target.monitor), Some(Some(monitor)) if monitor.has_filters())
        {
            black_box(self.targets.get(target.id).map(TargetSeries::is_empty));
        }
    }

    fn iter(&self) -> impl Iterator<Item = (MonitorId, &MonitorPipeline)> {
        self.monitors.iter().filter_map(|(id, monitor)| Some((id, monitor.as_deref()?)))
    }

    pub fn status(&self) -> Status {
        let stages = self.iter().flat_map(|(_, monitor)| {
            let queued = monitor.batch.rows.len() as u64;
            let counters = monitor.chain.filters.iter().map(|filter| &filter.counters);
            counters.map(move |stage| Stage {
                came_in: stage.came_in + queued,
                queued,
                ..stage.clone()
            })
        });
        Status { ledger: stages.collect(), ..self.out.reporter.counters.clone() }
    }
}
