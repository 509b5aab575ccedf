//! Entries as JSON and TOML that read back equal.

use serde::{Serialize, Serializer};

use crate::config::{Config, Entry};
use crate::declare::Secrets;
use crate::kind::Kind;
use crate::syntax::{Node, Origin, write_toml_entry};

impl Entry {
    fn tree(&self, secrets: Secrets) -> Node<'_> {
        Node::Table(self.write(secrets), Origin::Braces)
    }

    pub fn holds_secrets(&self) -> bool {
        !self.secrets().is_empty() || self.url().is_some_and(|url| url.secrets().next().is_some())
    }

    /// JSON with the secrets in the clear, for a store to encrypt.
    pub fn reveal(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&self.tree(Secrets::Revealed))
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.tree(Secrets::Masked).serialize(output)
    }
}

impl Config {
    /// With secrets masked.
    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        for &kind in Kind::ALL {
            for (name, entry) in self.entries(kind) {
                if !text.is_empty() {
                    text.push('\n');
                }
                let keys = entry.write(Secrets::Masked);
                // Writing to a string cannot fail.
                let _ = write_toml_entry(&mut text, kind.key(), name, &keys);
            }
        }
        text
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        struct Section<'a>(&'a Config, Kind);

        impl Serialize for Section<'_> {
            fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                output.collect_map(self.0.entries(self.1))
            }
        }

        output.collect_map(Kind::ALL.iter().map(|&kind| (kind, Section(self, kind))))
    }
}
