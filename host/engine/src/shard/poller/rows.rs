//! Makes a row of a polled value: decodes it, labels it, and adds it to its monitor's batch.

use std::rc::Rc;

use trapline_model::Value;
use trapline_model::batch::{Kind, flag};
use trapline_model::time::Micros;
use trapline_snmp::WireValue;

use super::polls::Polls;
use super::want::PollId;
use super::work::Env;
use crate::shard::inventory::{AgentEntry, Lookups, Table};
use crate::shard::pipeline::{OpenBatch, RowHead};
use crate::shard::values::{
    DecodeOptions, Decoder, Object, Objects, Reading, RowMap, Stamp, bare_number,
};

pub struct Found<'a> {
    pub object: &'a Rc<Object>,
    pub wire: WireValue<'a>,
    /// Its position in the monitor's `get`, unless a walk has found it.
    pub variable: Option<usize>,
}

/// What some values of one poll share.
#[derive(Clone, Copy)]
pub struct Arrived {
    pub poll: PollId,
    /// Why their walk did not reach its end.
    pub partial: Option<&'static str>,
}

#[derive(Default)]
pub struct RowWriter {
    pub objects: Objects,
    pub decoder: Decoder,
    table_rows: TableRows,
}

/// The table rows of one poll in one batch, so that their columns share a subject.
#[derive(Default)]
struct TableRows {
    holds_for: Option<(PollId, Stamp)>,
    /// The subject, and whether every join has found its cell. None where `where` leaves it out.
    known: RowMap<Option<(u32, bool)>>,
}

impl TableRows {
    fn enter(&mut self, poll: PollId, batch: &OpenBatch) {
        let key = Some((poll, batch.stamp()));
        if std::mem::replace(&mut self.holds_for, key) != key {
            self.known.clear();
        }
    }

    #[inline(always)]
    fn subject(
        &mut self,
        object: &Object,
        (table, lookups): (&Table, &Lookups),
        agent: &AgentEntry,
        batch: &mut OpenBatch,
    ) -> Option<(u32, bool)> {
        *self.known.entry(table.row_key(object)).get_or_insert_with(|| {
            let index = table.split(object).1;
            table
                .keeps(index, lookups)
                .then(|| add_row_subject(index, (table, lookups), agent, batch))
        })
    }
}

/// Also says whether every join has found its cell.
#[inline]
fn add_row_subject(
    index: &[u8],
    (table, lookups): (&Table, &Lookups),
    agent: &AgentEntry,
    batch: &mut OpenBatch,
) -> (u32, bool) {
    let (labels, is_complete) = table.labels(index, lookups);
    (batch.add_row_subject(agent, &labels), is_complete)
}

