//! Revisions, rollbacks, backups and restores.

use std::fs;

use crate::cluster::config::{MIB, assert_runs_uploads, upload};
use crate::support::*;

#[test]
fn a_rollback_brings_back_entries_and_secrets_as_a_new_revision() {
    let snmpd = Snmpd::start();
    let mut host = Host::start(&snmpd.agent());
    let (before, token) = (host.get("/v1/config"), host.token("noc", "admin"));
    let document = "credentials.lab = { version = '2c', community = 'hunter2' }\nschedules.new = { every = '1h' }";
    assert_eq!(host.call("POST", "/v1/apply", Some(&token), document).status, 200);
    host.cli(&["delete", "agents", "box"]).success();
    host.crash_and_restart();

    let revisions = host.get("/v1/revisions?limit=2");
    assert_has(&revisions["items"][0], json!({"revision": 4, "author": "admin", "deleted": 1}));
    assert_has(
        &revisions["items"][1],
        json!({"revision": 3, "author": "noc", "created": 1, "updated": 1}),
    );
    assert_eq!(
        host.get(&format!("/v1/revisions?before={}", revisions["next"]))["items"][0]["revision"],
        2
    );
    let shown = host.cli(&["history", "3"]).success();
    assert!(
        shown.contains("+ community = \"********\"") && shown.contains("+ every = \"1h\""),
        "{shown}"
    );
    for file in fs::read_dir(host.data_dir().join("history")).unwrap() {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains("hunter2")
        );
    }

    assert!(
        host.cli(&["rollback", "2", "--dry-run"])
            .success()
            .contains("would create 1, update 1 and delete 1")
    );
    assert!(host.cli(&["rollback", "2"]).success().contains("revision 5"));
    assert_eq!(host.get("/v1/config"), before);
    host.cli(&["probe", "box"]).success();
    assert!(host.cli(&["history"]).success().contains("rollback to 2"));

    assert!(host.cli(&["rollback", "9"]).refusal().contains("the latest is 5"));
    fs::remove_file(host.data_dir().join("history/2")).unwrap();
    assert!(host.cli(&["rollback", "1"]).refusal().contains("only to revision 2"));
    assert_eq!(host.get("/v1/config"), before);
}

#[test]
fn a_rollback_that_needs_a_module_that_has_gone_changes_nothing() {
    let host = Host::start("");
    upload(&host, 0);
    host.cli(&["delete", "trap-monitors", "all"]).success();
    host.cli(&["module", "remove", "mine"]).success();
    assert!(host.cli(&["rollback", "2"]).refusal().contains("there is no module \"mine\""));
    assert_eq!(host.get("/v1/status")["revision"], 3);
}

#[test]
fn a_backup_makes_a_new_host_the_same_and_needs_nothing_of_the_old() {
    let (snmpd, folder) = (Snmpd::start(), tempfile::tempdir().unwrap());
    let path = |name: &str| folder.path().join(name).display().to_string();
    let old = Host::start(&snmpd.agent());
    upload(&old, 0);
    old.token("noc", "read");
    let written = old.cli(&["backup", &path("backup"), "--json"]).success();
    let bytes = fs::metadata(path("backup")).unwrap().len();
    assert_eq!(
        serde_json::from_str::<Value>(&written).unwrap(),
        json!({"file": path("backup"), "bytes": bytes, "key_in": path("backup.key")})
    );
    finish(old.command(&["backup", &path("other")]).env("TRAPLINE_SECRET_KEY", "pässphrase"))
        .success();
    let config = old.get("/v1/config");
    drop(old);
    assert!(!String::from_utf8_lossy(&fs::read(path("backup")).unwrap()).contains(COMMUNITY));

    let mut new = Host::start("schedules.own = { every = '1h' }");
    new.call("PUT", "/v1/mibs/OWN", Some(TOKEN), &MIB.replace("ACME", "OWN"));
    let untouched = new.get("/v1/config");
    assert!(new.cli(&["restore", &path("other")]).refusal().contains("TRAPLINE_SECRET_KEY"));
    assert!(
        new.cli(&["restore", &path("other"), "--key-file", &path("backup.key")])
            .refusal()
            .contains("key is not")
    );
    let dry = finish(
        new.command(&["restore", &path("other"), "--dry-run"])
            .env("TRAPLINE_SECRET_KEY", "pässphrase"),
    )
    .success();
    for line in
        ["restore module mine", "restore MIB ACME-MIB", "delete MIB OWN", "delete schedules.own"]
    {
        assert!(dry.contains(line), "{dry}");
    }
    assert_eq!(
        (new.get("/v1/config"), new.call("GET", "/v1/modules/mine", Some(TOKEN), "").status),
        (untouched, 404)
    );

    new.cli(&["restore", &path("backup")]).success();
    assert_runs_uploads(&new);
    new.crash_and_restart();
    assert_eq!((new.get("/v1/config"), new.get("/v1/tokens")), (config, json!({"items": []})));
    assert_eq!(
        column(new.get("/v1/mibs")["uploads"].as_array().unwrap(), "name"),
        json!(["ACME-MIB"])
    );
    new.cli(&["probe", "box"]).success();
    assert!(new.cli(&["restore", &path("backup")]).success().starts_with("no changes"));
    new.call("PUT", "/v1/mibs/OWN", Some(TOKEN), &MIB.replace("ACME", "OWN"));
    assert_eq!(
        new.cli(&["restore", &path("backup")]).success(),
        "delete MIB OWN\nchanged 1 of the modules, MIBs and libraries\n"
    );
    assert!(new.cli(&["backup", &path("backup.key")]).refusal().contains("is no backup"));
}

#[test]
fn a_restore_that_does_not_suit_the_host_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().join("backup").display().to_string();
    let old = Host::start("outputs.deep = { type = 'file', path = 'taken/log' }");
    upload(&old, 0);
    old.cli(&["backup", &backup]).success();

    let new = Host::start("");
    fs::write(new.data_dir().join("output/taken"), "no folder").unwrap();
    assert!(new.cli(&["restore", &backup]).refusal().contains("outputs.deep"));
    assert_eq!(
        (new.get("/v1/status")["revision"].take(), new.get("/v1/mibs")["uploads"].take()),
        (json!(1), json!([]))
    );
    assert_eq!(new.call("GET", "/v1/modules/mine", Some(TOKEN), "").status, 404);
}
