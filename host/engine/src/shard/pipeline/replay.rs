//! Runs recorded rows through a filter just as a shard would, on the clock of the recording.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use trapline_config::{FilterUse, Labels, Name};
use trapline_model::batch::{Copier, Edit, Kind, Record};
use trapline_model::time::{Micros, Now};
use trapline_model::{AckToken, Alert, Batch, Sink, Value};
use trapline_sandbox::Module;

use super::batch::ClosedBatch;
use super::chain::{Downstream, FilterChain, Role, Run};
use super::held::Informs;
use super::records::{Described, SeriesSource};
use crate::plan::Plan;
use crate::shard::ids::AgentId;
use crate::shard::reporter::Reporter;
use crate::shard::values::Object;

/// What a filter has made of its input.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ReplayOutcome {
    pub records: Vec<Batch>,
    pub events: u64,
    /// Why the filter failed, if it did.
    pub faults: Vec<String>,
}

/// Each monitor in the input gets an instance of its own.
pub struct FilterReplay {
    recorder: Arc<Recorder>,
    out: Downstream,
    usage: FilterUse,
    plan: Plan,
    now: Now,
    monitors: Vec<(FilterChain, RecordedSeries)>,
    /// Positions among those, by name and by whether it is of traps.
    positions: HashMap<(Name, bool), usize>,
    agents: HashMap<Name, AgentId>,
}

#[derive(Default)]
struct RecordedSeries {
    all: Vec<Series>,
    /// By sender and OID.
    numbers: HashMap<(String, String), u32>,
    /// The series of the polls that have failed, and have had no value since.
    failing: HashSet<u32>,
}

struct Series {
    /// None for an unlisted sender.
    agent: Option<(AgentId, Name)>,
    object: Option<Rc<Object>>,
    labels: Labels,
}

#[derive(Default)]
struct Recorder(Mutex<ReplayOutcome>);

impl Sink for Recorder {
    fn send(&self, records: Batch, _: &[AckToken]) {
        self.0.lock().records.push(records);
    }

    fn alert(&self, alert: Alert) {
        self.0.lock().faults.push(alert.message);
    }

    fn congested(&self) -> bool {
        false
    }
}

impl SeriesSource for RecordedSeries {
    fn exists(&self, series: u32) -> bool {
        (series as usize) < self.all.len()
    }

    fn agent(&self, series: u32) -> Option<AgentId> {
        Some(self.all.get(series as usize)?.agent.as_ref()?.0)
    }

    fn describe(&self, series: u32, batch: &mut Batch) -> Option<Described> {
        let Series { agent, object, labels } = self.all.get(series as usize)?;
        let name = agent.as_ref().map_or("", |(_, name)| name);
        Some(Described::of(batch.add_subject(name, labels.iter()), object.clone(), batch))
    }
}

impl FilterReplay {
    /// `name` is what the records give as their `filter`.
    pub fn new(name: &str, module: Arc<Module>, params: serde_json::Value) -> Self {
        let recorder = Arc::new(Recorder::default());
        Self {
            out: Downstream::new(Reporter::new(recorder.clone())),
            recorder,
            usage: FilterUse {
                params,
                event: Some("raised".into()),
                ..FilterUse::new(name.into())
            },
            plan: Plan { modules: [(name.into(), module)].into(), ..Plan::default() },
            now: Now { steady: 0, offset: 0 },
            monitors: Vec::new(),
            positions: HashMap::default(),
            agents: HashMap::default(),
        }
    }

    /// Filters never get alerts, so those are passed over.
    pub fn feed(&mut self, rows: &Batch) {
        for record in rows.records().filter(|record| record.kind() != Kind::Alert) {
            self.feed_together(rows, &[record]);
        }
    }

    /// The rows of one poll of one agent, which the filter gets in one call.
    pub fn feed_poll(&mut self, rows: &Batch) {
        self.feed_together(rows, &Vec::from_iter(rows.records()));
    }

