//! Traps from the real snmptrap, and the ledger that accounts for them.

use std::net::UdpSocket;

use crate::support::*;

const ENTERPRISE: &str = "1.3.6.1.4.1.32473";

#[test]
fn both_versions_arrive_over_both_families() {
    let mut host = Host::customized(|command| _ = command.args(["--traps", "[::1]:0"])).with(
        "agents.four = { address = '127.0.0.1', credential = 'lab' }
        agents.six = { address = '[::1]', credential = 'lab' }
        trap-monitors.all = {}",
    );
    for (address, agent) in
        host.process.announced("traps listening on ", 2).iter().zip(["four", "six"])
    {
        let (client, before) = (Client::to(address), host.records("all").len());
        client.trap(LINK_DOWN, &[[IF_INDEX, "i", "3"]]);
        client.v1_trap(ENTERPRISE, "2", "0", &[[IF_INDEX, "i", "3"]]);
        client.v1_trap(ENTERPRISE, "6", "17", &[[IF_INDEX, "i", "3"]]);
        let records = &host.wait_for("all", before + 3)[before..];
        assert_eq!(
            column(records, "oid"),
            json!([LINK_DOWN, LINK_DOWN, format!("{ENTERPRISE}.0.17")])
        );
        for record in records {
            assert_has(record, json!({"kind": "trap", "agent": agent, "uptime": 4711}));
            assert_has(
                &record["varbinds"][0],
                json!({"oid": IF_INDEX, "type": "integer", "value": 3}),
            );
            assert!(
                record["source"].as_str().unwrap().starts_with(address.rsplit_once(':').unwrap().0)
            );
        }
    }
}

#[test]
fn a_generic_v1_trap_keeps_its_enterprise() {
    let (host, enterprise) = (Host::start("trap-monitors.all = {}"), format!("{ENTERPRISE}.7"));
    let oid = "1.3.6.1.6.3.1.1.4.3.0";
    host.client().v1_trap(&enterprise, "0", "0", &[]);
    host.client().v1_trap(&enterprise, "0", "0", &[[oid, "o", &enterprise]]);
    for record in host.wait_for("all", 2) {
        let [varbind] = &record["varbinds"].as_array().unwrap()[..] else { panic!("{record}") };
        assert_has(varbind, json!({"oid": oid, "name": "snmpTrapEnterprise", "value": enterprise}));
    }
}

#[test]
fn each_type_keeps_its_value() {
    let host = Host::start("trap-monitors.all = {}");
    let cases = [
        ("i", "-7", "integer", json!(-7)),
        ("u", "4294967295", "gauge32", json!(u32::MAX)),
        ("c", "3013173741", "counter32", json!(3_013_173_741_u32)),
        ("C", "18446744073709551615", "counter64", json!(u64::MAX)),
        ("t", "99", "timeticks", json!(99)),
        ("F", "13.7", "float", json!(13.7)),
        ("s", "Zürich \"1\"\n", "string", json!("Zürich \"1\"\n")),
        ("x", "00 1B FF", "bytes", json!("001bff")),
        ("o", LINK_UP, "oid", json!(LINK_UP)),
        ("a", "192.0.2.9", "ip", json!("192.0.2.9")),
        ("n", "", "null", json!(null)),
    ];
    let varbinds: Vec<_> = cases.iter().map(|&(letter, text, ..)| [DIAL, letter, text]).collect();
    host.client().trap(LINK_DOWN, &varbinds);
    let record = &host.wait_for("all", 1)[0];
    assert_eq!(record["varbinds"].as_array().unwrap().len(), cases.len());
    for (position, (_, _, kind, value)) in cases.into_iter().enumerate() {
        assert_has(&record["varbinds"][position], json!({"type": kind, "value": value}));
    }
}

#[test]
fn a_monitor_takes_only_its_prefix_and_its_agents() {
    let mut host = Host::start(&format!(
        "agents.other = {{ address = '127.0.0.2', credential = 'lab' }}
        [trap-monitors]
        all = {{}}
        down = {{ trap = '{LINK_DOWN}' }}
        listed = {{ agents = ['other'] }}"
    ));
    for trap in [LINK_UP, &format!("{LINK_DOWN}0"), &format!("{LINK_DOWN}.1")] {
        host.client().trap(trap, &[]);
    }
    assert_eq!(column(&host.wait_for("all", 3), "agent"), json!([null, null, null]));
    host.stop();
    assert_eq!(column(&host.records("down"), "oid"), json!([format!("{LINK_DOWN}.1")]));
    assert_eq!(host.records("listed").len(), 0);
}

#[test]
fn the_ledger_accounts_for_every_datagram() {
    let host = Host::start(&format!(
        "trap-monitors.down = {{ trap = '{LINK_DOWN}', filters = [{{ use = 'batching-limit', params = {{ max = 1, per = '1h' }} }}] }}"
    ));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    for garbage in [&b""[..], b"\x30\x82\xff\xff", b"GET / HTTP/1.1", &[0x30; 60_000]] {
        socket.send_to(garbage, &host.traps).unwrap();
    }
    let (stranger, client) = (host.client().community("wrong"), host.client());
    stranger.trap(LINK_DOWN, &[]);
    stranger.v1_trap(ENTERPRISE, "2", "0", &[]);
    [LINK_UP, LINK_DOWN, LINK_DOWN, LINK_DOWN].iter().for_each(|trap| client.trap(trap, &[]));

    let filter = host.wait_for_stage("filter", |filter| filter["in"] == 3);
    assert_has(&filter, json!({"out": 1, "filtered": 2}));
    let traps = host.wait_for_stage("traps", |traps| traps["in"] == 10 && traps["queued"] == 0);
    assert_eq!((&traps["out"], &traps["dropped"]["unknown-community"]), (&json!(4), &json!(2)));
    assert_has(
        &host.wait_for_stage("trap-monitors", |_| true),
        json!({"in": 4, "out": 3, "filtered": 1}),
    );
    for stage in host.get("/v1/status")["ledger"].as_array().unwrap() {
        let dropped = stage["dropped"].as_object().unwrap().values();
        let counts = dropped.chain(["out", "filtered", "queued"].map(|field| &stage[field]));
        assert_eq!(
            stage["in"],
            counts.map(|count| count.as_u64().unwrap()).sum::<u64>(),
            "{stage}"
        );
    }

    host.wait_until("", |alerts| alerts.iter().any(|alert| alert["reason"] == "unknown-community"));
    assert!(host.process.stderr().contains("unknown-community"));
    assert_eq!(host.wait_for("down", 1).len(), 1);
}

#[test]
fn an_agent_with_a_wrong_community_is_named_in_its_status_and_in_an_alert() {
    let host = Host::start("agents.sw1 = { address = '127.0.0.1', credential = 'lab' }");
    assert_eq!(host.get("/v1/agents/sw1/status")["refused_traps"], Value::Null);
    host.client().community("mistyped").trap(LINK_DOWN, &[]);
    let is_it = |alert: &&Value| alert["reason"] == "traps-refused";
    let alerts = host.wait_until("", |alerts| alerts.iter().any(|alert| is_it(&alert)));
    let expected = json!({"agent": "sw1", "cause": "unknown-community"});
    assert_has(alerts.iter().find(is_it).unwrap(), expected);
    let status = host.get("/v1/agents/sw1/status");
    assert_has(&status["refused_traps"], json!({"reason": "unknown-community", "count": 1}));
    assert!(host.cli(&["agents"]).success().contains("no credential has their community"));
    let said = [status.to_string(), host.records_text(), host.process.stderr()];
    assert!(!said.concat().contains("mistyped"));
}
