//! The `trap` output, against snmptrapd and against another collector.

use std::net::UdpSocket;

use trapline_snmp::{CommunityMessage, PduHeader, PduType};

use crate::support::snmptrapd::Snmptrapd;
use crate::support::*;

const ALL: &str = "trap-monitors.all = {}\n";
const UPSTREAM: &str = "credentials.up = { version = '2c', community = 'upstream' }\n";
const TRAP_ADDRESS: &str = "1.3.6.1.6.3.18.1.3.0";

fn v3_user(password: &str) -> String {
    format!(
        "[credentials.up]\nversion = '3'\nuser = 'relay'
        auth = {{ protocol = 'sha256', password = '{password}' }}
        privacy = {{ protocol = 'aes128', password = 'the-cipher' }}\n"
    )
}

fn output(address: &str, credential: &str) -> String {
    format!("[outputs.out]\ntype = 'trap'\naddress = '{address}'\ncredential = '{credential}'\n")
}

fn number(host: &Host, number: u32) {
    host.client().trap(LINK_UP, &[[DIAL, "i", &number.to_string()]]);
}

fn numbers(notifications: &[Vec<String>]) -> Vec<&str> {
    notifications.iter().map(|parts| parts[3].rsplit(' ').next().unwrap()).collect()
}

#[test]
fn snmptrapd_sees_a_forwarded_trap_as_it_would_the_original_and_who_sent_it() {
    let manager =
        Snmptrapd::start(&format!("authCommunity log upstream\nauthCommunity log {COMMUNITY}"));
    let host = Host::start(&format!("{ALL}{UPSTREAM}{}", output(&manager.0.address(), "up")));
    let varbinds = [
        ["i", "-7"],
        ["u", "4000000000"],
        ["c", "12"],
        ["C", "18446744073709551615"],
        ["t", "99"],
        ["a", "192.0.2.7"],
        ["o", "1.3.6.1.4.1.32473"],
        ["s", "plain text"],
        ["x", "00ff10"],
        ["x", "5afc72696368"],
        ["n", ""],
        ["F", "13.7"],
    ];
    let varbinds = varbinds.map(|[kind, value]| [DIAL, kind, value]);
    Client::to(&manager.0.address()).trap(LINK_DOWN, &varbinds);
    manager.wait_for(1);
    host.client().options(&["--clientaddr=127.0.0.7"]).trap(LINK_DOWN, &varbinds);
    let [original, forwarded] = &manager.wait_for(2)[..] else { panic!("more than two") };
    assert_eq!(forwarded[0], "TRAP2, SNMP v2c, community upstream");
    assert_eq!(forwarded[1..original.len()], original[1..]);
    assert_eq!(forwarded[original.len()], format!(".{TRAP_ADDRESS} = IpAddress: 127.0.0.7"));

    // The first sender stays, whether a relay or a v1 trap names it.
    host.client().trap(LINK_UP, &[[TRAP_ADDRESS, "a", "192.0.2.44"]]);
    manager.wait_for(3);
    host.client().options(&["--clientaddr=127.0.0.7"]).v1_trap("1.3.6.1.4.1.32473", "6", "17", &[]);
    let senders = Vec::from_iter(manager.wait_for(4).into_iter().skip(2).map(|mut parts| {
        parts.retain(|part| part.contains(TRAP_ADDRESS));
        parts.concat().replace(&format!(".{TRAP_ADDRESS} = IpAddress: "), "")
    }));
    assert_eq!(senders, ["192.0.2.44", "127.0.0.1"]);
}

#[test]
fn v3_traps_wait_while_the_port_is_closed_and_outlive_a_crash() {
    let mut host = Host::start(&format!("{ALL}{}", v3_user("the-digest")));
    let engine_id = host.get("/v1/status")["engine_id"].as_str().unwrap().to_owned();
    let mut manager = Snmptrapd::start(&format!(
        "createUser -e 0x{engine_id} relay SHA-256 the-digest AES the-cipher\nauthUser log relay priv"
    ));
    host.apply(&output(&manager.0.address(), "up"));
    number(&host, 0);
    assert!(manager.wait_for(1)[0][0].starts_with("TRAP2, SNMP v3, user relay"));
    host.wait_for_output("out", |output| output["written_records"] == 1);

    manager.0.stop();
    for one in ["1", "2", "3"] {
        host.client().inform(LINK_UP, &[[DIAL, "i", one]]).success();
    }
    let status = host.wait_for_output("out", |output| output["error"].is_string());
    assert!(status["error"].as_str().unwrap().contains("nothing listens"), "{status}");
    host.crash_and_restart();
    manager.0.restart();
    assert_eq!(numbers(&manager.wait_for(3)), ["1", "2", "3"]);
}

