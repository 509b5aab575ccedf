//! The column `labels`: a dictionary of maps, so that a row costs one number however many it has.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{MapBuilder, MapFieldNames, StringBuilder};
use arrow_schema::ArrowError;
use trapline_model::Batch;

use super::spans::{part, text};
use crate::words::{Empty, Words};

/// Follows each key and each value in an entry of the table. UTF-8 never has this byte.
const END: u8 = 0xff;

#[derive(Default)]
pub struct LabelColumn(Words);

impl LabelColumn {
    pub fn append(&mut self, Batch { subjects, row_subjects, heap, .. }: &Batch, rows: &[usize]) {
        let entry = |subject| {
            let mut entry = Vec::new();
            for at in part(&subjects.label_ends, subject) {
                for span in [subjects.label_keys[at], subjects.label_values[at]] {
                    entry.extend_from_slice(text(heap, span));
                    entry.push(END);
                }
            }
            entry
        };
        let positions = rows.iter().map(|&row| row_subjects[row] as usize);
        self.0.gather(subjects.agents.len(), entry, positions);
    }

    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let names =
            MapFieldNames { entry: "entries".into(), key: "key".into(), value: "value".into() };
        let mut maps = MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new());
        for entry in self.0.table.entries() {
            let mut texts = entry.split(|&byte| byte == END).map(String::from_utf8_lossy);
            while let (Some(key), Some(value)) = (texts.next(), texts.next()) {
                maps.keys().append_value(key);
                maps.values().append_value(value);
            }
            maps.append(true)?;
        }
        self.0.finish(Arc::new(maps.finish()), Empty::Null)
    }
}
