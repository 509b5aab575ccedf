//! What monitors of one agent read only once between them, and what one that does not match costs.

use trapline_snmp::WireValue::{self, Counter32, Counter64, Integer, TimeTicks};

use crate::device::{oid, text};
use crate::lab::{Lab, agents, brief};

const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
const IF: &str = "1.3.6.1.2.1.2.2.1";
const IFX: &str = "1.3.6.1.2.1.31.1.1.1";

fn switch(document: &str) -> Lab {
    let mut lab = Lab::new(&format!("{}schedules.tick.every = '1m'\n{document}", agents(1)));
    let device = lab.device(1).set(UPTIME, TimeTicks(900_000));
    for port in 1..=50 {
        for column in [3, 4, 5, 7, 8, 13, 14, 19, 20] {
            device.set(&format!("{IF}.{column}.{port}"), Integer(1));
        }
        for (column, value) in [
            (format!("{IF}.2"), text("GigabitEthernet1/0/1")),
            (format!("{IF}.6"), text("abcdef")),
            (format!("{IF}.10"), Counter32(2_000_000_000)),
            (format!("{IF}.16"), Counter32(2_000_000_000)),
            (format!("{IFX}.1"), text("Gi1/0/1")),
            (format!("{IFX}.6"), Counter64(900_000_000_000)),
            (format!("{IFX}.10"), Counter64(900_000_000_000)),
            (format!("{IFX}.15"), Integer(1000)),
            (format!("{IFX}.18"), text("desk 12")),
        ] {
            device.set(&format!("{column}.{port}"), value);
        }
    }
    lab
}

/// How many requests since the last call began a walk of this column, or asked for this variable.
fn asked(lab: &mut Lab, oids: &[&str]) -> Vec<usize> {
    let requests = std::mem::take(&mut lab.requests);
    let count =
        |oid: &&str| requests.iter().filter(|one| one.oids().iter().any(|own| own == oid)).count();
    oids.iter().map(count).collect()
}

#[test]
fn the_ready_sets_take_few_requests() {
    let sets =
        ["system", "traps", "interfaces", "host-resources", "ups"].map(crate::lab::ready_set);
    let mut lab = switch("");
    lab.apply(&sets.join("\n"));
    lab.run(0.5);
    let first = std::mem::take(&mut lab.requests).len();
    assert_eq!(
        ["interfaces-status", "interfaces-inventory"].map(|one| lab.agents_in(one).len()),
        [100, 250]
    );
    lab.run(119.5);
    lab.requests.clear();
    lab.agents_in("interfaces-traffic");
    lab.run(300.0);
    assert_eq!(lab.agents_in("interfaces-traffic").len(), 5 * 100);
    assert!(first <= 25 && lab.requests.len() <= 5 * 10, "{first} and {}", lab.requests.len());
}

#[test]
fn the_uptime_and_the_labels_are_read_once_whenever_their_monitors_are_due() {
    let mut lab = switch(
        "monitors.a = { walk = 'ifOperStatus', label-with = 'ifName', on = 'tick' }
        monitors.b = { walk = ['ifOperStatus', 'ifMtu'], label-with = ['ifName', 'ifAlias'], on = 'tick' }",
    );
    let (name, status) = (format!("{IFX}.1"), format!("{IF}.8"));
    lab.run(60.0);
    assert_eq!(asked(&mut lab, &[UPTIME, &name, &status]), [1, 1, 1]);
    lab.apply("monitors.c = { walk = 'ifType', label-with = 'ifName', on = 'start' }");
    lab.run(60.0);
    assert_eq!(asked(&mut lab, &[&name, &status]), [0, 1]);
    let labels = ["a", "b", "c"].map(|one| lab.records(one, |record| record.labels().count()));
    assert_eq!(labels, [vec![1; 100], vec![2; 200], vec![1; 50]]);
}

#[test]
fn a_column_that_the_agent_lacks_is_left_out_until_refresh_but_an_empty_table_is_not() {
    let mut lab = switch(
        "monitors.m = { walk = ['ifMtu', 'ifOutQLen', '1.3.9.1.2'], on = 'tick', refresh = '5m' }",
    );
    lab.device(1).otherwise = WireValue::NoSuchObject;
    lab.run(300.0);
    let columns = [&*format!("{IF}.21"), "1.3.9.1.2"];
    assert_eq!(asked(&mut lab, &columns), [1, 5 * 2]);
    lab.device(1).set(&format!("{IF}.21.1"), Integer(7));
    lab.run(60.0);
    assert!(lab.records("m", brief).contains(&"value Integer(7)".into()));
}

#[test]
fn a_column_that_hangs_the_agent_costs_another_monitor_nothing() {
    let mut lab = switch(
        "monitors.hanging = { walk = 'ifMtu', on = 'tick', timeout = '1s' }
        monitors.sound = { walk = 'ifOperStatus', label-with = 'ifName', on = 'tick', timeout = '1s' }",
    );
    lab.device(1).quirk =
        |exchange| exchange.silent = exchange.asked.contains(&oid(&format!("{IF}.4")));
    lab.run(200.0);
    let records = lab.records("sound", |record| (brief(record), record.labels().count()));
    assert!(
        records.len() >= 150 && records.iter().all(|one| *one == ("value Integer(1)".into(), 1))
    );
}

