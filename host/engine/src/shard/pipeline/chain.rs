//! One monitor's filters, each of which is given the same rows and sends its own records to the
//! sink, or its transforms, whose records go to the next stage.

use std::collections::VecDeque;
use std::sync::Arc;

use trapline_config::{FilterUse, Name, OnError};
use trapline_model::batch::{Kind, Record};
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now, duration};
use trapline_model::units::format_duration;
use trapline_model::{AckToken, Alert, Batch};
use trapline_sandbox::{Module, Verdict};

use super::batch::ClosedBatch;
use super::call::Call;
use super::derivation::Derivations;
use super::filter::{Filter, FilterError, Runner};
use super::held::Informs;
use super::kept::KeptValues;
use super::records::{Lineage, Recipe, Records, SeriesSource, flags_of, make_records, raisers};
use super::watcher::Watching;
use crate::plan::Plan;
use crate::shard::ids::MonitorId;
use crate::shard::messages::Event;
use crate::shard::reporter::Reporter;
use crate::shard::values::Objects;

/// Series for each call of `retire`, so that it stays within the time limit of a batch.
const RETIRE_AT_ONCE: usize = 4096;

pub struct FilterChain {
    pub monitor: MonitorId,
    role: Role,
    pub tap: Tap,
    /// It has the monitor's name and priority, and no rows.
    blank: Batch,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Transforms,
    Filters,
    TrapFilters,
}

/// Which records are wanted as a [`Product`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tap {
    None,
    /// Those of a verdict that has computed something.
    Computed,
    All,
}

/// What a module has given, for the caller to take from [`Downstream`].
pub struct Product {
    /// In its chain.
    pub position: usize,
    pub rows: Batch,
    pub lineage: Vec<Lineage>,
    pub clock_offset: Micros,
}

/// Where records, alerts and events go.
pub struct Downstream {
    pub reporter: Reporter,
    pub events: VecDeque<Event>,
    pub products: Vec<Product>,
    pub kept: KeptValues,
    /// For the varbinds that filters write.
    pub objects: Objects,
    pub watching: Watching,
}

/// What each call into a chain needs.
pub struct Run<'a> {
    pub now: Now,
    pub series: &'a dyn SeriesSource,
    pub out: &'a mut Downstream,
}

impl Downstream {
    pub fn new(reporter: Reporter) -> Self {
        Self {
            reporter,
            events: VecDeque::new(),
            kept: KeptValues::default(),
            products: Vec::new(),
            objects: Objects::default(),
            watching: Watching::default(),
        }
    }
}

impl FilterChain {
    pub fn new(monitor: MonitorId, name: Name, role: Role) -> Self {
        let tap = if role == Role::Transforms { Tap::All } else { Tap::None };
        Self { monitor, role, tap, blank: Batch::new(name, 0), filters: Vec::new() }
    }

    /// Gives the rows to each filter.
    pub fn process(&mut self, run: &mut Run<'_>, batch: ClosedBatch) {
        let ClosedBatch { mut rows, series, informs, clock_offset } = batch;
        let count = self.filters.len();
        if count == 0 {
            let all = Records::unchanged(std::mem::take(&mut rows), &series, self.tap);
            self.pass_on(run, (0, clock_offset), all, &informs.acks);
        }
        for position in 0..count {
            let call = Call::Process(&rows, &series, clock_offset);
            if let Some(flags) = self.call(run, position, call, &informs) {
                let rows =
                    if position + 1 == count { std::mem::take(&mut rows) } else { rows.clone() };
                let all = Records::unchanged(Batch { flags, ..rows }, &series, self.tap);
                self.pass_on(run, (position, clock_offset), all, &informs.acks);
            }
            if self.filters[position].held.is_full() {
                self.close_filter(run, position);
            }
        }
        informs.acks.into_iter().for_each(AckToken::done);
    }

