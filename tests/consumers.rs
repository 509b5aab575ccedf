//! Delivery to the real Prometheus, InfluxDB and NATS, and to Python's reader of CSV.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use crate::support::consumers::{Certificates, Server};
use crate::support::notifier::Notifier;
use crate::support::*;

mod nats;
mod refusals;

const AWKWARD: &str = "=1+1, \"é\";\tC:\\dir\\ x\r\nup value=0 1\\";
const TRAPS: &str = "trap-monitors.all = {}\n";

/// The monitor `uptime` polls often. Once, `text` reads [`AWKWARD`], and `port` has it as a label.
fn polling(output: &str) -> (Snmpd, Host) {
    let hex: String = AWKWARD.bytes().map(|byte| format!("{byte:02x}")).collect();
    let snmpd = Snmpd::with_config(&format!(
        "rocommunity {COMMUNITY} 127.0.0.1
        override .{DIAL} integer -20
        override .{IF_OPER_STATUS} integer 2
        override .1.3.6.1.2.1.31.1.1.1.18.1 octet_str 0x{hex}"
    ));
    let host = Host::start(&format!(
        "{TRAPS}monitors.uptime = {{ get = ['{SYS_UP_TIME}'], on = ['often'] }}
        monitors.rate = {{ get = ['{SYS_UP_TIME}'], on = ['often'], filters = ['rate'] }}
        monitors.text = {{ get = ['ifAlias.1', '{DIAL}'], on = ['start'] }}
        monitors.missing = {{ get = ['{MISSING}'], on = ['start'], filters = ['reachable'] }}
        monitors.port = {{ walk = ['ifOperStatus'], label-with = ['ifAlias'], on = ['start'] }}
        {}{output}",
        snmpd.agent()
    ));
    (snmpd, host)
}

/// The status of the output `out`, once `ready` says so.
#[track_caller]
fn wait_for_output(host: &Host, ready: impl Fn(&Value) -> bool) -> Value {
    let status = || {
        let outputs = host.get("/v1/status")["outputs"].take();
        outputs.as_array().unwrap().iter().find(|output| output["name"] == "out").unwrap().clone()
    };
    eventually(|| Some(status()).filter(&ready)).unwrap_or_else(|| panic!("{:#}", status()))
}

#[track_caller]
fn wait_for_error(host: &Host, words: &str) -> Value {
    wait_for_output(host, |out| out["error"].as_str().is_some_and(|error| error.contains(words)))
}

#[track_caller]
fn wait_for_written(host: &Host, count: u64) -> Value {
    wait_for_output(host, |out| out["written_records"].as_u64() >= Some(count))
}

/// The first of what `list` gives that has these fields, once there is one.
#[track_caller]
fn find(list: impl Fn() -> Vec<Value>, fields: Value) -> Value {
    let matches =
        |one: &Value| fields.as_object().unwrap().iter().all(|(key, value)| one[key] == *value);
    eventually(|| list().into_iter().find(matches))
        .unwrap_or_else(|| panic!("no {fields} in {:#?}", list()))
}

fn values(records: &[Value], monitor: &str) -> Vec<f64> {
    let own = records.iter().filter(|record| record["monitor"] == monitor);
    own.filter_map(|record| record["value"].as_f64()).collect()
}

fn prometheus_uptimes(server: &Server) -> Vec<f64> {
    let series = server.series("sysUpTime{monitor='uptime'}");
    let samples = series.iter().flat_map(|series| series["values"].as_array().unwrap());
    samples.map(|sample| sample[1].as_str().unwrap().parse().unwrap()).collect()
}

fn prometheus_labels(server: &Server) -> Vec<Value> {
    server.series("{agent='box'}").iter().map(|series| series["metric"].clone()).collect()
}

fn poll_more(host: &Host, count: usize) {
    host.wait_for("uptime", host.records("uptime").len() + count);
}

/// `stored` must come to give every uptime that has been polled so far, in order.
#[track_caller]
fn assert_all_arrive(host: &Host, stored: impl Fn() -> Vec<f64>) {
    // Two polls in one millisecond are one sample to Prometheus.
    let distinct = |mut values: Vec<f64>| (values.dedup(), values).1;
    let polled = distinct(values(&host.records("uptime"), "uptime"));
    let stored = eventually(|| Some(stored()).filter(|stored| stored.last() >= polled.last()));
    let mut stored = distinct(stored.expect("the last value never arrives"));
    stored.truncate(polled.len());
    assert_eq!(stored, polled);
}

#[track_caller]
fn assert_outage_loses_nothing(host: &Host, server: &mut Server, stored: fn(&Server) -> Vec<f64>) {
    poll_more(host, 3);
    assert_all_arrive(host, || stored(server));
    server.stop();
    poll_more(host, 10);
    wait_for_error(host, "");
    server.restart("");
    poll_more(host, 3);
    assert_all_arrive(host, || stored(server));
    assert_eq!(wait_for_output(host, |out| out["error"].is_null())["dropped"], json!([]));
}

