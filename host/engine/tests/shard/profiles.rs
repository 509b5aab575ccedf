//! Monitors with `profiles`.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_model::time::SECOND;
use trapline_profile::Library;
use trapline_snmp::WireValue::{Integer, TimeTicks};
use trapline_snmp::{WireValue, status};

use crate::device::{Device, oid, text};
use crate::lab::*;

const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
const OBJECT_ID: &str = "1.3.6.1.2.1.1.2.0";

const BASE: &str = "match = 'any'
    [sections.cpu-standard]
    topic = 'cpu'
    read.'1.3.8.1.1.2' = { name = 'cpu' }
    [sections.battery]
    read.'1.3.8.2.0' = { name = 'charge' }";
const ACME: &str = "match = { sys-object-id = '1.3.9' }
    extends = 'base'
    [sections.cpu]
    topic = 'cpu'
    read.'1.3.9.1.0' = { name = 'cpu', scale = 0.5 }
    read.'1.3.9.2.0' = { name = 'heat', missing = 65535 }
    [sections.memory]
    read.'1.3.9.3.1.1' = { name = '_used' }
    read.'1.3.9.3.1.2' = { name = '_total' }
    transforms = [{ use = 'formula', params = { name = 'share', value = '_used / _total' } }]";

fn set_library(lab: &mut Lab, files: &[(&str, &str)]) {
    let files = Vec::from_iter(files.iter().map(|&(name, text)| (name, text.as_bytes())));
    let (library, _) = Library::take("mine", &files, &|_| Vec::new());
    assert_eq!(library.skipped, []);
    lab.replan(|plan| {
        plan.libraries.added.insert("mine".into(), Arc::new(library));
        plan.modules.insert("formula".into(), builtin("formula"));
    });
}

fn product(dotted: &str) -> WireValue<'static> {
    WireValue::Oid(Box::leak(oid(dotted).ber().into()))
}

fn acme(device: &mut Device) -> &mut Device {
    device.otherwise = WireValue::NoSuchObject;
    device.set(UPTIME, TimeTicks(900_000)).set(OBJECT_ID, product("1.3.9.7"));
    device.set("1.3.6.1.2.1.1.1.0", text("Acme")).set("1.3.9.1.0", Integer(30));
    device.set("1.3.9.3.1.1.1", Integer(1)).set("1.3.9.3.1.2.1", Integer(4));
    device.column("1.3.8.1.1.2", 1)
}

fn lab(count: u16, more: &str) -> Lab {
    let mut lab = Lab::new(&format!(
        "{}schedules.minute = {{ every = '1m' }}
        monitors.m = {{ profiles = ['mine'], on = ['start', 'minute'], {more} }}",
        agents(count)
    ));
    set_library(&mut lab, &[("base.toml", BASE), ("acme.toml", ACME)]);
    acme(lab.device(1));
    lab
}

/// Each once.
fn values(lab: &mut Lab) -> Vec<String> {
    let all = lab.records("m", |it| format!("{} {}={}", it.agent(), it.name(), it.value()));
    BTreeSet::from_iter(all).into_iter().collect()
}

fn profile_of(lab: &mut Lab, agent: &str) -> String {
    let monitors = lab.shard.examine(lab.now, agent).unwrap().monitors;
    let [monitor] = &monitors[..] else { panic!("there are {} monitors", monitors.len()) };
    let [profile] = &monitor.profiles[..] else { panic!("{:?}", monitor.profiles) };
    format!("{} ({}): {}", profile.name, profile.reason, profile.sections.join(" "))
}

#[test]
fn each_device_gets_its_own_profile_and_is_asked_only_for_what_it_has() {
    let mut lab = lab(2, "timeout = '1s'");
    acme(lab.device(2)).set(OBJECT_ID, product("1.3.7"));
    lab.run(5.0);
    assert_eq!(values(&mut lab), ["a1 cpu=15", "a1 share=0.25", "a2 cpu=1"]);
    assert_eq!(profile_of(&mut lab, "a1"), "mine/acme (sysObjectID begins with 1.3.9): cpu memory");
    let fallback = "mine/base (no other profile is for the sysObjectID 1.3.7): cpu-standard";
    assert_eq!(profile_of(&mut lab, "a2"), fallback);

    lab.requests.clear();
    lab.run(480.0);
    let of_first = || lab.requests.iter().filter(|request| request.device == 1);
    let asked = BTreeSet::from_iter(of_first().flat_map(Request::oids));
    assert_eq!(Vec::from_iter(asked), [UPTIME, "1.3.9.1.0", "1.3.9.3.1.1", "1.3.9.3.1.2"]);
    assert_eq!(of_first().count(), 8 * 3);
    assert_eq!(lab.shard.status().polls.failed.iter().count(), 0);
    assert!(lab.sink.alerts.lock().unwrap().is_empty());
}

