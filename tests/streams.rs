//! `flight` outputs, read by pyarrow.

use crate::support::notifier::Notifier;
use crate::support::receiver::trap_number;
use crate::support::streams::{Archive, LIVE, printed};
use crate::support::*;

const ODD_VARBINDS: [[&str; 3]; 9] = [
    [IF_OPER_STATUS, "i", "2"],
    [DIAL, "i", "-2147483648"],
    [DIAL, "C", "18446744073709551615"],
    [DIAL, "t", "12"],
    [DIAL, "s", "naïve \"text\""],
    [DIAL, "s", ""],
    [DIAL, "x", "00ff01"],
    [DIAL, "a", "192.0.2.1"],
    [DIAL, "n", ""],
];

fn stop(mut process: Process) {
    process.signal("TERM");
    process.wait().success();
}

fn numbers(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| trap_number(record).unwrap()).collect()
}

#[test]
fn pyarrow_and_h5py_read_what_the_json_format_writes() {
    let (snmpd, archive) = (Snmpd::start(), Archive::new());
    let mut host = Host::serving(LIVE);
    let (mut reader, ingestor) =
        (host.reader("get", "live"), archive.ingest(&host.flight_url(), &[]));
    host.apply(&format!(
        "monitors.plain = {{ get = ['{SYS_LOCATION}', '{IF_OPER_STATUS}', 'sysObjectID'], on = ['start'] }}
        monitors.changes = {{ get = ['{DIAL}'], on = ['often'], filters = [{{ use = 'state-change' }}] }}
        monitors.rates = {{ get = ['1.3.6.1.2.1.11.1.0'], on = ['often'], filters = [{{ use = 'rate' }}] }}
        monitors.absent = {{ get = ['{MISSING}'], on = ['start'], filters = [{{ use = 'reachable' }}] }}
        {}labels = {{ site = 'Zürich', role = 'lab' }}",
        snmpd.agent()
    ));
    host.client().trap(LINK_DOWN, &ODD_VARBINDS);
    host.client().v1_trap("1.3.6.1.4.1.32473", "6", "1", &[]);
    for (monitor, count) in [("plain", 3), ("changes", 1), ("rates", 1), ("absent", 1), ("all", 2)]
    {
        host.wait_for(monitor, count);
    }
    host.stop();
    stop(ingestor);

    let comparable = |mut records: Vec<Value>| {
        for record in records.iter_mut().map(|record| record.as_object_mut().unwrap()) {
            record.retain(|key, value| key != "id" && *value != json!([]));
            // JSON writes a whole float as an integer.
            if record.get("type") == Some(&json!("float")) {
                record["value"] = record["value"].as_f64().into();
            }
        }
        records.sort_by_key(Value::to_string);
        records
    };
    let (streamed, archived) =
        (parse_lines(&reader.wait().success()), archive.read("records", "blosc"));
    assert_eq!(streamed, archived);
    assert_eq!(comparable(streamed), comparable(parse_lines(&host.records_text())));
    assert_eq!(host.records("all")[0]["varbinds"][2]["value"], u64::MAX);
}

