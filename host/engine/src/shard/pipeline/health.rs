//! Whether an agent answers, by the outcomes of its polls. Both `snmp_up` and the alarms go by it.

use trapline_model::time::Micros;

use super::metrics::Outcome;
use crate::shard::ids::{Dense, Target};
use crate::shard::inventory::Inventory;

#[derive(Default)]
pub struct Healths {
    agents: Dense<Health>,
    /// For each target, whether its latest poll has worked.
    has_worked: Dense<Option<bool>>,
}

#[derive(Clone, Copy, Default)]
enum Health {
    #[default]
    Unknown,
    Up,
    /// With the steady time at which a poll last showed that.
    Down(Micros),
}

impl Healths {
    /// Whether the agent is up. None where the poll says nothing of the agent as a whole.
    #[inline]
    pub fn judge(
        &mut self,
        inventory: &Inventory,
        target: Target,
        outcome: Outcome,
    ) -> Option<bool> {
        let had_worked = self.has_worked.entry(target.id).replace(!outcome.failed);
        let works = |other: &Target| self.has_worked.get(other.id) == Some(&Some(true));
        let health = self.agents.entry(target.agent);
        *health = match (*health, outcome.is_silent) {
            (Health::Down(time), false) if outcome.heard_at < time => return None,
            (_, false) if outcome.heard_at < outcome.began => return None,
            (_, false) => Health::Up,
            // A poll that keeps failing while others work, as for a column that hangs, proves nothing.
            (Health::Up, true)
                if had_worked == Some(false)
                    && inventory.targets(target.agent).iter().any(works) =>
            {
                return None;
            }
            (_, true) => Health::Down(outcome.ended),
        };
        Some(!outcome.is_silent)
    }

    /// Call while its agent still has it.
    pub fn remove(&mut self, inventory: &Inventory, target: Target) {
        self.has_worked.take(target.id);
        if inventory.targets(target.agent).len() == 1 {
            self.agents.take(target.agent);
        }
    }
}
