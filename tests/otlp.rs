//! The OTLP formats, against OpenTelemetry's own messages and a real collector, rotel.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use tempfile::TempDir;
use trapline_model::batch::{Kind, Row, flag};
use trapline_model::{Batch, Value as Reading};
use trapline_sandbox::Sandbox;

use crate::support::*;

const TIME: i64 = 1_798_192_800_123_456;
const OCTETS: &str = "1.3.6.1.2.1.2.2.1.10.1";

/// `tests/peers/otlp_peer.py`.
struct Decoder {
    process: Process,
    address: String,
}

impl Decoder {
    fn start(rejected_words: &[&str]) -> Self {
        let mut process = Process::start(script("tests/peers/otlp_peer.py").args(rejected_words));
        Self { address: process.announced("listening on ", 1).remove(0), process }
    }

    fn items(&self) -> Vec<Value> {
        parse_lines(&self.process.stdout())
    }

    #[track_caller]
    fn find(&self, is_it: impl Fn(&Value) -> bool) -> Value {
        eventually(|| self.items().into_iter().find(&is_it))
            .unwrap_or_else(|| panic!("not among {:#?}", self.items()))
    }

    /// What the built-in format makes of a batch, with no collector between.
    fn decode(format: &str, signal: &str, batch: &Batch) -> Vec<Value> {
        let module = Sandbox::new(None).unwrap().builtin(format).unwrap().unwrap();
        let formatted = module.formatter(&json!({})).unwrap().format(batch, "test", 0).unwrap();
        assert_eq!(formatted.rejections, []);
        let decoder = Self::start(&[]);
        let request = ureq::post(format!("http://{}/v1/{signal}", decoder.address));
        let request = request.config().proxy(None).build();
        request.content_type("application/x-protobuf").send(&formatted.bytes).unwrap();
        decoder.items()
    }
}

/// It decodes what it is sent, and sends it on in batches of its own.
struct Rotel {
    address: String,
    _process: Process,
    _folder: TempDir,
}

impl Rotel {
    fn start(next: &Decoder) -> Self {
        let locate = "import os, rotel; print(os.path.dirname(rotel.__file__), end='/rotel-agent')";
        let python = repository().join("target/tools/peers/bin/python");
        let program = finish(Command::new(python).env_clear().args(["-c", locate])).success();
        // Another process may take the port between its choice and its use.
        (0..3).find_map(|_| Self::launch(&program, next)).expect("rotel does not start")
    }

    fn launch(program: &str, next: &Decoder) -> Option<Self> {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let (folder, mut command) = (TempDir::new().unwrap(), Command::new(program));
        command.env_clear().current_dir(&folder);
        command.args(["start", "--pid-file=pid", "--log-file=log"]);
        command.args(["--otlp-grpc-endpoint=127.0.0.1:0", "--otlp-http-endpoint", &address]);
        command.args(["--exporter=otlp", "--otlp-exporter-protocol=http"]);
        command.arg(format!("--otlp-exporter-endpoint=http://{}", next.address));
        let mut process = Process::start(&mut command);
        eventually(|| (process.has_ended() || TcpStream::connect(&address).is_ok()).then_some(()))?;
        (!process.has_ended()).then_some(Self { address, _process: process, _folder: folder })
    }
}

fn output(address: &str, format: &str, signal: &str) -> String {
    format!(
        "outputs.otel = {{ type = 'http', url = 'http://{address}/v1/{signal}', format = '{format}', gzip = true }}\n"
    )
}

fn counter() -> Value {
    let temporality = "AGGREGATION_TEMPORALITY_CUMULATIVE";
    json!({"sum": {"aggregationTemporality": temporality, "isMonotonic": true}})
}

