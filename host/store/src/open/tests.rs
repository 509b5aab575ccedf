use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};
use trapline_config::Change;

use super::*;
use crate::Edit;
use crate::pairs::Batch;

pub(super) fn put(kind: Kind, name: &str, keys: &str) -> Change {
    let after = Some(Entry::from_revealed(kind, name, keys.as_bytes()).unwrap());
    Change { kind, name: name.into(), before: None, after }
}

pub(super) fn credential() -> Change {
    put(Kind::Credentials, "lab", "version = 1\ncommunity = 'hunter2'")
}

pub(super) fn agent(name: &str) -> Change {
    put(Kind::Agents, name, "address = '192.0.2.1'\ncredential = 'lab'")
}

pub(super) fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The folder as a kill would leave it, with the store still open.
pub(super) fn crash_image(folder: &TempDir) -> TempDir {
    let image = tempdir().unwrap();
    for file in files_below(folder.path()) {
        let copy = image.path().join(file.strip_prefix(folder).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    image
}

/// The folder with its database alone, as the formats before the journal have it.
pub(super) fn image_of_format(format: u64, folder: &TempDir, store: Store) -> TempDir {
    store.db.insert(FORMAT_KEY, &format.to_be_bytes()).unwrap();
    store.db.remove(COMMIT_KEY).unwrap();
    store.db.flush().unwrap();
    let image = crash_image(folder);
    for name in [JOURNAL_FILE, journal::HEAD_FILE] {
        fs::remove_file(image.path().join(name)).unwrap();
    }
    image
}

fn image_with_secret(passphrase: Option<&[u8]>) -> TempDir {
    let folder = tempdir().unwrap();
    let (mut store, _) = Store::open(folder.path(), passphrase).unwrap();
    store.commit(&Edit { changes: &[credential(), agent("sw1")], ..Edit::default() }).unwrap();
    crash_image(&folder)
}

fn refusal(folder: &TempDir, passphrase: Option<&[u8]>) -> Error {
    Store::open(crash_image(folder).path(), passphrase).err().unwrap()
}

#[test]
fn commits_outlive_a_crash() {
    let folder = tempdir().unwrap();
    let (mut store, mut expected) = Store::open(folder.path(), None).unwrap();
    let many = (0..3000).map(|n| agent(&format!("sw{n}"))).chain([credential()]).collect();
    for changes in [many, vec![agent("late"), Change { after: None, ..agent("sw7") }]] {
        store.commit(&Edit { changes: &changes, ..Edit::default() }).unwrap();
        expected.apply(&changes);
    }
    let image = crash_image(&folder);
    let (store, config) = Store::open(image.path(), None).unwrap();
    assert_eq!(config, expected);
    assert_eq!(store.revision(), 2);
    let revisions = ["sw1", "late", "sw7"].map(|n| store.revision_of(Kind::Agents, n).unwrap());
    assert_eq!(revisions, [Some(1), Some(2), None]);
}

/// Names that share one of three neighbouring rows, as those of a huge fleet do.
fn crowded_names(count: usize) -> Vec<String> {
    let rows = ["entries/agents/967", "entries/agents/968", "entries/agents/969"];
    let names = (0..).map(|number| format!("sw{number}"));
    names.filter(|name| rows.contains(&&*bucket::row(Kind::Agents, name))).take(count).collect()
}

fn largest_bucket(store: &Store) -> usize {
    bucket::all(&store.db).map(|stored| stored.unwrap().1.len()).max().unwrap_or(0)
}

#[test]
fn crowded_rows_keep_each_entry_once_in_small_buckets() {
    let (folder, names) = (tempdir().unwrap(), crowded_names(1200));
    let (mut store, mut expected) = Store::open(folder.path(), None).unwrap();
    let (mut random, mut revisions) = (fastrand::Rng::with_seed(9), BTreeMap::new());
    // Of a hundred names, how many are changed, and how many of those are deleted.
    for (changed, deleted) in [(20, 0), (90, 5), (1, 50), (100, 97), (3, 0), (80, 20), (100, 100)] {
        let mut changes = Vec::new();
        for name in &names {
            if random.u8(..100) < changed {
                let after = agent(name).after.filter(|_| random.u8(..100) >= deleted);
                revisions.insert(name, after.as_ref().map(|_| store.revision() + 1));
                changes.push(Change { after, ..agent(name) });
            }
        }
        store.commit(&Edit { changes: &changes, ..Edit::default() }).unwrap();
        expected.apply(&changes);

        for (name, revision) in &revisions {
            assert_eq!(store.revision_of(Kind::Agents, name).unwrap(), *revision, "{name}");
        }
        let stored: usize = bucket::all(&store.db).map(|stored| stored.unwrap().1.len()).sum();
        assert_eq!(stored, revisions.values().flatten().count());
        assert!(largest_bucket(&store) <= 32);
        assert_eq!(Store::open(crash_image(&folder).path(), None).unwrap().1, expected);
    }
    assert!(bucket::all(&store.db).next().is_none());
}

#[test]
fn the_first_format_opens_whole_and_its_large_buckets_are_cut_when_edited() {
    let (old, names) = (image_with_secret(Some(b"right")), crowded_names(450));
    let (store, mut expected) = Store::open(old.path(), Some(b"right")).unwrap();
    let mut rows: BTreeMap<_, Vec<u8>> = BTreeMap::new();
    for name in &names {
        let bytes = rows.entry(bucket::row(Kind::Agents, name)).or_default();
        bytes.extend(b"\0\0\0\0\0\0\0\x01\0");
        for part in [name, r#"{"address":"192.0.2.1","credential":"lab"}"#] {
            bytes.extend((part.len() as u32).to_be_bytes().iter().chain(part.as_bytes()));
        }
        expected.apply(&[agent(name)]);
    }
    for (key, bytes) in rows {
        store.db.insert(key, bytes).unwrap();
    }

    let image = image_of_format(1, &old, store);
    let (mut store, config) = Store::open(image.path(), Some(b"right")).unwrap();
    let format = number(&database::pairs(&store.db).unwrap(), FORMAT_KEY).unwrap();
    assert_eq!((&config, format), (&expected, Some(3)));
    assert!(largest_bucket(&store) > 100);
    let changes = Vec::from_iter(names.iter().step_by(10).map(|name| agent(name)));
    store.commit(&Edit { changes: &changes, ..Edit::default() }).unwrap();
    assert!(largest_bucket(&store) <= 32);
    assert_eq!(Store::open(crash_image(&image).path(), Some(b"right")).unwrap().1, expected);
}

#[test]
fn no_file_holds_a_secret_in_the_clear() {
    let image = image_with_secret(None);
    let read = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    let all: String = files_below(image.path()).into_iter().map(read).collect();
    assert!(all.contains("192.0.2.1") && !all.contains("hunter2"));
}

#[test]
fn a_passphrase_must_be_the_same() {
    let image = image_with_secret(Some(b"right"));
    assert!(matches!(refusal(&image, Some(b"wrong")), Error::WrongKey(_)));
    assert!(matches!(refusal(&image, None), Error::PassphraseMissing));
    let (_, config) = Store::open(image.path(), Some(b"right")).unwrap();
    assert_eq!(config.get(Kind::Credentials, "lab"), credential().after);
    assert!(!image.path().join("secret.key").exists());
}

#[test]
fn a_key_file_must_be_the_same() {
    let image = image_with_secret(None);
    assert!(matches!(refusal(&image, Some(b"new")), Error::PassphraseUnexpected(_)));
    fs::write(image.path().join("secret.key"), "00".repeat(32)).unwrap();
    assert!(matches!(refusal(&image, None), Error::WrongKey(_)));
    fs::remove_file(image.path().join("secret.key")).unwrap();
    assert!(matches!(refusal(&image, None), Error::KeyFileMissing(_)));
}

#[test]
fn generated_files_are_private_and_lasting() {
    let folder = tempdir().unwrap();
    let _store = Store::open(folder.path(), None).unwrap();
    let token = crate::admin_token(folder.path()).unwrap();
    assert_eq!(crate::admin_token(folder.path()).unwrap(), token);
    for file in ["secret.key", crate::TOKEN_FILE] {
        let mode = folder.path().join(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn a_folder_serves_one_store() {
    let folder = tempdir().unwrap();
    let _first = Store::open(folder.path(), None).unwrap();
    assert!(matches!(Store::open(folder.path(), None), Err(Error::Locked(_))));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempdir().unwrap();
    let (mut store, mut batch) = (Store::open(folder.path(), None).unwrap().0, Batch::default());
    batch.insert(FORMAT_KEY, 4_u64.to_be_bytes());
    store.write(batch).unwrap();
    assert!(matches!(refusal(&folder, None), Error::NewerFormat { found: 4, known: 3 }));
}
