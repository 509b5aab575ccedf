use trapline_sdk::Value;
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::{Prometheus, STALE};

#[derive(Debug)]
struct Sample {
    /// As `key=value`, with spaces between, in the order that they came.
    labels: String,
    value: f64,
    time: i64,
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
    let digits = bytes.split_off(..length).unwrap();
    digits.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
}

fn field<'a>(key: u8, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    *bytes = bytes.strip_prefix(&[key])?;
    let length = varint(bytes) as usize;
    Some(bytes.split_off(..length).unwrap())
}

fn decode(body: &[u8]) -> Vec<Sample> {
    let request = snap::raw::Decoder::new().decompress_vec(body).unwrap();
    let (mut request, mut samples) = (&request[..], Vec::new());
    while let Some(mut series) = field(0x0a, &mut request) {
        let mut labels = Vec::new();
        while let Some(mut label) = field(0x0a, &mut series) {
            let pair =
                [0x0a, 0x12].map(|key| str::from_utf8(field(key, &mut label).unwrap()).unwrap());
            assert!(label.is_empty());
            labels.push(pair.join("="));
        }
        let sample = field(0x12, &mut series).unwrap();
        assert_eq!((sample[0], sample[9]), (0x09, 0x10));
        let mut rest = &sample[10..];
        let value = f64::from_le_bytes(sample[1..9].try_into().unwrap());
        samples.push(Sample { labels: labels.join(" "), value, time: varint(&mut rest) as i64 });
        assert!(rest.is_empty() && series.is_empty());
    }
    assert!(request.is_empty());
    samples
}

fn harness(params: &str) -> FormatterHarness<Prometheus> {
    FormatterHarness::new(params).unwrap()
}

/// Less the `instance` and `job` that each has.
fn labels(params: &str, rows: impl IntoIterator<Item = Input>) -> Vec<String> {
    let shorten = |Sample { labels, .. }| {
        assert!(labels.contains(" instance=sw1 job=snmp "), "{labels}");
        labels.replace(" instance=sw1 job=snmp", "")
    };
    decode(&harness(params).body(rows)).into_iter().map(shorten).collect()
}

fn octets() -> Input {
    Input::value(Value::Counter32(7)).oid("1.3.6.1.2.1.2.2.1.10.3").named("ifInOctets", "3")
}

#[test]
fn the_framing_is_that_of_remote_write() {
    let framing = harness("{}").framing().clone();
    assert_eq!(framing.content_type, "application/x-protobuf");
    assert_eq!(framing.content_encoding.unwrap(), "snappy");
    assert_eq!(framing.headers, [("X-Prometheus-Remote-Write-Version".into(), "0.1.0".into())]);
}

#[test]
fn a_value_is_a_sample_in_milliseconds_with_sorted_labels() {
    let long = "é".repeat(200);
    let row =
        octets().label("ifName", &long).label("Zone", "a\nb").label("site", "x").label("no", "");
    let samples = decode(&harness("{}").body([row.time(1_798_192_800_123_999), octets().time(-1)]));
    assert_eq!(
        samples[0].labels,
        format!(
            "Zone=a\nb __name__=ifInOctets agent=sw1 ifName={long} index=3 instance=sw1 job=snmp \
             monitor=test site=x"
        )
    );
    assert_eq!((samples[0].value, samples[0].time, samples[1].time), (7.0, 1_798_192_800_123, -1));
}

#[test]
fn a_rate_never_has_the_name_of_the_devices_own_value() {
    let rate = |name| Input::value(0.5).oid("1.3.6.1.2.1.2.2.1.10.3").named(name, "3");
    let rows = [rate("ifInOctets"), octets(), rate("ifInOctets"), rate("x_rate"), rate("")];
    let samples = decode(&harness("{}").origin("m", "rate").body(rows));
    assert_eq!(
        Vec::from_iter(
            samples.iter().map(|sample| sample.labels.split([' ', '=']).nth(1).unwrap())
        ),
        ["ifInOctets_rate", "ifInOctets", "ifInOctets_rate", "x_rate", "snmp_value_rate"]
    );
    assert!(samples[0].labels.contains(" filter=rate "));
    let scaled = decode(&harness("{}").origin("m", "rate").body([rate("x").counter()]));
    assert!(scaled[0].labels.starts_with("__name__=x "));
    assert!(labels("{}", [rate("snmp_value_rate")])[0].ends_with(" oid=1.3.6.1.2.1.2.2.1.10.3"));
}

