//! Datadog's profiles, and Kentik's, whose format grew out of Datadog's.
//!
//! One reader takes the keys of both. They differ in what a file's own tags label, in which of two
//! metrics with one name stands, and in the metrics that their agents work out from others.

mod derived;
mod file;
mod kentik;
mod lineage;
mod symbol;
mod tag;

use std::cmp::Ordering;

use trapline_config::{Name, Quoted};

pub use self::file::{File, recognises, without_secrets};
use self::lineage::Files;
use super::sections::{Metric, SectionMaker};
use crate::matching::Match;
use crate::profile::{Common, Profile};

/// Of all profiles of a library. Kentik's count those that they inherit too.
const MAX_METRICS: usize = 200_000;

pub fn profiles(files: &[File<'_>]) -> Vec<Profile> {
    let (linked, mut maker, mut metrics) = (Files::link(files), SectionMaker::default(), 0);
    // A file that could be either goes with most of the others.
    let usual = files.iter().map(|file| file.leaning.signum()).sum::<i64>();
    let mut profiles = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let Some(lineage) = linked.lineage(at) else { continue };
        let is_kentik = file.leaning.cmp(&0).then(usual.cmp(&0)) == Ordering::Greater;
        let counted = if is_kentik { &lineage[..] } else { &lineage[..1] };
        metrics += counted.iter().map(|file| file.symbols().count()).sum::<usize>();
        if metrics > MAX_METRICS {
            file.notes.refuse(format_args!("a library has at most {MAX_METRICS} metrics"));
            continue;
        }
        let name = linked.name(at);
        let (whose, profile) = match is_kentik {
            true => ("Kentik", kentik::profile(&name, &lineage, &mut maker)),
            false => ("Datadog", profile(&name, &lineage, linked.bases(at), &mut maker)),
        };
        // Datadog's files whose names begin with `_` are only to be extended.
        let has_ids = !file.ids.is_empty() && (is_kentik || !file.stem.starts_with('_'));
        let ids = has_ids.then(|| Match { sys_object_id: file.ids.clone(), ..Match::default() });
        profiles.push(Profile {
            file: file.notes.file.clone(),
            about: file.about.clone().unwrap_or_else(|| format!("{whose}'s profile {name}")),
            mibs: file.mibs.iter().cloned().collect(),
            matches: Vec::from_iter(ids),
            redirects: redirects(file, &linked),
            name,
            ..profile
        });
    }
    profiles
}

fn redirects(file: &File<'_>, linked: &Files<'_, '_>) -> Vec<(regex::Regex, Name)> {
    let mut redirects = Vec::new();
    for (pattern, target) in &file.redirects {
        match linked.find(&target.file).filter(|&at| linked.lineage(at).is_some()) {
            Some(at) => redirects.push((pattern.clone(), linked.name(at))),
            None => {
                let reason = format_args!("{} is not among the files", Quoted(&target.file));
                file.notes.add(&target.key, reason);
            }
        }
    }
    redirects
}

/// A profile of Datadog's, whose tags label all that it has or inherits.
fn profile(
    name: &str,
    lineage: &[&File<'_>],
    extends: Vec<Name>,
    maker: &mut SectionMaker,
) -> Profile {
    let (file, mut metrics, mut without) = (lineage[0], Vec::new(), Vec::new());
    for entry in &file.entries {
        let rows = entry.rows.written();
        let own = entry.symbols.iter().map(|symbol| &symbol.metric);
        metrics.extend(own.map(|metric| Metric { rows: rows.clone(), ..metric.clone() }));
    }
    let mut sections = maker.sections(name, &metrics);
    let mut all = lineage.iter().flat_map(|file| file.symbols());
    match all.any(|symbol| symbol.metric.name == derived::MEMORY_USAGE) {
        true => without.push(derived::MEMORY_USAGE.into()),
        false => sections.extend(derived::sections(name, &derived::DATADOG, &metrics, maker)),
    }
    let common = Common { label_with: file.tags.joins.clone(), labels: file.tags.labels.clone() };
    Profile { extends, without, common, sections, ..Profile::default() }
}
