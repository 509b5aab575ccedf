//! From the devices of a scan to changes of agents. None is ever deleted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use trapline_config::{Address, Agent, Config, Labels, Name, Source};

use crate::names::{name_of_address, unique, valid_name};
use crate::{AddressSet, Device, Facts};

/// What polling has shown of an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Up,
    Down,
    Unknown,
}

/// A scan, and the collector that has made it.
pub struct Scene<'a> {
    pub config: &'a Config,
    /// None for a scan that was asked for once.
    pub name: Option<&'a Name>,
    pub source: &'a Source,
    pub scanned: &'a AddressSet,
    pub liveness: &'a dyn Fn(&str) -> Liveness,
    /// The addresses of a host name that an agent has.
    pub resolve: &'a dyn Fn(&str) -> Vec<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    New,
    /// It was an agent already.
    Known,
    /// Its agent has got a new address.
    Moved,
}

#[derive(Debug, Default)]
pub struct ScanPlan {
    /// The agent of each device.
    pub placements: Vec<(Name, Placement)>,
    /// Those that are new or changed.
    pub agents: BTreeMap<Name, Agent>,
}

type Named<'a> = (&'a Name, &'a Agent);

impl<'a> Scene<'a> {
    /// Two zones may use the same private addresses.
    fn agents(&self) -> impl Iterator<Item = Named<'a>> {
        let agents = self.config.agents.iter().map(|(name, agent)| (name, &**agent));
        agents.filter(|(_, agent)| {
            agent.zone.as_ref().zip(self.source.zone.as_ref()).is_none_or(|(its, ours)| its == ours)
        })
    }

    /// The agents on the scan's port, by each of their addresses. An alias gives way to an address.
    pub fn agents_by_address(&self) -> HashMap<IpAddr, Named<'a>> {
        let mut by_address = HashMap::new();
        for named @ (_, agent) in
            self.agents().filter(|(_, one)| one.address.port() == self.source.port)
        {
            match &agent.address {
                Address::Ip(address) => drop(by_address.insert(address.ip(), named)),
                Address::Host { name, .. } => {
                    by_address.extend((self.resolve)(name).into_iter().map(|found| (found, named)));
                }
            }
            agent.aliases.iter().for_each(|&alias| _ = by_address.entry(alias).or_insert(named));
        }
        by_address
    }

    /// For an agent that has the device's id, and none of the addresses at which it was found.
    fn place_elsewhere(&self, device: &Device, (name, agent): Named) -> Option<Placement> {
        let (listed, liveness) = (&device.facts.addresses, (self.liveness)(name));
        let old = if let Address::Ip(old) = agent.address { Some(old) } else { None };
        let still_has_it = old.is_some_and(|old| listed.contains(&old.ip()));
        let has_left = |old: SocketAddr| match liveness {
            Liveness::Down => true,
            _ if old.port() == self.source.port && self.scanned.contains(old.ip()) => !still_has_it,
            _ => liveness == Liveness::Unknown && !listed.is_empty() && !still_has_it,
        };
        // The contexts of a firewall have one serial number, and a name each.
        let has_its_name = || base_name(device).is_some_and(|base| name.starts_with(&base));
        let is_of_hardware = agent.device_id.as_deref().is_some_and(Facts::is_of_hardware);
        match old {
            Some(old) if has_left(old) && (is_of_hardware || self.scanned.contains(old.ip())) => {
                Some(Placement::Moved)
            }
            _ => (still_has_it || (is_of_hardware && has_its_name())).then_some(Placement::Known),
        }
    }

    /// The agent of each device that has one. Ids go first, since devices may swap addresses.
    fn recognize(&self, devices: &[Device]) -> Vec<Option<(Named<'a>, Placement)>> {
        let (by_address, mut by_id) = (self.agents_by_address(), HashMap::<_, Vec<Named>>::new());
        for named @ (_, agent) in self.agents() {
            agent.device_id.iter().for_each(|id| by_id.entry(&**id).or_default().push(named));
        }
        let ids = Vec::from_iter(devices.iter().map(|device| device.facts.device_id()));
        let at_its_addresses = |device: &Device| {
            Vec::from_iter(device.addresses().filter_map(|one| by_address.get(&one).copied()))
        };

        let (mut found, mut claimed) = (vec![None; devices.len()], HashMap::new());
        let mut unplaced = BTreeMap::<&str, Vec<usize>>::new();
        for (at, id) in ids.iter().enumerate().filter_map(|(at, id)| Some((at, id.as_deref()?))) {
            let has_id = |(_, agent): &Named| agent.device_id.as_deref() == Some(id);
            match at_its_addresses(&devices[at]).into_iter().find(has_id) {
                Some(named) => {
                    found[at] = Some((named, Placement::Known));
                    claimed.insert(named.0, Placement::Known);
                }
                None => unplaced.entry(id).or_default().push(at),
            }
        }
        for (id, positions) in unplaced {
            let free =
                by_id.get(id).into_iter().flatten().filter(|(name, _)| !claimed.contains_key(name));
            if let (&[at], &[named]) = (&positions[..], &Vec::from_iter(free.copied())[..])
                && let Some(placement) = self.place_elsewhere(&devices[at], named)
            {
                found[at] = Some((named, placement));
                claimed.insert(named.0, placement);
            }
        }
        for ((device, id), found) in devices.iter().zip(&ids).zip(&mut found) {
            let is_another = |agent: &Agent| {
                id.as_deref().zip(agent.device_id.as_deref()).is_some_and(|(its, other)| {
                    its != other && Facts::is_of_hardware(its) && Facts::is_of_hardware(other)
                })
            };
            let is_free = |(name, agent): &Named| match claimed.get(name) {
                Some(Placement::Moved) => false,
                Some(_) => !is_another(agent),
                None => true,
            };
            // Someone may have added it by an address that the scan does not reach.
            let unscanned = (device.facts.addresses.iter())
                .filter(|&&own| !own.is_loopback() && !self.scanned.contains(own))
                .filter_map(|own| by_address.get(own).copied())
                .filter(|(_, agent)| !is_another(agent));
            let named = || at_its_addresses(device).into_iter().chain(unscanned).find(is_free);
            *found = found.or_else(|| Some((named()?, Placement::Known)));
        }
        found
    }

    /// What the source sets on each of its agents.
    fn stamp(&self, agent: &mut Agent) {
        agent.labels = Labels::fitting(self.source.labels.iter().chain(agent.labels.iter()));
        (agent.zone, agent.source) = (self.source.zone.clone(), self.name.cloned());
    }

    /// Its own, and those that a deleted source has left.
    fn may_update(&self, agent: &Agent) -> bool {
        let owner = self.config.source_of(agent).map(|(name, _)| name);
        self.name.is_some() && agent.source.is_some() && (owner.is_none() || owner == self.name)
    }
}