#[test]
fn a_short_walk_does_not_wait_for_a_long_one_and_each_row_of_that_has_its_label() {
    let mut lab = switch(
        "monitors.long = { walk = '1.3.9.1.2', label-with = '1.3.9.1.1', on = 'start' }
        monitors.short = { walk = 'ifOperStatus', on = 'start' }",
    );
    lab.device(1).column("1.3.9.1.1", 5000).column("1.3.9.1.2", 5000).latency = 100_000;
    lab.run(1.0);
    assert_eq!(["short", "long"].map(|one| lab.agents_in(one).len()), [50, 0]);
    lab.run(60.0);
    let is_own = lab.records("long", |record| {
        record.labels().any(|(_, label)| label == record.value().to_string())
    });
    assert_eq!(is_own, [true; 5000]);
}

#[test]
fn monitors_that_do_not_match_cost_no_request_and_no_poll() {
    let monitor = |number| {
        format!(
            "monitors.m{number} = {{ get = '1.3.1', on = ['start', 'tick'], match.sys-object-id = '1.3.9.{number}' }}\n"
        )
    };
    let costs = [1, 2000].map(|count| {
        let mut lab = switch(&String::from_iter((0..count).map(monitor)));
        lab.device(1).set("1.3.6.1.2.1.1.2.0", WireValue::Oid(&[0x2b, 9, 0, 4]));
        lab.run(180.0);
        let monitors = lab.shard.examine(lab.now, "a1").unwrap().monitors;
        assert_eq!((monitors.len(), monitors.iter().filter(|one| one.matches).count()), (count, 1));
        (lab.agents_in("m0").len(), lab.requests.len(), lab.shard.status().polls.started)
    });
    assert_eq!((costs[0].0, costs[0]), (4, costs[1]));
}

#[test]
fn a_device_that_comes_back_as_another_kind_is_not_read_as_the_old_one() {
    let mut lab = switch(
        "monitors.old = { get = '1.3.1', on = 'tick', match.sys-descr = 'old' }
        monitors.new = { get = '1.3.1', on = 'tick', match.sys-descr = 'new' }",
    );
    let mut counts = Vec::new();
    for (descr, uptime) in [("old", 900_000), ("new", 50), ("new", 6_050)] {
        lab.device(1).set("1.3.6.1.2.1.1.1.0", text(descr)).set(UPTIME, TimeTicks(uptime));
        lab.run(60.0);
        counts.push(["old", "new"].map(|one| lab.agents_in(one).len()));
    }
    assert_eq!(counts, [[1, 0], [0, 1], [0, 1]]);
}

#[test]
fn a_root_that_hangs_the_agent_leaves_only_its_own_monitor_undecided() {
    let mut lab = switch(
        "monitors.hanging = { get = '1.3.1', on = 'start', match.has = 'ifMtu', filters = 'reachable' }
        monitors.sound = { get = '1.3.1', on = 'start', match.has = 'ifName' }",
    );
    lab.device(1).quirk =
        |exchange| exchange.silent = exchange.asked.contains(&oid(&format!("{IF}.4")));
    lab.run(20.0);
    assert_eq!(lab.records("sound", brief), ["value Integer(1)"]);
    assert_eq!(lab.records("hanging", brief)[0], r#"unreachable Null reason=String("timeout")"#);
}

const TWO_WALKS: &str = "monitors.a = { walk = 'ifMtu', on = 'tick' }
    monitors.b = { walk = 'ifOperStatus', on = 'tick' }";

#[test]
fn a_shared_walk_that_falls_silent_keeps_the_rows_that_it_gave() {
    let mut lab = switch(&TWO_WALKS.replace("tick", "start"));
    lab.device(1).quirk = |exchange| exchange.silent = exchange.asked[0] != oid(&format!("{IF}.4"));
    lab.run(13.0);
    for monitor in ["a", "b"] {
        assert_eq!(
            lab.records(monitor, brief),
            [r#"value Integer(1) partial=String("timeout")"#; 12]
        );
    }
}

#[test]
fn a_device_that_ignores_a_shared_request_is_not_sent_one_in_every_round() {
    let mut lab = switch(TWO_WALKS);
    lab.device(1).quirk = |exchange| exchange.silent = exchange.asked.len() > 1;
    lab.run(310.0);
    assert!(lab.agents_in("b").len() >= 250);
    assert_eq!(lab.shard.status().polls.timeouts, 3);
}

#[test]
fn a_dead_device_with_two_addresses_is_backed_off_after_it_was_identified() {
    let mut lab =
        switch("monitors.m = { get = '1.3.1', on = 'tick', match.has = 'ifName', retries = 0 }");
    lab.apply("agents.a1 = { address = 'box.test:1', credential = 'lab' }");
    let addresses = [1, 2].map(|last| ([127, 0, 0, last], 0).into());
    lab.shard.handle_resolved(lab.now, "a1", "box.test", &addresses);
    lab.run(60.0);
    assert_eq!(lab.agents_in("m").len(), 1);
    lab.requests.clear();
    lab.device(1).silent = true;
    lab.run(600.0);
    assert!(lab.requests.len() <= 20, "{}", lab.requests.len());
}
