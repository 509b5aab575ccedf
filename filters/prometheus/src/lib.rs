//! Writes values as Prometheus remote write 1.0.
//!
//! Each record is one `timeseries` field, so any run of records is a whole `WriteRequest`.

use trapline_common::{LabelSyntax, Samples, copy, protobuf};
use trapline_sdk::{FormatError, Formatter, Framing, Id, Record};

#[cfg(test)]
mod tests;

/// The NaN that ends a series, until its next sample.
const STALE: u64 = 0x7ff0_0000_0000_0002;

trapline_sdk::params! {
    struct Params {
        /// Whether a value that is no number becomes NAME_info, with its text as the label `value`.
        /// Each new text is then a new series.
        #[serde(default)]
        text_as_info: bool,
    }
}

// The fields of `WriteRequest`, `TimeSeries`, `Label` and `Sample`.
const REQUEST_SERIES: u8 = 1;
const SERIES_LABEL: u8 = 1;
const SERIES_SAMPLE: u8 = 2;
const LABEL_NAME: u8 = 1;
const LABEL_VALUE: u8 = 2;
const SAMPLE_VALUE: u8 = 1;
const SAMPLE_TIME: u8 = 2;

struct Labels;

impl LabelSyntax for Labels {
    const NAME_IS_LABEL: bool = true;

    fn write(key: &str, value: &str, out: &mut Vec<u8>) {
        protobuf::open(SERIES_LABEL, protobuf::size(key.len()) + protobuf::size(value.len()), out);
        protobuf::bytes(LABEL_NAME, key.as_bytes(), out);
        protobuf::bytes(LABEL_VALUE, value.as_bytes(), out);
    }
}

struct Prometheus {
    samples: Samples<Labels>,
    snappy: snap::raw::Encoder,
    stamp: Stamp,
}

/// A sample's time as a field. The samples of one reply share it.
#[derive(Default)]
struct Stamp {
    micros: Option<i64>,
    /// Zeros follow it.
    field: Vec<u8>,
    length: usize,
}

impl Stamp {
    const ROOM: usize = 16;

    #[inline(never)]
    fn set(&mut self, micros: i64) {
        self.field.clear();
        protobuf::number(SAMPLE_TIME, micros.div_euclid(1000).cast_unsigned(), &mut self.field);
        (self.micros, self.length) = (Some(micros), self.field.len());
        self.field.extend_from_slice(&[0; Self::ROOM]);
    }
}

impl Formatter for Prometheus {
    const NAME: &str = "prometheus";
    const ABOUT: &str = "Writes values as Prometheus remote write 1.0.";
    const METRICS: bool = true;
    type Params = Params;

    fn new(Params { text_as_info }: Params) -> Result<Self, String> {
        let (samples, snappy) = (Samples::new(text_as_info), snap::raw::Encoder::new());
        Ok(Self { samples, snappy, stamp: Stamp::default() })
    }

    fn framing(&self) -> Framing {
        Framing::new("application/x-protobuf")
            .content_encoding("snappy")
            .http_header("X-Prometheus-Remote-Write-Version", "0.1.0")
    }

    fn start_batch(&mut self) {
        self.samples.start_batch();
    }

    #[inline(always)]
    fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        let Some(sample) = self.samples.of(record) else { return Ok(()) };
        let bits = sample.value.map_or(STALE, |number| number.as_f64().to_bits());
        if self.stamp.micros != Some(record.time()) {
            self.stamp.set(record.time());
        }
        let size = protobuf::FIXED64_SIZE + self.stamp.length;
        protobuf::open(REQUEST_SERIES, sample.labels_size() + protobuf::size(size), out);
        sample.write_labels(out);
        protobuf::open(SERIES_SAMPLE, size, out);
        protobuf::fixed64(SAMPLE_VALUE, bits, out);
        copy::start_of::<{ Stamp::ROOM }>(&self.stamp.field, self.stamp.length, out);
        Ok(())
    }

    fn encode(&mut self, body: Vec<u8>) -> Vec<u8> {
        self.snappy.compress_vec(&body).expect("a body is far below 4 GiB")
    }
}

trapline_sdk::export_formatter!(Prometheus);
