//! What the release 0.1.0 has stored opens whole. The fixtures' README says what they hold.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use crate::damage::read_files;
use crate::support::notifier::Notifier;
use crate::support::receiver::trap_number;
use crate::support::*;

/// The fixtures' output sends here, so only one test may run it.
const CONSUMER: &str = "127.57.0.13:18086";
const URL_SECRET: &str = "s3cret-of-the-url";
const FORMER_URL_SECRET: &str = "f0rmer-secret";
const ACME_THING: &str = "1.3.6.1.4.1.32473.77";

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/stored-0.1.0").join(name)
}

fn unpack(data_dir: &Path) {
    fs::create_dir_all(data_dir).unwrap();
    finish(Command::new("tar").arg("-xzf").arg(fixture("data.tar.gz")).arg("-C").arg(data_dir))
        .success();
}

fn is_on_disk(data_dir: &Path, text: &str) -> bool {
    read_files(data_dir).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

/// Gives each record with the head of its request.
fn consumer() -> mpsc::Receiver<(String, Value)> {
    let (listener, (sender, records)) = (TcpListener::bind(CONSUMER).unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut input = BufReader::new(&stream);
            let lines = input.by_ref().lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let body = std::io::read_to_string(input.take(length.unwrap_or(0))).unwrap();
            let _ = (&stream).write_all(b"HTTP/1.1 204 X\r\nconnection: close\r\n\r\n");
            parse_lines(&body)
                .into_iter()
                .for_each(|record| _ = sender.send((head.join("\n"), record)));
        }
    });
    records
}

#[track_caller]
fn assert_delivers(records: &mpsc::Receiver<(String, Value)>, number: u64) {
    let (head, record) = records.recv_timeout(PATIENCE).unwrap();
    assert!(head.starts_with(&format!("POST /write?db=snmp&u=ops&p={URL_SECRET} ")), "{head}");
    assert_eq!((trap_number(&record), &record["name"]), (Some(number), &json!("acmeThing")));
}

/// A new trap takes the stored community, MIB, module and output.
#[track_caller]
fn assert_is_whole(host: &Host, records: &mpsc::Receiver<(String, Value)>, number: u64) {
    let export = fs::read_to_string(fixture("export.toml")).unwrap();
    let masked = export.replace(&format!("u=ops&p={URL_SECRET}"), "u=********&p=********");
    assert_eq!(host.cli(&["export"]).success(), masked);
    Notifier::new().traps(host, number..=number, |_| ACME_THING);
    assert_delivers(records, number);
    host.wait_for_output("web", |web| web["queued_records"] == 0);
    for secret in [URL_SECRET, FORMER_URL_SECRET] {
        assert!(!is_on_disk(&host.data_dir(), secret) && !host.process.stderr().contains(secret));
    }
}

#[test]
fn a_data_folder_and_a_backup_of_the_release_open_whole() {
    let records = consumer();
    let mut host = Host::with_own_cache(|command| {
        let data_dir = Path::new(command.get_args().last().unwrap());
        unpack(data_dir);
        assert!(is_on_disk(data_dir, URL_SECRET) && is_on_disk(data_dir, FORMER_URL_SECRET));
    });
    (1..=20).for_each(|number| assert_delivers(&records, number));
    assert_is_whole(&host, &records, 21);
    host.stop();
    host.crash_and_restart();
    assert_is_whole(&host, &records, 22);

    let facts: Value = serde_json::from_slice(&fs::read(fixture("facts.json")).unwrap()).unwrap();
    let status = |token: &str| host.call("GET", "/v1/status", facts[token].as_str(), "").status;
    assert_eq!([status("token"), status("revoked_token")], [200, 401]);
    assert_eq!(host.get("/v1/revisions")["items"], facts["revisions"]);
    let engine = serde_json::from_slice(&fs::read(host.data_dir().join("engine.json")).unwrap());
    assert_has(&engine.unwrap(), json!({"id": facts["engine_id"], "boots": 3}));
    let shown = host.cli(&["history", "4"]).success();
    assert!(
        shown.contains("p=********")
            && !shown.contains(URL_SECRET)
            && !shown.contains(FORMER_URL_SECRET),
        "{shown}"
    );
    host.cli(&["rollback", "1"]).success();
    host.cli(&["rollback", "4"]).success();
    assert_is_whole(&host, &records, 23);

    let new = Host::customized(|_| {});
    new.cli(&["restore", fixture("backup").to_str().unwrap()]).success();
    assert_is_whole(&new, &records, 24);
}

#[test]
fn a_data_folder_of_the_release_that_was_cut_is_refused_and_stays_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    unpack(folder.path());
    let db = folder.path().join("config/db");
    let bytes = fs::read(&db).unwrap();
    let cut = bytes.windows(URL_SECRET.len()).position(|text| text == URL_SECRET.as_bytes());
    fs::write(&db, &bytes[..cut.unwrap()]).unwrap();
    let before = read_files(folder.path());
    let message = finish(&mut run_command(folder.path(), "127.0.0.1:0", "127.0.0.1:0")).refusal();
    assert!(message.contains("revision 3") && message.contains("restore a backup"), "{message}");
    assert!(read_files(folder.path()) == before);
}
