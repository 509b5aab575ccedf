//! One output's files.
//!
//! A segment is a run of frames of one priority. It is only appended to, by the run that made it,
//! and is deleted once none of its frames is wanted.

mod codec;
mod frame;
mod manifest;
mod place;
mod recovery;
mod segment;
mod transfer;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::frame::{Frame, Progress};
use self::frame::{HEADER_BYTES, MARK_OFFSET};
use self::manifest::Listed;
pub use self::place::Place;
pub use self::recovery::{Found, Recovered};
use self::segment::{Segment, SegmentName};
use crate::queued::Queued;

#[derive(Clone, Copy, Debug)]
pub enum SpoolUpdate {
    Mark(Place, Progress),
    /// The frame has been delivered or dropped.
    Discard(Place),
}

pub struct Spool {
    dir: PathBuf,
    segments: BTreeMap<u32, Segment>,
    /// The segment that each lane appends to.
    open: BTreeMap<u8, (SegmentName, Arc<File>)>,
    /// Files and folders that have changed since the last sync.
    unsynced: Vec<Arc<File>>,
    next_segment: u32,
    bytes: u64,
}

/// None if the frame is damaged or gone. After an error it is worth trying again.
pub fn read(dir: &Path, place: Place) -> io::Result<Option<Vec<Queued>>> {
    let read = || {
        let file = File::open(place.segment.path(dir))?;
        let size = file.metadata()?.len().min(HEADER_BYTES as u64 + u64::from(place.length));
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, place.offset.into()).map(|()| bytes)
    };
    match read() {
        Ok(bytes) => Ok(Frame::unpack_bytes(&bytes)),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        // With its folder gone too, the disk may only be unmounted.
        Err(error) if error.kind() == ErrorKind::NotFound && dir.is_dir() => Ok(None),
        Err(error) => Err(error),
    }
}

impl Spool {
    /// For a folder that holds no segment.
    pub fn empty(dir: PathBuf) -> Self {
        let (segments, open, unsynced) = Default::default();
        Self { dir, segments, open, unsynced, next_segment: 0, bytes: 0 }
    }

    /// Never fails: what cannot be read is left alone and complained of. The folder is made when
    /// it is first needed.
    pub fn open(dir: PathBuf) -> (Self, Recovered) {
        let (mut spool, mut recovered) = (Self::empty(dir), Recovered::default());
        let listed = fs::read_dir(&spool.dir).and_then(|entries| {
            entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()
        });
        let paths = match listed {
            Ok(paths) => paths,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => {
                recovered.complaints.push(format!("{}: {error}", spool.dir.display()));
                return (spool, recovered);
            }
        };
        let expected = manifest::read(&spool.dir).into_iter().flatten();
        let mut expected =
            BTreeMap::from_iter(expected.map(|one| (one.name.path(&spool.dir), one)));
        manifest::remove(&spool.dir);
        for path in paths {
            let records = expected.remove(&path).map_or(0, |listed| listed.records);
            if let Err(error) = spool.adopt(&path, records, &mut recovered) {
                recovered.complaints.push(format!("{} is left alone: {error}", path.display()));
            }
        }
        for (path, Listed { name, wanted_records, .. }) in expected {
            recovered.gaps.push((name.lane.into(), wanted_records));
            let complaint =
                format!("{} is gone, with up to {wanted_records} records", path.display());
            recovered.complaints.push(complaint);
        }
        spool.write_manifest();
        (spool, recovered)
    }

    fn write_manifest(&self) {
        manifest::write(&self.dir, self.segments.values(), false);
    }

