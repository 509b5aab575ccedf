//! Alarms in a running collector: through restarts, damage and changes, and as operators see them.

use std::fs;

use crate::support::*;

pub const PORT: [[&str; 3]; 1] = [[IF_INDEX, "i", "1"]];
const DOOR: &str = "agents.hut = { address = '127.0.0.1', credential = 'lab' }
    alarms.door = { raise = '1.3.6.1.4.1.32473.0.1', key = '1.3.6.1.4.1.32473.9.1', message = 'Door {1} is open' }";
const OPEN: &str = "1.3.6.1.4.1.32473.0.1";

/// The ready alarms, with the ports polled often.
pub fn watch_ports(host: &Host, snmpd: &Snmpd) {
    host.cli(&["enable", "alarms"]).success();
    host.apply(&format!("schedules.interfaces-often.every = '300ms'\n{}", snmpd.agent()));
}

#[track_caller]
pub fn wait_for_standing(host: &Host, count: usize) -> Vec<Value> {
    let standing = || host.get("/v1/alarms")["items"].as_array().unwrap().clone();
    let found = eventually(|| Some(standing()).filter(|items| items.len() == count));
    found.unwrap_or_else(|| panic!("there were never {count} alarms: {:#?}", standing()))
}

/// Until the ports have been polled a few times more.
pub fn wait_for_rounds(host: &Host) {
    let seen = host.wait_for_stage("alarms", |_| true)["out"].as_u64().unwrap();
    host.wait_for_stage("alarms", |stage| stage["out"].as_u64() > Some(seen + 25));
}

