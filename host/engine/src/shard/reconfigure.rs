//! Tells each part of a change in who is polled for what: by the configuration, by a cluster, or
//! by what a device turns out to be. All that it does not touch keeps its timing and state.

use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashSet;
use trapline_alarm::Observation;
use trapline_config::{Agent, Name};
use trapline_model::{Alert, Oid};

use super::ids::{AgentId, MonitorId, Target};
use super::inventory::PlanChange;
use super::messages::{Profiled, Verdict};
use super::pipeline::Ending;
use super::poller::{Env, Poller};
use super::scheduler::Scheduler;
use super::traps::TrapMatcher;
use crate::plan::{Plan, Update};
use crate::share::Share;

pub struct Reconfiguration<'a> {
    pub env: Env<'a>,
    pub scheduler: &'a mut Scheduler,
    pub poller: &'a mut Poller,
    pub traps: &'a mut TrapMatcher,
}

impl Reconfiguration<'_> {
    pub fn update(&mut self, update: Update) {
        self.flush();
        let (mut changed, mut removed) = (Vec::new(), HashSet::default());
        for (name, config) in &update.agents {
            match config {
                Some(config) => changed.push(self.set_agent(name, config)),
                None => removed.extend(self.env.inventory.agent_id(name)),
            }
        }
        self.env.inventory.note_moved(&update.moved, update.revision);
        let moved = update.moved.iter().filter_map(|name| self.env.inventory.agent_id(name));
        let moved: HashSet<_> = moved.filter(|id| removed.contains(id)).collect();
        self.stop_polling(&moved, Ending::HandedOver);
        self.stop_polling(&(&removed - &moved), Ending::Marked);
        for id in removed {
            self.env.inventory.remove_agent(id);
            self.env.transport.remove_agent(id);
            self.env.pipeline.kept_mut().forget_agent(id);
        }
        self.relinquish(&changed);
        let mut change = PlanChange::default();
        if let Some(plan) = update.plan {
            (change, changed) = (self.set_plan(plan), self.env.inventory.agents.ids());
        }
        for id in changed {
            if !self.take_over(id) {
                self.attach(id, &change);
            }
        }
    }

    pub fn set_share(&mut self, share: Arc<Share>) {
        let ids = self.env.inventory.set_share(share);
        self.relinquish(&ids);
        ids.into_iter().for_each(|id| _ = self.take_over(id));
    }

    /// Leaves no row or event that names an agent or a monitor by its id.
    fn flush(&mut self) {
        let Env { now, inventory, pipeline, .. } = &mut self.env;
        pipeline.flush_all(*now, inventory);
        while let Some(event) = pipeline.poll_event() {
            self.scheduler.handle_event(*now, inventory, &event);
        }
    }

    fn set_agent(&mut self, name: &Name, config: &Arc<Agent>) -> AgentId {
        let Env { now, inventory, pipeline, .. } = &mut self.env;
        let is_another = |&id: &AgentId| {
            let old = inventory.agents.get(id).map(|agent| &agent.config);
            old.is_some_and(|old| old.labels != config.labels || old.address != config.address)
        };
        if let Some(id) = inventory.agent_id(name).filter(is_another) {
            pipeline.renew_agent(*now, inventory, id);
        }
        let (id, old) = self.env.inventory.set_agent(name, config);
        self.env.transport.set_agent(id, name, config);
        match &old {
            Some(old) if old.address != config.address => self.note_move(id),
            Some(old) if old.context != config.context => self.note_restart(id),
            _ => {}
        }
        // Any setting may be the remedy for its failures.
        if old.is_some_and(|old| !Arc::ptr_eq(&old, config)) {
            self.resume(id);
        }
        id
    }

    fn set_plan(&mut self, plan: Arc<Plan>) -> PlanChange {
        let Env { now, inventory, pipeline, .. } = &mut self.env;
        let mut change = inventory.set_plan(plan);
        self.scheduler.set_plan(*now, inventory);
        self.poller.set_plan(inventory);
        change.unknown.extend(self.traps.set_plan(inventory, &change.removed));
        pipeline.set_plan(*now, inventory, &change.removed);
        for name in &change.unknown {
            let message =
                format!("no MIB defines {name:?} any more, so it is left out; add the MIB again");
            self.scheduler.reporter.alert(*now, name, Alert::new("unknown-name", message));
        }
        change
    }

    /// Gives an agent the credential, targets and schedules that it should have.
    fn attach(&mut self, id: AgentId, change: &PlanChange) {
        let now = self.env.now;
        let has_new_credential = self.env.transport.set_credential(id, &self.env.inventory.plan);
        let mut wanted = self.env.inventory.wanted_monitors(id);
        wanted.sort_unstable();
        let (mut kept, mut added) = (self.env.inventory.targets(id).to_vec(), Vec::new());
        let unwanted = kept.extract_if(.., |target| wanted.binary_search(&target.monitor).is_err());
        unwanted.for_each(|target| self.remove_target(target, false, Ending::Marked));
        kept.sort_unstable_by_key(|target| target.monitor);
        for monitor in wanted {
            if kept.binary_search_by_key(&monitor, |target| target.monitor).is_err() {
                added.push(self.env.inventory.add_target(id, monitor));
            }
        }
        self.env.inventory.trim_facts(id);
        if self.env.inventory.targets(id).is_empty() {
            self.env.pipeline.end_agent(now, self.env.inventory, id, Ending::Marked);
        }

        let Env { inventory, pipeline, .. } = &mut self.env;
        for target in added {
            self.poller.add_target(inventory, target, false);
            self.scheduler.start(now, inventory, target);
        }
        for target in kept {
            if let Some((old, new)) =
                change.changed.get(&target.monitor).zip(inventory.monitors.get(target.monitor))
            {
                self.poller.change_target(inventory, target, old.context != new.context);
                pipeline.change_target(now, inventory, target);
                pipeline.kept_mut().forget_target(target);
                self.scheduler.start(now, inventory, target);
            }
        }
        self.scheduler.join_timers(inventory, id);
        if has_new_credential {
            self.retry_failed(id);
            self.resume(id);
        }
    }

    fn remove_target(&mut self, target: Target, has_answered: bool, ending: Ending) {
        self.poller.remove_target(&mut self.env, target, has_answered);
        self.env.pipeline.remove_target(self.env.now, self.env.inventory, target, ending);
        self.env.pipeline.kept_mut().forget_target(target);
        self.scheduler.remove(target);
        self.env.inventory.remove_target(target);
        if self.env.inventory.monitors.is_unused(target.monitor) {
            self.env.pipeline.remove_section(self.env.now, self.env.inventory, target.monitor);
            self.env.inventory.monitors.remove_section(target.monitor);
        }
    }

    /// Also retires their series of traps.
    fn stop_polling(&mut self, ids: &HashSet<AgentId>, ending: Ending) {
        if ids.is_empty() {
            return;
        }
        for &id in ids {
            self.env
                .inventory
                .targets(id)
                .to_vec()
                .into_iter()
                .rev()
                .for_each(|target| self.remove_target(target, false, ending));
            self.env.pipeline.end_agent(self.env.now, self.env.inventory, id, ending);
            self.scheduler.join_timers(self.env.inventory, id);
            self.env.inventory.set_ours(id, false);
        }
        self.traps.forget(self.env.now, self.env.inventory, self.env.pipeline, ids);
        self.flush();
        self.env.transport.forget(ids);
        ids.iter().for_each(|&id| self.tell_of_owner(id));
    }

    /// In a cluster, an agent's alarms go where the agent does.
    fn tell_of_owner(&self, id: AgentId) {
        let inventory = &*self.env.inventory;
        if let Some(entry) = inventory.agents.get(id).filter(|_| inventory.is_in_cluster()) {
            let agent = entry.name.clone();
            inventory.plan.observe(match entry.is_ours {
                true => Observation::Gained { agent, config: entry.config.clone() },
                false => Observation::Lost { agent },
            });
        }
    }

    /// Of these agents, forgets all that is known of those that are no longer this node's.
    fn relinquish(&mut self, ids: &[AgentId]) {
        let inventory = &self.env.inventory;
        let lost = ids.iter().copied().filter(|&id| inventory.is_lost(id));
        let (moved, paused) =
            lost.partition(|&id| inventory.agents.get(id).is_some_and(|one| one.config.enabled));
        self.stop_polling(&moved, Ending::HandedOver);
        self.stop_polling(&paused, Ending::Marked);
    }

    /// Begins to poll an agent if it has become this node's, and says whether it has.
    fn take_over(&mut self, id: AgentId) -> bool {
        let Some(unpolled_for) = self.env.inventory.gained(id) else { return false };
        let was_known = self.env.transport.link(id).is_some_and(|link| link.credential.is_some());
        self.env.inventory.set_ours(id, true);
        self.tell_of_owner(id);
        self.attach(id, &PlanChange::default());
        if let Some(gap) = unpolled_for.filter(|_| was_known) {
            self.scheduler.take_over(self.env.now, self.env.inventory, id, gap);
        }
        true
    }

    /// The monitors of the sections that an agent is to be polled for. They are made if need be.
    fn sections(&mut self, agent: AgentId, profiled: &Profiled) -> Vec<MonitorId> {
        let Env { now, inventory, pipeline, .. } = &mut self.env;
        let monitors =
            || inventory.targets(agent).iter().map(|it| inventory.monitors.get(it.monitor));
        let present = || monitors().flatten().filter_map(|monitor| monitor.section.as_ref());
        // Where it has not answered, it is taken to be as it was.
        let had = |oid: &Oid| present().any(|(_, part)| part.implies(oid));
        let has = |oid: &Oid| profiled.oids.get(oid).is_some_and(|&is_sure| is_sure || had(oid));
        let parts = trapline_profile::parts(&profiled.choices, has);
        let monitor = |part| {
            let (id, is_new) = inventory.monitors.section(profiled.monitor, part)?;
            if is_new {
                pipeline.configure_monitor(*now, inventory, id);
                self.scheduler.add_section(id, profiled.monitor);
            }
            Some(id)
        };
        parts.into_iter().filter_map(monitor).collect()
    }

    /// Gives an agent targets for the monitors that match it, and for no others.
    pub fn follow_verdict(&mut self, verdict: Verdict) {
        let Verdict { identification, since, mut matched, undecided, profiled } = verdict;
        matched.extend(profiled.iter().flat_map(|one| self.sections(identification.agent, one)));
        matched.sort_unstable();
        let is_member = |env: &Env<'_>, monitor: MonitorId| {
            env.inventory
                .monitors
                .get(monitor)
                .is_some_and(|one| one.identified_by == Some(identification.monitor))
        };
        let agent = identification.agent;
        let mut known = self.env.inventory.targets(agent).to_vec();
        known.retain(|target| is_member(&self.env, target.monitor));
        known.sort_unstable_by_key(|target| target.monitor);
        for &target in known.iter().rev() {
            let member =
                self.env.inventory.monitors.owner(target.monitor).unwrap_or(target.monitor);
            if matched.binary_search(&target.monitor).is_ok() {
                if self.poller.is_provisional(target) {
                    self.poller.add_target(self.env.inventory, target, false);
                    self.scheduler.admit(self.env.inventory, target, identification, since);
                }
            } else if undecided.binary_search_by_key(&member, |&(monitor, _)| monitor).is_err() {
                self.remove_target(target, true, Ending::Marked);
            }
        }
        let never_decided =
            undecided.iter().filter(|(_, never)| *never).map(|&(monitor, _)| (monitor, true));
        for (monitor, is_provisional) in
            matched.iter().map(|&monitor| (monitor, false)).chain(never_decided)
        {
            let has_filters =
                self.env.pipeline.monitor(monitor).is_some_and(|one| one.has_filters());
            let is_known = known.binary_search_by_key(&monitor, |target| target.monitor).is_ok();
            if is_member(&self.env, monitor) && !is_known && (has_filters || !is_provisional) {
                let target = self.env.inventory.add_target(agent, monitor);
                self.poller.add_target(self.env.inventory, target, is_provisional);
                self.scheduler.admit(self.env.inventory, target, identification, since);
            }
        }
    }

    /// The outcome of looking up `host`, the name in this agent's address.
    pub fn set_addresses(&mut self, agent: &str, host: &str, addresses: &[SocketAddr]) {
        let Some(id) = self.env.inventory.agent_id(agent) else { return };
        let Some(had_address) = self.env.transport.handle_resolved(id, host, addresses) else {
            return;
        };
        if had_address {
            self.note_move(id);
        }
        self.resume(id);
    }

    /// The agent has another address, where another device may be.
    fn note_move(&mut self, id: AgentId) {
        self.env.transport.note_move(id);
        self.env.pipeline.kept_mut().forget_agent(id);
        self.retry_failed(id);
        self.note_restart(id);
    }

    /// The agent has said that it restarted, or another device may have taken its place.
    pub fn note_restart(&mut self, id: AgentId) {
        self.env.inventory.note_restart(id);
        self.identify_again(id);
    }

    /// What has restarted may be another kind of device.
    pub fn identify_again(&mut self, id: AgentId) {
        for &target in self.env.inventory.targets(id) {
            if self.poller.is_outdated(self.env.inventory, target) {
                self.scheduler.identify(self.env.now, target, true);
            }
        }
    }

    /// There is reason to think that the agent's next poll will work.
    pub fn resume(&mut self, id: AgentId) {
        self.env.transport.wake(id);
        self.scheduler.resume(self.env.now, self.env.inventory, id);
    }
}
