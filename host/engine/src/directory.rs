//! Which shard has each agent, and which agent sends from each address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use foldhash::HashMap;
use trapline_config::{Address, Agent, Credential, Name};

use trapline_snmp::usm::User;

use crate::plan::stable_hash;
use crate::share::{partition_of, place_of};
use crate::{Owner, PARTITIONS, Peer, Plan, Share, Traps};

/// How many agents on one address are compared by credential before the first will do.
const MAX_CANDIDATES: usize = 64;

pub struct Directory {
    shards: usize,
    agents: HashMap<Name, Arc<Agent>>,
    /// By address, port and the hash of the name.
    senders: BTreeMap<(u128, u16, u64), Sender>,
    hosts: HashMap<Box<str>, Host>,
    /// The credentials that have each community.
    communities: HashMap<Box<[u8]>, Vec<Name>>,
    /// Each v3 user and its credential, by the user's address in memory.
    users: HashMap<usize, (Arc<User>, Name)>,
    plan_number: u64,
    /// None outside a cluster.
    pub share: Option<Arc<Share>>,
    /// For each zone that has agents, how many each partition has.
    pub(crate) census: BTreeMap<Name, Vec<u32>>,
}

pub(crate) struct Sender {
    pub name: Name,
    pub shard: usize,
    pub config: Arc<Agent>,
}

#[derive(Default)]
struct Host {
    /// None until the first lookup ends.
    addresses: Option<Vec<SocketAddr>>,
    agents: BTreeSet<Name>,
}

