//! Keeps one monitor's latest values, and tells the outputs of each that comes or ends.

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashSet;
use trapline_config::{Labels, MetricKind};
use trapline_model::batch::{Kind, Record, Row, flag};
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Batch, Feed, Value};

use super::latest::after;
use super::samples::{Sample, Series};
use super::system::{self, INFO};
use super::{Ending, MonitorMetrics, Outcome, TargetMetrics};
use crate::shard::ids::{AgentId, Dense, Target, TargetId};
use crate::shard::pipeline::numbers::Place;
use crate::shard::pipeline::records::SeriesSource;
use crate::shard::pipeline::series::TargetSeries;
use crate::shard::pipeline::series_view::SeriesView;
use crate::shard::values::{Object, is_input, word_for};

pub struct Publisher<'a> {
    pub now: Now,
    pub metrics: &'a mut MonitorMetrics,
    pub view: SeriesView<'a>,
    pub published: &'a mut Dense<TargetMetrics>,
}

/// None for a series that no output is to have.
#[inline(always)]
pub(super) fn series_at<'a>(
    view: &SeriesView<'a>,
    place: Place,
    twice_read: &[Rc<Object>],
) -> Option<(Series<'a>, Feed)> {
    let own = view.targets.get(place.target)?;
    let meaning = own.meaning(place.slot).filter(|meaning| !meaning.is_input())?;
    if !meaning.is_variable && meaning.object.is_some_and(|object| twice_read.contains(object)) {
        return None;
    }
    let (agent, mibs) = (view.inventory.agents.get(own.agent())?, &*view.inventory.plan.mibs);
    let is_news = meaning.derivation.is_some_and(|derivation| derivation.is_news);
    let feed = if is_news { Feed::NewsSamples } else { Feed::Samples };
    Some((Series { agent, target: place.target, own, meaning, mibs }, feed))
}

