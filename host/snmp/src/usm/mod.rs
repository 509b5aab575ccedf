//! The user-based security model of SNMPv3: RFC 3414, with the hashes of RFC 7860 and AES.
//!
//! A [`User`] is made once for each credential, and gives [`Keys`] for each engine. A [`Session`]
//! is our side of polling one agent. A [`Gate`] checks the notifications of all senders.

mod cipher;
mod clocks;
mod gate;
mod hash;
mod key_trial;
mod keys;
mod level;
mod message;
mod refusal;
mod session;
mod step;

pub use gate::{Credit, Gate, LocalEngine, Passage, Reply};
pub use keys::{Keys, User};
pub use level::Level;
pub use message::{Envelope, ScopedPdu, V3Message};
pub use refusal::Refusal;
pub use session::Session;
pub use step::Step;
