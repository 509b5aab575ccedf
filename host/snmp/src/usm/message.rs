//! The envelope of v3: reading, checking and decrypting it, and the reverse.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use subtle::ConstantTimeEq;

use super::cipher::{self, DES_BLOCK, Direction, Nonce};
use super::hash::{digest, digest_length};
use super::{Keys, Level, Refusal};
use crate::Pdu;
use crate::ber::{self, Malformed, Reader, tag};

const VERSION: i64 = 3;
const USM: i64 = 3;
/// The largest UDP payload over IPv4.
const MAX_MESSAGE: i32 = 65_507;
const REPORTABLE: u8 = 4;
/// The limit of RFC 3411 for engine ids and user names.
const MAX_NAME: usize = 32;
/// Messages older than this many seconds may be replays.
pub const TIME_WINDOW: i64 = 150;
/// The most that an engine's boots and time can be, by RFC 3414.
pub const MAX_CLOCK: u32 = i32::MAX as u32;

/// What a message says of itself in the clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub id: i32,
    pub reportable: bool,
    pub engine_id: &'a [u8],
    pub boots: u32,
    pub time: u32,
    pub user: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct ScopedPdu<'a> {
    pub context_engine_id: &'a [u8],
    pub context: &'a [u8],
    pub pdu: Pdu<'a>,
}

/// A message that has been read, and not yet checked.
#[derive(Clone, Copy)]
pub struct V3Message<'a> {
    pub envelope: Envelope<'a>,
    pub level: Level,
    /// As it was received, which is what the digest covers.
    whole: &'a [u8],
    pub(super) digest: &'a [u8],
    salt: &'a [u8],
    /// The content of the scoped PDU, or the whole of it encrypted.
    payload: &'a [u8],
}

impl<'a> V3Message<'a> {
    pub fn read(datagram: &'a [u8]) -> Result<Self, Malformed> {
        let content = Reader::new(datagram).expect(tag::SEQUENCE)?;
        let mut fields = Reader::new(content);
        if fields.integer()? != VERSION {
            return Err(Malformed::Version);
        }
        let mut header = fields.sequence()?;
        let (id, _max_size) = (header.integer()? as i32, header.any()?);
        let (&[flags], USM) = (header.expect(tag::OCTETS)?, header.integer()?) else {
            return Err(Malformed::Structure);
        };
        let level = match flags & 3 {
            0 => Level::NoAuth,
            1 => Level::Auth,
            3 => Level::Privacy,
            _ => return Err(Malformed::Structure),
        };
        let mut security = Reader::new(fields.expect(tag::OCTETS)?).sequence()?;
        let envelope = Envelope {
            id,
            reportable: flags & REPORTABLE != 0,
            engine_id: security.expect(tag::OCTETS)?,
            boots: security.integer()? as u32,
            time: security.integer()? as u32,
            user: security.expect(tag::OCTETS)?,
        };
        if envelope.engine_id.len().max(envelope.user.len()) > MAX_NAME {
            return Err(Malformed::Structure);
        }
        Ok(Self {
            envelope,
            level,
            whole: &datagram[..offset(datagram, content) + content.len()],
            digest: security.expect(tag::OCTETS)?,
            salt: security.expect(tag::OCTETS)?,
            payload: fields.expect(if level == Level::Privacy {
                tag::OCTETS
            } else {
                tag::SEQUENCE
            })?,
        })
    }

    /// Checks the digest, if the message claims to have one.
    pub fn verify(&self, keys: &Keys) -> Result<(), Refusal> {
        if self.level == Level::NoAuth {
            return Ok(());
        }
        let (protocol, key) = keys.auth.as_ref().ok_or(Refusal::SecurityLevel)?;
        let start = offset(self.whole, self.digest);
        let expected =
            digest(*protocol, key, &self.whole[..start], &self.whole[start + self.digest.len()..]);
        expected
            .filter(|expected| expected.ct_eq(self.digest).into())
            .map(drop)
            .ok_or(Refusal::WrongDigest)
    }