/// Delivers the backlog to a server that is down now. Then the host is killed, and starts with the
/// spool that it had before, as if it had noted no acknowledgement. The server is down again.
fn deliver_and_forget(host: &mut Host, server: &mut Server) {
    let (spool, copy) = (host.data_dir().join("spool"), host.data_dir().join("copy"));
    host.stop();
    finish(Command::new("cp").arg("-a").args([&spool, &copy])).success();
    server.restart("");
    host.crash_and_restart();
    wait_for_output(host, |out| out["written_records"] != 0 && out["queued_records"] == 0);
    host.process.kill();
    server.stop();
    fs::remove_dir_all(&spool).unwrap();
    fs::rename(copy, spool).unwrap();
    host.crash_and_restart();
}

#[test]
fn prometheus_gets_every_value_across_its_restart() {
    let mut server = Server::prometheus();
    let (_snmpd, host) = polling(&(server.output() + "params.text-as-info = true"));
    host.client().trap(LINK_UP, &[]);
    assert_outage_loses_nothing(&host, &mut server, prometheus_uptimes);
    for labels in [
        json!({"__name__": "sysUpTime_rate", "monitor": "rate", "filter": "rate", "index": "0"}),
        json!({"__name__": "ifOperStatus", "index": "1", "ifAlias": AWKWARD}),
        json!({"__name__": "ifAlias_info", "index": "1", "value": AWKWARD}),
        json!({"__name__": "snmp_value", "oid": DIAL}),
        json!({"__name__": "snmp_up", "instance": "box", "job": "snmp", "monitor": null}),
    ] {
        find(|| prometheus_labels(&server), labels);
    }
    assert_eq!(server.series("snmp_value")[0]["values"][0][1], "-20");
}

/// It refuses a whole request for one sample that is older than the last of its series.
#[test]
fn prometheus_gets_the_new_values_that_share_a_request_with_repeats() {
    let mut server = Server::prometheus();
    server.stop();
    let (_snmpd, mut host) = polling(&server.output());
    poll_more(&host, 45);
    deliver_and_forget(&mut host, &mut server);
    let before = host.records("uptime").len();
    poll_more(&host, 20);
    server.restart("");
    // What the killed host had only in memory is not expected.
    let polled = values(&host.records("uptime")[before..], "uptime");
    let stored =
        eventually(|| Some(prometheus_uptimes(&server)).filter(|all| all.last() >= polled.last()))
            .unwrap();
    assert!(polled.iter().all(|value| stored.contains(value)), "{polled:?} in {stored:?}");
    wait_for_output(&host, |out| out["dropped"][0]["reason"] == "rejected");
}

#[test]
fn influxdb_gets_every_value_in_gzip_across_its_restart() {
    let mut server = Server::influx();
    let (_snmpd, host) = polling(&(server.output().replace("alerts = false", "") + "gzip = true"));
    let big = u64::MAX.to_string();
    host.client().trap(LINK_DOWN, &[[IF_OPER_STATUS, "i", "2"], [DIAL, "C", &big]]);
    host.client().trap(LINK_UP, &[[IF_OPER_STATUS, "s", AWKWARD], [DIAL, "F", "nan"]]);
    assert_outage_loses_nothing(&host, &mut server, |server| {
        values(&server.points("sysUpTime"), "uptime")
    });
    let as_field = AWKWARD.replace("\r\n", "␍␊");
    let as_tag = "=1+1, \"é\";␉C:\\dir＼ x␍␊up value=0 1＼";
    for (measurement, point) in [
        ("sysUpTime", json!({"monitor": "rate", "filter": "rate", "agent": "box"})),
        (
            "ifOperStatus",
            json!({"index": "1", "ifAlias": as_tag, "value": 2, "value_display": "down"}),
        ),
        ("ifAlias", json!({"value_text": as_field})),
        ("snmp_value", json!({"oid": DIAL, "value": -20})),
        ("snmp_trap", json!({"oid": LINK_DOWN, "ifOperStatus": 2, "varbind2_exact": big})),
        (
            "snmp_trap",
            json!({"oid": LINK_UP, "ifOperStatus_text": as_field, "varbind2_exact": "NaN"}),
        ),
        ("snmp_unreachable", json!({"oid": MISSING, "reason": "no-such-object"})),
        ("trapline_alert", json!({"reason": "output-failing"})),
    ] {
        find(|| server.points(measurement), point);
    }
}