    /// It is known to have held at least `records`.
    fn adopt(&mut self, file: &Path, records: u32, recovered: &mut Recovered) -> io::Result<()> {
        let name = SegmentName::of(file)
            .ok_or_else(|| io::Error::other("it is no segment, or one of a newer trapline"))?;
        self.next_segment = self.next_segment.max(name.number.saturating_add(1));
        let before = recovered.frames.len();
        let (bytes, records) = recovered
            .scan(file, name, records)
            .inspect_err(|_| recovered.frames.truncate(before))?;
        let wanted = &recovered.frames[before..];
        if wanted.is_empty() {
            return fs::remove_file(file);
        }
        let (wanted_frames, wanted_records) = (wanted.len(), wanted.iter().map(Found::left).sum());
        let segment = Segment { name, bytes, records, wanted_frames, wanted_records };
        self.segments.insert(name.number, segment);
        self.bytes += bytes;
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The frame is not safe before [`sync`](Self::sync). A segment ends at `segment_bytes`.
    pub fn append(&mut self, lane: u8, frame: &Frame, segment_bytes: u64) -> io::Result<Place> {
        let has_room = |(name, _): &(SegmentName, Arc<File>)| {
            self.segments.get(&name.number).is_some_and(|segment| segment.bytes < segment_bytes)
        };
        let (name, file) = match self.open.remove(&lane).filter(has_room) {
            Some(open) => open,
            None => self.begin_segment(lane)?,
        };
        let segment = self.segments.entry(name.number).or_insert_with(|| Segment::new(name));
        let place =
            Place { segment: name, offset: segment.bytes as u32, length: frame.header.length };
        let (bytes, end) = (frame.to_bytes(segment.records), segment.bytes);
        segment.wanted_frames += 1;
        if let Err(error) = file.write_all_at(&bytes, end) {
            let _ = file.set_len(end);
            self.discard(place);
            return Err(error);
        }
        (segment.bytes, segment.records) =
            (end + frame.len(), segment.records.saturating_add(frame.header.records));
        segment.wanted_records += u64::from(frame.header.records);
        self.bytes += frame.len();
        if !self.unsynced.iter().any(|known| Arc::ptr_eq(known, &file)) {
            self.unsynced.push(file.clone());
        }
        self.open.insert(lane, (name, file));
        Ok(place)
    }

    fn make_dir(&self) -> io::Result<()> {
        if self.dir.is_dir() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        self.dir.ancestors().skip(1).take(2).try_for_each(|above| File::open(above)?.sync_all())
    }

    /// Whether a frame could be written now.
    pub fn probe(&self) -> io::Result<()> {
        self.make_dir()
            .and_then(|()| tempfile::tempfile_in(&self.dir)?.write_all_at(&[0; 64 << 10], 0))
    }

    fn begin_segment(&mut self, lane: u8) -> io::Result<(SegmentName, Arc<File>)> {
        self.make_dir()?;
        let name = SegmentName { lane, number: self.new_number(), generation: 0 };
        self.unsynced.push(File::open(&self.dir)?.into());
        Ok((name, File::create_new(name.path(&self.dir))?.into()))
    }

    fn new_number(&mut self) -> u32 {
        let number = self.next_segment;
        self.next_segment = number.wrapping_add(1);
        number
    }

    /// After an error nothing since the last sync is safe, and no open segment is used again.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.unsynced.is_empty() {
            return Ok(());
        }
        let synced = self.unsynced.drain(..).try_for_each(|file| file.sync_all());
        synced.inspect(|()| self.write_manifest()).inspect_err(|_| self.open.clear())
    }

    /// An update that fails only makes for repeats after a restart.
    pub fn apply(&mut self, updates: Vec<SpoolUpdate>) {
        for update in &updates {
            if let SpoolUpdate::Discard(place) = *update {
                self.discard(place);
            }
        }
        for update in updates {
            let (place, done) = match update {
                SpoolUpdate::Mark(place, done) => (place, done),
                SpoolUpdate::Discard(place) => (place, Progress::ALL),
            };
            if self.segments.contains_key(&place.segment.number) {
                let file = OpenOptions::new().write(true).open(place.segment.path(&self.dir));
                let _ = file.and_then(|file| {
                    file.write_all_at(
                        &done.to_bytes(),
                        u64::from(place.offset) + MARK_OFFSET as u64,
                    )
                });
            }
        }
    }

    fn discard(&mut self, place: Place) {
        let Some(segment) = self.segments.get_mut(&place.segment.number) else { return };
        segment.wanted_frames -= 1;
        if segment.wanted_frames == 0 {
            self.delete(place.segment);
        }
    }
}
