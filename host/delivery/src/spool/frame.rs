//! A frame is one chunk on disk: a header, and its batches, compressed.
//!
//! | Bytes | Holds, little-endian |
//! |---|---|
//! | 4 | the magic `TLF1` |
//! | 4, 4 | the length and the CRC-32 of the batches |
//! | 4, 4 | its records, and those before it in its segment, which tells how many a gap has lost |
//! | 8, 8 | its place in the queue's order, and when it came, in microseconds since 1970 |
//! | 4 | the CRC-32 of all the above |
//! | 4, 4, 4 | the batches and the records that are done with, and the CRC-32 of those two |
//!
//! The last line is overwritten in place and never synced. Where it is lost, records are repeated.

use std::io;

use trapline_model::time::Micros;

use super::codec;
use crate::queued::Queued;

pub const MAGIC: &[u8; 4] = b"TLF1";
pub const MARK_OFFSET: usize = 40;
pub const HEADER_BYTES: usize = MARK_OFFSET + 12;

/// How much of a chunk is done with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub batches: u32,
    pub records: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub length: u32,
    checksum: u32,
    pub records: u32,
    pub records_before: u32,
    pub key: u64,
    pub since: Micros,
    pub done: Progress,
}

pub struct Frame {
    pub(super) header: Header,
    payload: Box<[u8]>,
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn unsealed(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content).to_le_bytes() == *checksum).then_some(content)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl Progress {
    pub(super) const ALL: Self = Self { batches: u32::MAX, records: u32::MAX };

    pub(super) fn to_bytes(self) -> Vec<u8> {
        sealed([self.batches, self.records].map(u32::to_le_bytes).concat())
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let mut bytes = unsealed(bytes)?;
        Some(Self {
            batches: u32::from_le_bytes(take(&mut bytes)?),
            records: u32::from_le_bytes(take(&mut bytes)?),
        })
    }
}

impl Header {
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let (fixed, mark) = bytes
            .get(..HEADER_BYTES)
            .filter(|bytes| bytes.starts_with(MAGIC))?
            .split_at(MARK_OFFSET);
        let mut rest = &unsealed(fixed)?[MAGIC.len()..];
        let mut word = || take(&mut rest).map(u32::from_le_bytes);
        let (length, checksum, records, records_before) = (word()?, word()?, word()?, word()?);
        let (key, since) =
            (u64::from_le_bytes(take(&mut rest)?), i64::from_le_bytes(take(&mut rest)?));
        Some(Self {
            length,
            checksum,
            records,
            records_before,
            key,
            since,
            done: Progress::read(mark).unwrap_or_default(),
        })
    }
}

impl Frame {
    pub fn pack(since: Micros, batches: &[Queued]) -> io::Result<Self> {
        let payload: Box<[u8]> = codec::encode(batches)?.into();
        let header = Header {
            length: payload.len() as u32,
            checksum: crc32fast::hash(&payload),
            records: batches.iter().map(|batch| batch.records.len() as u32).sum(),
            records_before: 0,
            key: batches.first().map_or(0, |first| first.number),
            since,
            done: Progress::default(),
        };
        Ok(Self { header, payload })
    }

    pub fn unpack(&self) -> Option<Vec<Queued>> {
        codec::decode(&self.payload)
    }

    /// Takes a whole frame as it is on disk. None if it is damaged.
    pub fn unpack_bytes(bytes: &[u8]) -> Option<Vec<Queued>> {
        let (header, payload) = (Header::read(bytes)?, &bytes[HEADER_BYTES..]);
        codec::decode(Some(payload).filter(|payload| crc32fast::hash(payload) == header.checksum)?)
    }

    pub fn len(&self) -> u64 {
        (HEADER_BYTES + self.payload.len()) as u64
    }

    pub(super) fn to_bytes(&self, records_before: u32) -> Vec<u8> {
        let Header { length, checksum, records, key, since, done, .. } = self.header;
        let words = [length, checksum, records, records_before].map(u32::to_le_bytes).concat();
        let fixed = sealed([&MAGIC[..], &words, &key.to_le_bytes(), &since.to_le_bytes()].concat());
        [&fixed, &done.to_bytes(), &*self.payload].concat()
    }
}
