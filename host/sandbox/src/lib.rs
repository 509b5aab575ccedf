//! Loads, limits and calls WebAssembly modules.
//!
//! A module reaches nothing but its log. Each call runs under [`Limits`], and all that
//! it returns is checked before anyone else sees it. After a [`Fault`] an instance is of no more
//! use: make a new one.

mod bindings;
mod cache;
mod capacity;
mod comparison;
mod demand;
mod error;
mod filter;
mod formatter;
mod guest;
mod health;
mod instance;
mod interface;
mod limits;
mod log;
mod module;
mod params;
mod sandbox;
mod sharing;
mod verdict;
mod wasi;

pub use comparison::{Comparison, Difference, Differences};
pub use demand::{CapacityError, Demand};
pub use error::{Fault, LoadError};
pub use filter::{FilterInstance, Grouping};
pub use formatter::{Formatted, FormatterInstance, Framing};
pub use health::{Health, Report};
pub use limits::Limits;
pub use log::LogLine;
pub use module::{Description, Module, World};
pub use params::ParamError;
pub use sandbox::Sandbox;
pub use verdict::{Entry, Origin, Verdict};
