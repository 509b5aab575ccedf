//! Protocol data units, read in place.

use std::net::IpAddr;

use crate::ber::{self, Malformed, Reader, tag};
use crate::value::{self, WireValue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PduType {
    Get = 0xa0,
    GetNext = 0xa1,
    Response = 0xa2,
    V1Trap = 0xa4,
    GetBulk = 0xa5,
    Inform = 0xa6,
    Trap = 0xa7,
    Report = 0xa8,
}

impl PduType {
    #[inline]
    fn from_tag(tag: u8) -> Result<Self, Malformed> {
        use PduType::*;
        let all = [Response, Trap, Get, GetNext, V1Trap, GetBulk, Inform, Report];
        all.into_iter().find(|&known| known as u8 == tag).ok_or(Malformed::PduType)
    }
}

/// Values of error-status.
pub mod status {
    pub const OK: i32 = 0;
    pub const TOO_BIG: i32 = 1;
    pub const NO_SUCH_NAME: i32 = 2;
    pub const GEN_ERR: i32 = 5;
    pub const NO_ACCESS: i32 = 6;
    pub const AUTHORIZATION_ERROR: i32 = 16;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PduHeader {
    pub kind: PduType,
    pub request_id: i32,
    /// Non-repeaters, in a GETBULK.
    pub error_status: i32,
    /// Max-repetitions, in a GETBULK.
    pub error_index: i32,
}

impl PduHeader {
    pub fn new(kind: PduType, request_id: i32) -> Self {
        Self { kind, request_id, error_status: 0, error_index: 0 }
    }

    /// Writes a PDU whose varbinds `varbinds` appends.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>, varbinds: impl FnOnce(&mut Vec<u8>)) {
        ber::nested(out, self.kind as u8, |out| {
            for number in [self.request_id, self.error_status, self.error_index] {
                ber::write_number(out, tag::INTEGER, number);
            }
            ber::nested(out, tag::SEQUENCE, varbinds);
        });
    }
}

/// What a v1 trap has in place of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct V1Trap<'a> {
    pub enterprise: &'a [u8],
    pub agent_address: Option<IpAddr>,
    pub generic: i64,
    pub specific: i64,
    pub uptime: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pdu<'a> {
    pub header: PduHeader,
    pub v1_trap: Option<V1Trap<'a>>,
    /// The content of the varbind list, whose structure has been checked.
    pub varbind_bytes: &'a [u8],
}

impl<'a> Pdu<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let (tag, content) = reader.any()?;
        let mut header = PduHeader::new(PduType::from_tag(tag)?, 0);
        let mut fields = Reader::new(content);
        let mut v1_trap = None;
        if header.kind == PduType::V1Trap {
            v1_trap = Some(V1Trap {
                enterprise: fields.expect(tag::OID)?,
                agent_address: value::address(fields.any()?.1),
                generic: fields.integer()?,
                specific: fields.integer()?,
                uptime: ber::unsigned(fields.any()?.1),
            });
        } else {
            // By their low 32 bits, since some agents echo an id as if it were unsigned.
            header.request_id = fields.integer()? as i32;
            header.error_status = fields.integer()? as i32;
            header.error_index = fields.integer()? as i32;
        }
        let varbind_bytes = fields.expect(tag::SEQUENCE)?;
        let mut list = Reader::new(varbind_bytes);
        while !list.is_empty() {
            list.sequence()?;
        }
        Ok(Self { header, v1_trap, varbind_bytes })
    }

    #[inline]
    pub fn varbinds(&self) -> Varbinds<'a> {
        Varbinds::new(self.varbind_bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Varbind<'a> {
    /// Encoded, and not yet checked.
    pub oid: &'a [u8],
    pub value: WireValue<'a>,
}

impl Varbind<'_> {
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        ber::nested(out, tag::SEQUENCE, |out| {
            ber::write(out, tag::OID, self.oid);
            self.value.encode(out);
        });
    }

    /// Writes the varbind that asks for `oid`.
    #[inline]
    pub fn write_request(oid: &[u8], out: &mut Vec<u8>) {
        match u8::try_from(oid.len() + 4) {
            Ok(length @ ..0x80) => {
                out.extend_from_slice(&[tag::SEQUENCE, length, tag::OID, length - 4]);
                out.extend_from_slice(oid);
                out.extend_from_slice(&[tag::NULL, 0]);
            }
            _ => Varbind { oid, value: WireValue::Null }.write(out),
        }
    }
}

/// A varbind whose inside is broken comes out as an odd value, and the rest follow.
#[derive(Clone)]
pub struct Varbinds<'a>(&'a [u8]);

impl<'a> Varbinds<'a> {
    #[inline]
    pub fn new(varbind_bytes: &'a [u8]) -> Self {
        Self(varbind_bytes)
    }

    /// The bytes of those that are still to come.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// For a reader that may need no more than the OIDs.
    #[inline(always)]
    pub fn next_encoded(&mut self) -> Option<Encoded<'a>> {
        // In nearly all, each of the three lengths is one byte, and nothing is left over.
        if let [tag::SEQUENCE, length @ ..0x80, ref rest @ ..] = *self.0
            && let Some((varbind, later)) = rest.split_at_checked(length.into())
            && let [tag::OID, length @ ..0x80, ref rest @ ..] = *varbind
            && let Some((oid, &[tag, length, ref content @ ..])) =
                rest.split_at_checked(length.into())
            && content.len() == usize::from(length)
        {
            self.0 = later;
            return Some(Encoded { oid: Some(oid), tag, content });
        }
        let (encoded, later) = Self::read_any(self.0)?;
        self.0 = later;
        Some(encoded)
    }

    #[cold]
    fn read_any(bytes: &'a [u8]) -> Option<(Encoded<'a>, &'a [u8])> {
        let mut list = Reader::new(bytes);
        let content = list.expect(tag::SEQUENCE).ok()?;
        let mut parts = Reader::new(content);
        let Ok(oid) = parts.expect(tag::OID) else {
            return Some((Encoded { oid: None, tag: NO_TYPE, content }, list.rest()));
        };
        let (tag, content) = parts.any().unwrap_or((NO_TYPE, &[]));
        Some((Encoded { oid: Some(oid), tag, content }, list.rest()))
    }
}

impl<'a> Iterator for Varbinds<'a> {
    type Item = Varbind<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Varbind<'a>> {
        let encoded = self.next_encoded()?;
        Some(Varbind { oid: encoded.oid.unwrap_or_default(), value: encoded.value() })
    }
}

/// A tag that no value has.
const NO_TYPE: u8 = 0;

/// A varbind whose value has not been read.
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    /// Not yet checked. None if the varbind does not begin with one.
    pub oid: Option<&'a [u8]>,
    pub(crate) tag: u8,
    content: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline(always)]
    pub fn value(self) -> WireValue<'a> {
        match self.oid {
            Some(_) => WireValue::decode(self.tag, self.content),
            None => WireValue::Odd(value::Oddity::BadOid, self.content),
        }
    }

    /// False where the agent says that there is none.
    #[inline(always)]
    pub(crate) fn has_value(self) -> bool {
        !matches!(self.tag, tag::NO_SUCH_OBJECT..=tag::END_OF_MIB_VIEW)
    }
}
