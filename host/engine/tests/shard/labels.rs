//! Labels that are read by a rule, taken from one row, or made from others.

use trapline_snmp::WireValue::{self, Integer, Octets};

use crate::device::text;
use crate::lab::{Lab, agents};

/// A sensor table at 1.3.9.1.1, whose column 3 points into an inventory at 1.3.9.2.1.
fn chassis(keys: &str) -> Lab {
    let mut lab = Lab::new(&format!(
        "{}schedules.tick.every = '10s'\n[monitors.m]\non = 'tick'\n{keys}",
        agents(1)
    ));
    lab.device(1).otherwise = WireValue::NoSuchObject;
    for (oid, value) in [
        ("1.1.2.1", Integer(31)),
        ("1.1.2.2", Integer(32)),
        ("1.1.3.1", Integer(20)),
        ("1.1.3.2", Integer(30)),
        ("1.1.4.1", text("  inlet ")),
        ("1.1.4.2", text(" ")),
        ("2.1.5.10", Integer(11)),
        ("2.1.5.20", Integer(3)),
        ("2.1.5.30", Integer(8)),
        ("2.1.5.40", Integer(3)),
        ("2.1.7.10", text("SN-stack")),
        ("2.1.7.20", text("")),
        ("2.1.7.30", text("SN-sensor")),
        ("2.1.7.40", text("SN-chassis")),
        ("3.0", text("Acme OS, Version 4.2(1)")),
    ] {
        lab.device(1).set(&format!("1.3.9.{oid}"), value);
    }
    lab
}

/// The value and the labels of each record of the next round.
fn round(lab: &mut Lab) -> Vec<String> {
    lab.run(10.0);
    lab.records("m", |record| {
        let labels = record.labels().map(|(key, value)| format!(" {key}={value}"));
        format!("{}{}", record.value(), String::from_iter(labels))
    })
}

fn sensors(keys: &str) -> Vec<String> {
    round(&mut chassis(&format!("walk = '1.3.9.1.1.2'\n{keys}")))
}

#[test]
fn a_join_reads_by_its_own_rule_and_a_column_may_be_joined_twice() {
    let keys = r"get = '1.3.9.3.0'
        read.'1.3.9.3.0' = { name = 'info', map = { '*' = 1 } }
        label-with = [
            { oid = '1.3.9.3.0', as = 'os', read = { extract = '^\w+' } },
            { oid = '1.3.9.3.0', as = 'version', read = { extract = '(\d)\.(\d)', replace = '$2-$1' } },
            { oid = '1.3.9.3.0', as = 'absent', read = { extract = 'Other' } },
            { oid = '1.3.9.2.1.5', as = 'class', index = 30, read = { enum = { 8 = 'sensor' } } },
        ]";
    assert_eq!(round(&mut chassis(keys)), ["1 class=sensor os=Acme version=2-4"]);
}

#[test]
fn text_is_trimmed_and_an_empty_cell_leaves_the_fallback_standing() {
    let keys = "label-with = [
        { oid = '1.3.9.2.1.7', as = 'name', via = '1.3.9.1.1.3' },
        { oid = '1.3.9.1.1.4', as = 'name' },
        { oid = '1.3.9.1.1.4', as = 'exact', read = 'exact-text' },
    ]";
    assert_eq!(sensors(keys), ["31 exact=  inlet  name=inlet", "32 exact=  name=SN-sensor"]);
}

#[test]
fn a_plain_label_is_the_number_though_a_mib_has_a_word_for_it() {
    let mut lab = chassis(
        "walk = '1.3.9.1.1.2'
        label-with = ['ifOperStatus', { oid = 'ifOperStatus', as = 'plain', read = 'plain' }]",
    );
    lab.device(1).set("1.3.6.1.2.1.2.2.1.8.1", Integer(2));
    assert_eq!(round(&mut lab), ["31 ifOperStatus=down plain=2", "32"]);
}