#[test]
fn each_sample_is_a_point_of_its_own_type() {
    let mut batch = Batch::new("ports".into(), 0);
    // Long enough for each length before it to take two bytes.
    let alias = "é".repeat(100);
    let subject = batch.add_subject("sw1", [("ifAlias", &*alias)]);
    let object = batch.add_object(OCTETS, "ifInOctets", "1");
    let row = Row { time: TIME, subject, object, ..Row::default() };
    let (gauge, exact) = (json!({"gauge": {}}), (1 << 53) + 1);
    let cases = [
        (Reading::Counter64(exact), 0, json!([counter(), exact, 0])),
        (Reading::Counter64(u64::MAX), 0, json!([counter(), 2f64.powi(64), 0])),
        (Reading::Float(0.5), flag::COUNTER, json!([counter(), 0.5, 0])),
        (Reading::Counter32(7), flag::ENDED, json!([counter(), null, 1])),
        (Reading::Integer(-3), 0, json!([gauge, -3, 0])),
        (Reading::TimeTicks(0), 0, json!([gauge, 0, 0])),
        (Reading::Null, 0, json!([gauge, null, 1])),
    ];
    for &(value, flags, _) in &cases {
        batch.push(Row { value, flags, ..row });
        batch.add_field("unit", Reading::String("By"));
    }
    batch.push(Row { value: Reading::String("text"), ..row });
    batch.push(Row { kind: Kind::Unreachable, ..row });
    let subject = batch.add_subject("sw2", [("instance", "mine"), ("job", "edge")]);
    batch.push(Row { subject, value: Reading::Integer(1), ..row });

    let points = Decoder::decode("otlp", "metrics", &batch);
    assert_eq!(points.len(), cases.len() + 1);
    for (point, (.., expected)) in points.iter().zip(cases) {
        assert_eq!(json!([point["data"], point["value"], point["flags"]]), expected);
        let attributes = json!({"agent": "sw1", "ifAlias": alias, "index": "1", "instance": "sw1",
            "job": "snmp", "monitor": "ports"});
        let resource = json!({"service.name": "snmp", "service.instance.id": "sw1"});
        assert_has(point, json!({"attributes": attributes, "resource": resource}));
        assert_has(point, json!({"name": "ifInOctets", "unit": "By", "time": TIME * 1000}));
    }
    let resource = json!({"service.name": "edge", "service.instance.id": "mine"});
    assert_has(points.last().unwrap(), json!({"resource": resource, "unit": ""}));
}

#[test]
fn each_kind_of_record_is_a_log_with_a_severity_and_a_body() {
    let mut batch = Batch::new("links".into(), 0);
    let subject = batch.add_subject("sw1", [("ifName", "eth0")]);
    let mut push = |kind, [oid, name, index]: [&str; 3], fields: &[(&str, &str)]| {
        let (object, value) = (batch.add_object(oid, name, index), Reading::Null);
        batch.push(Row { time: TIME, kind, subject, object, value, ..Row::default() });
        fields.iter().for_each(|(name, text)| batch.add_field(name, Reading::String(text)));
    };
    push(Kind::Value, [OCTETS, "ifInOctets", "1"], &[]);
    push(Kind::Unreachable, [""; 3], &[("reason", "timeout")]);
    push(Kind::Alert, [""; 3], &[("reason", "queue-full"), ("message", "3 were dropped")]);
    let alarm = [("alarm", "port-down"), ("state", "raised"), ("severity", "critical")];
    push(Kind::Alarm, ["", "", "3"], &alarm);
    push(Kind::Trap, [LINK_UP, "", ""], &[("severity", "minor")]);
    push(Kind::Trap, [LINK_DOWN, "linkDown", ""], &[("severity", "major"), ("message", "Down")]);
    let status = batch.add_object(IF_OPER_STATUS, "ifOperStatus", "1");
    batch.add_varbind(status, Reading::Integer(2), "down", b"");
    batch.add_varbind(status, Reading::Counter64(u64::MAX), "", b"");

    let logs = Decoder::decode("otlp-logs", "logs", &batch);
    let summary = |log: &Value| {
        json!([log["resource"]["service.name"], log["event"], log["severity"], log["body"]])
    };
    assert_eq!(
        Value::from_iter(logs.iter().map(summary)),
        json!([
            ["snmp", "trapline.value", ["info", 9], "ifInOctets.1 = null"],
            ["snmp", "trapline.unreachable", ["warning", 13], "the agent is unreachable: timeout"],
            ["trapline", "trapline.alert", ["warning", 13], "3 were dropped"],
            ["snmp", "trapline.alarm", ["critical", 21], "port-down raised"],
            ["snmp", "trapline.trap", ["minor", 14], LINK_UP],
            ["snmp", "trapline.trap", ["major", 17], "Down"],
        ])
    );
    assert_has(&logs[3]["attributes"], json!({"index": "3", "state": "raised", "oid": null}));
    let attributes = json!({
        "log.record.uid": "test-5", "kind": "trap", "monitor": "links", "agent": "sw1",
        "oid": LINK_DOWN, "name": "linkDown", "severity": "major", "labels.ifName": "eth0",
        "varbinds.ifOperStatus": 2, "varbinds.ifOperStatus_display": "down",
        "varbinds.ifOperStatus_index": "1",
        "varbinds.2": u64::MAX.to_string(), "varbinds.2_oid": IF_OPER_STATUS,
    });
    assert_has(&logs[5], json!({"attributes": attributes, "time": TIME * 1000}));
}

