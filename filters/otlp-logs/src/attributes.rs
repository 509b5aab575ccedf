//! A log record's attributes: flat, and each key once.

use std::collections::BTreeSet;

use trapline_common::otlp::{KEY, STRING_VALUE, VALUE};
use trapline_common::{protobuf, text_of};
use trapline_sdk::{Id, Kind, Record, Value};

// The other fields of `AnyValue`.
const BOOL_VALUE: u8 = 2;
const INT_VALUE: u8 = 3;
const DOUBLE_VALUE: u8 = 4;

pub fn write(field: u8, record: Record, id: Id, out: &mut Vec<u8>) {
    let mut add = |key: &str, value: Option<Value>| {
        let Some(value) = value else { return };
        protobuf::nested(field, out, |out| {
            protobuf::bytes(KEY, key.as_bytes(), out);
            any_value(VALUE, value, out);
        });
    };
    let value = (record.kind() == Kind::Value).then(|| record.value());
    for (key, text) in [
        ("log.record.uid", Some(&*id.to_string())),
        ("kind", Some(record.kind().name())),
        ("monitor", record.monitor()),
        ("agent", record.agent()),
        ("oid", record.oid()),
        ("name", record.name()),
        ("index", record.index()),
        ("type", value.map(Value::type_name)),
        ("display", record.display()),
        ("filter", record.filter()),
    ] {
        add(key, text.map(Value::from));
    }
    add("value", value);
    add("had_previous", record.had_previous().map(Value::from));
    for (name, value) in record.fields() {
        // That is the body.
        if name != "message" || value.as_str().is_none() {
            add(name, Some(value));
        }
    }
    for (key, value) in record.labels() {
        add(&format!("labels.{key}"), Some(value.into()));
    }
    let mut taken = BTreeSet::new();
    for (position, varbind) in (1..).zip(record.varbinds()) {
        // Keys with an OID or an index in them would have no bound. One with `_` might be taken.
        let name = varbind.name().filter(|name| !name.contains('_') && taken.insert(*name));
        let key =
            name.map_or_else(|| format!("varbinds.{position}"), |name| format!("varbinds.{name}"));
        add(&key, Some(varbind.value()));
        for (ending, value) in [
            ("display", varbind.display().map(Value::from)),
            ("index", name.and(varbind.index()).map(Value::from)),
            ("oid", name.is_none().then(|| varbind.oid().into())),
            ("raw", varbind.raw().map(Value::Bytes)),
        ] {
            if value.is_some() {
                add(&format!("{key}_{ending}"), value);
            }
        }
    }
}

/// Bytes are hex, and an integer that does not fit is text, with every digit.
pub fn any_value(field: u8, value: Value, out: &mut Vec<u8>) {
    let integer = value.number().and_then(|number| i64::try_from(number.as_i128()?).ok());
    protobuf::nested(field, out, |out| match (value, integer) {
        (Value::Null, _) => {}
        (Value::Boolean(flag), _) => protobuf::number(BOOL_VALUE, flag.into(), out),
        (Value::Float(n), _) => protobuf::fixed64(DOUBLE_VALUE, n.to_bits(), out),
        (_, Some(n)) => protobuf::number(INT_VALUE, n.cast_unsigned(), out),
        _ => protobuf::bytes(STRING_VALUE, text_of(value).as_bytes(), out),
    });
}
