//! Values that are not where, or not what, their MIB says.

use trapline_snmp::WireValue::{self, Counter32, Counter64, Integer, Octets};

use crate::device::{oid, text};
use crate::lab::{Lab, address, agents, brief};

const IF_NUMBER: &str = "1.3.6.1.2.1.2.1";
const OBJECT_ID: &str = "1.3.6.1.2.1.1.2.0";
const E: &str = "1.3.6.1.4.1.32473";

fn lab(keys: &str) -> Lab {
    let mut lab = Lab::new(&format!(
        "{}schedules.tick.every = '10s'\nmonitors.m = {{ on = 'tick', {keys} }}",
        agents(1)
    ));
    lab.device(1).otherwise = WireValue::NoSuchObject;
    lab
}

fn round(lab: &mut Lab) -> Vec<String> {
    lab.run(10.0);
    lab.records("m", brief)
}

#[test]
fn octets_are_a_number_only_as_a_rule_says() {
    let counter = b"\0\0\0\0\0\x31\x32\x0a";
    for (reading, octets, expected) in [
        ("number", &counter[..], "Null"),
        ("number", b"\x01\x37", "Null"),
        ("number", b"12\n\0", "Float(12.0)"),
        ("big-endian", counter, "Integer(3224074)"),
        ("little-endian", b"\x0a\x32\x31\0", "Integer(3224074)"),
        ("big-endian", &[0xff; 8], "Counter64(18446744073709551615)"),
        ("big-endian", &[1; 9], "Null"),
        ("little-endian", b"", "Null"),
    ] {
        let mut lab = lab(&format!("get = '{E}.1.0', read = {{ '{E}' = '{reading}' }}"));
        lab.device(1).set(&format!("{E}.1.0"), Octets(octets));
        lab.run(10.0);
        assert_eq!(lab.records("m", |record| format!("{:?}", record.value())), [expected]);
    }
}

#[test]
fn a_scalar_that_lacks_its_0_is_found_and_then_asked_for_so() {
    for keys in [
        "get = 'ifNumber'",
        "get = 'ifNumber.0'",
        &format!("get = '{IF_NUMBER}'"),
        "walk = 'ifNumber'",
    ] {
        let mut lab = lab(keys);
        lab.device(1).set(IF_NUMBER, Integer(42));
        assert_eq!(round(&mut lab), ["value Integer(42)"], "{keys}");
        lab.requests.clear();
        assert_eq!(round(&mut lab), ["value Integer(42)"], "{keys}");
        if keys.starts_with("get") {
            assert_eq!(
                (lab.requests.len(), lab.shard.status().oddities.get("scalar-without-0")),
                (1, 1)
            );
            lab.device(1).unset(IF_NUMBER).set(&format!("{IF_NUMBER}.0"), Integer(43));
            assert_eq!(round(&mut lab), ["value Integer(43)"], "{keys}");
        }
    }
}

#[test]
fn a_reply_may_name_a_scalar_without_its_0() {
    let mut lab = lab("get = 'ifNumber'");
    lab.device(1).set(&format!("{IF_NUMBER}.0"), Integer(42)).quirk =
        |reply| reply.varbinds[0].0 = oid(IF_NUMBER);
    assert_eq!(round(&mut lab), ["value Integer(42)"]);
    assert_eq!(lab.shard.status().oddities.get("scalar-without-0"), 1);
}

#[test]
fn a_sys_object_id_in_text_is_the_oid_that_it_spells() {
    for spelled in ["1.3.6.1.4.1.32473.1", ".1.3.6.1.4.1.32473.1\0"] {
        let mut lab = lab(&format!("get = 'sysObjectID', match.sys-object-id = '{E}'"));
        lab.device(1).set(OBJECT_ID, text(spelled));
        assert_eq!(
            round(&mut lab),
            [format!("value Oid(\"{E}.1\") oddity=String(\"oid-as-text\")")]
        );
    }
}

#[test]
fn of_two_rows_with_one_identity_the_last_is_kept() {
    let mut lab = lab(&format!("walk = '{E}.1', ignore-index = [1], filters = 'state-change'"));
    lab.device(1)
        .set(&format!("{E}.1.100.3.1"), text("old"))
        .set(&format!("{E}.1.200.3.1"), text("new"));
    // They then come in different replies.
    (0..60).for_each(|row| _ = lab.device(1).set(&format!("{E}.1.150.4.{row}"), Integer(0)));
    let first = round(&mut lab);
    assert_eq!((first.len(), &*first[60]), (61, "value String(\"new\")"));
    assert_eq!(round(&mut lab), [""; 0]);
    assert_eq!(lab.shard.status().oddities.get("superseded-row"), 2);
}

#[test]
fn the_last_row_is_kept_in_a_long_walk_too() {
    let mut lab = lab(&format!("walk = '{E}.1', ignore-index = [1]"));
    for row in 0..3000 {
        lab.device(1).set(&format!("{E}.1.100.{row}"), text("old"));
        lab.device(1).set(&format!("{E}.1.200.{row}"), text("new"));
    }
    assert_eq!(round(&mut lab), ["value String(\"new\")"; 3000]);
}

