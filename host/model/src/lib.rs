//! Values, batches, the ledger and time. Nothing here does I/O or reads a clock.

mod alert;
pub mod batch;
mod feed;
mod generations;
pub mod keyword;
pub mod ledger;
pub mod message;
pub mod oid;
mod severity;
mod short;
mod sink;
pub mod terminal;
pub mod time;
pub mod units;
mod value;

pub use alert::{Alert, AlertLimiter};
pub use batch::Batch;
pub use feed::{Feed, Subscription};
pub use generations::Generations;
pub use oid::Oid;
pub use severity::Severity;
pub use short::same_bytes;
pub use sink::{AckToken, Sink};
pub use value::Value;

/// The name of an entry, an event or a module.
pub type Name = std::sync::Arc<str>;

/// The JSON Schema of a record, as the `json` formatter writes it.
pub const RECORD_SCHEMA: &str = include_str!("../schemas/record.json");
