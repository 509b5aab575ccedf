//! The guards of a sync, with a source of the type `http-sd`.

use super::devices::{CREDENTIALS, Device, reserve_port};
use super::server::{Answer, Server, targets};
use super::{agent_names, revision, settled};
use crate::support::identity::recording;
use crate::support::*;

fn source(server: &Server, more: &str) -> String {
    format!(
        "[sources.sd]\ntype = 'http-sd'\nurl = '{}/sd?key=in-the-query'\ntoken = 'of-the-list'\n{more}\n",
        server.url
    )
}

fn count(host: &Host) -> Value {
    host.get("/v1/agents")["total"].take()
}

#[test]
fn a_bad_reply_deletes_nothing_and_many_removals_wait_for_approval() {
    let server = Server::start();
    server.answer(|request| match &*request.authorization {
        "Bearer of-the-list" => Answer::new(200, targets(30)),
        _ => Answer::new(401, ""),
    });
    let host = Host::start(&source(&server, "credentials = 'lab'"));
    assert_has(&settled(&host, "sd"), json!({"state": "ok", "created": 30}));
    let (run, synced) = (|| host.cli(&["source", "run", "sd"]), revision(&host));
    run().success();
    assert!(host.cli(&["source", "approve", "sd"]).refusal().contains("no sync"));

    for (status, body, is_cut, cause) in [
        (500, targets(25), false, "answered 500"),
        (302, targets(25), false, "redirect is not followed"),
        (200, targets(25), true, "cut short"),
        (200, json!([]), false, "lists no device"),
        (200, json!({"error": "of-the-list"}), false, "not a list of targets"),
    ] {
        server.answer(move |_| Answer { is_cut, ..Answer::new(status, &body) });
        assert!(run().refusal().contains(cause), "{cause}");
        assert!(host.cli(&["status"]).success().contains(cause));
    }
    assert!(
        host.call("GET", "/metrics", Some(TOKEN), "")
            .body
            .contains("trapline_source_failing{source=\"sd\"} 1")
    );

    server.list_targets(19);
    assert!(run().refusal().contains("11 agents would be removed"));
    assert_has(&settled(&host, "sd"), json!({"state": "held", "held": 11, "error": null}));
    host.wait_until("", |alerts| {
        alerts.iter().any(|one| one["reason"] == "source-held" && one["source"] == "sd")
    });
    assert_eq!(revision(&host), synced);

    server.list_targets(2);
    assert!(host.cli(&["source", "approve", "sd"]).refusal().contains("28 agents"));
    assert_eq!(count(&host), 30);
    assert!(host.cli(&["source", "approve", "sd"]).success().contains("28 deleted"));
    assert_eq!(agent_names(&host), json!(["sw1", "sw2"]));
    let shown =
        [host.cli(&["export"]).success(), host.process.stderr(), host.records_text()].concat();
    assert!(!shown.contains("of-the-list") && !shown.contains("in-the-query"));
}

#[test]
fn a_prune_leaves_its_agents_and_an_edit_is_kept_or_refused() {
    let server = Server::start();
    server.list_targets(3);
    let files = format!("{CREDENTIALS}{}", source(&server, "credentials = 'edge'\nevery = '1s'"));
    let (mut host, file) = (Host::customized(|_| {}), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &files).unwrap();
    let path = file.path().to_str().unwrap();
    host.cli(&["apply", path]).success();
    settled(&host, "sd");
    assert!(host.cli(&["apply", path, "--prune"]).success().contains("no changes"));
    host.cli(&["diff", path, "--prune"]).success();

    let edit = |name: &str, key: &str, value: Value| {
        let mut agent = host.get(&format!("/v1/agents/{name}"));
        agent[key] = value;
        host.try_apply(&json!({"agents": {name: agent}}).to_string())
    };
    assert!(
        edit("sw1", "address", json!("127.0.0.9"))
            .refusal()
            .contains("address: is set by the source \"sd\"")
    );
    assert!(host.cli(&["delete", "agent", "sw1"]).refusal().contains("would add this agent again"));
    edit("sw1", "enabled", json!(false)).success();
    edit("sw3", "source", Value::Null).success();
    edit("sw3", "address", json!("127.0.0.9")).success();
    let edited = revision(&host);
    host.cli(&["source", "run", "sd"]).success();
    assert_eq!(revision(&host), edited);

    let export = host.cli(&["export"]).success();
    assert!(host.try_apply(&export).success().contains("no changes"));
    host.crash_and_restart();
    server.list_targets(1);
    eventually(|| (agent_names(&host) == json!(["sw1", "sw3"])).then_some(()))
        .expect("it does not run by itself");
    assert_eq!(host.get("/v1/agents/sw1")["enabled"], false);
    host.cli(&["delete", "source", "sd"]).success();
    assert_eq!(count(&host), 2);
}

#[test]
fn a_credential_is_found_by_trying_also_for_a_device_that_answers_only_later() {
    let ((_kept, port), server) = (reserve_port(), Server::start());
    let device =
        |host, credential| Device::start(port, &[host], credential, &recording("x", "", 0, &[]));
    let _first = [device(2, "core"), device(3, "edge")];
    server.list_targets(4);
    let keys = format!("credentials = ['lab', 'edge', 'core']\nport = {port}\ntimeout = '500ms'");
    let host = Host::start(&format!("{CREDENTIALS}{}", source(&server, &keys)));
    assert_eq!(
        settled(&host, "sd")["notes"],
        json!(["2 devices take none of the credentials so far"])
    );
    let credentials = || column(host.get("/v1/agents")["items"].as_array().unwrap(), "credential");
    assert_eq!(credentials(), json!(["lab", "core", "edge", "lab"]));
    let _later = device(4, "core");
    host.cli(&["source", "run", "sd"]).success();
    assert_eq!(credentials(), json!(["lab", "core", "edge", "core"]));
}
