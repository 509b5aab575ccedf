//! One monitor's open batch, its series and its filters.

use std::rc::Rc;

use trapline_model::batch::{Kind, Row, Run};
use trapline_model::config::{Labels, Name};
use trapline_model::ledger::Stage;
use trapline_model::time::{MILLISECOND, Micros, Now};
use trapline_model::{Batch, Duty, Value};

use super::AgentId;
use super::agent::AgentState;
use super::filter::Filter;
use super::objects::Object;
use super::reading::Reading;
use super::stamp::Stamp;
use super::target::RowLabels;
use crate::slab::Slab;

/// A batch closes at this many rows, where the cost of a call into a module no longer shows.
const FULL_ROWS: usize = 1024;
const FULL_HEAP: usize = 512 << 10;
/// Or after this long, which is a quarter of the time in which a lone trap should be written.
const MAX_AGE: Micros = 5 * MILLISECOND;
/// After a batch of so many rows, more are likely to come, and the next waits longer for them.
const BUSY_ROWS: usize = 128;
const BUSY_MAX_AGE: Micros = 15 * MILLISECOND;
/// Values that no filter sees hold up no event and no inform. In a larger batch, more of them share
/// the text of an OID, which is copied and formatted once for each batch.
const BULK_ROWS: usize = 4096;
const BULK_MAX_AGE: Micros = 50 * MILLISECOND;

pub struct Stream {
    pub rows: Batch,
    /// The series of each row.
    pub row_series: Vec<u32>,
    /// For the informs among the rows.
    pub duties: Vec<Duty>,
    pub series: Slab<Series>,
    /// Series that have ended, of which the filters have not been told.
    pub retiring: Vec<u32>,
    pub filters: Vec<Filter>,
    pub of_traps: bool,
    /// The time under which the stream stands in the shard's timers.
    pub timer: Option<Micros>,
    /// When the first row came. Its clock offset holds for the whole batch.
    pub opened: Option<Now>,
    max_age: Micros,
    stamp: Stamp,
    /// Values that are not yet among the rows. Empty outside [`file_values`](super::Shard::file_values).
    run: Run,
    /// The agent of the latest row that had no labels of its own, and its subject in the batch.
    plain_subject: Option<(Option<AgentId>, u32)>,
}

pub struct Series {
    /// None for an unlisted sender.
    pub agent: Option<AgentId>,
    /// None for the polls as a whole.
    pub object: Option<Rc<Object>>,
    /// Those of its table row.
    pub labels: Option<Rc<Labels>>,
}

/// Whom a row is about, what, and when by the steady clock.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub time: Micros,
    pub agent: Option<(AgentId, &'a AgentState)>,
    pub object: Option<&'a Object>,
    pub series: u32,
    /// That of its table row, which stands for the agent's.
    pub subject: Option<u32>,
    pub flags: u8,
}

impl<'a> Place<'a> {
    pub fn new(
        time: Micros,
        agent: Option<(AgentId, &'a AgentState)>,
        object: Option<&'a Object>,
        series: u32,
    ) -> Self {
        Self { time, agent, object, series, subject: None, flags: 0 }
    }
}

/// A row's label takes the place of the agent's of the same key.
pub fn add_subject(batch: &mut Batch, agent: Option<&AgentState>, row: Option<&Labels>) -> u32 {
    match (agent, row) {
        (None, _) => batch.add_subject("", []),
        (Some(agent), None) => batch.add_subject(&agent.name, agent.config.labels.iter()),
        (Some(agent), Some(row)) => {
            batch.add_subject(&agent.name, agent.config.labels.overlaid(row))
        }
    }
}

impl Stream {
    pub fn new(monitor: Name, of_traps: bool) -> Self {
        Self {
            rows: Batch::new(monitor, 0),
            row_series: Vec::new(),
            duties: Vec::new(),
            series: Slab::default(),
            retiring: Vec::new(),
            filters: Vec::new(),
            of_traps,
            timer: None,
            opened: None,
            max_age: MAX_AGE,
            stamp: Stamp::unused(),
            run: Run::default(),
            plain_subject: None,
        }
    }

    pub fn open_series(&mut self, agent: Option<AgentId>, object: Option<Rc<Object>>) -> u32 {
        self.series.insert(Series { agent, object, labels: None })
    }

    #[inline]
    pub fn subject_of(&mut self, agent: Option<(AgentId, &AgentState)>) -> u32 {
        let (id, agent) = agent.unzip();
        match self.plain_subject {
            Some((latest, subject)) if latest == id => subject,
            _ => self.plain_subject.insert((id, add_subject(&mut self.rows, agent, None))).1,
        }
    }

