//! Puts a change of the configuration into effect on the shards.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use trapline_config::Name;

use super::Engine;
use crate::Update;
use crate::directory::host_name;
use crate::threads::shared::Shared;
use crate::threads::worker::Order;

/// Agents that are added in one step. Shards and the trap listener get on with their work between steps.
const AGENTS_AT_ONCE: usize = 2_000;

impl Engine {
    /// Returns once the change is in effect.
    pub fn apply(&self, Update { revision, mut plan, agents, .. }: Update) {
        let mut in_effect = self.shared.changing.lock();
        if let Some(plan) = &mut plan {
            Arc::make_mut(plan).hash_passwords(&in_effect);
            *in_effect = plan.clone();
        }
        // Agents that are there already change in one step with the plan. Apart, one of them could
        // leave a monitor for a moment, and lose its state.
        let (known, new): (Vec<_>, Vec<_>) = {
            let directory = self.shared.directory.read();
            agents.into_iter().partition(|(name, _)| directory.shard_of(name).is_some())
        };
        self.apply_step(Update { revision, plan, agents: known, moved: Vec::new() });
        for agents in new.chunks(AGENTS_AT_ONCE) {
            self.apply_step(Update {
                revision,
                plan: None,
                agents: agents.to_vec(),
                moved: Vec::new(),
            });
        }
        self.listener.begin_reading();
    }

    fn apply_step(&self, update: Update) {
        let Shared { workers, directory, .. } = &*self.shared;
        let mut parts = vec![
            Update {
                plan: update.plan.clone(),
                revision: update.revision,
                ..Update::default()
            };
            workers.len()
        ];
        for (name, agent) in &update.agents {
            let directory = directory.read();
            let new_shard = agent.as_ref().map(|agent| directory.shard_for(name, agent));
            if let Some(old_shard) = directory.shard_of(name).filter(|&old| Some(old) != new_shard)
            {
                parts[old_shard].agents.push((name.clone(), None));
                let goes_on = agent
                    .as_ref()
                    .is_some_and(|one| one.enabled && directory.has_labels(name, one));
                parts[old_shard].moved.extend(goes_on.then(|| name.clone()));
            }
            if let Some(shard) = new_shard {
                parts[shard].agents.push((name.clone(), agent.clone()));
                let has_moved =
                    agent.as_ref().is_some_and(|agent| directory.would_move(name, agent));
                parts[shard].moved.extend(has_moved.then(|| name.clone()));
            }
        }
        let (done, all_done) = sync_channel(workers.len());
        for (worker, part) in workers
            .iter()
            .zip(parts)
            .filter(|(_, part)| part.plan.is_some() || !part.agents.is_empty())
        {
            worker.order(Order::Update(part, done.clone()));
        }
        drop(done);
        all_done.iter().count();

        update.plan.iter().for_each(|plan| directory.write().set_plan(plan));
        let mut hosts: BTreeMap<&str, Vec<Name>> = BTreeMap::new();
        for (name, agent) in &update.agents {
            directory.write().set_agent(name, agent.as_ref());
            if let Some(host) = agent.as_deref().and_then(host_name) {
                hosts.entry(host).or_default().push(name.clone());
            }
        }
        for (host, agents) in hosts {
            if directory.read().addresses(host).is_some() {
                self.shared.tell_address(host, agents);
            } else if let Err(error) = self.resolver.watch(host, &self.shared) {
                tracing::error!("cannot start a thread to look up {host}: {error}");
            }
        }
    }
}
