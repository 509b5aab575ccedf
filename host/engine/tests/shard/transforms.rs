//! Modules in series, before the filters.

use std::sync::Arc;

use trapline_model::Feed;
use trapline_model::batch::Record;
use trapline_sandbox::Module;
use trapline_snmp::WireValue::{Counter64, Gauge32, Integer, TimeTicks};

use crate::consumer::Consumer;
use crate::device::text;
use crate::lab::{Lab, agents, brief, load};

const OCTETS: &str = "1.3.6.1.2.1.31.1.1.1.6";
const SPEED: &str = "1.3.6.1.2.1.31.1.1.1.15";

const LOAD: &str = "[schedules.ten]\nevery = '10s'
    [monitors.load]
    walk = ['ifHCInOctets', 'ifHighSpeed']
    label-with = 'ifName'
    on = 'ten'
    transforms = [
        { use = 'rate', params = { only = ['ifHCInOctets'] } },
        { use = 'formula', params = { name = 'percent', value = 'ifHCInOctets_rate * 8 / (ifHighSpeed * 1e6) * 100', unit = '%' } },
    ]
    ";

fn shown(record: Record<'_>) -> String {
    let labels = String::from_iter(record.labels().map(|(_, value)| format!(" {value}")));
    let value = record.value().as_f64().map_or(String::new(), |number| format!("{number:.0}"));
    format!("{}[{}] {value}{labels}", record.name(), record.index())
}

/// Three ports of 10 Mbit/s, at 90% and 10%, and one whose speed is 0.
fn run_ports(lab: &mut Lab, polls: std::ops::Range<u64>) {
    for poll in polls {
        let device = lab.device(1).set("1.3.6.1.2.1.1.3.0", TimeTicks(1_000_000 + poll * 1000));
        for (port, name, speed, step) in
            [(1, "e1", 10, 11_250_000), (2, "e2", 10, 1_250_000), (3, "e3", 0, 7)]
        {
            device.set(&format!("{OCTETS}.{port}"), Counter64((1 << 40) + poll * step));
            device.set(&format!("{SPEED}.{port}"), Gauge32(speed));
            device.set(&format!("1.3.6.1.2.1.31.1.1.1.1.{port}"), text(name));
        }
        lab.run(10.0);
    }
}

#[test]
fn the_rate_as_a_share_of_the_speed_when_above_80_percent() {
    let mut lab = Lab::new(&(agents(1) + LOAD + "filters = { use = 'band', params.max = 80 }"));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    run_ports(&mut lab, 0..3);
    let seen = lab.records("load", |record| {
        (shown(record), record.oid().to_owned(), record.field("unit").is_some())
    });
    assert_eq!(seen, vec![("percent[1] 90 e1".to_owned(), String::new(), true); 2]);
    let names = consumer
        .take(&lab)
        .live("")
        .into_iter()
        .map(|series| series.split('{').next().unwrap().to_owned());
    let count = |name: &str| names.clone().filter(|own| own == name).count();
    assert_eq!(
        ["ifHCInOctets", "ifHCInOctets_rate", "ifHighSpeed", "percent"].map(count),
        [3, 3, 3, 2]
    );
    assert!(consumer.live("percent")[0].starts_with("percent{a1,load,1,ifIndex=1,ifName=e1} "));
}

#[test]
fn each_result_has_a_series_of_its_own_which_ends_with_its_row() {
    let kept = LOAD.replace("unit = '%'", "keep = true");
    let mut lab =
        Lab::new(&(agents(1) + &kept + "filters = { use = 'deadband', params.absolute = 10000 }"));
    run_ports(&mut lab, 0..4);
    let mut seen = lab.records("load", shown);
    seen.retain(|record| record.contains("[2]"));
    assert_eq!(seen.len(), 3, "{seen:?}");
    assert!(
        seen.contains(&"percent[2] 10 e2".into()) && seen.contains(&"ifHighSpeed[2] 10 e2".into())
    );

    lab.device(1).unset(&format!("{OCTETS}.2")).unset(&format!("{SPEED}.2"));
    lab.run(10.0);
    lab.records("load", shown);
    run_ports(&mut lab, 5..8);
    assert_eq!(
        lab.records("load", shown).iter().filter(|record| record.contains("[2]")).count(),
        3
    );
}

