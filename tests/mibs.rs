//! MIBs from folders and uploads, and the names that they give.

use std::fs;
use std::net::UdpSocket;
use std::path::Path;

use tempfile::tempdir;
use trapline_model::Oid;
use trapline_snmp::ber::{self, tag};
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, WireValue, oids};

use crate::support::*;

const SMI: &str = "LAB-SMI DEFINITIONS ::= BEGIN
    IMPORTS enterprises FROM SNMPv2-SMI;
    lab OBJECT IDENTIFIER ::= { enterprises 32473 9 }
    END";
const PANEL: &str = r#"LAB-PANEL-MIB DEFINITIONS ::= BEGIN
    IMPORTS OBJECT-TYPE, NOTIFICATION-TYPE FROM SNMPv2-SMI lab FROM LAB-SMI;
    labDial OBJECT-TYPE
        SYNTAX INTEGER { calm(20), hot(90) } MAX-ACCESS read-only STATUS current
        DESCRIPTION "Where the dial stands." ::= { lab 1 }
    labAlarm NOTIFICATION-TYPE STATUS current DESCRIPTION "" ::= { lab 0 1 }
    END"#;
const BY_NAME: &str = "monitors.named = { get = 'LAB-PANEL-MIB::labDial', on = 'often' }";

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn put(host: &Host, name: &str, body: &str) -> (u16, Value) {
    let reply = host.call("PUT", &format!("/v1/mibs/{name}"), Some(TOKEN), body);
    (reply.status, reply.json())
}

#[test]
fn an_upload_names_the_records_at_once_and_survives_a_crash() {
    let snmpd = Snmpd::start();
    let monitors = format!("monitors.dial = {{ get = '{DIAL}', on = 'often' }}\n");
    let mut host = Host::start(&(monitors + &snmpd.agent()));
    assert_has(&host.wait_for("dial", 1)[0], json!({"oid": DIAL, "name": null, "value": 20}));
    assert!(host.try_apply(BY_NAME).refusal().contains("unknown module LAB-PANEL-MIB"));

    let (status, reply) = put(&host, "panel", PANEL);
    assert_eq!((status, &reply["created"]), (201, &json!(["panel"])));
    let lacks = json!([{"module": "LAB-SMI", "symbol": "lab", "built_in": false}]);
    assert_has(&reply["modules"][0], json!({"objects": 0, "missing_imports": lacks}));
    assert!(host.try_apply(BY_NAME).refusal().contains("needs LAB-SMI"));

    assert_eq!([put(&host, "smi", SMI).0, put(&host, "smi", SMI).0], [201, 200]);
    let named = json!({"oid": DIAL, "name": "labDial", "index": "0", "display": "calm"});
    host.wait_until("dial", |records| records.last().unwrap()["name"] == "labDial");

    host.crash_and_restart();
    host.apply(&format!("{BY_NAME}\ntrap-monitors.alarms.trap = 'labAlarm'"));
    assert_has(&host.wait_for("named", 1)[0], named);
    host.client().trap("1.3.6.1.4.1.32473.9.0.1", &[[DIAL, "i", "90"]]);
    let trap = &host.wait_for("alarms", 1)[0];
    assert_eq!([&trap["name"], &trap["varbinds"][0]["display"]], ["labAlarm", "hot"]);
}

#[test]
fn a_trap_is_named_and_matched_with_or_without_the_0_in_its_oid() {
    let host = Host::start("trap-monitors.all = {}");
    let panel = PANEL.replace(
        "END",
        r#"labFan NOTIFICATION-TYPE STATUS current DESCRIPTION "" ::= { lab 5 } END"#,
    );
    assert_eq!([put(&host, "panel", &panel).0, put(&host, "smi", SMI).0], [201; 2]);
    host.apply("trap-monitors = { fan.trap = 'labFan', alarm.trap = 'labAlarm' }");
    let (fan, alarm) = ("1.3.6.1.4.1.32473.9.0.5", "1.3.6.1.4.1.32473.9.1");
    host.client().v1_trap("1.3.6.1.4.1.32473.9", "6", "5", &[[fan, "i", "1"]]);
    host.client().trap(alarm, &[]);
    let records = host.wait_for("all", 2);
    assert_eq!(column(&records, "oid"), json!([fan, alarm]));
    assert_eq!(column(&records, "name"), json!(["labFan", "labAlarm"]));
    assert_has(&records[0]["varbinds"][0], json!({"oid": fan, "name": null}));
    assert_eq!(column(&host.wait_for("fan", 1), "oid"), json!([fan]));
    assert_eq!(column(&host.wait_for("alarm", 1), "oid"), json!([alarm]));
}

