//! The keys of an HTTP output.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::network::{UrlText, timeout};
use crate::declare::*;
use crate::problems::Path;
use crate::secret::Secret;
use crate::syntax::{Node, Origin};
use crate::url::{Login, Url};

const MAX_HEADERS: usize = 32;
const AUTHORIZATION: &str = "Authorization";
/// They describe the bytes on the wire, which only the host knows.
const OWN_HEADERS: [&str; 3] = ["content-length", "content-encoding", "transfer-encoding"];

table! {
    /// An output that posts its records.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Http {
        /// The receiver.
        pub url: Url = key("url", URL).required(),
        /// Headers of each request. Every value is a secret.
        pub headers: Vec<(Box<str>, Secret)> = key("headers", Headers).default_empty(),
        /// Compress each body.
        pub gzip: bool = key("gzip", BOOLEAN).default(false),
        /// For one whole request.
        pub timeout: Duration = timeout(),
        /// Records in one request.
        pub max_records: u16 = key("max-records", Integer(1..=50_000)).default(5_000),
        /// The text of the PEM certificates to trust. By default, the system's.
        pub ca: Option<Box<str>> = key("ca", Certificates).optional(),
    }
    finish: take_login;
}

pub(super) const URL: UrlText = UrlText {
    schemes: &["http", "https"],
    pattern: r"^https?://([^\s/?#]*@)?[^\s/?#@:][^\s/?#@]*([/?#]\S*)?$",
    example: "https://collector.example/ingest",
};

pub(super) fn take_login(mut http: Http, keys: &Keys) -> Http {
    let Some(login) = URL.login(keys) else { return http };
    let headers = &mut http.headers;
    if headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION)) {
        keys.refuse("url", "give a user here or an Authorization header, not both");
    } else if headers.len() == MAX_HEADERS {
        keys.refuse("url", format_args!("its user makes more than {MAX_HEADERS} headers"));
    }
    headers.push((AUTHORIZATION.into(), basic_authorization(login)));
    headers.sort_by(|a, b| a.0.cmp(&b.0));
    http
}

/// The header of RFC 7617. With a mask in the login, it is masked as a whole.
fn basic_authorization(Login { user, password }: Login) -> Secret {
    match password.as_deref() {
        Some(Secret::MASK) => Secret::new(Secret::MASK),
        None if user == Secret::MASK => Secret::new(Secret::MASK),
        password => {
            let pair = format!("{user}:{}", password.unwrap_or_default());
            Secret::new(&format!("Basic {}", BASE64_STANDARD.encode(pair)))
        }
    }
}

/// Sorted by name. Every value is a secret, since nothing tells which are.
pub(super) struct Headers;

impl Codec for Headers {
    type Value = Vec<(Box<str>, Secret)>;

    fn read(&self, field: Field) -> Option<Self::Value> {
        let pairs = field.pairs()?;
        if pairs.len() > MAX_HEADERS {
            return field.refuse(format_args!("holds more than {MAX_HEADERS} headers"));
        }
        let read = pairs.iter().enumerate().filter_map(|(position, (name, node))| {
            let header = field.under(name, node);
            let value = header.long_text()?;
            if name.is_empty()
                || !name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
            {
                header.refuse("a header's name is made of letters, digits and -")
            } else if OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name)) {
                header.refuse("the collector sets this header itself")
            } else if pairs[..position]
                .iter()
                .any(|(earlier, _)| earlier.eq_ignore_ascii_case(name))
            {
                header.refuse("is given twice")
            } else if value.contains(char::is_control) {
                header.refuse("must be one line of text")
            } else {
                Some((Box::<str>::from(&**name), Secret::new(value)))
            }
        });
        let mut headers: Vec<_> = read.collect();
        headers.sort_by(|a, b| a.0.cmp(&b.0));
        Some(headers)
    }

    fn write<'a>(&self, headers: &'a Self::Value, secrets: Secrets) -> Node<'a> {
        let pairs = headers.iter().map(|(name, value)| ((&**name).into(), secrets.write(value)));
        Node::Table(pairs.collect(), Origin::Braces)
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        json!({
            "type": "object",
            "propertyNames": {"pattern": "^[-!#$%&'*+.^_`|~0-9A-Za-z]+$"},
            "additionalProperties": SecretText::Long.schema(definitions),
            "maxProperties": MAX_HEADERS,
        })
    }

    fn visit<'a>(&self, headers: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        for (name, value) in headers {
            visit(&path.key(name), Item::Secret(value));
        }
    }

    fn visit_mut<'a>(
        &self,
        headers: &'a mut Self::Value,
        path: &Path,
        visit: &mut VisitMut<'a, '_>,
    ) {
        for (name, value) in headers {
            visit(&path.key(name), ItemMut::Secret(value));
        }
    }
}
