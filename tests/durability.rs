//! What was acknowledged is on disk.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;

use trapline_snmp::PduType;

use crate::support::notifier::Notifier;
use crate::support::receiver::trap_number;
use crate::support::*;

#[track_caller]
pub fn inform(host: &Host, numbers: RangeInclusive<u64>) {
    let (notifier, mut waiting) = (Notifier::new(), BTreeSet::from_iter(numbers));
    waiting.iter().for_each(|&number| notifier.send(host, PduType::Inform, LINK_UP, number));
    let done = eventually(|| {
        notifier.acknowledged().iter().for_each(|number| _ = waiting.remove(number));
        waiting.is_empty().then_some(())
    });
    done.expect("they are not all acknowledged");
}

pub fn total(records: &[Value]) -> u64 {
    records.iter().map(|record| record["count"].as_u64().unwrap_or(1)).sum()
}

fn journal_is_empty(host: &Host) -> bool {
    fs::read_dir(host.data_dir().join("journal")).unwrap().next().is_none()
}

#[test]
fn informs_that_a_filter_has_folded_outlive_kill_9_once() {
    let mut host = Host::start("");
    let set = finish(&mut trapline(&["enable", "traps", "--print"])).success();
    host.apply(&set.replace("\"10s\"", "\"1h\""));
    inform(&host, 1..=150);
    assert_eq!(total(&host.records("traps-link-up")), 5);
    for _ in 0..2 {
        host.crash_and_restart();
        eventually(|| journal_is_empty(&host).then_some(())).unwrap();
        assert_eq!(total(&host.records("traps-link-up")), 150);
    }
}

#[test]
fn informs_that_are_in_a_count_do_not_come_again() {
    let folding = |per| {
        format!(
            "trap-monitors.all.filters = [{{ use = 'batching-limit', params = {{ max = 2, per = '{per}', mode = 'batch' }} }}]"
        )
    };
    let mut host = Host::start(&folding("200ms"));
    inform(&host, 1..=50);
    host.wait_until("all", |records| total(records) == 50);
    eventually(|| journal_is_empty(&host).then_some(())).unwrap();
    host.apply(&folding("1h"));
    inform(&host, 51..=60);
    host.stop();
    host.crash_and_restart();
    host.stop();
    assert_eq!(total(&host.records("all")), 60);
}

#[test]
fn after_a_crash_each_use_of_a_filter_gives_what_it_held_and_nothing_that_it_dropped() {
    let limit =
        |more| format!("{{ use = 'batching-limit', params = {{ max = 1, per = '1h'{more} }} }}");
    let (min, max) = (", mode = 'batch', aggregate = 'min'", ", mode = 'batch', aggregate = 'max'");
    let mut host = Host::start(&format!(
        "trap-monitors.folds.filters = [{}, {}]\ntrap-monitors.drops.filters = [{}]",
        limit(min),
        limit(max),
        limit("")
    ));
    inform(&host, 1..=10);
    host.crash_and_restart();
    eventually(|| journal_is_empty(&host).then_some(())).unwrap();
    assert_eq!(["folds", "drops"].map(|monitor| total(&host.records(monitor))), [20, 1]);
}

#[test]
fn a_file_that_is_moved_or_deleted_costs_no_inform() {
    let host = Host::start("trap-monitors.all = {}");
    let file = host.data_dir().join("output/records.jsonl");
    for round in 0..6 {
        let numbers = round * 20 + 1..=round * 20 + 20;
        inform(&host, numbers.clone());
        assert!(host.records("all").iter().filter_map(trap_number).eq(numbers));
        match round % 2 {
            0 => fs::remove_file(&file).unwrap(),
            _ => fs::rename(&file, file.with_extension("old")).unwrap(),
        }
    }
}

#[test]
fn other_columns_or_another_format_begin_another_file() {
    let output =
        |keys| format!("outputs.out = {{ type = 'file', path = 'out', alerts = false, {keys} }}\n");
    let mut host = Host::start("trap-monitors.all = {}");
    let formats = [
        "format = 'csv', params.columns = ['name', 'kind']",
        "format = 'csv', params.columns = ['name', 'kind'], keep = 9",
        "format = 'csv', params.columns = ['kind']",
        "format = 'influx'",
        "format = 'json'",
    ];
    for (keys, number) in formats.into_iter().zip(1..) {
        host.apply(&output(keys));
        host.crash_and_restart();
        inform(&host, number..=number);
    }
    let read = |name: &str| fs::read_to_string(host.data_dir().join("output").join(name)).unwrap();
    assert!(read("out.3").lines().eq(["name,kind", "linkUp,trap", "linkUp,trap"]));
    assert!(read("out.2").lines().eq(["kind", "trap"]));
    assert!(read("out.1").lines().map(|line| &line[..9]).eq(["snmp_trap"]));
    assert_eq!(parse_lines(&read("out")).len(), 1);
}

/// Only the system calls show what a power cut would leave.
#[test]
fn a_file_is_synced_after_an_ordinary_trap() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let host = Host::customized(|command| {
        let tracer = ["strace", "-D", "-f", "--seccomp-bpf", "-y", "-e", "trace=fdatasync", "-o"];
        run_under(command, &[&tracer[..], &[log.path().to_str().unwrap()]].concat());
    })
    .with("trap-monitors.all = {}");
    let syncs = || fs::read_to_string(&log).unwrap().matches("records.jsonl>").count();
    for count in 1..=2 {
        let before = syncs();
        host.client().trap(LINK_UP, &[]);
        host.wait_for("all", count);
        eventually(|| (syncs() > before).then_some(())).expect("it is never synced");
    }
}
