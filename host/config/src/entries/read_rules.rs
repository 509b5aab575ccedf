//! How a monitor reads the values at and below certain OIDs.

use serde_json::json;
use trapline_model::Name;

use super::matching::{PATTERN, Pattern};
use super::read_as::{DISPLAY_HINT, READING, ReadAs, TIME_FORMAT};
use super::values::texts;
use crate::declare::*;
use crate::oid::{OidRole, OidText};
use crate::syntax::{Node, Origin};

const MAX_NAME_BYTES: usize = 128;
const MAX_UNIT_BYTES: usize = 32;
const MAX_WORDS: usize = 4096;

table! {
    /// A way of reading, or a table.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct ReadRule {
        /// The rule's own key in `read`. It holds for all OIDs below this one.
        pub oid: OidText = Unkeyed::default(),
        /// The value's name, in place of the MIB's. Its index is what follows the rule's OID.
        pub name: Option<Name> = key("name", VALUE_NAME).optional(),
        /// How to read the value. By default, as it comes.
        pub read_as: Option<ReadAs> = key("as", READING).optional(),
        /// Writes a string's bytes as this DISPLAY-HINT of RFC 2579 says.
        pub display_hint: Option<Box<str>> = key("display-hint", DISPLAY_HINT).optional(),
        /// A regular expression. The value is its first group, or null where it is not found.
        pub extract: Option<Pattern> = key("extract", PATTERN).optional(),
        /// In place of that group, a text in which `$1` stands for it, `$2` for the next, and so on.
        pub replace: Option<Box<str>> = key("replace", TEXT).optional(),
        /// Tried in order, where `extract` gives nothing, or no number that is asked for.
        pub or_extract: Vec<Extract> = key("or-extract", list(nested(), 0..=64)).default_empty(),
        /// A text that is a number and nothing else, or a word of `enum`, becomes that number.
        pub number: bool = key("number", BOOLEAN).default(false),
        /// Reads a text such as `%Y-%m-%d %H:%M` as seconds since 1970.
        pub time_format: Option<Box<str>> = key("time-format", TIME_FORMAT).optional(),
        /// Values that become null.
        pub missing: Vec<Box<str>> = key("missing", texts()).default_empty(),
        /// Values or their displays, each with the number or text that it becomes. `*` stands for
        /// all others, which are otherwise null.
        pub map: Vec<(Box<str>, Mapped)> = key("map", Pairs(MAPPED)).default_empty(),
        /// Multiplies the number.
        pub scale: Real = key("scale", REAL).default(Real(1.0)),
        /// Is added to the number, after `scale`.
        pub offset: Real = key("offset", REAL).default(Real(0.0)),
        /// As UCUM writes it, such as `Cel`, `By` or `%`.
        pub unit: Option<Name> = key("unit", UNIT).optional(),
        /// Numbers, each with the word that is its `display`.
        pub enumeration: Vec<(Box<str>, Box<str>)> = key("enum", Pairs(TEXT)).default_empty(),
        /// How metric outputs show it. By default, a counter or a gauge, as its type says.
        pub metric: Option<MetricKind> = key("metric", METRIC_KINDS).optional(),
        /// The label that holds the text, the state or the bit. By default, the value's name.
        pub metric_label: Option<Box<str>> = key("metric-label", LABEL_KEY).optional(),
        /// What a scrape says that it is.
        pub help: Option<Box<str>> = key("help", TEXT).optional(),
    }
    rules: [
        Rule::Needs("replace", "extract", "needs `extract`"),
        Rule::Needs("or-extract", "extract", "needs `extract`"),
    ];
}

table! {
    /// An item of `or-extract`.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Extract {
        /// As in the rule itself.
        pub pattern: Pattern = key("extract", PATTERN).required_or(Pattern::empty),
        /// As in the rule itself.
        pub replace: Option<Box<str>> = key("replace", TEXT).optional(),
    }
}

impl ReadRule {
    pub fn is_scaled(&self) -> bool {
        (self.scale, self.offset) != (Real(1.0), Real(0.0))
    }

    /// Whether it says what the value is, beside how to read it.
    pub fn describes(&self) -> bool {
        self.name.is_some() || self.unit.is_some() || self.metric.is_some() || self.help.is_some()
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
    let rules = ByOid { key: Oid(OidRole::Prefix), value: Named, most: 256, if_empty: None };
    key("read", rules).default_empty()
}

/// One rule, whatever it is for.
pub(super) fn read_rule() -> impl Codec<Value = ReadRule> {
    let expand = |read_as| ReadRule { read_as: Some(read_as), ..ReadRule::absent() };
    Defined("ReadRule", ReadRule::ABOUT, Shorthand { short: READING, expand, shorten: |_| None })
}

/// A rule for values, under which no other number goes by the name of the device's own.
struct Named;

impl Codec for Named {
    type Value = ReadRule;