impl Publisher<'_> {
    /// For the outputs that take every value as a record.
    pub fn take_values(&mut self, rows: &Batch, is_wanted: impl Fn(usize) -> bool) {
        if self.metrics.demand.pushes(Feed::Values) {
            let values = rows.select(|record| {
                record.kind() == Kind::Value && is_wanted(record.row()) && !is_input(record.name())
            });
            self.metrics.outbox.add((Feed::Values, None), values);
        }
    }

    /// A value that `persists` is not ended by a poll that gives none.
    #[inline]
    pub fn take_sample(&mut self, record: Record<'_>, series: u32, persists: bool) {
        let Some(place) = self.view.numbers.place(series).filter(|_| record.kind() == Kind::Value)
        else {
            return;
        };
        let (time, flags) = (record.time(), record.flags() & flag::COUNTER);
        self.set(
            series,
            place,
            Sample { time, value: record.value(), flags, help: None },
            persists,
        );
    }

    #[inline]
    fn set(&mut self, number: u32, place: Place, mut sample: Sample<'_>, persists: bool) {
        let series = series_at(&self.view, place, &self.metrics.twice_read);
        let old = self.metrics.latest.value(number);
        let is_in_label = || {
            old.as_f64().is_none()
                || sample.value.as_f64().is_none()
                || series.and_then(|(one, _)| one.rule()).is_some_and(|rule| match rule.metric {
                    // A state that has no word has a series only while it holds.
                    Some(MetricKind::StateSet) => word_for(old, rule).is_none(),
                    kind => kind == Some(MetricKind::Info),
                })
        };
        if !matches!(old, Value::Null) && is_in_label() && old != sample.value {
            self.end(number, place, sample.time, Ending::Marked);
        }
        if matches!(sample.value, Value::Null) {
            return;
        }
        sample.time = self.advance(number, place.target, sample.time);
        let MonitorMetrics { latest, demand, outbox, .. } = &mut *self.metrics;
        latest.set(number, sample.value, sample.flags, persists);
        if let Some((series, feed)) = series.filter(|(_, feed)| demand.pushes(*feed)) {
            let filter = series.meaning.derivation.map(|derivation| &derivation.filter);
            outbox.batch((feed, None), filter).add(&series, sample);
        }
    }

    #[inline]
    fn advance(&mut self, series: u32, target: TargetId, time: Micros) -> Micros {
        let (floor, now) = (self.published.entry(target).floor, self.now.wall());
        self.metrics.latest.advance(series, after(floor, time, now), now)
    }

    fn end(&mut self, number: u32, place: Place, time: Micros, ending: Ending) {
        let state = self.metrics.latest.state(number);
        if !state.has_value() {
            return;
        }
        let time = self.advance(number, place.target, time);
        let MonitorMetrics { latest, demand, outbox, twice_read, .. } = &mut *self.metrics;
        let is_told = |(_, feed): &(_, Feed)| ending == Ending::Marked && demand.pushes(*feed);
        if let Some((series, feed)) = series_at(&self.view, place, twice_read).filter(is_told) {
            let (value, flags) = (latest.value(number), state.flags() | flag::ENDED);
            let filter = series.meaning.derivation.map(|derivation| &derivation.filter);
            outbox
                .batch((feed, None), filter)
                .add(&series, Sample { time, value, flags, help: None });
        }
        latest.set(number, Value::Null, 0, false);
    }

    pub fn end_series(&mut self, numbers: &[u32], ending: Ending) {
        for &number in numbers {
            let Some(place) = self.view.numbers.place(number) else { continue };
            if place.slot == 0 {
                self.set_system(place.target, None, ending);
            }
            self.end(number, place, self.now.wall(), ending);
        }
    }

    pub fn end_target(&mut self, target: TargetId, ending: Ending) {
        let Some(own) = self.view.targets.get(target) else { return };
        self.set_system(target, None, ending);
        for slot in 0..own.end() {
            self.end(own.number(slot), Place { target, slot }, self.now.wall(), ending);
        }
    }

    /// What the poll has not given has ended.
    pub fn end_poll(&mut self, Target { id: target, monitor, .. }: Target, outcome: Outcome) {
        let Some(own) = self.view.targets.get(target).filter(|own| !own.is_empty()) else { return };
        let place = |slot| Place { target, slot };
        // The sections of a profile have the name of their monitor, which gives the duration of all.
        if !outcome.failed && self.view.inventory.monitors.owner(monitor).is_none() {
            let value = Value::Float((outcome.ended - outcome.began) as f64 / SECOND as f64);
            let sample =
                Sample { time: outcome.ended + self.now.offset, value, ..Sample::default() };
            self.set(own.number(0), place(0), sample, false);
        }
        if own.pages().any(|page| self.metrics.latest.has_unseen(page)) {
            self.hand_over_results(own, place);
            self.end_unseen(own, place);
        }
        own.pages().for_each(|page| self.metrics.latest.unsee(page));
        if self.metrics.reads_system {
            self.set_system(target, system::labels(own, &self.metrics.latest), Ending::Marked);
        }
        self.published.entry(target).polled_at = outcome.ended;
    }

    fn end_unseen(&mut self, own: &TargetSeries, place: impl Fn(u32) -> Place) {
        for slot in 0..own.end() {
            let state = self.metrics.latest.state(own.number(slot));
            let has_origin = || {
                let root = own.meaning(slot).map_or(slot, |meaning| meaning.root);
                self.metrics.latest.state(own.number(root)).is_seen()
            };
            if state.has_value() && !state.is_seen() && !(state.persists() && has_origin()) {
                self.end(own.number(slot), place(slot), self.now.wall(), Ending::Marked);
            }
        }
    }

    /// A named result that now starts from another value of its row is the same series to a consumer.
    fn hand_over_results(&mut self, own: &TargetSeries, place: impl Fn(u32) -> Place) {
        let (latest, mibs) = (&self.metrics.latest, &*self.view.inventory.plan.mibs);
        let identity = |slot| {
            let meaning = own.meaning(slot).filter(|meaning| meaning.is_named)?;
            Some((
                meaning.derivation?,
                meaning.object?.index(),
                meaning.object?.exposure(mibs).hash,
            ))
        };
        let with_value = |is_seen| {
            let state = |slot| latest.state(own.number(slot));
            (1..own.end())
                .filter(move |&slot| state(slot).has_value() && state(slot).is_seen() == is_seen)
        };
        let mut unseen = Vec::from_iter(with_value(false).filter(|&slot| identity(slot).is_some()));
        if !unseen.is_empty() {
            let seen = HashSet::from_iter(with_value(true).filter_map(identity));
            unseen.retain(|&slot| identity(slot).is_some_and(|one| seen.contains(&one)));
        }
        for slot in unseen {
            self.end(own.number(slot), place(slot), self.now.wall(), Ending::HandedOver);
        }
    }

    /// It has the times of the series of the polls as a whole.
    fn set_system(&mut self, target: TargetId, labels: Option<Labels>, ending: Ending) {
        let old = self.metrics.systems.remove(&target).filter(|_| ending == Ending::Marked);
        let Some(own) = self.view.targets.get(target).filter(|_| old.is_some() || labels.is_some())
        else {
            return;
        };
        let time = self.advance(own.number(0), target, self.now.wall());
        if self.metrics.demand.pushes(Feed::Samples) {
            let ended = old.filter(|old| Some(old) != labels.as_ref());
            for (labels, flags) in [(&ended, flag::ENDED), (&labels, 0)] {
                labels
                    .iter()
                    .for_each(|one| self.write_system(own.agent(), one, (time, flags), None));
            }
        }
        self.metrics.systems.extend(labels.map(|labels| (target, labels)));
    }

    fn write_system(
        &mut self,
        agent: AgentId,
        labels: &Labels,
        (time, flags): (Micros, u8),
        repeat: Option<Duration>,
    ) {
        let Some(agent) = self.view.inventory.agents.get(agent) else { return };
        let sample = Sample { time, value: Value::Integer(1), flags, help: None };
        let batch = self.metrics.outbox.batch((Feed::Samples, repeat), None);
        batch.add_own(agent, (INFO, None), labels.iter(), sample);
    }

    /// Writes a target's values again, for the outputs that repeat at this interval.
    pub fn repeat(&mut self, Target { id: target, agent, .. }: Target, interval: Duration) {
        let (Some(own), now) = (self.view.targets.get(target), self.now.wall()) else { return };
        let latest =
            (0..own.end()).map(|slot| self.metrics.latest.time(own.number(slot), now)).max();
        let floor = &mut self.published.entry(target).floor;
        *floor = after(*floor, after(latest.unwrap_or(0), now, now), now);
        let (time, MonitorMetrics { latest, demand, outbox, twice_read, .. }) =
            (*floor, &mut *self.metrics);
        let feeds = [Feed::Samples, Feed::Values].map(|feed| demand.repeats(feed, interval));
        for slot in 0..own.end() {
            let (number, place) = (own.number(slot), Place { target, slot });
            let (value, flags) = (latest.value(number), latest.state(number).flags());
            let series = series_at(&self.view, place, twice_read).filter(|_| value != Value::Null);
            let Some((series, Feed::Samples)) = series else { continue };
            let filter = series.meaning.derivation.map(|derivation| &derivation.filter);
            if feeds[0] {
                let sample = Sample { time, value, flags, help: None };
                outbox.batch((Feed::Samples, Some(interval)), filter).add(&series, sample);
            }
            if feeds[1] && !series.is_duration() {
                let module = filter.and_then(|label| label.split('#').next()).map(Into::into);
                let batch = &mut outbox.batch((Feed::Values, Some(interval)), module.as_ref()).rows;
                add_record(
                    &self.view,
                    (number, &series),
                    Row { time, value, flags, ..Row::default() },
                    batch,
                );
            }
        }
        if let Some(labels) = self.metrics.systems.get(&target).filter(|_| feeds[0]).cloned() {
            self.write_system(agent, &labels, (time, 0), Some(interval));
        }
    }
}

