//! `standard` on the recordings of real devices, which are kept outside the repository.
//!
//! What each must give is in `fixtures/profiles/`, with the raw values that it comes from.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::corpus::corpus;
use crate::support::consumers::Server;

/// By name. Empty without the corpus.
fn recordings() -> BTreeMap<String, PathBuf> {
    let named = |(dir, files): (PathBuf, Vec<String>)| {
        files.into_iter().map(move |file| (file.split('.').next().unwrap().into(), dir.join(file)))
    };
    ["walks", "devices"].into_iter().filter_map(corpus).flat_map(named).collect()
}

fn expected(name: &str) -> Value {
    let path = repository().join(format!("tests/fixtures/profiles/{name}.toml"));
    toml::from_str(&std::fs::read_to_string(&path).expect(name)).unwrap()
}

fn is_close(found: &Value, expected: &Value) -> bool {
    let both = found.as_f64().zip(expected.as_f64());
    both.is_some_and(|(found, expected)| (found - expected).abs() <= 0.005 + expected.abs() * 1e-12)
}

fn differences(records: &[Value], expected: &Value) -> Vec<String> {
    let named = |name: Value| records.iter().filter(move |record| record["name"] == name);
    let mut faults = Vec::new();
    let profiles = Vec::from_iter(named(json!("device_info")).map(|it| &it["labels"]["profile"]));
    if profiles != [&expected["profile"]] {
        faults.push(format!(
            "device_info has the profiles {profiles:?}, not {}",
            expected["profile"]
        ));
    }
    for wanted in expected["expect"].as_array().unwrap() {
        let labels = || wanted["labels"].as_object().into_iter().flatten();
        let fits = |record: &&Value| labels().all(|(key, value)| record["labels"][key] == *value);
        let found =
            Vec::from_iter(named(wanted["name"].clone()).filter(fits).map(|it| &it["value"]));
        if !found.iter().any(|value| is_close(value, &wanted["value"])) {
            faults.push(format!("{} instead of {wanted}", json!(found)));
        }
    }
    let counts = expected["count"].as_object().into_iter().flatten();
    for (name, count) in counts.filter(|(name, count)| **count != named(json!(name)).count()) {
        faults.push(format!("{} series of {name}, not {count}", named(json!(name)).count()));
    }
    faults
}

fn impossibilities(records: &[Value]) -> Vec<String> {
    let series =
        |record: &Value, name: &str| format!("{name} {} {}", record["index"], record["labels"]);
    let (mut values, mut faults) = (BTreeMap::new(), Vec::new());
    for record in records {
        let (name, value) = (record["name"].as_str().unwrap(), record["value"].as_f64());
        let range = match name.rsplit('_').next().unwrap() {
            _ if !name.starts_with("device_") => 1.0..=0.0,
            "percent" => 0.0..=100.0,
            "celsius" => -40.0..=125.0,
            "ok" | "up" | "battery" => 0.0..=1.0,
            "info" => 1.0..=1.0,
            "dbm" => -50.0..=30.0,
            "volts" | "amperes" => -1e4..=1e4,
            _ => 0.0..=1e18,
        };
        let is_new = values.insert(series(record, name), value).is_none();
        if !is_new || !value.is_some_and(|value| range.contains(&value)) {
            faults.push(format!("impossible, or there twice: {record}"));
        }
    }
    for record in records {
        let Some(what) = record["name"].as_str().unwrap().strip_suffix("_used_bytes") else {
            continue;
        };
        let total = values.get(&series(record, &format!("{what}_total_bytes")));
        if total.is_some_and(|total| *total < record["value"].as_f64()) {
            faults.push(format!("above its total: {record}"));
        }
    }
    faults
}

#[test]
fn each_recording_gives_what_it_holds_and_nothing_impossible() {
    let mut faults = Vec::new();
    for (name, path) in recordings() {
        let records = records_of(&path, &[]);
        let all = [differences(&records, &expected(&name)), impossibilities(&records)].concat();
        faults.extend(all.iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn one_query_ranks_the_processors_of_five_vendors() {
    let all = recordings();
    if all.is_empty() {
        return;
    }
    let names = [
        "cisco-c3750",
        "huawei-s5720",
        "hpe-procurve-516733-b21",
        "brocade-icx6430-24",
        "mikrotik-chr",
    ];
    let (_simulator, agents) = simulate(&names.map(|name| (name, all[name].clone())));
    let prometheus = Server::prometheus();
    let host = Host::start(&format!("{agents}{}", prometheus.output()));
    host.cli(&["enable", "devices"]).success();

    let ranked = |query: &str| {
        let item = |it: &Value| {
            let value = it["value"][1].as_str().unwrap().parse::<f64>().unwrap();
            (it["metric"]["instance"].as_str().unwrap().to_owned(), value)
        };
        Vec::from_iter(prometheus.query(query).iter().map(item))
    };
    let top = eventually(|| {
        let top = ranked("topk(5, device_cpu_usage_percent)");
        (BTreeSet::from_iter(top.iter().map(|it| &it.0)).len() == 5).then_some(top)
    });
    let top = top.unwrap_or_else(|| panic!("{:?}", ranked("device_cpu_usage_percent")));
    assert!(top.is_sorted_by(|a, b| a.1 >= b.1) && top[0].1 > top[4].1, "{top:?}");
    for (name, value) in top {
        let expected = expected(&name);
        let mut all = expected["expect"].as_array().unwrap().iter();
        let is_it = |it: &Value| {
            it["name"] == "device_cpu_usage_percent" && is_close(&json!(value), &it["value"])
        };
        assert!(all.any(is_it), "{name} has {value}");
    }
    let vendors = eventually(|| {
        Some(prometheus.query("count by (vendor) (device_info)")).filter(|it| it.len() == 5)
    });
    assert!(vendors.is_some());
    let durations =
        eventually(|| Some(ranked("snmp_poll_duration_seconds")).filter(|it| it.len() == 5));
    assert!(durations.is_some());
    let output = host.wait_for_output("out", |_| true);
    assert_eq!(output["dropped"], json!([]), "{output}");
}