fn base_name(device: &Device) -> Option<String> {
    device.facts.name.as_deref().and_then(valid_name)
}

pub fn plan_scan(scene: &Scene, devices: &[Device]) -> ScanPlan {
    let Scene { config, source, .. } = *scene;
    let mut plan = ScanPlan::default();
    let recognized = scene.recognize(devices);
    let mut owners = HashMap::<IpAddr, Option<&Name>>::new();
    for (device, found) in devices.iter().zip(&recognized) {
        owners.extend(device.addresses().map(|one| (one, found.map(|((name, _), _)| name))));
    }
    let mut seen = HashSet::new();
    for (device, found) in devices.iter().zip(recognized) {
        let credential = &source.credentials[device.credential];
        let (device_id, address) =
            (device.facts.device_id().map(Box::from), Address::Ip(device.address));
        let Some(((name, old), placement)) = found else {
            let fallback = name_of_address(&device.address.to_string()).unwrap_or_default();
            let is_taken =
                |name: &str| config.agents.contains_key(name) || plan.agents.contains_key(name);
            let name = Name::from(unique(
                base_name(device).as_ref().unwrap_or(&fallback),
                &fallback,
                is_taken,
            ));
            let mut agent = Agent { device_id, ..Agent::new(address, credential.clone()) };
            agent.aliases = device.aliases.iter().copied().take(Agent::MAX_ALIASES).collect();
            scene.stamp(&mut agent);
            plan.placements.push((name.clone(), Placement::New));
            plan.agents.insert(name, agent);
            continue;
        };
        plan.placements.push((name.clone(), placement));
        let (has_moved, may_update) = (placement == Placement::Moved, scene.may_update(old));
        if !(has_moved || may_update) || !seen.insert(name) {
            continue;
        }
        let mut agent = old.clone();
        if has_moved {
            agent.address = address;
        }
        let is_own = |one: IpAddr| matches!(agent.address, Address::Ip(own) if own.ip() == one);
        let is_at_its_address = is_own(device.address.ip());
        let mut aliases = Vec::from(old.aliases.clone());
        aliases.retain(|alias| owners.get(alias).is_none_or(|&owner| owner == Some(name)));
        aliases.extend(device.addresses().filter(|one| !old.aliases.contains(one)));
        agent.aliases =
            aliases.into_iter().filter(|&one| !is_own(one)).take(Agent::MAX_ALIASES).collect();
        // One lost request must not take a device from v3 to a community.
        let has_failed = (scene.liveness)(name) == Liveness::Down
            || (may_update && !source.credentials.contains(&old.credential));
        if has_moved || (has_failed && is_at_its_address) {
            agent.credential = credential.clone();
        }
        if device.addresses().any(is_own) && !device.facts.is_partial {
            agent.device_id = device_id;
        }
        if may_update {
            scene.stamp(&mut agent);
        }
        plan.agents.extend((agent != *old).then(|| (name.clone(), agent)));
    }
    let silent = config.agents.iter().filter(|(name, _)| !seen.contains(name));
    for (name, old) in
        silent.filter(|(_, old)| old.source.is_some() && old.source.as_ref() == scene.name)
    {
        let mut agent = Agent::clone(old);
        scene.stamp(&mut agent);
        plan.agents.extend((agent != **old).then(|| (name.clone(), agent)));
    }
    plan
}