#[test]
fn values_are_checked_against_their_types() {
    let host = Host::start("trap-monitors.all = {}");
    let peer = r#"LAB-PEER-MIB DEFINITIONS ::= BEGIN
        labHost OBJECT-TYPE SYNTAX InetAddress MAX-ACCESS read-only STATUS current
            DESCRIPTION "" ::= { enterprises 32473 1 }
        labState OBJECT-TYPE SYNTAX BITS { on(0), idle(1), safe(2) } MAX-ACCESS read-only
            STATUS current DESCRIPTION "" ::= { enterprises 32473 2 }
        END"#;
    assert_eq!(put(&host, "peer", peer).0, 201);
    let cases: [(&str, u8, &[u8], Value); 5] = [
        ("1.3.6.1.4.1.32473.1.0", tag::OCTETS, b"10.1.2.3", json!({"display": "10.1.2.3"})),
        (
            "1.3.6.1.4.1.32473.2.0",
            tag::BIT_STRING,
            &[5, 0xa0],
            json!({"value": "a0", "display": "on safe"}),
        ),
        (
            "1.3.6.1.4.1.32473.2.0",
            tag::BIT_STRING,
            &[5, 0xa7],
            json!({"value": "a0", "display": "on safe"}),
        ),
        ("1.3.6.1.4.1.32473.2.0", 0x49, &[0xa0], json!({"value": "a0", "display": null})),
        (
            "1.3.6.1.2.1.25.3.5.1.2.1",
            tag::OCTETS,
            b"@",
            json!({"type": "bytes", "value": "40", "display": "noPaper"}),
        ),
    ];
    let mut trap = Vec::new();
    CommunityMessage::write(&mut trap, Version::V2c, COMMUNITY.as_bytes(), |out| {
        PduHeader::new(PduType::Trap, 1).write(out, |out| {
            Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(&[0x2b, 9]) }.write(out);
            for (oid, kind, content, _) in &cases {
                ber::nested(out, tag::SEQUENCE, |out| {
                    ber::write(out, tag::OID, oid.parse::<Oid>().unwrap().ber());
                    ber::write(out, *kind, content);
                });
            }
        });
    });
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&trap, &host.traps).unwrap();
    let record = &host.wait_for("all", 1)[0];
    for (position, (.., expected)) in cases.into_iter().enumerate() {
        assert_has(&record["varbinds"][position], expected);
    }
}

#[test]
fn a_mib_whose_names_are_in_use_stays() {
    let host = Host::start("{}");
    assert_eq!([put(&host, "panel", PANEL).0, put(&host, "smi", SMI).0], [201; 2]);
    host.apply("monitors.named = { get = 'labDial', on = 'often' }");
    let before = host.get("/v1/mibs");

    assert!(host.cli(&["mib", "remove", "smi"]).refusal().contains("monitors.named.get[0]"));
    let renamed = PANEL.replace("labDial", "labKnob");
    let rival = PANEL.replace("LAB-PANEL", "RIVAL").replace("{ lab 1 }", "{ lab 7 }");
    for (name, body) in [("panel", &renamed), ("newer", &renamed), ("rival", &rival)] {
        let (status, reply) = put(&host, name, body);
        assert_eq!((status, &reply["errors"][0]["path"]), (409, &json!("monitors.named.get[0]")));
    }
    assert_eq!(host.get("/v1/mibs"), before);

    host.cli(&["delete", "monitors", "named"]).success();
    assert_eq!(host.call("DELETE", "/v1/mibs/smi?dry-run=true", Some(TOKEN), "").status, 200);
    assert_eq!(host.get("/v1/mibs"), before);
    assert!(host.cli(&["mib", "remove", "smi", "LAB-SMI"]).refusal().contains("upload \"smi\""));
    host.cli(&["mib", "remove", "smi", "panel"]).success();
    assert_eq!(host.get("/v1/mibs"), json!({"modules": [], "uploads": []}));
}

