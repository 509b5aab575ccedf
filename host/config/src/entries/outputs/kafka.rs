//! The keys of a Kafka output.

use std::time::Duration;

use serde_json::json;

use super::network::{ClientTls, timeout};
use crate::address::Address;
use crate::declare::*;
use crate::secret::Secret;
use crate::syntax::Node;

const BROKER_PORT: u16 = 9092;
const MAX_BROKERS: usize = 64;
const MAX_TOPIC_BYTES: usize = 249;

table! {
    /// An output that produces each record as one message, keyed by its agent.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Kafka {
        /// Some of the cluster's brokers, from which it learns of the rest.
        pub brokers: Vec<Address> = key("brokers", BROKERS).required(),
        /// The topic.
        pub topic: Box<str> = key("topic", TOPIC).required(),
        /// Compress each batch of messages.
        pub gzip: bool = key("gzip", BOOLEAN).default(false),
        /// For a connection or an acknowledgement.
        pub timeout: Duration = timeout(),
        /// Connect with TLS. `ca` and `certificate` imply it.
        pub is_tls: bool = key("tls", BOOLEAN).default(false),
        /// The keys for TLS.
        pub tls: ClientTls = inline(),
        /// The SASL mechanism of `user`.
        pub sasl: Option<Sasl> = key("sasl", MECHANISMS).optional(),
        /// The user's name. Needs `password`.
        pub user: Option<Box<str>> = key("user", TEXT).optional(),
        /// The password of `user`.
        pub password: Option<Secret> = key("password", SecretText::Long).optional(),
    }
    rules: [
        Rule::BothOrNeither("user", "password", "give both `user` and `password`, or neither"),
        Rule::BothOrNeither("sasl", "user", "give both `sasl` and `user`, or neither"),
    ];
    finish: imply_tls;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sasl {
    Plain,
    ScramSha256,
    ScramSha512,
}

const MECHANISMS: Choice<Sasl> = Choice(&[
    ("plain", Sasl::Plain),
    ("scram-sha-256", Sasl::ScramSha256),
    ("scram-sha-512", Sasl::ScramSha512),
]);

impl Kafka {
    /// Whether it reaches only brokers that `stored` does, and guards the password as well.
    pub(crate) fn stays_within(&self, stored: &Self) -> bool {
        self.brokers.iter().all(|broker| stored.brokers.contains(broker))
            && (self.is_tls || !stored.is_tls)
            && (self.sasl != Some(Sasl::Plain) || self.sasl == stored.sasl)
    }
}

fn imply_tls(kafka: Kafka, keys: &Keys) -> Kafka {
    if keys.has("tls") && !kafka.is_tls {
        ClientTls::refuse_keys(keys, "does not go with `tls = false`");
    }
    Kafka { is_tls: kafka.is_tls || keys.has("ca") || keys.has("certificate"), ..kafka }
}

/// A list or, as Kafka's own tools take them, one text with commas.
const BROKERS: Plain<Vec<Address>> = Plain {
    read: |field| {
        let parts = field.list(1..=MAX_BROKERS, |item| {
            item.parsed(|text| text.split(',').map(broker).collect::<Result<Vec<_>, _>>())
        })?;
        let brokers = Vec::from_iter(parts.into_iter().flatten().flatten());
        if brokers.len() > MAX_BROKERS {
            return field.refuse(format_args!("holds more than {MAX_BROKERS} items"));
        }
        Some(brokers)
    },
    write: |brokers| Node::List(brokers.iter().map(displayed).collect()),
    schema: |_| {
        let more =
            json!({"pattern": r"^[-_.:, \[\]0-9A-Za-z]+$", "examples": ["kafka1.example:9092"]});
        let item = string(MAX_TEXT_BYTES, more);
        let list = json!({"type": "array", "items": item, "minItems": 1, "maxItems": MAX_BROKERS});
        json!({"anyOf": [item, list]})
    },
};

fn broker(text: &str) -> Result<Address, &'static str> {
    Some(text)
        .filter(|text| !text.contains('/'))
        .and_then(|text| Address::read_or(text, BROKER_PORT).ok())
        .filter(|address| address.fault().is_none())
        .ok_or("must be a host and a port with no scheme, such as \"kafka1.example:9092\"")
}

const TOPIC: Plain<Box<str>> = Plain {
    read: |field| field.parsed(topic),
    write: as_text,
    schema: |_| {
        string(MAX_TOPIC_BYTES, json!({"pattern": "^[-_.0-9A-Za-z]+$", "examples": ["snmp"]}))
    },
};

fn topic(text: &str) -> Result<Box<str>, &'static str> {
    let is_valid = (1..=MAX_TOPIC_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !matches!(text, "." | "..");
    is_valid.then(|| text.into()).ok_or("must be up to 249 letters and digits, with - _ and .")
}
