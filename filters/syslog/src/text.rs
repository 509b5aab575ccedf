//! The free text of a message, and the rules that keep any text on one line.

use trapline_common::{push_visible, text_of};
use trapline_sdk::{Kind, Record, Value};

use crate::{field, is_cleared};

/// Whatever some reader takes for the end of a line, or a terminal for a command, becomes visible.
pub fn push_char(c: char, out: &mut Vec<u8>) {
    match c {
        '\u{85}' | '\u{2028}' | '\u{2029}' => push_visible('␤', out),
        '\u{80}'..='\u{9f}' => push_visible(char::REPLACEMENT_CHARACTER, out),
        _ => push_visible(c, out),
    }
}

/// Names are printable ASCII, less what `is_allowed` refuses. Other characters become `_`.
pub fn push_name(name: &str, most: usize, is_allowed: fn(char) -> bool, out: &mut Vec<u8>) {
    let byte = |c: char| if c.is_ascii_graphic() && is_allowed(c) { c as u8 } else { b'_' };
    out.extend(name.chars().take(most).map(byte));
}

/// Never within a character.
pub fn cut(text: &[u8], most: usize) -> &[u8] {
    let is_boundary = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    &text[..(0..=most.min(text.len())).rfind(is_boundary).unwrap_or(0)]
}

pub fn describe(record: Record, out: &mut Vec<u8>) {
    let mut line = Line(out);
    if is_cleared(record) {
        line.push("cleared: ");
    }
    let message = field(record, "message");
    match (record.kind(), message) {
        (Kind::Value, _) => {
            line.variable(record.name(), record.index(), record.oid());
            if let Some(port) = record.label("ifName").or_else(|| record.label("component")) {
                line.push(" (").push(port).push(")");
            }
            line.value(record.value(), record.display());
        }
        (Kind::Unreachable, _) => {
            line.variable(record.name(), record.index(), record.oid().or(record.agent()));
            line.push(" is unreachable: ").push(field(record, "reason").unwrap_or_default());
            if let Some(message) = message {
                line.push("; ").push(message);
            }
        }
        (_, Some(message)) => _ = line.push(message),
        (_, None) => {
            line.variable(record.name(), record.index(), record.oid().or(field(record, "alarm")));
            for one in record.varbinds() {
                line.push(", ").variable(one.name(), one.index(), Some(one.oid()));
                line.value(one.value(), one.display());
            }
        }
    }
    if let Some(Value::Integer(count @ 2..)) = record.field("count")
        && record.kind() == Kind::Trap
    {
        line.push(&format!(" ({count} times)"));
    }
}

struct Line<'a>(&'a mut Vec<u8>);

impl Line<'_> {
    fn push(&mut self, text: &str) -> &mut Self {
        text.chars().for_each(|c| push_char(c, self.0));
        self
    }

    fn variable(&mut self, name: Option<&str>, index: Option<&str>, otherwise: Option<&str>) {
        self.push(name.or(otherwise).unwrap_or_default());
        if let Some(index) = name.and(index) {
            self.push(".").push(index);
        }
    }

    fn value(&mut self, value: Value, display: Option<&str>) {
        let text = if value == Value::Null { "no reading".into() } else { text_of(value) };
        self.push(" = ").push(display.unwrap_or(&text));
    }
}
