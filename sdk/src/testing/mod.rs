//! Runs a filter or a formatter natively, under plain `cargo test`.
//!
//! The harnesses build real batches, and run the same code over them as a compiled module does.
//! Time stands still until a test moves it.
//!
//! ```
//! # use trapline_sdk::{Filter, NoParams, Output, Row};
//! # struct Restarts;
//! # impl Filter for Restarts {
//! #     const NAME: &str = "restarts";
//! #     const ABOUT: &str = "Passes the first value after a restart.";
//! #     type Params = NoParams;
//! #     type State = ();
//! #     fn new(_: NoParams) -> Result<Self, String> { Ok(Self) }
//! #     fn sample(&mut self, _: &mut (), row: Row, out: &mut Output) {
//! #         if row.restarted() { out.pass(); }
//! #     }
//! # }
//! use trapline_sdk::Value;
//! use trapline_sdk::testing::{FilterHarness, Input};
//!
//! let mut filter = FilterHarness::<Restarts>::new("{}")?;
//! let passed = filter.feed([Input::value(1), Input::value(2).restarted()]);
//! assert_eq!(passed.len(), 1);
//! assert_eq!(passed[0].value, Value::Integer(2));
//! assert!(passed[0].event);
//! # Ok::<(), String>(())
//! ```

mod checks;
mod filter;
mod formatter;
mod input;
mod row;

pub use filter::{FilterHarness, Outcome};
pub use formatter::FormatterHarness;
pub use input::{Input, START};
pub use row::with_row;
