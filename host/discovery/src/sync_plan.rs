//! From the listing of an inventory to changes of agents.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use trapline_config::{Address, Agent, Config, Name, Source};

use crate::Listed;
use crate::names::{name_of_address, unique, valid_name, with_suffix};

#[derive(Debug, Default)]
pub struct SyncPlan {
    /// Those that are new or changed.
    pub agents: BTreeMap<Name, Agent>,
    /// Those that are listed no more.
    pub removed: BTreeSet<Name>,
    /// The former names of those that are renamed.
    pub renamed: BTreeSet<Name>,
    /// How many agents the source has now.
    pub owned: usize,
    /// The agents whose credential the inventory leaves open, and whether that is a mere guess.
    pub open: Vec<(Name, Address, bool)>,
    /// Why devices are left out, or agents are kept.
    pub notes: Vec<String>,
}

impl SyncPlan {
    /// A wrong filter or a half-restored inventory looks just like this.
    pub fn needs_approval(&self, approved: &BTreeSet<Name>) -> bool {
        let count = self.removed.difference(approved).count();
        count > 10 && count * 5 > self.owned
    }

    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.removed.is_empty() && self.renamed.is_empty()
    }
}

type Named<'a> = (&'a Name, &'a Agent);

/// A listed device, with the name that it should have and the agent that it has.
struct Pairing<'a> {
    device: &'a Listed,
    wanted: String,
    agent: Option<Named<'a>>,
}

/// By id, or else by name: a device may be replaced, and an agent handed to the source.
fn pair<'a>(config: &'a Config, source: &Name, devices: &'a [Listed]) -> Vec<Pairing<'a>> {
    // What a deleted source has left is taken up too.
    let is_ours = |agent: &Agent| {
        agent.source.is_some() && config.source_of(agent).is_none_or(|(name, _)| name == source)
    };
    let ours =
        config.agents.iter().map(|(name, agent)| (name, &**agent)).filter(|(_, one)| is_ours(one));
    let mut by_id = HashMap::new();
    for named @ (_, agent) in ours {
        if let Some(id) = agent.device_id.as_deref()
            && (agent.source.as_ref() == Some(source) || !by_id.contains_key(id))
        {
            by_id.insert(id, named);
        }
    }
    let mut pairings = Vec::from_iter(devices.iter().map(|device| {
        let of_address = || name_of_address(&device.address.as_ref().ok()?.to_string());
        let wanted = device.name.as_deref().and_then(valid_name).or_else(of_address);
        let wanted = wanted.or_else(|| valid_name(&device.id)).unwrap_or_default();
        Pairing { device, wanted, agent: by_id.get(&*device.id).copied() }
    }));
    let mut paired =
        HashSet::<&Name>::from_iter(pairings.iter().filter_map(|one| Some(one.agent?.0)));
    for pairing in pairings.iter_mut().filter(|pairing| pairing.agent.is_none()) {
        let namesake =
            config.agents.get_key_value(&*pairing.wanted).map(|(name, agent)| (name, &**agent));
        pairing.agent = namesake.filter(|(name, agent)| is_ours(agent) && paired.insert(name));
    }
    pairings
}

