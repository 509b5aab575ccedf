//! What the built-in modules share.

use std::borrow::Cow;

use trapline_sdk::{Kind, Number, Record, Value};

pub mod copy;
mod identifier;
pub mod otlp;
pub mod protobuf;
mod samples;
mod suggestion;
mod tags;

pub use identifier::{identifier, is_value_name};
pub use samples::{LabelSyntax, Sample, Samples};
pub use suggestion::{nearest, unknown_name};
pub use tags::{TagSets, TagSyntax};

/// Whether its filter failed, so that it holds what was read and not what the filter makes of that.
#[inline]
pub fn is_unfiltered(record: Record) -> bool {
    record.fields().len() > 0 && record.field("unfiltered") == Some(Value::Boolean(true))
}

/// The name of a record's measurement or metric, and whether it comes from a MIB.
pub fn series_name(record: Record<'_>) -> (Cow<'_, str>, bool) {
    let (mut name, is_named) = match (record.kind(), record.name()) {
        (Kind::Value, Some(name)) => (identifier(name, "snmp_"), true),
        (Kind::Value, None) => ("snmp_value".into(), false),
        (Kind::Unreachable, _) => ("snmp_unreachable".into(), false),
        // A trap is an event, whose own fields say that it is unfiltered.
        (Kind::Trap, _) => return ("snmp_trap".into(), false),
        (Kind::Alarm, _) => return ("trapline_alarm".into(), false),
        _ => return ("trapline_alert".into(), false),
    };
    // A tag would not do: a query that does not know of it would take both series.
    if is_unfiltered(record) {
        name += "_unfiltered";
    }
    (name, is_named)
}

/// An ASCII control character becomes its picture, such as ␊.
pub fn push_visible(c: char, out: &mut Vec<u8>) {
    let visible = match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or_default(),
        '\x7f' => '␡',
        _ => c,
    };
    out.extend_from_slice(visible.encode_utf8(&mut [0; 4]).as_bytes());
}

/// The value as a number, unless it is none, NaN or infinite.
#[inline]
pub fn finite(value: Value) -> Option<Number> {
    value.number().filter(|number| !matches!(number, Number::Float(n) if n.is_infinite()))
}

/// With every digit. It must be finite.
#[inline]
pub fn push_number(number: Number, out: &mut Vec<u8>) {
    match number {
        Number::Signed(n) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        Number::Unsigned(n) => out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes()),
        Number::Float(n) => serde_json::to_writer(out, &n).expect("a vector takes any write"),
    }
}

/// As the SDK displays it.
pub fn text_of(value: Value<'_>) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}
