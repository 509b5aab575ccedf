//! Adding, listing and removing libraries of profiles.

mod listing;
mod stored;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{
    Config, Document, Entry, Kind, Monitor, Name, Problem, Problems, Quoted, check_name,
};
use trapline_mib::Mibs;
use trapline_profile::{
    Library, MAX_FILES, MAX_LIBRARY_BYTES, ProfileSet, STANDARD, Skipped, SourceFile,
};
use trapline_store::{Edit, UploadKind};

pub use self::listing::{LibraryListing, ProfileListing};
pub use self::stored::StoredLibraries;
use crate::catalogue::Catalogue;
use crate::state::State;
use crate::{ApplyError, Control, UploadError, value_names};

const MAX_LIBRARIES: usize = 64;
const MAX_PATH_BYTES: usize = 1024;

/// A profile names its values itself.
static NO_MIBS: LazyLock<Mibs> = LazyLock::new(Mibs::default);

/// By path. With no text, the file is removed.
type Files = BTreeMap<String, Option<String>>;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct ChangedLibrary {
    pub dry_run: bool,
    /// The profiles of the request's files.
    pub added: Vec<Name>,
    /// Those that the library had, and has no more.
    pub deleted: Vec<Name>,
    /// How many it has now. With none, it is gone.
    pub profiles: usize,
    /// What the request's files hold that is not honoured.
    pub skipped: Vec<Skipped>,
}

fn invalid(problems: Problems) -> UploadError {
    ApplyError::Invalid(problems).into()
}

