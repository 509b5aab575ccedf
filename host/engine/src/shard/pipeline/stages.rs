//! Takes one monitor's rows through its transforms and its filters, and shows each value that is
//! read or computed on the way to its metrics.

use std::rc::Rc;

use foldhash::HashSet;
use trapline_config::{FilterUse, Monitor};
use trapline_model::Feed;
use trapline_model::batch::Kind;
use trapline_model::time::Now;

use super::batch::ClosedBatch;
use super::chain::{Downstream, FilterChain, Product, Run, Tap};
use super::derivation::Derivation;
use super::layout::Slot;
use super::metrics::{Ending, Publisher, TargetMetrics};
use super::monitor::{MonitorPipeline, Notice};
use super::series::{SeriesCursor, TargetSeries};
use super::series_view::SeriesView;
use crate::shard::ids::{Dense, Target, TargetId};
use crate::shard::inventory::Inventory;
use crate::shard::values::is_input;

/// Series that are to be retired, by their targets and slots.
pub type Retiring = [(TargetId, Vec<u32>)];

pub struct Stages<'a> {
    pub now: Now,
    pub inventory: &'a Inventory,
    pub monitor: &'a mut MonitorPipeline,
    pub targets: &'a mut Dense<TargetSeries>,
    pub published: &'a mut Dense<TargetMetrics>,
    pub out: &'a mut Downstream,
}

