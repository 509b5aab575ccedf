//! Which node should have each partition. It has no I/O.
//!
//! Each zone has its own partitions, and so have the agents with no zone, under the zone "". A
//! partition's *preferred owner* is the node that rendezvous hashing picks for it. A node gives up what it is
//! not the preferred owner of, and claims what it is the preferred owner of once nobody holds that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use trapline_engine::{PARTITIONS, stable_hash};

/// A zone, and a partition of it.
pub type ZonePartition<'a> = (&'a str, u16);
/// By name.
pub type Members = BTreeMap<String, Member>;

/// What a node says of itself, in one key under its lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub peer: String,
    /// The host and port of its API. Empty from a node of an earlier release.
    #[serde(default)]
    pub api: String,
    pub folder_id: String,
    pub version: String,
    pub zones: Vec<String>,
    pub lease_seconds: u64,
    /// Of the configuration that it has in effect.
    pub revision: u64,
    pub leaving: bool,
    pub holds: HeldPartitions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeldPartitions(BTreeMap<String, BTreeSet<u16>>);

impl HeldPartitions {
    pub fn has(&self, (zone, partition): ZonePartition<'_>) -> bool {
        self.0.get(zone).is_some_and(|held| held.contains(&partition))
    }

    pub fn iter(&self) -> impl Iterator<Item = ZonePartition<'_>> {
        self.0
            .iter()
            .flat_map(|(zone, held)| held.iter().map(move |&partition| (&**zone, partition)))
    }
}

impl<'a> FromIterator<ZonePartition<'a>> for HeldPartitions {
    fn from_iter<I: IntoIterator<Item = ZonePartition<'a>>>(places: I) -> Self {
        let mut holds = Self::default();
        for (zone, partition) in places {
            holds.0.entry(zone.into()).or_default().insert(partition);
        }
        holds
    }
}

impl Member {
    pub fn served_zones(&self) -> impl Iterator<Item = &str> {
        [""].into_iter().chain(self.zones.iter().map(String::as_str))
    }
}

pub fn partitions_in(zone: &str) -> impl Iterator<Item = ZonePartition<'_>> {
    (0..PARTITIONS as u16).map(move |partition| (zone, partition))
}

pub fn holders(members: &Members) -> HashMap<ZonePartition<'_>, &str> {
    let held = members
        .iter()
        .flat_map(|(name, member)| member.holds.iter().map(move |place| (place, &**name)));
    held.collect()
}

pub fn preferred_owner<'a>(
    members: &'a Members,
    (zone, partition): ZonePartition<'_>,
) -> Option<&'a str> {
    let fit = members.iter().filter(|(_, member)| {
        !member.leaving && member.served_zones().any(|served| served == zone)
    });
    let score = |name: &&str| {
        stable_hash(
            &[stable_hash(name.as_bytes()), partition.into()].map(u64::to_le_bytes).concat(),
        )
    };
    fit.map(|(name, _)| &**name).max_by_key(score)
}

/// What the member of this name should hold next.
pub fn next_holds(members: &Members, name: &str) -> HeldPartitions {
    let holders = holders(members);
    let places =
        members.get(name).into_iter().flat_map(Member::served_zones).flat_map(partitions_in);
    let is_free =
        |place: &ZonePartition<'_>| holders.get(place).is_none_or(|&holder| holder == name);
    places.filter(|&place| preferred_owner(members, place) == Some(name)).filter(is_free).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(zones: &[&str]) -> Member {
        Member { zones: zones.iter().map(|&zone| zone.into()).collect(), ..Member::default() }
    }

    fn step(members: &mut Members, name: &str) {
        let holds = next_holds(members, name);
        members.entry(name.into()).and_modify(|member| member.holds = holds);
        let held: usize = members.values().map(|member| member.holds.iter().count()).sum();
        assert_eq!(holders(members).len(), held, "a partition has two holders");
    }

    fn settle(members: &mut Members) {
        let names: Vec<_> = members.keys().cloned().collect();
        names.iter().chain(&names).for_each(|name| step(members, name));
    }

    #[test]
    fn shares_are_even_and_a_newcomer_takes_only_its_own() {
        let mut members: Members = ["a", "b", "c"].map(|name| (name.into(), member(&[]))).into();
        settle(&mut members);
        let counts = members.values().map(|member| member.holds.iter().count());
        assert!(counts.into_iter().all(|count| count.abs_diff(PARTITIONS / 3) < PARTITIONS / 20));
        let before = members.clone();
        members.insert("d".into(), member(&[]));
        settle(&mut members);
        assert!(members["d"].holds.iter().count().abs_diff(PARTITIONS / 4) < PARTITIONS / 20);
        assert!(
            before
                .iter()
                .all(|(name, old)| members[name].holds.iter().all(|place| old.holds.has(place)))
        );
    }

    #[test]
    fn in_any_order_of_events_a_partition_has_one_holder_which_serves_its_zone() {
        let (mut members, mut random) = (Members::new(), fastrand::Rng::with_seed(7));
        for round in 1..=150 {
            let name = format!("n{}", random.u8(..5));
            match random.u8(..6) {
                0 => drop(members.remove(&name)),
                1 => members.values_mut().take(1).for_each(|member| member.leaving = true),
                2 | 3 => {
                    _ = members
                        .entry(name)
                        .or_insert_with(|| member(&["east"][..random.usize(..2)]))
                }
                _ => step(&mut members, &name),
            }
            if round % 15 == 0 {
                settle(&mut members);
                let holders = holders(&members);
                for place in ["", "east"].into_iter().flat_map(partitions_in) {
                    let is_fit = |member: &Member| {
                        !member.leaving && (place.0.is_empty() || !member.zones.is_empty())
                    };
                    let holder = holders.get(&place).map(|&name| is_fit(&members[name]));
                    assert_eq!(holder, members.values().any(is_fit).then_some(true));
                }
            }
        }
    }

    /// Nodes of different versions must agree.
    #[test]
    fn the_hash_is_fixed() {
        let members: Members = ["a", "b", "c"].map(|name| (name.into(), member(&[]))).into();
        let owners: String = partitions_in("")
            .take(24)
            .filter_map(|place| preferred_owner(&members, place))
            .collect();
        assert_eq!(owners, "bbbbbccabcccbbbacccbabca");
    }
}
