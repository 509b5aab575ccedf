//! The stored form of alarms: a header, and then frames.
//!
//! | Bytes | Holds, little-endian |
//! |---|---|
//! | 4, 4 | the header: the magic `TLAL`, and the version |
//! | 4, 4 | of each frame: the length and the CRC-32 of its rest |
//! | 8 | its number, which is higher than any before it, in earlier files too |
//! | | a list of [`Change`], as JSON |

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Change, Saved, SavedAgent};

pub const HEADER: &[u8; 8] = b"TLAL\x01\0\0\0";

/// What a file holds, as far as it can be read.
#[derive(Debug, Default)]
pub struct Recovered {
    pub saved: Saved,
    /// That of the last sound frame, or 0.
    pub last_frame: u64,
    pub end: End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    Sound,
    /// In the middle of a frame, as after a crash.
    Cut,
    /// Or of another version.
    #[default]
    Damaged,
}

pub fn write_frame(number: u64, changes: &[Change], out: &mut Vec<u8>) {
    let body = with_json(&number.to_le_bytes(), changes);
    out.extend((body.len() as u32).to_le_bytes());
    out.extend(crc32fast::hash(&body).to_le_bytes());
    out.extend(body);
}

pub fn read(file: &[u8]) -> Recovered {
    let mut recovered = Recovered::default();
    let Some(mut rest) = file.strip_prefix(HEADER) else { return recovered };
    while !rest.is_empty() {
        let mut word = || Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
        let (length, checksum) = (word(), word());
        let Some((body, checksum)) =
            length.and_then(|n| rest.split_off(..n as usize)).zip(checksum)
        else {
            return Recovered { end: End::Cut, ..recovered };
        };
        let parts = body.split_first_chunk().filter(|_| crc32fast::hash(body) == checksum);
        let frame =
            parts.and_then(|(number, json)| Some((number, from_json::<Vec<Change>>(json)?)));
        let Some((number, changes)) = frame else { return recovered };
        changes.into_iter().for_each(|change| recovered.saved.apply(change));
        recovered.last_frame = u64::from_le_bytes(*number);
    }
    Recovered { end: End::Sound, ..recovered }
}

/// As one node leaves it for another: the header, and JSON.
pub fn write_agent(agent: &SavedAgent) -> Vec<u8> {
    with_json(HEADER, agent)
}

pub fn read_agent(bytes: &[u8]) -> Option<SavedAgent> {
    from_json(bytes.strip_prefix(HEADER)?)
}

fn with_json(start: &[u8], content: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut bytes = start.to_vec();
    // Writing to memory does not fail, and every key is text.
    let _ = serde_json::to_writer(&mut bytes, content);
    bytes
}

fn from_json<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_slice(json).ok()
}