impl RowWriter {
    /// Values of one poll, each with its steady time. What they have in common is looked up once.
    #[inline]
    pub fn write<'a>(
        &mut self,
        polls: &mut Polls,
        env: &mut Env<'_>,
        Arrived { poll: id, partial }: Arrived,
        values: impl IntoIterator<Item = (Micros, Found<'a>)>,
    ) {
        let Some((poll, state, counters)) = polls.get_with_counters(id) else { return };
        let (now, target, monitor) = (env.now, poll.target, &*poll.monitor);
        let Some(agent) = env.inventory.agents.get(target.agent) else { return };
        if poll.restarts.is_none() {
            env.pipeline.begin_rows(now, env.inventory, target);
            env.pipeline.begin_keeping(now, env.inventory, target);
            if let Some(table) = &monitor.table {
                env.pipeline.set_labels(now, env.inventory, target, table, &poll.lookups);
            }
        }
        let Some(mut rows) = env.pipeline.rows_of(target) else { return };
        if monitor.table.is_some() {
            self.table_rows.enter(id, rows.batch);
        }
        let (restarts, charset) =
            (agent.facts.of(monitor.context.as_deref()).restarts, agent.config.charset);
        poll.restarts.get_or_insert(restarts);
        let flags = if state.restarts == restarts { 0 } else { flag::RESTARTED };
        let is_routine = state.failure.is_none() && partial.is_none();
        let plain_subject =
            monitor.table.is_none().then(|| rows.batch.subject_of(Some((target.agent, agent))));

        for (time, Found { object, wire, variable }) in values {
            let named = monitor.naming.as_ref().map(|naming| naming.of(object));
            let object = named.as_ref().unwrap_or(object);
            if let (Some(position), Some(variables)) = (variable, &mut state.variables) {
                let variable = &mut variables.all[position];
                (variable.missing, variable.misses) = (false, 0);
            }
            let (mut subject, mut is_labelled, mut identity) =
                (plain_subject.unwrap_or(0), true, None);
            if let Some(table) = &monitor.table {
                let index = || table.split(object).1;
                // Beside a walk, conditions choose among its rows, and leave the scalars alone.
                let is_scalar = variable.is_some() && (index() == [0] || object.is_named_alone);
                let subject_of = match is_scalar && !monitor.walk.is_empty() {
                    true => {
                        Some(add_row_subject(index(), (table, &poll.lookups), agent, rows.batch))
                    }
                    false => {
                        self.table_rows.subject(object, (table, &poll.lookups), agent, rows.batch)
                    }
                };
                match subject_of {
                    Some(row) => (subject, is_labelled) = row,
                    None => continue,
                }
                if table.ignores_index() {
                    let (column, index) = table.split(object);
                    let steady = self.objects.by_ber(&[column, &table.identity(index)].concat());
                    let named = monitor.naming.as_ref().zip(steady.as_ref());
                    identity = named.map(|(naming, object)| naming.of(object)).or(steady);
                }
            }
            let series = match variable {
                Some(position) if rows.has_series => match named {
                    Some(_) => rows.series.of_variable(&monitor.variable(position)),
                    None => rows.series.of_variable(&monitor.get[position]),
                },
                // Else a row has a series only so that it asks for its labels once.
                None if rows.has_series || !is_labelled => {
                    let (series, is_new) =
                        rows.series.of_row(object, identity.as_ref().unwrap_or(object));
                    state.wants_labels |= is_new && !is_labelled && !poll.relabels;
                    series
                }
                _ => 0,
            };
            let options =
                DecodeOptions { rules: &monitor.rules, charset, mibs: &self.objects.mibs };
            counters.polls.values += 1;
            poll.values = poll.values.wrapping_add(1);
            if is_routine
                && object.index_display.is_none()
                && let Some(number) = bare_number(wire, object, options)
            {
                rows.batch.add_to_run(time, [subject, series], object, number, "");
                continue;
            }

            let has_recovered = !poll.failed && state.failure.take().is_some() && rows.has_filters;
            state.has_reported &= state.failure.is_some();
            let reading = self.decoder.read(wire, object, options);
            if monitor.section.is_some() && reading.value == Value::Null {
                continue;
            }
            reading.oddity.iter().for_each(|oddity| counters.oddities.add(oddity.name(), 1));
            let has_fields = reading.oddity.is_some()
                || !reading.raw.is_empty()
                || object.index_display.is_some()
                || object.unit().is_some()
                || reading.is_counter
                || partial.is_some();
            if !has_fields && !has_recovered {
                let Reading { value, display, .. } = reading;
                rows.batch.add_to_run(time, [subject, series], object, value, display);
                continue;
            }
            rows.batch.end_run(now, flags);
            let head = RowHead { time, subject, object: Some(object), series, flags };
            if has_recovered {
                let series = rows.series.of_polls();
                rows.batch.push(now, Kind::Recovery, RowHead { series, ..head }, &reading);
            }
            rows.batch.push(now, Kind::Value, head, &reading);
            partial
                .iter()
                .for_each(|reason| rows.batch.rows.add_field("partial", Value::String(reason)));
        }
        rows.batch.end_run(now, flags);
        env.pipeline.tend(now, env.inventory, target.monitor);
    }
}