#[test]
fn one_row_labels_all_by_its_index_or_as_the_first_that_fits() {
    let keys = "label-with = [
        { oid = '1.3.9.2.1.7', as = 'a', index = '30' },
        { oid = '1.3.9.2.1.7', as = 'b', index = 2, via = '1.3.9.1.1.3' },
        { oid = '1.3.9.2.1.7', as = 'c', first = { '1.3.9.2.1.5' = 3 } },
        { oid = '1.3.9.2.1.7', as = 'd', first = {} },
        { oid = '1.3.9.2.1.7', as = 'e', first = { '1.3.9.2.1.5' = 99 } },
    ]";
    let labels = "a=SN-sensor b=SN-sensor c=SN-chassis d=SN-stack";
    assert_eq!(sensors(keys), [format!("31 {labels}"), format!("32 {labels}")]);
    assert_eq!(
        round(&mut chassis(&format!("get = '1.3.9.1.1.2.1'\n{keys}"))),
        [format!("31 {labels}")]
    );
}

#[test]
fn the_first_value_may_be_a_variable_with_or_without_its_0_and_is_then_kept() {
    let mut lab = chassis(
        "walk = '1.3.9.1.1.2'
        label-with = [
            { oid = '1.3.9.3', as = 'a', first = {}, read = { extract = 'Acme' } },
            { oid = '1.3.9.2.1.7.40', as = 'b', first = {} },
            { oid = '1.3.9.8', as = 'c', first = {} },
        ]",
    );
    assert_eq!(round(&mut lab), ["31 a=Acme b=SN-chassis", "32 a=Acme b=SN-chassis"]);
    lab.device(1).set("1.3.9.2.1.7.40", text("new")).set("1.3.9.8", text("late"));
    assert_eq!(round(&mut lab)[0], "31 a=Acme b=SN-chassis");
    lab.run(600.0);
    assert_eq!(round(&mut lab).last().unwrap(), "32 a=Acme b=new c=late");
}

#[test]
fn a_live_join_follows_the_device_at_once() {
    let mut lab = chassis(
        "walk = '1.3.9.1.1.2'
        label-with = [{ oid = '1.3.9.1.1.4', as = 'kept' }, { oid = '1.3.9.1.1.3', as = 'live', live = true }]",
    );
    round(&mut lab);
    lab.device(1).set("1.3.9.1.1.4.1", text("outlet")).set("1.3.9.1.1.3.1", Integer(21));
    assert_eq!(round(&mut lab)[0], "31 kept=inlet live=21");
}

#[test]
fn templates_take_the_first_labels_that_are_there_and_hide_their_inputs() {
    let keys = "label-with = { oid = '1.3.9.1.1.4', as = '_name' }
        index-labels = ['_n']
        labels = { a = ['{_name} sensor', 'Sensor {_n}'], b = '{{{_name|index}}}', c = '{_name}', d = 'Acme' }";
    let expected = ["31 a=inlet sensor b={inlet} c=inlet d=Acme", "32 a=Sensor 2 b={2} d=Acme"];
    assert_eq!(sensors(keys), expected);
    let scalar = "get = '1.3.9.1.1.2.1'\nlabels.component = 'CPU'";
    assert_eq!(round(&mut chassis(scalar)), ["31 component=CPU"]);
}

#[test]
fn a_condition_reaches_into_another_table() {
    let class = |test| sensors(&format!("where.'1.3.9.2.1.5' = {{ via = '1.3.9.1.1.3', {test} }}"));
    assert_eq!(class("is = 8"), ["32"]);
    assert_eq!(class("not = 8"), ["31"]);
    assert_eq!(class("is = 'chassis', read.enum = { 3 = 'chassis' }"), ["31"]);
    assert_eq!(class("matches = '^[38]$', not = 3"), ["32"]);
    assert_eq!(sensors("where.'1.3.9.1.1.4' = { matches = 'nle' }"), ["31"]);
}

fn indexed(index: &str, keys: &str) -> String {
    let mut lab = chassis(&format!("walk = '1.3.9.5'\n{keys}"));
    lab.device(1)
        .set(&format!("1.3.9.5.{index}"), Integer(1))
        .set("1.3.9.6.1.1.7.2.104.105", text("found"));
    round(&mut lab).concat()
}

