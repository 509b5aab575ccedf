//! A change to one entry, and how it is shown.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use trapline_model::Name;

use crate::config::Entry;
use crate::declare::Secrets;
use crate::kind::Kind;
use crate::syntax::Node;

/// One entry that is added, replaced or deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub kind: Kind,
    pub name: Name,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

/// A change as it is shown, with secrets masked.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Change")]
#[non_exhaustive]
pub struct Difference {
    pub kind: Cow<'static, str>,
    pub name: Name,
    pub action: Action,
    /// Of an update, those whose values differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    /// With `detail`, the paths of the secrets that differ, which `before` and `after` cannot show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub before: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub after: Option<Box<RawValue>>,
}

impl Change {
    /// Such as `agents.sw1`.
    pub fn path(&self) -> impl std::fmt::Display {
        self.kind.path(&self.name)
    }

    pub fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            _ => Action::Update,
        }
    }

    /// With `detail`, it has the entry before and after.
    pub fn show(&self, detail: bool) -> Difference {
        let both = self.before.as_ref().zip(self.after.as_ref());
        let shown = |entry: &Option<Entry>| to_raw_value(entry.as_ref().filter(|_| detail)?).ok();
        Difference {
            kind: self.kind.key().into(),
            name: self.name.clone(),
            action: self.action(),
            keys: both.map(|(before, after)| Self::changed_keys(before, after)),
            secrets: (both.filter(|_| detail))
                .map_or_else(Vec::new, |(before, after)| Self::changed_secrets(before, after)),
            before: shown(&self.before),
            after: shown(&self.after),
        }
    }

    fn changed_secrets(before: &Entry, after: &Entry) -> Vec<String> {
        let [old, new] = [before, after].map(Entry::secrets);
        let changed =
            old.iter().chain(&new).filter(|one| !(old.contains(one) && new.contains(one)));
        let mut paths = BTreeSet::from_iter(changed.map(|(path, _)| path.clone()));
        let in_url =
            |entry: &Entry| Vec::from_iter(entry.url().into_iter().flat_map(|url| url.secrets()));
        paths.extend((in_url(before) != in_url(after)).then(|| "url".to_owned()));
        paths.into_iter().collect()
    }

    /// The keys whose values differ. It names a changed secret, but never shows it.
    fn changed_keys(before: &Entry, after: &Entry) -> Vec<String> {
        let [before, after] = [before, after].map(|entry| entry.write(Secrets::Revealed));
        let added_or_changed = after.iter().filter(|pair| !before.contains(pair));
        let is_kept = |(key, _): &&(_, Node)| after.iter().any(|(kept, _)| kept == key);
        let removed = before.iter().filter(|pair| !is_kept(pair));
        added_or_changed.chain(removed).map(|(key, _)| key.to_string()).collect()
    }
}

/// As `kind`, `name`, `action` and, for an update, `keys`.
impl Serialize for Change {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.show(false).serialize(output)
    }
}
