//! How binary values are shown.
//!
//! Devices often send text where the MIB asks for bytes, so a value is checked against its type
//! first. Text that spells a value of the type is shown as it is. What fits neither way gets no
//! display, since a hint would make a reading of any bytes at all.

use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::hint::Hint;
use crate::syntax::{Base, Format, Syntax};

/// Longer values get no display.
const MAX_SHOWN_OCTETS: usize = 256;
const MAX_DISPLAY_BYTES: usize = 4096;
/// This many bytes are all printable too often for that to mean anything.
const PRINTABLE_BY_CHANCE: usize = 4;

impl Syntax {
    /// Appends a binary value in readable form, in at most 4 KiB. False, with nothing written,
    /// for text, an unknown type, or a value that is empty, over 256 bytes or unfit for its type.
    pub fn display_octets(&self, bytes: &[u8], out: &mut String) -> bool {
        if bytes.len() > MAX_SHOWN_OCTETS {
            return false;
        }
        let (start, text) = (out.len(), printable(bytes));
        match text.map(str::trim).filter(|text| self.is_spelled(text, bytes.len())) {
            Some(text) => out.push_str(text),
            None if self.fits(bytes, text) => self.write_octets(bytes, out),
            None => {}
        }
        if out.len() - start > MAX_DISPLAY_BYTES {
            out.truncate(start);
        }
        out.len() > start
    }

    /// Whether the text, which came in `length` bytes, is a value of this type in words.
    fn is_spelled(&self, text: &str, length: usize) -> bool {
        match &self.format {
            Format::Mac => is_hardware_address(text),
            // Any four bytes are an IPv4 address.
            Format::Address => {
                length != 4 && (is_ip_address(text) || self.is_host_name(text, length))
            }
            Format::Bits => {
                let is_label = |word: &str| {
                    self.labels
                        .iter()
                        .flat_map(|labels| labels.iter())
                        .any(|(_, label)| **label == *word)
                };
                let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
                length > self.labelled_octets() && words.all(is_label)
            }
            Format::DateAndTime => {
                text.starts_with(|c: char| c.is_ascii_digit())
                    && text.contains(['-', '/', ':'])
                    && text.chars().all(|c| c.is_ascii_digit() || "-/:,.+ TZ".contains(c))
            }
            Format::Hint(hint) => self.is_spelled_by(hint, text, length),
            Format::Identifier => text.len() == length,
            _ => false,
        }
    }

    fn is_spelled_by(&self, hint: &Hint, text: &str, length: usize) -> bool {
        let could_be_bytes = self.allows_length(length) && hint.allows_length(length);
        let is_exact = hint.read_back(text).is_some_and(|spelling| {
            self.allows_length(spelling.length) && (spelling.is_whole || !could_be_bytes)
        });
        // Addresses have usual spellings that no hint gives, such as 2001:db8::1.
        let is_address = is_ip_address(text)
            || text.parse::<SocketAddr>().is_ok()
            || (hint.is_hex() && self.size() != Some(length) && is_hardware_address(text));
        is_exact || (is_address && text.len() > PRINTABLE_BY_CHANCE)
    }

    /// No real address of 8, 16 or 20 bytes is all letters and signs.
    fn is_host_name(&self, text: &str, length: usize) -> bool {
        let may_be_padded_address = matches!(length, 8 | 16 | 20)
            && text.len() < length
            && (text.len() <= PRINTABLE_BY_CHANCE || !text.starts_with(char::is_alphanumeric));
        self.base == Base::Octets
            && self.size().is_none()
            && !may_be_padded_address
            && !text.contains(' ')
    }

    /// Whether the bytes are a value of this type. `text` is what they read as, if anything.
    fn fits(&self, bytes: &[u8], text: Option<&str>) -> bool {
        let length = bytes.len();
        let is_text = text.is_some_and(|text| text.len() == length);
        let is_long_text = text.is_some_and(|text| text.len() > PRINTABLE_BY_CHANCE);
        match &self.format {
            Format::Mac => self.allows_length(length) && (matches!(length, 6 | 8) || !is_text),
            Format::Address if self.base != Base::Octets => matches!(length, 4 | 16),
            Format::Address => self.allows_length(length) && (length == 4 || !is_text),
            // A newer device may have bits that its MIB lacks, so only text is unfit.
            Format::Bits => !(is_text || is_long_text) || length <= self.labelled_octets(),
            Format::Hint(hint) => {
                let may_be_text = hint.is_hex() || !hint.is_numeric() || self.size().is_some();
                self.allows_length(length)
                    && hint.allows_length(length)
                    && (may_be_text || !is_long_text)
            }
            _ => true,
        }
    }