    /// The labels of a table row belong to one agent, and all of its columns share them.
    #[inline]
    pub fn subject_of_row(&mut self, agent: (&Name, &Labels), row: &RowLabels) -> u32 {
        row.placed
            .or_add(self.stamp, || self.rows.add_subject(agent.0, agent.1.overlaid(&row.labels)))
    }

    #[inline]
    pub fn push(&mut self, now: Now, kind: Kind, place: Place<'_>, reading: &Reading<'_>) {
        let time = place.time + self.opened.get_or_insert(now).offset;
        let subject = place.subject.unwrap_or_else(|| self.subject_of(place.agent));
        let object = match place.object {
            Some(object) => object.position_in(&mut self.rows, self.stamp),
            None => self.rows.add_object("", "", ""),
        };
        self.rows.push(Row {
            time,
            kind,
            flags: place.flags,
            subject,
            object,
            value: reading.value,
            display: reading.display,
        });
        self.row_series.push(place.series);
        if let Some(text) = place.object.and_then(|object| object.index_display.as_deref()) {
            self.rows.add_field("index_display", Value::String(text));
        }
        if !reading.raw.is_empty() {
            self.rows.add_field("raw", Value::Bytes(reading.raw));
        }
        if let Some(oddity) = reading.oddity {
            self.rows.add_field("oddity", Value::String(oddity.name()));
        }
    }

    /// As [`push`](Self::push) for a value with no fields, but quicker. It has no row until
    /// [`end_run`](Self::end_run), which must come before any other row.
    #[inline(always)]
    pub fn add_to_run(
        &mut self,
        [subject, series]: [u32; 2],
        object: &Object,
        value: Value<'_>,
        display: &str,
    ) {
        let object = object.position_in(&mut self.rows, self.stamp);
        self.run.push(&mut self.rows, [subject, object], value, display);
        self.row_series.push(series);
    }

    pub fn end_run(&mut self, now: Now, time: Micros, flags: u8) {
        if !self.run.is_empty() {
            self.run.move_to(&mut self.rows, time + self.opened.get_or_insert(now).offset, flags);
        }
    }

    /// Failures are for filters alone: with none, only values pass.
    pub fn push_failure(&mut self, now: Now, place: Place<'_>, reason: &str) -> Option<&mut Batch> {
        if self.filters.is_empty() {
            return None;
        }
        self.push(now, Kind::Unreachable, place, &Reading::default());
        self.rows.add_field("reason", Value::String(reason));
        Some(&mut self.rows)
    }

    #[inline]
    pub fn push_varbind(&mut self, object: &Object, reading: &Reading<'_>) {
        let object = object.position_in(&mut self.rows, self.stamp);
        self.rows.add_varbind(object, reading.value, reading.display, reading.raw);
    }

    fn is_bulk(&self) -> bool {
        !self.of_traps && self.filters.is_empty()
    }

    pub fn is_full(&self) -> bool {
        let most_rows = if self.is_bulk() { BULK_ROWS } else { FULL_ROWS };
        self.rows.len() >= most_rows || self.rows.heap.size() >= FULL_HEAP
    }

    /// Closes the batch, and gives it with the series of its rows and its clock offset.
    pub fn take_rows(&mut self) -> Option<(Batch, Vec<u32>, Micros)> {
        let opened = self.opened.take()?;
        self.max_age = match self.rows.len() {
            ..BUSY_ROWS => MAX_AGE,
            _ if self.is_bulk() => BULK_MAX_AGE,
            _ => BUSY_MAX_AGE,
        };
        (self.stamp, self.plain_subject) = (Stamp::unused(), None);
        let (rows, series) =
            (self.rows.successor(), Vec::with_capacity(self.row_series.capacity()));
        Some((
            std::mem::replace(&mut self.rows, rows),
            std::mem::replace(&mut self.row_series, series),
            opened.offset,
        ))
    }

    pub fn deadline(&self, now: Now) -> Option<Micros> {
        let retiring = (!self.retiring.is_empty())
            .then(|| self.timer.unwrap_or(Micros::MAX).min(now.steady + MAX_AGE));
        let wakes = self.filters.iter().filter_map(Filter::wake_at);
        wakes.chain(self.opened.map(|opened| opened.steady + self.max_age)).chain(retiring).min()
    }

    pub fn books(&self) -> impl Iterator<Item = Stage> {
        self.filters.iter().map(|filter| {
            let queued = self.rows.len() as u64;
            Stage { came_in: filter.books.came_in + queued, queued, ..filter.books.clone() }
        })
    }
}