fn address_key(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

impl Directory {
    pub fn new(shards: usize) -> Self {
        let (agents, senders, hosts, communities, users, share, census) = Default::default();
        Self {
            shards: shards.max(1),
            agents,
            senders,
            hosts,
            communities,
            users,
            plan_number: 0,
            share,
            census,
        }
    }

    pub fn set_plan(&mut self, plan: &Plan) {
        self.plan_number += 1;
        self.users = plan
            .users
            .iter()
            .map(|(name, user)| (Arc::as_ptr(user).addr(), (user.clone(), name.clone())))
            .collect();
        self.communities.clear();
        for (name, credential) in &plan.credentials {
            let (Credential::V1 { community } | Credential::V2c { community }) = &**credential
            else {
                continue;
            };
            self.communities
                .entry(community.reveal().as_bytes().into())
                .or_default()
                .push(name.clone());
        }
    }

    /// Adds, changes or, with no entry, removes an agent.
    pub fn set_agent(&mut self, name: &Name, agent: Option<&Arc<Agent>>) {
        let old = self.agents.remove(name);
        if let Some(old) = &old {
            self.count(place_of(name, old), -1);
            self.sender_keys(name, old).iter().for_each(|key| drop(self.senders.remove(key)));
            if let Some(host) = host_name(old).and_then(|host| self.hosts.get_mut(host)) {
                host.agents.remove(name);
            }
        }
        if let Some(agent) = agent {
            self.count(place_of(name, agent), 1);
            if let Some(host) = host_name(agent) {
                self.hosts.entry(host.into()).or_default().agents.insert(name.clone());
            }
            for key in self.sender_keys(name, agent) {
                let shard = self.shard_for(name, agent);
                self.senders
                    .insert(key, Sender { name: name.clone(), shard, config: agent.clone() });
            }
            self.agents.insert(name.clone(), agent.clone());
        }
        if let Some(host) = old.as_deref().and_then(host_name)
            && self.hosts.get(host).is_some_and(|host| host.agents.is_empty())
        {
            self.hosts.remove(host);
        }
    }

    /// Whether it is known with another partition.
    pub fn would_move(&self, name: &Name, agent: &Agent) -> bool {
        self.agents.get(name).is_some_and(|old| place_of(name, old) != place_of(name, agent))
    }

    /// Whether it is known with these labels, and so keeps its series.
    pub fn has_labels(&self, name: &Name, agent: &Agent) -> bool {
        self.agents.get(name).is_some_and(|old| old.labels == agent.labels)
    }

    fn count(&mut self, (zone, partition): (&str, usize), change: i32) {
        if !self.census.contains_key(zone) {
            self.census.insert(zone.into(), vec![0; PARTITIONS]);
        }
        let Some(counts) = self.census.get_mut(zone) else { return };
        counts[partition] = counts[partition].saturating_add_signed(change);
        if counts[partition] == 0 && counts.iter().all(|&count| count == 0) {
            self.census.remove(zone);
        }
    }

    /// The node that a trap is for, if that is another. An unlisted sender is a group of its own.
    #[inline]
    pub(crate) fn peer_for(
        &self,
        sender: Option<&Sender>,
        source: IpAddr,
    ) -> Option<&Arc<dyn Peer>> {
        let share = self.share.as_ref()?;
        let unlisted = || ("", partition_of(&address_key(source).to_be_bytes()));
        match share
            .owner(sender.map_or_else(unlisted, |sender| place_of(&sender.name, &sender.config)))
        {
            Owner::Peer(peer) => Some(peer),
            _ => None,
        }
    }

    /// `chunks` has one for each shard.
    pub(crate) fn sort_by_shard(&self, traps: Traps, chunks: &mut [Traps]) {
        traps.for_each(|arrival, trap| {
            let listed = arrival.agent.as_ref().and_then(|name| self.shard_of(name));
            chunks[listed.unwrap_or_else(|| self.shard_for_unlisted(arrival.source.ip()))]
                .push(arrival, &trap);
        });
    }

    fn sender_keys(&self, name: &str, agent: &Agent) -> Vec<(u128, u16, u64)> {
        let key = |address, port| (address_key(address), port, stable_hash(name.as_bytes()));
        let mut keys = match &agent.address {
            Address::Ip(address) => vec![key(address.ip(), address.port())],
            Address::Host { name, port } => self
                .addresses(name)
                .into_iter()
                .flatten()
                .map(|found| key(found.ip(), *port))
                .collect(),
        };
        keys.extend(agent.aliases.iter().map(|&alias| key(alias, 0)));
        keys
    }

    pub(crate) fn shard_for(&self, name: &Name, agent: &Agent) -> usize {
        // The upper bits, since the lower ones choose the agent's place in a schedule.
        (stable_hash(agent.group.as_ref().unwrap_or(name).as_bytes()) >> 40) as usize % self.shards
    }

    pub(crate) fn shard_of(&self, name: &Name) -> Option<usize> {
        self.agents.get(name).map(|agent| self.shard_for(name, agent))
    }

    pub(crate) fn shard_for_unlisted(&self, address: IpAddr) -> usize {
        let key = address_key(address);
        let mixed = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((mixed >> 32) * self.shards as u64) >> 32) as usize
    }

    pub(crate) fn uses_host(&self, host: &str) -> bool {
        self.hosts.contains_key(host)
    }

    /// None until the name has been looked up.
    pub(crate) fn addresses(&self, host: &str) -> Option<&[SocketAddr]> {
        self.hosts.get(host)?.addresses.as_deref()
    }

    /// Gives the agents whose address has changed. A failed lookup keeps the addresses that are
    /// known: an outage of DNS must not become one of monitoring.
    pub(crate) fn set_addresses(&mut self, host: &str, addresses: &[SocketAddr]) -> Vec<Name> {
        let is_news = |known: &&mut Host| {
            known.addresses.as_ref().is_none_or(|old| old != addresses && !addresses.is_empty())
        };
        let Some(known) = self.hosts.get_mut(host).filter(is_news) else { return Vec::new() };
        let agents: Vec<_> = known
            .agents
            .iter()
            .filter_map(|name| Some((name.clone(), self.agents.get(name)?.clone())))
            .collect();
        agents.iter().for_each(|(name, _)| self.set_agent(name, None));
        self.hosts.entry(host.into()).or_default().addresses = Some(addresses.into());
        agents.iter().for_each(|(name, agent)| self.set_agent(name, Some(agent)));
        agents.into_iter().map(|(name, _)| name).collect()
    }

    pub(crate) fn credentials_with(&self, community: &[u8]) -> Option<&[Name]> {
        self.communities.get(community).map(Vec::as_slice)
    }

    pub(crate) fn credentials_of(&self, user: &Arc<User>) -> &[Name] {
        self.users
            .get(&Arc::as_ptr(user).addr())
            .map_or(&[], |(_, name)| std::slice::from_ref(name))
    }

    pub(crate) fn users(&self) -> impl Iterator<Item = Arc<User>> {
        self.users.values().map(|(user, _)| user.clone())
    }

    /// Changes whenever the users may have.
    pub(crate) fn plan_number(&self) -> u64 {
        self.plan_number
    }

    /// Of several agents on one address: the one on that port, or else one that has one of these
    /// credentials, or else any.
    pub(crate) fn sender(&self, source: SocketAddr, credentials: &[Name]) -> Option<&Sender> {
        let address = address_key(source.ip());
        let from_port = |port| {
            self.senders.range((address, port, 0)..).take_while(move |(key, _)| key.0 == address)
        };
        let mut all = from_port(0);
        let (_, first) = all.next()?;
        if all.next().is_none() {
            return Some(first);
        }
        let on_port = from_port(source.port()).next().filter(|(key, _)| key.1 == source.port());
        let by_credential = || {
            from_port(0)
                .take(MAX_CANDIDATES)
                .find(|(_, sender)| credentials.contains(&sender.config.credential))
        };
        Some(on_port.or_else(by_credential).map_or(first, |(_, sender)| sender))
    }
}

