use serde_json::json;
use trapline_sdk::Value;
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::Json;

fn formatter() -> FormatterHarness<Json> {
    FormatterHarness::new("{}").unwrap()
}

fn line(monitor: &str, filter: &str, input: Input) -> String {
    String::from_utf8(formatter().origin(monitor, filter).body([input])).unwrap()
}

fn parsed(input: Input) -> serde_json::Value {
    serde_json::from_str(&line("m", "", input)).unwrap()
}

#[test]
fn a_value_has_its_keys_in_order() {
    let input = Input::value(2).oid("1.3.6.1.2.1.2.2.1.8.3").named("ifOperStatus", "3");
    let input = input.display("down").had_previous(true).label("ifName", "ge-0/0/3");
    let expected = concat!(
        r#"{"time":"2026-12-25T10:00:00.123456Z","kind":"value","monitor":"ports","agent":"sw1","#,
        r#""oid":"1.3.6.1.2.1.2.2.1.8.3","name":"ifOperStatus","index":"3","type":"integer","#,
        r#""value":2,"display":"down","filter":"state-change","had_previous":true,"#,
        r#""labels":{"ifName":"ge-0/0/3"},"id":"test-0"}"#,
        "\n"
    );
    assert_eq!(line("ports", "state-change", input.time(1_798_192_800_123_456)), expected);
    assert_eq!(formatter().framing().content_type, "application/x-ndjson");
}

#[test]
fn a_trap_has_its_keys_in_order() {
    let input = Input::trap("1.9").field("count", 7).field("uptime", Value::Timeticks(4711));
    let input = input.field("source", "192.0.2.1:40001").varbind("1.1", 3);
    let input = input.varbind("1.2.0", "é").named("n", "0").display("d").raw(b"\xe9");
    let expected = concat!(
        r#"{"time":"2026-01-01T00:00:00.000000Z","kind":"trap","monitor":"links","agent":"sw1","#,
        r#""source":"192.0.2.1:40001","oid":"1.9","uptime":4711,"varbinds":["#,
        r#"{"oid":"1.1","type":"integer","value":3},{"oid":"1.2.0","name":"n","index":"0","#,
        r#""type":"string","value":"é","display":"d","raw":"e9"}],"count":7,"id":"test-0"}"#,
        "\n"
    );
    assert_eq!(line("links", "", input), expected);
    assert_eq!(parsed(Input::trap("1.9"))["varbinds"], json!([]));
}

#[test]
fn failures_and_alerts_leave_out_what_they_lack() {
    let expected = concat!(
        r#"{"time":"2026-01-01T00:00:00.000000Z","kind":"unreachable","monitor":"uptime","#,
        r#""agent":"sw1","filter":"reachable","reason":"timeout","id":"test-0"}"#,
        "\n"
    );
    assert_eq!(line("uptime", "reachable", Input::failure("timeout")), expected);
    let expected =
        r#"{"time":"2026-01-01T00:00:00.000000Z","kind":"alert","a":true,"id":"test-0"}"#;
    assert_eq!(line("", "", Input::alert().field("a", true)).trim_end(), expected);
}

#[test]
fn every_type_is_written_in_full() {
    for (value, name, expected) in [
        (Value::Null, "null", json!(null)),
        (Value::Integer(i64::MIN), "integer", json!(i64::MIN)),
        (Value::Counter32(0), "counter32", json!(0)),
        (Value::Counter64(u64::MAX), "counter64", json!(u64::MAX)),
        (Value::Gauge32(12345), "gauge32", json!(12345)),
        (Value::Timeticks(123456789), "timeticks", json!(123456789)),
        (Value::Float(-0.25), "float", json!(-0.25)),
        (Value::Float(-f64::MIN_POSITIVE), "float", json!(-f64::MIN_POSITIVE)),
        (Value::Float(f64::NAN), "float", json!(null)),
        (Value::Float(f64::INFINITY), "float", json!(null)),
        (Value::String(""), "string", json!("")),
        (Value::Bytes(b"\x00\x1b\xff"), "bytes", json!("001bff")),
        (Value::Oid("1.3.6"), "oid", json!("1.3.6")),
        (Value::Ip("192.0.2.1"), "ip", json!("192.0.2.1")),
    ] {
        let record = parsed(Input::value(value));
        assert_eq!((&record["type"], record.get("value")), (&json!(name), Some(&expected)));
    }
}

#[test]
fn integers_of_every_length_keep_their_digits() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut numbers: Vec<u64> = (0..10_000).map(|n| n * 10_001).collect();
    numbers.extend((0..20).flat_map(|n| [10u64.pow(n) - 1, 10u64.pow(n), 10u64.pow(n) + 1]));
    numbers.extend((0..5000).map(|n| random.u64(..) >> (n % 64)));
    let lines = formatter().format(numbers.iter().map(|&n| Input::value(Value::Counter64(n))));
    for (row, (number, line)) in numbers.into_iter().zip(lines).enumerate() {
        let line = String::from_utf8(line.unwrap()).unwrap();
        assert!(line.ends_with(&format!(":{number},\"id\":\"test-{row}\"}}\n")), "{line}");
    }
}

