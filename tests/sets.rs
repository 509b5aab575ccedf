//! The ready sets of `trapline enable`, with no MIB installed.

use crate::support::*;

/// A UPS on battery and a disk whose size has overflowed, beside the machine's own objects.
fn appliance() -> Snmpd {
    Snmpd::with_config(&format!(
        "rocommunity {COMMUNITY} 127.0.0.1
        override .1.3.6.1.2.1.33.1.1.2.0 octet_str Model-9
        override .1.3.6.1.2.1.33.1.4.1.0 integer 5
        override .1.3.6.1.2.1.33.1.3.3.1.3.1 integer 230
        override .1.3.6.1.2.1.25.2.3.1.5.999 integer -1610629377"
    ))
}

#[track_caller]
fn first(host: &Host, monitor: &str, wanted: Value) -> Value {
    let fits = |record: &Value| wanted.as_object().unwrap().iter().all(|(k, v)| record[k] == *v);
    host.wait_until(monitor, |records| records.iter().any(fits)).into_iter().find(fits).unwrap()
}

#[test]
fn an_address_and_a_credential_are_enough() {
    let (plain, appliance) = (Snmpd::start(), appliance());
    let host = Host::start(&(plain.agent() + &appliance.agent().replace("box", "ups")));
    let enabled = host.cli(&["enable"]);
    assert_eq!(enabled.stderr, "");
    enabled.success();

    first(&host, "system-uptime", json!({"agent": "box", "name": "sysUpTime"}));
    first(&host, "system-inventory", json!({"name": "sysLocation", "value": "rack 7"}));
    let loopback = json!({"name": "ifType", "display": "softwareLoopback"});
    assert!(first(&host, "interfaces-inventory", loopback)["labels"]["ifName"].is_string());
    first(&host, "interfaces-status", json!({"name": "ifOperStatus", "display": "up"}));
    first(&host, "interfaces-errors", json!({"name": "ifInErrors"}));
    first(&host, "host-summary", json!({"name": "hrMemorySize"}));
    let memory = first(&host, "host-storage", json!({"name": "hrStorageUsed", "index": "1"}));
    assert_eq!(memory["labels"]["hrStorageType"], "hrStorageRam");
    first(&host, "host-storage", json!({"index": "999", "value": 2684337919_u32}));
    first(&host, "ups-inventory", json!({"name": "upsIdentModel", "value": "Model-9"}));
    first(&host, "ups-state", json!({"name": "upsOutputSource", "display": "battery"}));
    first(&host, "ups-readings", json!({"name": "upsInputVoltage", "value": 230}));
    first(&host, "devices", json!({"agent": "box", "name": "device_memory_usage_percent"}));
    first(&host, "devices", json!({"agent": "ups", "name": "device_on_battery", "value": 1}));
    assert_eq!(host.records(""), [] as [Value; 0]);
}

#[test]
fn each_port_has_one_kind_of_traffic_under_v1_too() {
    let snmpd = Snmpd::start();
    let old = snmpd.agent().replace("box", "old").replace("'lab'", "'v1'");
    let v1 = format!("credentials.v1 = {{ version = 1, community = '{COMMUNITY}' }}\n");
    let host = Host::start(&(v1 + &snmpd.agent() + &old));
    host.cli(&["enable", "interfaces"]).success();
    host.apply("schedules.interfaces-often.every = '300ms'");
    for (monitor, agent, name) in [
        ("interfaces-traffic", "box", "ifHCInOctets"),
        ("interfaces-traffic-32", "old", "ifInOctets"),
    ] {
        let rate = first(&host, monitor, json!({"name": name, "type": "float"}));
        assert!(rate["labels"]["ifDescr"].is_string());
        let records = host.wait_for(monitor, 20);
        assert!(records.iter().all(|record| record["agent"] == agent), "{records:#?}");
    }
}

