//! Alarms that a change of the configuration has left with no agent or no rule.

use std::sync::Arc;

use trapline_config::Agent;
use trapline_model::Name;
use trapline_model::time::Now;

use crate::instance::{Fault, Id};
use crate::{Alarms, Description, Reason};

impl Alarms {
    /// Those of which anything is known.
    pub fn agents(&self) -> Vec<Name> {
        self.agents.keys().cloned().collect()
    }

    /// Makes an agent's alarms fit the rules. With no `config`, the agent is gone. One that is
    /// paused has no alarms, but it stays known which of its ports have been up.
    pub fn review(&mut self, now: Now, agent: &Name, config: Option<&Agent>) {
        let Some(known) = self.agents.get_mut(agent) else { return };
        let effects = &mut self.effects;
        for (alarm, state) in &mut known.rules {
            let rule = self.rules.get(alarm).zip(config);
            let rule = rule.filter(|(rule, config)| rule.spec.selection.includes(agent, config));
            let obstacle = |fault: Option<&Fault>| match (rule, fault) {
                _ if config.is_none_or(|config| !config.enabled) => Some(Reason::AgentGone),
                (None, _) => Some(Reason::RuleGone),
                (Some((rule, _)), Some(fault)) if fault.basis != rule.basis => {
                    Some(Reason::RuleChanged)
                }
                (Some((rule, config)), Some(Fault { source: Some(_), .. })) => {
                    let is_served = rule
                        .monitor
                        .iter()
                        .all(|one| one.enabled && one.selection.includes(agent, config));
                    (!is_served).then_some(Reason::RowGone)
                }
                _ => None,
            };
            state.instances.retain(|key, instance| {
                let id = Id { agent: agent.clone(), alarm: alarm.clone(), key: key.clone() };
                let Some(reason) = obstacle(instance.fault.as_ref()) else { return true };
                effects.end(now, &id, instance, reason);
                effects.forget(&id, instance);
                false
            });
            let needs_rows = rule.and_then(|(rule, _)| rule.spec.watch.as_ref());
            if needs_rows.is_none_or(|watch| watch.has_been.is_empty()) && !state.armed.is_empty() {
                state.armed = Vec::new();
                effects.rearmed.insert((agent.clone(), alarm.clone()));
            }
            state.polled_at.take_if(|_| needs_rows.is_none());
        }
        known.rules.retain(|(_, state)| !state.is_empty());
        if config.is_none() {
            self.agents.remove(agent);
            self.effects.departed.push(agent.clone());
            return;
        }
        // The severity is part of an alarm's identity, and the timers may have changed too.
        self.each_instance(now, agent, |tracker, key| {
            let severity = tracker.rule.spec.severity;
            tracker.update(key, |instance, id, effects| {
                let is_stale = |fault: &&mut Fault| fault.description.severity != severity;
                let Some(fault) = instance.fault.as_mut().filter(is_stale) else { return };
                effects.announce(now, id, fault, Some(Reason::RuleChanged));
                fault.description =
                    Arc::new(Description { severity, ..Description::clone(&fault.description) });
                effects.announce(now, id, fault, None);
            });
        });
    }
}
