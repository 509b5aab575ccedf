//! Which of the addresses that have answered are one device.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};

use trapline_model::Oid;

use crate::Facts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub address: SocketAddr,
    /// The other addresses on which it has answered, but for those that it shares.
    pub aliases: Vec<IpAddr>,
    /// The position of the credential that worked at `address`.
    pub credential: usize,
    /// Its `addresses` are without those that other devices list too.
    pub facts: Facts,
}

impl Device {
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        [self.address.ip()].into_iter().chain(self.aliases.iter().copied())
    }
}

type Answer = (SocketAddr, usize, Facts);

#[derive(PartialEq, Eq, Hash)]
enum Evidence<'a> {
    Serial(&'a str),
    Macs(&'a [[u8; 6]]),
    /// The addresses that it lists, and the one that was scanned. Where two have the same, each
    /// lists the other. Two routers that share virtual addresses still have one of their own each.
    Addresses(BTreeSet<IpAddr>),
}

fn evidence((address, _, facts): &Answer) -> impl Iterator<Item = Evidence<'_>> {
    let own = facts.addresses.iter().copied().chain([address.ip()]).collect();
    let macs = (!facts.macs.is_empty()).then_some(Evidence::Macs(&facts.macs));
    facts
        .serial
        .as_deref()
        .map(Evidence::Serial)
        .into_iter()
        .chain(macs)
        .chain([Evidence::Addresses(own)])
}

/// Gives, for each device, the positions of its answers.
fn group(answers: &[Answer]) -> Vec<Vec<usize>> {
    /// Clones may have one serial number by the thousand. Each is compared with only a few others.
    const MAX_COMPARED: usize = 8;
    // A name is no evidence, but one device has only one.
    type Key<'a> = (Option<&'a str>, Option<&'a Oid>, Evidence<'a>);
    let (mut groups, mut known) = (Vec::<Vec<usize>>::new(), HashMap::<Key, Vec<usize>>::new());
    for (position, answer @ (_, _, facts)) in answers.iter().enumerate() {
        let key = |evidence| (facts.name.as_deref(), facts.object_id.as_ref(), evidence);
        let keys = Vec::from_iter(evidence(answer).map(key));
        let fits = |group: &usize| {
            groups[*group]
                .iter()
                .take(MAX_COMPARED)
                .all(|&member| !answers[member].2.contradicts(facts))
        };
        let mut candidates = keys.iter().filter_map(|key| known.get(key)).flatten().copied();
        let group = candidates.find(fits).unwrap_or_else(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[group].push(position);
        for key in keys {
            let holders = known.entry(key).or_default();
            if holders.len() < MAX_COMPARED && !holders.contains(&group) {
                holders.push(group);
            }
        }
    }
    groups
}

/// In order of address.
pub fn merge(answers: Vec<Answer>) -> Vec<Device> {
    let groups = group(&answers);
    let mut listers = HashMap::<IpAddr, usize>::new();
    for group in &groups {
        let listed = group.iter().flat_map(|&member| &answers[member].2.addresses);
        BTreeSet::from_iter(listed)
            .into_iter()
            .for_each(|&one| *listers.entry(one).or_default() += 1);
    }
    let moving = BTreeSet::from_iter(answers.iter().flat_map(|answer| &answer.2.virtual_addresses));
    let is_shared = |address: &IpAddr| {
        moving.contains(address) || listers.get(address).is_some_and(|&count| count > 1)
    };

    let device = |group: &Vec<usize>| {
        let mut members = Vec::from_iter(group.iter().map(|&member| &answers[member]));
        // A shared address may lead to another device tomorrow.
        members.sort_by_key(|(address, _, facts)| {
            (is_shared(&address.ip()), facts.is_partial, *address)
        });
        let ((address, credential, facts), others) = members.split_first()?;
        let mut facts = facts.clone();
        facts.addresses.retain(|address| !is_shared(address));
        let others = others.iter().map(|(address, ..)| address.ip());
        let mut aliases = Vec::from_iter(others.filter(|address| !is_shared(address)));
        aliases.sort();
        Some(Device { address: *address, aliases, credential: *credential, facts })
    };
    let mut devices = Vec::from_iter(groups.iter().filter_map(device));
    devices.sort_by_key(|device| device.address);
    devices
}
