//! `/metrics`, and the reset of the status.

use std::collections::BTreeMap;
use std::process::Command;

use crate::support::notifier::Notifier;
use crate::support::*;

fn scrape(host: &Host) -> (String, BTreeMap<String, f64>) {
    let page = host.call("GET", "/metrics", Some(TOKEN), "").body;
    let samples = page
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap());
    let samples =
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect();
    (page, samples)
}

#[track_caller]
fn assert_balances(status: &Value) {
    for stage in status["ledger"].as_array().unwrap() {
        let dropped = stage["dropped"].as_object().unwrap().values();
        let parts =
            [&stage["out"], &stage["filtered"], &stage["queued"]].into_iter().chain(dropped);
        assert_eq!(stage["in"], parts.map(|count| count.as_u64().unwrap()).sum::<u64>(), "{stage}");
    }
}

#[test]
fn promtool_takes_the_metrics_and_a_reset_leaves_them_rising() {
    let snmpd = Snmpd::start();
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let host = Host::start(&format!(
        "agents.dead = {{ address = '{}', credential = 'lab' }}
        monitors.m = {{ get = 'sysName', on = 'often', timeout = '500ms', retries = 0, filters = 'state-change' }}
        trap-monitors.all = {{}}
        outputs.down = {{ type = 'http', url = 'http://127.0.0.1:9', monitors = 'all', alerts = false }}
        {}",
        silent.local_addr().unwrap(),
        snmpd.agent()
    ));
    Notifier::new().traps(&host, 1..=5, |_| LINK_UP);
    host.client().community("wrong").trap(LINK_UP, &[]);
    host.wait_for_output("down", |output| {
        output["queued_records"] == 5 && output["error"].is_string()
    });
    host.wait_for_stage("traps", |stage| stage["in"] == 6);
    eventually(|| {
        (host.get("/v1/status")["agents"] == json!({"up": 1, "down": 1, "unknown": 0, "paused": 0}))
            .then_some(())
    })
    .unwrap();
    host.wait_for_polls(3);

    let (page, before) = scrape(&host);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &page).unwrap();
    finish(Command::new("sh").args(["-c", "promtool check metrics <\"$0\""]).arg(file.path()))
        .success();
    assert!(
        before.keys().all(|series| series.starts_with("trapline_") && !series.contains("box")),
        "{page}"
    );
    for (series, value) in [
        ("trapline_workers", 2.0),
        (r#"trapline_agents{state="down"}"#, 1.0),
        (r#"trapline_dropped_total{stage="traps",reason="unknown-community"}"#, 1.0),
        (r#"trapline_output_queued_records{output="down"}"#, 5.0),
        (r#"trapline_output_failing{output="down"}"#, 1.0),
    ] {
        assert_eq!(before.get(series), Some(&value), "{series}\n{page}");
    }
    for series in [
        "trapline_request_timeouts_total",
        "trapline_round_trip_seconds_sum",
        "trapline_schedule_lag_seconds_count",
        r#"trapline_module_seconds_total{module="state-change"}"#,
    ] {
        assert!(before[series] > 0.0, "{series}");
    }

    let zeroed = host.call("POST", "/v1/status/reset", Some(TOKEN), "").json();
    assert_has(&zeroed["polls"], json!({"started": 0, "timeouts": 0, "failed": {}}));
    assert_has(&zeroed["round_trips"], json!({"count": 0}));
    assert_has(&zeroed["outputs"][0], json!({"name": "down", "queued_records": 5}));
    assert_balances(&zeroed);
    Notifier::new().traps(&host, 6..=7, |_| LINK_UP);
    assert_has(
        &host.wait_for_stage("traps", |stage| stage["out"] == 2),
        json!({"in": 2, "dropped": {}}),
    );
    let after = scrape(&host).1;
    assert_eq!(after[r#"trapline_stage_in_total{stage="traps"}"#], 8.0);
    for (series, value) in
        before.iter().filter(|(series, _)| series.contains("_total") || series.contains("_bucket"))
    {
        assert!(after[series] >= *value, "{series}");
    }

    // An output that is made anew begins at zero, and owes nothing to the reset.
    host.cli(&["delete", "outputs", "log"]).success();
    host.apply(
        "outputs.log = { type = 'file', path = 'other.jsonl', monitors = 'all', alerts = false }",
    );
    Notifier::new().traps(&host, 1..=50, |_| LINK_UP);
    host.wait_for_output("log", |output| output["written_records"] == 50);
    assert_balances(&host.get("/v1/status"));
}