    fn feed_together(&mut self, rows: &Batch, records: &[Record<'_>]) {
        let Some(last) = records.last() else { return };
        self.run_until(last.time());
        let at = self.position(&rows.monitor, last.kind() == Kind::Trap);
        let (mut copier, mut series) = (Copier::new(rows), Vec::new());
        for &record in records {
            let (own, polls) = (self.series(at, record, record.oid()), self.series(at, record, ""));
            let failing = &mut self.monitors[at].1.failing;
            if record.kind() == Kind::Unreachable && own == polls {
                failing.insert(polls);
            } else if record.kind() == Kind::Value && failing.remove(&polls) {
                copier.copy(record, Edit::default());
                copier.target().kinds[series.len()] = Kind::Recovery as u8;
                series.push(polls);
            }
            copier.copy(record, Edit::default());
            series.push(own);
        }
        let rows = Batch { filter: Name::default(), ..copier.finish() };
        let batch = ClosedBatch { rows, series, informs: Informs::default(), clock_offset: 0 };
        self.run(at, |chain, run| chain.process(run, batch));
    }

    /// What the filter has done since this was last asked.
    pub fn so_far(&mut self) -> ReplayOutcome {
        let events = self.out.events.drain(..).map(|event| event.agents.len() as u64).sum();
        ReplayOutcome { events, ..std::mem::take(&mut *self.recorder.0.lock()) }
    }

    /// Closes the filter, as a collector does when it stops, and gives the rest.
    pub fn finish(mut self) -> ReplayOutcome {
        for at in 0..self.monitors.len() {
            self.run(at, |chain, run| {
                chain.retire_and_wake(run, &[]);
                chain.close(run);
            });
        }
        self.so_far()
    }

    fn run(&mut self, at: usize, work: impl FnOnce(&mut FilterChain, &mut Run<'_>)) {
        let (chain, series) = &mut self.monitors[at];
        work(chain, &mut Run { now: self.now, series, out: &mut self.out });
    }

    /// Steady time never goes back, whatever the recording does.
    fn run_until(&mut self, time: Micros) {
        let wake = |(at, (chain, _)): (usize, &(FilterChain, _))| Some((chain.wake_at()?, at));
        while let Some((due, at)) =
            self.monitors.iter().enumerate().filter_map(wake).min().filter(|&(due, _)| due <= time)
        {
            self.now.steady = self.now.steady.max(due);
            self.run(at, |chain, run| chain.retire_and_wake(run, &[]));
        }
        self.now.steady = self.now.steady.max(time);
    }

    fn position(&mut self, monitor: &Name, of_traps: bool) -> usize {
        *self.positions.entry((monitor.clone(), of_traps)).or_insert_with(|| {
            let (mut chain, series) = (
                FilterChain::new(
                    0,
                    monitor.clone(),
                    if of_traps { Role::TrapFilters } else { Role::Filters },
                ),
                RecordedSeries::default(),
            );
            let run = &mut Run { now: self.now, series: &series, out: &mut self.out };
            chain.configure(run, &self.plan, 0, std::slice::from_ref(&self.usage));
            self.monitors.push((chain, series));
            self.monitors.len() - 1
        })
    }

    fn series(&mut self, at: usize, record: Record<'_>, oid: &str) -> u32 {
        let (name, RecordedSeries { all, numbers, .. }) =
            (record.agent(), &mut self.monitors[at].1);
        let sender = match record.field("source") {
            Some(Value::String(source)) if name.is_empty() => {
                source.rsplit_once(':').map_or(source, |(address, _)| address)
            }
            _ => name,
        };
        let series = *numbers.entry((sender.into(), oid.into())).or_insert_with(|| {
            let next = self.agents.len() as AgentId;
            let listed = Some(Name::from(name)).filter(|name| !name.is_empty());
            all.push(Series {
                agent: listed.map(|name| (*self.agents.entry(name.clone()).or_insert(next), name)),
                object: oid.parse().ok().map(|oid| self.out.objects.by_oid(oid)),
                labels: record.labels().collect(),
            });
            all.len() as u32 - 1
        });
        // Traps of one series may be about many ports, and then it has the labels of none.
        let labels = &mut all[series as usize].labels;
        if record.kind() == Kind::Trap && !labels.iter().eq(record.labels()) {
            *labels = labels.iter().filter(|&own| record.labels().any(|new| new == own)).collect();
        }
        series
    }
}