    /// Gives the rows to one transform.
    pub fn transform(&mut self, run: &mut Run<'_>, position: usize, batch: ClosedBatch) {
        let ClosedBatch { rows, series, informs, clock_offset } = batch;
        let call = Call::Process(&rows, &series, clock_offset);
        if let Some(flags) = self.call(run, position, call, &informs) {
            let all = Records::unchanged(Batch { flags, ..rows }, &series, self.tap);
            self.pass_on(run, (position, clock_offset), all, &[]);
        }
    }

    fn pass_on(
        &self,
        run: &mut Run<'_>,
        (position, clock_offset): (usize, Micros),
        Records { batch: mut rows, lineage, .. }: Records,
        acks: &[AckToken],
    ) {
        if rows.is_empty() {
            return;
        }
        if self.role == Role::Transforms {
            return run.out.products.push(Product { position, rows, lineage, clock_offset });
        }
        if let Some(filter) = self.filters.get(position) {
            rows.filter = filter.usage.module.clone();
            run.out.kept.take_rates(self.monitor, &filter.usage, &rows);
        }
        let is_wanted = |one: &Lineage| self.tap == Tap::All || one.computed.is_some();
        if lineage.iter().any(is_wanted) {
            run.out.products.push(Product { position, rows: rows.clone(), lineage, clock_offset });
        }
        run.out.reporter.sink.send(rows, acks);
    }

    /// Tells of series that have ended, and wakes the filters whose time has come.
    pub fn retire_and_wake(&mut self, run: &mut Run<'_>, ended: &[u32]) {
        (0..self.filters.len()).for_each(|position| self.retire_and_wake_one(run, position, ended));
    }

    pub fn retire_and_wake_one(&mut self, run: &mut Run<'_>, position: usize, ended: &[u32]) {
        for call in ended.chunks(RETIRE_AT_ONCE).map(Call::Retire).chain([Call::Wake]) {
            self.call(run, position, call, &Informs::default());
        }
    }

    /// Whether it has these modules with these parameters, in this order.
    pub fn is_of(&self, uses: &[FilterUse]) -> bool {
        let own = self.filters.iter().map(|one| (&one.usage.module, &one.usage.params));
        own.eq(uses.iter().map(|usage| (&usage.module, &usage.params)))
    }

    pub fn sees_table_rows(&self) -> bool {
        let runners = self.filters.iter().flat_map(|one| one.shadow.iter().chain([&one.current]));
        runners.into_iter().any(|runner| runner.module.sees_table_rows())
    }

    #[inline]
    pub fn wake_at(&self) -> Option<Micros> {
        self.filters.iter().filter_map(Filter::wake_at).min()
    }

    pub fn close(&mut self, run: &mut Run<'_>) {
        (0..self.filters.len()).for_each(|position| self.close_filter(run, position));
    }

    /// It gives up what it holds, and starts afresh with the next rows.
    pub fn close_filter(&mut self, run: &mut Run<'_>, position: usize) {
        self.call(run, position, Call::Close, &Informs::default());
        let filter = &mut self.filters[position];
        (filter.current, filter.held) =
            (Runner::new(filter.current.module.clone()), Default::default());
    }

