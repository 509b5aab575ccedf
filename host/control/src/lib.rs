//! [`Control`] takes a change from a document to the store, the outputs and the engine. It knows
//! nothing of HTTP.
//!
//! `control` holds a host's parts, `change` is the way that every change goes, and `lifecycle`
//! starts and stops it. Most other modules add what one kind of request does.

mod access;
mod agents;
mod alarms;
mod backlogs;
mod backup;
mod catalogue;
mod change;
mod cluster;
mod control;
mod counters;
mod entries;
mod history;
mod import;
mod lifecycle;
mod mib_library;
mod mibs;
mod modules;
mod names;
mod offline;
mod precondition;
mod profiles;
mod records;
mod request;
mod scrape;
mod sets;
mod sources;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod tokens;
mod value_names;
mod warnings;

pub use access::{Caller, Role};
pub use agents::{
    AgentCheck, AgentColumns, AgentStatus, AgentSummary, AgentValues, ExplainedMonitor,
    Explanation, Fleet, LastPoll, MissingVariable, ModuleStep, PollOutcome, Polled, Read,
    ReadRequest, Search, Sender, System,
};
pub use alarms::{AlarmSearch, StandingAlarm, StandingAlarms};
pub use backup::Restored;
pub use control::Control;
pub use history::{RevisionWithDiff, Revisions};
pub use import::Imported;
pub use lifecycle::{Parts, TailError};
pub use mib_library::UploadError;
pub use mibs::{ChangedMibs, MibListing, MibUpload};
pub use modules::{
    Deployed, LimitChanges, LoadState, ModuleError, ModuleInspection, ModuleVersion, RunningModule,
};
pub use names::look_up;
pub use offline::Checker;
pub use precondition::{Precondition, etag};
pub use profiles::{ChangedLibrary, LibraryListing, ProfileListing};
pub use records::{ReadError, RecentPage};
pub use request::{Applied, ApplyError, ApplyOptions};
pub use scrape::{ScrapeError, ScrapeTarget};
pub use sets::{Enabled, OutdatedSet, SETS, Set, SetListing};
pub use sources::{
    Discovered, DiscoveredDevice, Discovery, DiscoveryRequest, RefusingAgent, ScanProgress,
    SourceState, SourceStatus,
};
pub use status::{ModuleStatus, Status};
pub use tokens::Token;
pub use trapline_engine::Condition as AgentState;
