//! What outlasts the process, and passes to another node.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trapline_config::Agent;
use trapline_model::Name;
use trapline_model::time::{Micros, Now};

use crate::alarms::AgentState;
use crate::instance::{Fault, Id, Instance, Key};
use crate::tracker::RuleState;
use crate::{Alarms, Notice};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct SavedAgent {
    /// By the wall clock. Of two copies, the later counts.
    pub updated: Micros,
    rules: BTreeMap<Name, SavedRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct SavedRule {
    armed: Vec<u32>,
    faults: BTreeMap<Key, Fault>,
}

/// One step from a stored state to the next.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// All of it, or else that it is gone.
    Agent(Name, Option<SavedAgent>),
    Fault {
        agent: Name,
        updated: Micros,
        alarm: Name,
        key: Key,
        fault: Option<Fault>,
    },
    Armed {
        agent: Name,
        updated: Micros,
        alarm: Name,
        rows: Vec<u32>,
    },
    /// These are about to go to the outputs, under this number.
    Sending(u64, Vec<Notice>),
    /// The outputs have delivered or spooled them.
    Sent(u64),
}

/// The sum of some changes.
#[derive(Debug, Default)]
pub struct Saved {
    pub agents: BTreeMap<Name, SavedAgent>,
    pub unsent: BTreeMap<u64, Vec<Notice>>,
}

impl Change {
    pub fn agent(&self) -> Option<&Name> {
        match self {
            Self::Agent(agent, _) | Self::Fault { agent, .. } | Self::Armed { agent, .. } => {
                Some(agent)
            }
            Self::Sending(..) | Self::Sent(_) => None,
        }
    }
}

impl Saved {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Agent(name, Some(agent)) => drop(self.agents.insert(name, agent)),
            Change::Agent(name, None) => drop(self.agents.remove(&name)),
            Change::Fault { agent, updated, alarm, key, fault } => {
                let faults = &mut self.rule(agent, updated, alarm).faults;
                match fault {
                    Some(fault) => faults.insert(key, fault),
                    None => faults.remove(&key),
                };
            }
            Change::Armed { agent, updated, alarm, rows } => {
                self.rule(agent, updated, alarm).armed = rows
            }
            Change::Sending(number, notices) => drop(self.unsent.insert(number, notices)),
            Change::Sent(number) => drop(self.unsent.remove(&number)),
        }
    }

    fn rule(&mut self, agent: Name, updated: Micros, alarm: Name) -> &mut SavedRule {
        let agent = self.agents.entry(agent).or_default();
        agent.updated = updated;
        agent.rules.entry(alarm).or_default()
    }
}

impl Alarms {
    /// What is to be stored since the last call.
    pub fn take_changes(&mut self, now: Now) -> Vec<Change> {
        let (effects, agents) = (&mut self.effects, &mut self.agents);
        let mut changes =
            Vec::from_iter(effects.departed.drain(..).map(|name| Change::Agent(name, None)));
        let touch = |agent: &mut AgentState| agent.updated = now.wall().max(agent.updated + 1);
        for Id { agent, alarm, key } in std::mem::take(&mut effects.changed) {
            let Some(known) = agents.get_mut(&agent) else { continue };
            touch(known);
            let fault =
                known.rule(&alarm).and_then(|state| state.instances.get(&key)?.fault.clone());
            changes.push(Change::Fault { agent, updated: known.updated, alarm, key, fault });
        }
        for (agent, alarm) in std::mem::take(&mut effects.rearmed) {
            let Some(known) = agents.get_mut(&agent) else { continue };
            touch(known);
            let rows = known.rule(&alarm).map(|state| state.armed.clone()).unwrap_or_default();
            changes.push(Change::Armed { agent, updated: known.updated, alarm, rows });
        }
        changes
    }

    /// None if nothing of it was ever to be stored.
    pub fn save(&self, agent: &str) -> Option<SavedAgent> {
        let known = self.agents.get(agent).filter(|known| known.updated > 0)?;
        let rules = known.rules.iter().map(|(name, state)| {
            let faults = state
                .instances
                .iter()
                .filter_map(|(key, one)| Some((key.clone(), one.fault.clone()?)));
            (name.clone(), SavedRule { armed: state.armed.clone(), faults: faults.collect() })
        });
        Some(SavedAgent { updated: known.updated, rules: rules.collect() })
    }

    /// Forgets an agent without clearing its alarms, which another node goes on with. Take the
    /// changes first.
    pub fn release(&mut self, agent: &Name) -> Option<SavedAgent> {
        let saved = self.save(agent);
        for (alarm, state) in self.agents.remove(agent)?.rules {
            for (key, mut instance) in state.instances {
                let id = Id { agent: agent.clone(), alarm: alarm.clone(), key };
                self.effects.standing -=
                    usize::from(instance.fault.as_ref().is_some_and(Fault::stands));
                self.effects.forget(&id, &mut instance);
            }
        }
        saved
    }

    /// Goes on with an agent's alarms, and announces only those that no longer fit the rules.
    pub fn restore(&mut self, now: Now, agent: &Name, config: Option<&Agent>, saved: SavedAgent) {
        self.release(agent);
        let rules = saved.rules.into_iter().map(|(name, SavedRule { armed, faults })| {
            let is_doubtful = self.rules.get(&name).is_some_and(|rule| rule.spec.watch.is_some());
            self.effects.instances += faults.len();
            self.effects.standing += faults.values().filter(|fault| fault.stands()).count();
            let instances = faults.into_iter().map(|(key, mut fault)| {
                // Polls confirm a fault without storing it again.
                fault.confirmed_at = if is_doubtful { now.wall() } else { fault.confirmed_at };
                (key, Instance { fault: Some(fault), is_doubtful, ..Instance::default() })
            });
            (name, RuleState { instances: instances.collect(), armed, ..RuleState::default() })
        });
        let state = AgentState { updated: saved.updated, rules: rules.collect() };
        self.agents.insert(agent.clone(), state);
        self.review(now, agent, config);
    }
}
