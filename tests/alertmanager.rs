//! The ready alarms in the real Alertmanager.

mod delivering;

use std::time::Instant;

use crate::alarms::{PORT, wait_for_rounds, wait_for_standing, watch_ports};
use crate::support::alertmanager::Alertmanager;
use crate::support::etcd::Etcd;
use crate::support::*;

fn device() -> Snmpd {
    Snmpd::with_config(&format!(
        "rocommunity {COMMUNITY} 127.0.0.1
        rwcommunity setter 127.0.0.1
        override -rw .{IF_OPER_STATUS} integer 1
        override .1.3.6.1.2.1.31.1.1.1.1.1 octet_str Gi0/1
        override .1.3.6.1.2.1.31.1.1.1.18.1 octet_str uplink"
    ))
}

/// The machine that stands for the device may raise other alarms.
fn output(server: &Alertmanager) -> String {
    server.output() + "monitors = 'port-down'"
}

#[track_caller]
fn take_port_down(snmpd: &Snmpd, host: &Host, server: &Alertmanager) -> Value {
    snmpd.set(IF_OPER_STATUS, 2);
    let began = Instant::now();
    host.client().trap(LINK_DOWN, &PORT);
    let alert = server.wait_for(1).remove(0);
    println!("the alert showed after {:?}", began.elapsed());
    let labels = json!({
        "alertname": "port-down", "agent": "box", "instance": "box", "index": "1",
        "severity": "major", "ifName": "Gi0/1",
    });
    assert_eq!(alert["labels"], labels);
    assert_has(
        &alert["annotations"],
        json!({"summary": "Gi0/1 (uplink) is down", "ifName": "Gi0/1", "ifAlias": "uplink"}),
    );
    alert
}

/// Until that very alert has been sent again, and stands alone.
#[track_caller]
fn wait_for_repeat(server: &Alertmanager, alert: &Value) {
    let again =
        server.wait_until(|alerts| alerts.iter().any(|one| one["endsAt"] != alert["endsAt"]));
    for field in ["fingerprint", "startsAt"] {
        assert_eq!(column(&again, field), json!([alert[field]]));
    }
}

#[test]
fn a_link_down_fires_and_a_poll_resolves_it_with_or_without_kill_9() {
    let (snmpd, server) = (device(), Alertmanager::start());
    let mut host = Host::start(&output(&server));
    watch_ports(&host, &snmpd);
    wait_for_rounds(&host);
    take_port_down(&snmpd, &host, &server);
    snmpd.set(IF_OPER_STATUS, 1);
    server.wait_for(0);

    let alert = take_port_down(&snmpd, &host, &server);
    host.crash_and_restart();
    wait_for_repeat(&server, &alert);

    host.process.kill();
    snmpd.set(IF_OPER_STATUS, 1);
    host.crash_and_restart();
    server.wait_for(0);
}

#[test]
fn an_alarm_that_is_raised_in_an_outage_fires_after_it() {
    let (snmpd, mut server) = (device(), Alertmanager::start());
    let host = Host::start(&output(&server));
    watch_ports(&host, &snmpd);
    wait_for_rounds(&host);
    server.0.stop();
    snmpd.set(IF_OPER_STATUS, 2);
    let standing = wait_for_standing(&host, 1);
    host.wait_for_output("pager", |output| output["error"].is_string());
    server.0.restart();
    assert_eq!(server.wait_for(1)[0]["startsAt"], standing[0]["since"]);
}

#[test]
fn the_next_owner_keeps_the_alert_of_a_node_that_has_died_and_resolves_it() {
    let (etcd, snmpd, server) = (Etcd::start(1), device(), Alertmanager::start());
    let mut nodes = vec![etcd.node("a", &[]), etcd.node("b", &[]).with(&output(&server))];
    watch_ports(&nodes[1], &snmpd);
    let mut first = crate::cluster::alarms::owner(&mut nodes);
    wait_for_rounds(&first);
    let alert = take_port_down(&snmpd, &nodes[0], &server);
    wait_for_rounds(&first);
    first.process.kill();

    wait_for_standing(&nodes[0], 1);
    wait_for_repeat(&server, &alert);
    snmpd.set(IF_OPER_STATUS, 1);
    server.wait_for(0);
}
