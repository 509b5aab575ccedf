//! `trapline simulate`, judged by net-snmp's clients and by a host.

use std::collections::HashSet;

use crate::support::*;

/// Also gives their port.
fn agents(count: &str) -> (Process, String) {
    let arguments = ["simulate", "agents", "--count", count, "--port=0", "--seconds=120"];
    let mut agents = Process::start(&mut trapline(&arguments));
    let port = agents.announced(", port ", 1).remove(0);
    (agents, port)
}

#[test]
fn net_snmp_walks_a_simulated_agent_in_each_way() {
    let (_agents, port) = agents("3");
    let client = Client::to(&format!("127.1.0.2:{port}")).community("public");
    let walk = |program, version| {
        let lines = client.read(program, version, ".1");
        let values = lines
            .lines()
            .filter(|line| !line.contains("No more variables") && !line.contains("End of MIB"));
        values.map(|line| line.split(':').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let mut objects = walk("snmpwalk", "-v2c");
    assert_eq!(objects.len(), 9 + 4 * 24);
    assert_eq!(walk("snmpbulkwalk", "-v2c"), objects);
    objects.retain(|line| !line.ends_with("Counter64"));
    assert_eq!(walk("snmpwalk", "-v1"), objects);
    assert!(client.read("snmpget", "-v1", "1.3.6.1.2.1.1.5.0").contains("sim-2"));
}

#[test]
fn every_value_that_a_fleet_gives_becomes_a_record() {
    let (mut agents, port) = agents("300");
    let fleet =
        ["simulate", "agents", "--count=300", "--port", &port, "--every=365d", "--print-config"];
    let document = finish(&mut trapline(&fleet))
        .success()
        .replace("on = [", "timeout = '1m'\non = ['start', ");
    let mut host = Host::start(&document);
    host.wait_for("simulated", 3_000);
    host.stop();
    agents.signal("TERM");
    let summary = parse_lines(&agents.wait().success()).remove(0);
    let records = host.records("simulated");
    assert_has(
        &summary,
        json!({"agents": 300, "values": records.len(), "least_per_agent": 1, "ignored": 0}),
    );
    assert_eq!(
        records.iter().map(|record| record["agent"].as_str()).collect::<HashSet<_>>().len(),
        300
    );
}

#[test]
fn every_trap_of_a_load_becomes_a_record_from_its_own_sender() {
    let host = Host::start("trap-monitors.all = {}");
    let load = [
        "simulate",
        "traps",
        "--to",
        &host.traps,
        "--community",
        COMMUNITY,
        "--senders=20",
        "--rate=200",
        "--seconds=1",
    ];
    assert_has(
        &parse_lines(&finish(&mut trapline(&load)).success())[0],
        json!({"sent": 200, "senders": 20}),
    );
    let records = host.wait_for("all", 200);
    let numbers: HashSet<_> =
        records.iter().map(|record| record["varbinds"][2]["value"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (1..=200).collect());
    let senders: HashSet<_> = records.iter().map(|record| record["source"].as_str()).collect();
    assert_eq!(senders.len(), 20);
}

#[test]
fn v3_agents_are_engines_of_their_own_to_net_snmp_and_to_a_host() {
    let user = ["--user=ops", "--auth=sha256", "--privacy=aes128", "--count=50"];
    let simulate = |flags: &[&str]| trapline(&[&["simulate", "agents"], &user[..], flags].concat());
    let mut agents = Process::start(&mut simulate(&["--port=0", "--seconds=120"]));
    let port = agents.announced(", port ", 1).remove(0);
    let ops = V3User::new("ops", &[])
        .with_auth("sha256", "simulated-auth")
        .with_privacy("aes128", "simulated-privacy");
    // Given no clock, it must also be told the time.
    let client = Client::to(&format!("127.1.0.2:{port}")).user(&ops);
    let name = client.options(&["-e", "80007ed9017f010002"]).read("snmpget", "-v3", SYS_NAME);
    assert!(name.contains("sim-2"), "{name}");

    let document = finish(&mut simulate(&["--port", &port, "--every=365d", "--print-config"]));
    let host =
        Host::start(&document.success().replace("on = [", "timeout = '1m'\non = ['start', "));
    assert!(host.wait_for("simulated", 500).iter().all(|record| record["kind"] == "value"));
    assert_eq!(host.get("/v1/status")["oddities"], json!({}));
    agents.signal("TERM");
    let summary = parse_lines(&agents.wait().success()).remove(0);
    assert_has(&summary, json!({"requests": 51, "reports": 51, "ignored": 0}));
}

#[test]
fn every_v3_trap_of_a_load_becomes_a_record() {
    // Its keys are slow to make, so the first traps of each sender must wait for them.
    let user = V3User::new("ops", &["sha1", "aes256c"]);
    let host = Host::start(&(user.credential("core") + "trap-monitors.all = {}"));
    let mut load = trapline(&["simulate", "traps", "--to", &host.traps, "--user=ops"]);
    load.args(["--auth=sha1", "--auth-password=signing-of-ops", "--privacy=aes256c"]);
    load.args(["--privacy-password=privacy-of-ops", "--senders=4", "--rate=100", "--seconds=1"]);
    let sent = parse_lines(&finish(&mut load).success())[0]["sent"].as_u64().unwrap();
    let records = host.wait_for("all", sent.max(1) as usize);
    let numbers: HashSet<_> =
        records.iter().map(|record| record["varbinds"][2]["value"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (1..=sent).collect());
}

#[test]
fn the_standard_profile_finds_the_health_of_a_simulated_switch() {
    let mut agents = Process::start(&mut trapline(&[
        "simulate",
        "agents",
        "--count=1",
        "--health",
        "--port=0",
        "--seconds=120",
    ]));
    let port = agents.announced(", port ", 1).remove(0);
    let host = Host::start(&format!(
        "credentials.c = {{ version = '2c', community = 'public' }}
        agents.switch = {{ address = '127.1.0.1:{port}', credential = 'c' }}"
    ));
    host.cli(&["enable", "devices"]).success();
    let wanted = [
        "cpu_usage_percent",
        "memory_usage_percent",
        "temperature_celsius",
        "fan_speed_rpm",
        "fan_ok",
        "power_supply_ok",
        "neighbor_info",
        "info",
    ];
    host.wait_until("devices", |records| {
        wanted.iter().all(|name| records.iter().any(|one| one["name"] == format!("device_{name}")))
    });
}
