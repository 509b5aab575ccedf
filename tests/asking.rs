//! Asking a device through the collector, and asking the collector where its data has gone.

use std::path::Path;

use crate::support::etcd::{Etcd, settle};
use crate::support::*;

/// The agent `name` is the first of `count`.
fn simulate(name: &str, count: usize, flags: &[&str]) -> (Process, String) {
    let count = format!("--count={count}");
    let mut command = trapline(&["simulate", "agents", &count, "--port=0", "--seconds=600"]);
    let mut process = Process::start(command.args(flags));
    let port = process.announced(" up, port ", 1).remove(0);
    let document = format!(
        "credentials.public = {{ version = '2c', community = 'public' }}
        agents.{name} = {{ address = '127.1.0.1:{port}', credential = 'public' }}\n"
    );
    (process, document)
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn a_saved_walk_has_no_secret_and_is_served_as_the_same_walk() {
    let snmpd = Snmpd::with_config(&format!(
        "rocommunity {COMMUNITY} 127.0.0.1\nsysLocation rack 7\ntrap2sink 127.0.0.1:9 second-secret\n"
    ));
    let (host, folder) = (Host::start(&snmpd.agent()), tempfile::tempdir().unwrap());
    let walk = |agent: &str, oid: &str| {
        let file = folder.path().join(format!("{agent}-{oid}.snmprec"));
        let walked = host.cli(&["snmp", "walk", agent, oid, "--json", "--save", text(&file)]);
        let mut records = parse_lines(&walked.success());
        for record in &mut records {
            let fields = record.as_object_mut().unwrap();
            fields.retain(|key, _| !["time", "id", "agent", "labels"].contains(&key.as_str()));
        }
        (records, std::fs::read_to_string(file).unwrap())
    };
    // The system, its interfaces and addresses, its load as floats, and the modules of SNMP itself.
    let roots = ["system", "interfaces", "1.3.6.1.2.1.4.20", "1.3.6.1.4.1.2021.10", "1.3.6.1.6"];
    let walks = roots.map(|root| walk("box", root));
    let all = String::from_iter(walks.iter().map(|(_, saved)| saved.as_str()));
    assert!(
        all.contains("1.3.6.1.2.1.1.6.0|4|rack 7\n")
            && all.contains("1.3.6.1.6.3.16.0|4|********\n")
    );
    assert!(!all.contains("1.3.6.1.6.3.16.1") && !all.contains("1.3.6.1.6.3.12.1"), "{all}");
    assert!(!all.contains(COMMUNITY) && !all.contains("second-secret"));
    assert!(walks[4].0.iter().any(|record| record["masked"] == true));

    let file = folder.path().join("all.snmprec");
    std::fs::write(&file, all).unwrap();
    let (_simulator, copy) = simulate("copy", 1, &["--still", "--recording", text(&file)]);
    host.apply(&copy);
    assert_eq!(roots.map(|root| walk("copy", root)), walks);
}

#[test]
fn a_device_is_read_by_an_admin_in_pages_and_says_what_it_lacks() {
    let (_simulator, agent) = simulate("sw", 1, &["--interfaces=2500"]);
    let host = Host::start(&agent);
    let got = host.cli(&["snmp", "get", "sw", "sysName", "ifOperStatus.2"]).success();
    assert_eq!(got, "sysName.0 = string: sim-1\nifOperStatus.2 = integer: 1 (up)\n");
    let names = parse_lines(&host.cli(&["snmp", "walk", "sw", "ifName", "--json"]).success());
    assert_eq!(column(&names, "index"), json!(Vec::from_iter((1..=2500).map(|n| n.to_string()))));
    assert_has(&names[0], json!({"kind": "value", "agent": "sw", "name": "ifName"}));

    for (command, cause) in [
        (&["get", "sw", MISSING][..], "has no value for"),
        (&["get", "sw", "ifName"], "is a column"),
        (&["get", "127.1.0.1", "sysName"], "there is no agent"),
        (&["walk", "sw", "ifName", "--limit=3"], "stopped after 3 values"),
    ] {
        let refusal = host.cli(&[&["snmp"], command].concat()).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let reader = host.token("noc", "read");
    for route in ["get?oids=sysName", "walk?oid=system", "poll"] {
        assert_eq!(
            host.call("POST", &format!("/v1/agents/sw/{route}"), Some(&reader), "").status,
            403
        );
    }
    assert_eq!(host.call("GET", "/v1/agents/sw/explain", Some(&reader), "").status, 200);
}

#[test]
fn each_cause_of_no_data_is_explained_and_a_failed_poll_is_found_afterwards() {
    let recording = repository().join("host/cli/src/demo/recordings/ups.snmprec");
    let (_simulator, good) = simulate("ups", 1, &["--recording", text(&recording)]);
    let like =
        |name: &str| good.lines().nth(1).unwrap().replace("agents.ups", &format!("agents.{name}"));
    let host = Host::customized(|_| {});
    host.apply(&format!(
        "{good}credentials.typo = {{ version = '2c', community = 'typo' }}
        {}\n{}
        monitors.health = {{ profiles = ['standard'], on = 'start', agents = ['ups', 'paused'], timeout = '20s' }}
        monitors.name = {{ get = 'sysName', on = 'start', agents = 'wrong', timeout = '200ms', retries = 0 }}
        monitors.core = {{ get = 'sysName', on = 'start', select = {{ role = 'core' }} }}
        trap-monitors.all = {{}}",
        like("wrong").replace("'public'", "'typo'"),
        like("paused").replace(" }", ", enabled = false }"),
    ));
    let explain = |agent: &str, expected: &[&str]| {
        let told = host.cli(&["explain", agent]).success();
        expected.iter().for_each(|part| assert!(told.contains(part), "{part} is not in {told}"));
    };
    assert!(host.cli(&["poll", "ups"]).success().contains("health"));
    explain(
        "ups",
        &[
            "profile    standard/",
            "there is no output",
            "lacks the labels that it selects: role=core",
        ],
    );
    assert!(host.cli(&["poll", "wrong", "name"]).refusal().contains("1 of 1 polls failed"));
    explain("wrong", &["the community may be wrong", "failed: timeout"]);
    explain("paused", &["The agent is paused"]);
    assert!(host.cli(&["poll", "paused"]).refusal().contains("paused"));
    assert!(host.cli(&["poll", "ups", "core"]).refusal().contains("does not serve"));
    host.apply("outputs.log = { type = 'file', path = 'log.jsonl' }");
    explain("ups", &["Nothing keeps its data from arriving", "output     log"]);

    let values = eventually(|| {
        Some(host.get("/v1/agents/ups/values")["monitors"][0].take())
            .filter(|it| it["pending"] == false)
    });
    let names = column(values.unwrap()["values"].as_array().unwrap(), "name").to_string();
    assert!(names.contains("\"device_info\"") && !names.contains("\"_"), "{names}");

    let failed = host.get("/v1/recent?kind=unreachable&q=TIMEOUT+wrong&limit=1");
    assert_has(
        &failed["items"][0],
        json!({"agent": "wrong", "monitor": "name", "reason": "timeout"}),
    );
    let mut traps = trapline(&["simulate", "traps", "--to", &host.traps, "--senders=1"]);
    finish(traps.args(["--rate=20", "--seconds=1", "--first=127.2.0.1"])).success();
    let found = eventually(|| {
        Some(host.get("/v1/recent?q=linkdown&limit=2")).filter(|it| it["total"].as_u64() > Some(2))
    });
    assert_eq!(
        column(found.unwrap()["items"].as_array().unwrap(), "name"),
        json!(["linkDown", "linkDown"])
    );
}

#[test]
fn a_node_that_does_not_poll_the_agent_names_the_one_that_does() {
    let (etcd, (_simulator, agent)) = (Etcd::start(1), simulate("sw", 1, &[]));
    let nodes = ["a", "b"].map(|name| etcd.node(name, &[]));
    nodes[0].apply(&agent);
    settle(&[&nodes[0], &nodes[1]]);
    let get = |node: &Host| node.call("POST", "/v1/agents/sw/get?oids=sysName", Some(TOKEN), "");
    let is_told = |owner: &Host, other: &Host| {
        get(owner).body.contains("sim-1")
            && get(other).body.contains(&format!("ask the one at {}", owner.api))
    };
    eventually(|| (is_told(&nodes[0], &nodes[1]) || is_told(&nodes[1], &nodes[0])).then_some(()))
        .unwrap();
}

#[test]
fn a_healthy_switch_is_explained_without_a_fault_and_with_what_each_formula_computes() {
    let (_simulator, agent) = simulate("sw", 1, &[]);
    let host = Host::start(&agent);
    host.cli(&["enable", "interfaces", "devices"]).success();
    host.apply(
        "[monitors.own]
        get = 'sysUpTime'
        on = 'start'
        transforms = [
            { use = 'formula', params = { name = 'seconds', value = 'sysUpTime / 100' } },
            { use = 'formula', params = { name = 'hours', value = 'seconds / 3600' } },
        ]",
    );
    let explain = || host.cli(&["explain", "sw"]).success();
    let is_told = |told: &String| told.contains("Nothing keeps") && told.contains("profile    ");
    let told = eventually(|| Some(explain()).filter(is_told)).unwrap_or_else(explain);
    for part in [
        "Nothing keeps its data from arriving",
        "interfaces-traffic-32 serves it: it is for all agents, though no row meets its conditions",
        "formula (computes seconds): ",
        "formula (computes hours): ",
        "device_temperature_celsius",
        r#"state-change (heartbeat = "1h"): "#,
    ] {
        assert!(told.contains(part), "{part} is not in {told}");
    }
    assert!(!told.contains('#'), "{told}");
}
