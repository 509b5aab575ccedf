//! From a value on the wire to the value of a record.

use std::net::SocketAddr;

use encoding_rs::{Encoding, WINDOWS_1252};
use trapline_config::{ReadAs, ReadRule};
use trapline_mib::{Mibs, Octets, Syntax, write_by_hint};
use trapline_model::oid::{Subtree, write_dotted};
use trapline_model::{Oid, Value};
use trapline_snmp::oids::SYS_OBJECT_ID;
use trapline_snmp::{Oddity, WireValue, read_bit_string};

use super::address::{write_ip, write_with_port};
use super::objects::Object;
use super::octets::write_octets;
use super::reading::Reading;
use super::rule::{self, Scratch};
use super::times::{date_and_time, ntp_time};

/// The narrowest first.
pub type Rules = [(Subtree, ReadRule)];

/// What bears on how a value is read, beside its OID.
#[derive(Clone, Copy)]
pub struct DecodeOptions<'a> {
    pub rules: &'a Rules,
    pub charset: Option<&'static Encoding>,
    pub mibs: &'a Mibs,
}

/// Holds the text of the value at hand.
#[derive(Default)]
pub struct Decoder {
    text: String,
    display: String,
    bits: Vec<u8>,
    scratch: Scratch,
}

fn plain(value: Value<'_>) -> Reading<'_> {
    Reading { value, ..Reading::default() }
}

/// A number that needs no rule, no display and no remark, as most do.
#[inline(always)]
pub fn bare_number(
    wire: WireValue<'_>,
    object: &Object,
    options: DecodeOptions<'_>,
) -> Option<Value<'static>> {
    const NARROW: u64 = u32::MAX as u64;
    match wire {
        _ if !object.is_only_named && (object.displays_numbers || !options.rules.is_empty()) => {
            None
        }
        WireValue::Integer(number) => Some(Value::Integer(number)),
        WireValue::Counter32(number @ ..=NARROW) => Some(Value::Counter32(number)),
        WireValue::Gauge32(number @ ..=NARROW) => Some(Value::Gauge32(number)),
        WireValue::TimeTicks(number @ ..=NARROW) => Some(Value::TimeTicks(number)),
        WireValue::Counter64(number) => Some(Value::Counter64(number)),
        _ => None,
    }
}

impl Decoder {
    #[inline(always)]
    pub fn read<'a>(
        &'a mut self,
        wire: WireValue<'a>,
        object: &'a Object,
        options: DecodeOptions<'a>,
    ) -> Reading<'a> {
        bare_number(wire, object, options)
            .map_or_else(|| self.read_any(wire, object, options), plain)
    }

    #[inline(never)]
    fn read_any<'a>(
        &'a mut self,
        wire: WireValue<'a>,
        object: &'a Object,
        options: DecodeOptions<'a>,
    ) -> Reading<'a> {
        let mut rules = options.rules.iter();
        let search = || Some(&rules.find(|(subtree, _)| subtree.contains(object.oid.ber()))?.1);
        let rule = object.rule().or_else(search);
        let odd = |oddity, bytes: &'a [u8]| Reading {
            oddity: Some(oddity),
            ..plain(if bytes.is_empty() { Value::Null } else { Value::Bytes(bytes) })
        };
        let narrow = |value, number: u64| Reading {
            oddity: (number > u32::MAX.into()).then_some(Oddity::OversizedNumber),
            ..plain(value)
        };
        let text = &mut self.text;
        text.clear();
        let mut reading = match wire {
            WireValue::Integer(number) => plain(Value::Integer(number)),
            WireValue::Counter32(number) => narrow(Value::Counter32(number), number),
            WireValue::Gauge32(number) => narrow(Value::Gauge32(number), number),
            WireValue::TimeTicks(number) => narrow(Value::TimeTicks(number), number),
            WireValue::Counter64(number) => plain(Value::Counter64(number)),
            WireValue::Float(number) => plain(Value::Float(number)),
            WireValue::Octets(bytes)
                if rule.is_none()
                    && object.oid.ber() == SYS_OBJECT_ID
                    && let Some(oid) = spelled_oid(bytes) =>
            {
                write_dotted(oid.arcs(), text);
                let display = options.mibs.name_of(&oid).map_or("", |name| name);
                Reading { display, oddity: Some(Oddity::OidAsText), ..plain(Value::Oid(text)) }
            }
            WireValue::Octets(bytes) => read_string(bytes, rule, object, options.charset, text),
            WireValue::Oid(ber) => match Oid::from_ber(ber) {
                Some(oid) => {
                    write_dotted(oid.arcs(), text);
                    Reading {
                        display: options.mibs.name_of(&oid).map_or("", |name| name),
                        ..plain(Value::Oid(text))
                    }
                }
                None => odd(Oddity::BadOid, ber),
            },
            WireValue::Ip(address) => {
                write_ip(address, text);
                plain(Value::Ip(text))
            }
            WireValue::Opaque(bytes) => plain(Value::Bytes(bytes)),
            WireValue::Odd(Oddity::BitString, content) => Reading {
                oddity: Some(Oddity::BitString),
                ..plain(Value::Bytes(read_bit_string(content, &mut self.bits)))
            },
            WireValue::Odd(oddity, bytes) => odd(oddity, bytes),
            WireValue::Null
            | WireValue::NoSuchObject
            | WireValue::NoSuchInstance
            | WireValue::EndOfMibView => plain(Value::Null),
        };
        // The bytes of what could not be read are not a value of the MIB's type.
        let is_unread = matches!(wire, WireValue::Odd(oddity, _) if oddity != Oddity::BitString);
        let mut has_display = !is_unread;
        if let Some(rule) = rule {
            reading = rule::follow(reading, rule, object, &mut self.scratch);
            has_display &= !rule::changes_meaning(rule);
        }
        if has_display && reading.display.is_empty() && !matches!(reading.value, Value::Oid(_)) {
            reading.display = object.display(reading.value, &mut self.display);
        }
        reading
    }

    pub fn address(&mut self, address: SocketAddr) -> &str {
        self.text.clear();
        write_with_port(address, &mut self.text);
        &self.text
    }
}

