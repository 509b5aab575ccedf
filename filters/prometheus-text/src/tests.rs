use trapline_sdk::Value;
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::PrometheusText;

const LABELS: &str = r#"agent="sw1",index="3",instance="sw1",job="snmp",monitor="test""#;

fn text(params: &str, rows: impl IntoIterator<Item = Input>) -> String {
    let body = FormatterHarness::<PrometheusText>::new(params).unwrap().body(rows);
    String::from_utf8(body).unwrap().replace(LABELS, "…")
}

fn row<'a>(value: impl Into<Value<'a>>) -> Input {
    Input::value(value).named("x", "3").time(1_798_192_800_123_999)
}

#[test]
fn only_counters_have_a_time() {
    let rows = [row(Value::Counter64(u64::MAX)), row(0.5).counter(), row(Value::Timeticks(7))];
    assert_eq!(
        text("{}", rows),
        "x{…} 18446744073709551615 1798192800123\nx{…} 0.5 1798192800123\nx{…} 7\n"
    );
}

#[test]
fn what_is_not_finite_has_the_formats_spelling() {
    let rows = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(row);
    assert_eq!(text("{}", rows), "x{…} +Inf\nx{…} -Inf\nx{…} NaN\n");
}

#[test]
fn a_devices_text_stays_inside_its_label() {
    let rows = [row(1).label("site", "é\"} 1\nup{\\"), row("a\"b")];
    assert_eq!(
        Vec::from_iter(text(r#"{"text-as-info": true}"#, rows).lines()),
        [r#"x{…,site="é\"} 1\nup{\\"} 1"#, r#"x_info{…,value="a\"b"} 1"#]
    );
}

#[test]
fn a_row_with_help_gives_only_the_comments_of_its_family() {
    let rows =
        [row(Value::Counter32(1)).field("help", "\"a\"\\\nb"), row("text").field("help", "")];
    assert_eq!(
        text(r#"{"text-as-info": true}"#, rows),
        "# HELP x \"a\"\\\\\\nb\n# TYPE x counter\n# TYPE x_info gauge\n"
    );
}

#[test]
fn what_is_no_live_sample_gives_nothing() {
    let rows = [row(1).ended(), row(Value::Null), row("text"), Input::failure("timeout")];
    let with_help = rows.clone().map(|row| row.field("help", "Words."));
    assert_eq!(text("{}", rows.into_iter().chain(with_help)), "");
}
