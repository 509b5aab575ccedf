use std::collections::{HashMap, HashSet};

use trapline_sdk::Value;
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::Influx;

fn harness() -> FormatterHarness<Influx> {
    FormatterHarness::new("{}").unwrap()
}

fn lines(rows: impl IntoIterator<Item = Input>) -> Vec<String> {
    let records = harness().format(rows.into_iter().map(|row| row.time(5_001_234)));
    let line = |bytes| String::from_utf8(bytes).unwrap().strip_suffix('\n').unwrap().to_owned();
    records.into_iter().map(|record| line(record.unwrap())).collect()
}

/// Of a row that has no space in its tags.
fn fields(row: Input) -> String {
    lines([row])[0].split_once(' ').unwrap().1.rsplit_once(' ').unwrap().0.into()
}

#[test]
fn each_kind_is_a_point() {
    let status = Input::value(2).oid("1.3.8.3").named("ifOperStatus", "3").display("down");
    let trap = Input::trap("1.3.5.3")
        .named("linkDown", "")
        .field("source", "192.0.2.1:9")
        .field("uptime", 47);
    let trap = trap.varbind("1.3.8.3", 2).named("ifOperStatus", "3").display("down");
    let trap =
        trap.varbind("1.3.8.4", 1).named("ifOperStatus", "4").varbind("1.3.9", "é").raw(b"\xe9");
    assert_eq!(
        lines([
            status
                .had_previous(true)
                .label("ifName", "ge-0/0/3")
                .label("site", "a")
                .label("no", ""),
            Input::value(-1.5).oid("1.3.9"),
            trap,
            Input::failure("timeout"),
            Input::alert().agent("").field("reason", "queue-full").field("count", 3),
        ]),
        [
            r#"ifOperStatus,agent=sw1,ifName=ge-0/0/3,index=3,monitor=test,site=a value=2,value_display="down",had_previous=1 5001234000"#,
            "snmp_value,agent=sw1,monitor=test,oid=1.3.9 value=-1.5 5001234000",
            concat!(
                r#"snmp_trap,agent=sw1,monitor=test,name=linkDown,oid=1.3.5.3 id="test-2",source="192.0.2.1:9",uptime=47,"#,
                r#"ifOperStatus=2,ifOperStatus_display="down",ifOperStatus_index="3",varbind2=1,varbind2_oid="1.3.8.4","#,
                r#"varbind3_text="é",varbind3_oid="1.3.9",varbind3_raw="e9" 5001000002"#
            ),
            r#"snmp_unreachable,agent=sw1,monitor=test id="test-3",reason="timeout" 5001000003"#,
            r#"trapline_alert,monitor=test id="test-4",reason="queue-full",count=3 5001000004"#,
        ]
    );
}

