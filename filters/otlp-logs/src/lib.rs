//! Writes each record as an OpenTelemetry log record, for OTLP over HTTP.

use std::borrow::Cow;

use trapline_common::otlp::{self, Resources};
use trapline_common::protobuf;
use trapline_sdk::{FormatError, Formatter, Framing, Id, Kind, NoParams, Record, Value};

mod attributes;

// The fields of `LogRecord`.
const TIME: u8 = 1;
const SEVERITY_NUMBER: u8 = 2;
const SEVERITY_TEXT: u8 = 3;
const BODY: u8 = 5;
const ATTRIBUTES: u8 = 6;
const OBSERVED_TIME: u8 = 11;
const EVENT_NAME: u8 = 12;

/// With OpenTelemetry's FATAL, ERROR, WARN2, WARN and INFO.
const SEVERITIES: [(&str, u64); 5] =
    [("critical", 21), ("major", 17), ("minor", 14), WARNING, INFO];
const WARNING: (&str, u64) = ("warning", 13);
const INFO: (&str, u64) = ("info", 9);

#[derive(Default)]
struct OtlpLogs {
    resources: Resources,
    /// Where the record at hand is put together, since its length comes first.
    log: Vec<u8>,
}

impl Formatter for OtlpLogs {
    const NAME: &str = "otlp-logs";
    const ABOUT: &str = "Writes each record as an OpenTelemetry log record, for OTLP over HTTP.";
    type Params = NoParams;

    fn new(_: NoParams) -> Result<Self, String> {
        Ok(Self::default())
    }

    fn framing(&self) -> Framing {
        otlp::framing()
    }

    fn start_batch(&mut self) {
        self.resources.start_batch();
    }

    fn format(&mut self, record: Record, id: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let (time, (word, number), log) =
            (otlp::nanoseconds(record)?, severity(record), &mut self.log);
        log.clear();
        protobuf::fixed64(TIME, time, log);
        protobuf::fixed64(OBSERVED_TIME, time, log);
        protobuf::number(SEVERITY_NUMBER, number, log);
        protobuf::bytes(SEVERITY_TEXT, word.as_bytes(), log);
        protobuf::bytes(EVENT_NAME, format!("trapline.{}", record.kind().name()).as_bytes(), log);
        attributes::any_value(BODY, Value::String(&body(record)), log);
        attributes::write(ATTRIBUTES, record, id, log);
        self.resources.open(record, log.len(), out);
        out.extend_from_slice(log);
        Ok(())
    }
}

fn text<'a>(record: Record<'a>, field: &str) -> Option<&'a str> {
    record.field(field).and_then(Value::as_str).filter(|text| !text.is_empty())
}

fn severity(record: Record) -> (&'static str, u64) {
    let given = text(record, "severity");
    let known = SEVERITIES.into_iter().find(|(word, _)| Some(*word) == given);
    known.unwrap_or(if matches!(record.kind(), Kind::Value | Kind::Trap) { INFO } else { WARNING })
}

fn body(record: Record<'_>) -> Cow<'_, str> {
    if let Some(message) = text(record, "message") {
        return message.into();
    }
    let field = |name| text(record, name).unwrap_or_default();
    let object = match (record.name(), record.index()) {
        (Some(name), Some(index)) => Some(format!("{name}.{index}")),
        (name, _) => name.or(record.oid()).map(String::from),
    };
    match (record.kind(), object) {
        (Kind::Value, object) => {
            let value = match record.display().map_or(record.value(), Value::from) {
                Value::Null => "null".into(),
                value => value,
            };
            format!("{} = {value}", object.unwrap_or_default())
        }
        (Kind::Trap, object) => object.unwrap_or_default(),
        (Kind::Unreachable, object) => {
            format!(
                "{} is unreachable: {}",
                object.as_deref().unwrap_or("the agent"),
                field("reason")
            )
        }
        (Kind::Alarm, _) => format!("{} {}", field("alarm"), field("state")),
        _ => field("reason").into(),
    }
    .into()
}

trapline_sdk::export_formatter!(OtlpLogs);
