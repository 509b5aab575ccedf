//! The list of a spool's segments, by which a start notices one that is gone or has lost its end.
//!
//! It lies beside the spool's folder, as `.NAME.manifest.v1`: a line of JSON, and that line's
//! CRC-32. It holds no records, so one that is damaged or missing is only made again.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Segment, SegmentName};

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: SegmentName,
    pub records: u32,
    pub wanted_records: u64,
}

fn path(dir: &Path) -> PathBuf {
    let name = dir.file_name().unwrap_or_default();
    dir.with_file_name(format!(".{}.manifest.v1", name.display()))
}

pub fn read(dir: &Path) -> Option<Vec<Listed>> {
    let text = fs::read_to_string(path(dir)).ok()?;
    let mut lines = text.lines();
    let (json, checksum) = (lines.next()?, lines.next()?.parse::<u32>().ok()?);
    serde_json::from_str(json).ok().filter(|_| crc32fast::hash(json.as_bytes()) == checksum)
}

pub fn remove(dir: &Path) {
    let _ = fs::remove_file(path(dir));
}

/// One that lists too much is a false alarm. So it is synced before a segment is deleted, and
/// removed if it cannot be written.
pub fn write<'a>(dir: &Path, segments: impl Iterator<Item = &'a Segment>, sync: bool) {
    let listed =
        Vec::from_iter(segments.map(|&Segment { name, records, wanted_records, .. }| Listed {
            name,
            records,
            wanted_records,
        }));
    let write = || -> io::Result<()> {
        let json = serde_json::to_string(&listed)?;
        let text = format!("{json}\n{}\n", crc32fast::hash(json.as_bytes()));
        let mut options = OpenOptions::new();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(path(dir))?;
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)?;
        if sync { file.sync_data() } else { Ok(()) }
    };
    if listed.is_empty() || write().is_err() {
        remove(dir);
    }
}
