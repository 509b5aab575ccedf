//! An archive that is fed by hand, and cut off at each step.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use arrow_flight::FlightData;
use tempfile::TempDir;
use trapline_model::batch::Row;
use trapline_model::{Batch, Value};
use trapline_stream::{Encoder, Selection};

use crate::archive::{Archive, Rules};
use crate::file::Compression;

const HOUR: Duration = Duration::from_secs(3600);
const RULES: Rules = Rules { compression: Compression::Blosc, every: HOUR, size: 1 << 30 };

/// One connection to a host.
struct Feed(Encoder, Vec<FlightData>);

impl Feed {
    fn new() -> Self {
        let (encoder, schema) = Encoder::new(Selection::default()).unwrap();
        Self(encoder, vec![schema])
    }

    /// Each record has its number as its id and as the value of its one varbind. Gives how many
    /// were skipped.
    fn send(&mut self, archive: &mut Archive, numbers: Range<u64>) -> u64 {
        let mut batch = Batch::new("m".into(), 5);
        let (subject, object) = (batch.add_subject("sw1", []), batch.add_object("1.3", "", ""));
        for number in numbers.clone() {
            batch.push(Row { subject, object, ..Row::default() });
            batch.add_varbind(object, Value::Counter64(number), "", &[]);
            batch.add_field("message", Value::String(&message(number)));
        }
        self.0.add(&batch, 7, numbers.start);
        self.1.extend(self.0.finish(0, 0).unwrap());
        let decoded = archive.decode(0, std::mem::take(&mut self.1)).unwrap();
        let secured = archive.secure(decoded).unwrap();
        archive.append(secured).unwrap().skipped
    }
}

/// Some are absent, some come again, and the others come once.
fn message(number: u64) -> String {
    match number % 3 {
        0 => String::new(),
        1 => "again".into(),
        _ => format!("{number:500}"),
    }
}

fn open(dir: &Path) -> Archive {
    Archive::open(dir, "s", RULES).unwrap()
}

fn files(dir: &Path, ending: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == ending));
    paths.sort();
    paths
}