#[test]
fn what_a_float_cannot_hold_is_given_exactly_as_text() {
    for (value, expected) in [
        (Value::Counter64(1 << 53), "value=9007199254740992"),
        (
            Value::Counter64((1 << 53) + 1),
            r#"value=9007199254740993,value_exact="9007199254740993""#,
        ),
        (
            Value::Integer(i64::MIN),
            r#"value=-9223372036854775808,value_exact="-9223372036854775808""#,
        ),
        (Value::Float(f64::NAN), r#"value_exact="NaN""#),
        (Value::Float(f64::NEG_INFINITY), r#"value_exact="-inf""#),
        (Value::Null, r#"value_exact="null""#),
        (Value::Bytes(b"\0\xff"), r#"value_text="00ff""#),
    ] {
        assert_eq!(fields(Input::value(value)), expected);
    }
}

#[test]
fn no_text_leaves_its_place() {
    for (text, as_tag, as_string) in [
        ("a b,c=d\"", r#"a\ b\,c\=d""#, r#"a b,c=d\""#),
        ("a\r\nb v=1\t\0", r"a␍␊b\ v\=1␉␀", "a␍␊b v=1\t␀"),
        (r"C:\ \d\,\", r"C:＼\ \d＼\,＼", r"C:\\ \\d\\,\\"),
    ] {
        assert_eq!(
            lines([Input::value(text).named("# a,b\n", "").agent(text).label("k =\n", "v")]),
            [format!(
                r#"snmp___a_b_,agent={as_tag},k___=v,monitor=test value_text="{as_string}" 5001234000"#
            )]
        );
    }
}

#[test]
fn a_label_cannot_take_the_key_of_a_tag_or_a_field() {
    let row = ["time", "value", "index", "source", "_field", "x_text"]
        .iter()
        .fold(Input::value(1).named("x", "0"), |row, key| row.label(key, "v"));
    assert_eq!(
        lines([row]),
        [
            "x,agent=sw1,index=0,label__field=v,label_index=v,label_source=v,label_time=v,label_value=v,label_x_text=v,monitor=test value=1 5001234000"
        ]
    );
}

#[test]
fn a_key_has_one_type_whatever_the_names_and_values() {
    let names = [
        "x",
        "x_text",
        "x_exact",
        "x_number",
        "id",
        "value",
        "reason",
        "time",
        "varbind1",
        "varbind1_oid",
    ];
    let values =
        [1.into(), 0.5.into(), "a".into(), Value::Null, Value::Counter64(u64::MAX), true.into()];
    let mut is_string = HashMap::new();
    for (name, value) in names.iter().flat_map(|name| values.map(|value| (name, value))) {
        let trap = Input::trap("1.3");
        for row in [
            trap.clone().field(name, value),
            trap.clone().varbind("1.4", value).named(name, "0"),
            trap.varbind("1.4", value),
        ] {
            let (fields, mut keys) = (fields(row), HashSet::new());
            for (key, value) in fields.split(',').map(|field| field.split_once('=').unwrap()) {
                let quoted = value.starts_with('"');
                assert!(quoted || value.parse::<f64>().is_ok(), "{fields}");
                assert_eq!(
                    *is_string.entry(key.to_owned()).or_insert(quoted),
                    quoted,
                    "{key} in {fields}"
                );
                assert!(key != "time" && keys.insert(key), "{fields}");
            }
        }
    }
}

#[test]
fn traps_of_one_microsecond_have_different_times_and_a_repeat_has_the_same() {
    let send = || lines(vec![Input::trap("1.3"); 3000]);
    let times: HashSet<i64> =
        send().iter().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
    assert_eq!(times.len(), 3000);
    assert!(times.iter().all(|time| time / 1_000_000 == 5001));
    assert_eq!(send(), send());
}

#[test]
fn a_time_that_nanoseconds_cannot_hold_is_rejected() {
    let records = harness().format([Input::value(1).time(i64::MAX), Input::alert().time(i64::MIN)]);
    assert!(records.into_iter().all(|record| record.unwrap_err().contains("years 1678 to 2261")));
}

#[test]
fn an_unfiltered_value_is_in_a_measurement_of_its_own() {
    let octets = Input::value(7).named("ifInOctets", "3");
    let [raw, trap] =
        [octets.clone(), Input::trap("1.3.9")].map(|row| row.field("unfiltered", true));
    let body = FormatterHarness::<Influx>::new("{}").unwrap().body([raw, octets, trap]);
    let points = str::from_utf8(&body).unwrap().lines();
    let found =
        points.map(|point| (point.split(',').next().unwrap(), point.contains("unfiltered=1")));
    assert_eq!(
        Vec::from_iter(found),
        [("ifInOctets_unfiltered", true), ("ifInOctets", false), ("snmp_trap", true)]
    );
}

#[test]
fn an_alarm_has_a_measurement_of_its_own() {
    let alarm = Input::alarm("port-down", "raised").named("", "3").time(0);
    assert_eq!(
        String::from_utf8(harness().body([alarm])).unwrap(),
        "trapline_alarm,agent=sw1,index=3,monitor=test \
         id=\"test-0\",alarm_text=\"port-down\",state_text=\"raised\" 0\n"
    );
}
