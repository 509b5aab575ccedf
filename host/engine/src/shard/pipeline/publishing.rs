//! What the pipeline does for metrics beyond one monitor: agents that stop or come back, repeats,
//! and scrapes.

use std::collections::BTreeSet;

use trapline_model::Subscription;
use trapline_model::time::Now;

use super::Pipeline;
use super::metrics::{Demand, Due, Ending, MonitorMetrics, Outcome, Scraping};
use super::monitor::Notice;
use crate::shard::ids::{AgentId, MonitorId, Target};
use crate::shard::inventory::Inventory;

/// Targets that are repeated in one turn.
const REPEATS_AT_ONCE: usize = 64;

impl Pipeline {
    /// Whether [`note_outcome`](Self::note_outcome) is of any concern for this monitor's polls.
    #[inline]
    pub fn follows_polls(&mut self, monitor: MonitorId) -> bool {
        !self.subscriptions.is_empty()
            || self.out.watching.wants_health
            || self.monitor(monitor).is_some_and(|one| one.follows_polls())
    }

    /// Call before a poll's first value, so that a batch has at most one poll of a target.
    #[inline]
    pub fn begin_rows(&mut self, now: Now, inventory: &Inventory, target: Target) {
        if self.published.get(target.id).is_some_and(|state| state.has_notice) {
            self.flush(now, inventory, target.monitor);
        }
    }

    /// Call before [`end_poll`](Self::end_poll).
    pub fn note_outcome(
        &mut self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        outcome: Outcome,
    ) {
        let is_up = self.reachability.judge(inventory, target, outcome);
        is_up.into_iter().for_each(|is_up| self.report_health(inventory, target.agent, is_up));
        if self.monitor(target.monitor).is_some_and(|one| one.follows_polls()) {
            if !outcome.failed {
                self.rows_of(target).map(|mut rows| rows.series.of_polls());
            }
            let state = self.published.entry(target.id);
            let has_begun_to_fail =
                outcome.failed && !std::mem::replace(&mut state.is_failing, true);
            state.is_failing = outcome.failed;
            state.is_lost = outcome.failed && (state.is_lost || has_begun_to_fail);
            self.agents.states.entry(target.agent).has_lost |= has_begun_to_fail;
            self.notify(now, inventory, target, Notice::Ended(outcome));
        }
        let agent = inventory.agents.get(target.agent).filter(|_| !self.subscriptions.is_empty());
        let Some((agent, is_up)) = agent.zip(is_up) else { return };
        let before = self.agents.set(now, (target.agent, agent), is_up);
        if self.agents.states.entry(target.agent).ticket == 0 {
            let ticket = self.repeats.add(
                [now.steady; 2],
                Due::Agent(target.agent),
                self.agents.demand.intervals(),
            );
            self.agents.states.entry(target.agent).ticket = ticket;
        }
        if !is_up && before != Some(false) {
            agent.targets.iter().for_each(|&target| self.lose(now, inventory, target));
        } else if is_up
            && !outcome.failed
            && std::mem::take(&mut self.agents.states.entry(target.agent).has_lost)
        {
            agent.targets.iter().for_each(|&target| self.recover(target));
        }
    }

    fn notify(&mut self, now: Now, inventory: &Inventory, target: Target, notice: Notice) {
        let Some(monitor) = self.monitor(target.monitor) else { return };
        monitor.notices.push((target, notice));
        let is_full = monitor.batch.is_full();
        self.published.entry(target.id).has_notice = true;
        match is_full {
            true => self.flush(now, inventory, target.monitor),
            false => self.tend(now, inventory, target.monitor),
        }
    }

    /// Its values end, and are read again once the agent answers.
    pub(super) fn lose(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let has_values = self.targets.get(target.id).is_some_and(|own| !own.is_empty());
        if has_values && self.monitor(target.monitor).is_some_and(|one| one.metrics.is_some()) {
            self.published.entry(target.id).is_lost = true;
            self.agents.states.entry(target.agent).has_lost = true;
            self.notify(now, inventory, target, Notice::Lost);
        }
    }

    pub(super) fn recover(&mut self, target: Target) {
        let metrics = self.monitor(target.monitor).and_then(|one| one.metrics.as_ref());
        if metrics.is_some_and(|metrics| metrics.demand.may_read_again)
            && std::mem::take(&mut self.published.entry(target.id).is_lost)
        {
            self.to_read_again.push(target);
        }
    }

    /// A target whose values an output lacks.
    #[inline]
    pub fn poll_read_again(&mut self, inventory: &Inventory) -> Option<Target> {
        let still_exists = |target: &Target| inventory.targets(target.agent).contains(target);
        std::iter::from_fn(|| self.to_read_again.pop()).find(still_exists)
    }

    /// Call before an agent gets other labels, or becomes another device. Its series end under the
    /// labels that they had, and its values are read again.
    pub fn renew_agent(&mut self, now: Now, inventory: &Inventory, id: AgentId) {
        for &target in
            inventory.targets(id).iter().filter(|_| !inventory.plan.subscriptions.is_empty())
        {
            self.lose(now, inventory, target);
            self.begin_rows(now, inventory, target);
            self.recover(target);
        }
        self.reachability.forget(inventory, id);
        self.end_agent(now, inventory, id, Ending::Marked);
    }

    /// Ends its `snmp_up`.
    pub fn end_agent(&mut self, now: Now, inventory: &Inventory, id: AgentId, ending: Ending) {
        if let Some(agent) =
            inventory.agents.get(id).filter(|_| self.agents.states.get(id).is_some())
        {
            self.agents.end(now, (id, agent), ending);
        }
    }