    fn read(&self, field: Field) -> Option<ReadRule> {
        let rule = read_rule().read(field)?;
        let has_name = matches!(field.node, Node::Table(keys, _) if keys.iter().any(|(key, node)| key == "name" && *node != Node::Null));
        if !has_name && (rule.is_scaled() || !rule.map.is_empty()) {
            return field.refuse(
                "`scale`, `offset` and `map` need a `name`, since the result is not the device's own value",
            );
        }
        Some(rule)
    }

    fn write<'a>(&self, rule: &'a ReadRule, secrets: Secrets) -> Node<'a> {
        read_rule().write(rule, secrets)
    }

    fn schema(&self, definitions: &mut Definitions) -> serde_json::Value {
        read_rule().schema(definitions)
    }
}

/// A finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Real(pub f64);

impl Eq for Real {}

const REAL: Plain<Real> = Plain {
    read: |field| field.parsed(real),
    write: |number| Node::Number(spelled(*number).into()),
    schema: |_| json!({"type": "number"}),
};

fn real(text: &str) -> Result<Real, &'static str> {
    let number = text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite());
    number.map(Real).ok_or("must be a number, such as 0.1")
}

/// As both TOML and JSON read it back.
fn spelled(Real(number): Real) -> String {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        number.to_string()
    } else {
        format!("{number:?}")
    }
}

/// What `map` makes of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mapped {
    Number(Real),
    Text(Box<str>),
}

const MAPPED: Plain<Mapped> = Plain {
    read: |field| match field.node {
        Node::Number(_) => REAL.read(field).map(Mapped::Number),
        Node::Bool(truth) => Some(Mapped::Number(Real(u8::from(*truth).into()))),
        _ => TEXT.read(field).map(Mapped::Text),
    },
    write: |mapped| match mapped {
        Mapped::Number(number) => (REAL.write)(number),
        Mapped::Text(text) => as_text(text),
    },
    schema: |definitions| TEXT.schema(definitions),
};

/// A table with any keys, sorted by key.
pub(super) struct Pairs<C>(pub C);

impl<C: Codec> Codec for Pairs<C> {
    type Value = Vec<(Box<str>, C::Value)>;

    fn read(&self, field: Field) -> Option<Self::Value> {
        let pairs = field.pairs()?;
        if pairs.len() > MAX_WORDS {
            return field.refuse(format_args!("holds more than {MAX_WORDS} items"));
        }
        let read = pairs.iter().filter_map(|(key, node)| {
            Some((Box::from(key.trim()), self.0.read(field.under(key, node))?))
        });
        let mut pairs: Self::Value = read.collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Some(pairs)
    }

    fn write<'a>(&self, pairs: &'a Self::Value, secrets: Secrets) -> Node<'a> {
        let pairs =
            pairs.iter().map(|(key, value)| ((&**key).into(), self.0.write(value, secrets)));
        Node::Table(pairs.collect(), Origin::Braces)
    }

    fn schema(&self, definitions: &mut Definitions) -> serde_json::Value {
        let value = self.0.schema(definitions);
        json!({"type": "object", "additionalProperties": value, "maxProperties": MAX_WORDS})
    }
}

const VALUE_NAME: Plain<Name> = Plain {
    read: |field| {
        field.parsed(|name| {
            let is_fit = (1..=MAX_NAME_BYTES).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte));
            is_fit.then(|| name.into()).ok_or("must be up to 128 letters, digits and _ - . :")
        })
    },
    write: as_text,
    schema: |_| string(MAX_NAME_BYTES, json!({"pattern": "^[-_.:0-9A-Za-z]+$"})),
};

const UNIT: Plain<Name> = Plain {
    read: |field| {
        field.parsed(|unit| {
            let is_fit = unit.len() <= MAX_UNIT_BYTES && crate::labels::is_printable(unit);
            is_fit.then(|| unit.into()).ok_or("must be from 1 to 32 bytes of printable text")
        })
    },
    write: as_text,
    schema: |_| string(MAX_UNIT_BYTES, json!({"examples": ["Cel", "By", "%"]})),
};

/// The key `metric` of an entry of `read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Counter,
    Gauge,
    /// 1, with its display or text in a label.
    Info,
    /// A series for each word of its `enum`, of which one is 1.
    StateSet,
    /// A series for each word of its `enum`, which names the bits.
    Bits,
}

const METRIC_KINDS: Choice<MetricKind> = Choice(&[
    ("counter", MetricKind::Counter),
    ("gauge", MetricKind::Gauge),
    ("info", MetricKind::Info),
    ("state-set", MetricKind::StateSet),
    ("bits", MetricKind::Bits),
]);
