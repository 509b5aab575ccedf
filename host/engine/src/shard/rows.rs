//! Makes a row of a polled value: reads it, labels it, and finds its series.

use std::borrow::Cow;
use std::rc::Rc;

use trapline_model::Value;
use trapline_model::batch::{Kind, flag};
use trapline_model::config::{Labels, Name};
use trapline_model::time::{Micros, Now};
use trapline_snmp::WireValue;

use super::dispatch::Urgency;
use super::monitor::PollMonitor;
use super::objects::{Object, Objects};
use super::polling::PollId;
use super::reading::{Habits, bare_number};
use super::stream::{Place, Stream};
use super::target::{Target, WalkedRow};
use super::{AgentId, MonitorId, Shard};

/// A row is gone when this many walks have missed it, even if none of them reached its end.
const PARTIAL_WALKS_TO_RETIRE: u32 = 3;

pub struct Found<'a> {
    pub object: &'a Rc<Object>,
    pub wire: WireValue<'a>,
    pub slot: Slot,
}

/// What the values of one reply share.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub poll: PollId,
    /// Steady.
    pub time: Micros,
    /// Why their walk did not reach its end.
    pub partial: Option<&'static str>,
}

impl Delivery {
    pub fn whole(now: Now, poll: PollId) -> Self {
        Self { poll, time: now.steady, partial: None }
    }
}

#[derive(Clone, Copy)]
pub enum Slot {
    /// A position in the monitor's `get`.
    Variable(usize),
    /// With a position in its `walk`, unless this is that root itself.
    Walked(Option<usize>),
}

impl Stream {
    /// A row that has got other labels is another row, such as a port that was renumbered, and
    /// must not be compared with the old.
    fn relabel(&mut self, series: &mut u32, labels: &Rc<Labels>) {
        let Some(known) =
            self.series.get_mut(*series).filter(|known| known.labels.as_ref() != Some(labels))
        else {
            return;
        };
        let (agent, object) = (known.agent, known.object.clone());
        if known.labels.is_some() {
            self.retiring.push(*series);
            *series = self.open_series(agent, object);
        }
        self.series
            .get_mut(*series)
            .into_iter()
            .for_each(|known| known.labels = Some(labels.clone()));
    }
}

impl Target {
    /// The series of a value in a table or a walk and, in a table, its subject. None if `where`
    /// leaves it out.
    #[inline(always)]
    fn place_row(
        &mut self,
        (id, name, labels): (AgentId, &Name, &Labels),
        monitor: &PollMonitor,
        stream: &mut Stream,
        objects: &mut Objects,
        &Found { object, slot, .. }: &Found<'_>,
    ) -> Option<(u32, Option<u32>)> {
        let Some(table) = &monitor.table else {
            return Some((
                self.series_of(id, stream, slot, [object; 2], false).map_or(0, |series| *series),
                None,
            ));
        };
        let root = if let Slot::Walked(Some(root)) = slot { monitor.walk.get(root) } else { None };
        let start = table.index_start(object, root.map(|root| &root.subtree));
        let ((column, index), learned) = (object.oid.ber().split_at(start), self.learned());
        if !table.keeps(index, &learned.cells) {
            return None;
        }
        learned.labels_used += 1;
        let row = match learned.labels.get(&index.into()) {
            Some(row) => row,
            None => learned.label_row(table, index),
        };
        let subject = Some(stream.subject_of_row((name, labels), row));
        if stream.filters.is_empty() && row.complete {
            return Some((0, subject));
        }
        let (labels, lacks_labels) = (row.labels.clone(), !row.complete);
        let identity = match table.identity(index) {
            Cow::Owned(steady_index) => objects.by_ber(&[column, &steady_index].concat()),
            Cow::Borrowed(_) => None,
        };
        let names = [object, identity.as_ref().unwrap_or(object)];
        let series = self.series_of(id, stream, slot, names, lacks_labels)?;
        if !stream.filters.is_empty() {
            stream.relabel(series, &labels);
        }
        Some((*series, subject))
    }

    /// Series are for filters. Without any, a walk's row has one only for lacking its labels.
    #[inline]
    fn series_of(
        &mut self,
        id: AgentId,
        stream: &mut Stream,
        slot: Slot,
        [object, identity]: [&Rc<Object>; 2],
        lacks_labels: bool,
    ) -> Option<&mut u32> {
        match slot {
            Slot::Variable(position) => Some(&mut self.variables[position].series),
            Slot::Walked(_) if stream.filters.is_empty() && !lacks_labels => None,
            Slot::Walked(_) => {
                let relabelled = self.poll.is_some_and(|poll| poll.relabelled);
                let learned = self.learned();
                let row = learned.rows.entry(identity.clone()).or_insert_with(|| {
                    // A row that is newer than the labels has them from the next poll on.
                    learned.labelled_at.take_if(|_| lacks_labels && !relabelled);
                    WalkedRow {
                        series: stream.open_series(Some(id), Some(object.clone())),
                        walk: 0,
                    }
                });
                row.walk = learned.walks;
                Some(&mut row.series)
            }
        }
    }
}

