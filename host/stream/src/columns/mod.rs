//! Batches as Arrow columns. What is built here is the schema of a stream.
//!
//! Lists and ids have 64-bit offsets, because zstd shrinks rising 64-bit numbers to about one byte
//! each, and 32-bit ones to nearly three.

mod labels;
mod lists;
mod spans;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray, UInt64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use trapline_model::batch::{Kind, flag};
use trapline_model::{Batch, Value};

use self::labels::LabelColumn;
use self::lists::{FieldColumn, ObjectColumns, VarbindColumn};
use self::spans::{part, text};
use crate::IdRun;
use crate::ids::IdColumn;
use crate::values::{ValueColumns, fields_of};
use crate::words::{Empty, Words, take};

/// In the schema's metadata. Within one version, columns are only added, and only at the top level.
pub const VERSION: (&str, &str) = ("trapline.stream.version", "1");

pub fn schema() -> Result<SchemaRef, ArrowError> {
    Ok(Columns::default().finish()?.schema())
}

#[derive(Default)]
pub struct Columns {
    times: Vec<i64>,
    kinds: Words,
    monitors: Words,
    agents: Words,
    objects: ObjectColumns,
    values: ValueColumns,
    displays: Words,
    filters: Words,
    flags: Vec<u8>,
    labels: LabelColumn,
    sources: Words,
    uptimes: Vec<Option<u64>>,
    varbinds: VarbindColumn,
    reasons: Words,
    messages: Words,
    fields: FieldColumn,
    ids: IdColumn,
}

impl Columns {
    pub fn rows(&self) -> usize {
        self.times.len()
    }

    /// `ids` are those of the whole batch.
    pub fn append(&mut self, batch: &Batch, rows: &[usize], ids: IdRun) {
        let Batch { heap, subjects, .. } = batch;
        let kind = |row: usize| Kind::from_code(batch.kinds[row]);
        self.times.extend(rows.iter().map(|&row| batch.times[row]));
        self.kinds.gather(
            Kind::Alarm as usize + 1,
            |code| Kind::from_code(code as u8).name(),
            rows.iter().map(|&row| kind(row) as usize),
        );
        self.monitors.repeat(batch.monitor.as_bytes(), rows.len());
        self.agents.gather(
            subjects.agents.len(),
            |subject| text(heap, subjects.agents[subject]),
            rows.iter().map(|&row| batch.row_subjects[row] as usize),
        );
        self.objects.append(batch, rows.iter().map(|&row| batch.row_objects[row] as usize));
        self.values.append((&batch.values, heap), rows, |row| kind(row) == Kind::Value);
        rows.iter().for_each(|&row| self.displays.push(text(heap, batch.displays[row])));
        self.filters.repeat(batch.filter.as_bytes(), rows.len());
        self.flags.extend(rows.iter().map(|&row| batch.flags[row]));
        self.labels.append(batch, rows);
        self.varbinds.append(batch, rows);
        self.append_fields(batch, rows);
        self.ids.append(ids, rows);
    }

    /// The usual fields have columns of their own. The others go to `fields`.
    fn append_fields(&mut self, batch: &Batch, rows: &[usize]) {
        let (Batch { fields, heap, .. }, mut others) = (batch, Vec::new());
        for &row in rows {
            let (mut source, mut uptime, mut reason, mut message) = ("", None, "", "");
            let before = others.len();
            for at in part(&fields.ends, row) {
                match (text(heap, fields.names[at]), fields.values.get(at, heap)) {
                    (b"source", Some(Value::String(text))) => source = text,
                    (b"uptime", Some(Value::TimeTicks(ticks))) => uptime = Some(ticks),
                    (b"reason", Some(Value::String(text))) => reason = text,
                    (b"message", Some(Value::String(text))) => message = text,
                    _ => others.push(at),
                }
            }
            self.sources.push(source.as_bytes());
            self.uptimes.push(uptime);
            self.reasons.push(reason.as_bytes());
            self.messages.push(message.as_bytes());
            self.fields.lengths.push(others.len() - before);
        }
        self.fields.append(batch, &others);
    }

    pub fn finish(&mut self) -> Result<RecordBatch, ArrowError> {
        let flags = take(&mut self.flags);
        let flagged =
            |flag: u8| BooleanBuffer::collect_bool(flags.len(), |at| flags[at] & flag != 0);
        let had_previous = BooleanArray::new(
            flagged(flag::HAD_PREVIOUS),
            Some(NullBuffer::new(flagged(flag::HAS_PREVIOUS_KEY))),
        );
        let times = TimestampMicrosecondArray::from(take(&mut self.times)).with_timezone("UTC");
        let [oid, name, index] = self.objects.finish()?;
        let [type_name, value] = self.values.finish()?;
        let columns: [(&str, ArrayRef); _] = [
            ("time", Arc::new(times)),
            ("kind", self.kinds.finish_text(Empty::Null)?),
            ("monitor", self.monitors.finish_text(Empty::Null)?),
            ("agent", self.agents.finish_text(Empty::Null)?),
            oid,
            name,
            index,
            type_name,
            value,
            ("display", self.displays.finish_text(Empty::Null)?),
            ("filter", self.filters.finish_text(Empty::Null)?),
            ("had_previous", Arc::new(had_previous)),
            ("labels", self.labels.finish()?),
            ("source", self.sources.finish_text(Empty::Null)?),
            ("uptime", Arc::new(UInt64Array::from(take(&mut self.uptimes)))),
            ("varbinds", self.varbinds.finish()?),
            ("reason", self.reasons.finish_text(Empty::Null)?),
            ("message", self.messages.finish_text(Empty::Null)?),
            ("fields", self.fields.finish()?),
            ("id", self.ids.finish()?),
        ];
        let metadata = HashMap::from([(VERSION.0.to_owned(), VERSION.1.to_owned())]);
        let schema = Schema::new_with_metadata(fields_of(&columns), metadata);
        RecordBatch::try_new(Arc::new(schema), columns.map(|(_, array)| array).into())
    }
}