#[test]
fn streams_are_listed_and_described_to_those_who_have_the_token() {
    let mut host = Host::serving(&format!("{LIVE}[outputs.other]\ntype = 'flight'"));
    assert_eq!(finish(&mut host.pyarrow("list", &[])).success(), "live live\nother other\n");
    let schema = finish(&mut host.pyarrow("schema", &["live"])).success();
    assert!(
        schema.starts_with("time kind monitor agent oid ") && schema.ends_with(" id 1\n"),
        "{schema}"
    );

    for (ticket, cause) in [
        ("log", "no flight output is named \"log\"; the collector has live, other"),
        (r#"{"stream":"live","kinds":["traps"]}"#, "is not a kind"),
        (r#"{"stream":"live","agent":["sw1"]}"#, "unknown field `agent`"),
    ] {
        let refusal = finish(&mut host.pyarrow("get", &[ticket])).refusal();
        assert!(refusal.replace('\\', "").contains(cause), "{refusal}");
    }
    for call in ["list", "schema", "get", "exchange"] {
        let mut command = script("tests/peers/flight_peer.py");
        let refusal = finish(command.args([call, &host.flight_url(), "guessed", "live"])).refusal();
        assert!(refusal.contains("the token is not this collector's"), "{refusal}");
    }
    let mut ingest = Archive::new().command(&host.flight_url(), &[]);
    let refusal = finish(ingest.env("TRAPLINE_TOKEN", "guessed")).refusal();
    assert!(refusal.contains("token") && !refusal.contains("guessed"), "{refusal}");
}

#[test]
fn each_reader_has_its_own_selection() {
    let snmpd = Snmpd::start();
    let mut host = Host::serving(LIVE);
    let mut readers =
        [r#""kinds":["trap"]"#, r#""monitors":["pl*"]"#, r#""agents":["b*"],"kinds":["value"]"#]
            .map(|selection| host.reader("get", &format!(r#"{{"stream":"live",{selection}}}"#)));
    host.apply(&format!(
        "monitors.place = {{ get = ['{SYS_LOCATION}'], on = ['start'], agents = ['twin'] }}
        monitors.name = {{ get = ['{SYS_NAME}'], on = ['start'] }}
        {}{}",
        snmpd.agent(),
        snmpd.agent().replace("box", "twin")
    ));
    host.client().trap(LINK_UP, &[]);
    for (monitor, count) in [("place", 1), ("name", 2), ("all", 1)] {
        host.wait_for(monitor, count);
    }
    host.stop();
    let monitors =
        readers.each_mut().map(|reader| column(&parse_lines(&reader.wait().success()), "monitor"));
    assert_eq!(monitors, [json!(["all"]), json!(["place"]), json!(["name"])]);
}

#[test]
fn a_subscriber_resumes_after_its_last_acknowledgement_though_the_host_has_crashed() {
    let (mut host, notifier) = (Host::serving(LIVE), Notifier::new());
    notifier.traps(&host, 1..=3, |_| LINK_UP);
    host.wait_for("all", 3);
    let mut first = Process::start(&mut host.pyarrow("exchange", &["live", "1"]));
    printed(&first, 3);
    let refusal = finish(&mut host.pyarrow("exchange", &["live"])).refusal();
    assert!(refusal.contains("another client is connected"), "{refusal}");
    notifier.traps(&host, 4..=4, |_| LINK_UP);
    let before = parse_lines(&first.wait().success());
    assert_eq!(numbers(&before), [1, 2, 3, 4]);

    notifier.traps(&host, 5..=6, |_| LINK_UP);
    host.wait_for_output("live", |live| live["queued_records"] == 3 && live["memory_bytes"] == 0);
    host.crash_and_restart();
    let after = printed(&Process::start(&mut host.pyarrow("exchange", &["live"])), 3);
    assert_eq!((numbers(&after), &after[0]), (vec![4, 5, 6], &before[3]));
}

#[test]
fn those_who_stall_hold_up_nobody_else() {
    const TRAPS: u64 = 30_000;
    let flags = ["--flight", "127.0.0.1:0", "--buffer-limit", "16MiB"];
    let mut host = Host::customized(|command| _ = command.args(flags))
        .with(&format!("{LIVE}subscribers = ['stalls', 'works']"));
    let [stalling, working] = [(); 2].map(|()| Archive::new());
    let mut stalled = [
        host.reader("stall", "live"),
        stalling.ingest(&host.flight_url(), &["--subscriber", "stalls"]),
    ];
    stalled.iter_mut().for_each(|process| process.signal("STOP"));
    let reader = host.reader("get", "live");
    let ingestor = working.ingest(&host.flight_url(), &["--subscriber", "works"]);

    Notifier::new().traps(&host, 1..=TRAPS, |_| LINK_UP);
    assert!(numbers(&printed(&reader, TRAPS as usize)).into_iter().eq(1..=TRAPS));
    host.wait_for_output("live+works", |works| works["written_records"] == TRAPS);
    host.wait_for_output("live+stalls", |stalls| stalls["queued_records"] == TRAPS);
    stalled[1].signal("CONT");
    host.wait_for_output("live+stalls", |stalls| stalls["written_records"] == TRAPS);
    let [_, resumed] = stalled;
    for (archive, process) in [(working, ingestor), (stalling, resumed)] {
        stop(process);
        assert_eq!(archive.read("numbers", "blosc"), (1..=TRAPS).collect::<Vec<_>>());
    }
}

#[test]
fn with_a_certificate_streams_speak_tls_alone() {
    let (folder, archive) = (tempfile::tempdir().unwrap(), Archive::new());
    let [chain, key] = self_signed(folder.path());
    let mut host = Host::customized(|command| {
        command
            .args(["--flight", "127.0.0.1:0", "--flight-cert"])
            .arg(&chain)
            .arg("--flight-key")
            .arg(&key);
    })
    .with(LIVE);
    let url = host.flight_url();
    assert_eq!(finish(host.pyarrow("list", &[]).env("FLIGHT_CA", &chain)).success(), "live live\n");
    let plain = url.replace("grpc+tls", "grpc");
    finish(script("tests/peers/flight_peer.py").args(["list", &plain, TOKEN])).refusal();
    let mut distrustful = Process::start(&mut archive.command(&url, &[]));
    distrustful.announced("invalid peer certificate", 1);
    stop(distrustful);

    let ingestor = archive.ingest(&url, &["--ca", chain.to_str().unwrap()]);
    Notifier::new().traps(&host, 1..=2, |_| LINK_UP);
    host.wait_for_output("live", |live| live["written_records"] == 2);
    stop(ingestor);
    assert_eq!(archive.read("numbers", "blosc"), [1, 2]);
}

#[test]
fn a_host_that_serves_no_streams_keeps_the_records_and_says_why() {
    let host = Host::start(LIVE);
    host.client().trap(LINK_UP, &[]);
    let live = host.wait_for_output("live", |live| live["queued_records"] == 1);
    assert!(live["error"].as_str().unwrap().contains("--flight"), "{live}");
    for (keys, cause) in
        [("format = 'csv'", "takes no formatter"), ("subscribers = ['a', 'a']", "twice")]
    {
        let refusal = host.try_apply(&format!("{LIVE}{keys}")).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_examples_print_and_plot_the_traffic_of_a_real_snmpd() {
    let (snmpd, archive) = (Snmpd::with_config("rocommunity public 127.0.0.1"), Archive::new());
    let original = std::fs::read_to_string(repository().join("examples/archive.toml")).unwrap();
    let document = original.replace("127.0.0.1:161", &format!("127.0.0.1:{}", snmpd.port));
    assert_ne!(document, original);
    let mut host = Host::serving(&document.replace("\"5s\"", "\"500ms\""));
    let ingestor = archive.ingest(&host.flight_url(), &["--roll-every", "1s"]);
    let mut subscribe = script("examples/streams/subscribe.py");
    let subscriber =
        Process::start(subscribe.args([&host.flight_url(), "live"]).env("TRAPLINE_TOKEN", TOKEN));
    let has_traffic =
        |line: &str| line.contains("'ifHCInOctets'") && line.contains("('ifName', 'lo')");
    eventually(|| subscriber.stdout().lines().any(has_traffic).then_some(()))
        .expect("nothing is printed");
    eventually(|| (archive.files().len() >= 3).then_some(())).expect("files do not roll by time");
    stop(ingestor);

    let picture = archive.0.path().join("traffic.png");
    let plot = |interface: &str| {
        let mut plot = script("examples/streams/plot_traffic.py");
        plot.env("MPLCONFIGDIR", archive.0.path()).arg(archive.0.path());
        finish(plot.args(["localhost", interface]).arg(&picture))
    };
    assert!(plot("none").refusal().contains("no closed file"));
    let summary = plot("lo").success();
    assert!(summary.starts_with("in: ") && summary.contains("\nout: "), "{summary}");
    assert!(std::fs::read(&picture).unwrap().starts_with(b"\x89PNG"));
}
