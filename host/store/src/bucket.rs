//! Entries share sled's values. sled keeps kilobytes of garbage for each key of a batch until the
//! batch ends, which for a key an agent would be most of the host's memory.

use std::collections::BTreeMap;

use trapline_model::config::Kind;

use crate::store::damaged;
use crate::{Error, Key};

const PREFIX: &str = "entries/";
pub(crate) const UNSEALED: u8 = 0;

/// For each kind. At 100,000 agents a bucket is still so small that the sync is the cost of an edit.
const BUCKETS: u32 = 4096;

/// The key of the bucket that an entry is in. The hash, FNV-1a, is part of the format.
pub(crate) fn key(kind: Kind, name: &str) -> String {
    let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{PREFIX}{kind}/{:03x}", name.bytes().fold(0x811c_9dc5, mix) % BUCKETS)
}

fn kind_of(key: &[u8]) -> Option<Kind> {
    str::from_utf8(key).ok()?.split('/').nth(1)?.parse().ok()
}

pub(crate) struct Record {
    /// The revision that last changed the entry.
    pub revision: u64,
    /// The source of the key that sealed the body, or zero.
    pub seal: u8,
    pub body: Vec<u8>,
}

impl Record {
    /// Its JSON.
    pub fn open(self, place: &str, key: &Key) -> Result<Vec<u8>, Error> {
        if self.seal == UNSEALED { Ok(self.body) } else { key.unseal(place.as_bytes(), &self.body) }
    }
}

pub(crate) type Bucket = BTreeMap<String, Record>;

pub(crate) fn all(db: &sled::Db) -> impl Iterator<Item = Result<(Kind, Bucket), Error>> {
    db.scan_prefix(PREFIX).map(|pair| {
        let (key, bytes) = pair?;
        kind_of(&key).zip(decode(&bytes)).ok_or_else(|| damaged(&key))
    })
}

/// For each entry: the revision, the seal, then the name and the body, each after its length.
/// Numbers are big-endian.
pub(crate) fn encode(bucket: &Bucket) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, Record { revision, seal, body }) in bucket {
        bytes.extend(revision.to_be_bytes());
        bytes.push(*seal);
        for part in [name.as_bytes(), body] {
            bytes.extend((part.len() as u32).to_be_bytes());
            bytes.extend(part);
        }
    }
    bytes
}

pub(crate) fn decode(bytes: &[u8]) -> Option<Bucket> {
    let mut bucket = Bucket::new();
    read(bytes, |name, revision, seal, body| {
        bucket.insert(name.into(), Record { revision, seal, body: body.into() });
    })?;
    Some(bucket)
}

/// Calls `each` with the name, revision, seal and body of every entry. None if it is damaged.
pub(crate) fn read(mut bytes: &[u8], mut each: impl FnMut(&str, u64, u8, &[u8])) -> Option<()> {
    fn fixed<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        bytes.split_off(..N)?.try_into().ok()
    }
    fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = u32::from_be_bytes(fixed(bytes)?);
        bytes.split_off(..length as usize)
    }

    while !bytes.is_empty() {
        let (revision, [seal]) = (u64::from_be_bytes(fixed(&mut bytes)?), fixed(&mut bytes)?);
        let name = str::from_utf8(counted(&mut bytes)?).ok()?;
        each(name, revision, seal, counted(&mut bytes)?);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_is_fixed() {
        // The published FNV-1a hash of "foobar" is bf9cf968.
        assert_eq!(key(Kind::Agents, "foobar"), "entries/agents/968");
        let bytes = b"\0\0\0\0\0\0\0\x07\x01\0\0\0\x01a\0\0\0\x02{}";
        let bucket = decode(bytes).unwrap();
        assert_eq!(
            (bucket["a"].revision, bucket["a"].seal, &bucket["a"].body[..]),
            (7, 1, &b"{}"[..])
        );
        assert_eq!(encode(&bucket), bytes);
        assert!((1..bytes.len()).all(|length| decode(&bytes[..length]).is_none()));
    }
}