#[test]
fn the_users_own_instance_and_job_win_and_no_monitor_is_no_label() {
    let up = || Input::value(1).oid("").named("snmp_up", "");
    let rows = [up().label("instance", "a"), up().label("job", "b"), up().agent("sw2"), up()];
    let samples = decode(&harness("{}").origin("", "").body(rows));
    assert_eq!(
        Vec::from_iter(samples.iter().map(|sample| &sample.labels)),
        [
            "__name__=snmp_up agent=sw1 instance=a job=snmp",
            "__name__=snmp_up agent=sw1 instance=sw1 job=b",
            "__name__=snmp_up agent=sw2 instance=sw2 job=snmp",
            "__name__=snmp_up agent=sw1 instance=sw1 job=snmp",
        ]
    );
}

#[test]
fn a_series_that_ends_gets_the_stale_marker_under_the_same_labels() {
    for row in [octets(), Input::value("rack 7")] {
        let body = harness(r#"{"text-as-info": true}"#).body([row.clone(), row.ended()]);
        let [live, ended] = &decode(&body)[..] else { panic!() };
        assert_eq!((&ended.labels, ended.value.to_bits()), (&live.labels, STALE));
    }
}

#[test]
fn a_record_is_the_same_whatever_came_before_it() {
    let rows = (0..100).map(|n| octets().label(&format!("k{}", n % 40), &format!("v{n}")));
    let together = harness("{}").format(rows.clone());
    assert_eq!(together, Vec::from_iter(rows.flat_map(|row| harness("{}").format([row]))));
}

#[test]
fn every_metric_name_is_valid() {
    let rows =
        [Input::value(1).oid("1.3.9"), octets().named("mib-2", "1"), octets().named("3com.é", "")];
    assert_eq!(
        labels("{}", rows),
        [
            "__name__=snmp_value agent=sw1 monitor=test oid=1.3.9",
            "__name__=mib_2 agent=sw1 index=1 monitor=test",
            "__name__=snmp_3com__ agent=sw1 monitor=test",
        ]
    );
}

#[test]
fn a_label_whose_key_is_taken_or_invalid_gets_a_prefix() {
    let keys = ["agent", "label_agent", "a-b", "a.b", "a_b", "9", "__name__", "filter", "oid"];
    let row = keys.iter().fold(octets(), |row, key| row.label(key, key));
    assert_eq!(
        labels("{}", [row])[0],
        "__name__=ifInOctets a_b=a_b agent=sw1 index=3 label_9=9 label___name__=__name__ \
         label_a_b=a-b label_agent=label_agent label_filter=filter label_label_a_b=a.b \
         label_label_agent=agent label_oid=oid monitor=test"
    );
}

#[test]
fn only_a_missing_reading_is_the_stale_marker() {
    let values = [
        Value::Null,
        f64::from_bits(STALE).into(),
        f64::INFINITY.into(),
        Value::Counter64(u64::MAX),
    ];
    let samples = decode(&harness("{}").body(values.map(Input::value)));
    assert_eq!(samples[0].value.to_bits(), 0x7ff0000000000002);
    assert!(samples[1].value.is_nan() && samples[1].value.to_bits() != STALE);
    assert_eq!((samples[2].value, samples[3].value), (f64::INFINITY, 2f64.powi(64)));
}

#[test]
fn all_but_numbers_is_skipped_and_not_rejected() {
    let rows = [
        Input::value("up"),
        Input::value("up").ended(),
        Input::trap("1.3.9").varbind("1.3", 1),
        Input::failure("timeout"),
        Input::alert(),
        Input::alarm("port-down", "raised"),
    ];
    assert_eq!(harness("{}").format(rows), vec![Ok(vec![]); 6]);
}

#[test]
fn text_can_be_an_info_metric() {
    let mac = Input::value(Value::Bytes(b"\0\xff"));
    let rows = [Input::value("rack 7"), Input::value(""), mac.clone(), mac.display("00:ff")];
    let start = "__name__=x_info agent=sw1 index=0 monitor=test";
    assert_eq!(
        labels(r#"{"text-as-info": true}"#, rows.map(|row| row.named("x", "0"))),
        [" value=rack 7", "", " value=00ff", " value=00:ff"].map(|end| format!("{start}{end}"))
    );
}

#[test]
fn an_unfiltered_row_is_in_a_metric_of_its_own() {
    let rows = [octets(), Input::value(1).oid("1.3.9")];
    let rows = rows.map(|row| row.field("unfiltered", true)).into_iter().chain([octets()]);
    assert_eq!(
        labels("{}", rows),
        [
            "__name__=ifInOctets_unfiltered agent=sw1 index=3 monitor=test",
            "__name__=snmp_value_unfiltered agent=sw1 monitor=test oid=1.3.9",
            "__name__=ifInOctets agent=sw1 index=3 monitor=test",
        ]
    );
}
