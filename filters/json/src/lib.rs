//! Writes each record as one line of JSON.

use trapline_sdk::{FormatError, Formatter, Framing, Id, Kind, NoParams, Record, Value, Varbind};

use crate::cursor::{Cursor, write_on};
use crate::pieces::{Piece, Pieces};
use crate::time::Clock;

mod cursor;
mod number;
mod pieces;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod value;

#[derive(Default)]
struct Json {
    /// Where the record at hand is put together.
    line: Vec<u8>,
    parts: Parts,
}

/// What many records of a batch share is rendered once, and then copied.
#[derive(Default)]
struct Parts {
    clock: Clock,
    monitor: Piece,
    filter: Piece,
    /// The id but for its last two digits, and the number in that; none before a batch's first row.
    id_start: Piece,
    hundreds: Option<u64>,
    /// By the key of the subject: the monitor with the agent, and the labels.
    origins: Pieces,
    labels: Pieces,
    /// By the key of the object.
    objects: Pieces,
}

/// The fields of a trap that have a place of their own among the keys.
const SOURCE: &str = "source";
const UPTIME: &str = "uptime";

impl Formatter for Json {
    const NAME: &str = "json";
    const ABOUT: &str = "Writes each record as one line of JSON.";
    type Params = NoParams;

    fn new(_: NoParams) -> Result<Self, String> {
        Ok(Self::default())
    }

    fn framing(&self) -> Framing {
        Framing::new("application/x-ndjson")
    }

    fn start_batch(&mut self) {
        let Parts { origins, labels, objects, hundreds, .. } = &mut self.parts;
        [origins, labels, objects].into_iter().for_each(Pieces::clear);
        *hundreds = None;
    }

    #[inline(always)]
    fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let Self { line, parts } = self;
        parts.clock.set(record.time()).ok_or("the time is not in the years 0 to 9999")?;
        if parts.hundreds != Some(id.number / 100) {
            parts.start_hundred(record, id);
        }
        let length = write_on(line, 0, |cursor| parts.record(record, id, cursor));
        out.extend_from_slice(&line[..length]);
        Ok(())
    }
}