impl Stages<'_> {
    /// The modules are given the rows, and then told of the series that end. Gives the notices.
    pub fn flush(&mut self, retiring: &mut Retiring, ending: Ending) -> Vec<(Target, Notice)> {
        let notices = std::mem::take(&mut self.monitor.notices);
        let batch = self.monitor.batch.close();
        let is_over = |(target, notice): &(Target, Notice)| {
            matches!(notice, Notice::Ended(_)).then_some(target.id)
        };
        let over = notices.iter().filter_map(is_over).chain(retiring.iter().map(|(id, _)| *id));
        if let Some(batch) = self.gather(batch, over) {
            self.process(batch);
        }
        for position in 0..self.monitor.transforms.filters.len() {
            let ended = self.numbers_of(retiring);
            self.with_transforms(|chain, run| chain.retire_and_wake_one(run, position, &ended));
        }
        if let Some(watcher) = &mut self.monitor.watcher {
            watcher.end_polls(self.inventory, &mut self.out.watching, &notices);
        }
        let traps = std::mem::take(&mut self.monitor.numbers.retiring);
        let ended = [&self.numbers_of(retiring)[..], &traps].concat();
        self.with_filters(|chain, run| chain.retire_and_wake(run, &ended));
        traps.into_iter().for_each(|series| drop(self.monitor.numbers.traps.remove(series)));

        let ended = if self.monitor.metrics.is_some() { self.numbers_of(retiring) } else { ended };
        if let Some(mut publisher) = self.publisher() {
            for &(target, notice) in &notices {
                match notice {
                    Notice::Ended(outcome) => publisher.end_poll(target, outcome),
                    Notice::Lost => publisher.end_target(target.id, Ending::Marked),
                }
            }
            publisher.end_series(&ended, ending);
        }
        for (target, slots) in retiring {
            self.targets.entry(*target).remove(slots, &mut self.monitor.numbers);
        }
        self.send();
        notices
    }

    pub fn send(&mut self) {
        self.monitor.metrics.iter_mut().for_each(|metrics| metrics.send(&*self.out.reporter.sink));
    }

    /// With those that modules have made of them so far.
    fn numbers_of(&mut self, retiring: &mut Retiring) -> Vec<u32> {
        let mut numbers = Vec::new();
        for (target, slots) in retiring {
            let own = self.targets.entry(*target);
            own.add_derived(slots);
            numbers.extend(slots.iter().map(|&slot| own.number(slot)));
        }
        numbers
    }

    fn gather(
        &mut self,
        batch: Option<ClosedBatch>,
        over: impl Iterator<Item = TargetId>,
    ) -> Option<ClosedBatch> {
        let MonitorPipeline { gatherer: Some(gatherer), numbers, .. } = &mut *self.monitor else {
            return batch;
        };
        let batch = batch.or_else(|| (!gatherer.is_empty()).then(ClosedBatch::default))?;
        let target_of =
            |&series: &u32| numbers.place(series).map_or(TargetId::MAX, |one| one.target);
        let targets = Vec::from_iter(batch.series.iter().map(target_of));
        Some(gatherer.release(batch, &targets, &HashSet::from_iter(over)))
    }

    /// Sends on the values of polls that are still running.
    pub fn release_gathered(&mut self) {
        let all =
            Vec::from_iter(self.monitor.gatherer.iter().flat_map(|gatherer| gatherer.targets()));
        if let Some(batch) = self.gather(None, all.into_iter()) {
            self.process(batch);
        }
    }

    fn process(&mut self, mut batch: ClosedBatch) {
        if let MonitorPipeline { watcher: Some(watcher), numbers, .. } = &mut *self.monitor {
            watcher.take(&batch.rows, numbers, |row| batch.series.get(row).copied());
        }
        if let Some(mut publisher) = self.publisher() {
            publisher.take_values(&batch.rows, |_| true);
            for (record, &series) in batch.rows.records().zip(&batch.series) {
                publisher.take_sample(record, series, false);
            }
        }
        if !self.monitor.transforms.filters.is_empty()
            && let Some(failures) = batch.extract(|record| record.kind() != Kind::Value)
        {
            self.with_filters(|chain, run| chain.process(run, failures));
        }
        self.feed(0, batch);
    }

    /// To the transform at that position or, after the last, to the filters.
    fn feed(&mut self, position: usize, mut batch: ClosedBatch) {
        let count = self.monitor.transforms.filters.len();
        if position >= count && count > 0 {
            batch.retain(|record| !is_input(record.name()));
        }
        match batch.rows.is_empty() {
            true => {}
            false if position < count => {
                self.with_transforms(|chain, run| chain.transform(run, position, batch))
            }
            false => {
                self.out.kept.take(self.monitor.filters.monitor, &batch.rows);
                self.with_filters(|chain, run| chain.process(run, batch))
            }
        }
    }

    fn run(
        &mut self,
        of_transforms: bool,
        work: impl FnOnce(&mut FilterChain, &mut Run<'_>),
    ) -> Vec<Product> {
        let MonitorPipeline { numbers, transforms, filters, .. } = &mut *self.monitor;
        let series = &SeriesView { numbers, targets: self.targets, inventory: self.inventory };
        let chain = if of_transforms { transforms } else { filters };
        work(chain, &mut Run { now: self.now, series, out: self.out });
        std::mem::take(&mut self.out.products)
    }

    fn with_transforms(&mut self, work: impl FnOnce(&mut FilterChain, &mut Run<'_>)) {
        for product in self.run(true, work) {
            let series = self.take_computed(&product, true);
            if let MonitorPipeline { watcher: Some(watcher), numbers, .. } = &mut *self.monitor {
                let computed =
                    |row: usize| product.lineage[row].computed.as_ref().map(|_| series[row]);
                watcher.take(&product.rows, numbers, computed);
            }
            let Product { position, rows, clock_offset, .. } = product;
            let mut batch = ClosedBatch { rows, series, clock_offset, ..ClosedBatch::default() };
            batch.retain(|record| record.kind() == Kind::Value);
            self.feed(position + 1, batch);
        }
    }

    fn with_filters(&mut self, work: impl FnOnce(&mut FilterChain, &mut Run<'_>)) {
        for product in self.run(false, work) {
            self.take_computed(&product, false);
            if self.monitor.filters.tap == Tap::All {
                self.take_news(&product);
            }
        }
    }

    /// Gives the series of each record.
    fn take_computed(&mut self, product: &Product, of_transforms: bool) -> Vec<u32> {
        let Product { position, rows, lineage, .. } = product;
        let chain = if of_transforms { &self.monitor.transforms } else { &self.monitor.filters };
        let module = chain.filters.get(*position).map(|filter| filter.current.module.description());
        // Such a module gives a result with each poll that has one. Another may leave out repeats.
        let is_polled = module.is_some_and(|module| module.has_trait("computes-values"));
        let series = lineage.iter().map(|one| match &one.computed {
            Some(derivation) => self.derive(one.series, derivation),
            None => one.series,
        });
        let series = Vec::from_iter(series);
        if let Some(mut publisher) = self.publisher() {
            publisher.take_values(rows, |row| lineage[row].computed.is_some());
            let all = rows.records().zip(lineage).zip(&series);
            for ((record, one), &series) in all.filter(|((_, one), _)| one.computed.is_some()) {
                publisher.take_sample(record, series, one.is_timed || !is_polled);
            }
        }
        series
    }

    fn take_news(&mut self, Product { position, rows, lineage, .. }: &Product) {
        let values = rows.records().zip(lineage).filter(|(record, _)| record.kind() == Kind::Value);
        for (record, one) in values {
            let MonitorPipeline { filters, unfiltered, numbers, .. } = &mut *self.monitor;
            let is_recovery = numbers.place(one.series).is_none_or(|place| place.slot == 0);
            let known =
                filters.filters.get_mut(*position).map_or(unfiltered, |one| &mut one.derivations);
            if let Some(news) =
                known.news(record.name(), one.computed.as_deref()).filter(|_| !is_recovery)
            {
                let series = self.derive(one.series, &news);
                self.publisher().iter_mut().for_each(|all| all.take_sample(record, series, true));
            }
        }
    }

    #[inline]
    fn derive(&mut self, origin: u32, derivation: &Rc<Derivation>) -> u32 {
        let numbers = &mut self.monitor.numbers;
        let Some(place) = numbers.place(origin) else { return origin };
        let own = self.targets.entry(place.target);
        let mut cursor = SeriesCursor { agent: own.agent(), target: place.target, own, numbers };
        let slot = cursor.derive(place.slot, derivation);
        cursor.own.number(slot)
    }

    #[inline]
    pub fn publisher(&mut self) -> Option<Publisher<'_>> {
        let MonitorPipeline { metrics, numbers, .. } = &mut *self.monitor;
        Some(Publisher {
            now: self.now,
            metrics: metrics.as_mut()?,
            view: SeriesView { numbers, targets: self.targets, inventory: self.inventory },
            published: self.published,
        })
    }

    /// Sends on all that its modules hold.
    pub fn close(&mut self) {
        self.flush(&mut [], Ending::Marked);
        self.release_gathered();
        self.close_transforms();
        self.with_filters(|chain, run| chain.close(run));
        self.send();
    }

    fn close_transforms(&mut self) {
        for position in 0..self.monitor.transforms.filters.len() {
            self.with_transforms(|chain, run| chain.close_filter(run, position));
        }
    }

    pub fn configure_filters(&mut self, priority: u8, uses: &[FilterUse]) {
        let plan = &self.inventory.plan;
        self.monitor.batch.rows.priority = priority;
        self.with_filters(|chain, run| chain.configure(run, plan, priority, uses));
    }

    /// Call with no rows waiting. What a changed stage has made ends.
    pub fn configure(&mut self, spec: &Monitor) {
        let (plan, priority) = (&self.inventory.plan, spec.priority);
        let keeps_transforms = self.monitor.transforms.is_of(&spec.transforms);
        if !keeps_transforms || !self.monitor.filters.is_of(&spec.filters) {
            self.release_gathered();
            if !keeps_transforms {
                self.close_transforms();
            }
            let is_outdated = |_, slot: &Slot| match slot {
                Slot::Derived(_, how) => !keeps_transforms || how.is_news || !how.filter.is_empty(),
                _ => false,
            };
            self.configure_filters(priority, &spec.filters);
            let targets = self.monitor.numbers.targets();
            let outdated =
                targets.filter_map(|id| Some((id, self.targets.get(id)?.slots(is_outdated))));
            let mut outdated = Vec::from_iter(outdated.filter(|(_, slots)| !slots.is_empty()));
            self.flush(&mut outdated, Ending::Marked);
        } else {
            self.configure_filters(priority, &spec.filters);
        }
        self.with_transforms(|chain, run| chain.configure(run, plan, priority, &spec.transforms));

        if self.monitor.transforms.sees_table_rows() || self.monitor.filters.sees_table_rows() {
            self.monitor.gatherer.get_or_insert_default();
        } else {
            self.release_gathered();
            self.monitor.gatherer = None;
        }
        self.monitor.batch.is_bulk = spec.modules().next().is_none();
        self.monitor.filters.tap = match &self.monitor.metrics {
            Some(metrics) if metrics.keeps(Feed::NewsSamples) => Tap::All,
            Some(_) => Tap::Computed,
            None => Tap::None,
        };
        self.send();
    }
}
