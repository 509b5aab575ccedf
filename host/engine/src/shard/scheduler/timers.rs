//! The schedules, the monitors that listen to each, and the agents that stand in each one's ring.

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;
use trapline_config::{Cadence, Name};
use trapline_model::time::{Micros, Now, micros};

use crate::schedule::{self, Ticker};
use crate::shard::ids::{AgentId, Dense, MonitorId};
use crate::shard::inventory::Inventory;
use crate::slab::Slab;

pub type TickerId = u32;
pub type Tickers = SmallVec<[TickerId; 4]>;

/// An agent's turn in a schedule, and its time.
pub type Turn = (TickerId, AgentId, Micros);

#[derive(Default)]
pub struct Timers {
    tickers: Slab<Ticker>,
    ids: BTreeMap<Name, TickerId>,
    heard_by: Dense<Tickers>,
    joined_by: Dense<Tickers>,
    /// The next deadline, once it has been worked out, and the clock offset then.
    next: Option<(Option<Micros>, Micros)>,
}

impl Timers {
    /// A schedule that is as before keeps its ring. Call [`join`](Self::join) for each agent afterwards.
    pub fn set_plan(&mut self, now: Now, inventory: &Inventory) {
        let (mut old, mut ended) = (std::mem::take(&mut self.ids), Vec::new());
        let mut by_event: HashMap<&Name, Tickers> = HashMap::default();
        for (name, spec) in &inventory.plan.schedules {
            let known = old.remove(name);
            let same =
                known.filter(|&id| self.tickers.get(id).is_some_and(|one| one.spec() == spec));
            ended.extend(known.filter(|_| same.is_none()));
            let id = same.unwrap_or_else(|| self.tickers.insert(Ticker::new(spec.clone(), now)));
            self.ids.insert(name.clone(), id);
            by_event.entry(spec.event.as_ref().unwrap_or(name)).or_default().push(id);
        }
        ended.into_iter().chain(old.into_values()).for_each(|id| drop(self.tickers.remove(id)));
        (self.heard_by, self.next) = (Dense::default(), None);
        for (id, monitor) in inventory.monitors.iter() {
            let heard = monitor.spec.on.iter().filter_map(|event| by_event.get(event));
            *self.heard_by.entry(id) = heard.flatten().copied().collect();
        }
    }

    pub fn hear_as(&mut self, monitor: MonitorId, other: MonitorId) {
        *self.heard_by.entry(monitor) = self.heard_by(other).into();
    }

    #[inline]
    pub fn heard_by(&self, monitor: MonitorId) -> &[TickerId] {
        self.heard_by.get(monitor).map_or(&[], |tickers| tickers)
    }

    /// None for cron.
    pub fn interval(&self, ticker: TickerId) -> Option<Micros> {
        let Cadence::Every(interval) = self.tickers.get(ticker)?.spec().cadence else {
            return None;
        };
        Some(micros(interval))
    }

    /// Puts an agent in the rings that its monitors listen to, and in no others.
    pub fn join(&mut self, inventory: &Inventory, id: AgentId) {
        let Some(agent) = inventory.agents.get(id) else { return };
        let heard = agent.targets.iter().flat_map(|target| self.heard_by(target.monitor));
        let mut wanted: Tickers = heard.copied().collect();
        wanted.sort_unstable();
        wanted.dedup();
        wanted.shrink_to_fit();
        let old = self.joined_by.take(id);
        for &left in old.iter().filter(|ticker| !wanted.contains(ticker)) {
            self.tickers.get_mut(left).into_iter().for_each(|one| one.leave(agent.hash(), id));
        }
        for &joined in wanted.iter().filter(|ticker| !old.contains(ticker)) {
            self.tickers.get_mut(joined).into_iter().for_each(|one| one.join(agent.hash(), id));
        }
        (*self.joined_by.entry(id), self.next) = (wanted, None);
    }

    /// Also gives the number of turns that were left out because whole rounds had gone by.
    pub fn advance(&mut self, now: Now) -> (Vec<Turn>, u64) {
        let (mut turns, mut missed) = (Vec::new(), 0);
        for &id in self.ids.values() {
            let Some(ticker) = self.tickers.get_mut(id) else { continue };
            missed += ticker.advance(now, |agent, time| turns.push((id, agent, time)));
        }
        self.next.take_if(|(time, offset)| {
            !turns.is_empty()
                || *offset != now.offset
                || time.is_some_and(|time| time <= now.steady)
        });
        (turns, missed)
    }

    pub fn deadline(&mut self, now: Now) -> Option<Micros> {
        let holds = |&(_, offset): &(_, Micros)| offset == now.offset;
        let find =
            || (self.tickers.iter().filter_map(|(_, ticker)| ticker.deadline()).min(), now.offset);
        let next = self.next.filter(holds).unwrap_or_else(find);
        self.next.insert(next).0
    }

    /// How long polls that are due may wait for others.
    pub fn slack(&self) -> Micros {
        schedule::slack(self.tickers.iter().map(|(_, ticker)| ticker))
    }

    /// Those of a monitor's in which the agent with this hash has had a turn in the last `span`.
    pub fn missed(&self, now: Now, monitor: MonitorId, hash: u64, span: Micros) -> Tickers {
        let had_turn = |&id: &TickerId| {
            self.tickers.get(id).is_some_and(|ticker| ticker.had_turn_within(span, hash, now))
        };
        self.heard_by(monitor).iter().copied().filter(had_turn).collect()
    }
}
