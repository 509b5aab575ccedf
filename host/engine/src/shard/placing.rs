//! Which series a polled value belongs to, and when a walk's row has none any more.

use std::borrow::Cow;
use std::rc::Rc;

use trapline_model::config::{Labels, Name};
use trapline_model::time::Now;

use super::monitor::PollMonitor;
use super::objects::{Object, Objects};
use super::rows::{Found, Slot};
use super::stream::Stream;
use super::target::{Target, WalkedRow};
use super::{AgentId, MonitorId, Shard};

/// A row is gone when this many walks have missed it, even if none of them reached its end.
const PARTIAL_WALKS_TO_RETIRE: u32 = 3;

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
    pub(super) fn place_row(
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
