//! Which profile a device that a scan has found will get.

use trapline_config::Config;
use trapline_discovery::Facts;
use trapline_model::Oid;
use trapline_profile::{Candidate, Choice, Libraries, ProfileSet, STANDARD};

pub struct Profiles(ProfileSet);

impl Profiles {
    /// Of the libraries that monitors use, and then the built-in one.
    pub fn in_use(config: &Config, libraries: &Libraries) -> Self {
        let used = config.monitors.values().filter(|monitor| monitor.enabled);
        let mut names = Vec::new();
        for name in used.flat_map(|monitor| &monitor.profiles).chain([&STANDARD.into()]) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        Self(ProfileSet::new(&names, libraries).0)
    }

    fn candidates(&self, facts: &Facts) -> Vec<Candidate> {
        self.0.candidates(facts.object_id.as_ref(), facts.description.as_deref())
    }

    /// The OIDs on which the choice depends.
    pub fn signs(&self, facts: &Facts) -> Vec<Oid> {
        let mut signs = Vec::from_iter(self.candidates(facts).into_iter().flat_map(|one| one.has));
        signs.sort();
        signs.dedup();
        signs
    }

    pub fn choose(&self, facts: &Facts) -> Option<Choice> {
        let fits = |candidate: &Candidate| candidate.has.iter().all(|oid| facts.has.contains(oid));
        self.candidates(facts).into_iter().find(fits).map(|candidate| candidate.choice)
    }
}
