//! Polls that find out whether a monitor serves an agent, and the first poll of one that does.

use trapline_config::{Name, START_EVENT};
use trapline_model::time::{Micros, Now};

use super::ready::Urgency;
use super::timers::Tickers;
use super::{Due, Scheduler, Takeover, TargetState};
use crate::shard::ids::Target;
use crate::shard::inventory::Inventory;

/// What an identification has heard on behalf of monitors that have no target yet.
#[derive(Default)]
pub struct Triggers {
    is_restart: bool,
    pub tickers: Tickers,
    pub events: Vec<Name>,
}

impl Scheduler {
    /// None unless it is an identification.
    #[inline]
    pub(super) fn triggers_of(
        &mut self,
        inventory: &Inventory,
        target: Target,
    ) -> Option<&mut Triggers> {
        inventory.monitors.get(target.monitor)?.identification.as_ref()?;
        Some(self.triggers.entry(target.id).or_default())
    }

    /// Has an identification run as soon as the agent's polls go on, unless it is running.
    pub fn identify(&mut self, now: Now, target: Target, is_restart: bool) {
        self.triggers.entry(target.id).or_default().is_restart |= is_restart;
        if self.targets.entry(target.id).running.is_none() {
            self.ensure_due(
                target,
                Due { is_awaited: true, ..Due::new(Urgency::Start, now.steady) },
            );
        }
    }

    /// The running poll of `identification`, due `since`, has found that `target` is to be served.
    /// It is due if it would have been, had it been there.
    pub fn admit(
        &mut self,
        inventory: &Inventory,
        target: Target,
        identification: Target,
        since: Micros,
    ) {
        let Some(monitor) = inventory.monitors.get(target.monitor) else { return };
        let has_heard = self.triggers.get(&identification.id).is_some_and(|triggers| {
            let tickers = self.timers.heard_by(target.monitor);
            triggers.is_restart
                || triggers.tickers.iter().any(|ticker| tickers.contains(ticker))
                || triggers.events.iter().any(|event| monitor.listens_for(event))
        });
        let TargetState { running, cause, takeover, .. } = self.targets.entry(identification.id);
        let (urgency, cause, takeover) =
            (running.unwrap_or(Urgency::Start), cause.clone(), *takeover);
        let state = self.targets.entry(target.id);
        state.takeover = takeover.map(|_| Takeover::Waiting);
        if state.running.is_none() && (has_heard || monitor.listens_for(START_EVENT)) {
            // A failure must be made up for, unless a timer of its own will.
            let is_timed = !self.timers.heard_by(target.monitor).is_empty();
            let urgency =
                if urgency == Urgency::Timer && !is_timed { Urgency::Start } else { urgency };
            self.ensure_due(target, Due { urgency, since, cause, is_awaited: true });
        }
    }
}
