//! The `kafka` output, against librdkafka's mock cluster and read back by its consumer.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::support::relay::Relay;
use crate::support::*;

const ALL: &str = "trap-monitors.all = {}\n";

struct Mock {
    brokers: String,
    process: Process,
}

impl Mock {
    /// With a certificate and its key, it is behind TLS and SASL.
    fn start(files: &[PathBuf]) -> Self {
        let mut process = Process::start(script("tests/peers/kafka_peer.py").args(files));
        Self { brokers: process.announced("brokers at ", 1).remove(0), process }
    }

    /// At least this many, each with its `record`.
    #[track_caller]
    fn wait_for(&self, count: usize) -> Vec<Value> {
        let all = || parse_lines(&self.process.stdout());
        let found = eventually(|| Some(all()).filter(|found| found.len() >= count));
        let mut messages = found.unwrap_or_else(|| panic!("never {count}: {:#?}", all()));
        for message in &mut messages {
            message["record"] = message["value"].as_str().unwrap().parse().unwrap();
        }
        messages
    }
}

fn output(brokers: &str) -> String {
    format!(
        "[outputs.out]\ntype = 'kafka'\nalerts = false\ntopic = 'snmp'\nbrokers = '{brokers}'\n"
    )
}

fn say(host: &Host, sender: usize, text: &str) {
    let client = host.client().options(&[&format!("--clientaddr=127.0.0.{sender}")]);
    client.inform(LINK_UP, &[[DIAL, "s", text]]).success();
}

fn text(message: &Value) -> &str {
    message["record"]["varbinds"][0]["value"].as_str().unwrap()
}

#[test]
fn records_outlast_an_outage_and_a_crash_and_reach_their_agents_partition_in_order() {
    let mock = Mock::start(&[]);
    let relay = Relay::to(mock.brokers.split(',').next().unwrap());
    relay.set_open(false);
    let names = ["a", "sw", "sw3", "core", "edge5", "zürich", "core-7.example.com"];
    let agents = String::from_iter(names.iter().zip(1..).map(|(name, number)| {
        format!("agents.'{name}' = {{ address = '127.0.0.{number}:9', credential = 'lab' }}\n")
    }));
    let mut host = Host::start(&format!("{ALL}{agents}{}gzip = true", output(&relay.address)));
    for text in ["1", "2"] {
        (1..=8).for_each(|sender| say(&host, sender, text));
    }
    host.wait_for_output("out", |output| output["error"].is_string());
    host.crash_and_restart();
    relay.set_open(true);

    let (messages, records) = (mock.wait_for(16), host.wait_for("all", 16));
    for key in names.into_iter().chain(["127.0.0.8"]) {
        let own = messages.iter().filter(|message| message["key"] == key);
        assert_eq!(Vec::from_iter(own.map(text)), ["1", "2"], "{key}");
    }
    for message in &messages {
        let record = &message["record"];
        assert_eq!(message["partition"], message["expected_partition"], "{message}");
        assert_eq!(message["headers"], json!({"id": record["id"]}));
        let time = humantime::parse_rfc3339(record["time"].as_str().unwrap()).unwrap();
        let since = time.duration_since(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(message["timestamp"], since.as_millis() as u64);
        assert!(records.iter().any(|own| own["time"] == record["time"]), "{message}");
    }
    let partitions = BTreeSet::from_iter(messages.iter().map(|one| one["partition"].as_u64()));
    assert!(partitions.len() > 2, "{partitions:?}");
    assert!(!host.process.stderr().contains("leader"));
}

#[test]
fn each_sasl_mechanism_logs_in_over_tls_and_only_a_record_that_is_too_large_is_set_aside() {
    let folder = tempfile::TempDir::new().unwrap();
    let files = self_signed(folder.path());
    let (mock, ca) = (Mock::start(&files), fs::read_to_string(&files[0]).unwrap());
    let keys = |sasl: &str, password: &str| {
        let login = format!("sasl = '{sasl}'\nuser = 'collector'\npassword = '{password}'");
        format!("{}ca = '''{ca}'''\n{login}\n", output(&mock.brokers))
    };
    let host = Host::start(&format!("{ALL}{}", keys("scram-sha-256", "not-the-secret")));
    ["first", &"x".repeat(5000), "last"].iter().for_each(|text| say(&host, 1, text));
    let status = host.wait_for_output("out", |output| output["error"].is_string());
    assert!(status["error"].as_str().unwrap().contains("SaslAuthenticationFailed"), "{status}");

    for (sasl, count) in [("scram-sha-256", 3), ("scram-sha-512", 4), ("plain", 5)] {
        host.apply(&keys(sasl, "kafka-secret"));
        say(&host, 1, sasl);
        assert_eq!(text(&mock.wait_for(count)[count - 1]), sasl);
        let line = format!("{} produces with acks -1", sasl.to_uppercase());
        assert!(mock.process.stderr().contains(&line), "{line}");
    }
    assert_eq!(Vec::from_iter(mock.wait_for(5).iter().map(text))[..2], ["first", "last"]);
    host.wait_for_output("out", |output| output["rejected_records"] == 1);

    // The stored password goes only where it went before.
    let export = host.cli(&["export"]).success();
    assert!(!(export.clone() + &host.process.stderr()).contains("the-secret"));
    assert!(!(export.clone() + &host.process.stderr()).contains("kafka-secret"));
    host.apply(&export);
    let refusal = host.try_apply(&export.replace(&mock.brokers, "127.0.0.1:9")).refusal();
    assert!(refusal.contains("outputs.out.password: is masked"), "{refusal}");
}
