//! A folder of files, in which each record is exactly once however the process ends.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_flight::FlightData;
use chrono::DateTime;
use trapline_stream::{Decoder, IdRun, Note, parse_id};

use crate::file::{ArchiveFile, Compression, Extent};
use crate::journal::{self, Head, Journal, Reader, Rest};
use crate::seen::Seen;

/// A file is closed early once its string tables take this much memory.
const MAX_TABLE_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Rules {
    pub compression: Compression,
    pub every: Duration,
    pub size: u64,
}

pub struct Archive {
    dir: PathBuf,
    stream: String,
    rules: Rules,
    /// Its `seen` takes in the open file too.
    head: Head,
    /// None until the last run's has been dealt with.
    journal: Option<Journal>,
    open: Option<(ArchiveFile, Instant)>,
    /// By source.
    decoders: HashMap<usize, Decoder>,
    /// The sources whose schema and dictionaries the journal has.
    journalled: HashSet<usize>,
    _lock: File,
}

/// A batch that has been read, and may yet be lost.
pub struct Decoded {
    source: usize,
    messages: Vec<FlightData>,
    batch: Secured,
}

/// A batch that may be acknowledged.
pub struct Secured {
    records: RecordBatch,
    pub note: Note,
}

pub struct Appended {
    pub new: Extent,
    pub skipped: u64,
}

