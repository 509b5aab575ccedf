use trapline_sdk::testing::{FormatterHarness, Input};

use crate::Syslog;

fn line_with(params: &str, row: Input) -> String {
    let body = FormatterHarness::<Syslog>::new(params).unwrap().body([row.time(1_500_000)]);
    String::from_utf8(body).unwrap().strip_suffix('\n').unwrap().into()
}

fn line(row: Input) -> String {
    line_with("{}", row)
}

fn link_down() -> Input {
    Input::trap("1.3.5.3").named("linkDown", "").varbind("1.3.8.3", 2).named("ifOperStatus", "3")
}

#[test]
fn a_trap_has_its_severity_its_message_and_three_elements() {
    let trap = link_down().display("down").label("ifName", "Gi0/3").field("severity", "major");
    assert_eq!(
        line(trap.field("message", "Gi0/3 is down").field("count", 4)),
        "<27>1 1970-01-01T00:00:01.500000Z sw1 trapline - trap \
        [record@32473 id=\"test-0\" monitor=\"test\" agent=\"sw1\" oid=\"1.3.5.3\" \
        name=\"linkDown\" severity=\"major\" count=\"4\"][labels@32473 ifName=\"Gi0/3\"]\
        [varbinds@32473 oid1=\"1.3.8.3\" name1=\"ifOperStatus\" value1=\"2\" display1=\"down\"] \
        Gi0/3 is down (4 times)"
    );
}

#[test]
fn each_kind_has_a_priority_and_a_readable_text() {
    let value = Input::value(2).oid("1.3.8.3").named("ifOperStatus", "3").display("down");
    let alarm = |state| {
        Input::alarm("fan", state)
            .field("severity", "critical")
            .field("message", "Fan 1 has failed")
    };
    for (row, priority, text) in [
        (link_down(), "<29>", "] linkDown, ifOperStatus.3 = 2"),
        (value.label("ifName", "Gi0/3"), "<30>", "] ifOperStatus.3 (Gi0/3) = down"),
        (Input::failure("timeout"), "<28>", "] sw1 is unreachable: timeout"),
        (alarm("raised"), "<26>", "] Fan 1 has failed"),
        (alarm("cleared"), "<29>", "] cleared: Fan 1 has failed"),
    ] {
        let line = line(row);
        assert!(line.starts_with(priority) && line.ends_with(text), "{line}");
    }
    assert!(line_with(r#"{"facility": "local7"}"#, link_down()).starts_with("<189>1 "));
}

#[test]
fn what_a_device_wrote_stays_text() {
    let text = "a\r\n<0>1 \"]\\\u{2028}\u{9b}";
    let trap = Input::trap("1.3").agent("zü rich").label("a b=\"]", "x").varbind("1.3.1", text);
    let line = line(trap.field("message", text));
    assert!(line.contains(" z__rich trapline ") && line.contains(" a_b___=\"x\"]"), "{line}");
    let end = concat!(r#"value1="a␍␊<0>1 \"\]\\␤�"] "#, r#"a␍␊<0>1 "]\␤�"#);
    assert!(line.ends_with(end), "{line}");
}

#[test]
fn a_sender_that_is_no_agent_is_named_by_its_address() {
    let line = line(link_down().agent("").field("source", "[2001:db8::7]:4711"));
    assert!(line.contains("Z 2001:db8::7 trapline "), "{line}");
}

#[test]
fn a_long_message_is_cut_and_keeps_its_structure() {
    for length in (0..1200).step_by(7) {
        let text = "é".repeat(length);
        let trap = link_down().agent(&"h".repeat(length)).varbind("1.3.9", &text);
        let line = line_with(r#"{"max-bytes": 1024}"#, trap.field("message", &format!("!{text}")));
        assert!(line.len() <= 1024 && line.contains("\"] !"), "{line}");
        let is_whole = line.contains(&format!("value2=\"{text}\"]"));
        assert!(is_whole || line.contains(" truncated=\"true\"]"), "{line}");
        assert_eq!(line.matches('[').count(), line.matches(']').count(), "{line}");
    }
}
