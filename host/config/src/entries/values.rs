//! The lists that several of a monitor's keys hold.

use crate::declare::{Codec, Defined, Oid, TEXT, list, or_empty};
use crate::oid::{OidRole, OidText};

pub(super) fn oids(role: OidRole, most: usize) -> impl Codec<Value = Vec<OidText>> {
    list(or_empty(Oid(role)), 0..=most)
}

pub(super) fn texts() -> impl Codec<Value = Vec<Box<str>>> {
    Defined("Texts", "One text, or a list of them.", list(TEXT, 1..=256))
}
