//! The codecs that keys of any kind of entry use.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Value, json};
use trapline_model::{Name, units};

use super::codec::{Codec, Plain};
use super::read::{
    Field, MAX_LABELS, MAX_LONG_TEXT_BYTES, MAX_NAME_BYTES, MAX_PARAMS_BYTES, MAX_PARAMS_DEPTH,
    MAX_SECRET_BYTES, MAX_TEXT_BYTES,
};
use super::schema::{Definitions, string};
use super::visit::{Item, ItemMut, Visit, VisitMut};
use super::write::{Secrets, as_text, from_json};
use crate::kind::Kind;
use crate::labels::{self, Labels};
use crate::oid::{OidRole, OidText};
use crate::problems::Path;
use crate::secret::Secret;
use crate::secret_reference::or_reference;
use crate::syntax::{Node, Origin};

/// The limit of RFC 3411 for the name of a user or a context.
pub(crate) const MAX_SHORT_TEXT_BYTES: usize = 32;

pub(crate) const BOOLEAN: Plain<bool> = Plain {
    read: |field| field.boolean(),
    write: |value| Node::Bool(*value),
    schema: |_| json!({"type": "boolean"}),
};

pub(crate) const TEXT: Plain<Box<str>> = Plain {
    read: |field| field.text().map(Box::from),
    write: as_text,
    schema: |definitions| {
        let schema = json!({"type": ["string", "number", "boolean"], "maxLength": MAX_TEXT_BYTES});
        definitions.define("Text", "Text. A number or a boolean counts as its spelling.", schema)
    },
};

pub(crate) const SHORT_TEXT: Plain<Box<str>> = Plain {
    read: |field| {
        field.parsed(|text| match text.len() {
            ..=MAX_SHORT_TEXT_BYTES => Ok(text.into()),
            _ => Err(format!("must be at most {MAX_SHORT_TEXT_BYTES} bytes long")),
        })
    },
    write: as_text,
    schema: |definitions| {
        let about =
            format!("Text of up to {MAX_SHORT_TEXT_BYTES} bytes. A number counts as its spelling.");
        let schema = json!({"type": ["string", "integer"], "maxLength": MAX_SHORT_TEXT_BYTES});
        definitions.define("ShortText", &about, schema)
    },
};

pub(crate) const NAME: Plain<Name> = Plain {
    read: |field| field.name(),
    write: as_text,
    schema: |definitions| {
        let pattern = r"^[-_.:@]*([0-9A-Za-z]|[^\x00-\x7f])([-_.:@0-9A-Za-z]|[^\x00-\x7f])*$";
        let schema = string(MAX_NAME_BYTES, json!({"pattern": pattern}));
        definitions.define("Name", "Letters and digits, and also - _ . : and @.", schema)
    },
};

/// The schema of what [`labels::is_printable`] takes.
pub(crate) fn printable_schema() -> Value {
    string(labels::MAX_KEY_BYTES, json!({"pattern": r"^[^\x00-\x1f\x7f-\x9f]+$"}))
}

pub(crate) const LABEL_KEY: Plain<Box<str>> = Plain {
    read: |field| field.parsed(|text| labels::check_key(text).map(|()| text.into())),
    write: as_text,
    schema: |definitions| definitions.define("LabelKey", "Printable text.", printable_schema()),
};

pub(crate) const LABELS: Plain<Labels> = Plain {
    read: |field| field.labels(),
    write: |labels| {
        let pairs = labels.iter().map(|(key, value)| (key.into(), as_text(value)));
        Node::Table(pairs.collect(), Origin::Braces)
    },
    schema: |definitions| {
        let schema = json!({
            "type": "object",
            "propertyNames": LABEL_KEY.schema(definitions),
            "additionalProperties": TEXT.schema(definitions),
            "maxProperties": MAX_LABELS,
        });
        definitions.define("Labels", "Keys, each with a text.", schema)
    },
};

/// A module's parameters: an object, or null if they are faulty.
pub(crate) const PARAMS: Plain<Value> = Plain {
    read: |field| Some(field.params().unwrap_or(Value::Null)),
    write: from_json,
    schema: |_| {
        let about = format!(
            "The module's own schema judges them. Up to {} KiB and {MAX_PARAMS_DEPTH} levels.",
            MAX_PARAMS_BYTES >> 10
        );
        json!({"type": "object", "description": about})
    },
};

pub(crate) struct Integer<T>(pub RangeInclusive<T>);

impl<T: Copy + Display + FromStr + Into<u64> + PartialOrd> Codec for Integer<T> {
    type Value = T;

    fn read(&self, field: Field) -> Option<T> {
        field.integer(self.0.clone())
    }

    fn write<'a>(&self, number: &'a T, _: Secrets) -> Node<'a> {
        Node::Number(number.to_string().into())
    }

    fn schema(&self, _: &mut Definitions) -> Value {
        let [minimum, maximum]: [u64; 2] = [*self.0.start(), *self.0.end()].map(Into::into);
        json!({"type": "integer", "minimum": minimum, "maximum": maximum})
    }
}

