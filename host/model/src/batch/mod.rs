//! Rows in columns, laid out as `wit/types.wit` describes, so they cross into a module as they are.
//!
//! A batch holds every name and label that its rows use. It therefore means the same on any
//! thread, after any change of configuration.

mod columns;
mod copy;
mod heap;
mod record;
mod run;
mod soundness;
mod subjects;

pub use columns::{Batch, Fields, Kind, Objects, Row, Subjects, Varbinds, flag};
pub use copy::{Copier, Edit};
pub use heap::{Heap, Span, Values};
pub use record::{Record, Varbind};
pub use run::Run;
pub use subjects::SubjectWriter;