fn read_string<'a>(
    bytes: &'a [u8],
    rule: Option<&ReadRule>,
    object: &Object,
    charset: Option<&'static Encoding>,
    text: &'a mut String,
) -> Reading<'a> {
    let time = |seconds: Option<i64>| plain(seconds.map_or(Value::Null, Value::Integer));
    let hint = rule.and_then(|rule| rule.display_hint.as_deref());
    if hint.is_some_and(|hint| write_by_hint(hint, bytes, text)) {
        return plain(Value::String(text));
    }
    let octets = match rule.and_then(|rule| rule.read_as) {
        None if rule.is_some_and(|rule| rule.time_format.is_some()) => Octets::Text,
        None | Some(ReadAs::Unsigned) => object.syntax().map_or(Octets::Unknown, Syntax::octets),
        Some(ReadAs::Text | ReadAs::Number) => Octets::Text,
        Some(ReadAs::Bytes | ReadAs::BigEndian | ReadAs::LittleEndian) => Octets::Binary,
        Some(ReadAs::Plain) => Octets::Unknown,
        Some(ReadAs::DateAndTime) => return time(date_and_time(bytes)),
        Some(ReadAs::NtpTime) => return time(ntp_time(bytes)),
        Some(form) => {
            let fits = write_octets(bytes, form, text);
            return plain(if fits { Value::String(text) } else { Value::Null });
        }
    };
    read_octets(bytes, octets, charset, text)
}

/// Only where neither a MIB nor a rule says which it is do the bytes themselves decide.
fn read_octets<'a>(
    bytes: &'a [u8],
    octets: Octets,
    charset: Option<&'static Encoding>,
    scratch: &'a mut String,
) -> Reading<'a> {
    let unpadded = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let is_text = match octets {
        Octets::Text => true,
        Octets::Binary => false,
        Octets::Unknown => {
            unpadded.iter().all(|byte| matches!(byte, b' '..=b'~' | 0x80.. | b'\t' | b'\r' | b'\n'))
                && unpadded.is_empty() == bytes.is_empty()
                && (charset.is_some() || str::from_utf8(unpadded).is_ok())
        }
    };
    match str::from_utf8(unpadded) {
        _ if !is_text => plain(Value::Bytes(bytes)),
        // With a character set, only ASCII is taken as it is: a short text in one may pass for UTF-8.
        Ok(text) if charset.is_none() || text.is_ascii() => {
            let doubtful = matches!(octets, Octets::Unknown) && unpadded.len() < bytes.len();
            Reading { raw: if doubtful { bytes } else { &[] }, ..plain(Value::String(text)) }
        }
        _ => {
            scratch
                .push_str(&charset.unwrap_or(WINDOWS_1252).decode_without_bom_handling(unpadded).0);
            Reading {
                raw: if scratch.as_bytes() == unpadded { &[] } else { bytes },
                ..plain(Value::String(scratch))
            }
        }
    }
}

/// Some devices send an OID as its dotted text.
pub fn spelled_oid(bytes: &[u8]) -> Option<Oid> {
    str::from_utf8(bytes)
        .ok()?
        .trim_matches(['\0', ' ', '\r', '\n'])
        .trim_start_matches('.')
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn octets_that_nothing_describes_are_text_only_when_all_of_them_are() {
        for (bytes, expected) in [
            (&b"eth0\0"[..], Value::String("eth0")),
            (b"", Value::String("")),
            ("Zürich\r\n".as_bytes(), Value::String("Zürich\r\n")),
            (b"\0\0", Value::Bytes(b"\0\0")),
            (b"RCMG\x18\xa0\x16\x7d", Value::Bytes(b"RCMG\x18\xa0\x16\x7d")),
        ] {
            assert_eq!(
                read_octets(bytes, Octets::Unknown, None, &mut String::new()).value,
                expected
            );
        }
    }
}
