//! Which agents answer.

use crate::shard::ids::{AgentId, Dense};
use crate::status::AgentCounts;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Unknown,
    Up,
    Down,
}

/// A byte an agent, since each trap looks here.
#[derive(Default)]
pub struct Healths {
    by_agent: Dense<Health>,
    /// But for `unknown`.
    pub counts: AgentCounts,
}

impl Healths {
    #[inline]
    pub fn get(&self, id: AgentId) -> Health {
        self.by_agent.get(id).copied().unwrap_or_default()
    }

    /// Gives the one before.
    #[inline]
    pub fn set(&mut self, id: AgentId, health: Health) -> Health {
        let before = std::mem::replace(self.by_agent.entry(id), health);
        if before != health {
            let (counts, change) =
                (&mut self.counts, |kind| i64::from(health == kind) - i64::from(before == kind));
            counts.up = counts.up.saturating_add_signed(change(Health::Up));
            counts.down = counts.down.saturating_add_signed(change(Health::Down));
        }
        before
    }
}
