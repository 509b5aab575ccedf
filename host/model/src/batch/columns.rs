//! The columns of a batch, and adding rows to them.

use super::heap::{self, Heap, Span, Values};
use crate::Name;
use crate::Value;
use crate::time::Micros;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Value = 0,
    Trap = 1,
    Unreachable = 2,
    Alert = 3,
    /// For filters only: the first value after a failed poll, in the series of that poll.
    Recovery = 4,
    Alarm = 5,
}

impl Kind {
    #[inline]
    pub fn from_code(code: u8) -> Self {
        match code {
            1 => Self::Trap,
            2 => Self::Unreachable,
            3 => Self::Alert,
            4 => Self::Recovery,
            5 => Self::Alarm,
            _ => Self::Value,
        }
    }

    /// As a record spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Value | Self::Recovery => "value",
            Self::Trap => "trap",
            Self::Unreachable => "unreachable",
            Self::Alert => "alert",
            Self::Alarm => "alarm",
        }
    }
}

/// The bits of a row's flags.
pub mod flag {
    pub const HAS_PREVIOUS_KEY: u8 = 1;
    pub const HAD_PREVIOUS: u8 = 2;
    pub const RESTARTED: u8 = 4;
    /// Of a sample: its series has ended, and this was its last value.
    pub const ENDED: u8 = 8;
    /// It only rises, though its type does not say so.
    pub const COUNTER: u8 = 16;
    /// It is for a metric output, and has the name of its series.
    pub const SAMPLE: u8 = 32;
}

