//! Labels for the parts of a row's index.

use std::convert::identity;

use serde_json::json;

use super::read_rules::Pairs;
use crate::declare::*;
use crate::labels;
use crate::problems::Quoted;
use crate::syntax::Node;

table! {
    /// `label`, `label:type`, or a table.
    #[derive(Clone, Debug, PartialEq)]
    pub struct IndexLabel {
        /// The label's key. `_` skips the part.
        pub label: Box<str> = key("as", LABEL_KEY).required(),
        /// What the part is, and how it is written.
        pub kind: IndexType = key("type", INDEX_TYPES).default(IndexType::Number),
        /// The number of the index at which it begins, counted from 1. By default, after the last part.
        pub at: Option<u8> = key("at", Integer(1..=128)).optional(),
        /// A string has this many bytes, and no count before them.
        pub size: Option<u8> = key("size", Integer(1..=128)).optional(),
        /// A string has all the numbers that are left, and no count before them.
        pub implied: bool = key("implied", BOOLEAN).default(false),
        /// Numbers, each with the word that is written for it. Others stay as they are.
        pub enumeration: Vec<(Box<str>, Box<str>)> = key("enum", Pairs(TEXT)).default_empty(),
        /// As `enum`, but any other value gives no label.
        pub map: Vec<(Box<str>, Box<str>)> = key("map", Pairs(TEXT)).default_empty(),
    }
    rules: [
        Rule::NotBoth("size", "implied", "a string has a `size` or is `implied`, not both"),
        Rule::NotBoth("enum", "map", "give `enum` or `map`, not both"),
    ];
    finish: check_length;
}

fn check_length(part: IndexLabel, keys: &Keys) -> IndexLabel {
    if !matches!(part.kind, IndexType::Text | IndexType::ExactText | IndexType::Hex) {
        for key in ["size", "implied"].into_iter().filter(|key| keys.has(key)) {
            keys.refuse(key, "is only for the types text, exact-text and hex");
        }
    }
    part
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexType {
    /// One number.
    Number,
    /// Four or sixteen numbers, with or without their count before them.
    Ip,
    /// Six numbers.
    Mac,
    /// A count, and that many characters.
    Text,
    /// All the numbers that are left, as characters.
    ImpliedText,
    /// As `Text`, with its trailing zeros.
    ExactText,
    /// A count, and that many bytes.
    Hex,
    UpperMac,
    /// Four numbers.
    Ipv4,
    /// Sixteen numbers, written with every digit.
    FullIpv6,
    /// An InetAddressType, a count, and the address.
    TypedIp,
    TypedIpWithoutCount,
    /// An LldpPortIdSubtype, a count, and the id.
    LldpPortId,
}

const INDEX_TYPES: Choice<IndexType> = Choice(&[
    ("number", IndexType::Number),
    ("ip", IndexType::Ip),
    ("mac", IndexType::Mac),
    ("text", IndexType::Text),
    ("implied-text", IndexType::ImpliedText),
    ("exact-text", IndexType::ExactText),
    ("hex", IndexType::Hex),
    ("upper-mac", IndexType::UpperMac),
    ("ipv4", IndexType::Ipv4),
    ("full-ipv6", IndexType::FullIpv6),
    ("typed-ip", IndexType::TypedIp),
    ("typed-ip-without-count", IndexType::TypedIpWithoutCount),
    ("lldp-port-id", IndexType::LldpPortId),
]);

const SHORT: Plain<IndexLabel> = Plain {
    read: |field| field.parsed(parse_short),
    write: |part| Node::Text(format!("{}:{}", part.label, INDEX_TYPES.word(&part.kind)).into()),
    schema: |_| {
        let pattern = format!("^([^:]+|.+:({}))$", INDEX_TYPES.words().join("|"));
        json!({"type": "string", "pattern": pattern})
    },
};

fn plain(label: &str, kind: IndexType) -> IndexLabel {
    IndexLabel { label: label.into(), kind, ..IndexLabel::absent() }
}

fn parse_short(text: &str) -> Result<IndexLabel, String> {
    let (label, kind) = text.rsplit_once(':').unwrap_or((text, "number"));
    let found = INDEX_TYPES.0.iter().find(|(word, _)| word.eq_ignore_ascii_case(kind.trim()));
    let Some(&(_, kind)) = found else {
        let (known, kind) = (INDEX_TYPES.words().join(", "), Quoted(kind));
        return Err(format!("the type must be one of {known}, not {kind}"));
    };
    labels::check_key(label.trim())?;
    Ok(plain(label.trim(), kind))
}

pub(super) fn index_labels() -> impl Codec<Value = Vec<IndexLabel>> {
    let part = Shorthand {
        short: SHORT,
        expand: identity,
        shorten: |part| (*part == plain(&part.label, part.kind)).then_some(part),
    };
    list(Defined("IndexLabel", IndexLabel::ABOUT, part), 0..=32)
}
