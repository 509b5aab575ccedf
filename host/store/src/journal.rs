//! Every write to the store, with checksums, and the number of the last that was acknowledged.
//!
//! `config.journal` is the line `trapline-journal 1` and then a frame for each commit. The first
//! frame has the whole store. A frame is its length in eight bytes, its pairs, and the CRC-32 of
//! both. A pair is a key after its length, then 0 for a removal, or 1 and a value after its length.
//! Numbers are big-endian.
//!
//! `config.head` is the line `trapline-head 1` and one frame, which holds a commit's number. Without
//! it, a journal that was cut would pass for one whose last write a crash has interrupted.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::files::{self, JOURNAL_FILE};
use crate::pairs::{Batch, Pairs, put_counted, take_counted, take_fixed};

pub(crate) const HEAD_FILE: &str = "config.head";
const JOURNAL_LINE: &[u8] = b"trapline-journal 1\n";
const HEAD_LINE: &[u8] = b"trapline-head 1\n";
/// A journal is compacted once it has doubled, and has grown by this much.
const LEAST_GROWTH: u64 = 1 << 20;

/// What the sound frames at the start of a journal add up to.
#[derive(Default)]
pub(crate) struct Replayed {
    pub pairs: Pairs,
    /// Where those frames end.
    pub length: u64,
}

/// A file that cannot be read has no sound frames.
pub(crate) fn replay(data_dir: &Path) -> Replayed {
    let bytes = fs::read(data_dir.join(JOURNAL_FILE)).unwrap_or_default();
    let (mut replayed, mut rest) =
        (Replayed::default(), bytes.strip_prefix(JOURNAL_LINE).unwrap_or_default());
    while let Some(batch) = take_frame(&mut rest).and_then(decode) {
        for (key, value) in batch.0 {
            match value {
                Some(value) => replayed.pairs.insert(key, value),
                None => replayed.pairs.remove(&key),
            };
        }
        replayed.length = (bytes.len() - rest.len()) as u64;
    }
    replayed
}

/// None if the file is missing or damaged.
pub(crate) fn read_head(data_dir: &Path) -> Option<u64> {
    let bytes = fs::read(data_dir.join(HEAD_FILE)).ok()?;
    let number = take_frame(&mut bytes.strip_prefix(HEAD_LINE)?)?;
    Some(u64::from_be_bytes(number.try_into().ok()?))
}

/// In place: it is far smaller than a sector, which a disk writes whole or not at all.
pub(crate) fn write_head(data_dir: &Path, commit: u64) -> Result<(), Error> {
    let path = data_dir.join(HEAD_FILE);
    let bytes = framed(HEAD_LINE, |bytes| bytes.extend(commit.to_be_bytes()));
    let write = || {
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path)?;
        file.write_all(&bytes)?;
        file.sync_data()
    };
    write().map_err(Error::at(&path))
}

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    compact_at: u64,
}

impl Journal {
    /// Replaces the journal with one frame.
    pub fn create(data_dir: &Path, pairs: &Pairs) -> Result<Self, Error> {
        let puts = pairs.iter().map(|(key, value)| (key, Some(value)));
        let bytes = framed(JOURNAL_LINE, |bytes| encode(bytes, puts));
        files::replace(&data_dir.join(JOURNAL_FILE), &bytes)?;
        Self::resume(data_dir, pairs, bytes.len() as u64)
    }

    /// Drops what lies past `length`, which a crash has left.
    pub fn resume(data_dir: &Path, pairs: &Pairs, length: u64) -> Result<Self, Error> {
        let path = data_dir.join(JOURNAL_FILE);
        let open = || -> io::Result<File> {
            let file = OpenOptions::new().append(true).open(&path)?;
            file.set_len(length)?;
            file.sync_data().map(|()| file)
        };
        let file = open().map_err(Error::at(&path))?;
        let live: usize = pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
        Ok(Self { path, file, length, compact_at: 2 * live as u64 + LEAST_GROWTH })
    }

    pub fn append(&mut self, batch: &Batch) -> Result<(), Error> {
        let pairs = batch.0.iter().map(|(key, value)| (key, value.as_ref()));
        let bytes = framed(&[], |bytes| encode(bytes, pairs));
        self.length += bytes.len() as u64;
        let written = self.file.write_all(&bytes).and_then(|()| self.file.sync_data());
        written.map_err(Error::at(&self.path))
    }

    pub fn mebibytes(&self) -> u64 {
        self.length >> 20
    }

    pub fn needs_compaction(&self) -> bool {
        self.length > self.compact_at
    }
}

fn framed(before: &[u8], fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = [before, &[0; 8]].concat();
    let body = bytes.len();
    fill(&mut bytes);
    let length = (bytes.len() - body) as u64;
    bytes[before.len()..body].copy_from_slice(&length.to_be_bytes());
    let checksum = crc32fast::hash(&bytes[before.len()..]);
    bytes.extend(checksum.to_be_bytes());
    bytes
}

fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let whole = *bytes;
    let length = usize::try_from(u64::from_be_bytes(take_fixed(bytes)?)).ok()?;
    let body = bytes.split_off(..length)?;
    (take_fixed(bytes)? == crc32fast::hash(&whole[..8 + length]).to_be_bytes()).then_some(body)
}

fn encode<'a>(bytes: &mut Vec<u8>, pairs: impl Iterator<Item = (&'a String, Option<&'a Vec<u8>>)>) {
    for (key, value) in pairs {
        put_counted(bytes, key.as_bytes());
        bytes.push(value.is_some().into());
        value.into_iter().for_each(|value| put_counted(bytes, value));
    }
}

fn decode(mut bytes: &[u8]) -> Option<Batch> {
    let mut batch = Batch::default();
    while !bytes.is_empty() {
        let key = str::from_utf8(take_counted(&mut bytes)?).ok()?;
        match take_fixed(&mut bytes)? {
            [0] => batch.remove(key),
            _ => batch.insert(key, take_counted(&mut bytes)?),
        }
    }
    Some(batch)
}
