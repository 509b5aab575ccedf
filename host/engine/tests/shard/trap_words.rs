//! The labels, severity and message of a trap.

use trapline_model::batch::Record;
use trapline_snmp::WireValue::{self, Integer};
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, oids};

use crate::device::{oid, text};
use crate::lab::{Lab, address, agents, ready_set};

pub const LINK_DOWN: &str = "1.3.6.1.6.3.1.1.5.3";
pub const IF_ENTRY: &str = "1.3.6.1.2.1.2.2.1";
const IF_X_ENTRY: &str = "1.3.6.1.2.1.31.1.1.1";

/// From device 1.
pub fn send(lab: &mut Lab, trap: &str, varbinds: &[(&str, WireValue<'_>)]) {
    let (trap, mut datagram) = (oid(trap), Vec::new());
    CommunityMessage::write(&mut datagram, Version::V2c, b"public", |out| {
        PduHeader::new(PduType::Trap, 1).write(out, |out| {
            Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(trap.ber()) }.write(out);
            for &(name, value) in varbinds {
                Varbind { oid: oid(name).ber(), value }.write(out);
            }
        });
    });
    lab.receive(address(1).into(), &datagram);
}

pub fn link(lab: &mut Lab, trap: &str, port: i64) {
    send(lab, trap, &[(&format!("{IF_ENTRY}.1.{port}"), Integer(port))]);
}

/// With its ports up, and named `Gi1` and so on. The first has an alias.
pub fn switch(document: &str, ports: i64) -> Lab {
    let sets = ["system", "traps", "interfaces"].map(ready_set).concat();
    let mut lab = Lab::new(&(agents(1) + document + &sets));
    for port in 1..=ports {
        let device =
            lab.device(1).set(&format!("{IF_X_ENTRY}.1.{port}"), text(format!("Gi{port}").leak()));
        for column in [7, 8] {
            device.set(&format!("{IF_ENTRY}.{column}.{port}"), Integer(1));
        }
    }
    lab.device(1).set(&format!("{IF_X_ENTRY}.18.1"), text("to\ncore"));
    lab
}

fn words(record: Record<'_>) -> String {
    let field = |name| record.field(name).unwrap_or_default();
    let labels = String::from_iter(record.labels().map(|(key, value)| format!(" {key}={value}")));
    format!("{}: {}{labels}", field("severity"), field("message"))
}

#[test]
fn a_trap_has_the_labels_that_polls_have_read_and_never_waits_for_them() {
    let mut lab = switch("", 2);
    lab.device(1).silent = true;
    link(&mut lab, LINK_DOWN, 1);
    lab.run(0.01);
    assert_eq!(lab.records("traps-link-down", words), ["major: Port 1 is down"]);

    lab.device(1).silent = false;
    lab.run(70.0);
    link(&mut lab, LINK_DOWN, 1);
    send(&mut lab, LINK_DOWN, &[(&format!("{IF_ENTRY}.8.2"), Integer(2))]);
    link(&mut lab, LINK_DOWN, 9);
    lab.trap(address(1), LINK_DOWN);
    lab.run(0.01);
    let expected = [
        "major: Gi1 (to core) is down ifAlias=to\ncore ifName=Gi1",
        "major: Gi2 is down ifName=Gi2",
        "major: Port 9 is down",
        "major: A port is down",
    ];
    assert_eq!(lab.records("traps-link-down", words), expected);
}

#[test]
fn the_index_of_another_table_gives_no_label() {
    let mut lab = switch(
        "trap-monitors.all = { label-with = 'ifName' }
        trap-monitors.one = { trap = '1.3.6.1.4.1.32473.0.1', label-with = 'ifName', message = 'x' }
        trap-monitors.keyed = { key = '1.3.6.1.4.1.32473.6', label-with = 'ifName', message = 'x' }\n",
        2,
    );
    lab.run(1.0);
    let varbinds =
        [("1.3.6.1.4.1.32473.5.1.1.1", text("hot")), ("1.3.6.1.4.1.32473.6.0", Integer(2))];
    send(&mut lab, "1.3.6.1.4.1.32473.0.1", &varbinds);
    lab.run(0.01);
    let plain = ": 1.3.6.1.4.1.32473.0.1: 1.3.6.1.4.1.32473.5.1.1.1=hot, 1.3.6.1.4.1.32473.6.0=2";
    let found = ["all", "one", "keyed"].map(|monitor| lab.records(monitor, words).concat());
    assert_eq!(found, [plain, ": x ifName=Gi1", ": x ifName=Gi2"]);
}

#[test]
fn every_port_of_a_flood_is_named_and_one_that_flaps_is_folded() {
    let mut lab = switch("", 144);
    lab.run(5.0);
    (1..=144).chain([7; 500]).for_each(|port| link(&mut lab, LINK_DOWN, port));
    lab.run(11.0);
    let records = lab.records("traps-link-down", |record| {
        (words(record), record.field("count").map(|count| count.to_string()))
    });
    let expected = |port| format!("major: Gi{port} is down ifName=Gi{port}");
    assert!((2..=144).all(|port| records.contains(&(expected(port), None))));
    assert_eq!(records[148..], [(expected(7), Some("496".into()))]);
}
