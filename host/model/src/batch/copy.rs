//! Copies rows into a new batch, with only the names and labels that they use.

use super::{Batch, Kind, Record, Row};
use crate::Value;

const NOT_COPIED: u32 = u32::MAX;

/// How a copy differs from its row.
#[derive(Clone, Copy, Default)]
pub struct Edit<'a> {
    pub flags: Option<u8>,
    /// A new value has no `display` and no `unit`, since those told of the old one.
    pub value: Option<Value<'a>>,
    /// A position among the objects of the new batch.
    pub object: Option<u32>,
    /// These take the place of fields of the same name.
    pub fields: &'a [(&'a str, Value<'a>)],
    pub without_varbinds: bool,
}

pub struct Copier<'a> {
    source: &'a Batch,
    target: Batch,
    /// The positions of the source's in the target.
    subjects: Vec<u32>,
    objects: Vec<u32>,
    /// The target began with the source's heap, so a span means the same in both.
    shares_heap: bool,
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Batch) -> Self {
        Self {
            source,
            target: Batch {
                filter: source.filter.clone(),
                ..Batch::new(source.monitor.clone(), source.priority)
            },
            subjects: vec![NOT_COPIED; source.subjects.agents.len()],
            objects: vec![NOT_COPIED; source.objects.oids.len()],
            shares_heap: false,
        }
    }

    /// For about so many rows. If those are most of them, all names and labels are copied in one
    /// piece. That is not done beside values that are text, since one that is left out may be secret.
    pub fn for_rows(source: &'a Batch, rows: usize) -> Self {
        let mut copier = Self::new(source);
        copier.target.reserve(rows);
        let has_only_numbers = source.varbinds.objects.is_empty() && source.values.are_numbers();
        if rows * 2 >= source.len() && has_only_numbers && source.heap.bytes.is_empty() {
            let Batch { subjects, objects, heap, .. } = &mut copier.target;
            (*subjects, *objects) = (source.subjects.clone(), source.objects.clone());
            (*heap, copier.shares_heap) = (source.heap.clone(), true);
            for positions in [&mut copier.subjects, &mut copier.objects] {
                positions.iter_mut().zip(0..).for_each(|(position, same)| *position = same);
            }
        }
        copier
    }

    /// The new batch, to add other rows or varbinds to.
    pub fn target(&mut self) -> &mut Batch {
        &mut self.target
    }

    /// `record` is one of the source's. A recovery becomes a value.
    #[inline]
    pub fn copy(&mut self, record: Record<'a>, edit: Edit<'_>) {
        let subject = &mut self.subjects[self.source.row_subjects[record.row()] as usize];
        if *subject == NOT_COPIED {
            *subject = self.target.add_subject(record.agent(), record.labels());
        }
        let row = Row {
            time: record.time(),
            kind: Some(record.kind()).filter(|&kind| kind != Kind::Recovery).unwrap_or(Kind::Value),
            flags: edit.flags.unwrap_or(record.flags()),
            subject: *subject,
            object: edit
                .object
                .unwrap_or_else(|| self.object(self.source.row_objects[record.row()])),
            value: edit.value.unwrap_or_else(|| record.value()),
            display: if edit.value.is_some() || self.shares_heap { "" } else { record.display() },
        };
        self.target.push(row);
        if let Some(display) = self.target.displays.last_mut().filter(|_| self.shares_heap) {
            *display = if edit.value.is_some() { 0 } else { self.source.displays[record.row()] };
        }
        if record.has_fields_or_varbinds() || !edit.fields.is_empty() {
            self.copy_rest(record, edit);
        }
    }

    fn copy_rest(&mut self, record: Record<'a>, edit: Edit<'_>) {
        let kept = record.fields().filter(|&(name, _)| {
            edit.fields.iter().all(|&(new, _)| new != name)
                && !(edit.value.is_some() && name == "unit")
        });
        for (name, value) in kept {
            self.target.add_field(name, value);
        }
        for &(name, value) in edit.fields {
            self.target.add_field(name, value);
        }
        for varbind in record.varbinds().filter(|_| !edit.without_varbinds) {
            let object = self.object(varbind.object);
            self.target.add_varbind(object, varbind.value, varbind.display, varbind.raw);
        }
    }

    #[inline]
    fn object(&mut self, position: u32) -> u32 {
        match self.objects[position as usize] {
            NOT_COPIED => self.copy_object(position as usize),
            known => known,
        }
    }

    fn copy_object(&mut self, at: usize) -> u32 {
        let Batch { objects, heap, .. } = self.source;
        let [oid, name, index] = [objects.oids[at], objects.names[at], objects.indexes[at]]
            .map(|span| heap.text(span).unwrap_or_default());
        self.objects[at] = self.target.add_object(oid, name, index);
        self.objects[at]
    }

    pub fn finish(self) -> Batch {
        self.target
    }
}