#[test]
fn a_scalar_that_comes_late_and_without_its_0_is_soon_found() {
    let mut lab = lab("get = 'ifNumber'");
    lab.run(30.0);
    lab.device(1).set(IF_NUMBER, Integer(42));
    assert_eq!(round(&mut lab), ["value Integer(42)"]);
}

#[test]
fn a_port_whose_64_bit_counters_stay_at_0_is_read_by_its_32_bit_ones() {
    let set = crate::lab::ready_set("interfaces");
    let set = set.replace(", \"rebooted\"", "").replace(", \"link-changed\"", "");
    let mut lab = Lab::new(&(agents(1) + &set));
    for minute in 1..=4 {
        let moved = minute * 60_000;
        // Sound, stuck, idle, and one that only sends.
        for (port, counts) in
            [(1, [moved; 4]), (2, [0, 0, moved, moved]), (3, [0; 4]), (4, [0, moved, 0, moved])]
        {
            let device = lab.device(1);
            device.set(&format!("1.3.6.1.2.1.31.1.1.1.6.{port}"), Counter64(counts[0]));
            device.set(&format!("1.3.6.1.2.1.31.1.1.1.10.{port}"), Counter64(counts[1]));
            device.set(&format!("1.3.6.1.2.1.2.2.1.10.{port}"), Counter32(counts[2]));
            device.set(&format!("1.3.6.1.2.1.2.2.1.16.{port}"), Counter32(counts[3]));
        }
        ["interfaces-traffic", "interfaces-traffic-32"]
            .iter()
            .for_each(|monitor| _ = lab.agents_in(monitor));
        lab.run(60.0);
    }
    let mut rates = |monitor| {
        let mut all = lab.records(monitor, |record| {
            format!("{}.{} {}", record.name(), record.index(), record.value())
        });
        all.sort();
        all.join(", ")
    };
    assert_eq!(
        rates("interfaces-traffic"),
        "ifHCInOctets.1 1000, ifHCInOctets.3 0, ifHCInOctets.4 0, ifHCOutOctets.1 1000, ifHCOutOctets.3 0, ifHCOutOctets.4 1000"
    );
    assert_eq!(rates("interfaces-traffic-32"), "ifInOctets.2 1000, ifOutOctets.2 1000");
}

#[test]
fn a_silent_host_name_is_tried_at_its_other_addresses() {
    let mut lab = lab("get = 'ifNumber', retries = 0");
    lab.apply("agents.a1 = { address = 'box.test:1', credential = 'lab' }");
    let addresses = [([127, 0, 0, 9], 0).into(), address(1)];
    lab.device(1).set(&format!("{IF_NUMBER}.0"), Integer(42)).listens_on = Some(address(1).ip());
    lab.shard.handle_resolved(lab.now, "a1", "box.test", &addresses);
    lab.run(20.0);
    assert_eq!(lab.records("m", brief), ["value Integer(42)"]);
    // The next lookup does not undo that.
    lab.shard.handle_resolved(lab.now, "a1", "box.test", &addresses);
    assert_eq!(round(&mut lab), ["value Integer(42)"]);
}

#[test]
fn a_reply_from_before_a_pause_of_the_machine_is_asked_for_again() {
    let mut lab = lab("get = 'ifNumber'");
    lab.device(1).set(&format!("{IF_NUMBER}.0"), Integer(1)).latency = 500_000;
    while lab.requests.is_empty() {
        lab.run(0.1);
    }
    lab.device(1).set(&format!("{IF_NUMBER}.0"), Integer(2));
    lab.now.steady += 5_000_000;
    lab.run(1.0);
    assert_eq!(lab.records("m", brief), ["value Integer(2)"]);
}

#[test]
fn the_counters_of_a_rate_that_fails_are_dropped_and_counted() {
    let mut lab = lab("get = 'ifNumber', filters = 'rate'");
    lab.device(1).set(&format!("{IF_NUMBER}.0"), Counter64(9));
    let module = crate::lab::load("rate");
    while module.health().strike(lab.now.steady).is_none() {}
    lab.replan(|plan| _ = plan.modules.insert("rate".into(), module));
    assert_eq!(round(&mut lab), [""; 0]);
    assert_eq!(lab.shard.status().ledger[2].dropped.get("filter-failed"), 1);
}

#[test]
fn otherwise_takes_the_traps_that_no_other_monitor_does() {
    let mut lab = Lab::new(&format!(
        "trap-monitors.a.otherwise = true\ntrap-monitors.b.trap = '{E}'\ntrap-monitors.c.otherwise = true"
    ));
    lab.trap(address(1), &format!("{E}.0.1"));
    lab.trap(address(1), "1.0.8802.1.1.2.0.0.1");
    lab.run(1.0);
    let oids =
        ["a", "b", "c"].map(|monitor| lab.records(monitor, |record| record.oid().to_owned()));
    assert_eq!(oids, [["1.0.8802.1.1.2.0.0.1"], [&format!("{E}.0.1")], ["1.0.8802.1.1.2.0.0.1"]]);
}
