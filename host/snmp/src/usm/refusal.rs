//! Why a message is refused, and the counters that report it.

use crate::Malformed;

/// Why a message was not accepted, by us or by the other side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    SecurityLevel,
    NotInTimeWindow,
    UnknownUser,
    UnknownEngine,
    WrongDigest,
    CannotDecrypt,
    UnknownContext,
    /// A response has the message id of a request, but not its request id.
    WrongRequestId,
    /// A report of some other kind.
    Other,
    Malformed(Malformed),
}

/// Each is counted under this OID, its place in [`COUNTED`] from 1, and 0.
pub const USM_STATS: &[u8] = &[0x2b, 6, 1, 6, 3, 15, 1, 1];
const COUNTED: [Refusal; 6] = [
    Refusal::SecurityLevel,
    Refusal::NotInTimeWindow,
    Refusal::UnknownUser,
    Refusal::UnknownEngine,
    Refusal::WrongDigest,
    Refusal::CannotDecrypt,
];

impl Refusal {
    /// As the ledger and an `unreachable` record spell it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::SecurityLevel => "wrong-security-level",
            Self::NotInTimeWindow => "not-in-time-window",
            Self::UnknownUser => "unknown-user",
            Self::UnknownEngine => "unknown-engine",
            Self::WrongDigest => "wrong-digest",
            Self::CannotDecrypt => "cannot-decrypt",
            Self::UnknownContext => "unknown-context",
            Self::WrongRequestId => "wrong-request-id",
            Self::Other => "agent-error",
            Self::Malformed(malformed) => malformed.reason(),
        }
    }

    pub(super) fn from_report(oid: &[u8]) -> Self {
        match (oid.strip_prefix(USM_STATS), oid) {
            (Some(&[number @ 1..=6, ..]), _) => COUNTED[usize::from(number) - 1],
            (_, [0x2b, 6, 1, 6, 3, 12, 1, 4 | 5, ..]) => Self::UnknownContext,
            _ => Self::Other,
        }
    }

    /// The place of its counter, if it has one.
    pub(super) fn counter(self) -> Option<usize> {
        COUNTED.iter().position(|&counted| counted == self)
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}
