//! Labels, conditions and the lives of rows, and monitors that choose their devices.

use trapline_model::Value;
use trapline_model::batch::flag;
use trapline_snmp::WireValue::{self, Counter32, Integer, TimeTicks};
use trapline_snmp::{PduType, status};

use crate::device::{oid, text};
use crate::lab::{Lab, address, agents};

const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
const STATUS: &str = "1.3.6.1.2.1.2.2.1.8";
const NAME: &str = "1.3.6.1.2.1.31.1.1.1.1";
const COLD_START: &str = "1.3.6.1.6.3.1.1.5.1";

fn lab(count: u16, keys: &str) -> Lab {
    Lab::new(&format!(
        "{}schedules.tick.every = '10s'\nmonitors.m = {{ on = 'tick', {keys} }}",
        agents(count)
    ))
}

fn switch(keys: &str) -> Lab {
    let mut lab = lab(1, &format!("walk = 'ifOperStatus', {keys}"));
    lab.device(1).set(UPTIME, TimeTicks(900_000));
    for (index, name, status) in [(1, "lo\0", 1), (2, "eth", 2), (3, "eth", 1)] {
        lab.device(1)
            .set(&format!("{STATUS}.{index}"), Integer(status))
            .set(&format!("{NAME}.{index}"), text(name));
    }
    lab
}

/// The records of the next round.
fn round(lab: &mut Lab) -> Vec<String> {
    lab.run(10.0);
    lab.records("m", |record| {
        let labels: String =
            record.labels().map(|(key, value)| format!(" {key}={value}")).collect();
        let known = if record.flags() & flag::HAD_PREVIOUS == 0 { "" } else { " known" };
        let what = if record.name().is_empty() { record.oid() } else { record.index() };
        format!("{what} {}{labels}{known}", record.display()).replace("  ", " ").trim().to_owned()
    })
}

#[test]
fn rows_of_one_name_stay_apart_and_a_renamed_row_starts_afresh() {
    let mut lab = switch("label-with = 'ifName', filters = 'state-change'");
    assert_eq!(round(&mut lab), ["1 up ifName=lo", "2 down ifName=eth", "3 up ifName=eth"]);
    lab.device(1).set(&format!("{NAME}.3"), text("wan")).set(&format!("{STATUS}.2"), Integer(1));
    assert_eq!(round(&mut lab), ["2 up ifName=eth known"], "the names are cached");
    lab.device(1).set(UPTIME, TimeTicks(50));
    assert_eq!(round(&mut lab), ["3 up ifName=wan"], "until a reboot");
}

#[test]
fn labels_are_read_again_on_a_timer_and_for_a_new_row() {
    let mut lab = switch(
        "label-with = { oid = 'ifName', as = 'port' }, refresh = '1m', filters = 'state-change'",
    );
    round(&mut lab);
    lab.device(1).set(&format!("{NAME}.1"), text("loop"));
    lab.run(50.0);
    assert_eq!(round(&mut lab), ["1 up port=loop"]);
    lab.device(1).set(&format!("{STATUS}.9"), Integer(1)).set(&format!("{NAME}.9"), text("new"));
    assert_eq!([round(&mut lab), round(&mut lab)].concat().last().unwrap(), "9 up port=new");
}

#[test]
fn with_no_filter_a_new_row_has_the_labels_read_again_but_only_once() {
    let mut lab = switch("label-with = 'ifName'");
    round(&mut lab);
    lab.device(1).set(&format!("{STATUS}.8"), Integer(1));
    lab.device(1).set(&format!("{STATUS}.9"), Integer(1)).set(&format!("{NAME}.9"), text("new"));
    assert_eq!(round(&mut lab)[3..], ["8 up", "9 up"]);
    assert_eq!(round(&mut lab)[3..], ["8 up", "9 up ifName=new"]);
    lab.device(1).set(&format!("{NAME}.9"), text("renamed"));
    lab.run(30.0);
    assert_eq!(round(&mut lab).last().unwrap(), "9 up ifName=new", "row 8 is no news any more");
}

