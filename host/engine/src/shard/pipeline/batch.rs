//! The batch that a monitor's rows are added to, until it is full or old.

use smallvec::SmallVec;
use trapline_config::Name;
use trapline_model::batch::{Copier, Edit, Kind, Record, Row, Run, SubjectWriter, flag};
use trapline_model::time::{MILLISECOND, Micros, Now};
use trapline_model::{AckToken, Batch, Value};

use super::held::Informs;
use crate::shard::ids::AgentId;
use crate::shard::inventory::{AgentEntry, RowLabels};
use crate::shard::values::{Object, Reading, Stamp};

/// A batch closes at this many rows, where the cost of a call into a module no longer shows.
const FULL_ROWS: usize = 1024;
const FULL_HEAP: usize = 512 << 10;
/// Or after this long, which is a quarter of the time in which a lone trap should be written.
pub const MAX_AGE: Micros = 5 * MILLISECOND;
/// After a batch of so many rows, more are likely to come, and the next waits longer for them.
const BUSY_ROWS: usize = 128;
const BUSY_MAX_AGE: Micros = 15 * MILLISECOND;
/// Values that no filter sees hold up no event and no inform. In a larger batch, more of them share
/// the text of an OID, which is copied and formatted once for each batch.
const BULK_ROWS: usize = 4096;
const BULK_MAX_AGE: Micros = 50 * MILLISECOND;

pub struct OpenBatch {
    pub rows: Batch,
    /// The series of each row.
    series: Vec<u32>,
    informs: Informs,
    /// It has polled values, and no filter.
    pub is_bulk: bool,
    /// When the first row came. Its clock offset holds for the whole batch.
    opened: Option<Now>,
    max_age: Micros,
    stamp: Stamp,
    subjects: SubjectWriter,
    /// Values that are not yet among the rows.
    run: Run,
    /// The agent of the latest row that had no labels of its own, and its subject in the batch.
    plain_subject: Option<(Option<AgentId>, u32)>,
}

#[derive(Default)]
pub struct ClosedBatch {
    pub rows: Batch,
    pub series: Vec<u32>,
    pub informs: Informs,
    pub clock_offset: Micros,
}

impl ClosedBatch {
    /// Adds these rows of `source`. It takes none of its informs, since only traps are those.
    pub fn append(&mut self, source: &Self, rows: impl IntoIterator<Item = usize>) {
        let mut copier = Copier::new(&source.rows);
        if !self.rows.is_empty() {
            *copier.target() = std::mem::take(&mut self.rows);
        }
        for record in rows.into_iter().filter_map(|row| source.rows.record(row)) {
            copier.copy(record, Edit::default());
            // A recovery is to stay one.
            copier.target().kinds[self.series.len()] = record.kind() as u8;
            self.series.push(source.series[record.row()]);
        }
        (self.rows, self.clock_offset) = (copier.finish(), source.clock_offset);
    }

