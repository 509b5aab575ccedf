//! Which agent's polls begin next.

use trapline_model::time::{MILLISECOND, Micros};

use crate::shard::ids::{AgentId, AgentQueue};
use crate::throttle::Throttle;

/// Agents a second whose first polls begin, so that a large fleet is not polled in one instant.
const START_RATE: u32 = 20_000;
/// The same while many walks hold replies in memory.
const SLOW_START_RATE: u32 = 500;
/// At most, while replies wait for the shard. More polls at once would only hold more memory, and make
/// those of the other agents miss their rounds.
const LEAST_START_RATE: u32 = 50;
/// How soon to look again whether the outputs, or the shard, have caught up.
const CONGESTION_RECHECK: Micros = 5 * MILLISECOND;

/// The order in which polls begin, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    TrapEvent,
    VariableEvent,
    Timer,
    Start,
}

/// Backpressure from the parts that follow.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    /// An output cannot keep up, so only polls for events begin.
    pub is_congested: bool,
    pub has_many_walks: bool,
    /// The shard is short of processor time.
    pub is_behind: bool,
}

/// Agents that have a poll due.
pub struct Ready {
    queues: [AgentQueue; 4],
    /// From the fastest.
    starts: [Throttle; 3],
    pub pressure: Pressure,
}

impl Default for Ready {
    fn default() -> Self {
        Self {
            queues: Default::default(),
            starts: [START_RATE, SLOW_START_RATE, LEAST_START_RATE]
                .map(|rate| Throttle::new(Some(rate))),
            pressure: Pressure::default(),
        }
    }
}

impl Ready {
    #[inline]
    pub fn push(&mut self, urgency: Urgency, id: AgentId) {
        self.queues[urgency as usize].push(id);
    }

    pub fn waiting(&self) -> usize {
        self.queues.iter().map(AgentQueue::len).sum()
    }

    /// Those whose timers have fired, in their order.
    pub fn upcoming(&self) -> impl Iterator<Item = AgentId> + Clone {
        self.queues[Urgency::Timer as usize].iter()
    }

    fn most_urgent(&self) -> Option<usize> {
        self.queues.iter().position(|queue| !queue.is_empty())
    }

    fn starts(&self) -> &Throttle {
        let Pressure { has_many_walks, is_behind, .. } = self.pressure;
        &self.starts[if is_behind { 2 } else { usize::from(has_many_walks) }]
    }

    #[inline]
    pub fn pop(&mut self, now: Micros) -> Option<AgentId> {
        let queue = self.most_urgent()?;
        let waits = (self.pressure.is_congested && queue >= Urgency::Timer as usize)
            || (queue == Urgency::Start as usize && !self.starts().take(now));
        if waits { None } else { self.queues[queue].pop() }
    }

    /// When [`pop`](Self::pop) may next give an agent.
    pub fn deadline(&self, now: Micros) -> Option<Micros> {
        Some(match self.most_urgent()? {
            queue if self.pressure.is_congested && queue >= Urgency::Timer as usize => {
                now + CONGESTION_RECHECK
            }
            queue if queue == Urgency::Start as usize => {
                self.starts().ready_at().clamp(now, now + CONGESTION_RECHECK)
            }
            _ => now,
        })
    }
}
