//! How the agents are doing.

mod check;
mod explain;
mod fleet;
pub(crate) mod poll_error;
mod polling;
mod reading;
mod status;
mod steps;
mod summary;

pub use self::check::{AgentCheck, System};
pub use self::explain::{ExplainedMonitor, Explanation};
pub use self::fleet::{Fleet, Search};
pub use self::polling::{LastPoll, PollOutcome, Polled};
pub use self::reading::{MissingVariable, Read, ReadRequest};
pub use self::status::{AgentColumns, AgentStatus, AgentValues, Sender};
pub use self::steps::ModuleStep;
pub use self::summary::AgentSummary;