/// The folder as kill -9 would leave it now.
fn crash(dir: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in dir.read_dir().unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

#[track_caller]
fn assert_holds(dir: &Path, numbers: impl IntoIterator<Item = u64>) {
    let mut found = Vec::new();
    for path in files(dir, "h5") {
        let file = hdf5_metno::File::open(path).unwrap();
        let read = |name| file.dataset(name).unwrap().read_raw::<u64>().unwrap();
        let ids = read("records/id_number");
        assert_eq!(read("varbinds/value_unsigned"), ids);
        assert!(read("varbinds/record").into_iter().eq(0..ids.len() as u64));
        let (bytes, ends) =
            (file.dataset("strings/message/bytes").unwrap(), read("strings/message/ends"));
        let (bytes, ends) = (bytes.read_raw::<u8>().unwrap(), [&[0], &ends[..]].concat());
        for (&id, entry) in ids.iter().zip(read("records/message")) {
            let [start, end] = [entry, entry + 1].map(|at| ends[at as usize] as usize);
            assert_eq!(bytes[start..end], *message(id).as_bytes());
        }
        found.extend(ids);
    }
    assert_eq!(found, numbers.into_iter().collect::<Vec<_>>());
}

#[test]
fn what_was_secured_outlives_a_crash_and_is_not_archived_again() {
    let dir = TempDir::new().unwrap();
    let (mut archive, mut feed) = (open(dir.path()), Feed::new());
    feed.send(&mut archive, 1..10);
    archive.roll().unwrap();
    // This journal gets dictionaries that were sent before it began.
    feed.send(&mut archive, 10..70_000);
    feed.send(&mut archive, 70_005..70_008);

    let after = crash(dir.path());
    assert_holds(after.path(), 1..10);
    let mut archive = open(after.path());
    assert_holds(after.path(), (1..70_000).chain(70_005..70_008));
    assert_eq!(Feed::new().send(&mut archive, 5..70_010), 69_998);
    archive.roll().unwrap();
    let late = (70_000..70_005).chain(70_008..70_010);
    assert_holds(after.path(), (1..70_000).chain(70_005..70_008).chain(late));
    assert!(files(after.path(), "part").is_empty());
}

#[test]
fn a_journal_that_is_cut_anywhere_gives_its_whole_batches() {
    let dir = TempDir::new().unwrap();
    let (mut archive, mut feed) = (open(dir.path()), Feed::new());
    let length = |dir: &Path| dir.join(".s.journal").metadata().unwrap().len();
    feed.send(&mut archive, 1..5);
    let first = length(dir.path());
    feed.send(&mut archive, 5..9);
    for cut in [first, first + 3, first + 8, first + 100, length(dir.path()) - 1] {
        let after = crash(dir.path());
        let journal = fs::File::options().write(true).open(after.path().join(".s.journal"));
        journal.unwrap().set_len(cut).unwrap();
        open(after.path());
        assert_holds(after.path(), 1..5);
        assert!(files(after.path(), "damaged").is_empty());
    }

    let second = length(dir.path()) as usize;
    feed.send(&mut archive, 9..12);
    let first = first as usize;
    for damage in [second - 1..second, first + 3..first + 4, first..first + 512] {
        let after = crash(dir.path());
        let mut bytes = fs::read(after.path().join(".s.journal")).unwrap();
        bytes[damage].iter_mut().for_each(|byte| *byte = u8::from(*byte == 0));
        fs::write(after.path().join(".s.journal"), &bytes).unwrap();
        open(after.path());
        assert_holds(after.path(), 1..5);
        assert_eq!(fs::read(&files(after.path(), "damaged")[0]).unwrap(), bytes);
    }
}

#[test]
fn nothing_is_acknowledged_into_a_journal_that_has_been_deleted() {
    let dir = TempDir::new().unwrap();
    let (mut archive, mut feed) = (open(dir.path()), Feed::new());
    feed.send(&mut archive, 1..5);
    fs::remove_file(dir.path().join(".s.journal")).unwrap();
    let decoded = archive.decode(0, feed.0.finish(0, 0).unwrap()).unwrap();
    assert!(archive.secure(decoded).err().unwrap().to_string().contains("moved or deleted"));
}

#[test]
fn a_file_that_was_closed_but_not_named_gets_its_name_and_one_that_was_taken_away_stays_away() {
    let dir = TempDir::new().unwrap();
    let mut archive = open(dir.path());
    Feed::new().send(&mut archive, 1..5);
    archive.roll().unwrap();
    drop(archive);
    fs::rename(&files(dir.path(), "h5")[0], dir.path().join(".s.1.part")).unwrap();
    open(dir.path());
    assert_holds(dir.path(), 1..5);

    fs::remove_file(&files(dir.path(), "h5")[0]).unwrap();
    let mut archive = open(dir.path());
    assert_eq!(Feed::new().send(&mut archive, 1..5), 4);
    archive.roll().unwrap();
    assert_holds(dir.path(), []);
}

#[test]
fn a_file_is_due_by_age_or_by_size() {
    let dir = TempDir::new().unwrap();
    let mut archive = Archive::open(dir.path(), "s", Rules { size: 200_000, ..RULES }).unwrap();
    let mut feed = Feed::new();
    assert!(!archive.is_due(Instant::now() + HOUR));
    let before = Instant::now();
    feed.send(&mut archive, 1..5);
    assert!(!archive.is_due(before) && archive.is_due(Instant::now() + HOUR));
    feed.send(&mut archive, 5..200_000);
    assert!(archive.is_due(before));
}

#[test]
fn a_folder_in_use_and_a_journal_of_another_version_are_refused() {
    let dir = TempDir::new().unwrap();
    let refusal = || format!("{:#}", Archive::open(dir.path(), "s", RULES).err().unwrap());
    let archive = open(dir.path());
    assert!(refusal().contains("another trapline-ingest"));
    drop(archive);
    fs::write(dir.path().join(".s.journal"), "trapline-journal 2\n").unwrap();
    assert!(refusal().contains("version 1"));
}

#[test]
fn messages_are_written_as_they_come_and_do_not_fill_memory() {
    let dir = TempDir::new().unwrap();
    let (mut archive, mut feed) = (open(dir.path()), Feed::new());
    for start in (0..20_000).step_by(2_000) {
        feed.send(&mut archive, start..start + 2_000);
    }
    archive.roll().unwrap();
    assert_holds(dir.path(), 0..20_000);
    let file = hdf5_metno::File::open(&files(dir.path(), "h5")[0]).unwrap();
    let entries = file.dataset("records/message").unwrap().read_raw::<u32>().unwrap();
    assert!(entries[1] == entries[2_002] && entries[1] != entries[19_999]);
}
