//! The forms in which a `read` rule can take a value.

use std::sync::LazyLock;

use chrono::format::{Item, StrftimeItems};
use regex::Regex;
use serde_json::json;

use crate::declare::{Choice, Defined, MAX_TEXT_BYTES, Plain, as_text, string};

/// The key `as` of an entry of `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadAs {
    Text,
    Bytes,
    /// The number in a text such as "0.48 A".
    Number,
    /// An Integer32 that has overflowed.
    Unsigned,
    /// An unsigned integer in up to eight octets, the highest first.
    BigEndian,
    LittleEndian,
    /// As if no MIB knew it.
    Plain,
    /// With its spaces and trailing zeros.
    ExactText,
    Hex,
    Mac,
    /// Always six bytes.
    UpperMac,
    /// Of four or sixteen bytes.
    Ip,
    /// Always four bytes.
    Ipv4,
    /// Always sixteen bytes, written with every digit.
    FullIpv6,
    /// As one of those two by its length, or else in hex.
    FullIp,
    /// As text if it is that, else as a MAC address if it could be one, else in hex.
    LldpPortId,
    DateAndTime,
    NtpTime,
}

impl ReadAs {
    /// Whether the value keeps the `display` that a MIB gives it.
    pub fn keeps_display(self) -> bool {
        use ReadAs::*;
        matches!(self, Text | Bytes | Number | Unsigned | BigEndian | LittleEndian)
    }
}

pub(super) const READING: Defined<Choice<ReadAs>> = Defined(
    "Reading",
    "A string as `text` or as `bytes`, the first `number` in a text, a negative integer as \
    `unsigned`, or octets as an integer, an address or a time. With `plain`, no MIB has a say.",
    Choice(&[
        ("text", ReadAs::Text),
        ("bytes", ReadAs::Bytes),
        ("number", ReadAs::Number),
        ("unsigned", ReadAs::Unsigned),
        ("big-endian", ReadAs::BigEndian),
        ("little-endian", ReadAs::LittleEndian),
        ("plain", ReadAs::Plain),
        ("exact-text", ReadAs::ExactText),
        ("hex", ReadAs::Hex),
        ("mac", ReadAs::Mac),
        ("upper-mac", ReadAs::UpperMac),
        ("ip", ReadAs::Ip),
        ("ipv4", ReadAs::Ipv4),
        ("full-ipv6", ReadAs::FullIpv6),
        ("full-ip", ReadAs::FullIp),
        ("lldp-port-id", ReadAs::LldpPortId),
        ("date-and-time", ReadAs::DateAndTime),
        ("ntp-time", ReadAs::NtpTime),
    ]),
);

/// RFC 2579, 3.1.
const HINT_SYNTAX: &str = r"^(\*?[0-9]{1,5}[dxoat][^0-9*]{0,2})+$";

pub(super) const DISPLAY_HINT: Plain<Box<str>> = Plain {
    read: |field| {
        static SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(HINT_SYNTAX).ok());
        let hint = field.text()?;
        let is_fit = SYNTAX.as_ref().is_some_and(|syntax| syntax.is_match(hint));
        is_fit.then(|| hint.into()).or_else(|| field.refuse("must be a hint such as \"1d.1d\""))
    },
    write: as_text,
    schema: |_| string(MAX_TEXT_BYTES, json!({"pattern": HINT_SYNTAX, "examples": ["1d.1d"]})),
};

pub(super) const TIME_FORMAT: Plain<Box<str>> = Plain {
    read: |field| {
        field.parsed(|format| match StrftimeItems::new(format).any(|item| item == Item::Error) {
            true => Err("must be a format as for strptime, such as \"%Y-%m-%d %H:%M:%S\""),
            false => Ok(format.into()),
        })
    },
    write: as_text,
    schema: |_| string(MAX_TEXT_BYTES, json!({"examples": ["%Y-%m-%d %H:%M:%S"]})),
};
