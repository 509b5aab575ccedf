use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use super::tests::{agent, crash_image, credential, files_below, image_of_format, put};
use super::*;
use crate::journal::HEAD_FILE;
use crate::{Edit, ReplicaState, StoredUpload, UploadKind};

const DB_FILE: &str = "config/db";

/// Its last commits, which are no revisions, revoke a token and move the store's place in a cluster.
fn filled(is_node: bool) -> (TempDir, Store) {
    let folder = tempdir().unwrap();
    let (mut store, _) = Store::open(folder.path(), None).unwrap();
    let token = |upload| Edit::of_uploads(UploadKind::Tokens, [("noc", upload)], &[]);
    store.commit(&token(Some(StoredUpload::default()))).unwrap();
    for round in 0..6 {
        let agents = (0..20).map(|number| agent(&format!("sw{round}-{number}")));
        let changes = Vec::from_iter(agents.chain([credential()]));
        store.commit(&Edit { changes: &changes, ..Edit::default() }).unwrap();
    }
    store.commit(&token(None)).unwrap();
    let replica_state = ReplicaState { cluster: "c".into(), position: "p".into() };
    store.set_replica_state(is_node.then_some(&replica_state)).unwrap();
    (folder, store)
}

fn contents(folder: &TempDir) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
    files_below(folder.path()).into_iter().map(read).collect()
}

