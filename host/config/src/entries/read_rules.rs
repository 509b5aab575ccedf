//! How a monitor reads the values at and below certain OIDs.

use super::values::texts;
use crate::declare::*;
use crate::oid::{OidRole, OidText};

table! {
    /// A way of reading, or a table.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct ReadRule {
        /// The rule's own key in `read`. It holds for all OIDs below this one.
        pub oid: OidText = Unkeyed::default(),
        /// How to read the value. By default, as it comes.
        pub read_as: Option<ReadAs> = key("as", READING).optional(),
        /// Values that become null.
        pub missing: Vec<Box<str>> = key("missing", texts()).default_empty(),
    }
}

impl OidKeyed for ReadRule {
    fn oid(&self) -> &str {
        &self.oid
    }

    fn with_oid(self, oid: OidText) -> Self {
        Self { oid, ..self }
    }
}

pub(super) fn read_rules() -> impl Member<Value = Vec<ReadRule>> {
    let expand = |read_as| ReadRule { read_as: Some(read_as), ..ReadRule::absent() };
    let rule = Shorthand { short: READING, expand, shorten: |_| None };
    let value = Defined("ReadRule", ReadRule::ABOUT, rule);
    let rules = ByOid { key: Oid(OidRole::Prefix), value, most: 256, if_empty: None };
    key("read", rules).default_empty()
}

/// The key `as` of an entry of `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadAs {
    Text,
    Bytes,
    /// The number in a text such as "0.48 A".
    Number,
    /// An Integer32 that has overflowed.
    Unsigned,
    /// An unsigned integer in up to eight octets, the highest first.
    BigEndian,
    LittleEndian,
}

const READING: Defined<Choice<ReadAs>> = Defined(
    "Reading",
    "A string as `text` or as `bytes`, the first `number` in a text, a negative integer as \
    `unsigned`, or octets as a `big-endian` or `little-endian` integer.",
    Choice(&[
        ("text", ReadAs::Text),
        ("bytes", ReadAs::Bytes),
        ("number", ReadAs::Number),
        ("unsigned", ReadAs::Unsigned),
        ("big-endian", ReadAs::BigEndian),
        ("little-endian", ReadAs::LittleEndian),
    ]),
);
