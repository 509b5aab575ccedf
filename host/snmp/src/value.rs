//! Values as they are on the wire.

use crate::ber::{self, tag};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WireValue<'a> {
    Null,
    Integer(i64),
    /// The three 32-bit types keep all 64 bits of an agent that sends more than it should.
    Counter32(u64),
    Gauge32(u64),
    TimeTicks(u64),
    Counter64(u64),
    /// From an Opaque.
    Float(f64),
    Octets(&'a [u8]),
    /// Encoded, and not yet checked.
    Oid(&'a [u8]),
    Ip(std::net::IpAddr),
    /// An Opaque that holds no number.
    Opaque(&'a [u8]),
    NoSuchObject,
    NoSuchInstance,
    EndOfMibView,
    /// What cannot be read as its type says, with its content.
    Odd(Oddity, &'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oddity {
    EmptyNumber,
    OversizedNumber,
    BadAddress,
    BadOid,
    /// ASN.1's own type, where SMI sends BITS as octets. [`read_bit_string`] gives those.
    BitString,
    UnknownType,
    OidAsText,
}

impl Oddity {
    pub fn name(self) -> &'static str {
        match self {
            Self::EmptyNumber => "empty-number",
            Self::OversizedNumber => "oversized-number",
            Self::BadAddress => "bad-address",
            Self::BadOid => "bad-oid",
            Self::BitString => "bit-string",
            Self::UnknownType => "unknown-type",
            Self::OidAsText => "oid-as-text",
        }
    }
}

impl<'a> WireValue<'a> {
    #[inline(always)]
    pub fn decode(tag: u8, content: &'a [u8]) -> Self {
        let unreadable = || match content {
            [] => Self::Odd(Oddity::EmptyNumber, content),
            _ => Self::Odd(Oddity::OversizedNumber, content),
        };
        // The order of the types in a reply cannot be predicted, so these four share their reading.
        let is_unsigned =
            matches!(tag, tag::COUNTER32..=tag::TIME_TICKS | tag::COUNTER64 | tag::UINTEGER32);
        if is_unsigned {
            let Some(number) = ber::unsigned(content) else { return unreadable() };
            return match tag {
                tag::COUNTER32 => Self::Counter32(number),
                tag::TIME_TICKS => Self::TimeTicks(number),
                tag::COUNTER64 => Self::Counter64(number),
                _ => Self::Gauge32(number),
            };
        }
        match tag {
            tag::INTEGER => ber::signed(content).map_or_else(unreadable, Self::Integer),
            tag::OCTETS => Self::Octets(content),
            tag::NULL => Self::Null,
            tag::OID => Self::Oid(content),
            tag::IP_ADDRESS => {
                address(content).map_or(Self::Odd(Oddity::BadAddress, content), Self::Ip)
            }
            tag::OPAQUE => opaque_number(content).unwrap_or(Self::Opaque(content)),
            tag::NO_SUCH_OBJECT => Self::NoSuchObject,
            tag::NO_SUCH_INSTANCE => Self::NoSuchInstance,
            tag::END_OF_MIB_VIEW => Self::EndOfMibView,
            tag::BIT_STRING if matches!(content, [0] | [0..=7, _, ..]) => {
                Self::Odd(Oddity::BitString, content)
            }
            _ => Self::Odd(Oddity::UnknownType, content),
        }
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => ber::write(out, tag::NULL, &[]),
            Self::Integer(number) => ber::write_number(out, tag::INTEGER, number),
            Self::Counter32(number) => ber::write_number(out, tag::COUNTER32, number),
            Self::Gauge32(number) => ber::write_number(out, tag::GAUGE32, number),
            Self::TimeTicks(number) => ber::write_number(out, tag::TIME_TICKS, number),
            Self::Counter64(number) => ber::write_number(out, tag::COUNTER64, number),
            Self::Float(number) => ber::write(
                out,
                tag::OPAQUE,
                &[&[0x9f, 0x79, 8][..], &number.to_be_bytes()].concat(),
            ),
            Self::Octets(bytes) => ber::write(out, tag::OCTETS, bytes),
            Self::Oid(bytes) => ber::write(out, tag::OID, bytes),
            Self::Ip(std::net::IpAddr::V4(ip)) => ber::write(out, tag::IP_ADDRESS, &ip.octets()),
            Self::Ip(std::net::IpAddr::V6(ip)) => ber::write(out, tag::IP_ADDRESS, &ip.octets()),
            Self::Odd(Oddity::BitString, bytes) => ber::write(out, tag::BIT_STRING, bytes),
            Self::Opaque(bytes) | Self::Odd(_, bytes) => ber::write(out, tag::OPAQUE, bytes),
            Self::NoSuchObject => ber::write(out, tag::NO_SUCH_OBJECT, &[]),
            Self::NoSuchInstance => ber::write(out, tag::NO_SUCH_INSTANCE, &[]),
            Self::EndOfMibView => ber::write(out, tag::END_OF_MIB_VIEW, &[]),
        }
    }
}

/// The octets of a BIT STRING. Its first byte counts the bits at the end that mean nothing.
pub fn read_bit_string<'a>(content: &[u8], octets: &'a mut Vec<u8>) -> &'a [u8] {
    let (unused, bits) = content.split_first().unwrap_or((&0, &[]));
    bits.clone_into(octets);
    if let Some(last) = octets.last_mut() {
        *last &= u8::MAX << (unused % 8);
    }
    octets
}