#[test]
fn what_a_device_gains_is_found_at_the_refresh_and_a_reboot_may_bring_another_profile() {
    let mut lab = lab(1, "timeout = '1s'");
    lab.run(5.0);
    lab.device(1).set("1.3.9.2.0", Integer(40)).set("1.3.8.2.0", Integer(99));
    lab.run(400.0);
    assert_eq!(values(&mut lab), ["a1 cpu=15", "a1 share=0.25"]);
    lab.run(400.0);
    assert_eq!(values(&mut lab), ["a1 charge=99", "a1 cpu=15", "a1 heat=40", "a1 share=0.25"]);

    lab.device(1).set("1.3.9.2.0", Integer(65535));
    lab.run(60.0);
    assert_eq!(values(&mut lab), ["a1 charge=99", "a1 cpu=15", "a1 share=0.25"], "no null");

    lab.device(1).set(UPTIME, TimeTicks(5)).set(OBJECT_ID, product("1.3.7"));
    lab.run(60.0);
    assert_eq!(values(&mut lab), ["a1 charge=99", "a1 cpu=1"]);
}

#[test]
fn filters_hear_of_a_silence_once_and_the_ledger_has_each_stage_once() {
    let mut lab =
        lab(2, "filters = [{ use = 'reachable', params = { on-change = true, recovery = true } }]");
    lab.device(2).silent = true;
    let news =
        |lab: &mut Lab| lab.records("m", |it| format!("{} {}", it.agent(), it.kind().name()));
    lab.run(70.0);
    assert_eq!(news(&mut lab), ["a2 unreachable"]);
    lab.device(1).silent = true;
    lab.run(900.0);
    assert_eq!(news(&mut lab), ["a1 unreachable"]);
    lab.device(1).silent = false;
    lab.run(180.0);
    assert_eq!(news(&mut lab).len(), 1);
    assert!(profile_of(&mut lab, "a1").ends_with(": cpu memory"));

    let counts = |lab: &Lab| {
        let stages = lab.shard.status().ledger.into_iter().filter(|it| !it.name.is_empty());
        Vec::from_iter(stages.map(|it| (it.name, it.came_in)))
    };
    let before = BTreeSet::from_iter(counts(&lab));
    assert_eq!(Vec::from_iter(before.iter().map(|it| &*it.0)), ["m/formula", "m/reachable"]);
    lab.change(trapline_config::Document::delete(trapline_config::Kind::Agents, "a1"));
    assert_eq!(BTreeSet::from_iter(counts(&lab)), before, "counters never fall");
}

#[test]
fn an_oid_that_hangs_or_upsets_the_device_costs_only_its_section() {
    let mut lab = lab(2, "timeout = '1s'");
    lab.device(1).quirk = |it| it.silent = it.asked.contains(&oid("1.3.9.3.1.1"));
    acme(lab.device(2)).quirk = |it| {
        if let Some(at) = it.asked.iter().position(|asked| *asked == oid("1.3.8.1.1.2")) {
            it.fail(status::GEN_ERR, at + 1);
        }
    };
    lab.run(120.0);
    assert_eq!(values(&mut lab), ["a1 cpu=15", "a2 cpu=15", "a2 share=0.25"]);
    assert!(lab.shard.examine(lab.now, "a2").unwrap().vitals.failure.is_none());
}

#[test]
fn a_probe_that_is_lost_at_a_refresh_changes_nothing() {
    let mut lab = lab(1, "timeout = '1s'");
    lab.run(5.0);
    lab.device(1).quirk = |it| it.silent = it.kind == trapline_snmp::PduType::GetNext;
    lab.run(800.0);
    values(&mut lab);
    lab.run(60.0);
    assert_eq!(values(&mut lab), ["a1 cpu=15", "a1 share=0.25"]);
}

#[test]
fn a_changed_library_takes_effect_and_an_unchanged_section_keeps_its_filter_state() {
    let mut lab = lab(1, "filters = ['state-change']");
    lab.run(5.0);
    assert_eq!(values(&mut lab).len(), 2);
    set_library(&mut lab, &[("base.toml", BASE), ("acme.toml", &ACME.replace("0.5", "2"))]);
    lab.run(5.0);
    assert_eq!(values(&mut lab), ["a1 cpu=60"]);

    lab.apply("monitors.m = { get = ['1.3.9.1.0'], on = ['start'] }");
    let since = lab.now.steady - EPOCH + SECOND;
    lab.run(200.0);
    assert_eq!(values(&mut lab), ["a1 =30"]);
    assert!(lab.times(1).iter().all(|&time| time < since));
}

#[test]
fn a_named_profile_serves_every_device_and_a_match_may_ask_what_one_has() {
    let mut lab = lab(2, "timeout = '1s'");
    acme(lab.device(2)).set("1.3.7.1.0", Integer(3));
    let nas = "match = { sys-object-id = '1.3.9', has = '1.3.7' }
        sections.disks.read.'1.3.7.1.0' = { name = 'disks' }";
    let extra = "sections.s.read.'1.3.9.1.0' = { name = 'raw' }";
    lab.apply("monitors.m = { profiles = ['mine', 'mine/extra'], on = ['start'] }");
    set_library(
        &mut lab,
        &[("base.toml", BASE), ("acme.toml", ACME), ("nas.toml", nas), ("extra.toml", extra)],
    );
    lab.run(5.0);
    assert_eq!(
        values(&mut lab),
        ["a1 cpu=15", "a1 raw=30", "a1 share=0.25", "a2 disks=3", "a2 raw=30"]
    );
}
