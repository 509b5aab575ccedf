//! How the agents are doing.

mod check;
mod fleet;
pub(crate) mod poll_error;
mod status;
mod summary;

pub use self::check::{AgentCheck, System};
pub use self::fleet::{Fleet, Search};
pub use self::status::{AgentStatus, Sender};
pub use self::summary::AgentSummary;
