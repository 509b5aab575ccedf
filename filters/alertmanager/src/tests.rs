use serde_json::{Value, json};
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::Alertmanager;

const SINCE: &str = "2026-12-25T10:00:00.000Z";
const SINCE_MICROS: i64 = 1_798_192_800_000_000;

fn alarm(state: &str, seconds: i64) -> Input {
    let row = Input::alarm("port-down", state).field("severity", "major").field("since", SINCE);
    row.agent("sw1").named("", "3").time(SINCE_MICROS + seconds * 1_000_000)
}

fn alerts(row: Input) -> Vec<Value> {
    let body = FormatterHarness::<Alertmanager>::new("{}").unwrap().body([row]);
    String::from_utf8(body).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn text_that_can_change_is_no_part_of_the_identity() {
    let row = alarm("raised", 5).label("ifAlias", "to \"core\"\n").label("ifName", "Gi0/3");
    let row = row.label("site", "ams").field("identity", "ifName,site").field("message", "down");
    let expected = json!({
        "labels": {
            "alertname": "port-down", "agent": "sw1", "instance": "sw1", "index": "3",
            "severity": "major", "ifName": "Gi0/3", "site": "ams",
        },
        "annotations": {
            "summary": "down", "ifAlias": "to \"core\"\n", "ifName": "Gi0/3", "site": "ams",
        },
        "startsAt": SINCE,
        "endsAt": "2026-12-25T10:15:05.000000Z",
    });
    assert_eq!(alerts(row), [expected]);
}

#[test]
fn a_clear_first_replaces_the_firing_alert_and_never_ends_before_its_start() {
    let ends = |seconds| {
        Vec::from_iter(alerts(alarm("cleared", seconds)).iter().map(|one| one["endsAt"].clone()))
    };
    assert_eq!(ends(60), [SINCE, "2026-12-25T10:01:00.000000Z"]);
    assert_eq!(ends(-60), [SINCE, SINCE]);
}

#[test]
fn labels_get_valid_keys_and_never_replace_the_alarms_own() {
    let row = alarm("raised", 0).label("1 rack", "7").label("instance", "sw1:161");
    let row = row.label("severity", "low").field("identity", "1 rack,instance,severity");
    let expected = json!({
        "alertname": "port-down", "agent": "sw1", "instance": "sw1:161", "index": "3",
        "severity": "major", "label_severity": "low", "label_1_rack": "7",
    });
    assert_eq!(alerts(row)[0]["labels"], expected);
}

#[test]
fn other_records_are_skipped_and_a_short_lifetime_is_refused() {
    assert!(alerts(Input::trap("1.3.6.1").field("severity", "major")).is_empty());
    let fault = FormatterHarness::<Alertmanager>::new(r#"{"lifetime": "1m"}"#).err().unwrap();
    assert!(fault.starts_with("lifetime: must be at least"), "{fault}");
}