    /// Call with no rows waiting. A filter whose module and parameters are as before keeps its state.
    pub fn configure(&mut self, run: &mut Run<'_>, plan: &Plan, priority: u8, uses: &[FilterUse]) {
        let mut sources: Vec<Option<usize>> = Vec::new();
        for usage in uses {
            let is_same = |(at, old): &(usize, &Filter)| {
                (&old.usage.module, &old.usage.params) == (&usage.module, &usage.params)
                    && !sources.contains(&Some(*at))
            };
            sources.push(self.filters.iter().enumerate().find(is_same).map(|(at, _)| at));
        }
        for position in 0..self.filters.len() {
            match plan.modules.get(&self.filters[position].usage.module) {
                Some(module) if sources.contains(&Some(position)) => {
                    self.swap_module(run, position, module)
                }
                _ => self.close_filter(run, position),
            }
        }

        self.blank.priority = priority;
        let mut old: Vec<_> = self.filters.drain(..).map(Some).collect();
        for (usage, source) in uses.iter().zip(sources) {
            let Some(module) = plan.modules.get(&usage.module) else { continue };
            let stage = if self.role == Role::Transforms { "transform" } else { "filter" };
            let fresh = || Filter::new(stage, usage.clone(), module.clone());
            let mut filter = source.and_then(|at| old[at].take()).unwrap_or_else(fresh);
            filter.usage = usage.clone();
            filter.set_shadow(run.now, plan.candidates.get(&usage.module));
            let earlier =
                self.filters.iter().filter(|one| one.usage.module == usage.module).count();
            let name = match earlier {
                0 => usage.module.clone(),
                _ => format!("{}#{}", usage.module, earlier + 1).into(),
            };
            filter.counters.name = format!("{}/{name}", self.blank.monitor);
            let label = if self.role == Role::Transforms { Name::default() } else { name };
            filter.derivations = Derivations::new(&usage.module, label);
            self.filters.push(filter);
        }
    }

    /// What the old version holds goes on once: in the new one's state, or else as its last records.
    fn swap_module(&mut self, run: &mut Run<'_>, position: usize, module: &Arc<Module>) {
        let filter = &mut self.filters[position];
        if Arc::ptr_eq(&filter.current.module, module) {
            return;
        }
        let next = filter.current.successor(run.now, &filter.usage, module);
        filter.shadow = None;
        if !next.has_state() {
            self.close_filter(run, position);
        }
        self.filters[position].current = next;
    }

    /// Where every row has passed as it is, gives their new flags: the batch itself is to go on.
    fn call(
        &mut self,
        run: &mut Run<'_>,
        position: usize,
        call: Call<'_>,
        informs: &Informs,
    ) -> Option<Vec<u8>> {
        let filter = &mut self.filters[position];
        let answer = filter.call(run.now, call, run.series)?;
        let journaled = answer
            .as_ref()
            .ok()
            .and_then(|verdict| journal(filter, (call, verdict), informs, run.out));
        let all_acks = journaled.map(|ack| [&informs.acks[..], &[ack]].concat());
        let acks = all_acks.as_deref().unwrap_or(&informs.acks);
        let (rows, series, clock_offset) = match call {
            Call::Process(rows, series, clock_offset) => (rows, series, clock_offset),
            _ => (&self.blank, &[][..], run.now.offset),
        };
        filter.counters.came_in += rows.len() as u64;
        let (of_traps, mut flags) = (self.role == Role::TrapFilters, None);
        let records = match answer {
            Ok(verdict) => {
                if let Some(name) = filter.usage.event.clone() {
                    let event = Event {
                        name,
                        scope: filter.usage.scope,
                        monitor: self.monitor,
                        is_from_trap: of_traps,
                        agents: raisers(series, &verdict, run.series),
                    };
                    run.out.events.extend(Some(event).filter(|event| !event.agents.is_empty()));
                }
                flags = flags_if_all_pass(rows, &verdict);
                let recipe = Recipe {
                    rows,
                    series,
                    of_traps,
                    renames: self.role == Role::Transforms,
                    wants_lineage: self.tap != Tap::None,
                    derivations: &mut filter.derivations,
                };
                let records = match flags {
                    Some(_) => Records { passed: rows.len() as u64, ..Records::default() },
                    None => {
                        make_records(run.now, recipe, &verdict, run.series, &mut run.out.objects)
                    }
                };
                filter.counters.went_on += records.passed;
                filter.counters.filtered += rows.len() as u64 - records.passed;
                filter.counters.added +=
                    (records.batch.len() as u64).saturating_sub(records.passed);
                records
            }
            Err(error) if self.role == Role::Transforms => {
                filter.counters.dropped.add("transform-failed", rows.len() as u64);
                report(run, filter, error);
                Records::default()
            }
            Err(error) => {
                let records = do_without(filter, (rows, series), acks, self.tap);
                report(run, filter, error);
                records
            }
        };
        self.pass_on(run, (position, clock_offset), records, acks);
        all_acks.into_iter().flatten().for_each(AckToken::done);
        flags
    }
}

