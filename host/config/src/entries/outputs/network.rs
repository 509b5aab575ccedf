//! The keys that the outputs over a network share.

use std::time::Duration;

use serde_json::{Value, json};

use crate::declare::*;
use crate::problems::Path;
use crate::secret::Secret;
use crate::secret_reference::or_reference;
use crate::syntax::Node;
use crate::url::{self, Login, Url};

pub(super) fn timeout() -> impl Member<Value = Duration> {
    key("timeout", Timespan(millis(10)..=seconds(600))).default(seconds(10))
}

/// Nothing in UDP tells a sender to slow down, and a backlog would overflow the receiver's buffer.
pub(super) fn max_rate() -> impl Member<Value = u32> {
    key("max-rate", Integer(1..=1_000_000)).default(5_000)
}

table! {
    /// Whom a TLS client trusts, and how it says who it is.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct ClientTls {
        /// The text of the PEM certificates to trust. By default, the system's.
        pub ca: Option<Box<str>> = key("ca", Certificates).optional(),
        /// The text of the collector's PEM certificate chain, for a server that asks for one.
        pub certificate: Option<Box<str>> = key("certificate", PEM).optional(),
        /// The text of the unencrypted PEM key of `certificate`.
        pub key: Option<Secret> = key("key", SecretText::Long).optional(),
    }
    rules: [Rule::BothOrNeither("certificate", "key", "give both `certificate` and `key`, or neither")];
}

impl ClientTls {
    /// A key that is given for a connection in the clear shows that TLS was meant.
    pub(super) fn refuse_keys(keys: &Keys, fault: &str) {
        let given = ["ca", "certificate"].into_iter().filter(|key| keys.has(key));
        given.for_each(|key| keys.refuse(key, fault));
    }
}

const PEM: Plain<Box<str>> = Plain {
    read: |field| field.long_text().map(Box::from),
    write: as_text,
    schema: |definitions| Certificates.schema(definitions),
};

/// The value of the key `url`, without its login. The secrets in its query are masked.
pub(crate) struct UrlText {
    pub schemes: &'static [&'static str],
    pub pattern: &'static str,
    pub example: &'static str,
}

impl UrlText {
    /// The login that the URL was written with, for the output to put in keys of its own.
    pub fn login(&self, keys: &Keys) -> Option<Login> {
        url::parse(keys.text("url")?, self.schemes).ok()?.1
    }
}

impl Codec for UrlText {
    type Value = Url;

    fn read(&self, field: Field) -> Option<Url> {
        field.given_in_place()?.parsed(|text| url::parse(text, self.schemes)).map(|(url, _)| url)
    }

    fn write<'a>(&self, url: &'a Url, secrets: Secrets) -> Node<'a> {
        match secrets {
            Secrets::Masked => Node::Text(url.masked().into()),
            Secrets::Revealed => as_text(url.reveal()),
        }
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let about = "A password in it is a secret, and so are query values, but for harmless ones such as db.";
        let more = json!({"pattern": self.pattern, "examples": [self.example]});
        let schema = or_reference(string(MAX_TEXT_BYTES, more), definitions);
        extended(schema, json!({"description": about}))
    }

    fn visit<'a>(&self, url: &'a Url, path: &Path, visit: &mut Visit<'a, '_>) {
        visit(path, Item::Url(url));
    }

    fn visit_mut<'a>(&self, url: &'a mut Url, path: &Path, visit: &mut VisitMut<'a, '_>) {
        visit(path, ItemMut::Url(url));
    }
}
