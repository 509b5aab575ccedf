//! The values that were read last, for the agents that somebody may look at.
//!
//! Keeping them for a whole fleet would cost more memory than polling it. So they are kept for the
//! first agents of a shard, and then for those that were looked at most recently.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use trapline_model::Value;
use trapline_model::time::{Micros, SECOND};

use crate::shard::ids::{AgentId, Dense, MonitorId, Target};
use crate::shard::values::Object;

const MOST_AGENTS: usize = 500;
const MOST_VALUES: usize = 100_000;
const MOST_OF_A_MONITOR: usize = 2_000;
/// Nobody looks more often.
const LEAST_INTERVAL: Micros = SECOND;
/// For values that nobody has looked at, since keeping them costs a tenth of a walk.
pub const UNSEEN_INTERVAL: Micros = 10 * SECOND;
/// Where a long string is cut.
const MOST_BYTES: usize = 512;

#[derive(Default)]
pub struct Latest {
    is_watched: Dense<bool>,
    by_agent: HashMap<AgentId, Vec<Polled>>,
    /// The least recently looked at first.
    order: VecDeque<AgentId>,
    /// The room that all lists of values take.
    values: usize,
}

/// What one poll has read.
#[derive(Default)]
pub struct Polled {
    monitor: MonitorId,
    /// The latest, and whether these values are its own.
    poll: u32,
    keeps_poll: bool,
    was_seen: bool,
    /// Steady.
    pub time: Micros,
    /// A value's text or bytes are in the heap.
    values: Vec<(Rc<Object>, Value<'static>, Range<u32>)>,
    heap: Vec<u8>,
    pub omitted: u64,
}

impl Latest {
    /// For a new agent, whose values are kept if there is room.
    pub fn offer(&mut self, id: AgentId) {
        if self.order.len() < MOST_AGENTS {
            self.order.push_back(id);
            *self.is_watched.entry(id) = true;
        }
    }

    /// Keeps its values from now on, in place of those of others if need be.
    pub fn watch(&mut self, id: AgentId) {
        self.order.retain(|&other| other != id);
        while (self.order.len() >= MOST_AGENTS || self.values > MOST_VALUES * 3 / 4)
            && let Some(&oldest) = self.order.front()
        {
            self.forget(oldest);
        }
        self.order.push_back(id);
        *self.is_watched.entry(id) = true;
        self.by_agent.get_mut(&id).into_iter().flatten().for_each(|polled| polled.was_seen = true);
    }

    pub fn forget(&mut self, id: AgentId) {
        if self.is_watched.take(id) {
            self.order.retain(|&other| other != id);
            self.clear(id);
        }
    }

    pub fn clear(&mut self, id: AgentId) {
        let gone = self.by_agent.remove(&id).into_iter().flatten();
        self.values -= gone.map(|polled| polled.values.len()).sum::<usize>();
    }

    pub fn keep_monitors(&mut self, exists: impl Fn(MonitorId) -> bool) {
        for polls in self.by_agent.values_mut() {
            let gone = polls.extract_if(.., |polled| !exists(polled.monitor));
            self.values -= gone.map(|polled| polled.values.len()).sum::<usize>();
        }
    }

    /// None for an agent that is not watched, and for all of a poll that follows too closely on the
    /// one that was kept, if it `recurs`.
    #[inline]
    pub fn recorder(
        &mut self,
        now: Micros,
        target: Target,
        poll: u32,
        recurs: bool,
    ) -> Option<Recorder<'_>> {
        self.is_watched.get(target.agent).filter(|&&is_watched| is_watched)?;
        let (polls, monitor) = (self.by_agent.entry(target.agent).or_default(), target.monitor);
        let at = polls.iter().position(|polled| polled.monitor == monitor).unwrap_or_else(|| {
            polls.push(Polled { monitor, poll, keeps_poll: true, ..Polled::default() });
            polls.len() - 1
        });
        let polled = &mut polls[at];
        if polled.poll != poll {
            let interval = if polled.was_seen { LEAST_INTERVAL } else { UNSEEN_INTERVAL };
            polled.poll = poll;
            polled.keeps_poll = !recurs || now >= polled.time + interval;
            if polled.keeps_poll {
                self.values -= polled.values.len();
                polled.values.clear();
                polled.heap.clear();
                (polled.was_seen, polled.omitted) = (false, 0);
            }
        }
        if !polled.keeps_poll {
            return None;
        }
        polled.time = now;
        Some(Recorder { polled, values_in_all: &mut self.values })
    }

    pub fn of(&self, id: AgentId, monitor: MonitorId) -> Option<&Polled> {
        self.by_agent.get(&id)?.iter().find(|polled| polled.monitor == monitor)
    }
}

pub struct Recorder<'a> {
    polled: &'a mut Polled,
    values_in_all: &'a mut usize,
}

impl Recorder<'_> {
    pub fn keep(&mut self, object: &Rc<Object>, value: Value<'_>) {
        let Polled { values, heap, omitted, .. } = &mut *self.polled;
        if values.len() >= MOST_OF_A_MONITOR || *self.values_in_all >= MOST_VALUES {
            return *omitted += 1;
        }
        let start = heap.len() as u32;
        heap.extend_from_slice(match value {
            Value::String(text) | Value::Oid(text) | Value::Ip(text) => {
                &text.as_bytes()[..text.floor_char_boundary(MOST_BYTES)]
            }
            Value::Bytes(bytes) => &bytes[..bytes.len().min(MOST_BYTES)],
            _ => &[],
        });
        values.push((object.clone(), with_bytes(value, &[]), start..heap.len() as u32));
        *self.values_in_all += 1;
    }
}

impl Polled {
    pub fn values(&self) -> impl Iterator<Item = (&Object, Value<'_>)> {
        self.values.iter().map(|(object, value, Range { start, end })| {
            (&**object, with_bytes(*value, &self.heap[*start as usize..*end as usize]))
        })
    }
}

/// The same number or, of the same type, these bytes.
#[inline]
fn with_bytes<'a>(value: Value<'_>, bytes: &'a [u8]) -> Value<'a> {
    let text = || str::from_utf8(bytes).unwrap_or_default();
    match value {
        Value::String(_) => Value::String(text()),
        Value::Oid(_) => Value::Oid(text()),
        Value::Ip(_) => Value::Ip(text()),
        Value::Bytes(_) => Value::Bytes(bytes),
        Value::Null => Value::Null,
        Value::Integer(number) => Value::Integer(number),
        Value::Counter32(number) => Value::Counter32(number),
        Value::Counter64(number) => Value::Counter64(number),
        Value::Gauge32(number) => Value::Gauge32(number),
        Value::TimeTicks(number) => Value::TimeTicks(number),
        Value::Float(number) => Value::Float(number),
        Value::Boolean(truth) => Value::Boolean(truth),
    }
}