fn refusals<'a>(skipped: impl Iterator<Item = &'a Skipped>) -> UploadError {
    let mut problems = Problems::default();
    skipped.for_each(|Skipped { file, reason, .. }| problems.add(file, reason));
    if problems.is_empty() {
        problems.add("files", "they hold no profile");
    }
    invalid(problems)
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl Catalogue {
    pub(crate) fn take_library(
        &self,
        name: &str,
        files: &[(&str, &[u8])],
    ) -> (Library, Vec<SourceFile>) {
        Library::take(name, files, &|section| self.check_transforms(section))
    }

    /// One that was added, and has a profile with this module among its transforms.
    pub(crate) fn library_using(&self, module: &str) -> Option<Name> {
        let libraries = &self.libraries.read().libraries;
        let uses = |name: &&Name| libraries.modules(std::slice::from_ref(name)).contains(module);
        libraries.added.keys().find(uses).cloned()
    }

    /// As an apply checks a monitor's.
    fn check_transforms(&self, section: &Monitor) -> Vec<Problem> {
        if section.transforms.is_empty() {
            return Vec::new();
        }
        let entry = Entry::Monitor(Arc::new(section.clone()));
        let changes = Config::default()
            .diff(Document::of([(Kind::Monitors, "it".into(), Some(entry))]), self);
        let checked = changes
            .and_then(|changes| value_names::check(&Config::default(), &changes, &NO_MIBS, self));
        let relative = |Problem { path, message }: &Problem| Problem {
            path: path.trim_start_matches("monitors.it.").into(),
            message: message.clone(),
        };
        checked.err().unwrap_or_default().listed().iter().map(relative).collect()
    }

    /// A new file takes the place of those of its name, in whatever folder, unless it is refused.
    fn merge(
        &self,
        name: &str,
        old: &[SourceFile],
        mut new: Vec<(&str, &[u8])>,
    ) -> Result<(Library, Vec<SourceFile>, Vec<Skipped>), UploadError> {
        let (mut refused, is_removal) = (Vec::new(), new.is_empty());
        loop {
            let is_replaced =
                |old: &SourceFile| new.iter().any(|it| base_name(it.0) == base_name(&old.name));
            let kept = Vec::from_iter(old.iter().filter(|file| !is_replaced(file)));
            let mut all = Vec::from_iter(kept.iter().map(|it| (&*it.name, it.text.as_bytes())));
            all.extend(&new);
            if all.len() > MAX_FILES
                || all.iter().map(|it| it.1.len()).sum::<usize>() > MAX_LIBRARY_BYTES
            {
                let limit = MAX_LIBRARY_BYTES >> 20;
                let rule = format!("a library holds at most {MAX_FILES} files and {limit} MiB");
                return Err(UploadError::TooLarge(rule));
            }
            let (library, stored) = self.take_library(name, &all);
            let is_stored = |path: &str| stored.iter().any(|file| file.name == path);
            let is_new = |it: &&Skipped| new.iter().any(|&(path, _)| path == it.file);
            let (of_new, of_old): (Vec<_>, Vec<_>) = library.skipped.iter().partition(is_new);
            let count = new.len();
            new.retain(|(path, _)| is_stored(path));
            if new.is_empty() && !is_removal {
                return Err(refusals(refused.iter().chain(of_new)));
            }
            let has_old_ones_to_keep = new.len() < count && kept.len() < old.len();
            if has_old_ones_to_keep {
                refused.extend(of_new.into_iter().filter(|it| !is_stored(&it.file)).cloned());
            } else if kept.iter().any(|file| !is_stored(&file.name)) {
                return Err(refusals(of_old.into_iter().filter(|it| !is_stored(&it.file))));
            } else {
                refused.extend(of_new.into_iter().cloned());
                return Ok((library, stored, refused));
            }
        }
    }
}

impl State {
    /// None if there is no such library.
    fn library_files(&self, name: &str) -> Result<Option<Vec<SourceFile>>, ApplyError> {
        let upload = self.store.uploads(UploadKind::Profiles)?.remove(name);
        Ok(upload.map(|it| stored::unpack(&it, &|digest| self.store.file(digest))).transpose()?)
    }
}

impl Control {
    /// Adds, replaces and removes these files of a library, and with `prune` removes all others. A
    /// file that is faulty costs only itself, unless all are.
    pub fn change_library(
        &self,
        name: &str,
        files: &Files,
        prune: bool,
        dry_run: bool,
    ) -> Result<ChangedLibrary, UploadError> {
        check_name(name).map_err(|rule| invalid(Problems::one("library", rule)))?;
        if name == STANDARD {
            let advice = "is built in, and cannot be changed; add your profiles to another library";
            return Err(invalid(Problems::one(name, advice)));
        }
        let is_unfit = |path: &&String| {
            path.len() > MAX_PATH_BYTES || path.contains(|it: char| it == '\\' || it.is_control())
        };
        if let Some(path) = files.keys().find(is_unfit) {
            return Err(invalid(Problems::one(Quoted(path), "must be a short path, with / in it")));
        }
        let state = &mut *self.begin_change(dry_run)?;
        let mut after = self.modules.libraries.read().clone();
        let before = after.libraries.get(name).cloned();
        let new =
            files.iter().filter_map(|(path, text)| Some((&**path, text.as_ref()?.as_bytes())));
        let new = Vec::from_iter(new);
        match &before {
            Err(missing) if new.is_empty() => return Err(UploadError::NotFound(missing.clone())),
            Err(_) if after.libraries.added.len() >= MAX_LIBRARIES => {
                let rule =
                    format!("a collector keeps at most {MAX_LIBRARIES} libraries of profiles");
                return Err(UploadError::TooLarge(rule));
            }
            _ => {}
        }
        let mut old = if prune { None } else { state.library_files(name)? }.unwrap_or_default();
        for path in files.iter().filter(|(_, text)| text.is_none()).map(|(path, _)| path) {
            let missing = || UploadError::NotFound(format!("{name} has no file {}", Quoted(path)));
            old.remove(old.iter().position(|file| file.name == *path).ok_or_else(missing)?);
        }
        let (library, kept, skipped) = self.modules.merge(name, &old, new.clone())?;
        let (library, profiles) = (Arc::new(library), |it: &Library| it.profiles().len());
        if profiles(&library) == 0 && !new.is_empty() {
            return Err(refusals(skipped.iter()));
        }
        let (upload, content) = stored::pack(kept);
        let upload = (profiles(&library) > 0).then_some(upload);
        after.set(name, upload.as_ref().map(|upload| (library.clone(), upload)));
        self.check_users(state, &after)?;

        let is_added = |file: &String| {
            files.contains_key(file)
                && !skipped.iter().any(|it| it.is_whole_file() && it.file == *file)
        };
        let added = library.profiles().filter(|profile| is_added(&profile.file));
        let former = before.iter().flat_map(|library| library.profiles());
        let deleted = former.filter(|profile| library.profile(&profile.name).is_none());
        let done = ChangedLibrary {
            dry_run,
            added: added.map(|profile| profile.name.clone()).collect(),
            deleted: deleted.map(|profile| profile.name.clone()).collect(),
            profiles: profiles(&library),
            skipped,
        };
        let stored = state.store.uploads(UploadKind::Profiles).map_err(ApplyError::from)?;
        let is_sound = before.as_ref().is_ok_and(|it| profiles(it) > 0);
        if !dry_run && (stored.get(name) != upload.as_ref() || !is_sound) {
            let contents = Vec::from_iter(upload.is_some().then_some(&content[..]));
            state.commit(&Edit::of_uploads(UploadKind::Profiles, [(name, upload)], &contents))?;
            tracing::info!("the library {name} has {} profiles now", done.profiles);
            *self.modules.libraries.write() = after;
            self.activate(state, &[], Vec::new(), true);
        }
        Ok(done)
    }

    fn check_users(&self, state: &State, after: &StoredLibraries) -> Result<(), UploadError> {
        let mut lost = Problems::default();
        for (name, monitor) in &state.config.monitors {
            let faults = |of: &StoredLibraries| ProfileSet::new(&monitor.profiles, &of.libraries).1;
            let known = faults(&self.modules.libraries.read());
            for (at, _) in faults(after).iter().filter(|it| known.iter().all(|old| old.0 != it.0)) {
                let path = format!("{}.profiles[{at}]", Kind::Monitors.path(name));
                lost.add(path, format_args!("{:?} is in use here", monitor.profiles[*at]));
            }
        }
        if lost.is_empty() { Ok(()) } else { Err(UploadError::InUse(lost)) }
    }

    pub fn libraries(&self) -> Vec<LibraryListing> {
        let (state, stored) = (self.state.lock(), self.modules.libraries.read());
        let listing =
            |library: &Arc<Library>| LibraryListing::new(library, None, &state.config).ok();
        stored.libraries.iter().filter_map(listing).collect()
    }

    /// With all of its profiles, or only one, in full.
    pub fn library(&self, name: &str, only: Option<&str>) -> Result<LibraryListing, UploadError> {
        let (state, stored) = (self.state.lock(), self.modules.libraries.read());
        let library = stored.libraries.get(name);
        library
            .and_then(|it| LibraryListing::new(it, only, &state.config))
            .map_err(UploadError::NotFound)
    }

    /// As they are stored, with no secrets.
    pub fn library_files(&self, name: &str) -> Result<Vec<SourceFile>, UploadError> {
        let state = self.state.lock();
        self.modules.libraries.read().libraries.get(name).map_err(UploadError::NotFound)?;
        Ok(state.library_files(name)?.unwrap_or_else(Library::standard_files))
    }
}