#[test]
fn what_is_no_mib_or_too_large_is_refused() {
    let host = Host::customized(|_| {});
    let large = format!("{SMI}{}", " ".repeat(8 << 20));
    let statuses = [("a", "<html>"), ("a", ""), ("a%2Fb", SMI), ("a", &large)];
    assert_eq!(statuses.map(|(name, body)| put(&host, name, body).0), [422, 422, 422, 413]);
    let many: Value = (0..5_001).map(|number| (format!("m{number}"), SMI)).collect();
    let post = |body: Value| host.call("POST", "/v1/mibs", Some(TOKEN), &body.to_string()).status;
    assert_eq!(post(json!({"files": many})), 413);
    assert_eq!(post(json!({"files": {"good": SMI, "bad": "text"}})), 422);
    assert_eq!(post(json!({"good": SMI})), 400);
    assert_eq!(host.call("PUT", "/v1/mibs/a", None, SMI).status, 401);

    let folder = tempdir().unwrap();
    let [good, bad] = [("good", SMI), ("readme", "text")].map(|(name, content)| {
        fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name)
    });
    let refusal = host.cli(&["mib", "add", text(&good), text(&bad)]).refusal();
    assert!(refusal.contains("readme: holds no MIB module"), "{refusal}");
    assert_eq!(host.get("/v1/mibs")["uploads"], json!([]));
}

#[test]
fn three_hundred_files_load_once_whatever_their_order() {
    let folder = tempdir().unwrap();
    // Each hangs below one that comes later.
    for number in 0..300 {
        let above = (number / 10 + 1) * 10;
        let (parent, source) = match above {
            300 => ("enterprises".into(), "SNMPv2-SMI".into()),
            _ => (format!("node{above}"), format!("M{above}-MIB")),
        };
        let module = format!(
            "M{number}-MIB DEFINITIONS ::= BEGIN IMPORTS {parent} FROM {source};
            node{number} OBJECT IDENTIFIER ::= {{ {parent} {number} }} END"
        );
        fs::write(folder.path().join(format!("{number:03} (copy).my")), module).unwrap();
    }
    fs::write(folder.path().join("README"), "not a MIB").unwrap();
    let host = Host::customized(|_| {});
    let printed = host.cli(&["mib", "add", text(folder.path())]).success();
    assert!(printed.ends_with("300 added, 0 replaced, 0 unchanged\n"), "{printed}");
    assert_eq!(printed.lines().filter(|line| line.ends_with(": 1 names")).count(), 300);
    assert_eq!(host.process.stderr().matches("MIBs changed").count(), 1);
    assert_eq!(host.cli(&["mib", "list"]).success().lines().count(), 301);
}

#[test]
fn uploads_come_before_folders_and_the_latest_before_the_others() {
    let folders = [(); 2].map(|()| tempdir().unwrap());
    let edition = |arc: &str| SMI.replace("32473 9", &format!("32473 {arc}"));
    fs::write(folders[0].path().join("z"), edition("1")).unwrap();
    fs::write(folders[1].path().join("a"), edition("2")).unwrap();
    let mut host = Host::customized(|command| {
        folders.iter().for_each(|folder| _ = command.arg("--mib-dir").arg(folder.path()));
    });
    let lab = |host: &Host| host.get("/v1/lookup?oid=lab")["oid"].clone();
    assert_eq!(lab(&host), "1.3.6.1.4.1.32473.2");
    put(&host, "z", &edition("3"));
    put(&host, "a", &edition("4"));
    host.crash_and_restart();
    assert_eq!(lab(&host), "1.3.6.1.4.1.32473.4");
    assert!(host.cli(&["mib", "list"]).success().contains("z (not in use)"));
    host.cli(&["mib", "remove", "a"]).success();
    assert_eq!(lab(&host), "1.3.6.1.4.1.32473.3");
}

