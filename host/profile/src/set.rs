//! A monitor's `profiles`, and which of them serve a device.

use std::cmp::Reverse;
use std::sync::Arc;

use regex::Regex;
use trapline_config::Name;
use trapline_model::Oid;

use crate::library::{Fit, Libraries, Library};
use crate::lineage::Inherited;
use crate::matching::IdPattern;
use crate::resolved::ResolvedSection;

#[derive(Clone, Debug, Default)]
pub struct ProfileSet {
    /// Of all their profiles, a device gets one.
    libraries: Vec<Arc<Library>>,
    /// Every device gets these.
    named: Vec<Choice>,
}

/// A profile that serves a device.
#[derive(Clone, Debug)]
pub struct Choice {
    library: Arc<Library>,
    profile: usize,
    /// Why, in words.
    pub reason: Box<str>,
}

/// A profile that fits a device, if that also has these OIDs.
pub struct Candidate {
    pub choice: Choice,
    pub has: Vec<Oid>,
}

impl Choice {
    /// As `LIBRARY/PROFILE`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.library.name, self.library.at(self.profile).name)
    }

    /// As far as the profile itself says.
    pub fn vendor(&self) -> Option<String> {
        crate::lineage::info_label(&self.library, self.library.at(self.profile), "vendor")
    }

    pub(crate) fn inherited(&self) -> &[Inherited] {
        self.library.inherited(self.profile)
    }

    pub fn sections(&self) -> impl Iterator<Item = &ResolvedSection> {
        self.inherited().iter().map(|one| &*one.section)
    }
}

impl PartialEq for Choice {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.library, &other.library) && self.profile == other.profile
    }
}

impl PartialEq for ProfileSet {
    fn eq(&self, other: &Self) -> bool {
        let libraries = |set: &Self| Vec::from_iter(set.libraries.iter().map(Arc::as_ptr));
        libraries(self) == libraries(other) && self.named == other.named
    }
}

impl ProfileSet {
    /// Each is `LIBRARY` or `LIBRARY/PROFILE`. Also gives the position and the fault of each that
    /// names nothing.
    pub fn new(names: &[Name], libraries: &Libraries) -> (Self, Vec<(usize, String)>) {
        let (mut set, mut faults) = (Self::default(), Vec::new());
        for (at, name) in names.iter().enumerate() {
            faults.extend(set.add(name, libraries).err().map(|fault| (at, fault)));
        }
        (set, faults)
    }

    fn add(&mut self, name: &str, libraries: &Libraries) -> Result<(), String> {
        let (library, profile) = name.split_once('/').map_or((name, None), |(a, b)| (a, Some(b)));
        let library = libraries.get(library)?.clone();
        if let Some(name) = profile {
            let profile = library.position(name).ok_or_else(|| library.missing(name))?;
            self.named.push(Choice { library, profile, reason: "the monitor names it".into() });
        } else if library.profiles().any(|profile| !profile.matches.is_empty()) {
            self.libraries.push(library);
        } else {
            let one = library.profiles().next().map_or("PROFILE", |profile| &profile.name);
            return Err(format!(
                "no profile of {name:?} says which devices it is for; name one, as in \"{name}/{one}\""
            ));
        }
        Ok(())
    }

    /// Whether what a device gets depends on its sysObjectID and sysDescr.
    pub fn chooses(&self) -> bool {
        !self.libraries.is_empty()
    }

    pub fn named(&self) -> &[Choice] {
        &self.named
    }

    /// The closest first. The device gets the first whose `has` holds; only the last may have none.
    pub fn candidates(&self, object_id: Option<&Oid>, descr: Option<&str>) -> Vec<Candidate> {
        let id = object_id.map(Oid::to_string).unwrap_or_default();
        let mut fits = Vec::new();
        for (order, library) in self.libraries.iter().enumerate() {
            fits.extend(library.fits(&id).map(|fit| (order, fit)));
        }
        let has_words = |words: &Regex| descr.is_some_and(|descr| words.is_match(descr));
        fits.retain(|(_, fit)| fit.entry.sys_descr.as_ref().is_none_or(has_words));
        fits.sort_by_key(|&(order, Fit { profile, entry, id, arcs })| {
            let detail =
                (id.map(IdPattern::detail), !entry.has.is_empty(), entry.sys_descr.is_some());
            (Reverse((arcs, !entry.is_any())), order, Reverse(detail), profile)
        });
        let last = fits.iter().position(|(_, fit)| fit.entry.has.is_empty());
        fits.truncate(last.map_or(usize::MAX, |last| last + 1));
        let candidate = |(order, Fit { profile, entry, id: pattern, .. }): (usize, Fit<'_>)| {
            let mut reason = match (entry.is_any(), &*id) {
                (true, "") => "the device has no sysObjectID".into(),
                (true, id) => format!("no other profile is for the sysObjectID {id}"),
                _ => entry.describe(pattern.map(std::slice::from_ref).unwrap_or_default()),
            };
            let (library, mut profile) = (self.libraries[order].clone(), profile);
            let mut redirects = library.at(profile).redirects.iter();
            if let Some((words, other)) = redirects.find(|(words, _)| has_words(words))
                && let Some(other) = library.position(other)
            {
                (profile, reason) = (other, format!("{reason}, and sysDescr has /{words}/"));
            }
            let reason = reason.into();
            Candidate { choice: Choice { library, profile, reason }, has: entry.has.clone() }
        };
        fits.into_iter().map(candidate).collect()
    }
}
