//! What is shown of a library of profiles.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Config, Name};
use trapline_profile::{Library, Profile, STANDARD, Skipped};

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "ProfileLibrary")]
pub struct LibraryListing {
    pub name: Name,
    pub built_in: bool,
    /// The monitors that name it.
    pub used_by: Vec<Name>,
    pub profiles: Vec<ProfileListing>,
    /// What its files hold that is not honoured.
    pub skipped: Vec<Skipped>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Profile")]
pub struct ProfileListing {
    pub name: Name,
    pub file: String,
    pub about: String,
    pub mibs: Vec<String>,
    pub extends: Vec<Name>,
    /// The devices that it is for, in words. With none, it is only extended, or named by a monitor.
    pub matches: Vec<String>,
    /// Those that it gives, inherited ones too. Only where one profile is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<BTreeSet<String>>,
    /// In Trapline's format. Only where one profile is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl LibraryListing {
    /// With all of its profiles, or only one, in full.
    pub fn new(library: &Library, only: Option<&str>, config: &Config) -> Result<Self, String> {
        let listed = |profile: &Profile| {
            let names = || library.sections(&profile.name).flat_map(|section| section.names());
            ProfileListing {
                name: profile.name.clone(),
                file: profile.file.clone(),
                about: profile.about.clone(),
                mibs: profile.mibs.clone(),
                extends: profile.extends.clone(),
                matches: profile.matches.iter().map(ToString::to_string).collect(),
                names: only.map(|_| names().map(String::from).collect()),
                text: only.map(|_| library.text(profile)),
            }
        };
        let profiles: Vec<_> = match only {
            Some(name) => vec![listed(library.profile(name).ok_or_else(|| library.missing(name))?)],
            None => library.profiles().map(listed).collect(),
        };
        let is_shown = |it: &&Skipped| only.is_none() || it.file == profiles[0].file;
        let is_ours = |entry: &Name| entry.split('/').next() == Some(&library.name);
        let users = config.monitors.iter().filter(|(_, it)| it.profiles.iter().any(is_ours));
        Ok(Self {
            name: library.name.clone(),
            built_in: &*library.name == STANDARD,
            used_by: users.map(|(name, _)| name.clone()).collect(),
            skipped: library.skipped.iter().filter(is_shown).cloned().collect(),
            profiles,
        })
    }
}