    /// Decrypts into `plain`, if need be. Padding is not checked, since devices differ.
    pub fn open<'p>(&self, keys: &Keys, plain: &'p mut Vec<u8>) -> Result<ScopedPdu<'p>, Refusal>
    where
        'a: 'p,
    {
        if self.level != Level::Privacy {
            return Ok(ScopedPdu::read(Reader::new(self.payload))?);
        }
        let (protocol, key) = keys.privacy.as_ref().ok_or(Refusal::SecurityLevel)?;
        let salt = self.salt.try_into().map_err(|_| Refusal::CannotDecrypt)?;
        plain.clear();
        plain.extend_from_slice(self.payload);
        let nonce = Nonce { boots: self.envelope.boots, time: self.envelope.time, salt };
        cipher::apply(*protocol, Direction::Decrypt, key, nonce, plain)
            .ok_or(Refusal::CannotDecrypt)?;
        Reader::new(plain).sequence().and_then(ScopedPdu::read).map_err(|_| Refusal::CannotDecrypt)
    }
}

impl<'a> ScopedPdu<'a> {
    fn read(mut fields: Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            context_engine_id: fields.expect(tag::OCTETS)?,
            context: fields.expect(tag::OCTETS)?,
            pdu: Pdu::read(&mut fields)?,
        })
    }
}

/// Where `part`, which is a piece of `whole`, begins.
fn offset(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Never the same twice, and from a random start so that runs do not repeat each other.
fn next_salt() -> [u8; 8] {
    static SALT: LazyLock<AtomicU64> = LazyLock::new(|| {
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()).into()
    });
    SALT.fetch_add(1, Relaxed).to_be_bytes()
}

impl Envelope<'_> {
    /// Writes a message at the level of `keys`, whose PDU `pdu` appends. `context` is the context's
    /// engine id and name.
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        keys: &Keys,
        context: (&[u8], &[u8]),
        pdu: impl FnOnce(&mut Vec<u8>),
    ) {
        let start = out.len();
        let nonce = keys.privacy.as_ref().map(|_| Nonce {
            boots: self.boots,
            time: self.time,
            salt: next_salt(),
        });
        let salt = nonce.as_ref().map_or(&[][..], |nonce| &nonce.salt);
        let blank_digest =
            &[0; 48][..keys.auth.as_ref().map_or(0, |(protocol, _)| digest_length(*protocol))];
        let mut payload_length = 0;
        ber::nested(out, tag::SEQUENCE, |out| {
            ber::write_number(out, tag::INTEGER, VERSION);
            ber::nested(out, tag::SEQUENCE, |out| {
                ber::write_number(out, tag::INTEGER, self.id);
                ber::write_number(out, tag::INTEGER, MAX_MESSAGE);
                ber::write(
                    out,
                    tag::OCTETS,
                    &[keys.level() as u8 | if self.reportable { REPORTABLE } else { 0 }],
                );
                ber::write_number(out, tag::INTEGER, USM);
            });
            ber::nested(out, tag::OCTETS, |out| {
                ber::nested(out, tag::SEQUENCE, |out| {
                    ber::write(out, tag::OCTETS, self.engine_id);
                    [self.boots, self.time]
                        .into_iter()
                        .for_each(|number| ber::write_number(out, tag::INTEGER, number));
                    [self.user, blank_digest, salt]
                        .into_iter()
                        .for_each(|field| ber::write(out, tag::OCTETS, field));
                });
            });
            let payload_start = out.len();
            write_payload(out, keys, nonce, |out| {
                ber::nested(out, tag::SEQUENCE, |out| {
                    ber::write(out, tag::OCTETS, context.0);
                    ber::write(out, tag::OCTETS, context.1);
                    pdu(out);
                });
            });
            payload_length = out.len() - payload_start;
        });
        // Counted from the end, since the lengths before it have only now found their size.
        let end = out.len() - payload_length - salt.len() - 2;
        let place = end - blank_digest.len()..end;
        if let Some(digest) = keys.auth.as_ref().and_then(|(protocol, key)| {
            digest(*protocol, key, &out[start..place.start], &out[end..])
        }) {
            out[place].copy_from_slice(&digest);
        }
    }
}

fn write_payload(
    out: &mut Vec<u8>,
    keys: &Keys,
    nonce: Option<Nonce>,
    scoped_pdu: impl FnOnce(&mut Vec<u8>),
) {
    let (Some((protocol, key)), Some(nonce)) = (&keys.privacy, nonce) else {
        return scoped_pdu(out);
    };
    ber::nested(out, tag::OCTETS, |out| {
        let start = out.len();
        scoped_pdu(out);
        if cipher::is_des(*protocol) {
            out.resize(start + (out.len() - start).next_multiple_of(DES_BLOCK), 0);
        }
        if cipher::apply(*protocol, Direction::Encrypt, key, nonce, &mut out[start..]).is_none() {
            out.truncate(start);
        }
    });
}
