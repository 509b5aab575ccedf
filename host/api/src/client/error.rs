//! Why a call failed.

use std::fmt::Display;

use ureq::http::StatusCode;

use crate::messages::ProblemDocument;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// It would make the route another.
    #[error("the name is empty")]
    EmptyName,
    #[error("cannot make a request to {base}: {cause}")]
    Request { base: String, cause: String },
    #[error("cannot reach {base}: {cause}")]
    Unreachable { base: String, cause: ureq::Error },
    #[error("{base} answered {status}, and not as a Trapline collector would")]
    Foreign { base: String, status: StatusCode },
    #[error(
        "{base} refused the token from {token_source} (401): it is another collector's, or has been revoked"
    )]
    Unauthorized { base: String, token_source: String },
    /// The change has faults, or conflicts with what the collector has.
    #[error("{}", .0.detail)]
    Rejected(Box<ProblemDocument>),
    /// Any other error that the collector reports.
    #[error("{}", .0.detail)]
    Failed(Box<ProblemDocument>),
    #[error("cannot read the reply of {base}: {cause}")]
    Unreadable { base: String, cause: String },
}

impl ClientError {
    pub(super) fn unreadable(base: &str, cause: impl Display) -> Self {
        Self::Unreadable { base: base.into(), cause: cause.to_string() }
    }
}

pub(super) type Result<T> = std::result::Result<T, ClientError>;