/// Rounds take turns to delete, cut and flip.
fn damage(path: &Path, round: usize, random: &mut fastrand::Rng) {
    let mut bytes = fs::read(path).unwrap();
    let at = random.usize(..=bytes.iter().rposition(|&byte| byte != 0).unwrap());
    match round {
        0 => return fs::remove_file(path).unwrap(),
        _ if round.is_multiple_of(2) => bytes.truncate(at),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
    fs::write(path, bytes).unwrap();
}

#[track_caller]
fn refusal(folder: &TempDir) -> String {
    let before = contents(folder);
    let message = Store::open(folder.path(), None).err().unwrap().to_string();
    assert!(contents(folder) == before, "a file has changed: {message}");
    assert!(message.contains("restore a backup"), "{message}");
    message
}

#[test]
fn any_one_file_is_repaired_and_then_so_is_any_other() {
    let ((folder, store), mut random) = (filled(true), fastrand::Rng::with_seed(14));
    let (expected, names) =
        (database::pairs(&store.db).unwrap(), [DB_FILE, JOURNAL_FILE, HEAD_FILE]);
    for round in 0..9 {
        let mut image = crash_image(&folder);
        for name in names.iter().cycle().skip(round % 3).take(4) {
            damage(&image.path().join(name), round, &mut random);
            let (store, _) = Store::open(image.path(), None).unwrap();
            assert!(database::pairs(&store.db).unwrap() == expected, "{name} in round {round}");
            image = crash_image(&image);
        }
    }
}

#[test]
fn two_copies_that_both_lack_the_last_commit_are_refused() {
    let (folder, mut store) = filled(false);
    let older = crash_image(&folder);
    store.commit(&Edit::of_uploads(UploadKind::Tokens, [("other", None)], &[])).unwrap();
    fs::copy(folder.path().join(HEAD_FILE), older.path().join(HEAD_FILE)).unwrap();
    assert!(refusal(&older).contains(JOURNAL_FILE));
}

#[test]
fn a_database_that_lacks_a_pair_repairs_no_journal() {
    let (folder, store) = filled(false);
    store.db.remove(bucket::row(Kind::Agents, "sw0-0")).unwrap();
    store.db.flush().unwrap();
    let image = crash_image(&folder);
    fs::remove_file(image.path().join(JOURNAL_FILE)).unwrap();
    assert!(refusal(&image).contains(JOURNAL_FILE));
}

#[test]
fn a_store_that_is_gone_or_older_than_its_history_is_refused() {
    let (folder, mut store) = filled(false);
    let older = crash_image(&folder);
    for name in ["late", "later"] {
        store.commit(&Edit { changes: &[agent(name)], ..Edit::default() }).unwrap();
    }
    for name in ["history/7", "history/8"] {
        fs::copy(folder.path().join(name), older.path().join(name)).unwrap();
    }
    assert!(refusal(&older).contains("ends at revision 6"));

    let old_format = image_of_format(2, &folder, store);
    fs::write(old_format.path().join("history/9"), "").unwrap();
    assert!(refusal(&old_format).contains("ends at revision 8"));
    fs::remove_dir_all(old_format.path().join(DB_DIR)).unwrap();
    assert!(refusal(&old_format).contains("ends at revision 0"));
}

#[test]
fn a_crash_anywhere_in_a_commit_gives_the_store_before_it_or_after_it() {
    let (folder, mut store) = filled(false);
    let before = crash_image(&folder);
    store.commit(&Edit { changes: &[agent("late")], ..Edit::default() }).unwrap();
    let [start, journal] =
        [&before, &folder].map(|at| fs::read(at.path().join(JOURNAL_FILE)).unwrap());
    for length in (start.len()..journal.len()).step_by(40).chain([journal.len()]) {
        let image = crash_image(&before);
        fs::copy(folder.path().join("history/7"), image.path().join("history/7")).unwrap();
        fs::write(image.path().join(JOURNAL_FILE), &journal[..length]).unwrap();
        let (mut store, mut config) = Store::open(image.path(), None).unwrap();
        assert_eq!(config.agents.contains_key("late"), length == journal.len());

        let next = [agent("next")];
        store.commit(&Edit { changes: &next, ..Edit::default() }).unwrap();
        config.apply(&next);
        let image = crash_image(&image);
        fs::remove_dir_all(image.path().join(DB_DIR)).unwrap();
        assert_eq!(Store::open(image.path(), None).unwrap().1, config);
    }
}

#[test]
fn the_journal_stays_small_and_whole() {
    let (folder, mut store) = filled(false);
    for round in 0..40 {
        let upload = StoredUpload {
            files: Vec::new(),
            metadata: format!("{round:02}").repeat(50_000).into(),
        };
        store.commit(&Edit::of_uploads(UploadKind::Mibs, [("large", Some(upload))], &[])).unwrap();
        assert!(folder.path().join(JOURNAL_FILE).metadata().unwrap().len() < 3 << 19);
    }
    assert!(folder.path().join("reserve").metadata().unwrap().len() > 4 << 20);
    assert!(journal::replay(folder.path()).pairs == database::pairs(&store.db).unwrap());
}

#[test]
fn a_url_that_was_stored_in_the_clear_is_sealed_and_leaves_no_trace() {
    let (folder, store) = filled(false);
    let json = r#"{"type":"http","url":"http://127.0.0.1:9/write?db=snmp&p=hunter3"}"#;
    let (name, record) =
        ("web".to_owned(), Record { revision: 6, seal: UNSEALED, body: json.into() });
    store
        .db
        .insert(bucket::row(Kind::Outputs, &name), bucket::encode(&[(&name, &record)]))
        .unwrap();
    let image = image_of_format(2, &folder, store);
    let has_secret = || {
        contents(&image).values().any(|bytes| String::from_utf8_lossy(bytes).contains("hunter3"))
    };
    assert!(has_secret());
    let _store = Store::open(image.path(), None).unwrap();
    assert!(!has_secret());
    let (_, config) = Store::open(crash_image(&image).path(), None).unwrap();
    assert_eq!(config.get(Kind::Outputs, &name), put(Kind::Outputs, &name, json).after);
}

#[test]
fn a_damaged_store_of_format_2_opens_at_its_latest_revision_or_is_refused() {
    let ((folder, store), mut random) = (filled(false), fastrand::Rng::with_seed(2));
    let (old, mut refused) = (image_of_format(2, &folder, store), 0);
    let expected = Store::open(crash_image(&old).path(), None).unwrap().1;
    for round in 0..30 {
        let image = crash_image(&old);
        damage(&image.path().join(DB_FILE), round, &mut random);
        match Store::open(crash_image(&image).path(), None) {
            Ok((_, config)) => assert_eq!(config, expected),
            Err(_) => refused += usize::from(refusal(&image).contains(DB_DIR)),
        }
    }
    assert!(refused > 10);
}
