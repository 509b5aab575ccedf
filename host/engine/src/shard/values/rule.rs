//! What a `read` rule makes of a decoded value.

use std::fmt::Write;

use trapline_config::{Mapped, ReadAs, ReadRule};
use trapline_model::Value;

use super::objects::Object;
use super::reading::Reading;
use super::times::parse_time;

/// Holds the text that a rule gives.
#[derive(Default)]
pub struct Scratch {
    extracted: String,
    spelled: String,
    display: String,
}

/// Whether the MIB's words for a value no longer fit the result.
pub fn changes_meaning(rule: &ReadRule) -> bool {
    rule.is_scaled()
        || !rule.map.is_empty()
        || rule.extract.is_some()
        || rule.display_hint.is_some()
        || rule.time_format.is_some()
        || rule.read_as.is_some_and(|form| !form.keeps_display())
}

/// Whether the record of a number is as it would be with no rule, but for its name.
pub fn only_names(rule: &ReadRule) -> bool {
    !changes_meaning(rule)
        && rule.read_as != Some(ReadAs::Unsigned)
        && rule.missing.is_empty()
        && rule.enumeration.is_empty()
        && rule.unit.is_none()
}

pub fn follow<'a>(
    sent: Reading<'a>,
    rule: &'a ReadRule,
    object: &Object,
    Scratch { extracted, spelled, display }: &'a mut Scratch,
) -> Reading<'a> {
    let mut is_missing = |value: Value<'_>| {
        !rule.missing.is_empty() && {
            let text = spell(value, spelled);
            rule.missing.iter().any(|missing| **missing == *text)
        }
    };
    let mut value = if is_missing(sent.value) { Value::Null } else { sent.value };
    value = convert(extract(value, rule, extracted), rule);
    if is_missing(value) {
        value = Value::Null;
    }
    if !rule.map.is_empty() && value != Value::Null {
        let words = word_for(value, rule).or(Some(sent.display).filter(|name| !name.is_empty()));
        let words = words.unwrap_or_else(|| object.display(value, display));
        value = map(&rule.map, [spell(value, spelled), words, "*"]);
    }
    let is_counter = matches!(value, Value::Counter32(_) | Value::Counter64(_));
    if rule.is_scaled() {
        value = scale(value, rule);
    }
    let own_words = Some(sent.display).filter(|_| value == sent.value && !changes_meaning(rule));
    Reading {
        value,
        display: word_for(value, rule).or(own_words).unwrap_or_default(),
        raw: if changes_meaning(rule) && value != sent.value { &[] } else { sent.raw },
        oddity: sent.oddity,
        is_counter: is_counter && rule.is_scaled() && rule.scale.0 > 0.0,
    }
}

fn spell<'a>(value: Value<'_>, text: &'a mut String) -> &'a str {
    text.clear();
    let _ = write!(text, "{value}");
    text.trim()
}

/// In pairs that are sorted by key.
pub fn find<'a, T>(pairs: &'a [(Box<str>, T)], key: &str) -> Option<&'a T> {
    pairs.binary_search_by(|(known, _)| (**known).cmp(key)).ok().map(|at| &pairs[at].1)
}

/// By the rule's `enum`.
pub fn word_for<'a>(value: Value<'_>, rule: &'a ReadRule) -> Option<&'a str> {
    if rule.enumeration.is_empty() {
        return None;
    }
    let found = match value {
        Value::Integer(number) => find(&rule.enumeration, itoa::Buffer::new().format(number)),
        _ => find(&rule.enumeration, value.to_string().trim()),
    };
    found.map(|word| &**word)
}

fn extract<'a>(value: Value<'a>, rule: &ReadRule, out: &'a mut String) -> Value<'a> {
    let Some(pattern) = rule.extract.as_ref().filter(|_| value != Value::Null) else {
        return value;
    };
    let text = value.to_string();
    let others = rule.or_extract.iter().map(|other| (&other.pattern, &other.replace));
    let wants_number = rule.number || rule.read_as == Some(ReadAs::Number);
    for (pattern, replace) in [(pattern, &rule.replace)].into_iter().chain(others) {
        let Some(found) = pattern.0.captures(&text) else { continue };
        out.clear();
        match replace {
            Some(template) => found.expand(template, out),
            None => {
                let group = found.iter().skip(1).flatten().next().or_else(|| found.get(0));
                out.push_str(group.map_or("", |group| group.as_str()));
            }
        }
        if !wants_number || convert(Value::String(out), rule).as_f64().is_some() {
            return Value::String(out);
        }
    }
    Value::Null
}

