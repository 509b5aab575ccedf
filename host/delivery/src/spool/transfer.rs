//! Whole segments: deleted, or renamed into another spool. A crash finds each in one spool.

use std::fs::{self, File};
use std::io;

use super::{Recovered, SegmentName, Spool, manifest};

impl Spool {
    /// Right only for a spool of which nothing is being delivered.
    pub fn records(&self) -> u64 {
        self.segments.values().map(|segment| segment.wanted_records).sum()
    }

    /// The oldest segment of the lowest priority.
    pub fn least_wanted(&self) -> Option<SegmentName> {
        let names = self.segments.values().map(|segment| segment.name);
        names.min_by_key(|name| (name.lane, name.age()))
    }

    /// Gives its records.
    pub fn delete(&mut self, name: SegmentName) -> u64 {
        let records = self.forget(name);
        manifest::write(&self.dir, self.segments.values(), true);
        let _ = fs::remove_file(name.path(&self.dir));
        records
    }

    fn forget(&mut self, name: SegmentName) -> u64 {
        self.open.retain(|_, (open, _)| *open != name);
        let Some(segment) = self.segments.remove(&name.number) else { return 0 };
        self.bytes -= segment.bytes;
        segment.wanted_records
    }

    /// Takes the oldest segments of `other`, with up to `room` frames, as generations of their own.
    /// What it has taken before an error is in `taken` too.
    pub fn take_from(
        &mut self,
        other: &mut Self,
        mut room: usize,
        taken: &mut Recovered,
    ) -> io::Result<()> {
        let mut offered: Vec<_> =
            other.segments.values().map(|segment| (segment.name, segment.wanted_frames)).collect();
        if offered.is_empty() {
            return Ok(());
        }
        offered.sort_by_key(|(name, _)| name.age());
        let highest = self.segments.values().map(|segment| segment.name.generation).max();
        self.make_dir()?;
        manifest::remove(&other.dir);
        for (old, frames) in offered {
            let Some(left) = room.checked_sub(frames) else { break };
            room = left;
            let generation = u32::from(highest.unwrap_or(0)) + 1 + u32::from(old.generation);
            let generation = generation.try_into().map_err(io::Error::other)?;
            let new = SegmentName { lane: old.lane, number: self.new_number(), generation };
            fs::rename(old.path(&other.dir), new.path(&self.dir))?;
            other.forget(old);
            self.adopt(&new.path(&self.dir), 0, taken)?;
        }
        self.write_manifest();
        other.write_manifest();
        [&self.dir, &other.dir].into_iter().try_for_each(|dir| File::open(dir)?.sync_all())
    }

    /// Unless something is left in it.
    pub fn remove_dir(&self) {
        let _ = fs::remove_dir(&self.dir);
    }
}
