//! One row of a batch, read in place.

use std::ops::Range;

use super::{Batch, Kind, Span};
use crate::Value;
use crate::time::Micros;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) batch: &'a Batch,
    row: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Varbind<'a> {
    /// A position in the batch's objects.
    pub object: u32,
    pub oid: &'a str,
    pub value: Value<'a>,
    pub display: &'a str,
    pub raw: &'a [u8],
}

#[inline]
pub(super) fn part(ends: &[u32], position: usize) -> Range<usize> {
    position.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[position] as usize
}

impl<'a> Record<'a> {
    #[inline]
    fn new(batch: &'a Batch, row: usize) -> Self {
        Self { batch, row }
    }

    #[inline(always)]
    fn text(self, span: Span) -> &'a str {
        self.batch.heap.text(span).unwrap_or_default()
    }

    #[inline]
    pub fn row(self) -> usize {
        self.row
    }

    #[inline]
    pub fn time(self) -> Micros {
        self.batch.times[self.row]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_code(self.batch.kinds[self.row])
    }

    #[inline]
    pub fn flags(self) -> u8 {
        self.batch.flags[self.row]
    }

    #[inline]
    pub fn agent(self) -> &'a str {
        self.text(self.batch.subjects.agents[self.batch.row_subjects[self.row] as usize])
    }

    #[inline]
    pub fn labels(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let subjects = &self.batch.subjects;
        part(&subjects.label_ends, self.batch.row_subjects[self.row] as usize).map(move |at| {
            (self.text(subjects.label_keys[at]), self.text(subjects.label_values[at]))
        })
    }

    #[inline]
    pub fn oid(self) -> &'a str {
        self.text(self.batch.objects.oids[self.batch.row_objects[self.row] as usize])
    }

    #[inline]
    pub fn name(self) -> &'a str {
        self.text(self.batch.objects.names[self.batch.row_objects[self.row] as usize])
    }

    #[inline]
    pub fn index(self) -> &'a str {
        self.text(self.batch.objects.indexes[self.batch.row_objects[self.row] as usize])
    }

    #[inline(always)]
    pub fn value(self) -> Value<'a> {
        self.batch.values.get(self.row, &self.batch.heap).unwrap_or_default()
    }

    #[inline]
    pub fn display(self) -> &'a str {
        self.text(self.batch.displays[self.row])
    }

    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let Batch { fields, heap, .. } = self.batch;
        part(&fields.ends, self.row).map(move |at| {
            (self.text(fields.names[at]), fields.values.get(at, heap).unwrap_or_default())
        })
    }

    #[inline]
    pub fn field(self, name: &str) -> Option<Value<'a>> {
        self.fields().find(|&(key, _)| key == name).map(|(_, value)| value)
    }

    #[inline]
    pub fn has_field(self, name: &str) -> bool {
        let Batch { fields, heap, .. } = self.batch;
        fields.names[part(&fields.ends, self.row)].iter().any(|&own| heap.has_text_at(own, name))
    }

    #[inline]
    pub fn varbinds(self) -> impl Iterator<Item = Varbind<'a>> {
        part(&self.batch.varbinds.ends, self.row).map(
            #[inline(always)]
            move |at| self.varbind(at),
        )
    }

    #[inline]
    pub(super) fn has_fields_or_varbinds(self) -> bool {
        let Batch { fields, varbinds, .. } = self.batch;
        !part(&fields.ends, self.row).is_empty() || !part(&varbinds.ends, self.row).is_empty()
    }

    /// The first that a MIB calls so.
    pub fn varbind_named(self, name: &str) -> Option<Varbind<'a>> {
        let Batch { varbinds, objects, heap, .. } = self.batch;
        let is_it =
            |&at: &usize| heap.has_text_at(objects.names[varbinds.objects[at] as usize], name);
        part(&varbinds.ends, self.row).find(is_it).map(|at| self.varbind(at))
    }

    /// Of a varbind's `object`. Both are empty if no MIB knows it.
    #[inline]
    pub fn name_and_index(self, object: u32) -> (&'a str, &'a str) {
        let (objects, at) = (&self.batch.objects, object as usize);
        (self.text(objects.names[at]), self.text(objects.indexes[at]))
    }

    #[inline(always)]
    fn varbind(self, at: usize) -> Varbind<'a> {
        let Batch { varbinds, objects, heap, .. } = self.batch;
        Varbind {
            object: varbinds.objects[at],
            oid: self.text(objects.oids[varbinds.objects[at] as usize]),
            value: varbinds.values.get(at, heap).unwrap_or_default(),
            display: self.text(varbinds.displays[at]),
            raw: heap.bytes(varbinds.raws[at]).unwrap_or_default(),
        }
    }
}

impl Batch {
    #[inline]
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        (0..self.len()).map(|row| Record::new(self, row))
    }

    #[inline]
    pub fn record(&self, row: usize) -> Option<Record<'_>> {
        (row < self.len()).then(|| Record::new(self, row))
    }
}
