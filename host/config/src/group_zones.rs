//! The zones that each group's agents have.

use std::collections::BTreeMap;

use trapline_model::Name;

use crate::entries::Agent;

/// How many agents name each group with each zone, so that no edit has to look at them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupZones(BTreeMap<(Name, Option<Name>), i64>);

impl GroupZones {
    pub(super) fn count(&mut self, agent: Option<&Agent>, change: i64) {
        let Some(Agent { group: Some(group), zone, .. }) = agent else { return };
        let key = (group.clone(), zone.clone());
        let count = self.0.remove(&key).unwrap_or(0) + change;
        self.0.extend((count != 0).then_some((key, count)));
    }

    pub(super) fn of<'a>(
        &'a self,
        group: &'a Name,
    ) -> impl Iterator<Item = (&'a Option<Name>, i64)> {
        let from = self.0.range((group.clone(), None)..);
        from.take_while(move |((name, _), _)| name == group)
            .map(|((_, zone), &count)| (zone, count))
    }
}
