//! A change says all that it does, and acts only on what its caller has seen.

use crate::support::*;

fn post(host: &Host, path: &str, body: &str) -> (u16, Value) {
    let reply = host.call("POST", path, Some(TOKEN), body);
    (reply.status, serde_json::from_str(&reply.body).unwrap())
}

#[test]
fn a_preview_names_changed_secrets_idle_patterns_and_starved_agents() {
    let output = |secret: &str, more: &str| {
        format!(
            "outputs.web = {{ type = 'http', url = 'http://127.0.0.1:9/?key={secret}', {more} }}"
        )
    };
    let host = Host::start(&format!(
        "trap-monitors.links = {{}}\n{}",
        output("one", "monitors = ['li*']")
    ));
    let preview = |document: &str| post(&host, "/v1/apply?dry-run&detail", document);
    let (_, changed) = preview(&output("two", "monitors = ['li*', 'lnks']"));
    assert_eq!(changed["diff"][0]["secrets"], json!(["url"]));
    let message = "\"lnks\" matches no monitor, so it takes nothing";
    assert_eq!(changed["warnings"], json!([{"path": "outputs.web.monitors", "message": message}]));
    let (_, changed) = preview("credentials.lab = { version = '1', community = 'another' }");
    assert_eq!(changed["diff"][0]["secrets"], json!(["community"]));
    let (_, changed) = preview(&output("one", "alerts = false"));
    assert_eq!([&changed["diff"][0]["secrets"], &changed["warnings"]], [&Value::Null; 2]);
    let deleted = host.cli(&["delete", "trap-monitors", "links"]);
    assert!(deleted.stderr.contains("\"li*\" matches no monitor"), "{deleted:?}");

    let (status, refusal) =
        preview("schedules.night = { every = '1d', window = { to = '02:00' } }");
    assert_eq!((status, &refusal["errors"][0]["path"]), (422, &json!("schedules.night.every")));
    assert_eq!(host.call("GET", "/v1/firings?every=1d&to=02:00", Some(TOKEN), "").status, 422);
}

#[test]
fn an_import_keeps_what_it_has_no_column_for() {
    let host = Host::start(
        "agents.sw = { address = '127.0.0.1:9', credential = 'lab', max-oids = 5, group = 'old', enabled = false, labels = { site = 'a', rack = '7', row = '2' } }",
    );
    let csv = "name,address,group,site,row\nsw,127.0.0.2:9,,b,\n";
    assert_eq!(post(&host, "/v1/import?credential=lab", csv).0, 200);
    assert_has(
        &host.get("/v1/agents/sw"),
        json!({"address": "127.0.0.2:9", "max-oids": 5, "group": null, "enabled": false, "labels": {"rack": "7", "site": "b"}}),
    );
}

#[test]
fn a_set_is_turned_on_with_those_that_it_needs() {
    let host = Host::customized(|_| {});
    let on = || {
        let mut sets = host.get("/v1/sets")["items"].as_array().unwrap().clone();
        sets.retain(|set| set["state"] == "on");
        column(&sets, "name")
    };
    assert_eq!(post(&host, "/v1/sets/enable?sets=ups&dry-run", "").0, 200);
    assert_eq!((on(), post(&host, "/v1/sets/enable", "").0), (json!([]), 400));
    assert_eq!(post(&host, "/v1/sets/enable?sets=ups", "").1["kept"], 0);
    assert_eq!(on(), json!(["system", "traps", "ups"]));
}

#[test]
fn a_module_is_acted_on_only_in_the_version_that_was_seen() {
    let host = Host::start(
        "trap-monitors.all.filters = [{ use = 'batching-limit', params = { max = 9, per = '1s' } }]",
    );
    let file = repository().join("filters/dist/batching-limit.wasm");
    let deploy = |more: &[&str]| {
        host.cli(
            &[&["module", "deploy", file.to_str().unwrap(), "--name", "batching-limit"], more]
                .concat(),
        )
        .success()
    };
    let shadow = || host.get("/v1/modules/batching-limit")["candidate"].take();
    deploy(&["--shadow"]);
    host.client().trap(LINK_UP, &[]);
    eventually(|| (shadow()["differences"]["compared"] == 1).then_some(())).unwrap();
    deploy(&[]);
    assert_eq!(shadow()["differences"]["compared"], 0);
    for (method, route) in [("POST", "/promote"), ("POST", "/rollback"), ("DELETE", "")] {
        let reply = host.call(
            method,
            &format!("/v1/modules/batching-limit{route}?digest=00"),
            Some(TOKEN),
            "",
        );
        assert!(reply.status == 409 && reply.body.contains("meanwhile"), "{}", reply.body);
    }
    let path = format!(
        "/v1/modules/batching-limit/promote?digest={}",
        shadow()["digest"].as_str().unwrap()
    );
    assert_eq!(post(&host, &path, "").0, 200);
}