impl Records {
    fn unchanged(batch: Batch, series: &[u32], tap: Tap) -> Self {
        let lineage = if tap == Tap::All { Lineage::unchanged(series) } else { Vec::new() };
        Self { passed: batch.len() as u64, batch, lineage }
    }
}

/// Gives a token to send with the records, if those account for informs in the journal.
fn journal(
    filter: &mut Filter,
    answer: (Call<'_>, &Verdict),
    informs: &Informs,
    out: &Downstream,
) -> Option<AckToken> {
    if informs.rows.is_empty() && filter.held.is_empty() {
        return None;
    }
    if answer.1.wake_at.is_none()
        && filter.current.module.description().has_trait("holds-only-with-timer")
    {
        return filter.held.release();
    }
    // A second use of one module is `MODULE#2`.
    let name = filter.counters.name.rsplit('/').next().unwrap_or_default().into();
    filter.held.follow(answer, informs, &name, &*out.reporter.sink)
}

fn flags_if_all_pass(rows: &Batch, verdict: &Verdict) -> Option<Vec<u8>> {
    let all_pass = !rows.is_empty()
        && verdict.passes_all(rows.len())
        && !rows.kinds.contains(&(Kind::Recovery as u8));
    let flags =
        || verdict.entries().zip(&rows.flags).map(|(entry, &flags)| flags_of(&entry, flags));
    all_pass.then(|| flags().collect())
}

/// Unless `on-error` says otherwise, the rows go on as if there were no filter, and say so.
fn do_without(
    filter: &mut Filter,
    (rows, series): (&Batch, &[u32]),
    acks: &[AckToken],
    tap: Tap,
) -> Records {
    let is_judged = |(_, record): &(_, Record<'_>)| record.kind() != Kind::Recovery;
    let series = series.iter().copied().zip(rows.records()).filter(is_judged).map(|(one, _)| one);
    let mut records = Records::unchanged(rows.unfiltered(), &Vec::from_iter(series), tap);
    let (judged, held) = (records.passed, std::mem::take(&mut filter.held));
    filter.counters.filtered += rows.len() as u64 - judged;
    if filter.usage.on_error == OnError::Drop {
        // Not done, so that no inform among them is acknowledged.
        drop(acks.to_vec());
        held.into_acks().for_each(AckToken::done);
        records = Records::default();
    } else if filter.current.module.description().has_trait("computes-values") {
        // A consumer would take the raw values for its results.
        let others = records.batch.select(|record| record.kind() != Kind::Value);
        records = Records::unchanged(others, &[], Tap::None);
    }
    filter.counters.dropped.add("filter-failed", judged - records.passed);
    filter.counters.went_on += records.passed;
    records
}

fn report(run: &mut Run<'_>, filter: &Filter, error: FilterError) {
    let (Stage { stage, name, .. }, module) = (&filter.counters, &filter.usage.module);
    match error {
        FilterError::Quarantined => {}
        FilterError::Fault(fault) => {
            let alert =
                Alert::new("module-failed", format!("{stage} {name} was restarted: {fault}"));
            run.out.reporter.alert(run.now, name, alert.about("module", module));
        }
        FilterError::Quarantining(fault, length) => {
            let length = format_duration(duration(length));
            let message = format!(
                "module {module} keeps failing, and is quarantined for {length} or until it is deployed again: {fault}"
            );
            run.out
                .reporter
                .sink
                .alert(Alert::new("module-quarantined", message).about("module", module));
        }
    }
}
