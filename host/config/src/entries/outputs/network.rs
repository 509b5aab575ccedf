//! The keys that the outputs over a network share.

use std::time::Duration;

use serde_json::{Value, json};

use crate::declare::*;
use crate::problems::Path;
use crate::secret_reference::or_reference;
use crate::syntax::Node;
use crate::url::{self, Login, Url};

pub(super) fn timeout() -> impl Member<Value = Duration> {
    key("timeout", Timespan(millis(10)..=seconds(600))).default(seconds(10))
}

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
