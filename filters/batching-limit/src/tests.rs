use trapline_sdk::Value::{self, Boolean, Counter32, Counter64, Float, Gauge32, Integer};
use trapline_sdk::testing::{FilterHarness, Input, Outcome, START};

use crate::BatchingLimit;
use crate::held::{MAX_BYTES, MAX_VARBINDS};
use crate::keys::{MAX_HELD_BYTES, MAX_KEYS};

const BATCH: &str = r#"{"max": 1, "per": "1s", "mode": "batch"}"#;

fn filter(params: &str) -> FilterHarness<BatchingLimit> {
    FilterHarness::new(params).unwrap()
}

fn aggregating(aggregate: &str) -> String {
    format!(r#"{{"max": 0, "per": "1s", "mode": "batch", "aggregate": "{aggregate}"}}"#)
}

fn trap(n: i64) -> Input {
    Input::trap("1.9").varbind("1.1", n).varbind("1.2", &*format!("trap {n}")).field("uptime", n)
}

#[test]
fn rows_past_max_are_dropped_until_the_window_ends() {
    let mut filter = filter(r#"{"max": 2, "per": "1s"}"#);
    assert_eq!(filter.feed([1, 2, 3].map(trap)).len(), 2);
    assert!(filter.advance("999ms").is_empty());
    assert!(filter.feed([trap(4)]).is_empty());
    assert_eq!(filter.feed([trap(5).agent("sw2"), trap(6).oid("1.8")]).len(), 2);
    assert!(filter.advance("1ms").is_empty());
    assert_eq!(filter.feed([7, 8, 9].map(trap)).len(), 2);
    assert!(filter.close().is_empty());
}

#[test]
fn held_rows_become_one_record_when_the_window_ends() {
    let mut filter = filter(BATCH);
    assert_eq!(filter.feed([1, 2, 3].map(trap)).len(), 1);
    filter.advance("600ms");
    filter.feed([trap(4).field("source", "192.0.2.1:40001")]);

    let [batch] = &filter.advance("1h")[..] else { panic!("expected one record") };
    assert_eq!((batch.time, batch.event, &*batch.oid), (START + 1_000_000, true, "1.9"));
    let varbinds: Vec<_> = batch.varbinds.iter().map(|v| (v.oid, v.value)).collect();
    assert_eq!(varbinds, [("1.1", Integer(4)), ("1.2", "trap 4".into())]);
    let fields: Vec<_> = batch.fields.iter().collect();
    let source = ("source", "192.0.2.1:40001".into());
    assert_eq!(fields, [("uptime", Integer(4)), source, ("count", Integer(3))]);
}

#[test]
fn a_held_varbind_keeps_its_raw_bytes_across_a_swap() {
    let params = aggregating("sum");
    let mut filter = filter(&params);
    filter.feed([trap(1).raw(b"old"), trap(2).varbind("1.3", "Zürich").raw(b"Z\xfcrich")]);
    let batch = filter.swap::<BatchingLimit>(&params).unwrap().close().remove(0);
    let raws: Vec<_> = batch.varbinds.iter().map(|varbind| varbind.raw).collect();
    assert_eq!(raws, [None, None, Some(&b"Z\xfcrich"[..])]);
}

#[test]
fn what_is_held_is_given_up_on_retiring_and_closing() {
    let mut filter = filter(BATCH);
    filter.feed([trap(1), trap(2), Input::value(1), Input::value("two")]);
    assert_eq!(filter.retire(&trap(0))[0].varbinds.get("1.1"), Some(Integer(2)));
    let [batch] = &filter.close()[..] else { panic!("expected one record") };
    assert_eq!(batch.value, Value::String("two"));
}

#[test]
fn every_row_is_passed_or_counted_whether_timers_or_rows_come_late() {
    let mut filter = filter(BATCH);
    let mut records = filter.feed((0..100).map(|n| trap(n).time(START + n * 70_000)));
    records.extend(filter.advance("10s"));
    records.extend(filter.feed([trap(100).time(START + 7_000_000)]));
    records.extend(filter.advance("0s"));
    let count = |value: Value| value.number().unwrap().as_i128().unwrap();
    assert_eq!(records.iter().map(|o| o.fields.get("count").map_or(1, count)).sum::<i128>(), 101);
    assert_eq!(records.iter().filter(|o| o.row.is_some()).count(), 7);
}

#[test]
fn aggregates_apply_to_values_and_by_oid_to_varbinds_across_a_swap() {
    for (aggregate, expected) in [
        ("last", Gauge32(4)),
        ("first", Gauge32(3)),
        ("min", Gauge32(1)),
        ("max", Gauge32(9)),
        ("sum", Gauge32(17)),
        ("mean", Float(4.25)),
    ] {
        let params = aggregating(aggregate);
        let mut filter = filter(&params);
        for n in [3, 9, 1, 4] {
            let padding = Input::trap("1.9").varbind(&format!("1.0.{n}"), 100);
            let trap = padding.varbind("1.1", Gauge32(n)).varbind("1.2", &*n.to_string());
            assert!(filter.feed([Input::value(Gauge32(n)), trap]).is_empty());
            filter = filter.swap(&params).unwrap();
        }
        let records = filter.advance("1s");
        assert_eq!(records[0].value, expected, "{aggregate}");
        assert_eq!(records[1].varbinds.get("1.1"), Some(expected), "{aggregate}");
        assert_eq!(records[1].varbinds.get("1.2"), Some("4".into()));
    }
}

#[test]
fn an_aggregate_leaves_out_rows_with_no_reading() {
    let mut filter = filter(&aggregating("mean"));
    filter.feed([Integer(2), Value::Null, Integer(4), Value::Null].map(Input::value));
    assert_eq!(filter.advance("1s")[0].value, Float(3.0));
    filter.feed([Input::value(Value::Null)]);
    let batch = filter.close().remove(0);
    assert_eq!((batch.value.get(), batch.fields.get("truncated")), (Value::Null, None));
}

#[test]
fn a_sum_that_outgrows_its_type_gets_a_wider_one() {
    for (term, sum) in [
        (Counter32(1 << 31), Counter64(1 << 32)),
        (Gauge32(1 << 31), Integer(1 << 32)),
        (Counter64((1 << 62) + 1), Counter64((1 << 63) + 2)),
        (Counter64(1 << 63), Float(2f64.powi(64))),
    ] {
        let mut filter = filter(&aggregating("sum"));
        filter.feed([term, term].map(Input::value));
        assert_eq!(filter.close()[0].value, sum);
    }
}

#[test]
fn a_series_holds_only_so_much_and_says_so() {
    let held = |traps: Vec<Input>| {
        let mut filter = filter(&aggregating("sum"));
        filter.feed(traps);
        let batch = filter.close().remove(0);
        (batch.varbinds.iter().len(), batch.fields.get("truncated") == Some(Boolean(true)))
    };
    let numbered = |trap: Input, n| trap.varbind(&format!("1.{n}"), 1);
    let large = trap(1).varbind("1.3", &*"x".repeat(MAX_BYTES));
    assert_eq!(held(vec![(0..500).fold(Input::trap("1.9"), numbered)]), (MAX_VARBINDS, true));
    assert_eq!(held((0..500).map(|n| numbered(Input::trap("1.9"), n)).collect()), (1, true));
    assert_eq!(held(vec![trap(1).raw(&[0xfc; MAX_BYTES])]), (1, true));
    assert_eq!(held(vec![large.clone()]), (2, true));
    assert_eq!(held(vec![large, trap(2)]), (2, false));
}

#[test]
fn limits_that_make_no_sense_are_refused() {
    for (params, error) in [
        (r#"{"max": 1}"#, "missing field `per`"),
        (r#"{"max": -1, "per": "1s"}"#, "max: invalid value"),
        (r#"{"max": 0, "per": "1s"}"#, "max: must be at least 1"),
        (r#"{"max": 1, "per": "0s"}"#, "per: must be longer"),
        (r#"{"max": 1, "per": "1s", "mode": "hold"}"#, "mode: unknown variant `hold`"),
        (r#"{"max": 1, "per": "1s", "aggregate": "sum"}"#, "aggregate: needs mode"),
    ] {
        let actual = FilterHarness::<BatchingLimit>::new(params).err().unwrap();
        assert!(actual.starts_with(error), "{actual}");
    }
}

#[test]
fn an_enumeration_is_not_summed_but_a_number_with_a_display_hint_is() {
    let mut filter = filter(&aggregating("sum"));
    let trap = |status, word| {
        let trap = Input::trap("1.9").varbind("1.1", status).display(word);
        trap.varbind("1.2", -215).display("-21.5")
    };
    filter.feed([trap(1, "up"), trap(99, ""), trap(2, "down")]);
    filter.feed([1, 1].map(|status| Input::value(status).display("up")));
    let [trap, value] = &filter.close()[..] else { panic!("expected two records") };
    let sums: Vec<_> = trap.varbinds.iter().map(|varbind| varbind.value).collect();
    assert_eq!(sums, [Integer(2), Integer(-645)]);
    assert_eq!(value.value.get(), Integer(1));
}

const BY_PORT: &str = r#"{"max": 1, "per": "1s", "mode": "batch", "by": ["IF-MIB::ifIndex"]}"#;

fn link_down(port: i64) -> Input {
    Input::trap("1.9").varbind(&format!("1.1.{port}"), port).named("ifIndex", &port.to_string())
}

/// The first varbind and the count of each.
fn folds(outcomes: &[Outcome]) -> Vec<(Value<'_>, Value<'_>)> {
    let ports = outcomes.iter().map(|one| one.varbinds.iter().next().unwrap().value);
    ports.zip(outcomes.iter().map(|one| one.fields.get("count").unwrap())).collect()
}

#[test]
fn by_key_every_port_is_named_and_those_that_flap_still_fold() {
    let mut filter = filter(BY_PORT);
    assert_eq!(filter.feed((1..=144).map(link_down)).len(), 144);
    assert!(filter.feed([9, 7, 9, 5, 9].map(link_down)).is_empty());

    let mut filter = filter.swap::<BatchingLimit>(BY_PORT).unwrap();
    assert!(filter.feed([link_down(7)]).is_empty());
    let expected = [(5, 1), (9, 3), (7, 2)].map(|(port, count)| (Integer(port), Integer(count)));
    assert_eq!(folds(&filter.advance("1s")), expected);
    assert_eq!(filter.feed([7, 7].map(link_down)).len(), 1);
    assert_eq!(folds(&filter.close()), [(Integer(7), Integer(1))]);
}

#[test]
fn a_key_is_a_varbind_or_a_label_or_else_the_index() {
    let mut by_port = filter(BY_PORT);
    let status = |index| Input::trap("1.9").varbind("1.8", 2).named("ifOperStatus", index);
    let passed = by_port.feed([link_down(3), status("3"), status("4")]);
    assert_eq!(Vec::from_iter(passed.iter().map(|one| one.row)), [Some(0), Some(2)]);

    let mut by_both = filter(r#"{"max": 1, "per": "1s", "by": [".1.1", "vrf"]}"#);
    let rows = [(1, "1a"), (11, "a"), (1, "a"), (1, "a")];
    assert_eq!(by_both.feed(rows.map(|(n, vrf)| trap(n).label("vrf", vrf))).len(), 3);
    assert!(by_both.close().is_empty());
}

#[test]
fn past_the_bounds_rows_share_one_key_and_are_still_counted() {
    let mut many = filter(BY_PORT);
    assert_eq!(many.feed((1..=MAX_KEYS as i64 + 100).map(link_down)).len(), MAX_KEYS + 1);
    assert_eq!(folds(&many.close()), [(Integer(MAX_KEYS as i64 + 100), Integer(99))]);

    let (mut large, text) = (filter(BY_PORT), "x".repeat(16_000));
    large.feed((0..1200).map(|n| link_down(n / 2).varbind("1.2", &text)));
    let given = large.close();
    assert!(given.len() <= MAX_HELD_BYTES / text.len() + 2, "{}", given.len());
    assert_eq!(folds(&given).iter().map(|(_, count)| count.as_f64().unwrap()).sum::<f64>(), 600.0);
}
