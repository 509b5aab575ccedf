//! Devices that answer a GET oddly, from elsewhere, or with values that need mending.

use trapline_snmp::WireValue::{Gauge32, Integer, NoSuchObject, Octets};
use trapline_snmp::status;

use crate::device::{oid, text};
use crate::lab::{Lab, address, brief};

fn getting(agent_keys: &str, monitor_keys: &str) -> Lab {
    Lab::new(&format!(
        "agents.a1 = {{ address = '127.0.0.1:1', credential = 'lab', {agent_keys} }}
         monitors.m = {{ on = 'start', {monitor_keys} }}"
    ))
}

fn results(mut lab: Lab) -> Vec<String> {
    lab.run(30.0);
    lab.records("m", brief)
}

#[test]
fn a_proxy_that_blames_the_wrong_oid_costs_only_the_missing_one() {
    let mut lab = getting("", "get = ['1.3.1', '1.3.2', '1.3.3', '1.3.4']");
    lab.device(1).quirk = |exchange| {
        if exchange.asked.contains(&oid("1.3.2")) {
            exchange.fail(status::NO_SUCH_NAME, exchange.asked.len());
        }
    };
    lab.run(1.0);
    let mut found = lab.records("m", |record| record.oid().to_owned());
    found.sort();
    assert_eq!(found, ["1.3.1", "1.3.3", "1.3.4"]);
}

#[test]
fn a_reply_from_elsewhere_is_explained_or_on_request_credited_to_the_agent() {
    let elsewhere = |keys| {
        let mut lab = getting(keys, "get = '1.3.1', filters = ['reachable', 'state-change']");
        lab.device(1).replies_from = Some(address(171));
        results(lab).concat()
    };
    assert_eq!(elsewhere("any-source = true"), "value Integer(1)");
    let refused = elsewhere("");
    assert!(refused.contains("wrong-source") && refused.contains("127.0.0.1:171"), "{refused}");
}

#[test]
fn short_ids_serve_a_device_that_echoes_sixteen_bits() {
    for (keys, count) in [("short-ids = true", 1), ("", 0)] {
        let mut lab = getting(keys, "get = '1.3.1'");
        lab.device(1).quirk = |exchange| exchange.header.request_id &= 0xffff;
        assert_eq!(results(lab).len(), count);
    }
}

#[test]
fn short_ids_serve_such_a_device_even_if_it_answers_from_elsewhere() {
    let mut lab = getting("short-ids = true, any-source = true", "get = '1.3.1'");
    lab.device(1).replies_from = Some(address(171));
    lab.device(1).quirk = |exchange| exchange.header.request_id &= 0xffff;
    assert_eq!(results(lab), ["value Integer(1)"]);
}

#[test]
fn text_is_always_valid_and_its_bytes_are_kept() {
    for (charset, bytes, expected) in [
        (
            "charset = 'gbk'",
            &b"\xc9\xe8\xb1\xb8"[..],
            "value String(\"设备\") raw=Bytes([201, 232, 177, 184])",
        ),
        ("", b"caf\xe9", "value String(\"café\") raw=Bytes([99, 97, 102, 233])"),
        ("", b"eth0\0\0", "value String(\"eth0\")"),
    ] {
        let mut lab = getting(charset, "get = 'ifDescr.1'");
        lab.device(1).set("1.3.6.1.2.1.2.2.1.2.1", Octets(bytes));
        assert_eq!(results(lab), [expected]);
    }
}

#[test]
fn a_mended_value_among_plain_ones_keeps_its_place_its_fields_and_its_series() {
    let mut lab = Lab::new(
        "agents.a1 = { address = '127.0.0.1:1', credential = 'lab' }
         schedules.s.every = '10s'
         monitors.m = { on = 's', get = ['1.3.1', 'ifDescr.1', '1.3.3'], filters = ['state-change'] }",
    );
    let described = "1.3.6.1.2.1.2.2.1.2.1";
    let mut round = |first, description, last| {
        lab.device(1).set("1.3.1", Integer(first)).set("1.3.3", Integer(last));
        lab.device(1).set(described, Octets(description));
        lab.run(10.0);
        lab.records("m", |record| {
            let raw = record.fields().any(|(name, _)| name == "raw");
            format!("{} {:?} {raw}", record.oid(), record.value())
        })
    };
    let mended = format!("{described} String(\"é\") true");
    assert_eq!(round(1, b"\xe9", 2), ["1.3.1 Integer(1) false", &mended, "1.3.3 Integer(2) false"]);
    assert_eq!(round(1, b"\xe9", 1), ["1.3.3 Integer(1) false"]);
    assert_eq!(round(1, b"e", 1), [format!("{described} String(\"e\") false")]);
}

#[test]
fn a_binary_column_stays_binary_when_it_looks_like_text() {
    let mut lab = getting("", "get = ['ifPhysAddress.1', '1.3.9'], read = { '1.3.9' = 'bytes' }");
    lab.device(1).set("1.3.6.1.2.1.2.2.1.6.1", text("ABCDE\0")).set("1.3.9", text("A"));
    lab.run(1.0);
    assert_eq!(
        lab.records("m", |record| format!("{:?} {}", record.value(), record.display())),
        ["Bytes([65, 66, 67, 68, 69, 0]) 41:42:43:44:45:00", "Bytes([65]) "]
    );
}

#[test]
fn rules_find_numbers_in_text_know_magic_ones_and_undo_overflow() {
    let mut lab = getting(
        "",
        "get = ['1.3.1.1', '1.3.1.2', '1.3.2', '1.3.3', '1.3.4'],
         read = { '1.3.1' = 'number', '1.3.2' = { missing = 4294967168 }, '1.3.3' = 'unsigned' }",
    );
    let device = lab.device(1).set("1.3.1.1", text("0.48 A")).set("1.3.1.2", text(""));
    device
        .set("1.3.2", Gauge32(4_294_967_168))
        .set("1.3.3", Integer(-1_610_629_377))
        .set("1.3.4", Integer(-1));
    assert_eq!(
        results(lab),
        ["Float(0.48)", "Null", "Null", "Integer(2684337919)", "Integer(-1)"]
            .map(|value| format!("value {value}"))
    );
}

#[test]
fn an_object_that_only_a_walk_reaches_is_walked_beside_those_that_are_got() {
    let mut lab = getting("", "get = '1.3.1', walk = '1.3.2'");
    lab.device(1).column("1.3.2", 1).quirk = |exchange| {
        if exchange.asked.contains(&oid("1.3.2.1")) {
            exchange.varbinds.iter_mut().for_each(|(_, value)| *value = NoSuchObject);
        }
    };
    assert_eq!(results(lab).len(), 2);
}