#[test]
fn each_type_of_index_has_its_spelling() {
    let v6 = "32.1.13.184.0.0.0.0.0.0.0.0.0.0.0.10";
    for (index, labels, expected) in [
        ("2.10.255.7", "'a:hex', 'b'", "a=0x0AFF b=7"),
        ("0.27.33.0.0.171", "'a:upper-mac'", "a=00:1B:21:00:00:AB"),
        ("4.2.2.1.9", "'a:ipv4', 'b'", "a=4.2.2.1 b=9"),
        (v6, "'a:full-ipv6'", "a=2001:0DB8:0000:0000:0000:0000:0000:000A"),
        ("1.4.192.0.2.1.5", "'a:typed-ip', 'b'", "a=192.0.2.1 b=5"),
        ("16.1.65.5", "'a:typed-ip', 'b'", "a=0x100141 b=5"),
        ("1.192.0.2.1", "'a:typed-ip-without-count'", "a=192.0.2.1"),
        ("5.2.101.48", "'a:lldp-port-id'", "a=e0"),
        ("3.97.255.254", "'a:exact-text'", "a=a\u{fffd}"),
        (
            "97.98.1.2",
            "{ as = 'a', type = 'text', size = 2 }, { as = 'b', type = 'hex', implied = true }",
            "a=ab b=0x0102",
        ),
        ("4.5", "{ as = 'a', at = 9 }, { as = 'b', at = 2, enum = { 5 = 'five' } }", "b=five"),
        ("4.5", "{ as = 'a', enum = { 5 = 'five' } }, { as = 'b', map = { 4 = 'four' } }", "a=4"),
        ("4294967295.1", "'a:hex'", ""),
    ] {
        let found = indexed(index, &format!("index-labels = [{labels}]"));
        assert_eq!(found, format!("1 {expected}").trim(), "{labels}");
    }
    assert_eq!(
        indexed("10.1", "index-labels = ['a:ipv4', 'b']\npad-index = true"),
        "1 a=10.1.0.0 b=0"
    );
}

#[test]
fn a_join_goes_by_parts_of_the_index_that_vary_in_length() {
    let keys = "index-labels = ['_name:text', 'skipped', 'unit']
        label-with = { oid = '1.3.9.6.1.1', as = 'label', by = ['unit', '_name'] }";
    assert_eq!(indexed("2.104.105.3.7", keys), "1 label=found skipped=3 unit=7");
}

#[test]
fn a_rule_writes_bytes_and_times_as_it_is_told() {
    for (rule, bytes, expected) in [
        ("'hex'", &b"\x0a\xff"[..], "0x0AFF"),
        ("'mac'", b"\0\x1b\x21\0\0\xab", "00:1b:21:00:00:ab"),
        ("'upper-mac'", b"", "00:00:00:00:00:00"),
        ("'ip'", b"\xc0\0\x02\x01", "192.0.2.1"),
        ("'ip'", b"\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01", "2001:db8::1"),
        ("'full-ip'", b"abc", "0x616263"),
        ("'exact-text'", b"a \0", "a \0"),
        ("{ display-hint = '1d.1d' }", b"\x04\x02", "4.2"),
        ("'date-and-time'", b"\x07\xd0\x01\x01\x02\0\0\0+\x02\0", "946684800"),
        ("'date-and-time'", b"\x07\xd0\x01\x01\0\0\x05\x09", "946684805"),
        ("'ntp-time'", b"\x83\xaa\x7e\x81\xff\0\0\0", "1"),
        ("{ time-format = '%b %d %Y' }", b"Jan  1 2000", "946684800"),
        ("{ time-format = '%F %T %z' }", b"2000-01-01 01:00:07 +0100", "946684807"),
        ("{ time-format = '%b %d %Y' }", b"never", ""),
        ("'ip'", b"abc", ""),
        ("{ number = true, name = 'n', scale = 2 }", b" 21 ", "42"),
        ("{ number = true, enum = { 7 = 'Idle' } }", b"idle", "7"),
        ("{ number = true }", b"Model 5", "Model 5"),
        (
            "{ number = true, extract = '.+', or-extract = { extract = 'off', replace = 0 } }",
            b"off",
            "0",
        ),
    ] {
        let mut lab = chassis(&format!("get = '1.3.9.4.0'\nread.'1.3.9.4' = {rule}"));
        lab.device(1).set("1.3.9.4.0", Octets(bytes));
        assert_eq!(round(&mut lab), [expected], "{rule}");
    }
}
