//! A request, with all that a user gave escaped.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use ureq::http::Method;

use super::error::{ClientError, Result};

fn encode(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    percent_encode(text.as_bytes(), ESCAPED)
}

/// A browser sends no fragment, so the token stays out of every log on the way.
pub fn console_link(base: &str, token: &str) -> String {
    format!("{base}/#token={}", encode(token))
}

/// The route of one thing in a collection.
pub(super) fn named(collection: &str, name: &str) -> Result<String> {
    match name {
        "" => Err(ClientError::EmptyName),
        _ => Ok(format!("/v1/{collection}/{}", encode(name))),
    }
}

pub(super) struct Request<'a> {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    /// Percent-encoded.
    pub passphrase: Option<String>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self { method, target: path.into(), passphrase: None, body: &[] }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: impl Into<String>) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn delete(path: impl Into<String>) -> Self {
        Self::new(Method::DELETE, path)
    }

    pub fn with(mut self, parameter: &str, value: impl Display) -> Self {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        self.target += &format!("{separator}{parameter}={}", encode(&value.to_string()));
        self
    }

    pub fn with_any(self, parameter: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(parameter, value),
            None => self,
        }
    }

    pub fn passphrase(self, passphrase: &[u8]) -> Self {
        Self { passphrase: Some(percent_encode(passphrase, NON_ALPHANUMERIC).to_string()), ..self }
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_or_value_changes_the_route() {
        let request = Request::get(named("agents", "../a b?").unwrap());
        let request = request.with("q", "x&y=ü").with_any("state", None::<&str>).with("limit", 5);
        assert_eq!(request.target, "/v1/agents/%2E%2E%2Fa%20b%3F?q=x%26y%3D%C3%BC&limit=5");
        assert!(matches!(named("agents", ""), Err(ClientError::EmptyName)));
    }
}
