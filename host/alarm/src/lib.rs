//! Alarms that are raised and cleared by traps and polled values. Nothing here does I/O or reads a clock.
//!
//! Give [`Alarms`] each [`Observation`], call [`Alarms::advance`] by its deadline, store what
//! [`Alarms::take_changes`] gives, and only then announce [`Alarms::take_notices`].

mod alarms;
mod condition;
mod instance;
pub mod journal;
mod notice;
mod observation;
mod polls;
mod review;
mod saved;
#[cfg(test)]
mod tests;
mod tracker;

pub use alarms::Alarms;
pub use condition::{fires, is_named, names_in};
pub use notice::{Description, Notice, Reason, records_of};
pub use observation::{
    MISSES_TO_GO, Observation, Observer, PollReport, PollRows, Source, TrapMark, TrapReport,
};
pub use saved::{Change, Saved, SavedAgent};
