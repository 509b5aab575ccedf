//! `trapline discover`, and sources of the type `scan`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::devices::{CREDENTIALS, Device, reserve_port};
use super::{agent_names, revision, settled};
use crate::support::identity::recording;
use crate::support::*;

#[test]
fn each_device_of_a_mixed_fleet_is_found_once() {
    let snmpd = Snmpd::with_config(&format!("rocommunity {COMMUNITY} 127.0.0.1\nsysName real"));
    let port = snmpd.port;
    let own = ["127.0.0.3", "127.0.0.4", "127.0.0.5"];
    let fleet = [
        Device::start(port, &[2], "old", &recording("printer \x1b[2J", "", 2, &[])),
        Device::start(port, &[3, 4, 5], "core", &recording("router", "", 0, &own)),
        Device::start(port, &[6], "core", &recording("clone", "", 6, &[])),
        Device::start(port, &[7], "core", &recording("clone", "", 7, &[])),
        Device::slow(
            port,
            &[8],
            "edge",
            &recording("slow", "S8", 0, &[]),
            Duration::from_millis(1100),
        ),
        Device::start(port, &[9], "stranger", &recording("locked", "", 9, &[])),
        Device::start(port, &[10, 15, 16], "edge", &recording("never-asked", "", 10, &[])),
    ];
    let host = Host::start(CREDENTIALS);
    let port = port.to_string();
    let scan =
        ["discover", "127.0.0.0/28", "--exclude=127.0.0.10", "--port", &port, "--timeout=1s"];
    let discover = |flag| {
        host.cli(&[&scan[..], &["--credential=old,edge,lab", "--credential=core", flag]].concat())
    };

    let found: Value = serde_json::from_str(&discover("--json").success()).unwrap();
    let devices = found["devices"].as_array().unwrap();
    assert_eq!(
        column(devices, "name"),
        json!([
            "real",
            "printer-2J",
            "router",
            "clone",
            &format!("clone-127.0.0.7:{port}"),
            "slow"
        ])
    );
    assert_eq!(
        column(devices, "credential"),
        json!(["lab", "old", "core", "core", "core", "edge"])
    );
    assert_has(
        &found["refused"][0],
        json!({"address": format!("127.0.0.9:{port}"), "reason": "unknown-user"}),
    );
    assert_has(
        &host.get("/v1/agents/router"),
        json!({"address": format!("127.0.0.3:{port}"), "aliases": own[1..], "source": null}),
    );
    assert_eq!(fleet[6].requests.load(Relaxed), 0);
    for name in ["real", "printer-2J", "router"] {
        host.cli(&["probe", name]).success();
    }

    let before = revision(&host);
    let again = discover("--retries=1").success();
    assert!(
        again.contains("no changes: 0 new, 0 moved, 6 known and 1 refused, of 13 addresses"),
        "{again}"
    );
    assert!(again.contains("The device does not know this user"), "{again}");
    assert_eq!(revision(&host), before);
}

#[test]
fn a_community_comes_from_a_variable_or_a_file_and_is_stored_only_if_an_agent_takes_it() {
    let (_kept, port) = reserve_port();
    let _devices = [
        Device::start(port, &[2], "edge", &recording("a", "", 2, &[])),
        Device::start(port, &[3], "edge", &recording("b", "", 3, &[])),
    ];
    let (host, file) = (Host::customized(|_| {}), tempfile::NamedTempFile::new().unwrap());
    let port = port.to_string();
    let discover =
        |address| host.command(&["discover", address, "--port", &port, "--timeout=500ms"]);
    assert!(finish(&mut discover("127.0.0.2")).refusal().contains("nothing to try"));
    finish(discover("127.0.0.2").env("TRAPLINE_COMMUNITY", "wrong")).success();
    let dry =
        finish(discover("127.0.0.2").env("TRAPLINE_COMMUNITY", "of-the-edge").arg("--dry-run"))
            .success();
    assert!(dry.contains("dry run: 1 new"), "{dry}");
    assert_eq!(revision(&host), 0);

    let stored = finish(discover("127.0.0.2").env("TRAPLINE_COMMUNITY", "of-the-edge")).success();
    assert!(stored.contains("stored as credentials.community"), "{stored}");
    std::fs::write(&file, "of-the-edge\n").unwrap();
    finish(discover("127.0.0.3").arg("--community-file").arg(file.path())).success();
    assert_eq!(
        host.get("/v1/config")["credentials"],
        json!({"community": {"version": "2c", "community": "********"}})
    );
    host.cli(&["probe", "b"]).success();
    assert!(!host.process.stderr().contains("of-the-edge"));
}

