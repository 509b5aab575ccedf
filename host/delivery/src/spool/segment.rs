//! A segment's name, and what is known of it without reading it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const FORMAT: &str = "v1";

/// `PRIORITY-NUMBER.v1`, or `PRIORITY-NUMBER-GENERATION.v1` for one that came from another spool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentName {
    pub lane: u8,
    pub number: u32,
    /// Frames are in order only among those of one generation. A higher one is sent first.
    pub generation: u16,
}

pub struct Segment {
    pub name: SegmentName,
    pub bytes: u64,
    /// All that it holds, wanted or not.
    pub records: u32,
    pub wanted_frames: usize,
    /// As of when they were found or appended.
    pub wanted_records: u64,
}

impl SegmentName {
    pub fn path(self, dir: &Path) -> PathBuf {
        let Self { lane, number, generation } = self;
        dir.join(match generation {
            0 => format!("{lane:02}-{number:010}.{FORMAT}"),
            _ => format!("{lane:02}-{number:010}-{generation}.{FORMAT}"),
        })
    }

    pub fn of(file: &Path) -> Option<Self> {
        let mut parts = file.file_stem()?.to_str()?.split('-');
        let (lane, number) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let generation = parts.next().map_or(Ok(0), str::parse).ok()?;
        Some(Self { lane, number, generation })
            .filter(|name| Some(file) == file.parent().map(|dir| name.path(dir)).as_deref())
    }

    /// The oldest is the least.
    pub fn age(self) -> (Reverse<u16>, u32) {
        (Reverse(self.generation), self.number)
    }
}

impl Segment {
    pub fn new(name: SegmentName) -> Self {
        Self { name, bytes: 0, records: 0, wanted_frames: 0, wanted_records: 0 }
    }
}
