//! `trapline check`, the JSON Schemas, and completions.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::cluster::config::{MIB, module_of};
use crate::support::*;

fn schema(which: &str) -> Value {
    serde_json::from_str(&finish(&mut trapline(&["schema", which])).success()).unwrap()
}

#[test]
fn the_schema_has_the_very_keys_that_the_host_reads() {
    let (host, schema) = (Host::start(""), schema("config"));
    let types = schema["$defs"]["Output"]["properties"]["type"]["enum"].as_array().unwrap();
    let outputs = Vec::from_iter(types.iter().map(|kind| format!("type = {kind}")));
    for (name, kind, variants) in [
        ("Credential", "credentials", &["version = '2c'".into(), "version = '3'".into()][..]),
        ("Agent", "agents", &[String::new()]),
        ("Schedule", "schedules", &[String::new()]),
        ("Monitor", "monitors", &[String::new()]),
        ("TrapMonitor", "trap-monitors", &[String::new()]),
        ("Output", "outputs", &outputs),
    ] {
        let mut known = BTreeSet::new();
        for keys in variants {
            let refusal = host
                .call(
                    "PUT",
                    &format!("/v1/{kind}/x"),
                    Some(TOKEN),
                    &format!("{keys}\nqqqqqqqq = 1"),
                )
                .json();
            let mut messages = refusal["errors"]
                .as_array()
                .unwrap()
                .iter()
                .map(|fault| fault["message"].as_str().unwrap());
            let (_, listed) =
                messages.find_map(|message| message.split_once("the known ones are ")).unwrap();
            known.extend(listed.split(", ").map(String::from));
        }
        assert_eq!(
            known,
            schema["$defs"][name]["properties"].as_object().unwrap().keys().cloned().collect(),
            "{name}"
        );
    }
}

#[test]
fn exports_and_records_fit_their_schemas() {
    let snmpd = Snmpd::start();
    let host = Host::start(&format!(
        "monitors.all = {{ walk = '1.3.6.1.2.1.2', get = '{MISSING}', on = 'start', filters = ['reachable', 'state-change'] }}\n{}",
        snmpd.agent()
    ));
    host.cli(&["enable"]).success();
    host.client().trap(LINK_DOWN, &[[IF_INDEX, "i", "1"]]);
    host.client().community("wrong").trap(LINK_DOWN, &[]);
    let kinds = |records: &[Value]| {
        BTreeSet::from_iter(records.iter().map(|record| record["kind"].to_string())).len()
    };
    let records = eventually(|| {
        Some(parse_lines(&host.records_text())).filter(|records| kinds(records) == 4)
    })
    .unwrap();
    let [for_config, for_record] =
        ["config", "record"].map(|which| jsonschema::validator_for(&schema(which)).unwrap());
    records.iter().for_each(|record| for_record.validate(record).unwrap());
    for_config.validate(&host.get("/v1/config")).unwrap();
    assert!(!for_config.is_valid(&json!({"agents": {"a": {"adress": "x", "credential": "c"}}})));
    assert!(
        !for_record.is_valid(&json!({"time": "2026-12-25T10:00:00Z", "kind": "other", "id": "1"}))
    );
}

#[test]
fn check_finds_what_an_apply_would_with_no_host() {
    let (folder, module) = (tempfile::tempdir().unwrap(), module_of(0));
    for (name, text) in [
        ("base", "credentials.lab = { version = '2c', community = '********' }"),
        (
            "part",
            "agents.a = { address = '192.0.2.1', credential = 'lab' }\ntrap-monitors.t = { trap = 'acmeThing', filters = { use = 'mine', params = { max = 1, per = '1s' } } }",
        ),
        (
            "bad",
            "monitors.m = { get = 'ifName', on = 'start', filters = { use = 'band', params = { min = 'low' } } }",
        ),
        ("acme.mib", MIB),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let check =
        |arguments: &[&str]| finish(trapline(&["check"]).args(arguments).current_dir(&folder));
    let refusal = check(&["part"]).refusal();
    for cause in ["no credential \"lab\"", "unknown name acmeThing", "no module \"mine\""] {
        assert!(refusal.contains(cause), "{refusal}");
    }
    let module = format!("mine={}", module.path().display());
    let valid = check(&["base", "part", "--mib-dir", ".", "--module", &module]).success();
    assert_eq!(valid, "valid: 1 credential, 1 agent, 1 trap-monitor\n");

    let outcome: Value = serde_json::from_str(&check(&["bad", "--json"]).stdout).unwrap();
    let paths = column(outcome["errors"].as_array().unwrap(), "path");
    assert_eq!(paths, json!(["monitors.m.get[0]", "monitors.m.filters[0].params.min"]));
    fs::write(
        folder.path().join("bad"),
        "outputs.o = { type = 'http', url = 'https://x', ca = 'ca.pem' }",
    )
    .unwrap();
    assert!(check(&["bad"]).refusal().contains("outputs.o.ca: must be"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 4, "it has left files behind");
}

#[test]
fn bash_completes_commands() {
    let script = finish(&mut trapline(&["completions", "bash"])).success();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, script + "\nCOMP_WORDS=(trapline rollb) COMP_CWORD=1; _trapline trapline rollb trapline; echo $COMPREPLY").unwrap();
    assert_eq!(finish(Command::new("bash").arg(file.path())).success(), "rollback\n");
}