/// By `as`, `time-format` and `number`.
fn convert<'a>(value: Value<'a>, rule: &ReadRule) -> Value<'a> {
    match (read_as(value, rule.read_as), &rule.time_format) {
        (Value::String(text), Some(format)) => {
            parse_time(text, format).map_or(Value::Null, Value::Integer)
        }
        (Value::String(text), None) if rule.number => {
            let mut words = rule.enumeration.iter();
            let known = words.find(|(_, word)| word.eq_ignore_ascii_case(text.trim()));
            let digits = known.map_or(text, |(number, _)| &**number).trim();
            let float = || digits.parse().ok().filter(|number: &f64| number.is_finite());
            let number =
                digits.parse().ok().map(Value::Integer).or_else(|| float().map(Value::Float));
            number.unwrap_or(Value::String(text))
        }
        (value, _) => value,
    }
}

fn read_as(value: Value<'_>, read_as: Option<ReadAs>) -> Value<'_> {
    match (read_as, value) {
        (Some(ReadAs::Number), Value::String(text)) => {
            let is_text =
                !text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\r' | '\n'));
            first_number(text).filter(|_| is_text).map_or(Value::Null, Value::Float)
        }
        (Some(ReadAs::Number), Value::Bytes(_)) => Value::Null,
        (Some(ReadAs::BigEndian), Value::Bytes(bytes)) => integer_of(bytes.iter()),
        (Some(ReadAs::LittleEndian), Value::Bytes(bytes)) => integer_of(bytes.iter().rev()),
        (Some(ReadAs::Unsigned), Value::Integer(number @ -0x8000_0000..0)) => {
            Value::Integer(number + (1 << 32))
        }
        _ => value,
    }
}

/// The first of the keys that it has, as written or else in another letter case.
fn map<'a>(map: &'a [(Box<str>, Mapped)], keys: [&str; 3]) -> Value<'a> {
    let in_any_case = |key: &str| {
        map.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, mapped)| mapped)
    };
    let mut keys = keys.into_iter().enumerate().filter(|&(at, key)| at == 0 || !key.is_empty());
    match keys.find_map(|(_, key)| find(map, key).or_else(|| in_any_case(key))) {
        Some(Mapped::Number(number)) if number.0 == f64::from(number.0 as i32) => {
            Value::Integer(number.0 as i64)
        }
        Some(Mapped::Number(number)) => Value::Float(number.0),
        Some(Mapped::Text(text)) => Value::String(text),
        None => Value::Null,
    }
}

/// Text counts if it spells one number and nothing else.
fn scale(value: Value<'_>, rule: &ReadRule) -> Value<'static> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_f64(),
    };
    // Three tenths are 0.3 by division, and 0.30000000000000004 by multiplication.
    let (scale, divisor) = (rule.scale.0, rule.scale.0.recip().round());
    let scaled = |n: f64| if divisor.recip() == scale { n / divisor } else { n * scale };
    let result = number.map(|number| scaled(number) + rule.offset.0);
    result.filter(|number| number.is_finite()).map_or(Value::Null, Value::Float)
}

/// Takes the highest octet first. None at all, or more than 64 bits, are no reading.
fn integer_of<'a>(mut octets: impl ExactSizeIterator<Item = &'a u8>) -> Value<'static> {
    let is_empty = octets.len() == 0;
    let number =
        octets.try_fold(0u64, |sum, &octet| Some(sum.checked_mul(256)? + u64::from(octet)));
    let value = |number: u64| number.try_into().map_or(Value::Counter64(number), Value::Integer);
    number.filter(|_| !is_empty).map_or(Value::Null, value)
}

/// "1,234" could be either of two numbers, and so is none.
fn first_number(text: &str) -> Option<f64> {
    let digit = text.find(|c: char| c.is_ascii_digit())?;
    let unsigned = text[..digit].strip_suffix('.').unwrap_or(&text[..digit]);
    let rest = &text[unsigned.strip_suffix('-').unwrap_or(unsigned).len()..];
    let end =
        rest.find(|c: char| !c.is_ascii_digit() && !"+-.,eE".contains(c)).unwrap_or(rest.len());
    let run = rest[..end].trim_end_matches(|c: char| !c.is_ascii_digit());
    let ambiguous = run.split_once(',').is_some_and(|(whole, fraction)| {
        fraction.len() == 3 && whole.trim_start_matches('-') != "0"
    });
    run.replacen(',', ".", 1).parse().ok().filter(|number: &f64| !ambiguous && number.is_finite())
}

#[test]
fn a_number_is_found_in_text_or_is_missing() {
    let numbers = [
        ("0.48 A", 0.48),
        ("14.000000", 14.0),
        ("T: -3.5C", -3.5),
        ("0,480 A", 0.48),
        ("1,5V", 1.5),
        ("-.5", -0.5),
        ("1e3 W.", 1e3),
        ("7.", 7.0),
    ];
    for (text, number) in numbers {
        assert_eq!(first_number(text), Some(number), "{text}");
    }
    for text in ["", "N/A", "1,234 W", "1.2.3", "1e999", "-"] {
        assert_eq!(first_number(text), None, "{text}");
    }
}