impl Batch {
    /// A new batch of the rows that `keep` accepts.
    pub fn select(&self, mut keep: impl FnMut(Record<'_>) -> bool) -> Batch {
        let mut copier = Copier::new(self);
        for record in self.records().filter(|&record| keep(record)) {
            copier.copy(record, Edit::default());
        }
        copier.finish()
    }

    /// A copy in which each row has this field. A recovery, which is only for filters, is left out.
    pub fn with_field(&self, name: &str, value: Value<'_>) -> Batch {
        let mut copier = Copier::new(self);
        for record in self.records().filter(|record| record.kind() != Kind::Recovery) {
            copier.copy(record, Edit { fields: &[(name, value)], ..Edit::default() });
        }
        copier.finish()
    }

    /// The rows as they go on when their filter cannot judge them.
    pub fn unfiltered(&self) -> Batch {
        self.with_field("unfiltered", Value::Boolean(true))
    }
}

impl Record<'_> {
    /// A batch of this row alone, with these fields added.
    pub fn to_batch(self, fields: &[(&str, Value<'_>)]) -> Batch {
        let mut copier = Copier::new(self.batch);
        copier.copy(self, Edit { fields, ..Edit::default() });
        copier.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_traps() -> Batch {
        let mut batch = Batch::new("links".into(), 5);
        for (agent, port) in [("sw1", 3), ("sw2", 4)] {
            let subject = batch.add_subject(agent, [("role", agent)]);
            let object = batch.add_object("1.3.6.1.6.3.1.1.5.3", "linkDown", "");
            batch.push(Row { time: port, kind: Kind::Trap, subject, object, ..Row::default() });
            batch.add_field("source", Value::String(agent));
            batch.add_field("uptime", Value::TimeTicks(7));
            let column = batch.add_object(&format!("1.3.6.1.2.1.2.2.1.1.{port}"), "ifIndex", "");
            batch.add_varbind(column, Value::Integer(port), "port", b"\xff");
        }
        batch
    }

    #[test]
    fn a_selection_holds_its_own_names_and_no_others() {
        let selected = two_traps().select(|record| record.agent() == "sw2");
        let record = selected.record(0).unwrap();
        assert_eq!((selected.len(), record.time(), record.name()), (1, 4, "linkDown"));
        assert_eq!(record.labels().collect::<Vec<_>>(), [("role", "sw2")]);
        assert_eq!(record.field("source"), Some(Value::String("sw2")));
        let varbinds: Vec<_> =
            record.varbinds().map(|v| (v.oid, v.value, v.display, v.raw)).collect();
        assert_eq!(varbinds, [("1.3.6.1.2.1.2.2.1.1.4", Value::Integer(4), "port", &b"\xff"[..])]);
        assert!(!selected.heap.text.contains("sw1"));
    }

    #[test]
    fn a_new_field_replaces_its_namesake() {
        let source = two_traps();
        let mut copier = Copier::new(&source);
        let fields = [("uptime", Value::TimeTicks(9))];
        copier.copy(
            source.record(0).unwrap(),
            Edit { fields: &fields, without_varbinds: true, ..Edit::default() },
        );
        let copy = copier.finish();
        let record = copy.record(0).unwrap();
        assert_eq!(
            record.fields().collect::<Vec<_>>(),
            [("source", Value::String("sw1")), fields[0]]
        );
        assert_eq!(record.varbinds().count(), 0);
    }

    fn port_states(last: Value<'_>) -> Batch {
        let mut batch = Batch::default();
        for (port, value) in [("1", Value::Integer(1)), ("2", Value::Integer(2)), ("3", last)] {
            let subject = batch.add_subject("sw1", [("port", port)]);
            let object = batch.add_object(&format!("1.3.{port}"), "state", port);
            batch.push(Row { subject, object, value, display: port, ..Row::default() });
            batch.add_field("unit", Value::String("1"));
        }
        batch
    }

    fn first_two(mut copier: Copier<'_>) -> Batch {
        let edits = [Edit::default(), Edit { value: Some(Value::Float(0.5)), ..Edit::default() }];
        copier.source.records().zip(edits).for_each(|(record, edit)| copier.copy(record, edit));
        copier.finish()
    }

    #[test]
    fn most_rows_are_copied_in_one_piece_to_the_same_records() {
        let source = port_states(Value::Integer(3));
        let [quick, plain] = [Copier::for_rows(&source, 2), Copier::new(&source)].map(first_two);
        assert_eq!((quick.subjects.agents.len(), plain.subjects.agents.len()), (3, 2));
        assert_eq!(quick.select(|_| true), plain);
    }

    #[test]
    fn a_text_that_is_left_out_is_nowhere_in_the_copy() {
        let source = port_states(Value::String("secret"));
        assert!(!first_two(Copier::for_rows(&source, 2)).heap.text.contains("secret"));
    }
}
