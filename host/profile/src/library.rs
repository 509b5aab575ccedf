//! A named set of profiles.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::Value;
use trapline_config::{Name, Quoted, nearest};

use crate::format;
use crate::lineage::{self, Inherited};
use crate::matching::{IdPattern, Match};
use crate::profile::Profile;
use crate::resolved::ResolvedSection;
use crate::source::{Skipped, SourceFile};

/// The name of the built-in library.
pub const STANDARD: &str = "standard";

const STANDARD_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/standard.rs"));

pub struct Library {
    pub name: Name,
    /// What its files hold that is not honoured.
    pub skipped: Vec<Skipped>,
    /// Of its files in our own format.
    pub(crate) texts: BTreeMap<String, String>,
    /// In order of their names, each with its sections once they are needed.
    profiles: Vec<(Profile, OnceLock<Vec<Inherited>>)>,
    /// The positions of a profile, an entry of its `match` and an id in that, by the id's start.
    by_start: HashMap<Box<str>, Vec<[u32; 3]>>,
}

/// An entry of a profile's `match` that suits a device's sysObjectID.
pub(crate) struct Fit<'a> {
    pub profile: usize,
    pub entry: &'a Match,
    pub id: Option<&'a IdPattern>,
    /// How many numbers of the sysObjectID it names.
    pub arcs: usize,
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Library").field(&self.name).finish()
    }
}

impl Library {
    pub fn standard() -> &'static Arc<Self> {
        // A test shows that it inherits without a fault, so no start needs to look for one.
        static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| {
            Library::read(STANDARD, &Library::standard_files(), None, Vec::new()).into()
        });
        &LIBRARY
    }

    pub fn standard_files() -> Vec<SourceFile> {
        let file =
            |&(name, text): &(&str, &str)| SourceFile { name: name.into(), text: text.into() };
        STANDARD_FILES.iter().map(file).collect()
    }

    /// The profiles are in order of their names.
    pub(crate) fn of(name: &str, profiles: Vec<Profile>) -> Self {
        let mut by_start = HashMap::<_, Vec<_>>::new();
        for (profile, at) in profiles.iter().zip(0..) {
            for (entry, number) in profile.matches.iter().zip(0..) {
                let starts = entry.sys_object_id.iter().map(IdPattern::start);
                for (start, id) in
                    starts.chain(entry.sys_object_id.is_empty().then_some("")).zip(0..)
                {
                    by_start.entry(start.into()).or_default().push([at, number, id]);
                }
            }
        }
        let profiles = profiles.into_iter().map(|profile| (profile, OnceLock::new())).collect();
        Self { name: name.into(), skipped: Vec::new(), texts: BTreeMap::new(), profiles, by_start }
    }

    pub(crate) fn remove(&mut self, names: &[Name]) {
        let profiles = self.profiles.drain(..).map(|(profile, _)| profile);
        let kept = profiles.filter(|profile| !names.contains(&profile.name)).collect();
        Self { profiles: self.profiles, by_start: self.by_start, .. } = Self::of("", kept);
    }

    /// In order of their names.
    pub fn profiles(&self) -> impl ExactSizeIterator<Item = &Profile> {
        self.profiles.iter().map(|(profile, _)| profile)
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.profiles.binary_search_by(|(profile, _)| (*profile.name).cmp(name)).ok()
    }

    pub(crate) fn at(&self, position: usize) -> &Profile {
        &self.profiles[position].0
    }

    pub fn profile(&self, name: &str) -> Option<&Profile> {
        Some(self.at(self.position(name)?))
    }

    pub fn missing(&self, profile: &str) -> String {
        let hint = nearest(profile, self.profiles().map(|known| &*known.name));
        let hint = hint.map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        format!("there is no profile {} in the library {:?}{hint}", Quoted(profile), self.name)
    }

    pub(crate) fn inherited(&self, position: usize) -> &[Inherited] {
        let (profile, sections) = &self.profiles[position];
        sections.get_or_init(|| lineage::sections(self, profile).0)
    }

    /// Its file, if that is in our format. Otherwise, all that it reads, written in ours.
    pub fn text(&self, profile: &Profile) -> String {
        self.texts.get(&profile.file).cloned().unwrap_or_else(|| {
            let keys = |section: &ResolvedSection| {
                let mut keys: Value = serde_json::from_str(&section.text).unwrap_or_default();
                keys.as_object_mut().map(|keys| keys.remove("on"));
                (section.name.clone(), keys)
            };
            format::write(
                profile,
                lineage::sections(self, profile).0.iter().map(|it| keys(&it.section)),
            )
        })
    }

    /// Its own, and then those that it inherits.
    pub fn sections(&self, profile: &str) -> impl Iterator<Item = &ResolvedSection> {
        let inherited = self.position(profile).into_iter().flat_map(|at| self.inherited(at));
        inherited.map(|one| &*one.section)
    }

    /// `id` is dotted, and empty if the device has none.
    pub(crate) fn fits<'a>(&'a self, id: &'a str) -> impl Iterator<Item = Fit<'a>> {
        let ends =
            id.match_indices('.').map(|(at, _)| at).chain((!id.is_empty()).then_some(id.len()));
        [0].into_iter().chain(ends).enumerate().flat_map(move |(arcs, end)| {
            self.by_start.get(&id[..end]).into_iter().flatten().filter_map(move |place| {
                let [profile, entry, number] = place.map(|at| at as usize);
                let entry = &self.at(profile).matches[entry];
                let pattern = entry.sys_object_id.get(number);
                let fits = pattern.is_none_or(|pattern| pattern.fits(id));
                fits.then_some(Fit { profile, entry, id: pattern, arcs })
            })
        })
    }
}

/// Those that were added to a collector, and the built-in one.
#[derive(Clone, Debug, Default)]
pub struct Libraries {
    pub added: BTreeMap<Name, Arc<Library>>,
}

impl Libraries {
    pub fn get(&self, name: &str) -> Result<&Arc<Library>, String> {
        let standard = || (name == STANDARD).then(Library::standard);
        self.added.get(name).or_else(standard).ok_or_else(|| {
            let known = self.added.keys().map(|name| &**name).chain([STANDARD]);
            let hint = match nearest(name, known) {
                Some(meant) => format!("did you mean {meant:?}?"),
                None => "add it with `trapline profile add`".into(),
            };
            format!("there is no library of profiles {}; {hint}", Quoted(name))
        })
    }

    /// The transforms that a monitor with these `profiles` may come to use.
    pub fn modules(&self, profiles: &[Name]) -> BTreeSet<Name> {
        let named = profiles.iter().filter_map(|name| self.get(name.split('/').next()?).ok());
        let libraries = named.flat_map(|library| [library, Library::standard()]);
        let sections = libraries.flat_map(|it| it.profiles()).flat_map(|profile| &profile.sections);
        sections.flat_map(|section| section.modules.iter().cloned()).collect()
    }

    /// The built-in one first.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Library>> {
        [Library::standard()].into_iter().chain(self.added.values())
    }
}
