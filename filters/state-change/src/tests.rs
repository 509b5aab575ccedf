use trapline_sdk::Value;
use trapline_sdk::testing::{FilterHarness, Input, Outcome};

use crate::StateChange;

fn filter(params: &str) -> FilterHarness<StateChange> {
    FilterHarness::new(params).unwrap()
}

fn rows(passed: Vec<Outcome>) -> Vec<usize> {
    passed.iter().map(|outcome| outcome.row.unwrap()).collect()
}

#[test]
fn the_first_value_and_changes_pass() {
    for (params, on_first) in [("{}", true), (r#"{"event-on-first": false}"#, false)] {
        let passed = filter(params).feed([1, 1, 2, 2].map(Input::value));
        let passed: Vec<_> = passed.iter().map(|o| (o.row, o.had_previous, o.event)).collect();
        assert_eq!(passed, [(Some(0), Some(false), on_first), (Some(2), Some(true), true)]);
    }
}

#[test]
fn every_type_is_compared_and_a_new_type_is_a_change() {
    let values = [
        Value::Null,
        Value::Integer(0),
        Value::Integer(-1),
        Value::Integer(-(1 << 47)),
        Value::Integer(1 << 47),
        Value::Integer(i64::MIN),
        Value::Gauge32(0),
        Value::Counter64(0),
        Value::Counter64(1 << 48),
        Value::Counter64((1 << 48) - 1),
        Value::Counter64(u64::MAX),
        Value::Counter64(u64::MAX - 1),
        Value::Float(f64::NAN),
        Value::String("1.2"),
        Value::Oid("1.2"),
        Value::Bytes(b"1.2"),
        Value::Bytes(b"1.3"),
        Value::Bytes(b"1.3\0\0\0"),
        Value::Bytes(b"1.3\0\0\x01"),
    ];
    let mut filter = filter("{}");
    for value in values {
        let trap = Input::trap("1.9").varbind("1.1", value);
        let pair = || [Input::value(value), trap.clone()];
        assert_eq!(rows(filter.feed(pair().into_iter().chain(pair()))), [0, 1], "{value:?}");
        filter = filter.swap("{}").unwrap();
        assert!(filter.feed(pair()).is_empty(), "{value:?}");
    }
}

#[test]
fn series_are_apart_and_a_failure_changes_nothing() {
    let one = Input::value(1);
    let failure = Input::failure("no-such-object").oid("1.3.6.1.2.1.1.3.0");
    let input = [one.clone(), one.clone().agent("sw2"), one.clone().oid("1.2"), failure, one];
    assert_eq!(rows(filter("{}").feed(input)), [0, 1, 2]);
}

#[test]
fn a_heartbeat_counts_from_the_last_value_that_passed() {
    let mut filter = filter(r#"{"heartbeat": "1m"}"#);
    let mut after = |wait, value: i64| {
        assert!(filter.advance(wait).is_empty());
        let passed = filter.feed([Input::value(value)]);
        passed.first().map(|o| (o.event, o.fields.get("heartbeat") == Some(Value::Boolean(true))))
    };
    assert_eq!(after("0s", 1), Some((true, false)));
    assert_eq!(after("59s", 1), None);
    assert_eq!(after("1s", 1), Some((false, true)));
    assert_eq!(after("30s", 2), Some((true, false)));
    assert_eq!(after("59s", 2), None);
    assert_eq!(after("1h", 3), Some((true, false)));
    assert!(FilterHarness::<StateChange>::new(r#"{"heartbeat": "0s"}"#).is_err());
}

#[test]
fn traps_are_compared_by_their_varbinds_alone() {
    let trap = |oid, text: &str| Input::trap("1.9").varbind(oid, text);
    let long = "x".repeat(5000);
    let passed = filter("{}").feed([
        trap("1.1", "a").field("uptime", 1),
        trap("1.1", "a").field("uptime", 2),
        trap("1.2", "a"),
        trap("1.2", "a").raw(b"\xff"),
        trap("1.2", &long),
        trap("1.2", &long),
        trap("1.2", &(long.clone() + "y")),
    ]);
    assert_eq!(rows(passed), [0, 2, 3, 4, 6]);
}