/// A duration in whole milliseconds.
pub(crate) struct Timespan(pub RangeInclusive<Duration>);

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn days(count: u64) -> Duration {
    seconds(count * 86_400)
}

impl Codec for Timespan {
    type Value = Duration;

    fn read(&self, field: Field) -> Option<Duration> {
        field.duration(self.0.clone())
    }

    fn write<'a>(&self, duration: &'a Duration, _: Secrets) -> Node<'a> {
        Node::Text(units::format_duration(*duration).into())
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let more = json!({
            "pattern": r"^([0-9]+(\.[0-9]+)? *[A-Za-z]+ *)+$",
            "examples": ["500ms", "5s", "1h30m"],
        });
        let about = "Numbers with units, which come to whole milliseconds.";
        let mut schema = definitions.define("Duration", about, string(MAX_TEXT_BYTES, more));
        let [min, max] = [*self.0.start(), *self.0.end()].map(units::format_duration);
        schema["description"] = format!("From {min} to {max}.").into();
        schema
    }
}

/// One of these words, in any letter case. The first for each value is the one that is written.
pub(crate) struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: PartialEq> Choice<T> {
    pub fn word(&self, value: &T) -> &'static str {
        self.0.iter().find(|(_, known)| known == value).map_or("", |(word, _)| word)
    }

    pub fn words(&self) -> Vec<&'static str> {
        self.0.iter().map(|(word, _)| *word).collect()
    }
}

impl<T: Copy + PartialEq> Codec for Choice<T> {
    type Value = T;

    fn read(&self, field: Field) -> Option<T> {
        field.choice(self.0)
    }

    fn write<'a>(&self, value: &'a T, _: Secrets) -> Node<'a> {
        as_text(self.word(value))
    }

    fn schema(&self, _: &mut Definitions) -> Value {
        json!({"type": "string", "enum": self.words()})
    }
}

/// An OID, whose name the host looks up in its MIBs for this role.
pub(crate) struct Oid(pub OidRole);

impl Oid {
    pub fn item<'a>(&self, oid: &'a str) -> Item<'a> {
        Item::Oid(oid, self.0)
    }
}

impl Codec for Oid {
    type Value = OidText;

    fn read(&self, field: Field) -> Option<OidText> {
        field.oid()
    }

    fn write<'a>(&self, oid: &'a OidText, _: Secrets) -> Node<'a> {
        as_text(oid)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        definitions.has_oids = true;
        let about = "Numbers, or a name from a MIB with or without its module and an index.";
        let more = json!({"examples": ["1.3.6.1.2.1.1.3.0", "IF-MIB::ifName", "enterprises.9.1"]});
        definitions.define("Oid", about, string(MAX_TEXT_BYTES, more))
    }

    fn visit<'a>(&self, oid: &'a OidText, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, self.item(oid));
    }
}

/// The name of an entry of this kind, which must exist and cannot be deleted while it is named.
pub(crate) struct Reference(pub Kind);

impl Codec for Reference {
    type Value = Name;

    fn read(&self, field: Field) -> Option<Name> {
        field.name()
    }

    fn write<'a>(&self, name: &'a Name, _: Secrets) -> Node<'a> {
        as_text(name)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        definitions.references.insert(self.0);
        NAME.schema(definitions)
    }

    fn visit<'a>(&self, name: &'a Name, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, Item::Reference(self.0, name));
    }
}

/// Masked wherever it is shown, and encrypted in the store.
pub(crate) enum SecretText {
    Short,
    Long,
}

impl Codec for SecretText {
    type Value = Secret;

    fn read(&self, field: Field) -> Option<Secret> {
        match self {
            Self::Short => field.secret(),
            Self::Long => field.long_text().map(Secret::new),
        }
    }

    fn write<'a>(&self, secret: &'a Secret, secrets: Secrets) -> Node<'a> {
        secrets.write(secret)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let (name, about, length) = match self {
            Self::Short => ("Secret", "Taken exactly as written.", MAX_SECRET_BYTES),
            Self::Long => ("LongSecret", "A secret of up to 64 KiB.", MAX_LONG_TEXT_BYTES),
        };
        let about = format!(
            "{about} The collector shows it as {}, which stands for the stored secret when it is applied.",
            Secret::MASK
        );
        let schema = or_reference(string(length, json!({})), definitions);
        definitions.define(name, &about, schema)
    }

    fn visit<'a>(&self, secret: &'a Secret, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, Item::Secret(secret));
    }

    fn visit_mut<'a>(&self, secret: &'a mut Secret, path: &Path, visit: &mut VisitMut<'a, '_>) {
        visit(path, ItemMut::Secret(secret));
    }
}

/// In PEM, which the host parses before it applies the entry.
pub(crate) struct Certificates;

impl Codec for Certificates {
    type Value = Box<str>;

    fn read(&self, field: Field) -> Option<Box<str>> {
        field.long_text().map(Box::from)
    }

    fn write<'a>(&self, text: &'a Box<str>, _: Secrets) -> Node<'a> {
        as_text(text)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        or_reference(string(MAX_LONG_TEXT_BYTES, json!({})), definitions)
    }

    fn visit<'a>(&self, text: &'a Box<str>, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, Item::Certificates(text));
    }
}