/// Until the collector has noted that its outputs have the latest records.
fn wait_until_noted(host: &Host) {
    let is_noted = || {
        let journal = fs::read(host.data_dir().join("alarms/journal.copy")).ok()?;
        let journal = String::from_utf8_lossy(&journal);
        (journal.rfind(r#"{"sent":"#) > journal.rfind(r#"{"sending":"#)).then_some(())
    };
    eventually(is_noted).unwrap();
}

#[test]
fn a_lost_link_up_clears_at_the_next_poll_with_kill_9_in_between() {
    let (snmpd, mut host) = (Snmpd::start(), Host::start(""));
    watch_ports(&host, &snmpd);
    host.wait_for("interfaces-status", 2);
    snmpd.set(IF_OPER_STATUS, 2);
    host.client().trap(LINK_DOWN, &PORT);
    let [standing] = &wait_for_standing(&host, 1)[..] else { panic!() };
    let name = standing["labels"]["ifName"].as_str().unwrap();
    let expected = json!({
        "agent": "box", "index": "1", "severity": "major", "message": format!("{name} is down"),
        "since": standing["since"],
    });
    assert_has(standing, expected.clone());
    assert_eq!(standing["name"], "port-down");
    assert!(host.cli(&["alarms"]).success().contains(&format!("{name} is down")));

    wait_until_noted(&host);
    host.crash_and_restart();
    assert_has(&wait_for_standing(&host, 1)[0], expected.clone());
    wait_for_rounds(&host);
    snmpd.set(IF_OPER_STATUS, 1);
    let records = host.wait_for("port-down", 2);
    assert_eq!(column(&records, "state"), json!(["raised", "cleared"]));
    assert_has(&records[1], json!({"kind": "alarm", "alarm": "port-down", "reason": "poll"}));
    let schema = serde_json::from_str(trapline_model::RECORD_SCHEMA).unwrap();
    for record in &records {
        assert_has(record, expected.clone());
        jsonschema::validate(&schema, record).unwrap();
    }

    // It goes down with no trap while the collector is away, and has not been seen up since.
    host.stop();
    snmpd.set(IF_OPER_STATUS, 2);
    host.crash_and_restart();
    assert_eq!(host.wait_for("port-down", 3)[2]["state"], "raised");
    host.cli(&["delete", "agents", "box"]).success();
    assert_eq!(host.wait_for("port-down", 4)[3]["reason"], "agent-gone");
    wait_for_standing(&host, 0);
}

#[test]
fn a_device_that_stops_is_an_alarm_with_no_output_at_all() {
    let (mut snmpd, host) = (Snmpd::start(), Host::start(""));
    host.cli(&["delete", "outputs", "log"]).success();
    host.apply(&format!(
        "alarms.device-down.while.agent = 'down'
        monitors.name = {{ get = 'sysName', on = 'often', timeout = '1s', retries = 0 }}
        {}",
        snmpd.agent()
    ));
    host.wait_for_polls(1);
    snmpd.stop();
    assert_eq!(wait_for_standing(&host, 1)[0]["message"], "box does not answer");
    snmpd.restart();
    wait_for_standing(&host, 0);
}

#[test]
fn an_alarm_of_traps_is_cleared_by_hand_or_with_its_rule() {
    let host = Host::start(DOOR);
    ["1", "2"].iter().for_each(|door| host.client().trap(OPEN, &[[DIAL, "i", door]]));
    host.client().inform(OPEN, &[[DIAL, "i", "3"]]).success();
    wait_for_standing(&host, 3);
    assert_eq!(host.get("/v1/alarms?q=DOOR+open&limit=1")["total"], 3);
    assert_eq!(host.get("/v1/alarms?severity=critical")["total"], 0);
    assert!(host.cli(&["get", "alarms"]).success().contains("Door {1} is open"));

    let reader = host.token("noc", "read");
    assert_eq!(host.call("POST", "/v1/alarms/door/clear?agent=hut", Some(&reader), "").status, 403);
    assert_eq!(
        host.cli(&["alarms", "clear", "door", "hut", "2"]).success(),
        "cleared: Door 2 is open\n"
    );
    assert!(host.cli(&["alarms", "clear", "door", "hut", "2"]).refusal().contains("no such alarm"));
    host.cli(&["delete", "alarms", "door"]).success();
    let reasons = column(&host.wait_for("door", 6)[3..], "reason");
    assert_eq!(reasons, json!(["by-hand", "rule-gone", "rule-gone"]));
}

#[test]
fn a_rule_that_could_never_work_is_refused() {
    let host = Host::start("monitors.ports = { walk = 'ifOperStatus', on = 'start' }");
    for (keys, fault) in [
        ("message = 'x'", "needs `raise`, `while` or both"),
        ("raise = 'linkDwn'", "linkDown"),
        ("raise = 'linkDown', message = '{ifName'", "not closed"),
        ("while = { monitor = 'port', name = 'ifOperStatus', is = 2 }", "did you mean \"ports\""),
        (
            "while = { monitor = 'ports', name = 'ifOperState', is = 2 }",
            "did you mean \"ifOperStatus\"",
        ),
        ("while = { monitor = 'ports', name = 'ifOperStatus' }", "needs `is`"),
        (
            "while = { monitor = 'ports', name = 'ifOperStatus', is = 2, margin = 1 }",
            "needs `above`",
        ),
        ("while = { agent = 'down' }, clear = 'coldStart'", "does not go with"),
    ] {
        let refusal = host.try_apply(&format!("alarms.a = {{ {keys} }}")).refusal();
        assert!(refusal.contains(fault), "{keys}: {refusal}");
    }
    host.apply(
        "alarms.a.while = { monitor = 'ports', name = 'IF-MIB::ifOperStatus', above = 1.5 }",
    );
    assert!(host.cli(&["delete", "monitors", "ports"]).refusal().contains("in use by alarms.a"));
}

#[test]
fn damage_to_either_file_is_mended_and_to_both_is_an_alert() {
    let mut host = Host::start(DOOR);
    host.client().trap(OPEN, &[[DIAL, "i", "1"]]);
    let standing = wait_for_standing(&host, 1);
    let damages: [fn(&mut Vec<u8>); 3] =
        [|file| file[40] ^= 4, |file| file.truncate(50), Vec::clear];
    let paths = ["alarms/journal", "alarms/journal.copy"].map(|name| host.data_dir().join(name));
    let damage = |path, change: fn(&mut Vec<u8>)| {
        let mut file = fs::read(path).unwrap();
        change(&mut file);
        if file.is_empty() { fs::remove_file(path) } else { fs::write(path, file) }.unwrap();
    };
    for (path, change) in paths.iter().flat_map(|path| damages.map(|change| (path, change))) {
        host.stop();
        damage(path, change);
        host.crash_and_restart();
        assert_eq!(wait_for_standing(&host, 1), standing);
        assert!(host.process.stderr().contains(&format!("{} is not whole", path.display())));
    }
    host.stop();
    assert_eq!((host.records("door").len(), host.records("").len()), (1, 0));
    paths.iter().for_each(|path| damage(path, damages[0]));
    host.crash_and_restart();
    assert_eq!(host.wait_for("", 1)[0]["reason"], "alarms-damaged");
}

#[test]
fn the_ready_alarms_find_what_a_profile_reads() {
    const PEER: &str = "1.3.6.1.2.1.15.3.1.2.192.0.2.7";
    const SOURCE: &str = "1.3.6.1.2.1.33.1.4.1.0";
    let snmpd = Snmpd::with_config(&format!(
        "rocommunity {COMMUNITY} 127.0.0.1
        rwcommunity setter 127.0.0.1
        override -rw .{SOURCE} integer 5
        override -rw .{PEER} integer 6"
    ));
    let host = Host::start("");
    host.cli(&["enable", "alarms"]).success();
    host.apply(&format!("schedules.devices-often.every = '1s'\n{}", snmpd.agent()));
    assert_eq!(host.wait_for("on-battery", 1)[0]["message"], "box is on battery");
    snmpd.set(PEER, 3);
    host.client().trap("1.3.6.1.2.1.15.7.2", &[[PEER, "i", "1"]]);
    assert_eq!(host.wait_for("bgp-peer-down", 1)[0]["message"], "BGP peer 192.0.2.7 is down");
    snmpd.set(SOURCE, 3);
    assert_eq!(host.wait_for("on-battery", 2)[1]["reason"], "poll");
    snmpd.set(PEER, 6);
    assert_eq!(column(&host.wait_for("bgp-peer-down", 2), "reason"), json!([null, "poll"]));
}