/// 500 traps are sent to it twice. `stored` gives the id and the number of each that it holds.
fn assert_each_trap_is_stored_once(mut server: Server, stored: fn(&Server) -> Vec<[Value; 2]>) {
    server.stop();
    let mut host = Host::start(&format!("{TRAPS}{}", server.output()));
    Notifier::new().traps(&host, 1..=500, |_| LINK_UP);
    deliver_and_forget(&mut host, &mut server);
    server.restart("");
    wait_for_written(&host, 500);
    let stored = stored(&server);
    let mut numbers: Vec<_> = stored.iter().map(|[_, number]| number.as_u64().unwrap()).collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=500));
    assert_eq!(stored.iter().map(|[id, _]| id).collect::<HashSet<_>>().len(), 500);
}

#[test]
fn influxdb_keeps_each_trap_of_a_burst_once_after_a_replay() {
    assert_each_trap_is_stored_once(Server::influx(), |server| {
        let points = server.points("snmp_trap");
        points.iter().map(|point| [&point["id"], &point["varbind1"]].map(Value::clone)).collect()
    });
}

#[test]
fn https_is_used_only_with_a_trusted_certificate() {
    let mut server = Server::prometheus();
    let Certificates { ca, certificate, key, .. } = &Certificates::new();
    server.restart(&format!(
        "tls_server_config: {{ cert_file: {certificate:?}, key_file: {key:?} }}"
    ));
    let output = server.output().replace("http://", "https://");
    let (mut snmpd, host) = polling(&output);
    wait_for_error(&host, "UnknownIssuer");
    // An authority of the same name, with another key.
    host.apply(&format!("{output}{}", Certificates::new().ca));
    assert_eq!(wait_for_error(&host, "BadSignature")["written_records"], 0);
    poll_more(&host, 3);
    snmpd.stop();
    host.apply(&format!("{output}{ca}"));
    wait_for_output(&host, |out| out["queued_records"] == 0);
    host.apply(&format!("{output}{ca}monitors = ['none']"));
    server.restart("");
    assert!(prometheus_uptimes(&server).len() >= 3);
    assert_eq!(prometheus_uptimes(&server)[0], values(&host.records("uptime"), "uptime")[0]);
}

#[test]
fn python_reads_csv_back() {
    const READ: &str = "import csv, json, sys
for row in csv.DictReader(open(sys.argv[1], newline='', encoding='utf-8'), strict=True):
    print(json.dumps(row | {key: json.loads(row[key] or 'null') for key in ['labels', 'varbinds']}))";
    let (_snmpd, mut host) =
        polling("[outputs.out]\ntype = 'file'\npath = 'out.csv'\nformat = 'csv'");
    host.client().trap(LINK_UP, &[[DIAL, "s", AWKWARD]]);
    [("all", 1), ("text", 2), ("missing", 1), ("port", 1)]
        .into_iter()
        .for_each(|(monitor, count)| _ = host.wait_for(monitor, count));
    host.stop();
    // The second run adds to the file, and no header.
    host.crash_and_restart();
    host.wait_for("text", 4);
    host.stop();

    let file = host.data_dir().join("output/out.csv");
    let rows = parse_lines(&finish(Command::new("python3").args(["-c", READ]).arg(file)).success());
    assert_eq!(rows.len(), parse_lines(&host.records_text()).len());
    for row in [
        json!({"name": "ifAlias", "type": "string", "value": format!("'{AWKWARD}")}),
        json!({"oid": DIAL, "value": "-20"}),
        json!({"name": "ifOperStatus", "display": "down", "labels": {"ifAlias": AWKWARD}}),
        json!({"kind": "trap", "uptime": "4711", "varbinds": host.records("all")[0]["varbinds"]}),
        json!({"kind": "unreachable", "reason": "no-such-object"}),
    ] {
        find(|| rows.clone(), row);
    }
}

#[test]
fn the_example_reaches_all_three() {
    let snmpd = Snmpd::with_config("rocommunity public 127.0.0.1");
    let (prometheus, influx, nats) = (Server::prometheus(), Server::influx(), nats::with_stream());
    let mut document = fs::read_to_string(repository().join("examples/consumers.toml")).unwrap();
    let agent = format!("127.0.0.1:{}", snmpd.port);
    let places = [
        ("161\"", &agent),
        ("9090/", &prometheus.address),
        ("8086/", &influx.address),
        ("4222\"", &nats.address),
    ];
    for (end, address) in places {
        let usual = format!("127.0.0.1:{end}");
        assert!(document.contains(&usual), "{usual}");
        document = document.replace(&usual, &format!("{address}{}", &end[end.len() - 1..]));
    }
    let host = Host::customized(|_| {});
    host.apply(&document);
    find(|| influx.points("sysUpTime"), json!({"site": "lab"}));
    find(|| nats.messages(), json!({"name": "sysUpTime", "agent": "localhost"}));
    eventually(|| prometheus.series("sysUpTime{site='lab'}").pop()).unwrap();
}
