//! OIDs with their names, and values as records have them.

mod address;
mod decoder;
mod objects;
mod stamp;

pub use self::decoder::{DecodeOptions, Decoder, Reading, Rules, bare_number, spelled_oid};
pub use self::objects::{Object, Objects};
pub use self::stamp::Stamp;
