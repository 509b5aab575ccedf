//! Libraries as uploads.

use super::*;
use crate::support::etcd::{Etcd, settle};

const MONITOR: &str = "monitors.m = { profiles = ['mine', 'standard'], on = ['start'] }";

fn wait_for_name(host: &Host, name: &str) {
    host.wait_until("m", |records| records.iter().any(|record| record["name"] == name));
}

#[test]
fn a_library_is_added_changed_and_removed() {
    let (_simulator, agents) = simulate(&[("ups", recording("ups"))]);
    let (mut host, folder) = (Host::start(&agents), tempfile::tempdir().unwrap());
    let refused = host.try_apply(MONITOR).refusal();
    assert!(refused.contains("monitors.m.profiles[0]: there is no library"), "{refused}");

    let file = write(folder.path(), "ours.toml", MINE);
    let broken = write(folder.path(), "broken.toml", "about = ");
    write(folder.path(), "README.md", "Ours.");
    let added = host.cli(&["profile", "add", "mine", folder.path().to_str().unwrap()]).success();
    assert!(added.starts_with("refused: broken.toml: line 1"), "{added}");
    assert!(added.ends_with("1 profile added; mine has 1\n"), "{added}");
    assert!(host.cli(&["profile", "add", "other", &broken]).refusal().contains("broken.toml"));
    assert!(host.cli(&["profile", "add", "standard", &file]).refusal().contains("built in"));
    assert!(
        host.try_apply(&MONITOR.replace("'mine'", "'mine/our'")).refusal().contains("\"ours\"?")
    );
    host.apply(MONITOR);
    wait_for_name(&host, "minutes_left");

    // A faulty edition leaves the earlier one.
    let second = write(folder.path(), "second.toml", "extends = 'ours'");
    write(folder.path(), "ours.toml", "extends = 'nothing'");
    assert!(host.cli(&["profile", "add", "mine", &file]).refusal().contains("\"nothing\""));
    write(folder.path(), "ours.toml", &MINE.replace("minutes_left", "left"));
    host.cli(&["profile", "add", "mine", &file, &second]).success();
    wait_for_name(&host, "left");

    host.crash_and_restart();
    let listed = host.cli(&["profile", "list"]).success();
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    assert_eq!(words(listed.lines().last().unwrap()), "mine 2 0 m");
    assert_eq!(host.cli(&["profile", "show", "mine/second"]).success(), "extends = 'ours'\n");
    let ups = recording("ups");
    let tried = host.cli(&["profile", "test", ups.to_str().unwrap(), "--profiles", "mine/second"]);
    assert!(tried.success().contains("\nleft "));

    assert!(host.cli(&["profile", "remove", "mine/ours"]).refusal().contains("second.toml"));
    assert!(host.cli(&["profile", "remove", "mine"]).refusal().contains("monitors.m.profiles[0]"));
    host.cli(&["profile", "remove", "mine/second"]).success();
    host.cli(&["delete", "monitors", "m"]).success();
    host.cli(&["profile", "remove", "mine"]).success();
    assert_eq!(host.call("GET", "/v1/profiles/mine", Some(TOKEN), "").status, 404);
}

#[test]
fn a_backup_takes_a_library_into_a_cluster_whose_every_node_then_has_it() {
    let (host, folder) = (Host::start(""), tempfile::tempdir().unwrap());
    let (file, backup) = (write(folder.path(), "ours.toml", MINE), folder.path().join("backup"));
    host.cli(&["profile", "add", "mine", &file]).success();
    host.apply(MONITOR);
    let with_key = |host: &Host, verb| {
        let mut command = host.command(&[verb, backup.to_str().unwrap()]);
        finish(command.env("TRAPLINE_SECRET_KEY", "a passphrase for this test")).success()
    };
    with_key(&host, "backup");

    let etcd = Etcd::start(1);
    let [a, b] = ["a", "b"].map(|name| etcd.node(name, &[]));
    assert!(with_key(&a, "restore").contains("restore library mine"));
    settle(&[&a, &b]);
    let names = ["u1", "u2", "u3", "u4", "u5", "u6", "u7", "u8", "u9", "u10", "u11", "u12"];
    let (_simulator, agents) = simulate(&names.map(|name| (name, recording("ups"))));
    b.apply(&agents);
    write(folder.path(), "ours.toml", &MINE.replace("minutes_left", "left"));
    b.cli(&["profile", "add", "mine", &file]).success();
    [&a, &b].into_iter().for_each(|node| wait_for_name(node, "left"));
}

#[test]
fn a_module_that_a_profile_uses_must_be_there_and_stays() {
    let (host, folder) = (Host::start(""), tempfile::tempdir().unwrap());
    let file = write(folder.path(), "ours.toml", &format!("{MINE}transforms = ['own']"));
    assert!(host.cli(&["profile", "add", "mine", &file]).refusal().contains("no module \"own\""));
    let module = repository().join("filters/dist/state-change.wasm");
    host.cli(&["module", "deploy", module.to_str().unwrap(), "--name", "own"]).success();
    host.cli(&["profile", "add", "mine", &file]).success();
    assert!(host.cli(&["module", "remove", "own"]).refusal().contains("the library mine"));
}

#[test]
fn check_knows_the_libraries_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let library = format!("mine={}", write(folder.path(), "ours.toml", MINE));
    let document = write(folder.path(), "document", MONITOR);
    assert!(finish(&mut trapline(&["check", &document])).refusal().contains("no library"));
    finish(&mut trapline(&["check", &document, "--library", &library])).success();
    let both = write(folder.path(), "both", &MONITOR.replace("on =", "get = 'sysName', on ="));
    assert!(
        finish(&mut trapline(&["check", &both])).refusal().contains("monitors.m.get: does not go")
    );
}
