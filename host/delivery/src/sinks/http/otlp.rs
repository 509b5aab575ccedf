//! The answers of an OpenTelemetry receiver, which are Protocol Buffers.
//!
//! A success may say that some points or log records were rejected, but not which. The request
//! must then not be sent again.

use prost::Message;

/// `ExportMetricsServiceResponse` and `ExportLogsServiceResponse` alike.
#[derive(Message)]
struct Exported {
    #[prost(message, optional, tag = 1)]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
struct PartialSuccess {
    #[prost(int64, tag = 1)]
    rejected: i64,
    #[prost(string, tag = 2)]
    error_message: String,
}

/// `google.rpc.Status`, the body of a failure.
#[derive(Message)]
struct Status {
    #[prost(string, tag = 2)]
    message: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    /// How many records it left out, of a request that it took.
    pub rejected: usize,
    /// With a success that rejects none, these are a warning.
    pub words: String,
}

impl Reply {
    /// None if the body is not of OTLP, as that of a proxy is not.
    pub fn read(is_success: bool, body: &[u8]) -> Option<Self> {
        if !is_success {
            let words = Status::decode(body).ok()?.message;
            return (!words.is_empty()).then_some(Self { rejected: 0, words });
        }
        let partial = Exported::decode(body).ok()?.partial_success.unwrap_or_default();
        let rejected = partial.rejected.try_into().unwrap_or(0);
        let words = match rejected {
            0 => partial.error_message,
            _ => format!("but rejected {rejected}: {}", partial.error_message),
        };
        Some(Self { rejected, words })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_success_may_reject_or_warn_and_a_failure_says_why() {
        for (is_success, body, expected) in [
            (true, &b""[..], Some((0, ""))),
            (true, b"\x0a\x00", Some((0, ""))),
            (true, b"\x0a\x08\x08\xac\x02\x12\x03old", Some((300, "but rejected 300: old"))),
            (true, b"\x0a\x06\x12\x04slow", Some((0, "slow"))),
            (true, br#"{"partialSuccess":{}}"#, None),
            (false, b"\x08\x03\x12\x03bad", Some((0, "bad"))),
            (false, b"404 page not found", None),
        ] {
            let expected =
                expected.map(|(rejected, words)| Reply { rejected, words: words.into() });
            assert_eq!(Reply::read(is_success, body), expected, "{body:?}");
        }
    }
}