/// `tried` has the credentials that devices have been found to take.
pub fn plan_sync(
    config: &Config,
    (source_name, source): (&Name, &Source),
    devices: &[Listed],
    tried: &HashMap<Address, Name>,
) -> SyncPlan {
    let (pairings, in_use) = (pair(config, source_name, devices), config.named_agents());
    let paired = HashSet::<&Name>::from_iter(pairings.iter().filter_map(|one| Some(one.agent?.0)));
    let (mut plan, mut foreign) = (SyncPlan::default(), HashMap::new());
    for (name, agent) in &config.agents {
        let is_ours = agent.source.as_ref() == Some(source_name);
        plan.owned += usize::from(is_ours);
        match (paired.contains(name), is_ours) {
            (true, _) => {}
            (false, false) => drop(foreign.insert((&agent.address, &agent.zone), name)),
            (false, true) if in_use.contains(name) => {
                plan.notes.push(format!(
                    "{name} is listed no more, and is kept since another entry names it"
                ));
            }
            (false, true) => drop(plan.removed.insert(name.clone())),
        }
    }

    // First all that lose their name, so that others can have it.
    let mut usable = Vec::with_capacity(pairings.len());
    for pairing @ Pairing { device, wanted, agent } in &pairings {
        let left_out = match check(device, source) {
            Err(fault) => fault,
            Ok((address, credential)) => {
                let qualified = || with_suffix(wanted, &device.suffix);
                let users = |name: &str| {
                    config.agents.get_key_value(name).filter(|(_, one)| one.source.is_none())
                };
                let twin = || {
                    let namesake =
                        users(wanted).or_else(|| users(&qualified())).map(|(name, _)| name);
                    namesake.or_else(|| foreign.get(&(address, &source.zone)).copied())
                };
                if let Some(twin) = agent.is_none().then(twin).flatten() {
                    format!("it is the agent {twin} already")
                } else {
                    let kept = agent.map(|(name, _)| name).filter(|&name| {
                        **name == **wanted
                            || in_use.contains(name)
                            || is_qualified(name, &qualified())
                    });
                    plan.renamed
                        .extend(agent.filter(|_| kept.is_none()).map(|(name, _)| name.clone()));
                    usable.push((pairing, address, credential, kept));
                    continue;
                }
            }
        };
        let fate = if agent.is_some() { "is left as it was" } else { "is left out" };
        plan.notes.push(format!("{wanted} {fate}: {left_out}"));
    }

    for (Pairing { device, wanted, agent }, address, named, kept) in usable {
        let is_taken = |name: &str| {
            let is_freed = plan.removed.contains(name) || plan.renamed.contains(name);
            plan.agents.contains_key(name) || (config.agents.contains_key(name) && !is_freed)
        };
        let name = kept.cloned().unwrap_or_else(|| unique(wanted, &device.suffix, is_taken).into());
        let old = agent.map(|(_, agent)| agent);
        let present = old.map(|old| &old.credential).filter(|one| source.credentials.contains(one));
        let Some(credential) =
            named.or(tried.get(address)).or(present).or(source.credentials.first())
        else {
            continue;
        };
        if named.is_none() && source.credentials.len() > 1 && old.is_none_or(|old| old.enabled) {
            let is_guess = present.is_none() || old.is_some_and(|old| old.address != *address);
            plan.open.push((name.clone(), address.clone(), is_guess));
        }
        let new = Agent {
            address: address.clone(),
            credential: credential.clone(),
            zone: source.zone.clone(),
            labels: device.labels.clone(),
            source: Some(source_name.clone()),
            device_id: Some(device.id.clone()),
            ..old.cloned().unwrap_or_else(|| Agent::new(address.clone(), credential.clone()))
        };
        if kept.is_none() || old != Some(&new) {
            plan.agents.insert(name, new);
        }
    }
    plan
}

/// As [`unique`] makes it, with or without a number.
fn is_qualified(name: &str, qualified: &str) -> bool {
    let is_number = |rest: &str| rest.strip_prefix('-').is_some_and(|it| it.parse::<u32>().is_ok());
    name.strip_prefix(qualified).is_some_and(|rest| rest.is_empty() || is_number(rest))
}

/// Whoever may edit the inventory chooses where a credential is sent, so it may name only the source's.
fn check<'a>(
    device: &'a Listed,
    source: &'a Source,
) -> Result<(&'a Address, Option<&'a Name>), String> {
    let address = device.address.as_ref().map_err(String::clone)?;
    let Some(named) = &device.credential else { return Ok((address, None)) };
    let credential = source.credentials.iter().find(|one| ***one == **named);
    // Someone may have typed the community itself there, so it is not quoted.
    let fault = "it names a credential that is not among the source's `credentials`";
    Ok((address, Some(credential.ok_or(fault)?)))
}
