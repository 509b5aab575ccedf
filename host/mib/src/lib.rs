//! Names, indexes and display hints, from MIB files and a built-in table.
//!
//! mib-rs parses each module; the linking is ours, so that the built-in table can stand in for a
//! missing import and only one file's syntax tree is in memory at a time.

mod browse;
mod builtin;
mod family;
mod files;
mod hint;
mod index;
mod link;
mod metric;
mod mib_file;
mod module;
mod node;
mod notification;
mod octets;
mod outline;
mod parse;
mod resolve;
mod scope;
mod source;
mod syntax;
mod tree;

pub use browse::TreeNode;
pub use files::{SYSTEM_DIRS, read_dir};
pub use hint::write_by_hint;
pub use metric::Metric;
pub use mib_file::{MAX_FILE_BYTES, MibFile};
pub use module::{MissingImport, ModuleReport};
pub use node::Kind;
pub use resolve::{Place, ResolveError, Resolved};
pub use source::module_names;
pub use syntax::{Octets, Syntax};
pub use tree::{Described, Lookup, Mibs};