    /// Keeps only the rows that meet the test.
    pub fn retain(&mut self, test: impl Fn(Record<'_>) -> bool) {
        if !self.rows.records().all(&test) {
            *self = self.select(test);
        }
    }

    /// Takes out the rows that meet the test, and gives them if there are any.
    pub fn extract(&mut self, test: impl Fn(Record<'_>) -> bool) -> Option<Self> {
        self.rows.records().find(|&record| test(record))?;
        let taken = self.select(&test);
        *self = self.select(|record| !test(record));
        Some(taken)
    }

    fn select(&self, test: impl Fn(Record<'_>) -> bool) -> Self {
        let mut part = Self::default();
        part.append(self, self.rows.records().filter(|&record| test(record)).map(Record::row));
        part
    }
}

/// All of a row but its kind and its value.
#[derive(Clone, Copy)]
pub struct RowHead<'a> {
    /// Steady.
    pub time: Micros,
    pub subject: u32,
    pub object: Option<&'a Object>,
    pub series: u32,
    pub flags: u8,
}

/// `labels` are in order of their keys, and take the place of the agent's of the same key.
pub fn add_subject<'a>(
    batch: &mut Batch,
    agent: Option<&'a AgentEntry>,
    labels: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> u32 {
    match agent {
        Some(agent) => batch.add_subject(&agent.name, agent.config.labels.overlaid(labels)),
        None => batch.add_subject("", []),
    }
}

impl OpenBatch {
    pub fn new(monitor: Name) -> Self {
        Self {
            rows: Batch::new(monitor, 0),
            series: Vec::new(),
            informs: Informs::default(),
            is_bulk: false,
            opened: None,
            max_age: MAX_AGE,
            stamp: Stamp::unused(),
            subjects: SubjectWriter::default(),
            run: Run::default(),
            plain_subject: None,
        }
    }

    /// Subjects hold for as long as this stays the same.
    #[inline]
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// The row's labels take the place of the agent's of the same key.
    #[inline]
    pub fn add_row_subject(&mut self, agent: &AgentEntry, own: &RowLabels<'_>) -> u32 {
        let mut labels = SmallVec::<[_; 16]>::new();
        agent.config.labels.iter().for_each(|label| labels.push(label));
        own.iter().for_each(|(key, value)| labels.push((*key, &**value)));
        self.subjects.add(&mut self.rows, &agent.name, &labels)
    }

    /// For a row with no labels of its own.
    #[inline]
    pub fn subject_of(&mut self, agent: Option<(AgentId, &AgentEntry)>) -> u32 {
        let (id, agent) = agent.unzip();
        match (self.plain_subject, agent) {
            (Some((latest, subject)), _) if latest == id => subject,
            (_, agent) => {
                let subject = match agent {
                    Some(agent) => self.add_row_subject(agent, &RowLabels::new()),
                    None => self.rows.add_subject("", []),
                };
                self.plain_subject.insert((id, subject)).1
            }
        }
    }

    #[inline]
    pub fn push(&mut self, now: Now, kind: Kind, head: RowHead<'_>, reading: &Reading<'_>) {
        let (subject, flags) =
            (head.subject, head.flags | if reading.is_counter { flag::COUNTER } else { 0 });
        let time = head.time + self.opened.get_or_insert(now).offset;
        let object = match head.object {
            Some(object) => object.position_in(&mut self.rows, self.stamp),
            None => self.rows.add_object("", "", ""),
        };
        let (value, display) = (reading.value, reading.display);
        self.rows.push(Row { time, kind, flags, subject, object, value, display });
        self.series.push(head.series);
        if let Some(text) = head.object.and_then(|object| object.index_display.as_deref()) {
            self.rows.add_field("index_display", Value::String(text));
        }
        if let Some(unit) = head.object.and_then(Object::unit).filter(|_| kind != Kind::Unreachable)
        {
            self.rows.add_common_field("unit", unit);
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
        time: Micros,
        [subject, series]: [u32; 2],
        object: &Object,
        value: Value<'_>,
        display: &str,
    ) {
        let object = object.position_in(&mut self.rows, self.stamp);
        self.run.push(&mut self.rows, time, [subject, object], value, display);
        self.series.push(series);
    }

    pub fn end_run(&mut self, now: Now, flags: u8) {
        if !self.run.is_empty() {
            self.run.move_to(&mut self.rows, self.opened.get_or_insert(now).offset, flags);
        }
    }

    /// The latest row is an inform.
    pub fn add_ack(&mut self, ack: &AckToken) {
        self.informs.rows.push(self.rows.len() as u32 - 1);
        self.informs.acks.push(ack.clone());
    }

    #[inline]
    pub fn push_varbind(&mut self, object: &Object, reading: &Reading<'_>) {
        let object = object.position_in(&mut self.rows, self.stamp);
        self.rows.add_varbind(object, reading.value, reading.display, reading.raw);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        let most_rows = if self.is_bulk { BULK_ROWS } else { FULL_ROWS };
        self.rows.len() >= most_rows || self.rows.heap.size() >= FULL_HEAP
    }

    /// None while it is empty.
    #[inline]
    pub fn deadline(&self) -> Option<Micros> {
        self.opened.map(|opened| opened.steady + self.max_age)
    }

    /// None if it is empty. It then takes the next rows.
    pub fn close(&mut self) -> Option<ClosedBatch> {
        let opened = self.opened.take()?;
        self.max_age = match self.rows.len() {
            ..BUSY_ROWS => MAX_AGE,
            _ if self.is_bulk => BULK_MAX_AGE,
            _ => BUSY_MAX_AGE,
        };
        (self.stamp, self.plain_subject) = (Stamp::unused(), None);
        self.subjects.clear();
        let (rows, series) = (self.rows.successor(), Vec::with_capacity(self.series.len()));
        Some(ClosedBatch {
            rows: std::mem::replace(&mut self.rows, rows),
            series: std::mem::replace(&mut self.series, series),
            informs: std::mem::take(&mut self.informs),
            clock_offset: opened.offset,
        })
    }
}
