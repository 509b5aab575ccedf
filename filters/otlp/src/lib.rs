//! Writes values as OpenTelemetry metrics, for OTLP over HTTP.

use trapline_common::otlp::{self, Resources};
use trapline_common::{LabelSyntax, Samples, protobuf};
use trapline_sdk::{FormatError, Formatter, Framing, Id, Record, Value};

// The fields of `Metric`, of `Gauge` and `Sum`, and of `NumberDataPoint`.
const METRIC_NAME: u8 = 1;
const METRIC_UNIT: u8 = 3;
const METRIC_GAUGE: u8 = 5;
const METRIC_SUM: u8 = 7;
const DATA_POINTS: u8 = 1;
const SUM_TEMPORALITY: u8 = 2;
const SUM_IS_MONOTONIC: u8 = 3;
const POINT_TIME: u8 = 3;
const POINT_AS_DOUBLE: u8 = 4;
const POINT_AS_INT: u8 = 6;
const POINT_ATTRIBUTES: u8 = 7;
const POINT_FLAGS: u8 = 8;

const CUMULATIVE: u64 = 2;
const NO_RECORDED_VALUE: u64 = 1;

trapline_sdk::params! {
    struct Params {
        /// Whether a value that is no number becomes NAME_info, with its text as the attribute
        /// `value`. Each new text is then a new series.
        #[serde(default)]
        text_as_info: bool,
    }
}

struct Attributes;

impl LabelSyntax for Attributes {
    fn write(key: &str, value: &str, out: &mut Vec<u8>) {
        otlp::string_attribute(POINT_ATTRIBUTES, key, value, out);
    }
}

struct Otlp {
    samples: Samples<Attributes>,
    resources: Resources,
}

impl Formatter for Otlp {
    const NAME: &str = "otlp";
    const ABOUT: &str = "Writes values as OpenTelemetry metrics, for OTLP over HTTP.";
    const METRICS: bool = true;
    type Params = Params;

    fn new(Params { text_as_info }: Params) -> Result<Self, String> {
        Ok(Self { samples: Samples::new(text_as_info), resources: Resources::default() })
    }

    fn framing(&self) -> Framing {
        otlp::framing()
    }

    fn start_batch(&mut self) {
        self.samples.start_batch();
        self.resources.start_batch();
    }

    #[inline(always)]
    fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let Some(sample) = self.samples.of(record) else { return Ok(()) };
        let time = otlp::nanoseconds(record)?;
        let unit = record.field("unit").and_then(Value::as_str).filter(|_| !sample.is_info);
        let value = sample.value.map(|number| match number.as_i128().map(i64::try_from) {
            Some(Ok(exact)) => (POINT_AS_INT, exact.cast_unsigned()),
            _ => (POINT_AS_DOUBLE, number.as_f64().to_bits()),
        });

        // Each message's length comes before it.
        let small_number = protobuf::number_size(1);
        let point = sample.labels_size()
            + protobuf::FIXED64_SIZE
            + value.map_or(small_number, |_| protobuf::FIXED64_SIZE);
        let data = protobuf::size(point) + if sample.is_counter { 2 * small_number } else { 0 };
        let metric = protobuf::size(sample.name.len())
            + unit.map_or(0, |unit| protobuf::size(unit.len()))
            + protobuf::size(data);

        self.resources.open(record, metric, out);
        protobuf::bytes(METRIC_NAME, sample.name, out);
        if let Some(unit) = unit {
            protobuf::bytes(METRIC_UNIT, unit.as_bytes(), out);
        }
        protobuf::open(if sample.is_counter { METRIC_SUM } else { METRIC_GAUGE }, data, out);
        protobuf::open(DATA_POINTS, point, out);
        sample.write_labels(out);
        // It has no start time: a device does not tell when a counter was last reset.
        protobuf::fixed64(POINT_TIME, time, out);
        match value {
            Some((field, bits)) => protobuf::fixed64(field, bits, out),
            None => protobuf::number(POINT_FLAGS, NO_RECORDED_VALUE, out),
        }
        if sample.is_counter {
            protobuf::number(SUM_TEMPORALITY, CUMULATIVE, out);
            protobuf::number(SUM_IS_MONOTONIC, 1, out);
        }
        Ok(())
    }
}

trapline_sdk::export_formatter!(Otlp);