#[test]
fn v3_informs_wait_for_the_right_password_and_follow_a_manager_that_restarts() {
    let mut manager = Snmptrapd::start(
        "createUser relay SHA-256 the-digest AES the-cipher\nauthUser log relay priv",
    );
    let keys = output(&manager.0.address(), "up") + "inform = true\n";
    let host = Host::start(&format!("{ALL}{}{keys}", v3_user("not-the-digest")));
    (1..=3).for_each(|one| number(&host, one));
    host.wait_for_output("out", |output| output["error"].is_string());
    host.apply(&v3_user("the-digest"));
    let informs = manager.wait_for(3);
    assert!(informs[0][0].starts_with("INFORM, SNMP v3, user relay"), "{informs:?}");
    assert_eq!(numbers(&informs), ["1", "2", "3"]);
    host.wait_for_output("out", |output| output["written_records"] == 3);

    manager.0.restart();
    number(&host, 4);
    assert_eq!(numbers(&manager.wait_for(1)), ["4"]);
}

#[test]
fn an_inform_is_set_aside_only_if_the_manager_answers_others() {
    let manager = UdpSocket::bind("127.0.0.1:0").unwrap();
    let keys = output(&manager.local_addr().unwrap().to_string(), "up");
    let host = Host::start(&format!("{ALL}{UPSTREAM}{keys}inform = true\ntimeout = '300ms'"));
    for text in ["first", "poison", "last"] {
        host.client().trap(LINK_UP, &[[DIAL, "s", text]]);
    }
    let status = host.wait_for_output("out", |output| output["error"].is_string());
    assert_has(&status, json!({"written_records": 0, "rejected_records": 0}));

    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 1500];
        while let Ok((length, sender)) = manager.recv_from(&mut buffer) {
            let inform = CommunityMessage::read(&buffer[..length]).unwrap();
            let (mut reply, id) = (Vec::new(), inform.pdu.header.request_id);
            CommunityMessage::write(&mut reply, inform.version, inform.community, |out| {
                PduHeader::new(PduType::Response, id).write(out, |_| {});
            });
            if !buffer[..length].windows(6).any(|text| text == b"poison") {
                manager.send_to(&reply, sender).unwrap();
            }
        }
    });
    let status = host.wait_for_output("out", |output| output["queued_records"] == 0);
    assert_has(&status, json!({"written_records": 2, "rejected_records": 1}));
}

#[test]
fn a_trap_goes_round_two_collectors_only_once() {
    let [first, second] = [(); 2].map(|()| Host::start(ALL));
    first.apply(&output(&second.traps, "lab"));
    second.apply(&(output(&first.traps, "lab") + "inform = true"));
    number(&first, 1);
    let status = first.wait_for_output("out", |output| output["rejected_records"] == 1);
    assert_has(&status, json!({"written_records": 1}));
    second.wait_for_output("out", |output| output["written_records"] == 1);
    assert_eq!(second.wait_for("all", 1).len(), 1);
    let letters = std::fs::read_to_string(first.data_dir().join("dead-letter/out/records.jsonl"));
    assert!(letters.unwrap().contains("come round in a loop"));
}

#[test]
fn the_collectors_own_port_and_a_v1_community_are_refused() {
    let host = Host::start("credentials.old = { version = '1', community = 'old' }");
    for address in [host.traps.clone(), host.traps.replace("127.0.0.1", "localhost")] {
        let refusal = host.try_apply(&output(&address, "lab")).refusal();
        assert!(refusal.contains("outputs.out.address: is a trap port of this"), "{refusal}");
    }
    let refusal = host.try_apply(&output("127.0.0.1:9", "old")).refusal();
    assert!(refusal.contains("outputs.out.credential: traps are sent as v2c or v3"), "{refusal}");
    host.apply(&output("127.0.0.1:9", "lab"));
    assert!(
        host.cli(&["delete", "credentials", "lab"]).refusal().contains("in use by outputs.out")
    );
}
