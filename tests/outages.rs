//! What survives a consumer that is down, a flood, and a crash.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::time::Duration;

use trapline_snmp::PduType;

use crate::support::notifier::Notifier;
use crate::support::receiver::{DOWN, OK, Receiver, trap_number};
use crate::support::*;

const ALL: &str = "trap-monitors.all = {}\n";

#[track_caller]
pub fn wait_for_web(host: &Host, ready: impl Fn(&Value) -> bool) -> Value {
    host.wait_for_output("web", ready)
}

fn wait_until_stored(host: &Host, records: u64) -> Value {
    wait_for_web(host, |web| {
        web["queued_records"].as_u64() >= Some(records) && web["memory_bytes"] == 0
    })
}

#[test]
fn a_backlog_outlives_kill_9_and_comes_in_order_with_the_ids_that_it_had() {
    let receiver = Receiver::start(|_| DOWN);
    let mut host = Host::start(&(receiver.output("alerts = false") + ALL));
    Notifier::new().traps(&host, 1..=20_000, |_| LINK_UP);
    host.wait_for("all", 20_000);
    let web = wait_until_stored(&host, 20_000);
    assert!(
        web["oldest_seconds"].as_f64() > Some(0.0)
            && web["error"].as_str().unwrap().contains("503"),
        "{web}"
    );
    assert_has(&host.wait_for("", 1)[0], json!({"reason": "output-failing", "output": "web"}));

    // The backlog must not depend on the monitor that gave it.
    host.cli(&["delete", "trap-monitors", "all"]).success();
    host.crash_and_restart();
    receiver.answer(|_| OK);
    assert!(receiver.numbers_up_to(20_000).into_iter().eq(1..=20_000));
    let ids = receiver.requests(|(request, _)| {
        (request.records[0]["varbinds"][0]["value"] == 1)
            .then(|| request.records[0]["id"].to_string())
    });
    let ids: Vec<_> = ids.into_iter().flatten().collect();
    assert!(ids.len() > 1 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    wait_for_web(&host, |web| web["queued_bytes"] == 0);
    assert_eq!(fs::read_dir(host.data_dir().join("spool/web")).unwrap().count(), 0);
}

#[test]
fn sigterm_loses_nothing_and_repeats_nothing() {
    let receiver = Receiver::start(|_| DOWN);
    let (mut host, notifier) =
        (Host::start(&(receiver.output("max-records = 1") + ALL)), Notifier::new());
    for number in 1..=3 {
        notifier.traps(&host, number..=number, |_| LINK_UP);
        host.wait_for("all", number as usize);
    }
    wait_until_stored(&host, 3);
    receiver.answer(|request| if trap_number(&request.records[0]) < Some(2) { OK } else { DOWN });
    receiver.numbers_up_to(1);
    notifier.traps(&host, 4..=9, |_| LINK_UP);
    host.stop();
    receiver.answer(|_| OK);
    host.crash_and_restart();
    assert!(receiver.numbers_up_to(9).into_iter().eq(1..=9));
}

#[test]
fn fifty_crashes_under_a_flapping_consumer_lose_no_acknowledged_inform() {
    let (mut flaps, mut moments) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(2));
    let receiver = Receiver::start(move |_| [OK, DOWN, (0, "")][flaps.usize(..3)]);
    let (mut host, notifier) = (Host::start(&(receiver.output("") + ALL)), Notifier::new());
    let (mut sent, mut acknowledged) = (0, BTreeSet::new());
    for _ in 0..50 {
        let (before, mut more) = (acknowledged.len(), moments.u32(..60));
        // The kill comes at a random moment after the round's first acknowledgement.
        while more > 0 || acknowledged.len() == before {
            sent += 1;
            notifier.send(&host, PduType::Inform, LINK_UP, sent);
            std::thread::sleep(Duration::from_millis(2));
            acknowledged.extend(notifier.acknowledged());
            more = more.saturating_sub(u32::from(acknowledged.len() > before));
            assert!(sent < 200_000, "informs are not acknowledged");
        }
        host.crash_and_restart();
    }
    acknowledged.extend(notifier.acknowledged());
    receiver.answer(|_| OK);
    wait_for_web(&host, |web| web["queued_records"] == 0);
    let mut ids = HashMap::new();
    for (number, id) in
        receiver.accepted(|record| Some((trap_number(record)?, record["id"].clone())))
    {
        assert_eq!(*ids.entry(number).or_insert(id.clone()), id);
    }
    assert_eq!(
        acknowledged.iter().filter(|number| !ids.contains_key(number)).collect::<Vec<_>>(),
        [&0; 0]
    );
}

