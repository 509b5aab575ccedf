//! `{ env = "NAME" }` and `{ file = "PATH" }` in the place of a secret.
//!
//! Only the command that is given a document reads them. A collector that did would show its own
//! environment and files to whoever may write an output.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::config::Entry;
use crate::declare::{Definitions, Field};
use crate::problems::{Path, Problems};
use crate::syntax::Node;

pub(crate) const UNREAD: &str = "names a variable or a file, which the API does not read; \
    give the document to `trapline apply`, or send the secret itself";

/// Where a secret is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretReference<'a> {
    Env(&'a str),
    File(&'a str),
}

impl<'a> SecretReference<'a> {
    /// A node of this form is one only where a secret belongs: `labels = { env = "test" }` is not.
    pub(crate) fn of(node: &'a Node) -> Option<Self> {
        let Node::Table(table, _) = node else { return None };
        match &table[..] {
            [(key, Node::Text(name))] if key == "env" => Some(Self::Env(name)),
            [(key, Node::Text(path))] if key == "file" => Some(Self::File(path)),
            _ => None,
        }
    }
}

impl Field<'_> {
    /// For a value that may be secret. None, with the fault noted, for a table.
    pub fn given_in_place(self) -> Option<Self> {
        match self.node {
            node if SecretReference::of(node).is_some() => self.refuse(UNREAD),
            Node::Table(..) => {
                self.refuse(r#"must be text in quotes, { env = "NAME" } or { file = "PATH" }"#)
            }
            _ => Some(self),
        }
    }
}

/// The schema of a text that may also be given by reference.
pub(crate) fn or_reference(text: Value, definitions: &mut Definitions) -> Value {
    let name = json!({"type": "string", "minLength": 1});
    let table = json!({
        "type": "object",
        "properties": {"env": name, "file": name},
        "additionalProperties": false,
        "minProperties": 1,
        "maxProperties": 1,
    });
    let about = "An environment variable or a file. The commands read it, and the API refuses it.";
    json!({"anyOf": [text, definitions.define("SecretReference", about, table)]})
}

/// Refuses `${NAME}`, which other tools expand. Within a longer text only capitals count, so that a
/// generated password is not taken for one.
pub(crate) fn check_placeholders(entry: &Entry, path: &Path, problems: &mut Problems) {
    static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let whole = r"^\s*\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::?[-?][^}]*)?\}\s*$";
        Regex::new(&format!(r"{whole}|\$\{{([A-Z][A-Z0-9_]+)\}}")).ok()
    });
    let secrets = entry.secrets().into_iter().map(|(key, secret)| (key, secret.reveal()));
    for (key, text) in secrets.chain(entry.url().map(|url| ("url".into(), url.reveal()))) {
        let Some(found) = PLACEHOLDER.as_ref().and_then(|pattern| pattern.captures(text)) else {
            continue;
        };
        let advice = match found.get(1) {
            Some(name) => format!(r#"write {{ env = "{}" }}"#, name.as_str()),
            None => r#"put the whole text in a variable, and write { env = "NAME" }"#.into(),
        };
        let message =
            format_args!("${{...}} is not expanded, and would be sent as it is; {advice}");
        problems.add(format_args!("{path}.{key}"), message);
    }
}
