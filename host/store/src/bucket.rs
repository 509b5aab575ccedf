//! Entries share sled's values. sled keeps kilobytes of garbage for each key of a batch until the
//! batch ends, which for a key an agent would be most of the host's memory.
//!
//! The hash of its name puts an entry in a row, and a row is cut by name into buckets. The key of a
//! bucket is that of its row, then a slash and the least name that it may hold. A row's first bucket
//! has neither.

use std::collections::BTreeMap;

use trapline_config::Kind;

use crate::error::damaged;
use crate::pairs::{Batch, put_counted, take_counted, take_fixed};
use crate::{Error, Key};

pub(crate) const PREFIX: &str = "entries/";
pub(crate) const UNSEALED: u8 = 0;

/// For each kind.
const ROWS: u32 = 4096;
/// An edit reads a page of up to 16 buckets, and may write it anew. At this size, the sync costs more.
const MOST_ENTRIES: usize = 32;

/// The key of the row that an entry is in. The hash, FNV-1a, is part of the format.
pub(crate) fn row(kind: Kind, name: &str) -> String {
    let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{PREFIX}{kind}/{:03x}", name.bytes().fold(0x811c_9dc5, mix) % ROWS)
}

fn key(row: &str, least: &str) -> String {
    if least.is_empty() { row.into() } else { format!("{row}/{least}") }
}

/// The bucket that a name belongs in, after the least name that it may hold.
pub(crate) fn find(db: &sled::Db, row: &str, name: &str) -> Result<(String, Bucket), Error> {
    let Some((key, bytes)) = db.range(row..=&*key(row, name)).next_back().transpose()? else {
        return Ok(Default::default());
    };
    let least = String::from_utf8(key.get(row.len() + 1..).unwrap_or_default().into());
    least.ok().zip(decode(&bytes)).ok_or_else(|| damaged(&key))
}

/// Replaces the bucket that [`find`] gave. One that has grown too large is cut into equal parts.
pub(crate) fn stage(batch: &mut Batch, row: &str, least: &str, bucket: &Bucket) {
    if bucket.is_empty() {
        return batch.remove(&key(row, least));
    }
    let entries = Vec::from_iter(bucket);
    let part_size = entries.len().div_ceil(entries.len().div_ceil(MOST_ENTRIES));
    for (position, part) in entries.chunks(part_size).enumerate() {
        let least = if position == 0 { least } else { part[0].0 };
        batch.insert(&key(row, least), encode(part));
    }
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
        read(&key, &bytes)
    })
}

pub(crate) fn read(key: &[u8], bytes: &[u8]) -> Result<(Kind, Bucket), Error> {
    kind_of(key).zip(decode(bytes)).ok_or_else(|| damaged(key))
}

/// For each entry: the revision, the seal, then the name and the body, each after its length.
/// Numbers are big-endian.
pub(crate) fn encode(entries: &[(&String, &Record)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, Record { revision, seal, body }) in entries {
        bytes.extend(revision.to_be_bytes());
        bytes.push(*seal);
        put_counted(&mut bytes, name.as_bytes());
        put_counted(&mut bytes, body);
    }
    bytes
}

/// None if it is damaged.
fn decode(mut bytes: &[u8]) -> Option<Bucket> {
    let mut bucket = Bucket::new();
    while !bytes.is_empty() {
        let (revision, [seal]) =
            (u64::from_be_bytes(take_fixed(&mut bytes)?), take_fixed(&mut bytes)?);
        let name = str::from_utf8(take_counted(&mut bytes)?).ok()?;
        bucket
            .insert(name.into(), Record { revision, seal, body: take_counted(&mut bytes)?.into() });
    }
    Some(bucket)
}

/// What a sealed entry is bound to.
pub(crate) fn place(kind: Kind, name: &str) -> String {
    format!("{kind}/{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_is_fixed() {
        // The published FNV-1a hash of "foobar" is bf9cf968.
        let row = row(Kind::Agents, "foobar");
        assert_eq!(
            [key(&row, ""), key(&row, "foo")],
            ["entries/agents/968", "entries/agents/968/foo"]
        );
        let bytes = b"\0\0\0\0\0\0\0\x07\x01\0\0\0\x01a\0\0\0\x02{}";
        let bucket = decode(bytes).unwrap();
        assert_eq!(
            (bucket["a"].revision, bucket["a"].seal, &bucket["a"].body[..]),
            (7, 1, &b"{}"[..])
        );
        assert_eq!(encode(&Vec::from_iter(&bucket)), bytes);
        assert!((1..bytes.len()).all(|length| decode(&bytes[..length]).is_none()));
    }
}