#[test]
fn a_host_starts_without_a_name_but_not_without_its_folder() {
    let (snmpd, folder) = (Snmpd::start(), tempdir().unwrap());
    let file = folder.path().join("lab.mib");
    fs::write(&file, format!("{SMI}\n{PANEL}")).unwrap();
    let document = format!(
        "monitors.m = {{ get = ['labDial', 'sysLocation'], on = 'often' }}\n{}",
        snmpd.agent()
    );
    let mut host =
        Host::customized(|command| _ = command.arg("--mib-dir").arg(folder.path())).with(&document);
    host.wait_until("m", |records| records.iter().any(|record| record["name"] == "labDial"));

    fs::remove_file(&file).unwrap();
    host.crash_and_restart();
    host.wait_until("", |alerts| alerts.iter().any(|alert| alert["reason"] == "unknown-name"));
    let before = host.records("m").len();
    assert_eq!(host.wait_for("m", before + 2).last().unwrap()["value"], "rack 7");
    host.apply(&document);
    assert_eq!(put(&host, "unrelated", SMI).0, 201);

    let mut command = run_command(&folder.path().join("data"), "127.0.0.1:0", "127.0.0.1:0");
    let refusal = finish(command.arg("--mib-dir").arg(&file)).refusal();
    assert!(refusal.contains("--mib-dir") && refusal.contains("lab.mib"), "{refusal}");
}

#[test]
fn every_unfit_name_is_refused_at_once_and_numbers_never_are() {
    let host = Host::start("{}");
    let document = "
        trap-monitors.t.trap = 'ifOperStatus'
        [monitors.m]
        on = 'often'
        retries = 99
        match = { sys-object-id = 'enterprise.9', has = 'NO-MIB::thing' }
        get = ['sysName', 'ifName.3', 'IF-MIB::ifName', 'ifTable', '1.3.6.1.2.1.2.2.1.8']
        walk = ['ifTable', 'ifOperStatsu', 'linkDown']
        label-with = [{ oid = 'ifXTable', via = 'nothing' }, 'sysName']
        where = { ifTyp = 6 }
        read = { 'IF-MIB::ifDesc' = 'text' }";
    let reply = host.call("POST", "/v1/apply", Some(TOKEN), document).json();
    let expected = [
        ("monitors.m.retries", "whole number"),
        ("monitors.m.match.sys-object-id[0]", "SNMPv2-SMI::enterprises?"),
        ("monitors.m.match.has[0]", "unknown module NO-MIB"),
        ("monitors.m.get[2]", "use `walk`"),
        ("monitors.m.get[3]", "use `walk`"),
        ("monitors.m.walk[1]", "IF-MIB::ifOperStatus?"),
        ("monitors.m.walk[2]", "is a trap"),
        ("monitors.m.label-with[0].oid", "name one column"),
        ("monitors.m.label-with[0].via[0]", "unknown name"),
        ("monitors.m.where.ifTyp", "IF-MIB::ifType?"),
        ("monitors.m.read.\"IF-MIB::ifDesc\"", "IF-MIB::ifDescr?"),
        ("trap-monitors.t.trap", "not a trap"),
    ];
    let errors = reply["errors"].as_array().unwrap();
    assert_eq!(column(errors, "path"), Value::from_iter(expected.map(|(path, _)| path)));
    for (error, (_, cause)) in errors.iter().zip(expected) {
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn lookup_goes_both_ways_with_a_host_or_without() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("lab"), format!("{PANEL}\n{SMI}")).unwrap();
    let heading = format!("LAB-PANEL-MIB::labDial.0 = {DIAL}\n");
    let mut host = Host::customized(|_| {});
    host.cli(&["mib", "add", text(folder.path())]).success();
    for typed in [DIAL, "labDial.0"] {
        let mut alone = trapline(&["mib", "lookup", typed, "--mib-dir", text(folder.path())]);
        let printed = host.cli(&["mib", "lookup", typed]).success();
        assert!(printed.starts_with(&heading) && printed.contains("calm(20) hot(90)"), "{printed}");
        assert_eq!(finish(&mut alone).success(), printed);
    }
    assert!(host.cli(&["mib", "lookup", "labDail"]).refusal().contains("labDial?"));

    host.stop();
    let mut no_token =
        host.command(&["mib", "lookup", "ifName.3", "--data-dir", text(folder.path())]);
    let found = finish(no_token.env_remove("TRAPLINE_TOKEN"));
    assert!(found.stderr.contains("no collector was reached"), "{found:?}");
    assert!(found.success().starts_with("IF-MIB::ifName.3 = 1.3.6.1.2.1.31.1.1.1.1.3\n"));
}
