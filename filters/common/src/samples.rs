//! Records as the samples of time series, with the same names and labels in every metric format.
//!
//! What a batch's records share is rendered once: labels by subject, and names by object.

use std::marker::PhantomData;
use std::ops::Range;

use trapline_sdk::{Kind, Number, Record, Value};

use crate::tags::{TagSets, TagSyntax};
use crate::{copy, identifier, is_unfiltered, text_of};

const VARYING: [&str; 6] = ["__name__", "index", "name", "oid", "reason", "value"];
/// Of those, the first so many depend on the object. No sample has `reason`, but the key is taken.
const OF_OBJECT: usize = 4;
const VALUE: usize = 5;

/// How a format writes a label.
pub trait LabelSyntax {
    /// Whether the metric's name is the label `__name__`.
    const NAME_IS_LABEL: bool = false;

    fn write(key: &str, value: &str, out: &mut Vec<u8>);
}

struct Tags<S>(PhantomData<S>);

impl<S: LabelSyntax> TagSyntax<6> for Tags<S> {
    const VARYING: [&str; 6] = VARYING;
    const HAS_TARGET: bool = true;

    fn write(key: &str, value: &str, out: &mut Vec<u8>) {
        S::write(key, value, out);
    }
}

/// Makes the samples of one batch after another.
pub struct Samples<S> {
    text_as_info: bool,
    subjects: TagSets<Tags<S>, 6>,
    /// By the key of the object.
    objects: Vec<Option<Object>>,
    /// The names and labels of the objects.
    rendered: Vec<u8>,
    /// The label `value` of the record at hand.
    text: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Object {
    endings: Endings,
    /// In `rendered`: where the metric's name and each label begin, and the last ends.
    bounds: [usize; OF_OBJECT + 2],
}

/// What a metric's name may have after that of its object.
#[derive(Clone, Copy, PartialEq)]
struct Endings {
    rate: bool,
    unfiltered: bool,
    info: bool,
}

pub struct Sample<'a> {
    /// ASCII letters, digits and underscores.
    pub name: &'a [u8],
    /// None where the series ends.
    pub value: Option<Number>,
    pub is_counter: bool,
    /// Whether it stands for a text, and not for a reading with a unit.
    pub is_info: bool,
    /// Other bytes follow them.
    of_subject: &'a [u8],
    subject_length: usize,
    gaps: [usize; 6],
    rendered: &'a [u8],
    bounds: &'a [usize; OF_OBJECT + 2],
    text: &'a [u8],
}

impl<S: LabelSyntax> Samples<S> {
    pub fn new(text_as_info: bool) -> Self {
        let (subjects, objects, rendered, text) = Default::default();
        Self { text_as_info, subjects, objects, rendered, text }
    }

    pub fn start_batch(&mut self) {
        self.subjects.clear();
        self.objects.clear();
        self.rendered.clear();
    }

    /// None for a record that is no sample.
    #[inline(always)]
    pub fn of(&mut self, record: Record) -> Option<Sample<'_>> {
        if record.kind() != Kind::Value {
            return None;
        }
        self.text.clear();
        let (value, info) = match record.value() {
            Value::Null => (None, false),
            // A device's own NaN might have the bits of Prometheus's stale marker.
            Value::Float(n) => (Some(Number::Float(if n.is_nan() { f64::NAN } else { n })), false),
            value => match value.number() {
                None if !self.text_as_info => return None,
                None => (Some(self.info(record)), true),
                number => (number, false),
            },
        };
        // A backlog may hold plain records, in which a rate has the name of the device's own value.
        let rate = !record.is_sample()
            && matches!(value, Some(Number::Float(_)))
            && record.filter() == Some("rate")
            && !record.is_counter();
        let unfiltered = !record.is_sample() && is_unfiltered(record);
        let endings = Endings { rate: rate && !unfiltered, unfiltered, info };

        let key = record.object_key();
        if !matches!(self.objects.get(key), Some(Some(known)) if known.endings == endings) {
            self.render_object(record, endings);
        }
        let bounds = &self.objects[key].as_ref()?.bounds;
        let (of_subject, subject_length, gaps) = self.subjects.of_subject(record);
        Some(Sample {
            name: &self.rendered[bounds[0]..bounds[1]],
            value: value.filter(|_| !record.ended()),
            is_counter: !info && record.is_counter(),
            is_info: info,
            of_subject,
            subject_length,
            gaps,
            rendered: &self.rendered,
            bounds,
            text: &self.text,
        })
    }

    #[inline(never)]
    fn info(&mut self, record: Record) -> Number {
        let text = record.display().map_or_else(|| text_of(record.value()), Into::into);
        if !text.is_empty() {
            S::write(VARYING[VALUE], &text, &mut self.text);
        }
        Number::Signed(1)
    }

    #[inline(never)]
    fn render_object(&mut self, record: Record, endings: Endings) {
        let mut name = record.name().map_or("snmp_value".into(), |name| identifier(name, "snmp_"));
        for (ending, is_due) in [
            ("_rate", endings.rate && !name.ends_with("_rate")),
            // A label would not do: a query that does not know of it would take both series.
            ("_unfiltered", endings.unfiltered),
            ("_info", endings.info),
        ] {
            if is_due {
                name.to_mut().push_str(ending);
            }
        }
        let mut bounds = [self.rendered.len(); OF_OBJECT + 2];
        self.rendered.extend_from_slice(name.as_bytes());
        bounds[1] = self.rendered.len();
        // What is computed from a value with no name has none either.
        let is_unnamed = record.name().is_none_or(|name| name.starts_with("snmp_value_"));
        let oid = record.oid().filter(|_| is_unnamed);
        let labels = [S::NAME_IS_LABEL.then_some(&*name), record.index(), None, oid];
        for (at, value) in labels.into_iter().enumerate() {
            if let Some(value) = value {
                S::write(VARYING[at], value, &mut self.rendered);
            }
            bounds[at + 2] = self.rendered.len();
        }
        let key = record.object_key();
        self.objects.resize(self.objects.len().max(key + 1), None);
        self.objects[key] = Some(Object { endings, bounds });
    }
}

impl Sample<'_> {
    /// What [`write_labels`](Self::write_labels) writes.
    #[inline(always)]
    pub fn labels_size(&self) -> usize {
        self.subject_length + (self.bounds[OF_OBJECT + 1] - self.bounds[1]) + self.text.len()
    }

    /// Sorted by key.
    #[inline(always)]
    pub fn write_labels(&self, out: &mut Vec<u8>) {
        let mut start = 0;
        for at in 0..OF_OBJECT {
            let (label, gap) = (self.bounds[at + 1]..self.bounds[at + 2], self.gaps[at]);
            if !label.is_empty() {
                self.write_subject(start..gap, out);
                copy::start_of::<48>(&self.rendered[label.start..], label.len(), out);
                start = gap;
            }
        }
        if !self.text.is_empty() {
            self.write_subject(start..self.gaps[VALUE], out);
            out.extend_from_slice(self.text);
            start = self.gaps[VALUE];
        }
        self.write_subject(start..self.subject_length, out);
    }

    #[inline(always)]
    fn write_subject(&self, part: Range<usize>, out: &mut Vec<u8>) {
        if !part.is_empty() {
            copy::start_of::<{ copy::SLACK }>(&self.of_subject[part.start..], part.len(), out);
        }
    }
}
