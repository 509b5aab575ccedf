//! Simulated agents and trap senders, for the demo, tests and benchmarks.
//!
//! [`Device`], [`Fleet`] and [`TrapLoad`] hold the logic, and take time as an argument. [`net`]
//! puts them on real sockets, which reach nothing but loopback.

mod agent;
mod counters;
mod device;
mod fleet;
mod health;
mod load;
pub mod net;
mod objects;
mod recording;
mod usm;

pub use device::{Device, Incident};
pub use fleet::{Addresses, Fleet, FleetSummary};
pub use load::TrapLoad;
pub use objects::{Model, oids};
pub use recording::MAX_RECORDING_BYTES;
pub use usm::Security;
