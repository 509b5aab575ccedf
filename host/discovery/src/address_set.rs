//! The addresses that a scan may send to.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use trapline_config::{IpRange, Scan};

/// Ranges in rising order, none of which overlap.
#[derive(Clone, Debug, Default)]
pub struct AddressSet(Vec<RangeInclusive<u128>>);

impl AddressSet {
    /// Without what is excluded, and without the network and broadcast addresses.
    pub fn of(Scan { networks, exclude, .. }: &Scan) -> Self {
        let reserved = networks.iter().flat_map(IpRange::reserved).map(IpRange::number);
        let holes = exclude.iter().map(IpRange::numbers).chain(reserved.map(|one| one..=one));
        let (holes, mut ranges) = (Self::union(holes), Vec::new());
        for network in Self::union(networks.iter().map(IpRange::numbers)).0 {
            let (mut next, last) = (Some(*network.start()), *network.end());
            let earlier = holes.0.partition_point(|hole| hole.end() < network.start());
            for hole in holes.0[earlier..].iter().take_while(|hole| *hole.start() <= last) {
                ranges.extend(
                    next.filter(|next| next < hole.start()).map(|next| next..=hole.start() - 1),
                );
                next = hole.end().checked_add(1);
            }
            ranges.extend(next.filter(|&next| next <= last).map(|next| next..=last));
        }
        Self(ranges)
    }

    fn union(ranges: impl Iterator<Item = RangeInclusive<u128>>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| *range.start());
        ranges.dedup_by(|later, earlier| {
            let overlaps = later.start() <= earlier.end();
            if overlaps {
                *earlier = *earlier.start()..=*earlier.end().max(later.end());
            }
            overlaps
        });
        Self(ranges)
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        let number = IpRange::number(address);
        let earlier = self.0.partition_point(|range| *range.end() < number);
        self.0.get(earlier).is_some_and(|range| range.contains(&number))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| (range.end() - range.start()) as u64 + 1).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = IpAddr> {
        self.0.iter().cloned().flatten().map(IpRange::address)
    }
}
