//! Names, units and other numbers for what a device sends.

use trapline_model::batch::{Record, flag};
use trapline_snmp::WireValue::{Counter32, Integer};

use crate::device::text;
use crate::lab::{Lab, agents};

const E: &str = "1.3.6.1.4.1.32473";

fn shown(record: Record<'_>) -> String {
    let unit = record.field("unit").map(|unit| format!(" {unit}")).unwrap_or_default();
    let (name, index, display) = (record.name(), record.index(), record.display());
    format!("{name}[{index}] {:?}{unit} {display}", record.value()).trim().into()
}

fn walked(rules: &str, values: &[(&str, trapline_snmp::WireValue<'static>)]) -> Lab {
    let rules = rules.replace("E.", &format!("{E}."));
    let mut lab =
        Lab::new(&format!("{}[monitors.m]\nwalk = '{E}'\non = 'start'\n{rules}", agents(1)));
    for (oid, value) in values {
        lab.device(1).set(&format!("{E}.{oid}"), *value);
    }
    lab.run(1.0);
    lab
}

#[test]
fn a_rule_names_scales_and_gives_a_unit_with_no_mib() {
    let rules = "read.'E.1' = { name = 'inlet_celsius', scale = 0.1, unit = 'Cel', missing = -999 }
        read.'E.2.0' = { name = 'kelvin', offset = 273.15 }
        read.'E.3' = { name = 'amperes', as = 'number', scale = 2 }
        read.'E.4' = { unit = 'By' }";
    let values = [
        ("1.7", Integer(3)),
        ("1.8", Integer(-999)),
        ("1.9", text("no number")),
        ("2.0", Integer(1)),
        ("3.1.2", text("0.25 A")),
        ("4.0", Integer(4)),
    ];
    let expected = [
        "inlet_celsius[7] Float(0.3) Cel",
        "inlet_celsius[8] Null Cel",
        "inlet_celsius[9] Null Cel",
        "kelvin[0] Float(274.15)",
        "amperes[1.2] Float(0.5)",
        "[] Integer(4) By",
    ];
    assert_eq!(walked(rules, &values).records("m", shown), expected);
}

#[test]
fn a_map_takes_numbers_words_and_displays_and_gives_null_for_the_rest() {
    let rules = "read.'E.1' = { name = 'fan_ok', map = { 1 = 1, 2 = 0, failed = 0 } }
        read.'E.2' = { name = 'state', enum = { 4 = 'gone' }, map = { gone = 'absent', '*' = 0.5 } }
        read.'E.3' = { enum = { 1 = 'up' } }";
    let values = [
        ("1.1", Integer(1)),
        ("1.2", Integer(2)),
        ("1.3", text("Failed ")),
        ("1.4", Integer(3)),
        ("2.1", Integer(4)),
        ("2.2", Integer(5)),
        ("3.1", Integer(1)),
    ];
    let expected = [
        "fan_ok[1] Integer(1)",
        "fan_ok[2] Integer(0)",
        "fan_ok[3] Integer(0)",
        "fan_ok[4] Null",
        "state[1] String(\"absent\")",
        "state[2] Float(0.5)",
        "[] Integer(1) up",
    ];
    assert_eq!(walked(rules, &values).records("m", shown), expected);
}

#[test]
fn a_map_knows_the_words_of_a_mib_and_its_result_has_none_of_them() {
    let monitor = "[monitors.m]\nwalk = 'ifOperStatus'\non = 'start'
        read.ifOperStatus = { name = 'port_down', map = { up = 0, down = 1 } }";
    let mut lab = Lab::new(&(agents(1) + monitor));
    lab.device(1).column("1.3.6.1.2.1.2.2.1.8", 2);
    lab.run(1.0);
    assert_eq!(lab.records("m", shown), ["port_down[1] Integer(0)", "port_down[2] Integer(1)"]);
}

#[test]
fn a_part_of_a_text_is_extracted() {
    let rules = r"read.'E.1' = { name = 'fan', extract = 'at (\d+) rpm', as = 'number' }
        read.'E.2' = { name = 'version', extract = '(\d+)_(\d+)', replace = '$1.$2' }";
    let values = [("1.1", text("fan 1 at 900 rpm")), ("1.2", text("fan 2")), ("2.0", text("v7_1"))];
    let expected = ["fan[1] Float(900.0)", "fan[2] Null", "version[0] String(\"7.1\")"];
    assert_eq!(walked(rules, &values).records("m", shown), expected);
}

#[test]
fn a_scaled_counter_is_still_known_as_one() {
    let mut lab = walked("read.'E.1' = { name = 'kwh', scale = 0.1 }", &[("1.0", Counter32(15))]);
    let seen = lab.records("m", |record| (shown(record), record.flags()));
    assert_eq!(seen, [("kwh[0] Float(1.5)".into(), flag::COUNTER)]);
}