#[test]
fn a_rows_labels_lie_over_its_agents() {
    let mut lab = switch("label-with = { oid = 'ifName', as = 'm' }, index-labels = ['b']");
    lab.apply(&agents(1).replace(" }", ", labels = { a = 'A', m = 'M', z = 'Z' } }"));
    assert_eq!(round(&mut lab)[0], "1 up a=A b=1 m=lo z=Z");
}

#[test]
fn each_value_has_its_own_labels_in_a_walk_of_several_batches_and_after_they_change() {
    let mut lab = lab(2, "walk = ['ifMtu', 'ifSpeed'], index-labels = ['port']");
    for device in [1, 2] {
        lab.device(device).column("1.3.6.1.2.1.2.2.1.4", 3000).column("1.3.6.1.2.1.2.2.1.5", 3000);
    }
    for site in ["old", "new"] {
        lab.apply(&agents(2).replace(" }", &format!(", labels.site = '{site}' }}")));
        lab.run(20.0);
        let mut agents = lab.records("m", |record| {
            let labels: Vec<_> = record.labels().collect();
            assert_eq!(labels, [("port", record.index()), ("site", site)]);
            assert_eq!(record.value(), Value::Integer(record.index().parse().unwrap()));
            record.agent().to_owned()
        });
        agents.sort();
        assert_eq!(agents, [["a1"; 12_000], ["a2"; 12_000]].concat());
    }
}

#[test]
fn a_row_that_vanishes_loses_its_state() {
    let mut lab = switch("filters = 'state-change'");
    round(&mut lab);
    lab.device(1).unset(&format!("{STATUS}.2"));
    assert!(round(&mut lab).is_empty());
    lab.device(1).set(&format!("{STATUS}.2"), Integer(2));
    assert_eq!(round(&mut lab), ["2 down"]);
}

#[test]
fn silence_retires_no_row() {
    let mut lab = switch("filters = 'state-change', timeout = '100ms'");
    round(&mut lab);
    lab.device(1).silent = true;
    lab.run(100.0);
    lab.device(1).silent = false;
    lab.run(100.0);
    assert_eq!((round(&mut lab), lab.shard.status().agents.up), (vec![], 1));
}

#[test]
fn conditions_follow_the_live_values_by_word_or_number() {
    let mut lab = switch("where = { ifOperStatus = 'UP', ifName = { not = 'l*' } }");
    assert_eq!(round(&mut lab), ["3 up"]);
    lab.device(1).set(&format!("{STATUS}.2"), Integer(1));
    lab.apply("monitors.m = { on = 'tick', walk = 'ifOperStatus', where = { ifOperStatus = 1, ifName = 'eth' } }");
    assert_eq!(round(&mut lab), ["2 up", "3 up"]);
}

#[test]
fn a_label_is_reached_through_a_second_index() {
    let mut lab =
        lab(1, "walk = '1.3.9.5.1.3', label-with = { oid = 'ifName', via = '1.3.9.4.1.2' }");
    lab.device(1)
        .set("1.3.9.5.1.3.7", Integer(5))
        .set("1.3.9.4.1.2.7", Integer(10107))
        .set(&format!("{NAME}.10107"), text("Gi0/7"));
    assert_eq!(round(&mut lab), ["1.3.9.5.1.3.7 ifName=Gi0/7"]);
}

#[test]
fn a_moving_time_mark_is_no_part_of_a_rows_identity() {
    let mut lab = lab(
        1,
        "walk = '1.3.9.1.1.9', label-with = { oid = '1.3.9.2.1.4', as = 'peer' }, ignore-index = 1, filters = 'state-change'",
    );
    lab.device(1)
        .set("1.3.9.1.1.9.15315603.414.20", Integer(1))
        .set("1.3.9.2.1.4.0.414.20", text("core"));
    assert_eq!(round(&mut lab), ["1.3.9.1.1.9.15315603.414.20 peer=core"]);
    lab.device(1)
        .unset("1.3.9.1.1.9.15315603.414.20")
        .set("1.3.9.1.1.9.15318000.414.20", Integer(1));
    assert!(round(&mut lab).is_empty());
}

