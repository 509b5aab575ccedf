//! The structured data: one element for the record, one for its labels, one for its varbinds.

use trapline_common::text_of;
use trapline_sdk::{Id, Kind, Record, Value};

use crate::text::{push_char, push_name};

const LONGEST_NAME: usize = 32;
const TRUNCATED: &[u8] = b" truncated=\"true\"";

/// A parameter that would take `out` past `end` is left out, and the first element says so.
pub fn write(record: Record, id: Id, enterprise: u32, end: usize, out: &mut Vec<u8>) {
    let end = end.saturating_sub(TRUNCATED.len() + 1);
    let mut data = Data { out, end, enterprise, opening: None, is_truncated: false };

    data.begin("record");
    data.add("id", &id.to_string());
    let own = [
        ("monitor", record.monitor()),
        ("filter", record.filter()),
        ("agent", record.agent()),
        ("oid", record.oid()),
        ("name", record.name()),
        ("index", record.index()),
    ];
    own.into_iter().for_each(|(name, value)| data.add_some(name, value));
    if record.kind() == Kind::Value {
        data.add("type", record.value().type_name());
        data.add_value("value", record.value());
        data.add_some("display", record.display());
    }
    let fields = record.fields().filter(|(name, _)| !matches!(*name, "message" | "identity"));
    fields.for_each(|(name, value)| data.add_value(name, value));
    let end_of_first = data.out.len();
    data.end();

    data.begin("labels");
    record.labels().for_each(|(key, value)| data.add(key, value));
    data.end();

    // Names and OIDs are often too long to be the name of a parameter.
    data.begin("varbinds");
    for (varbind, number) in record.varbinds().zip(1..) {
        data.add(&format!("oid{number}"), varbind.oid());
        data.add_some(&format!("name{number}"), varbind.name());
        data.add_value(&format!("value{number}"), varbind.value());
        data.add_some(&format!("display{number}"), varbind.display());
    }
    data.end();
    if data.is_truncated {
        out.splice(end_of_first..end_of_first, TRUNCATED.iter().copied());
    }
}

struct Data<'a> {
    out: &'a mut Vec<u8>,
    end: usize,
    enterprise: u32,
    /// The name of the present element, until it has a parameter.
    opening: Option<&'static str>,
    is_truncated: bool,
}

impl Data<'_> {
    fn begin(&mut self, element: &'static str) {
        self.opening = Some(element);
    }

    fn end(&mut self) {
        if self.opening.is_none() {
            self.out.push(b']');
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let (start, out) = (self.out.len(), &mut *self.out);
        if let Some(element) = self.opening {
            out.extend_from_slice(format!("[{element}@{}", self.enterprise).as_bytes());
        }
        out.push(b' ');
        push_name(name, LONGEST_NAME, |c| !matches!(c, '=' | ']' | '"'), out);
        out.extend_from_slice(b"=\"");
        for c in value.chars() {
            if matches!(c, '"' | '\\' | ']') {
                out.push(b'\\');
            }
            push_char(c, out);
        }
        out.push(b'"');
        if out.len() > self.end {
            out.truncate(start);
            self.is_truncated = true;
        } else {
            self.opening = None;
        }
    }

    fn add_some(&mut self, name: &str, value: Option<&str>) {
        value.into_iter().for_each(|value| self.add(name, value));
    }

    fn add_value(&mut self, name: &str, value: Value) {
        if value != Value::Null {
            self.add(name, &text_of(value));
        }
    }
}