impl Shard {
    /// Values of one reply. What they have in common is looked up once.
    #[inline]
    pub(super) fn file_values<'a>(
        &mut self,
        now: Now,
        id: AgentId,
        Delivery { poll, time, partial }: Delivery,
        values: impl IntoIterator<Item = Found<'a>>,
    ) {
        let (poll_id, PollId { monitor: monitor_id, number }) = (poll, poll);
        let (Some(agent), Some(stream), Some(monitor)) = (
            self.agents.get_mut(id),
            self.streams.get_mut(monitor_id),
            self.monitors.get(&monitor_id),
        ) else {
            return;
        };
        let restarts = agent.uptimes.of(monitor.context.as_deref()).restarts;
        let Some(at) = agent.targets.iter().position(|target| target.monitor == monitor_id) else {
            return;
        };
        let target = &mut agent.targets[at];
        let Some(poll) = target.poll.as_mut().filter(|poll| poll.number == number) else { return };
        poll.restarts.get_or_insert(restarts);
        let (failed, charset) = (poll.failed, agent.config.charset);
        let was_silent = target.silence.is_some();
        let recurs = poll.urgency == Urgency::Timer;
        let flags = if target.restarts == restarts { 0 } else { flag::RESTARTED };
        let mut keeper =
            agent.is_watched.then(|| self.latest.keeper(now.steady, id, poll_id, recurs)).flatten();
        let is_routine = !was_silent && keeper.is_none() && partial.is_none();

        for found in values {
            let target = &mut agent.targets[at];
            if let Slot::Variable(position) = found.slot {
                target.variables[position].missing = false;
            }
            let whose = (id, &agent.name, &agent.config.labels);
            let Some((series, subject)) =
                target.place_row(whose, monitor, stream, &mut self.objects, &found)
            else {
                continue;
            };
            let subject = subject.unwrap_or_else(|| stream.subject_of(Some((id, agent))));
            let Found { object, wire, .. } = found;
            let habits = Habits { rules: &monitor.rules, charset, mibs: &self.objects.mibs };
            self.status.polls.values += 1;
            if is_routine
                && object.index_display.is_none()
                && let Some(number) = bare_number(wire, object, habits)
            {
                stream.add_to_run([subject, series], object, number, "");
                continue;
            }

            let target = &mut agent.targets[at];
            let recovery =
                (!failed && target.silence.take().is_some() && !stream.filters.is_empty())
                    .then_some(target.series);
            let reading = self.reader.read(wire, object, habits);
            if let Some(keeper) = &mut keeper {
                keeper.keep(object, reading.value);
            }
            if let Some(oddity) = reading.oddity {
                self.status.oddities.add(oddity.name(), 1);
            }
            let has_fields = reading.oddity.is_some()
                || !reading.raw.is_empty()
                || object.index_display.is_some()
                || partial.is_some();
            if !has_fields && recovery.is_none() {
                stream.add_to_run([subject, series], object, reading.value, reading.display);
                continue;
            }
            stream.end_run(now, time, flags);
            let place = Place {
                subject: Some(subject),
                flags,
                ..Place::new(time, None, Some(object), series)
            };
            if let Some(series) = recovery {
                stream.push(now, Kind::Recovery, Place { series, ..place }, &reading);
            }
            stream.push(now, Kind::Value, place, &reading);
            if let Some(reason) = partial {
                stream.rows.add_field("partial", Value::String(reason));
            }
        }
        stream.end_run(now, time, flags);
    }

    /// Retires the rows that have vanished. Call when a poll ends.
    pub(super) fn retire_rows(
        &mut self,
        now: Now,
        id: AgentId,
        monitor: MonitorId,
        answered: bool,
    ) {
        let target = self.agents.get_mut(id).and_then(|agent| agent.target_mut(monitor));
        let (Some(learned), Some(stream)) =
            (target.and_then(|target| target.learned.as_mut()), self.streams.get_mut(monitor))
        else {
            return;
        };
        let (walks, mismatch) = (learned.walks, learned.mismatch && answered);
        let complete = std::mem::take(&mut learned.walked_whole) && answered;
        // Silence says nothing about rows.
        if complete || mismatch || learned.rows.values().any(|row| row.walk == walks) {
            let patience = if complete { 1 } else { PARTIAL_WALKS_TO_RETIRE };
            let gone = learned
                .rows
                .extract_if(|_, row| mismatch || walks.wrapping_sub(row.walk) >= patience);
            stream.retiring.extend(gone.map(|(_, row)| row.series));
            self.tend_stream(now, monitor);
        }
    }
}
