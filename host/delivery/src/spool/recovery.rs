//! Finds the frames that an earlier run left. Only headers are read, so a start is quick.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use trapline_model::time::Micros;

use super::frame::{HEADER_BYTES, Header};
use super::{Place, Progress, SegmentName};

/// Reached after some 250 million starts. It leaves the queue room to count on.
const HIGHEST_KEY: u64 = 1 << 60;

/// A frame that is not done with.
pub struct Found {
    pub place: Place,
    pub key: u64,
    pub since: Micros,
    pub records: u32,
    pub done: Progress,
}

impl Found {
    pub fn left(&self) -> u64 {
        (self.records - self.done.records).into()
    }

    /// A number above that of every batch in it.
    pub fn after(&self) -> u64 {
        self.key + (1 << 32)
    }
}

#[derive(Default)]
pub struct Recovered {
    pub frames: Vec<Found>,
    /// For each stretch that cannot be read, its lane and the records that it is known to have held.
    pub gaps: Vec<(usize, u64)>,
    /// What an operator should know.
    pub complaints: Vec<String>,
}

impl Recovered {
    /// Gives the size of the file and its records, which are known to have been at least `listed`.
    /// A frame whose batches are cut short is found like any other, and counted when it is read.
    pub(super) fn scan(
        &mut self,
        path: &Path,
        segment: SegmentName,
        listed: u32,
    ) -> io::Result<(u64, u32)> {
        let lane = segment.lane;
        let mut file = BufReader::new(File::open(path)?);
        let size = file.get_ref().metadata()?.len();
        let (mut offset, mut expected, mut in_gap, gaps_before) = (0, 0u32, false, self.gaps.len());
        let mut bytes = [0; HEADER_BYTES];
        while offset + HEADER_BYTES as u64 <= size.min(u32::MAX.into()) {
            file.read_exact(&mut bytes)?;
            let header = Header::read(&bytes);
            let step = header.map_or(1, |header| HEADER_BYTES as u64 + u64::from(header.length));
            if let Some(Header { length, records, records_before, key, since, done, .. }) = header {
                if in_gap {
                    self.gaps.push((lane.into(), records_before.saturating_sub(expected).into()));
                }
                expected = records_before.saturating_add(records);
                let place = Place { segment, offset: offset as u32, length };
                self.frames.extend((done.records < records).then_some(Found {
                    place,
                    key: key.min(HIGHEST_KEY),
                    since,
                    records,
                    done,
                }));
            }
            in_gap = header.is_none();
            offset += step;
            file.seek_relative(step as i64 - HEADER_BYTES as i64)?;
        }
        let cut_off = listed.saturating_sub(expected);
        self.gaps.extend((offset < size || cut_off > 0).then_some((lane.into(), cut_off.into())));
        if self.gaps.len() > gaps_before {
            self.complaints
                .push(format!("{} is damaged; its sound batches are kept", path.display()));
        }
        Ok((size, expected))
    }
}