#[test]
fn a_formula_sees_a_whole_poll_however_its_replies_come() {
    let monitor = "[monitors.m]\nget = '1.3.8.0'\nwalk = ['1.3.9.1', '1.3.9.2']\non = 'start'
        read = { '1.3.8'.name = '_block', '1.3.9.1'.name = '_used', '1.3.9.2'.name = 'size' }
        transforms = { use = 'formula', params = { name = 'free', value = '(size * 2 - _used) * _block', keep = true } }";
    let mut lab = Lab::new(&(agents(3) + monitor));
    for number in 1..=3 {
        let device = lab.device(number).column("1.3.9.1", 3000).column("1.3.9.2", 3000);
        device.set("1.3.8.0", Integer(number.into())).latency = 7_000 * i64::from(number);
    }
    lab.run(30.0);
    let seen = lab.records("m", |record| {
        let (number, row): (f64, f64) =
            (record.agent()[1..].parse().unwrap(), record.index().parse().unwrap());
        let expected = if record.name() == "free" { row * number } else { row };
        (record.name().to_owned(), record.value().as_f64() == Some(expected))
    });
    let count = |name: &str| seen.iter().filter(|(own, is_right)| own == name && *is_right).count();
    assert_eq!((count("free"), count("size"), seen.len()), (9000, 9000, 18_000));
}

#[test]
fn a_tables_row_0_does_not_stand_in_for_a_missing_input() {
    let monitor = "[monitors.m]\nwalk = '1.3.9'\non = 'start'
        read = { '1.3.9.1'.name = 'a', '1.3.9.2'.name = 'b' }
        filters = { use = 'formula', params = { name = 'sum', value = 'a + b' } }";
    let mut lab = Lab::new(&(agents(1) + monitor));
    lab.device(1)
        .set("1.3.9.1.0", Integer(1))
        .set("1.3.9.1.1", Integer(2))
        .set("1.3.9.2.0", Integer(10));
    lab.run(1.0);
    assert_eq!(lab.records("m", shown), ["sum[0] 11"]);
}

#[test]
fn failures_go_past_the_transforms() {
    let filter = "filters = { use = 'reachable', params = { on-change = true, recovery = true } }";
    let mut lab = Lab::new(&(agents(1) + LOAD + filter));
    lab.device(1).silent = true;
    lab.run(30.0);
    lab.device(1).silent = false;
    run_ports(&mut lab, 0..8);
    let seen = lab.records("load", brief);
    assert!(
        seen.len() == 2 && seen[0].starts_with("unreachable") && seen[1].contains("recovered"),
        "{seen:?}"
    );
}

#[test]
fn the_rows_of_a_transform_that_fails_are_dropped_and_counted() {
    let mut lab = Lab::new(&(agents(1) + LOAD));
    let broken: Arc<Module> = load("formula");
    while broken.health().admits(lab.now.steady) {
        broken.health().strike(lab.now.steady);
    }
    lab.replan(|plan| _ = plan.modules.insert("formula".into(), broken));
    run_ports(&mut lab, 0..1);
    assert_eq!(lab.records("load", shown), [] as [&str; 0]);
    let ledger = lab.shard.status().ledger;
    let stage =
        ledger.iter().find(|stage| (stage.stage, &*stage.name) == ("transform", "load/formula"));
    assert_eq!(stage.unwrap().dropped.get("transform-failed"), 3);
}

#[test]
fn a_result_stays_one_series_whichever_input_it_comes_from_and_follows_an_edit_at_once() {
    let monitor = |value: &str| {
        format!(
            "schedules.hour.every = '1h'\n[monitors.m]\nwalk = '1.3.9'\non = ['start', 'hour']
            read = {{ '1.3.9.1'.name = '_a', '1.3.9.2'.name = '_b' }}
            transforms = {{ use = 'formula', params = {{ name = 'x', value = '{value}' }} }}"
        )
    };
    let mut lab = Lab::new(&(agents(1) + &monitor("or(_a, _b)")));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 7200);
    lab.device(1).set("1.3.9.1.5", Integer(1)).set("1.3.9.2.5", Integer(2));
    lab.run(1.0);
    lab.device(1).unset("1.3.9.1.5");
    lab.run(3600.0);
    let values = Vec::from_iter(
        consumer.take(&lab).series["x{a1,m,5}"].iter().map(|(_, value)| value.as_deref()),
    );
    assert_eq!(values, [Some("1"), Some("2")]);
    lab.apply(&monitor("_b * 2"));
    lab.run(1.0);
    assert_eq!(consumer.take(&lab).live("x"), ["x{a1,m,5} 4"]);
}

#[test]
fn a_condition_on_the_rows_leaves_a_formula_its_scalars() {
    let monitor =
        "[monitors.m]\nget = '1.3.8.0'\nwalk = '1.3.9.1'\nwhere = { '1.3.9.1' = '2' }\non = 'start'
        read = { '1.3.8'.name = '_block', '1.3.9.1'.name = '_used' }
        transforms = { use = 'formula', params = { name = 'bytes', value = '_used * _block' } }";
    let mut lab = Lab::new(&(agents(1) + monitor));
    lab.device(1).column("1.3.9.1", 3).set("1.3.8.0", Integer(512));
    lab.run(1.0);
    assert_eq!(lab.records("m", shown), ["bytes[2] 1024"]);
}
