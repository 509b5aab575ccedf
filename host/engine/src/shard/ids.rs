//! The small numbers by which the parts of a shard speak of things, and tables indexed by them.

use std::collections::VecDeque;

pub type AgentId = u32;
/// Of a monitor, a trap monitor or an identification.
pub type MonitorId = u32;
pub type TargetId = u32;

/// One monitor on one agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub id: TargetId,
    pub agent: AgentId,
    pub monitor: MonitorId,
}

/// What one part keeps for each id. It grows to the highest that is used.
pub struct Dense<T>(Vec<T>);

impl<T> Default for Dense<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> Dense<T> {
    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.0.get(id as usize)
    }

    #[inline]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.0.get_mut(id as usize)
    }

    #[inline]
    pub fn entry(&mut self, id: u32) -> &mut T {
        if id as usize >= self.0.len() {
            self.grow(id);
        }
        &mut self.0[id as usize]
    }

    #[cold]
    fn grow(&mut self, id: u32) {
        self.0.resize_with(id as usize + 1, T::default);
    }

    pub fn take(&mut self, id: u32) -> T {
        self.get_mut(id).map(std::mem::take).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.0)
    }
}

/// Each agent is in it at most once.
#[derive(Default)]
pub struct AgentQueue {
    queue: VecDeque<AgentId>,
    is_queued: Dense<bool>,
}

impl AgentQueue {
    #[inline]
    pub fn push(&mut self, id: AgentId) {
        if !std::mem::replace(self.is_queued.entry(id), true) {
            self.queue.push_back(id);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<AgentId> {
        self.queue.pop_front().inspect(|&id| *self.is_queued.entry(id) = false)
    }

    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = AgentId> + Clone {
        self.queue.iter().copied()
    }
}
