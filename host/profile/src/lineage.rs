//! What a profile inherits.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::library::{Library, STANDARD};
use crate::profile::{Common, Profile};
use crate::resolved::ResolvedSection;
use crate::source::Skipped;

/// A profile and all that it extends, however indirectly.
const MAX_LINEAGE: usize = 128;

#[derive(Debug)]
pub(crate) struct Inherited {
    pub section: Arc<ResolvedSection>,
    /// Those of its topics that the profile does without.
    pub without: Vec<String>,
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Library, &'a Profile);

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.1, other.1)
    }
}

impl<'a> Node<'a> {
    /// A name that its own library lacks is looked for in the built-in one.
    fn parent(self, name: &str) -> Result<Self, String> {
        let standard = if &*self.0.name == STANDARD { self.0 } else { &**Library::standard() };
        let find = |library: &'a Library, name| Some(Self(library, library.profile(name)?));
        let found = match name.split_once('/') {
            Some((STANDARD, name)) => find(standard, name),
            _ => find(self.0, name).or_else(|| find(standard, name)),
        };
        found.ok_or_else(|| self.0.missing(name))
    }

    /// Appends it after all that it extends, the last of those first.
    fn visit(self, path: &mut Vec<Self>, done: &mut Vec<Self>) -> Result<(), String> {
        if let Some(at) = path.iter().position(|node| *node == self) {
            let names = path[at..].iter().chain([&self]).map(|node| &*node.1.name);
            return Err(format!("a cycle: {}", Vec::from_iter(names).join(" -> ")));
        }
        if path.len() + done.len() > MAX_LINEAGE {
            return Err(format!("it leads to more than {MAX_LINEAGE} profiles"));
        }
        if !done.contains(&self) {
            path.push(self);
            for name in self.1.extends.iter().rev() {
                self.parent(name)?.visit(path, done)?;
            }
            done.extend(path.pop());
        }
        Ok(())
    }

    /// Itself first. Each comes after all that extend it.
    fn lineage(self) -> Result<Vec<Self>, String> {
        let mut done = Vec::new();
        self.visit(&mut Vec::new(), &mut done)?;
        done.reverse();
        Ok(done)
    }
}

/// Why its `extends` cannot be followed, if so.
pub(crate) fn check(library: &Library, profile: &Profile) -> Result<(), String> {
    Node(library, profile).lineage().map(drop)
}

/// Its own label for `device_info`, or else the one that it inherits.
pub(crate) fn info_label(library: &Library, profile: &Profile, key: &str) -> Option<String> {
    let lineage = Node(library, profile).lineage().ok()?;
    lineage.iter().find_map(|node| node.1.info_labels.get(key).cloned())
}

/// Its own sections, and then those that it inherits. Also gives those that are left out, since they
/// cannot take the profile's labels, and what `without` names in vain.
pub(crate) fn sections(library: &Library, profile: &Profile) -> (Vec<Inherited>, Vec<Skipped>) {
    let lineage = Node(library, profile).lineage().unwrap_or_default();
    let (mut info, mut common, mut dropping) = (BTreeMap::new(), Common::default(), Vec::new());
    for node @ Node(_, Profile { info_labels, common: own, without, .. }) in lineage.iter().rev() {
        info.extend(info_labels.clone());
        common.label_with.retain(|join| !own.label_with.contains(join));
        common.label_with.extend(own.label_with.iter().cloned());
        common.labels.extend(own.labels.clone());
        if !without.is_empty() {
            dropping.push((node.lineage().unwrap_or_default(), without));
        }
    }
    info.insert("profile".into(), profile.name.to_string());

    let (mut all, mut names, mut skipped) = (Vec::new(), HashSet::new(), Vec::new());
    // An imported profile's `without` is the importer's, and no slip of the user's.
    let is_ours = library.texts.contains_key(&profile.file);
    let mut unknown = Vec::from_iter(profile.without.iter().filter(|_| is_ours).map(|it| &**it));
    for node in &lineage {
        unknown.retain(|name| node.1.sections.iter().all(|section| *section.name != **name));
        let heirs =
            dropping.iter().filter(|(lineage, _)| lineage.iter().skip(1).any(|it| it == node));
        let dropped = Vec::from_iter(heirs.flat_map(|&(_, without)| without).map(|name| &**name));
        let own = node.1.sections.iter().filter(|section| !dropped.contains(&&*section.name));
        for section in own.filter(|section| names.insert(&section.name)) {
            match ResolvedSection::new(section, &common, &info) {
                Ok(section) => {
                    let topics = section.topics.iter().map(|(topic, _)| topic.clone());
                    let without = Vec::from_iter(topics.filter(|it| dropped.contains(&&**it)));
                    unknown.retain(|name| without.iter().all(|topic| topic != name));
                    if without.is_empty() || without.len() < section.topics.len() {
                        all.push(Inherited { section: section.into(), without });
                    }
                }
                Err(faults) => skipped.push(Skipped {
                    file: profile.file.clone(),
                    key: format!("sections.{}", section.name),
                    reason: faults.to_string(),
                }),
            }
        }
    }
    skipped.extend(unknown.into_iter().map(|name| Skipped {
        file: profile.file.clone(),
        key: "without".into(),
        reason: format!("it inherits no section or topic {name:?}"),
    }));
    (all, skipped)
}
