//! What OpenTelemetry's requests for metrics and for logs have in common.
//!
//! Each record is one `ResourceMetrics` or `ResourceLogs`, so any run of records is a whole request.

use trapline_sdk::{FormatError, Framing, Kind, Record};

use crate::protobuf;
use crate::tags::JOB;

// The fields of a request, of its resources, and of their scopes.
const REQUEST_RESOURCES: u8 = 1;
const RESOURCES_RESOURCE: u8 = 1;
const RESOURCES_SCOPES: u8 = 2;
const SCOPES_SCOPE: u8 = 1;
const SCOPES_ITEMS: u8 = 2;
const RESOURCE_ATTRIBUTES: u8 = 1;
const SCOPE_NAME: u8 = 1;
// Those of `KeyValue` and `AnyValue`.
pub const KEY: u8 = 1;
pub const VALUE: u8 = 2;
pub const STRING_VALUE: u8 = 1;

const SCOPE: &str = "trapline";

/// The header has the host read answers as those of OTLP.
pub fn framing() -> Framing {
    Framing::new("application/x-protobuf").http_header("X-Trapline-Protocol", "otlp")
}

#[inline]
pub fn nanoseconds(record: Record) -> Result<u64, FormatError> {
    let time = u64::try_from(record.time()).ok().and_then(|micros| micros.checked_mul(1000));
    time.ok_or_else(|| "the time is not in the years 1970 to 2553".into())
}

pub fn string_attribute(field: u8, key: &str, value: &str, out: &mut Vec<u8>) {
    let any_value = protobuf::size(value.len());
    protobuf::open(field, protobuf::size(key.len()) + protobuf::size(any_value), out);
    protobuf::bytes(KEY, key.as_bytes(), out);
    protobuf::open(VALUE, any_value, out);
    protobuf::bytes(STRING_VALUE, value.as_bytes(), out);
}

/// The resources of one batch, each rendered once.
#[derive(Default)]
pub struct Resources {
    /// By the key of the subject. Empty until it is needed.
    rendered: Vec<Vec<u8>>,
}

impl Resources {
    pub fn start_batch(&mut self) {
        self.rendered.iter_mut().for_each(Vec::clear);
    }

    /// Writes all that goes before a metric or a log record of `size` bytes.
    #[inline]
    pub fn open(&mut self, record: Record, size: usize, out: &mut Vec<u8>) {
        // An alert is the collector's own, whichever agent it is about.
        let key = if record.kind() == Kind::Alert { 0 } else { record.subject_key() + 1 };
        if self.rendered.len() <= key {
            self.rendered.resize(key + 1, Vec::new());
        }
        let resource = &mut self.rendered[key];
        if resource.is_empty() {
            render(record, resource);
        }
        let scope = protobuf::size(SCOPE.len());
        let scopes = protobuf::size(scope) + protobuf::size(size);
        protobuf::open(REQUEST_RESOURCES, resource.len() + protobuf::size(scopes), out);
        out.extend_from_slice(resource);
        protobuf::open(RESOURCES_SCOPES, scopes, out);
        protobuf::open(SCOPES_SCOPE, scope, out);
        protobuf::bytes(SCOPE_NAME, SCOPE.as_bytes(), out);
        protobuf::open(SCOPES_ITEMS, size, out);
    }
}

/// On the way to Prometheus, these two become `job` and `instance`. Any more would make a `target_info`.
#[inline(never)]
fn render(record: Record, out: &mut Vec<u8>) {
    let (job, instance) = match record.kind() {
        Kind::Alert => (SCOPE, None),
        _ => (record.label("job").unwrap_or(JOB), record.label("instance").or(record.agent())),
    };
    protobuf::nested(RESOURCES_RESOURCE, out, |out| {
        string_attribute(RESOURCE_ATTRIBUTES, "service.name", job, out);
        if let Some(instance) = instance {
            string_attribute(RESOURCE_ATTRIBUTES, "service.instance.id", instance, out);
        }
    });
}
