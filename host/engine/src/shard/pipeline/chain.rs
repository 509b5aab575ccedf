//! One monitor's filters. Each is given the same rows, and sends its own records to the sink.

use std::collections::VecDeque;
use std::sync::Arc;

use trapline_config::{FilterUse, Name, OnError};
use trapline_model::batch::Kind;
use trapline_model::time::{Micros, Now, duration};
use trapline_model::units::format_duration;
use trapline_model::{AckToken, Alert, Batch};
use trapline_sandbox::{Module, Verdict};

use super::batch::ClosedBatch;
use super::call::Call;
use super::filter::{Filter, FilterError, Runner};
use super::held::Informs;
use super::records::{Records, SeriesSource, flags_of, make_records, raisers};
use crate::plan::Plan;
use crate::shard::ids::MonitorId;
use crate::shard::messages::Event;
use crate::shard::reporter::Reporter;
use crate::shard::values::Objects;

/// Series for each call of `retire`, so that it stays within the time limit of a batch.
const RETIRE_AT_ONCE: usize = 4096;

pub struct FilterChain {
    monitor: MonitorId,
    pub of_traps: bool,
    /// It has the monitor's name and priority, and no rows.
    blank: Batch,
    pub filters: Vec<Filter>,
}

/// Where records, alerts and events go.
pub struct Downstream {
    pub reporter: Reporter,
    pub events: VecDeque<Event>,
    /// For the varbinds that filters write.
    pub objects: Objects,
}

/// What each call into a chain needs.
pub struct Run<'a> {
    pub now: Now,
    pub series: &'a dyn SeriesSource,
    pub out: &'a mut Downstream,
}

impl Downstream {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, events: VecDeque::new(), objects: Objects::default() }
    }
}

impl FilterChain {
    pub fn new(monitor: MonitorId, name: Name, of_traps: bool) -> Self {
        Self { monitor, of_traps, blank: Batch::new(name, 0), filters: Vec::new() }
    }

    pub fn process(&mut self, run: &mut Run<'_>, batch: ClosedBatch) {
        let ClosedBatch { mut rows, series, informs, clock_offset } = batch;
        let count = self.filters.len();
        if count == 0 {
            run.out.reporter.sink.send(std::mem::take(&mut rows), &informs.acks);
        }
        for position in 0..count {
            let call = Call::Process(&rows, &series, clock_offset);
            if let Some(flags) = self.call(run, position, call, &informs) {
                let rows =
                    if position + 1 == count { std::mem::take(&mut rows) } else { rows.clone() };
                let filter = self.filters[position].usage.module.clone();
                run.out.reporter.sink.send(Batch { filter, flags, ..rows }, &informs.acks);
            }
            if self.filters[position].held.is_full() {
                self.close_filter(run, position);
            }
        }
        informs.acks.into_iter().for_each(AckToken::done);
    }

    /// Tells of series that have ended, and wakes the filters whose time has come.
    pub fn retire_and_wake(&mut self, run: &mut Run<'_>, ended: &[u32]) {
        for position in 0..self.filters.len() {
            for call in ended.chunks(RETIRE_AT_ONCE).map(Call::Retire).chain([Call::Wake]) {
                self.call(run, position, call, &Informs::default());
            }
        }
    }

    #[inline]
    pub fn wake_at(&self) -> Option<Micros> {
        self.filters.iter().filter_map(Filter::wake_at).min()
    }

    pub fn close(&mut self, run: &mut Run<'_>) {
        (0..self.filters.len()).for_each(|position| self.close_filter(run, position));
    }