/// A row to add, less its fields and varbinds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row<'a> {
    pub time: Micros,
    pub kind: Kind,
    pub flags: u8,
    /// From [`Batch::add_subject`].
    pub subject: u32,
    /// From [`Batch::add_object`].
    pub object: u32,
    pub value: Value<'a>,
    pub display: &'a str,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subjects {
    pub agents: Vec<Span>,
    pub label_ends: Vec<u32>,
    pub label_keys: Vec<Span>,
    pub label_values: Vec<Span>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Objects {
    pub oids: Vec<Span>,
    pub names: Vec<Span>,
    pub indexes: Vec<Span>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields {
    pub ends: Vec<u32>,
    pub names: Vec<Span>,
    pub values: Values,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Varbinds {
    pub ends: Vec<u32>,
    pub objects: Vec<u32>,
    pub values: Values,
    pub displays: Vec<Span>,
    pub raws: Vec<Span>,
}

/// Rows of one monitor. The columns are public to be read; add to them through the methods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub monitor: Name,
    pub filter: Name,
    pub priority: u8,
    pub times: Vec<Micros>,
    pub kinds: Vec<u8>,
    pub flags: Vec<u8>,
    pub row_subjects: Vec<u32>,
    pub row_objects: Vec<u32>,
    pub values: Values,
    pub displays: Vec<Span>,
    pub fields: Fields,
    pub varbinds: Varbinds,
    pub subjects: Subjects,
    pub objects: Objects,
    pub heap: Heap,
}

/// How far back to look for a field's name or a label's key before storing it again.
const NAME_LOOKBACK: usize = 6;

impl Batch {
    pub fn new(monitor: Name, priority: u8) -> Self {
        Self { monitor, priority, ..Self::default() }
    }

    /// An empty batch of the same monitor, with room for as much as this one holds.
    pub fn successor(&self) -> Self {
        fn room<T>(column: &[T]) -> Vec<T> {
            Vec::with_capacity(column.len() + column.len() / 8)
        }
        let values = |old: &Values| Values { types: room(&old.types), bits: room(&old.bits) };
        let Self { fields, varbinds, subjects, objects, heap, .. } = self;
        Self {
            monitor: self.monitor.clone(),
            filter: self.filter.clone(),
            priority: self.priority,
            times: room(&self.times),
            kinds: room(&self.kinds),
            flags: room(&self.flags),
            row_subjects: room(&self.row_subjects),
            row_objects: room(&self.row_objects),
            values: values(&self.values),
            displays: room(&self.displays),
            fields: Fields {
                ends: room(&fields.ends),
                names: room(&fields.names),
                values: values(&fields.values),
            },
            varbinds: Varbinds {
                ends: room(&varbinds.ends),
                objects: room(&varbinds.objects),
                values: values(&varbinds.values),
                displays: room(&varbinds.displays),
                raws: room(&varbinds.raws),
            },
            subjects: Subjects {
                agents: room(&subjects.agents),
                label_ends: room(&subjects.label_ends),
                label_keys: room(&subjects.label_keys),
                label_values: room(&subjects.label_values),
            },
            objects: Objects {
                oids: room(&objects.oids),
                names: room(&objects.names),
                indexes: room(&objects.indexes),
            },
            heap: Heap {
                text: String::with_capacity(heap.text.len() * 9 / 8),
                bytes: room(&heap.bytes),
            },
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Makes room for so many more rows, though not for what they refer to.
    pub fn reserve(&mut self, rows: usize) {
        self.times.reserve(rows);
        self.kinds.reserve(rows);
        self.flags.reserve(rows);
        self.row_subjects.reserve(rows);
        self.row_objects.reserve(rows);
        self.values.types.reserve(rows);
        self.values.bits.reserve(rows);
        self.displays.reserve(rows);
        self.fields.ends.reserve(rows);
        self.varbinds.ends.reserve(rows);
    }

    /// About how many bytes of memory the batch takes.
    pub fn size(&self) -> usize {
        /// The struct, and the allocator's overhead for each column.
        const EMPTY: usize = 1_500;
        EMPTY
            + self.times.capacity() * 43
            + self.fields.names.capacity() * 17
            + self.varbinds.objects.capacity() * 29
            + self.subjects.agents.capacity() * 12
            + self.subjects.label_keys.capacity() * 16
            + self.objects.oids.capacity() * 24
            + self.heap.text.capacity()
            + self.heap.bytes.capacity()
    }

    /// `labels` are sorted by key.
    #[inline]
    pub fn add_subject<'a>(
        &mut self,
        agent: &str,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> u32 {
        let subjects = &mut self.subjects;
        subjects.agents.push(self.heap.add_text(agent));
        for (key, value) in labels {
            push_name(&mut subjects.label_keys, key, &mut self.heap);
            subjects.label_values.push(self.heap.add_text(value));
        }
        subjects.label_ends.push(subjects.label_keys.len() as u32);
        subjects.agents.len() as u32 - 1
    }

    #[inline]
    pub fn add_object(&mut self, oid: &str, name: &str, index: &str) -> u32 {
        self.objects.oids.push(self.heap.add_text(oid));
        self.objects.names.push(self.heap.add_text(name));
        self.objects.indexes.push(self.heap.add_text(index));
        self.objects.oids.len() as u32 - 1
    }

    /// As [`add_object`](Self::add_object), with one copy. `text` is the OID, which ends in the
    /// index, and then the name; `starts` are those of the index and the name.
    #[inline]
    pub fn add_joined_object(&mut self, text: &str, starts: [usize; 2]) -> u32 {
        let ([index, name], offset) = (starts, self.heap.text.len());
        let part =
            |start, end| if start < end { heap::span(offset + start, end - start) } else { 0 };
        self.heap.text.push_str(text);
        self.objects.oids.push(part(0, name));
        self.objects.names.push(part(name, text.len()));
        self.objects.indexes.push(part(index, name));
        self.objects.oids.len() as u32 - 1
    }

    #[inline(always)]
    pub fn push(&mut self, row: Row<'_>) {
        self.times.push(row.time);
        self.kinds.push(row.kind as u8);
        self.flags.push(row.flags);
        self.row_subjects.push(row.subject);
        self.row_objects.push(row.object);
        self.values.push(row.value, &mut self.heap);
        self.displays.push(self.heap.add_text(row.display));
        self.fields.ends.push(self.fields.names.len() as u32);
        self.varbinds.ends.push(self.varbinds.objects.len() as u32);
    }

    /// Adds to the last row.
    #[inline(always)]
    pub fn add_field(&mut self, name: &str, value: Value<'_>) {
        let Some(end) = self.fields.ends.last_mut() else { return };
        *end += 1;
        push_name(&mut self.fields.names, name, &mut self.heap);
        self.fields.values.push(value, &mut self.heap);
    }

    /// As [`add_field`](Self::add_field), for a text that the field before is likely to have too.
    #[inline]
    pub fn add_common_field(&mut self, name: &str, text: &str) {
        let Values { types, bits } = &self.fields.values;
        let known = bits.last().copied().filter(|_| types.last() == Some(&Values::STRING));
        match known.filter(|&span| self.heap.has_text_at(span, text) && !self.is_empty()) {
            Some(span) => {
                self.add_field(name, Value::String(""));
                self.fields.values.bits.last_mut().into_iter().for_each(|own| *own = span);
            }
            None => self.add_field(name, Value::String(text)),
        }
    }

    /// Adds to the last row.
    #[inline(always)]
    pub fn add_varbind(&mut self, object: u32, value: Value<'_>, display: &str, raw: &[u8]) {
        let Some(end) = self.varbinds.ends.last_mut() else { return };
        *end += 1;
        self.varbinds.objects.push(object);
        self.varbinds.values.push(value, &mut self.heap);
        self.varbinds.displays.push(self.heap.add_text(display));
        self.varbinds.raws.push(self.heap.add_bytes(raw));
    }
}

#[inline]
fn push_name(names: &mut Vec<Span>, name: &str, heap: &mut Heap) {
    // Most differ in length, which the span itself tells.
    let is_it = |&&span: &&Span| span as u32 as usize == name.len() && heap.has_text_at(span, name);
    let known = names[names.len().saturating_sub(NAME_LOOKBACK)..].iter().rfind(is_it).copied();
    names.push(known.unwrap_or_else(|| heap.add_text(name)));
}