#[test]
fn records_of_every_length_fit_as_the_buffers_grow() {
    let mut reused = formatter();
    for length in (1..300).chain([70_000]) {
        let text = "x".repeat(length);
        let trap = Input::trap("1.9").agent(&text).label("k", &text).varbind("1.1", &text);
        for formatter in [&mut reused, &mut formatter()] {
            let body = formatter.body([trap.clone().named(&text, "0")]);
            let record: serde_json::Value = serde_json::from_slice(&body).unwrap();
            let varbind = &record["varbinds"][0];
            let texts =
                [&record["agent"], &record["labels"]["k"], &varbind["name"], &varbind["value"]];
            assert_eq!(texts, [&json!(text); 4]);
        }
    }
}

#[test]
fn a_quote_is_escaped_at_every_place_in_a_string() {
    for (length, at) in (1..26).flat_map(|length| (0..length).map(move |at| (length, at))) {
        let text = format!("{}\"{}", "a".repeat(at), "b".repeat(length - at - 1));
        assert_eq!(parsed(Input::value(&text))["value"], text);
    }
}

#[test]
fn times_agree_with_chrono() {
    let (first, last) = (-62_167_219_200_000_000, 253_402_300_799_999_999);
    let mut random = fastrand::Rng::with_seed(1);
    let mut times = vec![first, last, -1, 0, 1, 951_782_400_000_000, 4_107_542_400_000_000];
    times.extend((0..5000).map(|_| random.i64(first..=last)));
    let lines = formatter().format(times.iter().map(|&time| Input::alert().time(time)));
    for (time, line) in times.into_iter().zip(lines) {
        let expected = chrono::DateTime::from_timestamp_micros(time).unwrap();
        let record: serde_json::Value = serde_json::from_slice(&line.unwrap()).unwrap();
        assert_eq!(record["time"], expected.to_rfc3339_opts(chrono::SecondsFormat::Micros, true));
    }
    let beyond = [first - 1, last + 1, i64::MIN, i64::MAX].map(|time| Input::alert().time(time));
    assert!(formatter().format(beyond).iter().all(Result::is_err));
}

const ACTIVE: &str = "\0\n\r\x1b\x1f\x7f\u{80}\u{9b}\u{9f}\u{61c}\u{200e}\u{200f}\u{2028}\u{2029}\
                      \u{202a}\u{202e}\u{2066}\u{2069}";

fn random_text(random: &mut fastrand::Rng) -> String {
    let odd: Vec<char> = ACTIVE.chars().chain("\"\\é€😀".chars()).collect();
    let length = random.usize(1..80);
    let character = |_| match random.u8(..40) {
        0 => odd[random.usize(..odd.len())],
        1 => random.char(..),
        _ => random.char(' '..='~'),
    };
    (0..length).map(character).collect()
}

#[test]
fn any_text_comes_back_whole_and_is_safe_on_a_terminal() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut formatter = formatter();
    for batch in 0..100 {
        // Few texts, so that subjects and objects repeat within a batch.
        let texts = [(); 3].map(|()| random_text(&mut random));
        let rows = [(); 20].map(|()| [(); 3].map(|()| &*texts[random.usize(..3)]));
        let inputs = rows.map(|[a, b, c]| {
            Input::value(a).agent(b).named(c, a).display(b).label(a, c).field("note", c)
        });
        let lines = formatter.origin(&texts[0], &texts[1]).format(inputs);
        for (row, ([a, b, c], line)) in rows.into_iter().zip(lines).enumerate() {
            let line = String::from_utf8(line.unwrap()).unwrap();
            let line = line.strip_suffix('\n').unwrap();
            assert!(!line.contains(|c: char| c.is_control() || ACTIVE.contains(c)), "{line:?}");
            let expected = json!({
                "time": "2026-01-01T00:00:00.000000Z", "kind": "value", "monitor": texts[0],
                "agent": b, "oid": "1.3.6.1.2.1.1.3.0", "name": c, "index": a, "type": "string",
                "value": a, "display": b, "filter": texts[1], "note": c, "labels": {a: c},
                "id": format!("test-{}", batch * 20 + row),
            });
            assert_eq!(serde_json::from_str::<serde_json::Value>(line).unwrap(), expected);
        }
    }
}

#[test]
fn an_alarm_has_an_index_and_no_oid_or_value() {
    let alarm = Input::alarm("port-down", "raised").named("", "3");
    let expected = r#""kind":"alarm","monitor":"m","agent":"sw1","index":"3","alarm":"port-down","state":"raised","id""#;
    assert!(line("m", "", alarm).contains(expected));
}
