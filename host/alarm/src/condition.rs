//! The tests of `while`, `unless`, `raise` and `clear`.

use trapline_config::{Alarm, Trigger, ValueTest};
use trapline_model::batch::Record;
use trapline_model::message::below;
use trapline_model::{Value, same_bytes};

/// Whether a trap, whose OID the trigger covers, also has the varbind that it asks for.
pub fn fires(trigger: &Trigger, trap: Record<'_>) -> bool {
    trigger.test.name.is_none() || varbind_meets(&trigger.test, trap)
}

/// Of the polled values that an alarm looks at.
pub fn names_in(alarm: &Alarm) -> impl Iterator<Item = &str> {
    let watched = alarm.watch.iter().flat_map(|watch| [&watch.test.name, &watch.percent_of]);
    watched.chain(alarm.unless.iter().map(|one| &one.test.name)).flatten().map(|name| &**name)
}

/// `name` is a value's name, or an OID at or above its own.
#[inline]
pub fn is_named(record: Record<'_>, name: &str) -> bool {
    same_bytes(record.name().as_bytes(), name.as_bytes())
        || (is_oid(name) && below(record.oid(), name).is_some())
}

#[inline]
fn is_oid(name: &str) -> bool {
    name.starts_with(|char: char| char.is_ascii_digit())
}

/// For a value that [`is_named`] so.
pub(crate) fn index_of<'a>(record: Record<'a>, name: &str) -> &'a str {
    match record.name() {
        "" => below(record.oid(), name).unwrap_or_default(),
        _ => record.index(),
    }
}

pub(crate) fn varbind_meets(test: &ValueTest, trap: Record<'_>) -> bool {
    let name = test.name.as_deref().unwrap_or_default();
    let varbind = match is_oid(name) {
        true => trap.varbinds().find(|varbind| below(varbind.oid, name).is_some()),
        false => trap.varbind_named(name),
    };
    varbind.is_some_and(|varbind| meets(test, varbind.value, varbind.display, 0.0) == Some(true))
}

/// None for no reading. The thresholds are nearer to normal by `margin`.
pub(crate) fn meets(
    test: &ValueTest,
    value: Value<'_>,
    display: &str,
    margin: f64,
) -> Option<bool> {
    match value {
        Value::Null => None,
        _ if !test.is.is_empty() => Some(is_any(&test.is, value, display)),
        _ if !test.is_not.is_empty() => Some(!is_any(&test.is_not, value, display)),
        _ => number(value).map(|number| {
            test.above.is_some_and(|limit| number > limit - margin)
                || test.below.is_some_and(|limit| number < limit + margin)
        }),
    }
}

/// In any letter case.
pub(crate) fn is_any(words: &[Box<str>], value: Value<'_>, display: &str) -> bool {
    words.iter().any(|word| match value {
        _ if !display.is_empty() && word.eq_ignore_ascii_case(display) => true,
        Value::String(text) | Value::Ip(text) => word.eq_ignore_ascii_case(text.trim()),
        Value::Oid(text) => word.trim_start_matches('.') == text,
        Value::Bytes(_) | Value::Boolean(_) => word.eq_ignore_ascii_case(&value.to_string()),
        // Most are words, which take long to fail as numbers.
        _ if word.starts_with(char::is_alphabetic) => false,
        _ => word.parse().ok().is_some_and(|wanted| number(value) == Some(wanted)),
    })
}

pub(crate) fn number(value: Value<'_>) -> Option<f64> {
    let number = match value {
        Value::Integer(number) => number as f64,
        Value::Counter32(number)
        | Value::Counter64(number)
        | Value::Gauge32(number)
        | Value::TimeTicks(number) => number as f64,
        Value::Float(number) => number,
        Value::String(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    Some(number).filter(|number| number.is_finite())
}
