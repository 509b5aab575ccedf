//! The latest values, for an output that asks for them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use trapline_model::time::{Micros, Now, micros};
use trapline_model::{Batch, Feed, Subscription, Value};

use super::MonitorMetrics;
use super::agents::{AgentMetrics, UP};
use super::outbox::Outbox;
use super::publisher::series_at;
use super::repeats::slack;
use super::samples::{DURATION, Sample, Series};
use super::system::INFO;
use crate::shard::ids::{AgentId, Dense, MonitorId, Target};
use crate::shard::inventory::{AgentEntry, Inventory};
use crate::shard::pipeline::monitor::MonitorPipeline;
use crate::shard::pipeline::numbers::Place;
use crate::shard::pipeline::series::TargetSeries;
use crate::shard::pipeline::series_view::SeriesView;

/// A part holds the shard up for about a millisecond.
const SAMPLES_AT_ONCE: usize = 8192;
/// Looking at so many costs as much.
const SLOTS_FOR_A_SAMPLE: usize = 4;
const AGENTS_AT_ONCE: u32 = 4096;

const ABOUT_UP: &str = "Whether the agent answered its latest poll.";
const ABOUT_INFO: &str = "What the device says of itself, in labels.";
const ABOUT_DURATION: &str = "How long the monitor's latest poll of the agent took.";

/// Samples, of which the first of each name comes twice: before that with the field `help`.
#[derive(Default)]
pub struct ScrapePart {
    pub batches: Vec<Batch>,
    /// Where the next part begins, if there is one.
    pub next: Option<u32>,
}

pub struct Scraping<'a> {
    pub(in crate::shard::pipeline) now: Now,
    pub(in crate::shard::pipeline) inventory: &'a Inventory,
    pub(in crate::shard::pipeline) subscription: &'a Subscription,
    pub(in crate::shard::pipeline) monitors: &'a Dense<Option<Box<MonitorPipeline>>>,
    pub(in crate::shard::pipeline) targets: &'a Dense<TargetSeries>,
    pub(in crate::shard::pipeline) agents: &'a AgentMetrics,
}

#[derive(Default)]
struct Collected<'a> {
    /// That of `snmp_up` has no monitor.
    outboxes: HashMap<Option<MonitorId>, Outbox>,
    described: HashSet<&'a str>,
    /// By monitor and layout, the slots that have the name that is wanted.
    slots: HashMap<(MonitorId, usize), Rc<[u32]>>,
    count: usize,
}

impl<'a> Scraping<'a> {
    fn monitor(&self, id: MonitorId) -> Option<(SeriesView<'a>, &'a MonitorMetrics)> {
        let MonitorPipeline { numbers, metrics, .. } = self.monitors.get(id)?.as_deref()?;
        let metrics =
            metrics.as_ref().filter(|one| one.demand.subscriptions.contains(self.subscription))?;
        Some((SeriesView { numbers, targets: self.targets, inventory: self.inventory }, metrics))
    }