/// With no host, so that nothing is sent whatever the check does.
#[test]
fn a_range_that_is_too_large_or_holds_no_devices_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (network, cause) in [
        ("2001:db8::/64", "at most 1,048,576"),
        ("127.0.0.0/8", "at most"),
        ("224.0.0.0/24", "multicast"),
    ] {
        let source = format!(
            "sources.s = {{ type = 'scan', networks = '{network}', credentials = 'edge' }}"
        );
        std::fs::write(&file, format!("{CREDENTIALS}{source}")).unwrap();
        let refusal = finish(trapline(&["check"]).arg(file.path())).refusal();
        assert!(refusal.contains("sources.s.networks") && refusal.contains(cause), "{refusal}");
    }
    let (_kept, port) = reserve_port();
    let refusal = Host::start("")
        .cli(&["discover", "127.0.0.0/8", "--credential=lab", &format!("--port={port}")])
        .refusal();
    assert!(refusal.contains("networks: a scan takes at most"), "{refusal}");
}

#[test]
fn a_scan_keeps_within_the_throttle_and_ends_with_its_command() {
    let (_kept, port) = reserve_port();
    let device = Device::start(port, &Vec::from_iter(2..=9), "edge", &recording("a", "", 2, &[]));
    let host = Host::customized(|run| _ = run.arg("--throttle=20")).with(CREDENTIALS);
    let (before, began) = (revision(&host), Instant::now());
    let flags = ["--credential=old", "--timeout=10ms", "--retries=5", &format!("--port={port}")];
    let mut command = Process::start(host.command(&["discover", "127.0.0.2-250"]).args(flags));
    eventually(|| (device.requests.load(Relaxed) >= 30).then_some(())).unwrap();
    assert!(began.elapsed() > Duration::from_millis(1400));
    command.kill();
    let has_scan = || {
        std::fs::read_dir(format!("/proc/{}/task", host.process.id())).unwrap().flatten().any(
            |task| {
                std::fs::read_to_string(task.path().join("comm"))
                    .is_ok_and(|name| name.trim() == "discover")
            },
        )
    };
    eventually(|| (!has_scan()).then_some(())).expect("the scan goes on");
    assert_eq!(revision(&host), before);
}

#[test]
fn a_source_follows_a_device_that_moves_and_keeps_a_users_edits() {
    let (_kept, port) = reserve_port();
    let switch = recording("switch", "S1", 0, &[]);
    let first = Device::start(port, &[2], "core", &switch);
    let gone = Device::start(port, &[3], "core", &recording("gone", "S2", 0, &[]));
    let source = |more| {
        format!(
            "{CREDENTIALS}[sources.office]\ntype = 'scan'\nnetworks = '127.0.0.2-5'\nport = {port}\n\
        credentials = 'core'\ntimeout = '500ms'\nlabels.site = 'hq'\n{more}"
        )
    };
    let host = Host::start(&source(""));
    assert_has(&settled(&host, "office"), json!({"state": "ok", "found": 2, "created": 2}));

    let mut edited = host.get("/v1/agents/switch");
    assert_has(&edited, json!({"source": "office", "labels": {"site": "hq"}}));
    (edited["labels"]["role"], edited["max-oids"]) = (json!("core"), json!(7));
    host.apply(&json!({"agents": {"switch": edited}}).to_string());
    assert!(
        host.cli(&["delete", "agent", "gone"]).refusal().contains("would add this agent again")
    );

    drop((first, gone));
    let _moved = Device::start(port, &[4], "core", &switch);
    assert_eq!(
        host.cli(&["source", "run", "office"]).success(),
        "1 found: 0 created, 1 updated, 0 deleted\n"
    );
    edited["address"] = json!(format!("127.0.0.4:{port}"));
    assert_eq!(
        (host.get("/v1/agents/switch"), agent_names(&host)),
        (edited, json!(["gone", "switch"]))
    );

    host.apply(&source("exclude = '127.0.0.3'"));
    host.cli(&["delete", "agent", "gone"]).success();
}