pub(crate) fn host_name(agent: &Agent) -> Option<&str> {
    match &agent.address {
        Address::Host { name, .. } => Some(name),
        Address::Ip(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(directory: &mut Directory, name: &str, address: Address, credential: &str) {
        directory.set_agent(&name.into(), Some(&Arc::new(Agent::new(address, credential.into()))));
    }

    fn sender(directory: &Directory, source: &str, credential: &str) -> Option<String> {
        directory
            .sender(source.parse().unwrap(), &[credential.into()])
            .map(|sender| sender.name.to_string())
    }

    #[test]
    fn agents_on_one_address_are_told_apart_by_port_and_credential() {
        let mut directory = Directory::new(2);
        add(&mut directory, "a", Address::Ip("127.0.0.1:1001".parse().unwrap()), "first");
        add(&mut directory, "b", Address::Ip("127.0.0.1:1002".parse().unwrap()), "second");
        assert_eq!(sender(&directory, "127.0.0.1:1002", "first").unwrap(), "b");
        assert_eq!(sender(&directory, "127.0.0.1:9", "second").unwrap(), "b");
        assert_eq!(sender(&directory, "127.0.0.1:9", "other").unwrap(), "a");
        assert_eq!(sender(&directory, "127.0.0.2:1001", "first"), None);
    }

    #[test]
    fn a_host_name_follows_its_address_and_outlives_a_failed_lookup() {
        let mut directory = Directory::new(1);
        add(&mut directory, "a", Address::Host { name: "box".into(), port: 161 }, "lab");
        assert_eq!(directory.set_addresses("box", &["127.0.0.1:0".parse().unwrap()]).len(), 1);
        assert_eq!(directory.set_addresses("box", &["127.0.0.2:0".parse().unwrap()]).len(), 1);
        assert_eq!(directory.set_addresses("box", &[]).len(), 0);
        assert_eq!(sender(&directory, "127.0.0.1:9", "lab"), None);
        assert_eq!(sender(&directory, "127.0.0.2:9", "lab").unwrap(), "a");
        directory.set_agent(&"a".into(), None);
        assert!(!directory.uses_host("box") && directory.senders.is_empty());
    }
}