impl Archive {
    /// What an earlier run left open is a closed file by the time that this returns.
    pub fn open(dir: &Path, stream: &str, rules: Rules) -> Result<Self> {
        fs::create_dir_all(dir)?;
        let lock = File::create(dir.join(format!(".{stream}.lock")))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another trapline-ingest archives this stream there; stop it, or choose another --dir"
                )
            }
            locked => locked?,
        }
        let client = format!("{:016x}", fastrand::u64(..));
        let mut archive = Self {
            dir: dir.into(),
            stream: stream.into(),
            rules,
            head: Head { client, number: 1, closed: None, seen: Seen::default() },
            journal: None,
            open: None,
            decoders: HashMap::new(),
            journalled: HashSet::new(),
            _lock: lock,
        };
        let path = archive.journal_path();
        if path.try_exists()? {
            archive
                .recover(&path)
                .with_context(|| format!("cannot recover from {}", path.display()))?;
        }
        archive.roll()?;
        Ok(archive)
    }

    pub fn client(&self) -> &str {
        &self.head.client
    }

    fn journal_path(&self) -> PathBuf {
        self.dir.join(format!(".{}.journal", self.stream))
    }

    fn part_path(&self, number: u64) -> PathBuf {
        self.dir.join(format!(".{}.{number}.part", self.stream))
    }

    fn recover(&mut self, path: &Path) -> Result<()> {
        let mut reader;
        (reader, self.head) = Reader::open(path)?;
        self.publish()?;
        while let Some((source, messages)) = reader.entry()? {
            let decoded = self.decode(source, messages)?;
            self.append(decoded.batch)?;
        }
        match reader.rest()? {
            Rest::Nothing => {}
            Rest::Torn => tracing::warn!(
                "the journal's last batch is not whole, as after a crash, and is left out"
            ),
            Rest::Damaged => {
                let kept =
                    self.dir.join(format!("{}-{:06}.damaged", self.stream, self.head.number));
                fs::copy(path, &kept)?;
                tracing::error!(
                    "the journal is damaged, and the records after the damage are not archived; it is kept as {}",
                    kept.display()
                );
            }
        }
        self.decoders.clear();
        Ok(())
    }

    /// An error is the source's, and changes nothing here.
    pub fn decode(&mut self, source: usize, mut messages: Vec<FlightData>) -> Result<Decoded> {
        let mut decoder = self.decoders.remove(&source).unwrap_or_default();
        let context: Vec<_> =
            decoder.context().filter(|_| !self.journalled.contains(&source)).cloned().collect();
        let mut last = None;
        for message in &messages {
            last = decoder.read(message)?;
        }
        let (records, note) = last.context("the collector sent a note without a batch")?;
        self.decoders.insert(source, decoder);
        messages.splice(..0, context);
        Ok(Decoded { source, messages, batch: Secured { records, note } })
    }

    pub fn secure(&mut self, Decoded { source, messages, batch }: Decoded) -> Result<Secured> {
        let path = self.journal_path();
        let journal = self.journal.as_mut().context("the journal is closed")?;
        journal.append(source, &messages).context("cannot write the journal")?;
        ensure!(
            journal.is_at(&path),
            "{} was moved or deleted; it has the records of the open file, so put it back if you can",
            path.display()
        );
        self.journalled.insert(source);
        Ok(batch)
    }

    pub fn append(&mut self, Secured { records, note }: Secured) -> Result<Appended> {
        let mut new = Extent::default();
        for part in self.unseen(&records, &note.ids) {
            let (file, _) = match self.open.take() {
                Some(open) => self.open.insert(open),
                None => {
                    let path = self.part_path(self.head.number);
                    let file = ArchiveFile::create(&path, &self.stream, self.rules.compression)?;
                    self.open.insert((file, Instant::now()))
                }
            };
            new.join(file.append(&part)?);
        }
        note.ids.iter().for_each(|&run| self.head.seen.add(run));
        Ok(Appended { new, skipped: records.num_rows() as u64 - new.records })
    }

    /// The stretches of rows that the archive does not have.
    fn unseen(&self, records: &RecordBatch, runs: &[IdRun]) -> Vec<RecordBatch> {
        let seen = &self.head.seen;
        let is_new = |id: Option<&str>| {
            let id = id.and_then(parse_id);
            id.is_none_or(|(prefix, first)| !seen.has_any_of(IdRun { prefix, first, count: 1 }))
        };
        let news: Vec<_> = match runs.iter().any(|&run| seen.has_any_of(run)) {
            true => records["id"].as_string::<i64>().iter().map(is_new).collect(),
            false => vec![true; records.num_rows()],
        };
        let mut end = 0;
        let stretch = |alike: &[bool]| {
            end += alike.len();
            alike[0].then(|| records.slice(end - alike.len(), alike.len()))
        };
        news.chunk_by(PartialEq::eq).filter_map(stretch).collect()
    }

    pub fn is_due(&self, now: Instant) -> bool {
        let Rules { every, size, .. } = self.rules;
        let is_full =
            |file: &ArchiveFile| file.bytes() >= size || file.table_bytes() >= MAX_TABLE_BYTES;
        (!self.journalled.is_empty()
            && self.journal.as_ref().is_some_and(|journal| journal.bytes() >= size))
            || self
                .open
                .as_ref()
                .is_some_and(|(file, since)| now - *since >= every || is_full(file))
    }

    /// Closes the open file, if there is one, and begins a new journal. That is the moment from
    /// which the file counts: before it, a restart builds the file again; after it, only names it.
    pub fn roll(&mut self) -> Result<()> {
        if let Some((file, _)) = self.open.take() {
            let extent = file.close()?;
            let began = DateTime::from_timestamp_micros(extent.first_time).unwrap_or_default();
            let (began, number) = (began.format("%Y%m%dT%H%M%SZ"), self.head.number);
            self.head.closed = Some(format!("{}-{began}-{number:06}.h5", self.stream));
            self.head.number += 1;
        }
        let journal = Journal::begin(&self.journal_path(), &self.head);
        self.journal = Some(journal.context("cannot write the journal")?);
        self.journalled.clear();
        self.publish()
    }

    fn publish(&self) -> Result<()> {
        let part = self.part_path(self.head.number.saturating_sub(1));
        let Some(name) = self.head.closed.as_ref().filter(|_| part.exists()) else { return Ok(()) };
        let path = self.dir.join(name);
        if path.exists() {
            bail!("{} is in the way of a new file of that name; move it", path.display());
        }
        journal::rename(&part, &path)?;
        tracing::info!("closed {}", path.display());
        Ok(())
    }
}
