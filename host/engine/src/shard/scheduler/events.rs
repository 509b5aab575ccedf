//! Makes the polls due that listen for an event, and cuts cycles of events.

use std::rc::Rc;

use foldhash::HashSet;
use trapline_config::{Name, Scope};
use trapline_model::Alert;
use trapline_model::time::Now;

use super::cause::Cause;
use super::ready::Urgency;
use super::{Due, Scheduler};
use crate::shard::ids::Target;
use crate::shard::inventory::Inventory;
use crate::shard::messages::Event;

impl Scheduler {
    pub fn handle_event(&mut self, now: Now, inventory: &Inventory, event: &Event) {
        let urgency = if event.is_from_trap { Urgency::TrapEvent } else { Urgency::VariableEvent };
        let mut groups_told = HashSet::default();
        for &(id, is_first_value) in &event.agents {
            let Some(agent) = inventory.agents.get(id) else { continue };
            let source = agent.target(event.monitor).and_then(|target| self.targets.get(target.id));
            if is_first_value && source.is_some_and(|state| state.takeover.is_some()) {
                continue;
            }
            let before = source.and_then(|state| state.cause.clone());
            let cause = Rc::new(Cause { monitor: event.monitor, agent: id, before });
            self.reporter.counters.events_raised += 1;
            let hearers = match event.scope {
                Scope::Agent => vec![id],
                Scope::Group if groups_told.insert(agent.group()) => {
                    inventory.members(agent.group())
                }
                Scope::Group => continue,
            };
            for &target in hearers.into_iter().flat_map(|hearer| inventory.targets(hearer)) {
                self.hear(now, inventory, target, (&event.name, urgency), &cause);
            }
        }
    }

    fn hear(
        &mut self,
        now: Now,
        inventory: &Inventory,
        target: Target,
        (event, urgency): (&Name, Urgency),
        cause: &Rc<Cause>,
    ) {
        if !inventory.monitors.get(target.monitor).is_some_and(|one| one.listens_for(event)) {
            return;
        }
        if !cause.would_cycle(target.monitor, target.agent) {
            if let Some(triggers) = self.triggers_of(inventory, target) {
                triggers.events.retain(|known| known != event);
                triggers.events.push(event.clone());
            }
            let due = Due { cause: Some(cause.clone()), ..Due::new(urgency, now.steady) };
            return self.merge_due(target, due);
        }
        self.reporter.counters.event_cycles_cut += 1;
        let ids = std::iter::once(target.monitor).chain(cause.links().map(|link| link.monitor));
        let mut names = Vec::from_iter(ids.map(|id| inventory.monitors.name(id)));
        names.reverse();
        let agent = inventory.agents.get(target.agent).map_or("", |agent| &agent.name);
        let cycle = names.join(" -> ");
        let message = format!("cut a cycle of events at \"{event}\" on agent {agent}: {cycle}");
        self.reporter.alert(now, &cycle, Alert::new("event-cycle", message).about("event", event));
    }
}
