//! The outcome of reading one reply in a session.

use super::Refusal;
use crate::Pdu;

/// What a reply leads to.
#[derive(Debug)]
pub enum Step<'a> {
    Answer(Pdu<'a>),
    /// The session has learned something, so the request may work if it is sent again. If that
    /// goes on for long, this is why.
    Again(Refusal),
    /// The agent refuses the request.
    Refused(Refusal),
    /// This is not the agent's reply, or it cannot be read. The real one may still come.
    Ignored(Refusal),
}
