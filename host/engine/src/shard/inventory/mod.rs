//! The agents, the monitors, and which serve which. The other parts look things up here.
//!
//! A shard knows the agents of other nodes too, since their traps are handled here when their
//! owner cannot be reached. They have no targets.

mod column;
mod facts;
mod identification;
mod monitor;
mod monitors;
mod names;
mod routine;
mod table;
#[cfg(test)]
mod tests;
mod trap_listener;
mod trap_row;
mod trap_wording;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use trapline_config::{Agent, Name};
use trapline_model::time::Micros;

pub use self::column::{Column, ColumnSpec};
use self::facts::AgentFacts;
pub use self::facts::Facts;
pub use self::identification::Identification;
pub use self::monitor::{Context, PollMonitor};
use self::monitors::Monitors;
pub use self::monitors::PlanChange;
pub use self::names::{Names, Root, is_nested};
pub use self::routine::Routine;
pub use self::table::{Lookups, RowLabels, Table, last_arc};
pub use self::trap_listener::{TrapListener, TrapPrefix};
pub use self::trap_row::TrapRow;
pub use self::trap_wording::Wording;
use crate::plan::{Plan, stable_hash};
use crate::shard::ids::{AgentId, MonitorId, Target};
use crate::share::{Owner, Share, place_of};
use crate::slab::Slab;

#[derive(Default)]
pub struct Inventory {
    pub plan: Arc<Plan>,
    pub monitors: Monitors,
    pub agents: Slab<AgentEntry>,
    agent_ids: HashMap<Name, AgentId>,
    /// Only the agents that name a group.
    groups: HashMap<Name, BTreeSet<AgentId>>,
    target_ids: Slab<()>,
    /// None outside a cluster.
    share: Option<Arc<Share>>,
    /// Agents whose group or zone has changed, with the revision that did so. Until every node has
    /// that, another may still be polling them.
    moving: HashMap<AgentId, u64>,
    ours: u64,
    paused: HashSet<AgentId>,
}

pub struct AgentEntry {
    pub name: Name,
    pub config: Arc<Agent>,
    /// False for an agent that is paused, or that another node polls, or none.
    pub is_ours: bool,
    pub targets: SmallVec<[Target; 1]>,
    pub facts: AgentFacts,
}

impl AgentEntry {
    pub fn hash(&self) -> u64 {
        stable_hash(self.name.as_bytes())
    }

    pub fn group(&self) -> &Name {
        self.config.group.as_ref().unwrap_or(&self.name)
    }

    pub fn target(&self, monitor: MonitorId) -> Option<Target> {
        self.targets.iter().copied().find(|target| target.monitor == monitor)
    }
}

impl Inventory {
    #[inline]
    pub fn agent_id(&self, name: &str) -> Option<AgentId> {
        self.agent_ids.get(name).copied()
    }

    /// Empty for an agent that is gone.
    #[inline]
    pub fn targets(&self, id: AgentId) -> &[Target] {
        self.agents.get(id).map_or(&[], |agent| &agent.targets)
    }

    /// Brings into the cache what their records will say of these agents. Each loop follows one more pointer.
    pub fn prefetch(&self, ids: &[AgentId]) {
        let agents = || ids.iter().filter_map(|&id| self.agents.get(id));
        agents()
            .for_each(|agent| _ = black_box((agent.targets.len(), agent.facts.of(None).restarts)));
        agents().for_each(|agent| {
            _ = black_box((agent.name.bytes().next(), agent.config.labels.iter().next()))
        });
        for (key, value) in agents().flat_map(|agent| agent.config.labels.iter()) {
            black_box((key.bytes().next(), value.bytes().next()));
        }
    }

    pub fn members(&self, group: &Name) -> Vec<AgentId> {
        let has_none =
            |id: &AgentId| self.agents.get(*id).is_some_and(|a| a.config.group.is_none());
        let namesake = self.agent_id(group).filter(has_none);
        self.groups.get(group).into_iter().flatten().copied().chain(namesake).collect()
    }

    /// How many agents this node polls.
    pub fn ours(&self) -> u64 {
        self.ours
    }

    pub fn paused(&self) -> &HashSet<AgentId> {
        &self.paused
    }

    pub fn is_in_cluster(&self) -> bool {
        self.share.is_some()
    }

    pub fn set_plan(&mut self, plan: Arc<Plan>) -> PlanChange {
        self.plan = plan;
        self.monitors.set_plan(&self.plan)
    }

    /// Also gives the configuration that it had, unless it is new.
    pub fn set_agent(&mut self, name: &Name, config: &Arc<Agent>) -> (AgentId, Option<Arc<Agent>>) {
        let known = self.agent_id(name);
        known.into_iter().for_each(|id| self.leave_group(id));
        let entry = known.and_then(|id| self.agents.get_mut(id));
        let old = entry.map(|agent| std::mem::replace(&mut agent.config, config.clone()));
        let id = known.unwrap_or_else(|| {
            let (config, (targets, facts)) = (config.clone(), Default::default());
            let agent = AgentEntry { name: name.clone(), config, is_ours: false, targets, facts };
            *self.agent_ids.entry(name.clone()).or_insert(self.agents.insert(agent))
        });
        if let Some(group) = &config.group {
            self.groups.entry(group.clone()).or_default().insert(id);
        }
        _ = if config.enabled { self.paused.remove(&id) } else { self.paused.insert(id) };
        (id, old)
    }

