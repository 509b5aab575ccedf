//! Keeps the latest polls of the agents that somebody is looking at, as the filters get them.
//!
//! Keeping them for a whole fleet would cost more memory than polling it.

use std::sync::Arc;

use foldhash::HashMap;
use trapline_config::{FilterUse, Name};
use trapline_model::batch::{Kind, Record, flag};
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Batch, Value};

use super::Pipeline;
use crate::shard::ids::{AgentId, MonitorId, Target, TargetId};
use crate::shard::inventory::Inventory;
use crate::shard::messages::PollEnd;

/// For this long after a look.
const KEPT_FOR: Micros = 600 * SECOND;
const MOST_AGENTS: usize = 500;
/// Of a shard. A poll of 5,000 ports with 15 columns takes about a sixth.
const MOST_BYTES: usize = 128 << 20;

/// The values of one poll.
#[derive(Default)]
pub struct KeptPoll {
    /// Of its end, by the wall clock.
    pub time: Micros,
    pub parts: Vec<Batch>,
    /// What the filter `rate` has made of them, each with its `scale`. It knows the poll before,
    /// also where that was not kept.
    pub rates: Vec<(Batch, f64)>,
    /// For want of room.
    pub omitted: u64,
    bytes: usize,
}

/// One target's latest poll, and the one before it, for rates.
#[derive(Clone)]
pub struct KeptPolls {
    pub latest: Arc<KeptPoll>,
    pub before: Option<Arc<KeptPoll>>,
}

/// Which of an agent's targets are yet to be asked for the values that were not kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unasked {
    None,
    WithRates,
    All,
}

struct Watched {
    looked_at: Micros,
    unasked: Unasked,
    targets: HashMap<TargetId, KeptPolls>,
}

#[derive(Default)]
pub struct KeptValues {
    agents: HashMap<AgentId, Watched>,
    /// Polls that have had values and have not ended, with the names of their agents.
    running: Vec<(Target, Name, KeptPoll)>,
}

impl KeptValues {
    /// Keeps its values from now on.
    pub fn watch(&mut self, now: Micros, id: AgentId) {
        let new = || Watched { looked_at: now, unasked: Unasked::All, targets: HashMap::default() };
        self.agents.entry(id).or_insert_with(new).looked_at = now;
        if self.agents.len() > MOST_AGENTS {
            self.forget_another_than(id);
        }
    }

    /// They are all unasked again once any of its values have been forgotten.
    pub fn replace_unasked(&mut self, id: AgentId, unasked: Unasked) -> Unasked {
        let watched = self.agents.get_mut(&id);
        watched.map_or(Unasked::None, |watched| std::mem::replace(&mut watched.unasked, unasked))
    }

    pub fn awaits_rates(&self, id: AgentId) -> bool {
        self.agents.get(&id).is_some_and(|watched| watched.unasked == Unasked::WithRates)
    }

    pub fn of(&self, target: Target) -> Option<&KeptPolls> {
        self.agents.get(&target.agent)?.targets.get(&target.id)
    }

    pub fn forget_agent(&mut self, id: AgentId) {
        self.agents.remove(&id);
        self.running.retain(|(target, ..)| target.agent != id);
    }

    pub fn forget_target(&mut self, target: Target) {
        if let Some(watched) = self.agents.get_mut(&target.agent) {
            watched.targets.remove(&target.id);
            watched.unasked = Unasked::All;
            self.end(target);
        }
    }

    /// The one that was looked at least recently. False if there is none.
    fn forget_another_than(&mut self, id: AgentId) -> bool {
        let others = self.agents.iter().filter(|(other, _)| **other != id);
        let oldest = others.min_by_key(|(_, watched)| watched.looked_at).map(|(id, _)| *id);
        oldest.map(|oldest| self.forget_agent(oldest)).is_some()
    }

    fn bytes(&self) -> usize {
        let all = self.agents.values().flat_map(|watched| watched.targets.values());
        let ended = all.flat_map(|polls| polls.before.iter().chain([&polls.latest]));
        let running = self.running.iter().map(|(.., poll)| poll.bytes);
        ended.map(|poll| poll.bytes).chain(running).sum()
    }

    fn end(&mut self, target: Target) -> Option<KeptPoll> {
        let at = self.running.iter().position(|(own, ..)| *own == target)?;
        Some(self.running.swap_remove(at).2)
    }