#[test]
fn a_flood_keeps_what_matters_within_the_limits_and_the_books_balance() {
    let receiver = Receiver::start(|_| DOWN);
    let host = Host::customized(|command| {
        _ = command.args(["--spool-limit", "256KiB", "--buffer-limit", "8MiB"])
    })
    .with(&format!(
        "{}trap-monitors.vital = {{ trap = '{LINK_DOWN}', priority = 9 }}
         trap-monitors.noise = {{ trap = '{LINK_UP}', priority = 1 }}",
        receiver.output("alerts = false")
    ));
    Notifier::new().traps(
        &host,
        1..=30_000,
        |number| if number % 100 == 0 { LINK_DOWN } else { LINK_UP },
    );
    host.wait_for("vital", 300);
    let web = wait_until_stored(&host, 300);
    let on_disk: u64 = fs::read_dir(host.data_dir().join("spool/web"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!((128 << 10..=256 << 10).contains(&on_disk), "it may borrow, and took {on_disk}");
    let dropped = web["dropped"][0]["count"].as_u64().unwrap();
    assert_eq!(web["dropped"], json!([{"priority": 1, "reason": "spool-full", "count": dropped}]));
    host.wait_until("", |alerts| {
        alerts.iter().any(|alert| alert["reason"] == "spool-full" && alert["output"] == "web")
    });

    receiver.answer(|_| OK);
    wait_for_web(&host, |web| web["queued_records"] == 0);
    let (vital, noise): (Vec<_>, Vec<_>) =
        receiver.accepted(trap_number).into_iter().partition(|number| number % 100 == 0);
    assert_eq!(
        (vital.len(), noise.len() as u64, noise.last()),
        (300, 29_700 - dropped, Some(&29_999))
    );
    let status = host.get("/v1/status");
    let stage =
        status["ledger"].as_array().unwrap().iter().find(|stage| stage["name"] == "web").unwrap();
    assert_has(
        stage,
        json!({"in": 30_000, "out": 30_000 - dropped, "filtered": 0, "queued": 0, "dropped": {"spool-full": dropped}}),
    );
}

#[test]
fn with_live_first_new_records_pass_a_slow_replay() {
    let receiver = Receiver::start(|_| DOWN);
    let (mut host, notifier) = (
        Host::start(
            &(receiver.output("replay = 'live-first', replay-rate = 1, alerts = false") + ALL),
        ),
        Notifier::new(),
    );
    notifier.traps(&host, 1..=1000, |_| LINK_UP);
    host.stop();
    receiver.answer(|_| OK);
    host.crash_and_restart();
    notifier.traps(&host, 1001..=1001, |_| LINK_UP);
    assert!(!receiver.numbers_up_to(1001).contains(&1000));
    host.apply(&receiver.output("replay = 'live-first', alerts = false"));
    let mut numbers = receiver.numbers_up_to(1000);
    numbers.sort();
    assert!(numbers.into_iter().eq(1..=1001));
}

#[test]
fn a_failing_disk_and_a_torn_segment_are_reported_and_outlived() {
    let receiver = Receiver::start(|_| DOWN);
    let (mut host, notifier) =
        (Host::start(&(receiver.output("alerts = false") + ALL)), Notifier::new());
    let alerted = |host: &Host, reason: &str| {
        host.wait_until("", |alerts| alerts.iter().any(|alert| alert["reason"] == reason))
    };
    let spool = host.data_dir().join("spool/web");
    fs::create_dir_all(spool.parent().unwrap()).unwrap();
    fs::write(&spool, "in the way").unwrap();
    notifier.traps(&host, 1..=1, |_| LINK_UP);
    alerted(&host, "spool-failing");
    fs::remove_file(&spool).unwrap();
    alerted(&host, "spool-recovered");
    notifier.traps(&host, 2..=2, |_| LINK_UP);
    host.stop();

    let segment = fs::read_dir(&spool).unwrap().next().unwrap().unwrap().path();
    let bytes = fs::read(&segment).unwrap();
    fs::write(&segment, &bytes[..bytes.len() - 5]).unwrap();
    receiver.answer(|_| OK);
    host.crash_and_restart();
    let web = wait_for_web(&host, |web| web["queued_records"] == 0);
    assert_has(
        &web,
        json!({"damaged_batches": 1, "dropped": [{"priority": 5, "reason": "spool-damaged", "count": 1}]}),
    );
    assert_eq!(receiver.accepted(trap_number), [1]);
    alerted(&host, "spool-damaged");
}

#[test]
fn an_output_with_no_spool_waits_in_memory_and_keeps_what_it_has_spooled() {
    let receiver = Receiver::start(|_| DOWN);
    let (host, notifier) =
        (Host::start(&(receiver.output("spool = false, alerts = false") + ALL)), Notifier::new());
    let spool = host.data_dir().join("spool/web");
    notifier.traps(&host, 1..=5, |_| LINK_UP);
    wait_for_web(&host, |web| web["oldest_seconds"].as_f64() > Some(1.5));
    assert!(!spool.exists());
    host.apply(&receiver.output("alerts = false"));
    wait_until_stored(&host, 5);
    host.apply(&receiver.output("spool = false, alerts = false"));
    receiver.answer(|_| OK);
    assert!(receiver.numbers_up_to(5).into_iter().eq(1..=5));
}
