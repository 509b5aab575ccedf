use trapline_sdk::testing::{FormatterHarness, Input};

use super::Lines;

#[test]
fn a_record_is_one_line_whatever_its_text() {
    let mut formatter = FormatterHarness::<Lines>::new("{}").unwrap();
    let body = formatter.body([Input::value("rack\n7").agent("sw1").oid("1.3.6.1.2.1.1.6.0")]);
    let line = r#"2026-01-01T00:00:00.000000Z value sw1 1.3.6.1.2.1.1.6.0 "rack\n7""#;
    assert_eq!(String::from_utf8(body).unwrap(), format!("{line}\n"));
}
