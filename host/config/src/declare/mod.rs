//! The means to declare a key once: its name, type, default, range and description.
//!
//! [`table!`], [`tagged!`] and [`one_of!`] make a Rust type and its [`Declared`] of a list of
//! keys. Each key has a [`Codec`], which reads, writes and describes its value, and shows the
//! secrets and references in it.

mod codec;
mod collections;
mod key;
mod macros;
mod one_or_more;
mod read;
mod rules;
mod scalars;
mod schema;
mod table;
mod visit;
mod write;

pub(crate) use codec::{Codec, Defined, OrElse, Plain, or_empty};
pub(crate) use collections::{ByOid, OidKeyed, list};
pub(crate) use key::{Member, Unkeyed, key, member};
pub(crate) use macros::{one_of, table, tagged};
pub(crate) use one_or_more::OneOrMore;
pub use read::check_name;
pub(crate) use read::{Field, Keys, MAX_LABELS, MAX_NAME_BYTES, MAX_TEXT_BYTES, unknown_key};
pub(crate) use rules::Rule;
pub(crate) use scalars::*;
pub(crate) use schema::{Definitions, TableSchema, extended, string};
pub(crate) use table::{Declared, Shorthand, Tagged, inline, nested};
pub(crate) use visit::{Item, ItemMut, Visit, VisitMut};
pub(crate) use write::{Secrets, Writer, as_text, displayed};
