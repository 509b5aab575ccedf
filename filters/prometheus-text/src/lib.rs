//! Writes values in Prometheus's text exposition format, 0.0.4.
//!
//! Each record is one sample, or the comments of a family. The host puts them in order.

use trapline_common::{LabelSyntax, Sample, Samples, copy, push_number};
use trapline_sdk::{FormatError, Formatter, Framing, Id, Number, Record};

#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Params {
        /// Whether a value that is no number becomes NAME_info, with its text as the label `value`.
        /// Each new text is then a new series.
        #[serde(default)]
        text_as_info: bool,
    }
}

struct Labels;

impl LabelSyntax for Labels {
    fn write(key: &str, value: &str, out: &mut Vec<u8>) {
        out.push(b',');
        copy::word(key.as_bytes(), out);
        out.extend_from_slice(b"=\"");
        escape(value, true, out);
        out.push(b'"');
    }
}

fn escape(text: &str, is_quoted: bool, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    let is_special = |&byte: &u8| byte == b'\\' || byte == b'\n' || byte == b'"' && is_quoted;
    while let Some(at) = rest.iter().position(is_special) {
        out.extend_from_slice(&rest[..at]);
        out.extend_from_slice(&[b'\\', if rest[at] == b'\n' { b'n' } else { rest[at] }]);
        rest = &rest[at + 1..];
    }
    copy::word(rest, out);
}

struct PrometheusText(Samples<Labels>);

impl Formatter for PrometheusText {
    const NAME: &str = "prometheus-text";
    const ABOUT: &str = "Writes values as the text that Prometheus scrapes.";
    const METRICS: bool = true;
    type Params = Params;

    fn new(Params { text_as_info }: Params) -> Result<Self, String> {
        Ok(Self(Samples::new(text_as_info)))
    }

    fn framing(&self) -> Framing {
        Framing::new("text/plain; version=0.0.4; charset=utf-8")
    }

    fn start_batch(&mut self) {
        self.0.start_batch();
    }

    #[inline(always)]
    fn format(&mut self, record: Record, _: Id, out: &mut Vec<u8>) -> Result<(), FormatError> {
        if let Some(sample @ Sample { value: Some(value), .. }) = self.0.of(record) {
            match record.field("help") {
                Some(help) => comments(&sample, help.as_str().unwrap_or_default(), out),
                None => line(&sample, value, record.time(), out),
            }
        }
        Ok(())
    }
}

#[cold]
fn comments(sample: &Sample, help: &str, out: &mut Vec<u8>) {
    if !help.is_empty() {
        out.extend([b"# HELP ", sample.name, b" "].concat());
        escape(help, false, out);
        out.push(b'\n');
    }
    let kind: &[u8] = if sample.is_counter { b" counter\n" } else { b" gauge\n" };
    out.extend([b"# TYPE ", sample.name, kind].concat());
}

#[inline(always)]
fn line(sample: &Sample, value: Number, micros: i64, out: &mut Vec<u8>) {
    copy::word(sample.name, out);
    let start = out.len();
    sample.write_labels(out);
    if let Some(comma) = out.get_mut(start) {
        *comma = b'{';
        out.push(b'}');
    }
    out.push(b' ');
    match value {
        Number::Float(f64::INFINITY) => out.extend_from_slice(b"+Inf"),
        Number::Float(f64::NEG_INFINITY) => out.extend_from_slice(b"-Inf"),
        Number::Float(n) if n.is_nan() => out.extend_from_slice(b"NaN"),
        finite => push_number(finite, out),
    }
    // `rate()` needs the time of the poll. But Prometheus never marks a series with a time stale.
    if sample.is_counter {
        out.push(b' ');
        push_number(Number::Signed(micros.div_euclid(1000)), out);
    }
    out.push(b'\n');
}

trapline_sdk::export_formatter!(PrometheusText);
