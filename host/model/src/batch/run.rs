//! Rows that are added to a batch together, a column at a time.

use super::{Batch, Kind, Span, Values};
use crate::Value;
use crate::time::Micros;

/// Values that share their flags, and have no fields, as those of one poll do.
#[derive(Default)]
pub struct Run(Vec<Entry>);

struct Entry {
    time: Micros,
    subject: u32,
    object: u32,
    code: u8,
    bits: u64,
    display: Span,
}

impl Run {
    /// Its text goes into `batch` at once, and so the run must be moved to that batch.
    #[inline(always)]
    pub fn push(
        &mut self,
        batch: &mut Batch,
        time: Micros,
        [subject, object]: [u32; 2],
        value: Value<'_>,
        display: &str,
    ) {
        let (code, bits) = Values::encode(value, &mut batch.heap);
        let display = batch.heap.add_text(display);
        self.0.push(Entry { time, subject, object, code, bits, display });
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `offset` is added to each time.
    pub fn move_to(&mut self, batch: &mut Batch, offset: Micros, flags: u8) {
        let (entries, rows) = (self.0.iter(), batch.len() + self.0.len());
        batch.times.extend(entries.clone().map(|entry| entry.time + offset));
        batch.kinds.resize(rows, Kind::Value as u8);
        batch.flags.resize(rows, flags);
        batch.row_subjects.extend(entries.clone().map(|entry| entry.subject));
        batch.row_objects.extend(entries.clone().map(|entry| entry.object));
        batch.values.types.extend(entries.clone().map(|entry| entry.code));
        batch.values.bits.extend(entries.clone().map(|entry| entry.bits));
        batch.displays.extend(entries.map(|entry| entry.display));
        batch.fields.ends.resize(rows, batch.fields.names.len() as u32);
        batch.varbinds.ends.resize(rows, batch.varbinds.objects.len() as u32);
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::Row;

    #[test]
    fn a_run_gives_the_batch_that_its_rows_would_one_by_one() {
        let mut together = Batch::default();
        let subject = together.add_subject("sw1", []);
        let object = together.add_object("1.3", "", "");
        together.push(Row { kind: Kind::Trap, ..Row::default() });
        together.add_field("source", Value::String("here"));
        together.add_varbind(object, Value::Null, "", &[]);
        let (mut singly, mut run) = (together.clone(), Run::default());
        for (time, value, display) in [(1, Value::Integer(1), "up"), (2, Value::String("eth0"), "")]
        {
            run.push(&mut together, time, [subject, object], value, display);
            singly.push(Row {
                time: time + 7,
                kind: Kind::Value,
                flags: 4,
                subject,
                object,
                value,
                display,
            });
        }
        run.move_to(&mut together, 7, 4);
        assert_eq!(together, singly);
        assert!(run.is_empty());
    }
}
