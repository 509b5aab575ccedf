//! Write Trapline filters and formatters in Rust.
//!
//! A module is a `cdylib` crate that implements [`Filter`] or [`Formatter`], and names the type in
//! [`export_filter!`] or [`export_formatter!`]. Built for `wasm32-unknown-unknown`, it exports the
//! interface that the host calls. Built natively, it is plain Rust that the [`testing`] harness
//! drives under `cargo test`.
//!
//! ```
//! use trapline_sdk::{Filter, NoParams, Output, OwnedValue, Row, Snapshot};
//!
//! struct Changes;
//!
//! impl Filter for Changes {
//!     const NAME: &str = "changes";
//!     const ABOUT: &str = "Passes the first value of each series, and then changes.";
//!     const SNAPSHOT: Snapshot<Self::State> = Snapshot::version(1);
//!     type Params = NoParams;
//!     type State = Option<OwnedValue>;
//!
//!     fn new(_: NoParams) -> Result<Self, String> {
//!         Ok(Self)
//!     }
//!
//!     fn sample(&mut self, previous: &mut Self::State, row: Row, out: &mut Output) {
//!         let had_previous = previous.is_some();
//!         if row.remember(previous) {
//!             out.pass().had_previous(had_previous);
//!         }
//!     }
//! }
//!
//! trapline_sdk::export_filter!(Changes);
//!
//! use trapline_sdk::testing::{FilterHarness, Input};
//!
//! let mut filter = FilterHarness::<Changes>::new("{}")?;
//! assert_eq!(filter.feed([1, 1, 2].map(Input::value)).len(), 2);
//! # Ok::<(), String>(())
//! ```
//!
//! # In the sandbox
//!
//! A module has no files, network, environment, threads or clock. `println!` goes nowhere, so use
//! [`log()`]. `std::time::Instant::now` panics, so use [`Row::steady_time`] and [`Output::now`].
//!
//! After a panic, the host shows its text with its source file and line, and starts the module
//! afresh. It does the same, and names the limit, when a module runs out of memory, time or stack.

mod bindings;
mod columns;
mod dense;
mod entry;
mod export;
mod filter;
mod formatter;
mod last;
mod log;
mod number;
mod output;
mod owned;
mod params;
mod poll;
mod record;
mod runner;
mod snapshot;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod time;
mod timers;
mod timestamp;
mod uses;
mod value;
mod varbinds;

pub use entry::Entry;
pub use filter::{Accepts, Filter, Row};
pub use formatter::{FormatError, Formatter, Framing, Id};
pub use last::LastValue;
pub use log::{Level, log};
pub use number::Number;
pub use output::Output;
pub use owned::{NamedValues, OwnedValue};
pub use params::NoParams;
pub use poll::{Poll, TableRow};
pub use record::{Kind, Record};
pub use snapshot::Snapshot;
pub use time::{Duration, Instant};
pub use timestamp::Timestamp;
pub use value::Value;
pub use varbinds::{NewVarbind, OwnedVarbinds, Varbind};

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use schemars;
    pub use serde;

    pub use crate::bindings::{filter, formatter};
    pub use crate::export::{Exported, Module};
}

// Lets `params!` be used in this crate as in any other.
extern crate self as trapline_sdk;