#[test]
fn a_link_trap_polls_the_ports_and_a_reboot_the_inventory() {
    let mut snmpd = Snmpd::start();
    let host = Host::start("{}");
    host.cli(&["enable", "interfaces"]).success();
    // So that only events can poll them.
    let never = "cron = '0 0 29 2 *'";
    let rare = format!("schedules.interfaces-often.{never}\nschedules.system-seldom.{never}\n");
    host.apply(&(rare + "schedules.system-often.every = '100ms'\n" + &snmpd.agent()));

    let port = |status: i64| json!({"oid": IF_OPER_STATUS, "value": status});
    first(&host, "interfaces-status", port(1));
    snmpd.set(IF_OPER_STATUS, 2);
    host.client().trap(LINK_DOWN, &[[IF_INDEX, "i", "1"]]);
    first(&host, "traps-link-down", json!({"agent": "box", "name": "linkDown"}));
    first(&host, "interfaces-status", port(2));
    host.client().v1_trap("1.3.6.1.4.1.32473", "6", "7", &[]);
    first(&host, "traps-vendor", json!({"oid": "1.3.6.1.4.1.32473.0.7"}));

    // With no filter, each poll shows. The uptime must be high enough to be seen to fall.
    let mut inventory = host.get("/v1/monitors/system-inventory");
    inventory["filters"] = json!([]);
    host.apply(&json!({"monitors": {"system-inventory": inventory}}).to_string());
    host.apply("monitors.clock = { get = 'sysUpTime', on = 'often' }");
    host.wait_until("clock", |records| records.iter().any(|r| r["value"].as_u64() > Some(300)));
    let before = host.records("system-inventory").len();
    snmpd.restart();
    host.wait_for("system-inventory", before + 5);
}

#[test]
fn each_set_stands_alone_and_can_be_printed_and_edited() {
    let host = Host::customized(|_| {});
    let listed = finish(&mut trapline(&["enable", "--list"])).success();
    let names: Vec<_> = listed.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(
        names,
        ["system", "traps", "interfaces", "devices", "host-resources", "ups", "alarms"]
    );
    for name in names {
        host.cli(&["enable", name, "--dry-run"]).success();
    }
    assert_eq!(host.get("/v1/monitors")["total"], 0);
    assert!(host.cli(&["enable", "printers"]).refusal().contains("there are system, traps"));

    let printed = finish(&mut trapline(&["enable", "--print"])).success();
    host.apply(&printed.replace("\"1m\"", "\"2m\""));
    let again = host.cli(&["enable"]);
    for said in ["left as they are", "no agent yet", "no output yet"] {
        assert!(again.stderr.contains(said), "{again:?}");
    }
    assert_eq!(host.get("/v1/schedules/system-often")["every"], "2m");
    host.cli(&["enable", "system", "--replace"]).success();
    assert_eq!(host.get("/v1/schedules/system-often")["every"], "1m");
}

#[test]
fn a_trap_from_anywhere_in_the_tree_gives_one_record() {
    let mut host = Host::start("");
    host.cli(&["enable", "traps"]).success();
    let oids = ["1.0.8802.1.1.2.0.0.1", "1.3.6.1.6.3.1.1.5.6", "1.3.6.1.4.1.32473.0.1", LINK_UP];
    oids.iter().for_each(|oid| host.client().trap(oid, &[]));
    host.wait_for("traps-link-up", 1);
    host.stop();
    let mut records = parse_lines(&host.records_text());
    records.sort_by_key(|record| oids.iter().position(|oid| record["oid"] == *oid));
    assert_eq!(column(&records, "oid"), json!(oids));
}

#[test]
fn a_set_from_an_earlier_release_is_updated_but_for_what_was_edited() {
    let host = Host::start("");
    host.cli(&["enable", "interfaces"]).success();
    assert_eq!(host.get("/v1/status")["outdated_sets"], json!([]));
    let earlier = include_str!("../host/control/src/sets/superseded.toml");
    host.apply(&earlier.replacen("priority = 4", "priority = 8", 1));
    host.cli(&["delete", "trap-monitors", "traps-other"]).success();
    let traps = "authentication cold-start link-down link-up mib-2 other vendor warm-start";
    let traps = Vec::from_iter(traps.split(' ').map(|name| format!("trap-monitors.traps-{name}")));
    assert_eq!(
        host.get("/v1/status")["outdated_sets"],
        json!([
            {"name": "traps", "entries": traps},
            {"name": "interfaces", "entries": ["monitors.interfaces-traffic-32"]},
        ])
    );
    assert!(host.cli(&["status"]).success().contains("out of date"));
    assert!(host.cli(&["enable", "interfaces"]).success().contains("1 created, 8 updated"));
    assert_eq!(host.get("/v1/monitors/interfaces-traffic")["priority"], 8);
    assert_eq!(host.get("/v1/status")["outdated_sets"], json!([]));

    // With only the first of the two updated, some ports would be in neither.
    let monitors = &earlier[..earlier.find("[trap-monitors").unwrap()];
    let (first, second) = monitors.rsplit_once("priority = 4").unwrap();
    host.apply(&format!("{first}priority = 8{second}"));
    assert_eq!(host.get("/v1/status")["outdated_sets"], json!([]));
}