#[test]
fn an_index_is_read_with_or_without_the_length_of_its_address() {
    let mut lab = lab(1, "walk = '1.3.9.1', index-labels = ['_', 'peer:ip']");
    for index in ["1.192.0.2.1", "1.4.192.0.2.2", "7"] {
        lab.device(1).set(&format!("1.3.9.1.{index}"), Integer(6));
    }
    assert_eq!(
        round(&mut lab),
        ["1.3.9.1.1.4.192.0.2.2 peer=192.0.2.2", "1.3.9.1.1.192.0.2.1 peer=192.0.2.1", "1.3.9.1.7"]
    );
}

#[test]
fn a_monitor_finds_its_devices_and_looks_again_after_a_reboot() {
    const ACME: WireValue<'static> = WireValue::Oid(&[0x2b, 6, 1, 4, 1, 9, 1]);
    for matching in [
        "sys-object-id = '1.3.6.1.4.1.9'",
        "sys-descr = '(?i)^acme'",
        "has = '1.3.9'",
        "has = '1.3.9.1.0'",
    ] {
        let mut lab = lab(2, &format!("get = 'sysName', match = {{ {matching} }}"));
        let boot_as_acme = |lab: &mut Lab, number| {
            lab.device(number)
                .set("1.3.6.1.2.1.1.2.0", ACME)
                .set("1.3.6.1.2.1.1.1.0", text("Acme OS"))
                .set("1.3.9.1.0", Integer(1))
                .set("1.3.6.1.2.1.1.5.0", text("box"));
        };
        boot_as_acme(&mut lab, 1);
        lab.device(2).otherwise = WireValue::NoSuchObject;
        lab.run(10.0);
        assert_eq!(lab.agents_in("m"), ["a1"], "{matching}");
        boot_as_acme(&mut lab, 2);
        lab.run(10.0);
        assert_eq!(lab.agents_in("m"), ["a1"], "{matching}");
        lab.trap(address(2), COLD_START);
        lab.run(1.0);
        assert!(lab.agents_in("m").contains(&"a2".into()), "{matching}");
    }
}

#[test]
fn labels_whose_walk_was_cut_are_read_again_with_the_next_poll() {
    let mut lab = switch("label-with = 'ifName'");
    lab.device(1).quirk = |exchange| {
        if exchange.asked[0].starts_with(&oid(NAME)) {
            exchange.fail(status::GEN_ERR, 1);
        }
    };
    assert_eq!(round(&mut lab)[0], "1 up");
    lab.device(1).quirk = |_| {};
    assert_eq!(round(&mut lab)[0], "1 up ifName=lo");
}

#[test]
fn a_cut_walk_neither_leaves_a_device_out_nor_takes_it_in() {
    for has in ["ifOperStatus", "1.3.9"] {
        let mut lab = switch(&format!("match.has = '{has}'"));
        lab.device(1).set("1.3.9.1", Integer(1)).otherwise = WireValue::NoSuchObject;
        lab.device(1).quirk = |exchange| {
            if exchange.kind != PduType::Get {
                exchange.fail(status::GEN_ERR, 1);
            }
        };
        assert!(round(&mut lab).is_empty());
        assert_eq!(lab.shard.status().polls.failed.get("agent-error"), 1, "{has}");
        lab.device(1).quirk = |_| {};
        assert_eq!(round(&mut lab).len(), 3, "{has}");
    }
}

#[test]
fn a_rate_crosses_a_wrap_of_the_counter_or_the_uptime_but_not_a_reboot() {
    let mut lab = lab(1, "get = '1.3.9.0', filters = 'rate'");
    let mut rates = Vec::new();
    for (uptime, count) in [
        (4_294_966_000, 4_294_966_296),
        (4_294_967_000, 4_294_967_196),
        (704, 800),
        (20, 30),
        (1020, 930),
    ] {
        lab.device(1).set(UPTIME, TimeTicks(uptime)).set("1.3.9.0", Counter32(count));
        lab.run(10.0);
        rates.push(lab.records("m", |record| format!("{:.0?}", record.value())).concat());
    }
    assert_eq!(rates, ["", "Float(90)", "Float(90)", "", "Float(90)"]);
}
