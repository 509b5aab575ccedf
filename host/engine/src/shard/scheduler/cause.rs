//! The chain of events behind a poll, by which cycles are cut.

use std::rc::Rc;

use crate::shard::ids::{AgentId, MonitorId};

/// The longest chain of polls that events may set off.
const MAX_CHAIN: usize = 16;

/// A link in a chain of events: this monitor's filter raised one for this agent.
pub struct Cause {
    pub monitor: MonitorId,
    pub agent: AgentId,
    pub before: Option<Rc<Cause>>,
}

impl Cause {
    /// The latest first.
    pub fn links(&self) -> impl Iterator<Item = &Cause> {
        std::iter::successors(Some(self), |link| link.before.as_deref())
    }

    /// A monitor may set itself off on the rest of its group, but those may not do so again.
    pub fn would_cycle(&self, monitor: MonitorId, agent: AgentId) -> bool {
        let visits = || self.links().filter(|link| link.monitor == monitor);
        visits().any(|link| link.agent == agent)
            || visits().count() >= 2
            || self.links().count() >= MAX_CHAIN
    }
}
