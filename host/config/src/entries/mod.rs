//! The entries of a configuration, each with the declaration of its keys.

mod agent;
mod credential;
mod event;
mod filter;
mod matching;
mod monitor;
mod outputs;
mod read_rules;
mod schedule;
mod selection;
mod tables;
mod trap_monitor;
mod user;
mod values;
mod window;

pub use agent::Agent;
pub use credential::Credential;
pub use event::START_EVENT;
pub use filter::{FilterUse, OnError, Scope};
pub use matching::{Match, Pattern};
pub use monitor::Monitor;
pub use outputs::*;
pub use read_rules::{Mapped, MetricKind, ReadAs, ReadRule, Real};
pub use schedule::{Cadence, Schedule};
pub use selection::Selection;
pub use tables::{Condition, IndexLabel, IndexType, Join, Tables};
pub use trap_monitor::TrapMonitor;
pub use user::{AuthProtocol, PrivacyProtocol, User, UserSecret};
pub use window::Window;