/// As the record that it was first sent in, but for its time and its fields.
fn add_record(
    view: &SeriesView<'_>,
    (number, series): (u32, &Series<'_>),
    row: Row<'_>,
    batch: &mut Batch,
) {
    let (Some(described), mut words) = (view.describe(number, batch), String::new()) else {
        return;
    };
    let read = described.object.filter(|_| !described.is_computed);
    let by_filter = series.meaning.derivation.filter(|one| !one.filter.is_empty() && !one.is_named);
    // A filter's result keeps the name of what it was computed from, in a record.
    let object =
        match by_filter.and_then(|_| series.own.origin_of(view.numbers.place(number)?.slot)) {
            Some(origin) => origin.add_object(origin.object.map(|object| &**object), batch),
            None => described.position,
        };
    let word = series.rule().and_then(|rule| word_for(row.value, rule));
    let display =
        word.or_else(|| Some(read.as_ref()?.display(row.value, &mut words))).unwrap_or_default();
    batch.push(Row { subject: described.subject, object, display, ..row });
    let unit = series
        .meaning
        .derivation
        .map_or_else(|| series.rule()?.unit.as_deref(), |one| one.unit.as_deref());
    unit.into_iter().for_each(|unit| batch.add_field("unit", Value::String(unit)));
    batch.add_field("repeated", Value::Boolean(true));
}