    /// Call once it has no targets.
    pub fn remove_agent(&mut self, id: AgentId) {
        self.set_ours(id, false);
        self.leave_group(id);
        self.moving.remove(&id);
        self.paused.remove(&id);
        self.agents.remove(id).map(|agent| self.agent_ids.remove(&agent.name));
    }

    fn leave_group(&mut self, id: AgentId) {
        let Some(group) = self.agents.get(id).and_then(|agent| agent.config.group.as_ref()) else {
            return;
        };
        if self.groups.get_mut(group).is_some_and(|all| all.remove(&id) && all.is_empty()) {
            self.groups.remove(group);
        }
    }

    /// The monitors that an agent should have. One with `match` stays until it is found not to fit.
    pub fn wanted_monitors(&self, id: AgentId) -> Vec<MonitorId> {
        let Some(agent) = self.agents.get(id).filter(|agent| agent.is_ours) else {
            return Vec::new();
        };
        let mut wanted = self.monitors.selecting(&agent.name, &agent.config);
        let has_match = |monitor: &MonitorId| {
            self.monitors.get(*monitor).is_some_and(|monitor| {
                monitor.identified_by.is_some()
                    && monitor.spec.selection.includes(&agent.name, &agent.config)
            })
        };
        wanted.extend(agent.targets.iter().map(|target| target.monitor).filter(has_match));
        wanted
    }

    pub fn add_target(&mut self, agent: AgentId, monitor: MonitorId) -> Target {
        let target = Target { id: self.target_ids.insert(()), agent, monitor };
        self.agents.get_mut(agent).into_iter().for_each(|agent| agent.targets.push(target));
        self.monitors.count_targets(monitor, 1);
        target
    }

    pub fn remove_target(&mut self, target: Target) {
        self.target_ids.remove(target.id);
        self.monitors.count_targets(target.monitor, -1);
        let Some(AgentEntry { targets, .. }) = self.agents.get_mut(target.agent) else { return };
        // Where many go, the last go first.
        targets.iter().rposition(|own| *own == target).map(|at| targets.remove(at));
    }

    /// Its labels are stale, and its values are not to be compared with those before.
    pub fn note_restart(&mut self, id: AgentId) {
        self.agents.get_mut(id).into_iter().for_each(|agent| agent.facts.restart_all());
    }

    /// Forgets the contexts and columns that none of an agent's monitors reads.
    pub fn trim_facts(&mut self, id: AgentId) {
        let Some(AgentEntry { targets, facts, .. }) = self.agents.get_mut(id) else { return };
        let monitors = || targets.iter().filter_map(|target| self.monitors.get(target.monitor));
        let tables = || monitors().filter_map(|monitor| monitor.table.as_ref());
        facts.keep(monitors().filter_map(|monitor| monitor.context.clone()), |column| {
            tables().any(|table| table.columns.contains(column))
        });
    }

    /// Gives the agents whose owner may have changed.
    pub fn set_share(&mut self, share: Arc<Share>) -> Vec<AgentId> {
        let settled = self.moving.extract_if(|_, revision| *revision <= share.followed);
        let settled = settled.map(|(id, _)| id).collect();
        let old = self.share.replace(share.clone());
        if old.is_some_and(|old| old.holds_as(&share)) { settled } else { self.agents.ids() }
    }

    /// That revision has changed the group or the zone of these agents.
    pub fn note_moved(&mut self, names: &[Name], revision: u64) {
        if self.share.as_ref().is_some_and(|share| share.followed < revision) {
            let moved = names.iter().filter_map(|name| self.agent_ids.get(name));
            self.moving.extend(moved.map(|&id| (id, revision)));
        }
    }

    /// None if it is paused, or its partition is not here. Inside is how long nobody has polled
    /// that, after a takeover.
    fn held(&self, agent: &AgentEntry) -> Option<Option<Micros>> {
        match self.share.as_ref().map(|share| share.owner(place_of(&agent.name, &agent.config))) {
            _ if !agent.config.enabled => None,
            None => Some(None),
            Some(&Owner::Here { unpolled_for }) => Some(unpolled_for),
            Some(_) => None,
        }
    }

    pub fn is_lost(&self, id: AgentId) -> bool {
        self.agents.get(id).is_some_and(|agent| agent.is_ours && self.held(agent).is_none())
    }

    /// None unless it has become this node's. Inside is how long nobody has polled it, if another had it.
    pub fn gained(&self, id: AgentId) -> Option<Option<Micros>> {
        self.held(self.agents.get(id).filter(|one| !one.is_ours && !self.moving.contains_key(&id))?)
    }

    pub fn set_ours(&mut self, id: AgentId, is_ours: bool) {
        let Some(agent) = self.agents.get_mut(id).filter(|agent| agent.is_ours != is_ours) else {
            return;
        };
        (agent.is_ours, agent.facts) = (is_ours, AgentFacts::default());
        self.ours = if is_ours { self.ours + 1 } else { self.ours - 1 };
    }
}