    fn write_octets(&self, bytes: &[u8], out: &mut String) {
        match &self.format {
            Format::Mac => write_hex(bytes, out),
            Format::Address => write_address(bytes, out),
            Format::Bits => self.write_bits(bytes, out),
            Format::DateAndTime => write_date(bytes, out),
            Format::Hint(hint) => hint.write(bytes, out),
            _ => {}
        }
    }

    /// The bytes that it takes to hold every named bit.
    fn labelled_octets(&self) -> usize {
        let last = self.labels.as_ref().and_then(|labels| usize::try_from(labels.last()?.0).ok());
        last.map_or(usize::MAX, |bit| bit / 8 + 1)
    }

    fn write_bits(&self, bytes: &[u8], out: &mut String) {
        let set = (0..bytes.len() * 8).filter(|bit| bytes[bit / 8] & (0x80 >> (bit % 8)) != 0);
        for (position, bit) in set.enumerate() {
            out.push_str(if position > 0 { " " } else { "" });
            let _ = match self.label(bit as i64) {
                Some(label) => out.write_str(label),
                None => write!(out, "{bit}"),
            };
        }
    }
}

/// The bytes as ASCII with more than spaces in it, less the NULs or the line end after it.
fn printable(bytes: &[u8]) -> Option<&str> {
    let text = &bytes[..=bytes.iter().rposition(|byte| !matches!(byte, 0 | b'\r' | b'\n'))?];
    let is_printable = text.iter().all(|byte| matches!(byte, b' '..=b'~'));
    is_printable.then(|| str::from_utf8(text).ok()).flatten().filter(|text| !text.trim().is_empty())
}

/// With or without a zone. Some devices pad each number, as in 010.001.002.003.
pub(crate) fn is_ip_address(text: &str) -> bool {
    let address = text.split_once('%').map_or(text, |(address, _)| address);
    let numbers = address.split('.').try_fold(0, |n, number| number.parse::<u8>().map(|_| n + 1));
    numbers == Ok(4) || address.parse::<Ipv6Addr>().is_ok()
}

/// Six bytes or more, as in 0:1b:2c:3d:4e:5f, 00-1B-2C-3D-4E-5F, 001b.2c3d.4e5f or 001b2c3d4e5f.
pub(crate) fn is_hardware_address(text: &str) -> bool {
    let mut groups = text.strip_prefix("0x").unwrap_or(text).split([':', '-', '.', ' ']);
    let length = groups.try_fold(0, |length, group| {
        let is_hex = !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| length + group.len().div_ceil(2))
    });
    length.is_some_and(|length| length >= 6)
}

pub(crate) fn write_hex(bytes: &[u8], out: &mut String) {
    for (position, byte) in bytes.iter().enumerate() {
        out.extend((position > 0).then_some(':'));
        out.extend(
            [byte >> 4, byte & 15].map(|half| char::from(b"0123456789abcdef"[usize::from(half)])),
        );
    }
}

/// IPv4 or IPv6, with or without a zone, by length. Nothing for any other length.
pub(crate) fn write_address(bytes: &[u8], out: &mut String) {
    let (address, zone) = match bytes.split_last_chunk() {
        Some((address, zone)) if matches!(address.len(), 4 | 16) => (address, Some(*zone)),
        _ => (bytes, None),
    };
    if let Ok(v4) = <[u8; 4]>::try_from(address) {
        let _ = write!(out, "{}", Ipv4Addr::from(v4));
    } else if let Ok(v6) = <[u8; 16]>::try_from(address) {
        let _ = write!(out, "{}", Ipv6Addr::from(v6));
    }
    if let Some(zone) = zone {
        let _ = write!(out, "%{}", u32::from_be_bytes(zone));
    }
}

/// As the hint of DateAndTime gives it. Nothing for what is no date; a zone that is none is left off.
fn write_date(bytes: &[u8], out: &mut String) {
    let &[
        high,
        low,
        month @ 1..=12,
        day @ 1..=31,
        hour @ ..=23,
        minute @ ..=59,
        second @ ..=60,
        ref rest @ ..,
    ] = bytes
    else {
        return;
    };
    let (year @ ..=9999, [fraction] | [fraction, _, _, _]) =
        (u16::from_be_bytes([high, low]), rest)
    else {
        return;
    };
    let _ = write!(out, "{year}-{month}-{day},{hour}:{minute}:{second}.{fraction}");
    if let &[_, sign @ (b'+' | b'-'), hours @ ..=14, minutes @ ..=59] = rest {
        let _ = write!(out, ",{}{hours}:{minutes}", char::from(sign));
    }
}
