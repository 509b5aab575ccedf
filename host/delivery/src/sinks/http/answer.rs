//! What a consumer's answer says about the records that it was sent.
//!
//! The words are those of Prometheus's `storage/remote/write_handler.go`, 2.42 to 3.x. It takes all
//! of a body or none, and names only the first fault.

use std::sync::Arc;

use super::influx::PartialWrite;

#[derive(Debug, PartialEq)]
pub enum Answer {
    Taken,
    /// It took the rest.
    Partial(PartialWrite, Arc<str>),
    /// It took all but so many, and does not say which.
    AllBut(usize, Arc<str>),
    /// It took none. The text is the consumer's, and holds no secret.
    Refused(Refusal, Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It says what is wrong with one of the records.
    Record(Fault),
    TooLarge,
    /// A bad record gets this, and so does a wrong URL.
    BadRequest,
    /// Mostly the consumer's own trouble, but some answer so to a record that they cannot take.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Older than all that it takes, in any series.
    OutOfBounds,
    /// Older than its window for samples out of order.
    TooOld,
    /// Its series has a later sample, or another of that time.
    OutOfOrder,
}

impl Answer {
    /// None if the consumer is down, or the output's settings are wrong. `quote` makes the text.
    pub fn read(status: u16, reply: &str, quote: impl FnOnce() -> Arc<str>) -> Option<Self> {
        let reply = reply.trim();
        let refusal = match status {
            200..=299 => return Some(Self::Taken),
            413 => Refusal::TooLarge,
            400 | 409 | 422 => match PartialWrite::read(reply) {
                Some(partial) => return Some(Self::Partial(partial, quote())),
                None => fault_in(reply).map_or(Refusal::BadRequest, Refusal::Record),
            },
            // Prometheus 2.42 lacks this one among the errors that are the sender's.
            500 if reply == "too old sample" => Refusal::Record(Fault::TooOld),
            403 | 500 => Refusal::Error,
            _ => return None,
        };
        Some(Self::Refused(refusal, quote()))
    }
}

fn fault_in(reply: &str) -> Option<Fault> {
    // With more words it is a sample from the future, which means that one of the clocks is wrong.
    if reply == "out of bounds" {
        return Some(Fault::OutOfBounds);
    }
    let known = [
        ("too old sample", Fault::TooOld),
        ("out of order sample", Fault::OutOfOrder),
        ("duplicate sample for timestamp", Fault::OutOfOrder),
    ];
    known.into_iter().find(|(words, _)| reply.contains(words)).map(|(_, fault)| fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_consumers_own_words_blame_a_record() {
        use Refusal::{BadRequest, Error, Record};
        for (status, reply, expected) in [
            (400, "out of order sample\n", Some(Record(Fault::OutOfOrder))),
            (
                400,
                "duplicate sample for timestamp 5; overrides not allowed",
                Some(Record(Fault::OutOfOrder)),
            ),
            (400, "out of bounds\n", Some(Record(Fault::OutOfBounds))),
            (400, "too old sample\n", Some(Record(Fault::TooOld))),
            (500, "too old sample\n", Some(Record(Fault::TooOld))),
            (400, "out of bounds: timestamp is too far in the future", Some(BadRequest)),
            (400, "Client sent an HTTP request to an HTTPS server.", Some(BadRequest)),
            (400, r#"{"error":"database is required"}"#, Some(BadRequest)),
            (400, r#"{"error":"unable to parse '{}': missing fields"}"#, Some(BadRequest)),
            (500, "index out of bounds", Some(Error)),
            (404, r#"{"error":"database not found: \"snmp\""}"#, None),
            (503, "out of order sample", None),
        ] {
            let expected = expected.map(|refusal| Answer::Refused(refusal, "".into()));
            assert_eq!(Answer::read(status, reply, || "".into()), expected, "{status} {reply}");
        }
    }
}
