//! The `syslog` output, against rsyslog.

use crate::support::rsyslog::Rsyslog;
use crate::support::*;

const DOCUMENT: &str = "
    agents.sw1 = { address = '127.0.0.1:9', credential = 'lab', labels = { site = 'Zürich' } }
    trap-monitors.all = { severity = 'major', message = 'it says {1}' }
";
const TEXT: &str = "1.3.6.1.2.1.31.1.1.1.18.3";

fn say(host: &Host, text: &str) {
    host.client().trap(LINK_DOWN, &[[TEXT, "s", text]]);
}

fn assert_parsed_whole_and_kept_through_an_outage(mut rsyslog: Rsyslog, keys: &str) {
    let host = Host::start(&format!("{DOCUMENT}{}{keys}", rsyslog.output()));
    say(&host, "a \"quote\"] \\\n<0>1 - forged - - - - line");
    let (message, record) = (&rsyslog.wait_for(1)[0], &host.wait_for("all", 1)[0]);
    assert_has(
        message,
        json!({
            "version": "1", "facility": "daemon", "severity": "err", "time": record["time"],
            "host": "sw1", "app": "trapline", "msgid": "trap",
        }),
    );
    let text = message["text"].as_str().unwrap();
    assert!(text.starts_with("it says a \"quote\"] ") && text.ends_with("- line"), "{text}");
    let data = &message["data"]["rfc5424-sd"];
    assert_has(&data["record@32473"], json!({"name": "linkDown", "severity": "major"}));
    assert_eq!(data["labels@32473"], json!({"site": "Zürich"}));
    let value = "a \"quote\"] \\␊<0>1 - forged - - - - line";
    assert_eq!(data["varbinds@32473"], json!({"oid1": TEXT, "name1": "ifAlias", "value1": value}));
    host.wait_for_output("out", |output| output["written_records"] == 1);

    rsyslog.daemon.stop();
    let long = "x".repeat(20_000);
    ["1", &long, "3"].iter().for_each(|text| say(&host, text));
    host.wait_for_output("out", |output| {
        output["error"].is_string() && output["queued_records"] == 3
    });
    rsyslog.daemon.restart();
    host.wait_for_output("out", |output| output["written_records"] == 4);
    let messages = rsyslog.wait_for(4);
    assert_eq!(messages.len(), 4);
    assert_eq!([&messages[1]["text"], &messages[3]["text"]], ["it says 1", "it says 3"]);
    assert_eq!(messages[2]["data"]["rfc5424-sd"]["record@32473"]["truncated"], "true");
}

#[test]
fn rsyslog_parses_what_comes_over_udp() {
    assert_parsed_whole_and_kept_through_an_outage(Rsyslog::start("udp"), "");
}

#[test]
fn rsyslog_parses_what_comes_over_tcp() {
    assert_parsed_whole_and_kept_through_an_outage(Rsyslog::start("tcp"), "");
}

#[test]
fn rsyslog_parses_what_comes_over_tls() {
    let rsyslog = Rsyslog::start("tls");
    let keys = rsyslog.tls_keys(&["ca", "certificate", "key"]);
    assert_parsed_whole_and_kept_through_an_outage(rsyslog, &keys);
}

#[test]
fn records_wait_for_a_server_that_is_not_trusted_and_the_key_is_a_secret() {
    let rsyslog = Rsyslog::start("tls");
    let host = Host::start(&format!("{DOCUMENT}{}", rsyslog.output()));
    say(&host, "hello");
    let status = host.wait_for_output("out", |output| output["error"].is_string());
    assert!(status["error"].as_str().unwrap().contains("certificate"), "{status}");

    host.apply(&(rsyslog.output() + &rsyslog.tls_keys(&["ca", "certificate", "key"])));
    assert_eq!(rsyslog.wait_for(1)[0]["text"], "it says hello");
    let export = host.cli(&["export"]).success();
    assert!(export.contains("BEGIN CERTIFICATE") && !export.contains("PRIVATE KEY"), "{export}");
    host.apply(&export);
}

#[test]
fn a_faulty_output_is_refused_with_its_key() {
    let host = Host::start("");
    for (keys, fault) in [
        ("url = 'logs.example:514'", "url: must begin with udp://"),
        ("url = 'tcp://user:secret@logs.example'", "url: must name one host"),
        ("url = 'tcp://127.0.0.1', ca = 'x'", "ca: needs a `url` that begins with tls://"),
        ("url = 'tls://127.0.0.1', certificate = 'a.pem', key = 'b.pem'", "certificate: must be"),
        ("url = 'udp://127.0.0.1', format = 'json'", "format: does not go with this type"),
        ("url = 'udp://127.0.0.1', params = { facility = 'x' }", "params.facility"),
    ] {
        let refusal =
            host.try_apply(&format!("outputs.o = {{ type = 'syslog', {keys} }}")).refusal();
        assert!(refusal.contains(fault) && !refusal.contains("secret"), "{refusal}");
    }
}
