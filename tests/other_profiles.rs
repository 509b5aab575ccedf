//! Datadog's, Kentik's and snmp_exporter's files as libraries of profiles.

mod exporter;

use std::path::PathBuf;

use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/other-profiles").join(name)
}

/// The name, the labels and the value of each record of the recording, in order.
fn readings(profiles: &str) -> Vec<String> {
    let mut command = trapline(&["profile", "test", "--json"]);
    command.arg(fixture("acme.snmprec")).arg("--profiles").arg(fixture(profiles));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let reading = |record: &Value| {
        let labels = record["labels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| format!(" {key}={}", value.as_str().unwrap()));
        let value =
            record["value"].as_f64().map_or(record["value"].to_string(), |it| it.to_string());
        format!("{}{} {value}", record["name"].as_str().unwrap(), String::from_iter(labels))
    };
    let mut all = Vec::from_iter(parse_lines(&finish(&mut command).success()).iter().map(reading));
    all.sort();
    all
}

#[test]
fn the_closest_profile_of_datadogs_gives_its_own_names_and_tags() {
    let expected = [
        "acme.sensor mac=00:1b:21:00:00:ab rack=rack4 snmp_host=rack4-edge state=ok 1",
        "acme.sensor rack=rack4 snmp_host=rack4-edge 1",
        "acme.sensor rack=rack4 snmp_host=rack4-edge state=failed 1",
        "cpu.usage rack=rack4 snmp_host=rack4-edge 25",
        "flags.Online rack=rack4 snmp_host=rack4-edge 0",
        "flags.Overload rack=rack4 snmp_host=rack4-edge 1",
        "inlet rack=rack4 snmp_host=rack4-edge 235",
        "memory.total rack=rack4 snmp_host=rack4-edge 4096",
        "memory.usage rack=rack4 snmp_host=rack4-edge 25",
        "memory.used rack=rack4 snmp_host=rack4-edge 1024",
        "queued kind=fast rack=rack4 snmp_host=rack4-edge type=6 5000000000",
        "queued rack=rack4 snmp_host=rack4-edge type=24 7",
    ];
    assert_eq!(readings("datadog"), expected);
}

#[test]
fn a_profile_of_kentiks_is_chosen_by_sys_descr_and_its_own_names_stand() {
    let expected = [
        "CPU address=192.0.2.9 12",
        "MemoryTotal address=192.0.2.9 4096",
        "MemoryUsed address=192.0.2.9 1024",
        "MemoryUtilization address=192.0.2.9 25",
        "instance address=192.0.2.9 8",
        "sensorState sensor=Inlet side=2 1",
        "sensorState sensor=Outlet side=left 2",
        "sensorValue sensor=Outlet side=left 410",
        "spelled address=192.0.2.9 17",
        "state address=192.0.2.9 2",
    ];
    assert_eq!(readings("kentik"), expected);
}

#[test]
fn the_newer_keys_of_snmp_exporter_are_followed() {
    let expected = [
        "built 946771200",
        "kelvin sensor=1 state=ok 296.5",
        "kelvin sensor=2 state=2 314",
        "version \"C0-0.2.9\"",
    ];
    assert_eq!(readings("snmp.yml/acme"), expected);
}

#[test]
fn a_trial_names_what_it_leaves_out_of_the_chosen_profile() {
    let file = tempfile::Builder::new().suffix(".yml").tempfile().unwrap();
    let text = std::fs::read_to_string(fixture("snmp.yml")).unwrap();
    std::fs::write(&file, text.replacen("type: gauge", "type: tally", 1)).unwrap();
    let mut command = trapline(&["profile", "test"]);
    command.arg(fixture("acme.snmprec")).arg("--profiles");
    command.arg(format!("{}/acme", file.path().display()));
    let tried = finish(command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")));
    let notes =
        Vec::from_iter(tried.stderr.lines().filter(|line| line.starts_with("not honoured")));
    assert!(notes.iter().any(|note| note.contains("tally")), "{}", tried.stderr);
    assert!(!tried.success().contains("kelvin"));
}
