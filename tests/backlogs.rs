//! No change of the configuration destroys a backlog.

use std::fs;

use crate::support::notifier::Notifier;
use crate::support::receiver::{DOWN, OK, Receiver, trap_number};
use crate::support::*;

const ALL: &str = "trap-monitors.all = {}\n";

fn with_backlog(receiver: &Receiver, keys: &str) -> Host {
    let host = Host::start(ALL);
    host.apply(&receiver.output(&format!("alerts = false, {keys}")));
    Notifier::new().traps(&host, 1..=300, |_| LINK_UP);
    host.wait_for_output("web", |web| web["queued_records"] == 300);
    host
}

fn orphans(host: &Host) -> Vec<[Value; 3]> {
    let orphans = host.get("/v1/status")["orphans"].take();
    let brief =
        |one: &Value| ["name", "queued_records", "rejected_records"].map(|key| one[key].clone());
    orphans.as_array().unwrap().iter().map(brief).collect()
}

fn stage(host: &Host, kind: &str) -> Value {
    host.wait_for_stage(kind, |_| true)
}

#[test]
fn an_output_that_goes_in_any_way_leaves_an_orphan_which_its_namesake_takes_up() {
    let receiver = Receiver::start(|_| DOWN);
    let mut host = with_backlog(&receiver, "");
    let folder = tempfile::tempdir().unwrap();
    let [pruned, backup] =
        ["pruned.toml", "backup"].map(|name| folder.path().join(name).display().to_string());
    host.cli(&["delete", "outputs", "web"]).success();
    fs::write(&pruned, host.cli(&["export"]).success()).unwrap();
    host.cli(&["backup", &backup]).success();
    let web = receiver.output("alerts = false");
    for removal in [&["apply", &pruned, "--prune"][..], &["rollback", "2"], &["restore", &backup]] {
        assert_eq!(orphans(&host), [[json!("web"), json!(300), json!(0)]]);
        host.apply(&web);
        assert_eq!(orphans(&host), [] as [[Value; 3]; 0]);
        let said = host.cli(&[removal, &["--dry-run"]].concat()).success();
        assert!(
            said.contains("backlog of web would be kept as an orphan, with 300 waiting"),
            "{said}"
        );
        assert!(host.cli(removal).success().contains("is kept as an orphan, with 300"));
    }
    host.crash_and_restart();
    assert!(host.cli(&["status"]).success().contains("Orphaned backlogs"));
    receiver.answer(|_| OK);
    host.apply(&web);
    assert!(receiver.numbers_up_to(300).into_iter().eq(1..=300));
    assert_has(&stage(&host, "orphan"), json!({"in": 300, "out": 300, "dropped": {}}));
}

#[test]
fn a_backlog_that_is_moved_goes_first_with_its_ids_and_outlives_a_crash() {
    let receiver = Receiver::start(|_| DOWN);
    let mut host = with_backlog(&receiver, "spool = false");
    let first_id =
        eventually(|| receiver.requests(|(request, _)| request.records[0]["id"].clone()).pop());
    let renamed = receiver.output("alerts = false").replace("outputs.web", "outputs.new");
    assert!(host.cli(&["output", "move", "web", "log"]).refusal().contains("is an output"));
    host.cli(&["delete", "outputs", "web"]).success();
    assert!(host.cli(&["output", "move", "web", "new"]).refusal().contains("create it first"));
    host.apply(&renamed);
    Notifier::new().traps(&host, 301..=400, |_| LINK_UP);
    host.wait_for_output("new", |new| new["queued_records"] == 100 && new["memory_bytes"] == 0);
    let said = host.cli(&["output", "move", "web", "new"]).success();
    assert_eq!(said, "moved 300 waiting and 0 rejected records\n");
    host.crash_and_restart();
    receiver.answer(|_| OK);
    assert!(receiver.numbers_up_to(400).into_iter().eq(1..=400));
    assert_eq!(receiver.accepted(|record| Some(record["id"].clone())).first(), first_id.as_ref());
    assert!(!host.data_dir().join("spool/web").exists());
}

#[test]
fn a_discarded_backlog_counts_as_dropped() {
    let receiver = Receiver::start(|_| DOWN);
    let host = with_backlog(&receiver, "");
    assert!(host.cli(&["output", "discard", "web"]).success().contains("discarded 300 waiting"));
    let web = host.wait_for_output("web", |web| web["queued_bytes"] == 0);
    assert_eq!(web["dropped"], json!([{"priority": 5, "reason": "discarded", "count": 300}]));

    Notifier::new().traps(&host, 1..=7, |_| LINK_UP);
    host.wait_for("all", 307);
    host.cli(&["delete", "outputs", "web"]).success();
    let listed: Value =
        serde_json::from_str(&host.cli(&["output", "list", "--json"]).success()).unwrap();
    assert_has(&listed[1], json!({"name": "web", "orphaned": true, "queued_records": 7}));
    assert!(host.cli(&["output", "retry", "web"]).refusal().contains("is gone"));
    host.cli(&["output", "discard", "web"]).success();
    assert_has(&stage(&host, "orphan"), json!({"dropped": {"discarded": 7}, "queued": 0}));
    assert!(host.cli(&["output", "discard", "web"]).refusal().contains("there is no"));
    assert!(host.cli(&["output", "discard", "../config"]).refusal().contains("there is no"));
}

#[test]
fn rejected_records_outlive_a_crash_and_are_sent_again_with_their_ids() {
    let receiver = Receiver::start(|_| DOWN);
    let mut host = with_backlog(&receiver, "");
    let is_bad = |record: &Value| trap_number(record).is_some_and(|number| number % 50 == 7);
    receiver.answer(move |request| if request.records.iter().any(is_bad) { (422, "") } else { OK });
    host.wait_for_output("web", |web| web["queued_bytes"] == 0 && web["rejected_records"] == 6);
    host.crash_and_restart();
    receiver.answer(|_| OK);
    host.cli(&["output", "retry", "web"]).success();
    assert_eq!(receiver.numbers_up_to(257)[294..], [7, 57, 107, 157, 207, 257]);
    let letters = parse_lines(
        &fs::read_to_string(host.data_dir().join("dead-letter/web/records.jsonl")).unwrap(),
    );
    let again = receiver.accepted(|record| is_bad(record).then(|| record["id"].clone()));
    assert_eq!(column(&letters, "id"), json!(again));
}

#[test]
fn a_subscriber_that_is_taken_off_a_stream_leaves_an_orphan() {
    let stream = |names| {
        format!("outputs.live = {{ type = 'flight', alerts = false, subscribers = {names} }}\n")
    };
    let host = Host::start(&(stream("['a', 'b']") + ALL));
    Notifier::new().traps(&host, 1..=9, |_| LINK_UP);
    host.wait_for("all", 9);
    host.apply(&stream("['a']"));
    assert_eq!(orphans(&host), [[json!("live+b"), json!(9), json!(0)]]);
    host.cli(&["output", "move", "live+b", "log"]).success();
    host.wait_for("all", 18);
}