    /// It gives up what it holds, and starts afresh with the next rows.
    fn close_filter(&mut self, run: &mut Run<'_>, position: usize) {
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
            let fresh = || Filter::new(usage.clone(), module.clone());
            let mut filter = source.and_then(|at| old[at].take()).unwrap_or_else(fresh);
            filter.usage = usage.clone();
            filter.set_shadow(run.now, plan.candidates.get(&usage.module));
            let name = format!("{}/{}", self.blank.monitor, usage.module);
            let earlier =
                self.filters.iter().filter(|one| one.usage.module == usage.module).count();
            filter.counters.name =
                if earlier == 0 { name } else { format!("{name}#{}", earlier + 1) };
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
        let answer = filter.call(run.now, call, |series| run.series.exists(series))?;
        let journaled = answer
            .as_ref()
            .ok()
            .and_then(|verdict| journal(filter, (call, verdict), informs, run.out));
        let all_acks = journaled.map(|ack| [&informs.acks[..], &[ack]].concat());
        let acks = all_acks.as_deref().unwrap_or(&informs.acks);
        let (rows, series) = match call {
            Call::Process(rows, series, _) => (rows, series),
            _ => (&self.blank, &[][..]),
        };
        filter.counters.came_in += rows.len() as u64;
        let flags = match answer {
            Ok(verdict) => {
                if let Some(name) = filter.usage.event.clone() {
                    let (monitor, is_from_trap, scope) =
                        (self.monitor, self.of_traps, filter.usage.scope);
                    let event = Event {
                        name,
                        scope,
                        monitor,
                        is_from_trap,
                        agents: raisers(series, &verdict, run.series),
                    };
                    run.out.events.extend(Some(event).filter(|event| !event.agents.is_empty()));
                }
                follow_verdict(run, filter, (rows, self.of_traps), &verdict, acks)
            }
            Err(error) => {
                do_without(run, filter, rows, acks);
                report(run, filter, error);
                None
            }
        };
        all_acks.into_iter().flatten().for_each(AckToken::done);
        flags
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

fn follow_verdict(
    run: &mut Run<'_>,
    filter: &mut Filter,
    (rows, of_traps): (&Batch, bool),
    verdict: &Verdict,
    acks: &[AckToken],
) -> Option<Vec<u8>> {
    if !rows.is_empty()
        && verdict.passes_all(rows.len())
        && !rows.kinds.contains(&(Kind::Recovery as u8))
    {
        filter.counters.went_on += rows.len() as u64;
        let flags = verdict.entries().zip(&rows.flags);
        return Some(flags.map(|(entry, &flags)| flags_of(&entry, flags)).collect());
    }
    let Records { batch, passed } =
        make_records(run.now, (rows, of_traps), verdict, run.series, &mut run.out.objects);
    filter.counters.went_on += passed;
    filter.counters.filtered += rows.len() as u64 - passed;
    filter.counters.added += batch.len() as u64 - passed;
    if !batch.is_empty() {
        run.out.reporter.sink.send(Batch { filter: filter.usage.module.clone(), ..batch }, acks);
    }
    None
}

/// Unless `on-error` says otherwise, the rows go on as if there were no filter, and say so.
fn do_without(run: &mut Run<'_>, filter: &mut Filter, rows: &Batch, acks: &[AckToken]) {
    let mut records = Batch { filter: filter.usage.module.clone(), ..rows.unfiltered() };
    let (judged, held) = (records.len() as u64, std::mem::take(&mut filter.held));
    filter.counters.filtered += rows.len() as u64 - judged;
    if filter.usage.on_error == OnError::Drop {
        // Not done, so that no inform among them is acknowledged.
        drop(acks.to_vec());
        held.into_acks().for_each(AckToken::done);
        records = Batch::default();
    } else if filter.current.module.description().has_trait("computes-values") {
        // A consumer would take the raw values for its results.
        records = records.select(|record| record.kind() != Kind::Value);
    }
    filter.counters.dropped.add("filter-failed", judged - records.len() as u64);
    filter.counters.went_on += records.len() as u64;
    if !records.is_empty() {
        run.out.reporter.sink.send(records, acks);
    }
}

fn report(run: &mut Run<'_>, filter: &Filter, error: FilterError) {
    let (name, module) = (&filter.counters.name, &filter.usage.module);
    match error {
        FilterError::Quarantined => {}
        FilterError::Fault(fault) => {
            let alert =
                Alert::new("module-failed", format!("filter {name} was restarted: {fault}"));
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
