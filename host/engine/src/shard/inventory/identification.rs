//! Which of many monitors with `match` or `profiles` serve a device.
//!
//! Those that select the same agents share one *identification*. It is polled like a monitor, and
//! reads what all their `match` keys ask about. Only the monitors that fit get a target.

use foldhash::HashMap;
use trapline_config::{Match, Monitor, Pattern};
use trapline_model::oid::Subtree;
use trapline_profile::{Libraries, ProfileSet};

use super::names::{Names, Root};
use crate::shard::ids::MonitorId;

#[derive(PartialEq)]
pub struct Matcher {
    /// None if any will do.
    sys_object_id: Option<Vec<Subtree>>,
    sys_descr: Option<Pattern>,
    pub has: Vec<Root>,
    pub profiles: Option<ProfileSet>,
}

pub struct Member {
    pub monitor: MonitorId,
    pub matcher: Matcher,
    /// The number of the plan that brought it, or last changed its `match` or its profiles.
    pub generation: u32,
}

pub struct Identification {
    /// In order of their ids.
    pub members: Vec<Member>,
    /// The highest of theirs.
    pub generation: u32,
    pub reads_object_id: bool,
    pub reads_descr: bool,
    /// Positions in `members`, by each encoded prefix of theirs, and of those that have none.
    by_prefix: HashMap<Box<[u8]>, Vec<usize>>,
    others: Vec<usize>,
}

impl Matcher {
    /// None for a monitor that reads the same of every device.
    pub fn new(monitor: &Monitor, libraries: &Libraries, names: &mut Names<'_>) -> Option<Self> {
        let profiles =
            (!monitor.profiles.is_empty()).then(|| ProfileSet::new(&monitor.profiles, libraries).0);
        let any = profiles.as_ref().map(|_| Match::default());
        let spec = monitor.matching.as_ref().or(any.as_ref())?;
        let prefixes = spec.sys_object_id.iter().filter_map(|text| Some(names.subtree(text)?.0));
        Some(Self {
            profiles,
            sys_object_id: Some(prefixes.collect()).filter(|_| !spec.sys_object_id.is_empty()),
            sys_descr: spec.sys_descr.clone(),
            has: spec.has.iter().filter_map(|text| names.root(text)).collect(),
        })
    }

    fn fits(&self, object_id: Option<&[u8]>, descr: Option<&str>) -> bool {
        let has_prefix = |prefixes: &Vec<Subtree>| {
            object_id.is_some_and(|ber| prefixes.iter().any(|prefix| prefix.contains(ber)))
        };
        let has_words = |pattern: &Pattern| descr.is_some_and(|text| pattern.0.is_match(text));
        self.sys_object_id.as_ref().is_none_or(has_prefix)
            && self.sys_descr.as_ref().is_none_or(has_words)
    }
}

impl Identification {
    pub fn new(mut members: Vec<Member>) -> Self {
        members.sort_by_key(|member| member.monitor);
        let (mut by_prefix, mut others) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (position, member) in members.iter().enumerate() {
            // A prefix of one arc has no encoding of its own.
            let is_short = |prefix: &Subtree| prefix.root().ber().len() < 2;
            match member.matcher.sys_object_id.as_ref().filter(|all| !all.iter().any(is_short)) {
                Some(prefixes) => prefixes.iter().for_each(|prefix| {
                    by_prefix.entry(prefix.root().ber().into()).or_default().push(position);
                }),
                None => others.push(position),
            }
        }
        let mut sets = members.iter().filter_map(|member| member.matcher.profiles.as_ref());
        let chooses = sets.any(ProfileSet::chooses);
        Self {
            generation: members.iter().map(|member| member.generation).max().unwrap_or(0),
            reads_object_id: chooses
                || members.iter().any(|member| member.matcher.sys_object_id.is_some()),
            reads_descr: chooses || members.iter().any(|member| member.matcher.sys_descr.is_some()),
            members,
            by_prefix,
            others,
        }
    }

    pub fn member(&self, monitor: MonitorId) -> Option<&Member> {
        let position = self.members.binary_search_by_key(&monitor, |member| member.monitor);
        self.members.get(position.ok()?)
    }

    /// Those that fit a device with this sysObjectID and sysDescr, if it also has their `has`.
    pub fn candidates(&self, object_id: Option<&[u8]>, descr: Option<&str>) -> Vec<&Member> {
        let ber = object_id.unwrap_or_default();
        let indexed = (1..=ber.len()).filter_map(|length| self.by_prefix.get(&ber[..length]));
        let mut positions = Vec::from_iter(indexed.flatten().chain(&self.others).copied());
        positions.sort_unstable();
        positions.dedup();
        let members = positions.into_iter().map(|position| &self.members[position]);
        members.filter(|member| member.matcher.fits(object_id, descr)).collect()
    }
}
