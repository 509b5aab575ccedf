//! OIDs with their names, and values as records have them.

mod address;
mod decoder;
mod exposure;
mod naming;
mod objects;
mod octets;
mod reading;
mod row_map;
mod rule;
mod stamp;
mod times;

pub use self::decoder::{DecodeOptions, Decoder, Rules, bare_number, spelled_oid};
pub use self::naming::Naming;
pub use self::objects::{Object, Objects, index_key, is_input};
pub use self::octets::write_octets;
pub use self::reading::Reading;
pub use self::row_map::{RowMap, short_index_key};
pub use self::rule::{changes_meaning, find, word_for};
pub use self::stamp::Stamp;
