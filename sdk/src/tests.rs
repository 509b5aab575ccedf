use std::collections::HashSet;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::testing::{FilterHarness, FormatterHarness, Input, START, with_row};
use crate::*;

params! {
    struct Params {
        /// How long to wait.
        wait_for: Option<Duration>,
        #[serde(default)]
        repeat: bool,
    }
}

/// Counts the samples of a series, and tells the count when they pause.
struct Counter(Params);

impl Filter for Counter {
    const NAME: &str = "counter";
    const ABOUT: &str = "";
    const SHARES_INSTANCE: bool = true;
    const SNAPSHOT: Snapshot<i64> = Snapshot::version(1);
    type Params = Params;
    type State = i64;

    fn new(params: Params) -> Result<Self, String> {
        Ok(Self(params))
    }

    fn sample(&mut self, count: &mut i64, row: Row, out: &mut Output) {
        *count += 1;
        match row.value().as_str() {
            Some("cancel") => out.cancel_timer(),
            Some("event") => out.raise_event(),
            Some("amend") => {
                out.pass().varbinds([("1.1", Value::Integer(1))]);
                let mut entry = out.pass();
                entry
                    .value(1)
                    .varbinds([("1.2", Value::Null)])
                    .field("label", row.label("k").unwrap());
                entry.value("twice").varbinds([("1.3", Value::Bytes(b"\xff"))]).quietly();
                out.add().value(true);
            }
            Some("bad field") => _ = out.pass().field("time", 1),
            _ => out.set_timer(row.steady_time() + self.0.wait_for.unwrap()),
        }
    }

    fn timer(&mut self, count: &mut i64, out: &mut Output) {
        let ending = out.is_ending();
        out.add().value(*count).field("ending", ending);
        if self.0.repeat {
            out.set_timer(out.now() + self.0.wait_for.unwrap());
        }
    }
}