#[test]
fn rotel_takes_every_value_as_a_metric_and_hears_of_its_end() {
    let decoder = Decoder::start(&[]);
    let (rotel, snmpd) = (Rotel::start(&decoder), Snmpd::start());
    let host = Host::start(&format!(
        "monitors.dial = {{ get = ['{DIAL}'], on = ['often'], filters = ['state-change'], \
            read.'{DIAL}' = {{ name = 'inlet_celsius', scale = 0.5, unit = 'Cel' }} }}
        monitors.packets = {{ get = ['1.3.6.1.2.1.11.1.0'], on = ['often'], filters = ['rate'], \
            read.'1.3.6.1.2.1.11.1.0' = {{ name = 'packets' }} }}
        {}{}",
        output(&rotel.address, "otlp", "metrics"),
        snmpd.agent()
    ));
    let first = |name: &str| decoder.find(|point| point["name"] == name);
    let (inlet, gauge) = (first("inlet_celsius"), json!({"gauge": {}}));
    let resource = json!({"service.name": "snmp", "service.instance.id": "box"});
    assert_has(&inlet, json!({"value": 10.0, "unit": "Cel", "data": gauge, "resource": resource}));
    // The filter leaves this one out, since it has not changed.
    decoder.find(|point| point["name"] == "inlet_celsius" && point["time"] != inlet["time"]);
    assert_has(&first("packets"), json!({"data": counter()}));
    assert_has(&first("packets_rate"), json!({"data": gauge}));
    assert_has(&first("snmp_up"), json!({"value": 1}));

    assert!(host.call("DELETE", "/v1/monitors/dial", Some(TOKEN), "").status < 300);
    let ended = decoder.find(|point| point["name"] == "inlet_celsius" && point["flags"] == 1);
    assert_has(&ended, json!({"attributes": inlet["attributes"], "unit": "Cel", "value": null}));
    assert_has(&host.wait_for_output("otel", |_| true), json!({"error": null, "dropped": []}));
}

#[test]
fn rotel_takes_traps_as_logs() {
    let decoder = Decoder::start(&[]);
    let rotel = Rotel::start(&decoder);
    let host =
        Host::start(&(output(&rotel.address, "otlp-logs", "logs") + "trap-monitors.all = {}"));
    host.client().trap(LINK_DOWN, &[[IF_OPER_STATUS, "i", "2"]]);
    let log = decoder.find(|log| log["attributes"]["name"] == "linkDown");
    assert_has(
        &log["attributes"],
        json!({"uptime": 4711, "varbinds.ifOperStatus_display": "down"}),
    );
    let status = host.wait_for_output("otel", |out| out["written_records"] != 0);
    assert_has(&status, json!({"error": null, "dropped": []}));
}

#[test]
fn what_a_partial_success_rejects_is_counted_and_kept_and_not_sent_again() {
    let decoder = Decoder::start(&["unwelcome"]);
    let host =
        Host::start(&(output(&decoder.address, "otlp-logs", "logs") + "trap-monitors.all = {}"));
    for word in ["first", "unwelcome", "last"] {
        host.client().trap(LINK_DOWN, &[[DIAL, "s", word]]);
    }
    decoder.find(|log| log["attributes"]["varbinds.1"] == "last");
    let alert = decoder.find(|log| log["attributes"]["reason"] == "rejected");
    assert_has(&alert["attributes"], json!({"count": 1}));
    let status = host.wait_for_output("otel", |out| out["queued_records"] == 0);
    assert_has(&status["dropped"][0], json!({"reason": "rejected", "count": 1}));
    let traps = decoder.items().into_iter().filter(|log| log["event"] == "trapline.trap");
    assert_eq!(traps.count(), 2);
    let dead = fs::read_to_string(host.data_dir().join("dead-letter/otel/records.jsonl")).unwrap();
    assert!(dead.contains("unwelcome") && dead.contains("rejected 1: not welcome here"), "{dead}");
}
