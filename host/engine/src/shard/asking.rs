//! What people ask of a shard: to keep an agent's values, to poll it now, and to read from it.

use std::sync::mpsc::Receiver;

use trapline_config::START_EVENT;
use trapline_model::time::{Now, SECOND};

use super::Shard;
use super::ids::{AgentId, Target};
use super::pipeline::Unasked;
use super::query::{self, Answers, Query};
use super::reconfigure::Reconfiguration;
use super::scheduler::LEAST_RATE_SPAN;
use super::transport::Health;

impl Shard {
    /// Keeps the agent's values for a while. Monitors that have read some before read them again;
    /// those with rates at the first look that is clear of their other polls.
    pub fn watch(&mut self, now: Now, name: &str) {
        let Some(id) = self.polled_agent(name) else { return };
        self.pipeline.kept_mut().watch(now.steady, id);
        if self.transport.health(id) == Health::Down {
            return;
        }
        let unasked = self.pipeline.kept_mut().replace_unasked(id, Unasked::None);
        let (mut wanted, mut left) = (Vec::new(), Unasked::None);
        for &target in self.inventory.targets(id).iter().filter(|_| unasked != Unasked::None) {
            let monitor = self.inventory.monitors.get(target.monitor);
            let Some((monitor, last)) = monitor.zip(self.poller.last_poll(target)) else {
                continue;
            };
            if monitor.identification.is_some() || self.pipeline.kept().of(target).is_some() {
                continue;
            }
            let is_too_close = || {
                now.steady - last.began < LEAST_RATE_SPAN
                    || self.scheduler.has_turn_soon(now, &self.inventory, target, LEAST_RATE_SPAN)
            };
            match monitor.needs_uptime {
                true if is_too_close() => left = Unasked::WithRates,
                false if unasked == Unasked::WithRates => {}
                _ => wanted.push(target),
            }
        }
        self.pipeline.kept_mut().replace_unasked(id, left);
        if !wanted.is_empty() {
            self.parts(now).read_again(id, |_, target| wanted.contains(&target));
        }
    }

    /// With all of the agent's monitors, or with one.
    pub fn poll_now(&mut self, now: Now, name: &str, only: Option<&str>) {
        let Some(id) = self.polled_agent(name) else { return };
        let monitors = &self.inventory.monitors;
        let is_wanted = |monitor| only.is_none_or(|only| *monitors.name(monitor) == *only);
        for &target in self.inventory.targets(id) {
            match monitors.get(target.monitor).and_then(|one| one.identification.as_ref()) {
                Some(identification) => {
                    let decided = self.poller.decided_generation(target);
                    let mut members = identification.members.iter();
                    if members.any(|one| one.generation > decided && is_wanted(one.monitor)) {
                        // As after a restart, those that turn out to match are then polled.
                        self.scheduler.identify(now, target, true);
                    }
                }
                None if is_wanted(target.monitor) && !self.poller.is_provisional(target) => {
                    self.scheduler.poll_now(now, target);
                }
                None => {}
            }
        }
    }

    /// None unless the agent is polled here. Its requests take turns with those of the polls.
    pub fn query(&mut self, now: Now, name: &str, query: Query) -> Option<Receiver<Answers>> {
        let id = self.polled_agent(name)?;
        query::begin(&mut self.parts(now).env, id, query)
    }

    fn polled_agent(&self, name: &str) -> Option<AgentId> {
        let is_ours = |id: &AgentId| self.inventory.agents.get(*id).is_some_and(|it| it.is_ours);
        self.inventory.agent_id(name).filter(is_ours)
    }
}

impl Reconfiguration<'_> {
    /// The agent has another address or credential, which may be the remedy.
    pub fn retry_failed(&mut self, id: AgentId) {
        self.read_again(id, |parts, target| parts.poller.failure(target).is_some());
    }

    fn read_again(&mut self, id: AgentId, is_wanted: impl Fn(&Self, Target) -> bool) {
        for target in self.env.inventory.targets(id).to_vec() {
            if is_wanted(self, target)
                && !self.poller.is_provisional(target)
                && !self.is_outside_windows(target)
            {
                self.scheduler.read_again(self.env.now, target);
            }
        }
    }

    fn is_outside_windows(&self, target: Target) -> bool {
        let Some(monitor) = self.env.inventory.monitors.get(target.monitor) else { return true };
        let all = self.env.inventory.plan.schedules.iter();
        let mut own = all
            .filter(|&(name, one)| monitor.listens_for(one.event.as_ref().unwrap_or(name)))
            .peekable();
        let seconds = self.env.now.wall() / SECOND;
        !monitor.listens_for(START_EVENT)
            && own.peek().is_some()
            && own.all(|(_, one)| one.window.is_some_and(|it| !it.contains(seconds, one.timezone)))
    }
}