fn counter() -> FilterHarness<Counter> {
    FilterHarness::new(r#"{"wait-for": "10s"}"#).unwrap()
}

#[test]
fn traps_pass_by_default_and_failures_and_recoveries_do_not() {
    let passed =
        counter().feed([Input::failure("timeout"), Input::recovery(1), Input::trap("1.2")]);
    assert_eq!(passed.iter().map(|o| (o.row, o.event)).collect::<Vec<_>>(), [(Some(2), true)]);
}

#[test]
fn entries_can_be_amended() {
    let out = counter().feed([Input::value("amend").label("k", "é"), Input::value("event")]);
    assert_eq!(out[0].varbinds.iter().collect::<Vec<_>>(), [("1.1", 1).into()]);
    assert_eq!(out[1].varbinds.iter().collect::<Vec<_>>(), [("1.3", Value::Bytes(b"\xff")).into()]);
    assert_eq!((out[1].value.get(), out[1].event), (Value::String("twice"), false));
    assert_eq!(out[1].fields.get("label"), Some(Value::String("é")));
    assert_eq!((out[2].row, out[2].value.get()), (None, Value::Integer(1)));
    assert_eq!((out[3].record, out[3].event), (false, true));
}

#[test]
#[should_panic(expected = "refuse the field name \"time\"")]
fn the_harness_refuses_a_reserved_field() {
    counter().feed([Input::value("bad field")]);
}

#[test]
fn the_harness_refuses_what_the_host_would() {
    type Fault = fn(Row, &mut Output);
    let faults: [(Fault, &str); 5] = [
        (|_, out| (0..17).for_each(|_| _ = out.pass()), "more than 16 records"),
        (|_, out| _ = out.pass().value(Value::Oid("ifIndex")), "the OID \"ifIndex\""),
        (|_, out| _ = out.pass().varbinds([("1..2", 1)]), "the OID \"1..2\""),
        (|_, out| _ = out.pass().field("peer", Value::Ip("sw1")), "the address \"sw1\""),
        (
            |_, out| {
                let mut entry = out.pass();
                (0..65).for_each(|n| _ = entry.field(&format!("f{n}"), n));
            },
            "more than 64 fields",
        ),
    ];
    for (fault, expected) in faults {
        let panic = std::panic::catch_unwind(|| with_row(Input::value(1), fault)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains(expected), "{expected}");
    }
}

#[test]
fn a_field_that_is_set_again_is_given_once() {
    let out = with_row(Input::value(1).field("a", 0), |_, out| {
        out.pass().field("a", 1);
        out.pass().field("a", 2).field("b", 3).field("a", "last");
    });
    assert_eq!(Vec::from_iter(out[0].fields.iter()), [("a", 1.into())]);
    assert_eq!(Vec::from_iter(out[1].fields.iter()), [("a", "last".into()), ("b", 3.into())]);
}

#[test]
fn a_long_panic_keeps_its_place() {
    let place = std::panic::Location::caller();
    assert_eq!(log::last_words("oops", Some(place)), format!("oops (at {place})"));
    let words = log::last_words(&"€".repeat(5000), Some(place));
    assert!(words.len() < 700 && words.ends_with(&format!("€… (at {place})")), "{words}");
}

#[test]
fn each_series_has_one_timer_on_steady_time() {
    let mut filter = counter();
    filter.feed(["a", "b", "c"].map(|agent| Input::value(0).agent(agent)));
    filter.advance("4s");
    filter.feed([Input::value(0).agent("a"), Input::value("cancel").agent("c")]);
    filter.set_wall_clock(0);
    let fired: Vec<_> = filter.advance("1h").into_iter().map(|o| (o.agent, o.time)).collect();
    assert_eq!(fired, [("b".into(), 6_000_000), ("a".into(), 10_000_000)]);
}

#[test]
fn setting_a_timer_again_takes_no_more_room() {
    let mut timers = timers::Timers::default();
    (0..1000).for_each(|n| timers.set(n % 2, Instant(n.into())));
    assert_eq!(timers.iter().collect::<Vec<_>>(), [(Instant(998), 0), (Instant(999), 1)]);
}

#[test]
fn a_due_timer_fires_before_a_later_row() {
    let out = counter().feed([Input::value(0), Input::value("event").time(START + 10_000_000)]);
    assert_eq!(out[0].value, Value::Integer(1));
    assert_eq!(out[1].row, Some(1));
}

#[test]
fn many_timers_at_once_all_fire() {
    let mut filter = counter();
    let rows = || (0..3000).map(|n| Input::value(0).agent(&n.to_string()));
    filter.feed(rows());
    assert_eq!(filter.advance("10s").len(), 3000);
    filter.feed(rows());
    assert_eq!(filter.close().len(), 3000);
}

#[test]
fn retiring_fires_the_timer_for_the_last_time_and_resets_the_state() {
    let mut filter = FilterHarness::<Counter>::new(r#"{"wait-for":"10s","repeat":true}"#).unwrap();
    filter.feed([0, 0].map(Input::value));
    assert_eq!(filter.advance("35s").len(), 3);
    let last = filter.retire(&Input::value(0));
    assert_eq!(last[0].value, Value::Integer(2));
    assert_eq!(last[0].fields.get("ending"), Some(Value::Boolean(true)));
    assert!(filter.advance("1h").is_empty());

    filter.feed([Input::value(0).agent("heir")]);
    assert_eq!(filter.close()[0].value, Value::Integer(1));
}

#[test]
fn state_and_timers_survive_a_swap() {
    let mut old = counter();
    old.feed((0..600).map(|n| Input::value(0).agent(&(n % 300).to_string())));
    let mut new = old.swap::<Counter>("{}").unwrap();
    assert!(new.advance("9s").is_empty());
    let counts: Vec<_> = new.advance("1s").into_iter().map(|o| o.value).collect();
    assert_eq!(counts, vec![Value::Integer(2); 300]);
}

fn carry<A, B>(state: A, name: &str, version: u32) -> Result<B, String>
where
    A: Default + Serialize + DeserializeOwned,
    B: Default + Serialize + DeserializeOwned,
{
    let mut states = dense::Dense::default();
    *states.slot(300) = state;
    let saved = Snapshot::version(1).save("f", &states, &Default::default()).unwrap();
    let cut = Snapshot::<A>::version(1).load("f", &saved[..saved.len() - 1]);
    assert!(cut.is_err());
    Ok(Snapshot::version(version).load(name, &saved)?.0.take(300).unwrap())
}

#[test]
fn a_snapshot_of_another_shape_is_refused() {
    #[derive(Debug, Default, Serialize, Deserialize)]
    struct One {
        a: i64,
    }
    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Two {
        a: i64,
        b: Option<i64>,
    }
    let shape = "the snapshot's state has another shape";
    assert_eq!(carry::<_, Two>(One { a: 1 }, "f", 1).unwrap_err(), shape);
    assert_eq!(carry::<_, One>(Two { a: 1, b: Some(2) }, "f", 1).unwrap_err(), shape);
    assert_eq!(carry::<i64, f64>(1, "f", 1).unwrap_err(), shape);
    assert!(carry::<i64, i64>(1, "f", 2).unwrap_err().contains("not version 2"));
    assert!(carry::<i64, i64>(1, "g", 1).unwrap_err().contains("of g"));

    let unordered: HashSet<u32> = (0..50).collect();
    assert_eq!(carry(unordered.clone(), "f", 1), Ok(unordered));
}

#[test]
fn floats_survive_a_snapshot_to_the_last_bit() {
    let floats: Vec<f64> = (1..2000).map(|n| f64::from(n).sqrt() / 3e7).collect();
    assert_eq!(carry(floats.clone(), "f", 1), Ok(floats));
    for float in [f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
        let carried: Number = carry(Number::Float(float), "f", 1).unwrap();
        assert_eq!(carried.as_f64().to_bits(), float.to_bits());
    }
}

#[test]
fn a_last_value_keeps_every_type_and_its_time_apart_and_reads_as_its_parts_do() {
    #[derive(Default, Serialize, Deserialize)]
    struct Parts {
        v: Option<OwnedValue>,
        t: Instant,
    }
    let values = [
        Value::Null,
        Value::Integer(-1),
        Value::Counter32(1),
        Value::Counter64(1),
        Value::Gauge32(1),
        Value::Timeticks(1),
        Value::Float(0.0),
        Value::Float(-0.0),
        Value::Boolean(true),
        Value::String("1.2"),
        Value::Oid("1.2"),
        Value::Ip("1.2"),
        Value::Bytes(b""),
        Value::Bytes(b"\0"),
        Value::Bytes(b"1234567"),
        Value::Bytes(b"12345678"),
    ];
    let mut last = LastValue::default();
    for (value, time) in values.into_iter().zip([START, -START, 0, -1].into_iter().cycle()) {
        last.set_time(Instant(time));
        assert!(last.set(value) && !last.set(value), "{value:?}");
        assert_eq!((last.value(), last.time()), (Some(value), Instant(time)));
        assert_eq!(last.number(), value.number());
        let carried: LastValue =
            carry(Parts { v: Some(value.into()), t: Instant(time) }, "f", 1).unwrap();
        assert!(carried.holds(value) && carried.time() == Instant(time), "{value:?}");
    }
    last.set_time(Instant((1 << 55) - 1));
    last.clear();
    assert_eq!((last.value(), last.time()), (None, Instant((1 << 55) - 1)));
}

#[test]
fn the_uses_of_one_instance_are_made_selected_and_dropped_by_number() {
    let mut uses = uses::Uses::new();
    let mut configure = |json| {
        uses.configure::<Counter>(json)?;
        Ok::<_, String>(uses.selected().is_some())
    };
    assert_eq!(configure(r#"[3, {"wait-for": "1s", "repeat": true}]"#), Ok(true));
    assert_eq!(configure("[0,{}]"), Ok(true));
    assert!(configure(r#"[1,{"repeat":3}]"#).unwrap_err().starts_with("repeat: "));
    assert_eq!(configure("[1]"), Err("there is no use 1".into()));
    assert_eq!(configure("[3]"), Ok(true));
    assert_eq!(configure("[3, null]"), Ok(false));
    assert_eq!(configure("[0]"), Ok(true));
    assert_eq!(configure("[]"), Err(r#""" is not the number of a use"#.into()));
}

#[test]
fn bad_parameters_are_named() {
    let error = |params| FilterHarness::<Counter>::new(params).err().unwrap();
    assert!(error(r#"{"wait_for": "1s"}"#).contains("expected `wait-for` or `repeat`"));
    assert!(error(r#"{"wait-for": "soon"}"#).starts_with("wait-for: \"soon\" is not a duration"));
    assert!(error(r#"{"repeat": 3, "wait-for": "1s"}"#).starts_with("repeat: invalid type"));
    assert_eq!(error("[]"), "parameters must be a JSON object");
}

#[test]
fn the_schema_is_derived() {
    let schema = FilterHarness::<Counter>::params_schema();
    let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["properties"]["wait-for"]["description"], "How long to wait.");
    assert_eq!(schema["properties"]["repeat"], json!({"type": "boolean", "default": false}));
}

#[test]
fn durations_are_read_as_people_write_them() {
    for (text, millis) in [
        ("500ms", 500),
        ("1.5s", 1500),
        ("1h30m", 5_400_000),
        (" 1 Hour 30 min ", 5_400_000),
        ("8d", 691_200_000),
        ("0s", 0),
    ] {
        let duration = Duration::from_millis(millis);
        assert_eq!(text.parse(), Ok(duration), "{text}");
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }
    for text in ["", "5", "s", "-1s", "1h30", "1M", "1.2.3s", "1é", "99999999999999w"] {
        assert!(text.parse::<Duration>().is_err(), "{text}");
    }
}

#[test]
fn numbers_are_ordered_exactly() {
    let ascending = [
        Number::Float(f64::NEG_INFINITY),
        Number::Signed(i64::MIN),
        Number::Float(-0.5),
        Number::Unsigned(0),
        Number::Float((1u64 << 53) as f64),
        Number::Signed((1 << 53) + 1),
        Number::Unsigned(u64::MAX - 1),
        Number::Unsigned(u64::MAX),
        Number::Float(u64::MAX as f64),
    ];
    for (i, a) in ascending.iter().enumerate() {
        for (j, b) in ascending.iter().enumerate() {
            assert_eq!(a.partial_cmp(b), Some(i.cmp(&j)), "{a:?} {b:?}");
        }
    }
}

#[test]
fn a_rejected_record_leaves_no_bytes_in_a_framed_and_encoded_body() {
    struct Ids;
    impl Formatter for Ids {
        const NAME: &str = "ids";
        const ABOUT: &str = "";
        type Params = NoParams;

        fn new(_: NoParams) -> Result<Self, String> {
            Ok(Self)
        }
        fn framing(&self) -> Framing {
            Framing::new("text/plain").header("<").footer(">").content_encoding("capitals")
        }
        fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
            out.extend(format!("{id};").bytes());
            if record.kind() == Kind::Trap { Err("no traps".into()) } else { Ok(()) }
        }
        fn encode(&mut self, body: Vec<u8>) -> Vec<u8> {
            body.to_ascii_uppercase()
        }
    }
    let mut formatter = FormatterHarness::<Ids>::new("{}").unwrap();
    let body = formatter.body([Input::value(1), Input::trap("1.2"), Input::value(2)]);
    assert_eq!(body, b"<TEST-0;TEST-2;>");
    assert_eq!(formatter.format([Input::trap("1.2")]), [Err("no traps".into())]);
}
