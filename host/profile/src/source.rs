//! The files of a library, the profiles in them, and what could not be taken.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Monitor, Name, Problem, Problems, check_name, decode};

use crate::library::Library;
use crate::profile::Profile;
use crate::{format, import, lineage};

pub const MAX_FILE_BYTES: usize = 16 << 20;
/// Of all files of one library.
pub const MAX_LIBRARY_BYTES: usize = 32 << 20;
pub const MAX_FILES: usize = 5_000;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SourceFile {
    /// A relative path, with `/`.
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub struct Imported {
    pub profiles: Vec<Profile>,
    pub skipped: Vec<Skipped>,
    /// That the files name, and those of them that are read as their files say, with all their labels.
    pub metrics: usize,
    pub honoured: usize,
}

/// Something in a file that is not honoured.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "SkippedInProfile")]
pub struct Skipped {
    pub file: String,
    /// Empty where the whole file is refused.
    pub key: String,
    pub reason: String,
}

/// Gives the faults of a section that only a collector can see, such as a module that it lacks.
pub type CheckSection<'a> = &'a dyn Fn(&Monitor) -> Vec<Problem>;

impl SourceFile {
    /// Its name, without its folders and its ending.
    pub fn stem(&self) -> &str {
        let name = self.name.rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.name.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case("toml"))
    }
}

impl Skipped {
    pub fn whole(file: &str, reason: impl ToString) -> Self {
        Self { file: file.into(), key: String::new(), reason: reason.to_string() }
    }

    pub fn is_whole_file(&self) -> bool {
        self.key.is_empty()
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.is_whole_file() { "" } else { ": " };
        write!(f, "{}: {}{colon}{}", self.file, self.key, self.reason)
    }
}

fn accept(name: &str, bytes: &[u8]) -> Result<SourceFile, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = decode(bytes).map_err(|fault| fault.to_string())?.into();
    let file = SourceFile { name: name.replace('\\', "/"), text };
    if file.is_ours() { Ok(file) } else { import::without_secrets(&file) }
}

fn read_ours(file: &SourceFile, check: Option<CheckSection>) -> Result<Profile, Problems> {
    let (profile, mut problems) = (format::read(file)?, Problems::default());
    for (section, check) in profile.sections.iter().filter_map(|one| Some((one, check?))) {
        format::add_faults(&mut problems, &section.name, &check(section.alone()?.monitor()));
    }
    if problems.is_empty() { Ok(profile) } else { Err(problems) }
}

impl Library {
    /// Of a user's files, each with its path. Also gives the files to store, which hold no secrets.
    /// A fault costs its file, and the profiles that extend it.
    pub fn take(
        name: &str,
        files: &[(&str, &[u8])],
        check: CheckSection,
    ) -> (Self, Vec<SourceFile>) {
        let (mut accepted, mut skipped) = (Vec::new(), Vec::new());
        for &(file, bytes) in files {
            match accept(file, bytes) {
                Ok(file) => accepted.push(file),
                Err(reason) => skipped.push(Skipped::whole(file, reason)),
            }
        }
        let library = Self::read(name, &accepted, Some(check), skipped).with_inheritance_faults();
        let used = BTreeSet::from_iter(library.profiles().map(|profile| &profile.file));
        let is_refused = |file: &SourceFile| {
            let mut notes = library.skipped.iter();
            !used.contains(&file.name) && notes.any(|it| it.is_whole_file() && it.file == file.name)
        };
        accepted.retain(|file| !is_refused(file));
        (library, accepted)
    }

    /// Of the files that [`take`](Self::take) gave.
    pub fn open(name: &str, files: &[SourceFile]) -> Self {
        Self::read(name, files, None, Vec::new()).with_inheritance_faults()
    }

    fn with_inheritance_faults(mut self) -> Self {
        let faults = self.profiles().flat_map(|profile| lineage::sections(&self, profile).1);
        let faults = Vec::from_iter(faults);
        self.skipped.extend(faults);
        self
    }

    pub(crate) fn read(
        name: &str,
        files: &[SourceFile],
        check: Option<CheckSection>,
        mut skipped: Vec<Skipped>,
    ) -> Self {
        let (ours, foreign): (Vec<_>, Vec<_>) =
            files.iter().cloned().partition(SourceFile::is_ours);
        let (imported, mut read, mut lost) = (import::read(&foreign), Vec::new(), Vec::new());
        for file in &ours {
            match read_ours(file, check) {
                Ok(profile) => read.push(profile),
                Err(faults) => {
                    skipped.extend(faults.listed().iter().map(|it| Skipped::whole(&file.name, it)));
                    lost.push(Name::from(file.stem()));
                }
            }
        }
        skipped.extend(imported.skipped);
        let mut profiles = BTreeMap::<Name, Profile>::new();
        for profile in read.into_iter().chain(imported.profiles) {
            let Profile { name, file, .. } = &profile;
            match (check_name(name), profiles.get(name)) {
                (Err(rule), _) => skipped.push(Skipped::whole(file, rule)),
                (_, Some(Profile { file: other, .. })) => {
                    let reason = format!("there is a profile {name:?} in {other} already");
                    skipped.push(Skipped::whole(file, reason));
                }
                _ => drop(profiles.insert(name.clone(), profile)),
            }
        }
        lost.retain(|name| !profiles.contains_key(name));
        let mut library = Self::of(name, profiles.into_values().collect());
        while library.drop_orphans(&mut lost, &mut skipped) {}
        library.texts = ours.into_iter().map(|file| (file.name, file.text)).collect();
        library.skipped = skipped;
        library
    }

    /// Drops the profiles whose `extends` cannot be followed, and says whether there were any. One
    /// whose base is `lost` must not get the built-in profile of that name instead.
    fn drop_orphans(&mut self, lost: &mut Vec<Name>, skipped: &mut Vec<Skipped>) -> bool {
        let before = lost.len();
        // These go first, so that those which extend them in turn are told the true cause.
        let has_heirs = self.profiles().any(|it| it.extends.iter().any(|base| lost.contains(base)));
        for profile in self.profiles() {
            let base = profile.extends.iter().find(|base| lost[..before].contains(base));
            let fault = base.map(|base| format!("the profile {base:?} is left out"));
            let other_fault = || lineage::check(self, profile).err().filter(|_| !has_heirs);
            if let Some(fault) = fault.or_else(other_fault) {
                skipped.push(Skipped::whole(&profile.file, format_args!("extends: {fault}")));
                lost.push(profile.name.clone());
            }
        }
        self.remove(&lost[before..]);
        lost.len() > before
    }
}
