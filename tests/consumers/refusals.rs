//! What the real Prometheus, InfluxDB and NATS refuse, and what becomes of it.

use super::*;
use crate::support::relay::Relay;

const UPTIME: &str = "monitors.uptime = { get = 'sysUpTime', on = 'often' }\n";

fn dead_letters(host: &Host) -> Vec<Value> {
    parse_lines(&fs::read_to_string(host.data_dir().join("dead-letter/out/records.jsonl")).unwrap())
}

/// All wait under the `wrong` output, whose error has these words, and arrive under the server's own.
#[track_caller]
fn assert_all_wait(server: &mut Server, wrong: &str, words: &str, stored: fn(&Server) -> Vec<f64>) {
    let (_snmpd, host) = polling(wrong);
    poll_more(&host, 20);
    let status = wait_for_error(&host, words);
    assert_has(&status, json!({"dropped": [], "rejected_records": 0, "written_records": 0}));
    let metrics = host.call("GET", "/metrics", Some(TOKEN), "").body;
    assert!(metrics.contains("trapline_output_failing{output=\"out\"} 1"));
    server.restart("");
    host.apply(&server.output());
    assert_all_arrive(&host, || stored(server));
    assert_eq!(wait_for_output(&host, |out| out["error"].is_null())["dropped"], json!([]));
}

#[test]
fn plain_http_at_a_tls_port_is_an_outage() {
    let (mut server, Certificates { certificate, key, .. }) =
        (Server::prometheus(), &Certificates::new());
    server.restart(&format!(
        "tls_server_config: {{ cert_file: {certificate:?}, key_file: {key:?} }}"
    ));
    let output = server.output();
    assert_all_wait(
        &mut server,
        &output,
        "400 Bad Request Client sent an HTTP",
        prometheus_uptimes,
    );
}

#[test]
fn influxdb_with_no_database_or_in_the_wrong_format_is_an_outage() {
    for (right, wrong, words) in
        [("?db=snmp", "", "database is required"), ("'influx'", "'json'", "unable to parse")]
    {
        let mut server = Server::influx();
        let output = server.output().replace(right, wrong);
        assert_all_wait(&mut server, &output, words, |server| {
            values(&server.points("sysUpTime"), "uptime")
        });
    }
}

#[test]
fn a_stream_that_takes_no_record_is_an_outage() {
    let server = Server::nats();
    server.add_stream(20);
    let host = Host::start(&format!("{TRAPS}{}", server.output()));
    Notifier::new().traps(&host, 1..=5, |_| LINK_UP);
    wait_for_error(&host, "every record is larger");
    assert_has(&wait_for_output(&host, |out| out["queued_records"] == 5), json!({"dropped": []}));
}

/// As after a handover: another host writes the same series while this one cannot.
#[test]
fn samples_that_prometheus_has_passed_are_set_aside_and_can_be_sent_again() {
    let window = |length| format!("storage: {{ tsdb: {{ out_of_order_time_window: {length} }} }}");
    for (length, words) in [
        ("0s", "400 Bad Request out of order sample"),
        ("1s", "500 Internal Server Error too old sample"),
    ] {
        let (mut server, snmpd) = (Server::prometheus(), Snmpd::start());
        server.restart(&window(length));
        let relay = Relay::to(&server.address);
        relay.set_open(false);
        let document = format!("{UPTIME}{}{}", snmpd.agent(), server.output());
        let host = Host::start(&document.replace(&server.address, &relay.address));
        poll_more(&host, 25);
        let mut other = Host::start(&document);
        wait_for_written(&other, 1);
        other.stop();
        poll_more(&host, 10);
        relay.set_open(true);

        let polled = values(&host.records("uptime"), "uptime");
        let passed = *values(&other.records("uptime"), "uptime").last().unwrap();
        let stored = eventually(|| {
            Some(prometheus_uptimes(&server)).filter(|all| all.last() >= polled.last())
        })
        .unwrap();
        assert!(polled.iter().all(|value| *value <= passed || stored.contains(value)));
        let status = wait_for_output(&host, |out| {
            let dropped = out["dropped"].as_array().unwrap().iter();
            let count: u64 = dropped.filter_map(|one| one["count"].as_u64()).sum();
            out["error"].is_null() && count > 0 && out["rejected_records"] == count
        });
        let letters = dead_letters(&host);
        assert_eq!(status["rejected_records"], letters.len());
        assert!(
            letters.len() >= 10 && letters[0]["rejected"].as_str().unwrap().ends_with(words),
            "{letters:?}"
        );

        server.restart(&window("1h"));
        let said = host.cli(&["output", "retry", "out"]).success();
        assert_eq!(said, format!("queued {} rejected records again\n", letters.len()));
        eventually(|| {
            let stored = prometheus_uptimes(&server);
            polled.iter().all(|value| stored.contains(value)).then_some(())
        })
        .expect("they never arrive");
        wait_for_output(&host, |out| out["rejected_records"] == 0);
    }
}

#[test]
fn a_partial_write_costs_influxdb_no_further_request() {
    let (server, snmpd) = (Server::influx(), Snmpd::start());
    server.write_points("sysUpTime value=\"text\"");
    let both = format!("monitors.both = {{ get = ['sysUpTime', '{DIAL}'], on = 'often' }}\n");
    let mut host = Host::start(&format!("{both}{}{}", snmpd.agent(), server.output()));
    host.wait_for("both", 42);
    host.stop();
    let polls = host.records("both").len() / 2;
    assert_eq!(server.points("snmp_value").len(), polls);
    assert!(server.write_requests() <= 1 + polls as u64);
    let letters = dead_letters(&host);
    assert!(letters.len() == polls && letters.iter().all(|letter| letter["name"] == "sysUpTime"));
}
