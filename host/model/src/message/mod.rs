//! The line that tells a person what a trap or an alarm is about.

mod template;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use self::template::{Key, Part};
pub use self::template::{MessageTemplate, TemplateError};
use crate::Value;
use crate::batch::{Kind, Record, Varbind};

/// A longer one is cut, and ends in an ellipsis.
pub const MAX_MESSAGE_BYTES: usize = 1024;

/// What a message is made from.
#[derive(Clone, Copy)]
pub struct Topic<'a> {
    pub record: Record<'a>,
    /// Of the table row that it is about, or empty.
    pub index: &'a str,
}

impl Topic<'_> {
    /// Replaces `line` by the first template that has all of its keys, and gives its position.
    /// Failing that it is the last, with `?` for what is missing. With none, the record speaks for
    /// itself.
    pub fn write(self, templates: &[MessageTemplate], line: &mut String) -> Option<usize> {
        let position = templates.iter().position(|template| {
            line.clear();
            self.fill(template, line)
        });
        if templates.is_empty() {
            line.clear();
            self.write_plain(line);
        }
        if line.len() > MAX_MESSAGE_BYTES {
            line.truncate(line.floor_char_boundary(MAX_MESSAGE_BYTES - '…'.len_utf8()));
            line.push('…');
        }
        position
    }

    #[inline]
    fn write_plain(self, line: &mut String) {
        let record = self.record;
        if record.kind() == Kind::Unreachable {
            return line.extend([record.agent(), " does not answer"]);
        }
        line.push_str(name_or_oid(record));
        let length = line.len();
        let has_more = if record.kind() == Kind::Trap {
            line.push_str(": ");
            write_varbinds(record, line);
            line.len() > length + 2
        } else {
            line.push_str(" is ");
            self.write_key(&Key::Value, line)
        };
        if !has_more {
            line.truncate(length);
        }
    }

    /// Whether it had all that it needs.
    fn fill(self, template: &MessageTemplate, line: &mut String) -> bool {
        let mut is_complete = true;
        for part in &template.parts {
            match part {
                Part::Text(text) => line.push_str(text),
                Part::Required(keys) if self.write_any(keys, line) => {}
                Part::Required(_) => {
                    line.push('?');
                    is_complete = false;
                }
                Part::Aside(opening, keys) => {
                    let length = line.len();
                    line.push_str(opening);
                    match self.write_any(keys, line) {
                        true => line.push(')'),
                        false => line.truncate(length),
                    }
                }
            }
        }
        is_complete
    }

    fn write_any(self, keys: &[Key], line: &mut String) -> bool {
        keys.iter().any(|key| self.write_key(key, line))
    }

    /// False if that is missing or empty.
    fn write_key(self, key: &Key, line: &mut String) -> bool {
        let (record, length) = (self.record, line.len());
        let mut varbind = |found: Option<Varbind<'_>>| {
            found.iter().for_each(|one| write_value(one.value, one.display, line));
        };
        match key {
            Key::Position(position) => varbind(record.varbinds().nth(*position)),
            Key::Below(oid) => varbind(record.varbinds().find(|one| below(one.oid, oid).is_some())),
            Key::Named(name) => return self.write_named(name, line),
            Key::Agent if record.agent().is_empty() => line.push_str(sender_address(record)),
            Key::Agent => line.push_str(record.agent()),
            Key::Trap => line.push_str(name_or_oid(record)),
            Key::Oid => line.push_str(record.oid()),
            Key::Index => write_text(self.index, line),
            Key::Value => write_value(record.value(), record.display(), line),
            Key::Field(name) => write_value(record.field(name).unwrap_or_default(), "", line),
            Key::Varbinds => write_varbinds(record, line),
        }
        line.len() > length
    }

    fn write_named(self, name: &str, line: &mut String) -> bool {
        let (record, length) = (self.record, line.len());
        match record.varbind_named(name) {
            Some(varbind) => write_value(varbind.value, varbind.display, line),
            None if record.name() == name => write_value(record.value(), record.display(), line),
            None => {}
        }
        if line.len() == length {
            write_text(record.labels().find(|label| label.0 == name).unwrap_or_default().1, line);
        }
        line.len() > length
    }
}

/// What follows `root` in a dotted OID that is at or below it.
#[inline]
pub fn below<'a>(oid: &'a str, root: &str) -> Option<&'a str> {
    let rest = oid.strip_prefix(root)?;
    rest.strip_prefix('.').or(rest.is_empty().then_some(rest))
}

fn name_or_oid(record: Record<'_>) -> &str {
    if record.name().is_empty() { record.oid() } else { record.name() }
}

fn sender_address(record: Record<'_>) -> &str {
    let Some(Value::String(source)) = record.field("source") else { return "" };
    source.rsplit_once(':').map_or(source, |(address, _)| address).trim_matches(['[', ']'])
}

fn write_varbinds(record: Record<'_>, line: &mut String) {
    let start = line.len();
    record.varbinds().for_each(|varbind| {
        if line.len() > MAX_MESSAGE_BYTES {
            return;
        }
        if line.len() > start {
            line.push_str(", ");
        }
        match record.name_and_index(varbind.object) {
            ("", _) => line.push_str(varbind.oid),
            (name, "" | "0") => line.push_str(name),
            (name, index) => {
                line.push_str(name);
                line.push('.');
                line.push_str(index);
            }
        }
        line.push('=');
        write_value(varbind.value, varbind.display, line);
    });
}

#[inline(always)]
fn write_value(value: Value<'_>, display: &str, line: &mut String) {
    match value {
        _ if !display.is_empty() => write_text(display, line),
        Value::Integer(number) => line.push_str(itoa::Buffer::new().format(number)),
        Value::Counter32(number)
        | Value::Counter64(number)
        | Value::Gauge32(number)
        | Value::TimeTicks(number) => line.push_str(itoa::Buffer::new().format(number)),
        Value::String(text) | Value::Oid(text) | Value::Ip(text) => write_text(text, line),
        Value::Bytes(bytes) => {
            _ = write!(line, "{}", Value::Bytes(&bytes[..bytes.len().min(MAX_MESSAGE_BYTES)]));
        }
        // A computed value has more digits than a sentence needs.
        Value::Float(number) if (1.0..1e15).contains(&number.abs()) => {
            _ = write!(line, "{}", (number * 100.0).round() / 100.0);
        }
        other => _ = write!(line, "{other}"),
    }
}

/// On one line, whatever a device has put in it.
#[inline]
fn write_text(text: &str, line: &mut String) {
    let text = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES + 4)];
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return line.push_str(text);
    }
    for (position, piece) in text.split(breaks_line).filter(|one| !one.is_empty()).enumerate() {
        line.extend([if position > 0 { " " } else { "" }, piece]);
    }
}

fn breaks_line(char: char) -> bool {
    char.is_control() || matches!(char, '\u{2028}' | '\u{2029}')
}
