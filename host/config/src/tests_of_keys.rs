//! What is derived from the declaration of a key agrees with the rest that is.

use serde_json::{Value, json};

use super::tests::{Known, config, document};
use super::*;

/// One of each kind and variant, with only what it needs.
fn smallest_entries() -> Vec<(Kind, &'static str, Value)> {
    vec![
        (Kind::Credentials, "Credential", json!({"version": "3", "user": "u"})),
        (Kind::Agents, "Agent", json!({"address": "h:161", "credential": "c"})),
        (
            Kind::Sources,
            "Source",
            json!({"type": "scan", "networks": ["::1"], "credentials": ["c"]}),
        ),
        (
            Kind::Sources,
            "Source",
            json!({"type": "netbox", "url": "http://h", "credentials": ["c"]}),
        ),
        (Kind::Schedules, "Schedule", json!({"every": "1s"})),
        (Kind::Monitors, "Monitor", json!({"get": ["1.3"], "on": ["start"]})),
        (Kind::TrapMonitors, "TrapMonitor", json!({})),
        (Kind::Outputs, "Output", json!({"type": "file", "path": "p"})),
        (Kind::Outputs, "Output", json!({"type": "http", "url": "http://h"})),
        (Kind::Outputs, "Output", json!({"type": "nats", "url": "nats://h", "subject": "s"})),
        (Kind::Outputs, "Output", json!({"type": "flight"})),
        (Kind::Outputs, "Output", json!({"type": "kafka", "brokers": ["h:9092"], "topic": "t"})),
        (Kind::Outputs, "Output", json!({"type": "alertmanager", "url": "http://h"})),
        (Kind::Outputs, "Output", json!({"type": "syslog", "url": "udp://h:514"})),
        (Kind::Outputs, "Output", json!({"type": "trap", "address": "h:162", "credential": "c"})),
    ]
}

/// The entry as it is written back, or its faults.
fn read(kind: Kind, keys: &Value) -> Result<Value, String> {
    let entry = Entry::from_revealed(kind, "x", keys.to_string().as_bytes());
    entry.map(|entry| json!(entry)).map_err(|problems| problems.to_string())
}

/// Calls `check` with each key that the schema allows for each of [`smallest_entries`].
fn for_each_key(mut check: impl FnMut(Kind, &Value, &str, &Value)) {
    let schema: Value = serde_json::from_str(schema()).unwrap();
    for (kind, name, entry) in smallest_entries() {
        let table = &schema["$defs"][name];
        let variant = table["allOf"].as_array().into_iter().flatten().find(|variant| {
            let mut tags = variant["if"]["properties"].as_object().unwrap().iter();
            tags.all(|(key, tag)| tag["enum"].as_array().unwrap().contains(&entry[key]))
        });
        let allowed = variant.and_then(|one| one["then"]["propertyNames"]["enum"].as_array());
        for (key, property) in table["properties"].as_object().unwrap() {
            if allowed.is_none_or(|allowed| allowed.contains(&json!(key))) {
                check(kind, &entry, key, property);
            }
        }
    }
}

fn with(entry: &Value, key: &str, value: Value) -> Value {
    let mut entry = entry.clone();
    entry[key] = value;
    entry
}

#[test]
fn a_default_in_the_schema_means_the_same_as_no_key() {
    let mut checked = 0;
    for_each_key(|kind, entry, key, property| {
        if let Some(default) = property.get("default") {
            assert_eq!(read(kind, &with(entry, key, default.clone())).as_ref(), Ok(entry), "{key}");
            checked += 1;
        }
    });
    assert!(checked > 30, "{checked}");
}

#[test]
fn a_range_in_the_schema_is_the_one_that_is_read() {
    let mut checked = 0;
    for_each_key(|kind, entry, key, property| {
        let range = property["minimum"].as_i64().zip(property["maximum"].as_i64());
        let Some((min, max)) = range else { return };
        let taken = [min - 1, min, max, max + 1]
            .map(|number| read(kind, &with(entry, key, number.into())).is_ok());
        assert_eq!(taken, [false, true, true, false], "{key}");
        checked += 1;
    });
    assert!(checked > 10, "{checked}");
}

#[test]
fn keys_are_named_in_the_order_of_reading_and_written_in_that_of_their_declaration() {
    let fault = read(Kind::Outputs, &json!({"type": "stdout", "qqqqqqqq": 1})).unwrap_err();
    assert!(fault.contains("the known ones are type, format, monitors, params, take"), "{fault}");
    let text = "[outputs.o]\ntype = \"stdout\"\nparams = { a = 1 }\nmonitors = [\"m\"]\n";
    assert_eq!(config(text).to_toml(), text);
}

#[test]
fn a_faulty_tag_leaves_it_open_which_keys_belong() {
    assert_eq!(
        read(Kind::Outputs, &json!({"path": "p", "alerts": []})).unwrap_err(),
        "outputs.x.type: is required; outputs.x.alerts: must be text, not a list"
    );
}

#[test]
fn each_header_keeps_its_own_secret_however_long_its_name() {
    let name = "X.".repeat(100);
    let stored = config(&format!(
        "outputs.o = {{ type = 'http', url = 'http://h', headers = {{ '{name}a' = '1', '{name}b' = '2' }} }}"
    ));
    assert_eq!(stored.diff(document(&stored.to_toml()), &Known), Ok(vec![]));
}

#[test]
fn a_deletion_looks_only_at_the_kinds_that_can_name_the_entry() {
    let users = |target| {
        Vec::from_iter(Kind::ALL.iter().copied().filter(|&kind| schema::refers_to(kind, target)))
    };
    assert_eq!(users(Kind::Credentials), [Kind::Agents, Kind::Sources, Kind::Outputs]);
    assert_eq!(users(Kind::Agents), [Kind::Monitors, Kind::TrapMonitors, Kind::Alarms]);
}