impl Parts {
    #[inline(never)]
    fn start_hundred(&mut self, record: Record, id: Id) {
        let hundreds = id.number / 100;
        if self.hundreds.replace(hundreds).is_none() {
            self.monitor.render(|cursor| cursor.member(br#","monitor":"#, record.monitor()));
            self.filter.render(|cursor| cursor.member(br#","filter":"#, record.filter()));
        }
        self.id_start.render(|cursor| {
            cursor.member(br#","id":"#, Some(id.prefix));
            // The string goes on.
            cursor.amend(cursor.at - 1, b'-');
            if hundreds > 0 {
                cursor.unsigned(hundreds);
            }
        });
    }

    #[inline(always)]
    fn record(&mut self, record: Record, id: Id, cursor: &mut Cursor) {
        cursor.put(br#"{"time":""#);
        self.clock.write(cursor);
        if record.kind() == Kind::Value && record.fields().len() == 0 {
            cursor.put(br#"Z","kind":"value""#);
            self.origin(record, cursor);
            self.object(record, cursor);
            cursor.typed_value(record.value(), record.display());
            self.verdict(record, cursor);
        } else {
            cursor.aside(|cursor| self.any_kind(record, cursor));
        }
        self.labels.write::<64>(record.subject_key(), cursor, move |cursor| labels(record, cursor));
        self.id_start.write::<32>(cursor);
        cursor.two_digits((id.number % 100) as u32, id.number >= 100);
        cursor.put(b"\"}\n");
    }

    /// All from the kind to the fields.
    #[inline(always)]
    fn any_kind(&mut self, record: Record, cursor: &mut Cursor) {
        let (mut source, mut uptime, mut message, mut has_others) = (None, None, None, false);
        for (name, value) in record.fields() {
            match name {
                SOURCE => source = source.or(Some(value)),
                UPTIME => uptime = uptime.or(Some(value)),
                "message" if message.is_none() => message = Some(value),
                _ => has_others = true,
            }
        }
        let kind = record.kind();
        match kind {
            Kind::Value => cursor.put(br#"Z","kind":"value""#),
            Kind::Trap => cursor.put(br#"Z","kind":"trap""#),
            Kind::Unreachable => cursor.put(br#"Z","kind":"unreachable""#),
            Kind::Alarm => cursor.put(br#"Z","kind":"alarm""#),
            _ => cursor.put(br#"Z","kind":"alert""#),
        }
        self.origin(record, cursor);
        field(br#","source":"#, source, cursor);
        self.object(record, cursor);
        field(br#","uptime":"#, uptime, cursor);
        match kind {
            Kind::Value => cursor.typed_value(record.value(), record.display()),
            Kind::Trap => self.varbinds(record, cursor),
            _ => {}
        }
        self.verdict(record, cursor);
        if has_others {
            cursor.aside(move |cursor| other_fields(record, cursor));
        } else {
            field(br#","message":"#, message, cursor);
        }
    }

    #[inline(always)]
    fn origin(&mut self, record: Record, cursor: &mut Cursor) {
        let monitor = &self.monitor;
        self.origins.write::<64>(record.subject_key(), cursor, move |cursor| {
            monitor.write::<48>(cursor);
            cursor.member(br#","agent":"#, record.agent());
        });
    }

    #[inline(always)]
    fn object(&mut self, record: Record, cursor: &mut Cursor) {
        self.objects.write::<96>(record.object_key(), cursor, move |cursor| {
            object(record.oid(), record.name(), record.index(), cursor);
        });
    }

    /// What a filter has said of the record.
    #[inline(always)]
    fn verdict(&mut self, record: Record, cursor: &mut Cursor) {
        if record.filter().is_some() {
            self.filter.write::<32>(cursor);
        }
        match record.had_previous() {
            Some(true) => cursor.put(br#","had_previous":true"#),
            Some(false) => cursor.put(br#","had_previous":false"#),
            None => {}
        }
    }

    #[inline(always)]
    fn varbinds(&mut self, record: Record, cursor: &mut Cursor) {
        cursor.put(br#","varbinds":["#);
        for (at, varbind) in record.varbinds().enumerate() {
            cursor.part(b",", usize::from(at > 0));
            self.varbind(varbind, cursor);
        }
        cursor.put(b"]");
    }

    #[inline(always)]
    fn varbind(&mut self, varbind: Varbind, cursor: &mut Cursor) {
        let start = cursor.at;
        self.objects.write::<96>(varbind.object_key(), cursor, move |cursor| {
            let oid = Some(varbind.oid()).filter(|oid| !oid.is_empty());
            object(oid, varbind.name(), varbind.index(), cursor);
        });
        cursor.typed_value(varbind.value(), varbind.display());
        field(br#","raw":"#, varbind.raw().map(Value::Bytes), cursor);
        // Every member begins with a comma.
        cursor.amend(start, b'{');
        cursor.put(b"}");
    }
}

fn object(oid: Option<&str>, name: Option<&str>, index: Option<&str>, cursor: &mut Cursor) {
    cursor.member(br#","oid":"#, oid);
    cursor.member(br#","name":"#, name);
    cursor.member(br#","index":"#, index);
}

#[inline(always)]
fn field<const N: usize>(key: &[u8; N], value: Option<Value>, cursor: &mut Cursor) {
    if let Some(value) = value {
        cursor.put(key);
        match value {
            Value::String(text) => cursor.string(text),
            _ => cursor.aside(move |cursor| cursor.value(value)),
        }
    }
}

fn other_fields(record: Record, cursor: &mut Cursor) {
    for (name, value) in record.fields().filter(|(name, _)| !matches!(*name, SOURCE | UPTIME)) {
        cursor.member(b",", Some(name));
        field(b":", Some(value), cursor);
    }
}

#[inline(always)]
fn labels(record: Record, cursor: &mut Cursor) {
    let labels = record.labels();
    if labels.len() == 0 {
        return;
    }
    cursor.put(br#","labels":"#);
    let start = cursor.at;
    for (key, text) in labels {
        cursor.member(b",", Some(key));
        cursor.member(b":", Some(text));
    }
    cursor.amend(start, b'{');
    cursor.put(b"}");
}

trapline_sdk::export_formatter!(Json);