    /// Takes what a batch of this monitor has of the running polls.
    #[inline]
    pub(super) fn take(&mut self, monitor: MonitorId, rows: &Batch) {
        if !self.running.is_empty() {
            self.take_any(monitor, rows, None);
        }
    }

    /// The same for what a filter has given, if that is `rate`.
    #[inline]
    pub(super) fn take_rates(&mut self, monitor: MonitorId, filter: &FilterUse, rows: &Batch) {
        if !self.running.is_empty() && &*filter.module == "rate" {
            let scale = filter.params.get("scale").map_or(Some(1.0), |scale| scale.as_f64());
            if scale.is_some_and(f64::is_normal) {
                self.take_any(monitor, rows, scale);
            }
        }
    }

    /// With a scale, the rows are rates.
    fn take_any(&mut self, monitor: MonitorId, rows: &Batch, scale: Option<f64>) {
        let is_rate = |row: Record<'_>| {
            matches!(row.value(), Value::Float(_)) && row.flags() & flag::COUNTER == 0
        };
        let is_in_it = |name: &str| {
            rows.subjects.agents.iter().any(|&agent| rows.heap.text(agent) == Some(name))
        };
        let own =
            self.running.iter().filter(|(it, name, _)| it.monitor == monitor && is_in_it(name));
        for (target, name) in Vec::from_iter(own.map(|(target, name, _)| (*target, name.clone()))) {
            let is_own = |row: Record<'_>| row.kind() == Kind::Value && row.agent() == &*name;
            let part = rows.select(|row| is_own(row) && (scale.is_none() || is_rate(row)));
            let has_room = |kept: &Self| kept.bytes() + part.size() <= MOST_BYTES;
            while !has_room(self) && self.forget_another_than(target.agent) {}
            let has_room = has_room(self);
            match self.running.iter_mut().find(|(own, ..)| *own == target) {
                Some((.., poll)) if has_room => {
                    poll.bytes += part.size();
                    match scale {
                        Some(scale) => poll.rates.push((part, scale)),
                        None => poll.parts.push(part),
                    }
                }
                Some((.., poll)) if scale.is_none() => poll.omitted += part.len() as u64,
                _ => {}
            }
        }
    }
}

impl Pipeline {
    pub fn kept(&self) -> &KeptValues {
        &self.out.kept
    }

    pub fn kept_mut(&mut self) -> &mut KeptValues {
        &mut self.out.kept
    }

    /// Call before a poll's first value.
    #[inline]
    pub fn begin_keeping(&mut self, now: Now, inventory: &Inventory, target: Target) {
        let Some(watched) = self.out.kept.agents.get(&target.agent) else { return };
        if now.steady > watched.looked_at + KEPT_FOR {
            return self.out.kept.forget_agent(target.agent);
        }
        // Rows of the poll before may still be waiting.
        self.flush(now, inventory, target.monitor);
        self.out.kept.end(target);
        let name = inventory.agents.get(target.agent).map(|agent| agent.name.clone());
        self.out.kept.running.extend(name.map(|name| (target, name, KeptPoll::default())));
    }

    /// Call once a poll has ended.
    #[inline]
    pub fn end_keeping(&mut self, now: Now, inventory: &Inventory, end: PollEnd) {
        let PollEnd { target, failed, had_values } = end;
        if !self.out.kept.agents.contains_key(&target.agent) {
            return;
        }
        self.flush(now, inventory, target.monitor);
        let (poll, kept) = (self.out.kept.end(target), &mut self.out.kept);
        let Some(watched) = kept.agents.get_mut(&target.agent) else { return };
        let has_rates =
            || inventory.monitors.get(target.monitor).is_some_and(|one| one.needs_uptime);
        let poll = match poll {
            // A part of a table is better than nothing, but not than the whole.
            Some(_) if failed && watched.targets.contains_key(&target.id) => return,
            Some(poll) => poll,
            None if failed => return,
            // Its first values came before the first look.
            None if had_values && has_rates() => {
                return watched.unasked = watched.unasked.max(Unasked::WithRates);
            }
            None if had_values => return self.to_read_again.push(target),
            None => KeptPoll::default(),
        };
        let before = watched.targets.remove(&target.id).map(|polls| polls.latest);
        let latest = Arc::new(KeptPoll { time: now.wall(), ..poll });
        watched.targets.insert(target.id, KeptPolls { latest, before });
    }
}
