//! Schedules, events, monitors and shards.
//!
//! [`Shard`] holds all the logic of polling and filtering for its share of the agents, and
//! [`Intake`] that of accepting traps. Neither has a socket or reads a clock. [`Engine`] gives each
//! a thread, and joins them to the network.

mod arrivals;
mod commons;
mod directory;
mod engine;
mod floods;
mod histogram;
mod intake;
pub mod net;
mod plan;
mod probe;
mod schedule;
mod shard;
mod share;
mod slab;
mod status;
mod threads;
mod throttle;

pub use arrivals::{Arrival, Traps};
pub use commons::Commons;
pub use directory::Directory;
pub use engine::{Engine, Settings, StartError};
pub use histogram::{Bucket, Distribution, Histogram};
pub use intake::{
    Intake, KeyOrder, MadeKeys, Origin, Refusals, RefusedTraps, Responder, Stranger, Strangers,
};
pub use plan::{Plan, Update, stable_hash};
pub use probe::probe;
pub use shard::{
    Answers, Condition, Examination, Failure, FilterReplay, LatestValue, Monitoring, PollSummary,
    ProfileInUse, Query, ReplayOutcome, ScrapePart, SessionKeys, Shard, ValueColumns, Vitals,
};
pub use share::{Owner, PARTITIONS, Peer, Share, partition_of, place_of};
pub use status::{AgentCounts, Lag, Polls, Status};
pub use threads::resolver::look_up as look_up_host;
pub use trapline_snmp::usm::LocalEngine;
