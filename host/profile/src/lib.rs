//! Device profiles: what to read from each kind of device, and under which names. No I/O.
//!
//! [`Library::take`] makes a library of a user's files. A monitor's `profiles` are a
//! [`ProfileSet`], which names the [`Candidate`]s for a device. [`parts`] then gives what is to be
//! polled, once it is known which OIDs the device has.

mod format;
mod import;
mod library;
mod lineage;
mod matching;
mod names;
mod parts;
mod profile;
mod resolved;
mod section_keys;
mod set;
mod source;
#[cfg(test)]
mod tests;

pub use library::{Libraries, Library, STANDARD};
pub use matching::{IdPattern, Match};
pub use parts::{Part, parts};
pub use profile::{Common, Profile, Section};
pub use resolved::{ResolvedSection, Shape};
pub use set::{Candidate, Choice, ProfileSet};
pub use source::{
    CheckSection, Imported, MAX_FILE_BYTES, MAX_FILES, MAX_LIBRARY_BYTES, Skipped, SourceFile,
};
