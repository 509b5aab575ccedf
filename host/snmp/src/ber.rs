//! The small part of BER that SNMP uses. Longer forms than needed are read, and never written.

use snmp2::AsnReader;

pub mod tag {
    pub const INTEGER: u8 = 0x02;
    pub const BIT_STRING: u8 = 0x03;
    pub const OCTETS: u8 = 0x04;
    pub const NULL: u8 = 0x05;
    pub const OID: u8 = 0x06;
    pub const SEQUENCE: u8 = 0x30;
    pub const IP_ADDRESS: u8 = 0x40;
    pub const COUNTER32: u8 = 0x41;
    pub const GAUGE32: u8 = 0x42;
    pub const TIME_TICKS: u8 = 0x43;
    pub const OPAQUE: u8 = 0x44;
    pub const COUNTER64: u8 = 0x46;
    pub const UINTEGER32: u8 = 0x47;
    pub const NO_SUCH_OBJECT: u8 = 0x80;
    pub const NO_SUCH_INSTANCE: u8 = 0x81;
    pub const END_OF_MIB_VIEW: u8 = 0x82;
}

/// Why a datagram could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// A length is not valid, or runs past the end.
    Truncated,
    /// An element is not of the type that its place calls for.
    Structure,
    Version,
    PduType,
    /// A notification does not say which one it is.
    TrapOid,
}

impl Malformed {
    /// Its name in the ledger.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Truncated => "malformed-length",
            Self::Structure => "malformed-structure",
            Self::Version => "unsupported-version",
            Self::PduType => "unexpected-pdu",
            Self::TrapOid => "malformed-trap-oid",
        }
    }
}

/// Only snmp2's framing is used: its typed readers sign-extend counters, and its varbind iterator
/// ends in silence at the first odd value.
#[derive(Clone)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The next element's tag and content.
    #[inline(always)]
    pub fn any(&mut self) -> Result<(u8, &'a [u8]), Malformed> {
        // A call into snmp2 costs more than reading one of the usual lengths.
        let (tag, parts) = match *self.0 {
            [tag, length @ ..0x80, ref rest @ ..] => (tag, rest.split_at_checked(length.into())),
            [tag, ..] => (tag, split_long(self.0)),
            [] => return Err(Malformed::Truncated),
        };
        let (content, rest) = parts.ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok((tag, content))
    }

    #[inline(always)]
    pub fn expect(&mut self, wanted: u8) -> Result<&'a [u8], Malformed> {
        let (tag, content) = self.any()?;
        if tag == wanted { Ok(content) } else { Err(Malformed::Structure) }
    }

    #[inline]
    pub fn sequence(&mut self) -> Result<Self, Malformed> {
        self.expect(tag::SEQUENCE).map(Self::new)
    }

    #[inline(always)]
    pub fn integer(&mut self) -> Result<i64, Malformed> {
        // Most in a header are a version or a zero.
        if let [tag::INTEGER, 1, byte, ref rest @ ..] = *self.0 {
            self.0 = rest;
            return Ok(byte.cast_signed().into());
        }
        signed(self.expect(tag::INTEGER)?).ok_or(Malformed::Structure)
    }
}

/// The content of the first element, and what follows it.
#[inline(never)]
fn split_long(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match *bytes {
        [_, 0x81, length, ref rest @ ..] => rest.split_at_checked(length.into()),
        [_, 0x82, high, low, ref rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([high, low]).into())
        }
        _ => {
            let mut reader = AsnReader::from_bytes(bytes);
            let content = reader.read_raw(*bytes.first()?).ok()?;
            Some((content, &bytes[bytes.len() - reader.bytes_left()..]))
        }
    }
}

/// Of one to eight bytes. They are read in pieces that may overlap, since the end of a loop over
/// them could not be predicted.
#[inline(always)]
fn short_number(content: &[u8]) -> Option<u64> {
    let length = content.len();
    match (content.first_chunk(), content.last_chunk()) {
        (Some(&first), Some(&last)) if length <= 8 => {
            let [first, last] = [first, last].map(|half| u64::from(u32::from_be_bytes(half)));
            Some(first << (8 * (length - 4)) | last)
        }
        _ if (1..4).contains(&length) => {
            let placed = |at: usize| u64::from(content[at]) << (8 * (length - 1 - at));
            Some(placed(0) | placed(length / 2) | placed(length - 1))
        }
        _ => None,
    }
}

/// None if there is no content, or it does not fit.
#[inline(always)]
pub fn signed(content: &[u8]) -> Option<i64> {
    let Some(number) = short_number(content) else {
        let (padding, last) = content.split_last_chunk()?;
        let number = i64::from_be_bytes(*last);
        return padding.iter().all(|&byte| byte == (number >> 63) as u8).then_some(number);
    };
    let unused = 64 - 8 * content.len();
    Some((number << unused) as i64 >> unused)
}

/// Never sign-extends: agents leave out the zero that should precede a set top bit.
#[inline(always)]
pub fn unsigned(content: &[u8]) -> Option<u64> {
    short_number(content).or_else(|| {
        let (padding, last) = content.split_last_chunk()?;
        padding.iter().all(|&byte| byte == 0).then_some(u64::from_be_bytes(*last))
    })
}

/// Writes an element whose content `write` appends.
#[inline]
pub fn nested(out: &mut Vec<u8>, tag: u8, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[tag, 0]);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    if length < 0x80 {
        out[start - 1] = length as u8;
    } else {
        let digits = &length.to_be_bytes()[length.leading_zeros() as usize / 8..];
        out[start - 1] = 0x80 | digits.len() as u8;
        out.extend_from_slice(digits);
        out.copy_within(start..start + length, start + digits.len());
        out[start..start + digits.len()].copy_from_slice(digits);
    }
}

#[inline]
pub fn write(out: &mut Vec<u8>, tag: u8, content: &[u8]) {
    nested(out, tag, |out| out.extend_from_slice(content));
}

#[inline]
pub fn write_number(out: &mut Vec<u8>, tag: u8, number: impl Into<i128>) {
    let number: i128 = number.into();
    let sign_bits = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
    write(out, tag, &number.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_read_as_wide_arithmetic_has_them() {
        assert_eq!((signed(&[]), unsigned(&[])), (None, None));
        for length in 1..=12 {
            for (padding, padded) in [0, 0xff].into_iter().flat_map(|byte| (0..5).zip([byte; 5])) {
                for first in [0, 1, 0x7f, 0x80, 0xff] {
                    let start = std::iter::repeat_n(padded, padding).chain([first]);
                    let content: Vec<u8> = start.chain(0x91..).take(length).collect();
                    let sum = |start| content.iter().fold(start, |n, &b| n << 8 | i128::from(b));
                    let sign = -i128::from(content[0] >> 7);
                    assert_eq!(signed(&content), sum(sign).try_into().ok(), "{content:x?}");
                    assert_eq!(unsigned(&content), sum(0).try_into().ok(), "{content:x?}");
                }
            }
        }
    }
}