    fn series(&self, target: Target, slot: u32) -> Option<Series<'a>> {
        let (view, metrics) = self.monitor(target.monitor)?;
        let place = Place { target: target.id, slot };
        let found = series_at(&view, place, &metrics.twice_read);
        found.filter(|(_, feed)| *feed == self.subscription.feed).map(|(series, _)| series)
    }

    /// All that its samples may have.
    pub fn names(&self) -> BTreeSet<String> {
        let (mut names, mut layouts) = (HashSet::from_iter([UP, INFO]), HashSet::default());
        for &target in self.inventory.agents.iter().flat_map(|(_, agent)| &agent.targets) {
            let own = self.targets.get(target.id).filter(|own| !own.is_empty());
            if let Some(own) = own.filter(|own| layouts.insert((target.monitor, own.layout_id()))) {
                names.extend(
                    (0..own.end()).filter_map(|slot| Some(self.series(target, slot)?.name())),
                );
            }
        }
        names.into_iter().map(String::from).collect()
    }

    /// None unless it is polled here.
    pub fn of_agent(&self, name: &str) -> Option<Vec<Batch>> {
        let id = self.inventory.agent_id(name)?;
        self.inventory.agents.get(id)?.is_ours.then(|| self.collect(id..id + 1, None).batches)
    }

    /// Those of one name, from an agent on. Begin at zero.
    pub fn of_name(&self, name: &str, from: u32) -> ScrapePart {
        self.collect(from..from.saturating_add(AGENTS_AT_ONCE), Some(name))
    }

    fn collect(&self, mut ids: Range<AgentId>, name: Option<&str>) -> ScrapePart {
        let (mut all, is_wanted) =
            (Collected::default(), |own: &str| name.is_none_or(|name| name == own));
        ids.end = ids.end.min(self.inventory.agents.end());
        while all.count < SAMPLES_AT_ONCE
            && let Some(id) = ids.next()
        {
            let Some(agent) = self.inventory.agents.get(id) else { continue };
            if let Some(is_up) =
                self.agents.states.get(id).and_then(|state| state.is_up).filter(|_| is_wanted(UP))
            {
                self.add_own(&mut all, (None, agent), (UP, ABOUT_UP), [].into_iter(), is_up);
            }
            agent
                .targets
                .iter()
                .for_each(|&target| self.add_target(&mut all, target, agent, is_wanted));
        }
        let batches = all.outboxes.values_mut().flat_map(Outbox::drain).map(|(_, batch)| batch);
        ScrapePart {
            batches: batches.collect(),
            next: Some(ids.start).filter(|&id| id < self.inventory.agents.end()),
        }
    }

    fn add_target(
        &self,
        all: &mut Collected<'a>,
        target: Target,
        agent: &'a AgentEntry,
        is_wanted: impl Fn(&str) -> bool,
    ) {
        let both = self.monitor(target.monitor).zip(self.targets.get(target.id));
        let Some(((_, metrics), own)) = both.filter(|(_, own)| !own.is_empty()) else { return };
        let has_name =
            |&slot: &u32| self.series(target, slot).is_some_and(|one| is_wanted(one.name()));
        let slots = all.slots.entry((target.monitor, own.layout_id()));
        let slots = slots
            .or_insert_with(|| {
                all.count += own.end() as usize / SLOTS_FOR_A_SAMPLE;
                (0..own.end()).filter(has_name).collect()
            })
            .clone();
        let outbox = all.outboxes.entry(Some(target.monitor));
        let outbox =
            outbox.or_insert_with(|| Outbox::new(self.inventory.monitors.name(target.monitor)));
        let (view, latest) = (self.monitor(target.monitor).map(|(view, _)| view), &metrics.latest);
        for &slot in slots.iter() {
            let (number, place) = (own.number(slot), Place { target: target.id, slot });
            let value = latest.value(number);
            let series = view
                .as_ref()
                .filter(|_| value != Value::Null)
                .and_then(|view| series_at(view, place, &[]));
            let Some((series, feed)) = series else { continue };
            let (time, flags) =
                (self.stamp(latest.time(number, self.now.wall())), latest.state(number).flags());
            let filter = series.meaning.derivation.map(|derivation| &derivation.filter);
            let (batch, sample) =
                (outbox.batch((feed, None), filter), Sample { time, value, flags, help: None });
            if all.described.insert(series.name()) {
                batch.add(&series, Sample { help: Some(&help(&series)), ..sample });
            }
            batch.add(&series, sample);
        }
        all.count += slots.len();
        let labels =
            metrics.systems.get(&target.id).filter(|_| self.subscription.feed == Feed::Samples);
        if let Some(labels) = labels.filter(|_| is_wanted(INFO)) {
            self.add_own(
                all,
                (Some(target.monitor), agent),
                (INFO, ABOUT_INFO),
                labels.iter(),
                true,
            );
        }
    }

    fn add_own(
        &self,
        all: &mut Collected<'a>,
        (monitor, agent): (Option<MonitorId>, &'a AgentEntry),
        (name, about): (&'static str, &str),
        labels: impl Iterator<Item = (&'a str, &'a str)> + Clone,
        holds: bool,
    ) {
        let outbox = all.outboxes.entry(monitor).or_insert_with(|| Outbox::new("".into()));
        let batch = outbox.batch((self.subscription.feed, None), None);
        let sample = Sample {
            time: self.now.wall(),
            value: Value::Integer(holds.into()),
            ..Sample::default()
        };
        if all.described.insert(name) {
            batch.add_own(
                agent,
                (name, None),
                labels.clone(),
                Sample { help: Some(about), ..sample },
            );
        }
        batch.add_own(agent, (name, None), labels, sample);
        all.count += 1;
    }

    /// The time of a value's poll or, if that is long ago, of its latest repeat.
    fn stamp(&self, time: Micros) -> Micros {
        let interval = micros(self.subscription.repeat).max(1);
        let overdue = self.now.wall() - time - slack(self.subscription.repeat);
        time + overdue.max(0) / interval * interval
    }
}

fn help(series: &Series<'_>) -> String {
    let Some(object) = series.meaning.object else {
        return if series.name() == DURATION { ABOUT_DURATION } else { "Computed by a module." }
            .into();
    };
    if let Some(help) = series.rule().and_then(|rule| rule.help.as_deref()) {
        return help.into();
    }
    let read = object.name().unwrap_or("its OID");
    let column = object.index().and_then(|index| object.dotted().strip_suffix(index));
    let column = column.unwrap_or(object.dotted()).trim_end_matches('.');
    match series.mibs.lookup(&object.oid).description {
        _ if series.meaning.is_named => "Computed from values of the same poll.".into(),
        _ if series.meaning.is_computed => format!("Computed from {read}."),
        _ if object.name().is_none() => {
            "A value that no MIB names; the label oid says which.".into()
        }
        Some(text) if series.rule().is_none() => {
            let text = Vec::from_iter(text.split_whitespace()).join(" ");
            format!("{} ({column})", text.split_inclusive(". ").next().unwrap_or_default().trim())
        }
        _ => format!("{read}, as read from {column}."),
    }
}
