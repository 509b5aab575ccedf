//! The keys of a NATS output.

use std::time::Duration;

use serde_json::json;

use super::network::{UrlText, timeout};
use crate::declare::*;
use crate::secret::Secret;
use crate::url::{Login, Url};

const MAX_SUBJECT_BYTES: usize = 255;

table! {
    /// An output that publishes its records to JetStream.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Nats {
        /// One server, or several with commas between them.
        pub url: Url = key("url", URL).required(),
        /// Words with dots between them, and no wildcard.
        pub subject: Box<str> = key("subject", SUBJECT).required(),
        /// For a connection or an acknowledgement.
        pub timeout: Duration = timeout(),
        /// The text of the PEM certificates to trust. By default, the system's.
        pub ca: Option<Box<str>> = key("ca", Certificates).optional(),
        /// The user's name. Needs `password`.
        pub user: Option<Box<str>> = key("user", TEXT).optional(),
        /// The password of `user`.
        pub password: Option<Secret> = key("password", SecretText::Long).optional(),
        /// A token.
        pub token: Option<Secret> = key("token", SecretText::Long).optional(),
        /// The text of a .creds file.
        pub credentials: Option<Secret> = key("credentials", SecretText::Long).optional(),
    }
    rules: [Rule::BothOrNeither("user", "password", "give both `user` and `password`, or neither")];
    finish: take_login;
}

const URL: UrlText = UrlText {
    schemes: &["nats", "tls"],
    pattern: r"^(nats|tls)://[^\s,]+( *, *(nats|tls)://[^\s,]+)*$",
    example: "nats://127.0.0.1:4222",
};

fn take_login(mut nats: Nats, keys: &Keys) -> Nats {
    match URL.login(keys) {
        Some(_) if keys.has("user") || keys.has("token") => {
            keys.refuse("url", "give a user or token here or in keys of their own, not both");
        }
        Some(Login { user, password: Some(password) }) => {
            (nats.user, nats.password) = (Some(user.into()), Some(Secret::new(&password)));
        }
        Some(Login { user, .. }) if user.is_empty() => {}
        Some(Login { user, .. }) => nats.token = Some(Secret::new(&user)),
        None => {}
    }
    nats
}

const SUBJECT: Plain<Box<str>> = Plain {
    read: |field| field.parsed(subject),
    write: as_text,
    schema: |_| {
        let more = json!({"pattern": r"^[^\s.*>]+(\.[^\s.*>]+)*$", "examples": ["snmp.records"]});
        string(MAX_SUBJECT_BYTES, more)
    },
};

fn subject(text: &str) -> Result<Box<str>, &'static str> {
    let is_token = |token: &str| {
        !token.is_empty()
            && !token.contains(|c: char| c.is_whitespace() || c.is_control() || "*>".contains(c))
    };
    let valid = text.len() <= MAX_SUBJECT_BYTES && text.split('.').all(is_token);
    valid
        .then(|| text.into())
        .ok_or("must be words with dots between them, and no wildcard, such as \"snmp.records\"")
}