    /// After a flush.
    pub(super) fn follow_notices(&mut self, now: Now, notices: &[(Target, Notice)]) {
        for &(target, notice) in notices {
            self.published.entry(target.id).has_notice = false;
            self.targets.entry(target.id).share_layout(&mut self.layouts);
            if matches!(notice, Notice::Ended(_)) && self.published.entry(target.id).ticket == 0 {
                self.begin_repeats(now, target);
            }
        }
    }

    fn begin_repeats(&mut self, now: Now, target: Target) {
        let Some(metrics) = self.monitor(target.monitor).and_then(|one| one.metrics.as_ref())
        else {
            return;
        };
        let intervals = metrics.demand.intervals();
        let state = self.published.entry(target.id);
        state.ticket =
            self.repeats.add([now.steady, state.polled_at], Due::Target(target), intervals);
    }

    /// `may_write` is false without a cluster's lease, since another node may then have the agents.
    pub fn publish(&mut self, now: Now, inventory: &Inventory, may_write: bool) {
        if self.agents.deadline.is_some_and(|time| time <= now.steady) {
            self.agents.send(&*self.out.reporter.sink);
        }
        if self.repeats.deadline().is_none_or(|time| time > now.steady) {
            return;
        }
        if !may_write || self.out.reporter.sink.congested() {
            return self.repeats.pause(now.steady);
        }
        // What has been written must go before its repeat, which goes in another batch.
        self.agents.send(&*self.out.reporter.sink);
        let (mut room, mut written) = (REPEATS_AT_ONCE, BTreeSet::new());
        while let Some(entry) = (room > 0).then(|| self.repeats.pop(now.steady)).flatten() {
            let (ticket, polled_at) = match entry.due {
                Due::Agent(id) => self.agents.states.get(id).map(|one| (one.ticket, one.polled_at)),
                Due::Target(target) => {
                    self.published.get(target.id).map(|one| (one.ticket, one.polled_at))
                }
            }
            .unwrap_or_default();
            match entry.due {
                _ if ticket != entry.ticket => continue,
                _ if entry.first_after(polled_at) > now.steady => {
                    self.repeats.put_off(entry, entry.first_after(polled_at));
                    continue;
                }
                Due::Agent(id) => {
                    let agent = inventory.agents.get(id);
                    agent.into_iter().for_each(|agent| {
                        self.agents.write(now, (id, agent), 0, Some(entry.interval))
                    });
                }
                Due::Target(target) => {
                    self.begin_rows(now, inventory, target);
                    if let Some(mut stages) = self.stages(now, inventory, target.monitor) {
                        stages
                            .publisher()
                            .iter_mut()
                            .for_each(|one| one.repeat(target, entry.interval));
                    }
                    written.insert(target.monitor);
                    room -= 1;
                }
            }
            self.repeats.again(now.steady, entry);
        }
        self.agents.send(&*self.out.reporter.sink);
        written
            .into_iter()
            .for_each(|id| self.stages(now, inventory, id).iter_mut().for_each(|one| one.send()));
    }

    /// Says whether its values are to be read again, for an output that has none of them.
    pub(super) fn subscribe(&mut self, inventory: &Inventory, id: MonitorId) -> bool {
        let (name, read) = (inventory.monitors.name(id), inventory.monitors.get(id));
        let Some((monitor, read)) = self.monitor(id).zip(read) else { return false };
        let Some(demand) = Demand::of_monitor(&name, &read.spec, &inventory.plan) else {
            monitor.metrics = None;
            return false;
        };
        let computes_anew = !monitor.transforms.is_of(&read.spec.transforms)
            || !monitor.filters.is_of(&read.spec.filters);
        let metrics = monitor.metrics.get_or_insert_with(|| MonitorMetrics::new(name));
        let is_lacking = (computes_anew || demand.exceeds(&metrics.demand))
            && demand.is_polled_unprompted
            && demand.may_read_again;
        metrics.configure(read, demand);
        is_lacking
    }

    /// Call once the monitors have subscribed. `lacking` are those that are to be read again.
    pub(super) fn follow_subscriptions(
        &mut self,
        now: Now,
        inventory: &Inventory,
        lacking: &BTreeSet<MonitorId>,
    ) {
        if !lacking.is_empty() {
            let targets = inventory.agents.iter().flat_map(|(_, agent)| &agent.targets);
            self.to_read_again.extend(targets.filter(|target| lacking.contains(&target.monitor)));
        }
        if self.subscriptions == inventory.plan.subscriptions {
            return;
        }
        self.agents.send(&*self.out.reporter.sink);
        self.subscriptions = inventory.plan.subscriptions.clone();
        self.agents.subscribe(&self.subscriptions);
        self.repeats.clear();
        for (id, agent) in inventory.agents.iter() {
            if self.subscriptions.is_empty() {
                self.agents.states.take(id);
            } else if let Some(state) =
                self.agents.states.get_mut(id).filter(|state| state.ticket != 0)
            {
                state.ticket = self.repeats.add(
                    [now.steady, state.polled_at],
                    Due::Agent(id),
                    self.agents.demand.intervals(),
                );
            }
            for &target in &agent.targets {
                if self
                    .published
                    .get_mut(target.id)
                    .is_some_and(|state| std::mem::take(&mut state.ticket) != 0)
                {
                    self.begin_repeats(now, target);
                }
            }
        }
    }

    pub fn scraping<'a>(
        &'a self,
        now: Now,
        inventory: &'a Inventory,
        subscription: &'a Subscription,
    ) -> Scraping<'a> {
        let Self { monitors, targets, agents, .. } = self;
        Scraping { now, inventory, subscription, monitors, targets, agents }
    }
}
