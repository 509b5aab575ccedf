//! A profile, whichever format it was written in.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Map, Value};
use trapline_config::{Name, Problems};

use crate::format::items;
use crate::matching::Match;
use crate::resolved::ResolvedSection;

#[derive(Debug, Default)]
pub struct Profile {
    /// Unique in its library.
    pub name: Name,
    pub file: String,
    pub about: String,
    pub mibs: Vec<String>,
    /// The earlier wins.
    pub extends: Vec<Name>,
    /// Inherited sections and topics that it drops.
    pub without: Vec<Name>,
    /// Any one will do. With none, it is only extended, or named by a monitor.
    pub matches: Vec<Match>,
    /// Once it has matched, the first that is found in sysDescr picks that profile instead.
    pub redirects: Vec<(Regex, Name)>,
    /// For `device_info`.
    pub info_labels: BTreeMap<String, String>,
    pub common: Common,
    /// Its own, in the order of the file.
    pub sections: Vec<Section>,
}

/// Labels for all of a profile's sections, the inherited ones too. A section's own win.
#[derive(Clone, Debug, Default)]
pub struct Common {
    pub label_with: Vec<Value>,
    pub labels: Map<String, Value>,
}

/// The keys of a monitor, with `topic` and `has`.
#[derive(Clone, Debug)]
pub struct Section {
    pub name: Name,
    /// In JSON. As a tree they would take ten times the memory, and most are never needed.
    keys: Box<str>,
    /// Those of its transforms.
    pub(crate) modules: Vec<Name>,
}

impl Section {
    /// The paths of the faults are relative to the section.
    pub fn new(name: &str, keys: Value) -> Result<Self, Problems> {
        let module = |it: &Value| Some(it.as_str().or(it["use"].as_str())?.trim().into());
        let modules = items(&keys["transforms"]).iter().filter_map(module).collect();
        let section = Self { name: name.into(), keys: keys.to_string().into(), modules };
        section.alone().map(|_| section)
    }

    pub fn keys(&self) -> Value {
        serde_json::from_str(&self.keys).unwrap_or_default()
    }

    /// With no labels of a profile's.
    pub(crate) fn alone(&self) -> Result<ResolvedSection, Problems> {
        ResolvedSection::new(self, &Common::default(), &BTreeMap::new())
    }
}
