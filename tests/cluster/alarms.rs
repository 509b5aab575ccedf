//! Alarms, and which ports have been up, go where their agent does.

use crate::alarms::{PORT, wait_for_rounds, wait_for_standing, watch_ports};
use crate::support::etcd::{Etcd, settle};
use crate::support::*;

/// Takes out the node that polls the agent.
pub fn owner(nodes: &mut Vec<Host>) -> Host {
    settle(&Vec::from_iter(nodes.iter()));
    let polls = |node: &Host| node.get("/v1/agents/box/status")["state"] == "up";
    let position = eventually(|| nodes.iter().position(polls)).unwrap();
    nodes.remove(position)
}

#[test]
fn the_next_owner_goes_on_after_a_death_and_after_a_goodbye() {
    let (etcd, snmpd) = (Etcd::start(1), Snmpd::start());
    let mut nodes = Vec::from(["a", "b", "c"].map(|name| etcd.node(name, &[])));
    let last = nodes.pop().unwrap().with("");
    watch_ports(&last, &snmpd);
    nodes.push(last);

    let mut first = owner(&mut nodes);
    wait_for_rounds(&first);
    snmpd.set(IF_OPER_STATUS, 2);
    nodes[0].client().trap(LINK_DOWN, &PORT);
    let standing = wait_for_standing(&first, 1);
    first.wait_for("port-down", 1);
    eventually(|| etcd.keys("/trapline/alarms/").pop()).unwrap();
    wait_for_rounds(&first);
    first.process.kill();

    let mut second = owner(&mut nodes);
    assert_eq!(wait_for_standing(&second, 1), standing);
    wait_for_rounds(&second);
    snmpd.set(IF_OPER_STATUS, 1);
    let cleared = second.wait_for("port-down", 1);
    assert_has(&cleared[0], json!({"state": "cleared", "since": standing[0]["since"]}));

    // The last node never sees the port up.
    let mut ports = second.get("/v1/monitors/interfaces-status");
    ports["enabled"] = false.into();
    let set_ports = |node: &Host, ports: &Value| {
        node.apply(&json!({"monitors": {"interfaces-status": ports}}).to_string());
    };
    set_ports(&second, &ports);
    snmpd.set(IF_OPER_STATUS, 2);
    second.stop();
    let third = owner(&mut nodes);
    ports["enabled"] = true.into();
    set_ports(&third, &ports);
    assert_eq!(third.wait_for("port-down", 1)[0]["state"], "raised");
    assert_eq!([&first, &second].map(|node| node.records("port-down").len()), [1, 1]);
}
