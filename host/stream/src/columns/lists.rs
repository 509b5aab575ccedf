//! The columns `varbinds` and `fields`, which hold a list for each row.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, LargeListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};
use trapline_model::Batch;

use super::spans::{part, text};
use crate::values::{ValueColumns, fields_of};
use crate::words::{Empty, Words};

fn list(lengths: &mut Vec<usize>, members: &[(&str, ArrayRef)]) -> Result<ArrayRef, ArrowError> {
    let arrays = members.iter().map(|(_, array)| array.clone()).collect();
    let items = StructArray::try_new(fields_of(members).into(), arrays, None)?;
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths.drain(..));
    Ok(Arc::new(LargeListArray::try_new(item, offsets, Arc::new(items), None)?))
}

/// `oid`, `name` and `index`.
#[derive(Default)]
pub struct ObjectColumns([Words; 3]);

impl ObjectColumns {
    pub fn append(&mut self, batch: &Batch, positions: impl Iterator<Item = usize> + Clone) {
        let Batch { objects, heap, .. } = batch;
        for (column, spans) in
            self.0.iter_mut().zip([&objects.oids, &objects.names, &objects.indexes])
        {
            column.gather(spans.len(), |object| text(heap, spans[object]), positions.clone());
        }
    }

    pub fn finish(&mut self) -> Result<[(&'static str, ArrayRef); 3], ArrowError> {
        let [oids, names, indexes] = self.0.each_mut().map(|words| words.finish_text(Empty::Null));
        Ok([("oid", oids?), ("name", names?), ("index", indexes?)])
    }
}

#[derive(Default)]
pub struct VarbindColumn {
    lengths: Vec<usize>,
    objects: ObjectColumns,
    values: ValueColumns,
    displays: Words,
    raws: Words,
}

impl VarbindColumn {
    pub fn append(&mut self, batch: &Batch, rows: &[usize]) {
        let Batch { varbinds, heap, .. } = batch;
        let mut positions = Vec::with_capacity(varbinds.objects.len());
        for part in rows.iter().map(|&row| part(&varbinds.ends, row)) {
            self.lengths.push(part.len());
            positions.extend(part);
        }
        self.objects.append(batch, positions.iter().map(|&at| varbinds.objects[at] as usize));
        self.values.append((&varbinds.values, heap), &positions, |_| true);
        for at in positions {
            self.displays.push(text(heap, varbinds.displays[at]));
            self.raws.push(heap.bytes(varbinds.raws[at]).unwrap_or_default());
        }
    }

    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let ([oid, name, index], [type_name, value]) =
            (self.objects.finish()?, self.values.finish()?);
        let display = ("display", self.displays.finish_text(Empty::Null)?);
        let raw = ("raw", self.raws.finish_bytes(Empty::Null)?);
        list(&mut self.lengths, &[oid, name, index, type_name, value, display, raw])
    }
}

#[derive(Default)]
pub struct FieldColumn {
    /// How many each row has.
    pub lengths: Vec<usize>,
    names: Words,
    values: ValueColumns,
}

impl FieldColumn {
    pub fn append(&mut self, Batch { fields, heap, .. }: &Batch, positions: &[usize]) {
        positions.iter().for_each(|&at| self.names.push(text(heap, fields.names[at])));
        self.values.append((&fields.values, heap), positions, |_| true);
    }

    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let [type_name, value] = self.values.finish()?;
        list(&mut self.lengths, &[("name", self.names.finish_text(Empty::Null)?), type_name, value])
    }
}
