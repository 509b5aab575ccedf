//! Where the API of the node that has each agent is.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_config::Agent;
use trapline_engine::{PARTITIONS, place_of};

use crate::assignment::Members;

/// Each is a host and a port.
pub struct Apis {
    pub own: String,
    /// By zone and partition.
    owners: BTreeMap<String, Vec<Option<Arc<str>>>>,
}

impl Apis {
    pub(crate) fn of_members(members: &Members, own: &str) -> Self {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for member in members.values().filter(|member| !member.api.is_empty()) {
            let api = Arc::from(&*member.api);
            for (zone, partition) in member.holds.iter() {
                let all = owners.entry(zone.into()).or_insert_with(|| vec![None; PARTITIONS]);
                all.get_mut(usize::from(partition))
                    .into_iter()
                    .for_each(|one| *one = Some(Arc::clone(&api)));
            }
        }
        Self { own: members.get(own).map(|member| member.api.clone()).unwrap_or_default(), owners }
    }

    pub fn of(&self, name: &str, agent: &Agent) -> Option<&str> {
        let (zone, partition) = place_of(name, agent);
        self.owners.get(zone)?.get(partition)?.as_deref()
    }
}
