//! What a node has seen happen to the partitions. It has no I/O.

use std::collections::{BTreeMap, HashMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::time::{MILLISECOND, Micros, SECOND};

use crate::assignment::{Members, ZonePartition, holders};

const KEPT_MOVES: usize = 32;
/// For so long, one that was left counts as taken over by the next holder, and not as new.
const VACANCY_MEMORY: Micros = 3600 * SECOND;
/// etcd looks for expired leases twice a second.
const EXPIRY_DELAY: Micros = 500 * MILLISECOND;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    Failed,
    Left,
    Rebalanced,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    /// Steady.
    pub time: Micros,
    pub from: String,
    pub to: String,
    pub reason: Reason,
    pub partitions: usize,
}

struct Ownership {
    node: String,
    lease: Micros,
    /// Since when it may have gone unpolled, and why.
    ended: Option<(Micros, Reason)>,
}

#[derive(Default)]
pub struct MoveLog {
    owners: HashMap<(String, u16), Ownership>,
    /// The latest last.
    pub moves: VecDeque<Move>,
}

impl MoveLog {
    pub fn observe(&mut self, now: Micros, members: &Members) {
        let holders = holders(members);
        self.owners.retain(|(zone, partition), Ownership { node, lease, ended }| {
            if ended.is_none() && holders.get(&(zone, *partition)) != Some(&&**node) {
                *ended = Some(match members.get(node) {
                    None => (now - *lease - EXPIRY_DELAY, Reason::Failed),
                    Some(member) if member.leaving => (now, Reason::Left),
                    Some(_) => (now, Reason::Rebalanced),
                });
            }
            ended.is_none_or(|(since, _)| now - since < VACANCY_MEMORY)
        });
        let mut moved: BTreeMap<_, usize> = BTreeMap::new();
        for ((zone, partition), to) in holders {
            let lease = (members[to].lease_seconds as Micros).saturating_mul(SECOND);
            let before = self.owners.insert(
                (zone.into(), partition),
                Ownership { node: to.into(), lease, ended: None },
            );
            if let Some(Ownership { node, ended: Some((_, reason)), .. }) = before {
                *moved.entry((node, to, reason)).or_default() += 1;
            }
        }
        for ((from, to, reason), partitions) in moved {
            self.moves.push_back(Move { time: now, from, to: to.into(), reason, partitions });
        }
        self.moves.drain(..self.moves.len().saturating_sub(KEPT_MOVES));
    }

    /// None if nobody is known to have had it.
    pub fn unpolled_for(
        &self,
        now: Micros,
        (zone, partition): ZonePartition<'_>,
    ) -> Option<Micros> {
        let ownership = self.owners.get(&(zone.into(), partition))?;
        Some(ownership.ended.map_or(0, |(since, _)| now - since))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assignment::Member;

    #[test]
    fn a_failure_is_told_from_a_handover() {
        let holding = |partitions: &[u16], leaving| {
            let holds = partitions.iter().map(|&partition| ("", partition)).collect();
            Member { holds, leaving, lease_seconds: 5, ..Member::default() }
        };
        let mut move_log = MoveLog::default();
        let mut members: Members = [("a", 1), ("b", 2), ("c", 3)]
            .map(|(name, one)| (name.into(), holding(&[one], false)))
            .into();
        move_log.observe(0, &members);
        members.remove("a");
        members.insert("b".into(), holding(&[], true));
        move_log.observe(60 * SECOND, &members);
        let gaps = [1, 2, 4].map(|partition| move_log.unpolled_for(61 * SECOND, ("", partition)));
        assert_eq!(gaps, [Some(6_500 * MILLISECOND), Some(SECOND), None]);
        members.insert("c".into(), holding(&[1, 2, 3, 4], false));
        move_log.observe(61 * SECOND, &members);
        let moves: Vec<_> = move_log
            .moves
            .iter()
            .map(|one| (&*one.from, &*one.to, one.reason, one.partitions))
            .collect();
        assert_eq!(moves, [("a", "c", Reason::Failed, 1), ("b", "c", Reason::Left, 1)]);
    }
}