/// Of 4 or 16 octets.
pub fn address(content: &[u8]) -> Option<std::net::IpAddr> {
    let v4 = <[u8; 4]>::try_from(content).map(Into::into);
    v4.or_else(|_| <[u8; 16]>::try_from(content).map(Into::into)).ok()
}

/// net-snmp's way to carry types that SMI lacks: a second element inside the Opaque.
fn opaque_number(content: &[u8]) -> Option<WireValue<'static>> {
    let (inner, number) = ber::Reader::new(content.strip_prefix(&[0x9f])?).any().ok()?;
    match inner {
        0x76 => ber::unsigned(number).map(WireValue::Counter64),
        // Through its shortest decimal form, so that 13.7 does not become 13.699999809265137.
        0x78 => f32::from_be_bytes(number.try_into().ok()?)
            .to_string()
            .parse()
            .ok()
            .map(WireValue::Float),
        0x79 => Some(WireValue::Float(f64::from_be_bytes(number.try_into().ok()?))),
        0x7a => ber::signed(number).map(WireValue::Integer),
        0x7b => ber::unsigned(number).map(WireValue::Gauge32),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::WireValue::*;
    use super::*;

    #[test]
    fn sloppy_encodings_give_the_value_that_was_meant() {
        for (encoded, expected) in [
            ("4104b39961ed", Counter32(3_013_173_741)),
            ("410280e8", Counter32(33_000)),
            ("46090090601fc3c280dcb8", Counter64(10_403_350_064_868_154_552)),
            ("410900ffffffffffffffff", Counter32(u64::MAX)),
            ("0205fffb6a6517", Integer(0xfb6a_6517_u32 as i32 as i64)),
            ("02810107", Integer(7)),
            ("0200", Odd(Oddity::EmptyNumber, &[])),
            ("4609010000000000000000", Odd(Oddity::OversizedNumber, &[1, 0, 0, 0, 0, 0, 0, 0, 0])),
            ("44079f7804415b3333", Float(13.7)),
            ("440b9f79083ff8000000000000", Float(1.5)),
            ("44039f7800", Opaque(&[0x9f, 0x78, 0])),
            ("4000", Odd(Oddity::BadAddress, &[])),
            ("030205a0", Odd(Oddity::BitString, &[5, 0xa0])),
            ("030208a0", Odd(Oddity::UnknownType, &[8, 0xa0])),
            ("030107", Odd(Oddity::UnknownType, &[7])),
        ] {
            let bytes = hex::decode(encoded).unwrap();
            let (tag, content) = ber::Reader::new(&bytes).any().unwrap();
            assert_eq!(WireValue::decode(tag, content), expected, "{encoded}");
        }
    }

    #[test]
    fn a_bit_string_loses_its_count_and_its_unused_bits() {
        for (content, octets) in
            [(&[5, 0xa0][..], &[0xa0][..]), (&[5, 0xff, 0xa7], &[0xff, 0xa0]), (&[0], &[])]
        {
            assert_eq!(read_bit_string(content, &mut vec![9]), octets);
        }
    }

    #[test]
    fn numbers_are_written_in_their_shortest_form() {
        for (value, expected) in [
            (Integer(0), "020100"),
            (Integer(-1), "0201ff"),
            (Integer(128), "02020080"),
            (Integer(-129), "0202ff7f"),
            (Counter64(u64::MAX), "460900ffffffffffffffff"),
        ] {
            let mut out = Vec::new();
            value.encode(&mut out);
            assert_eq!(hex::encode(out), expected);
        }
    }
}
