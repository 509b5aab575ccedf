//! Gives accepted traps to the trap monitors that want them.

mod alarms;
mod content;
mod copies;

use std::hint::black_box;
use std::net::IpAddr;
use std::rc::Rc;

use foldhash::HashSet;
use trapline_config::Selection;
use trapline_model::batch::Kind;
use trapline_model::ledger::Stage;
use trapline_model::time::Now;
use trapline_model::{AckToken, Generations};
use trapline_snmp::{Malformed, Notification};

use self::alarms::AlarmTraps;
use self::content::Content;
use self::copies::Copies;
use crate::arrivals::{Arrival, Traps};
use crate::shard::ids::{AgentId, Dense, MonitorId};
use crate::shard::inventory::{Inventory, Wording};
use crate::shard::pipeline::{Pipeline, RowHead};
use crate::shard::reporter::Reporter;
use crate::shard::values::{Object, Reading};
use crate::status::Status;

/// Series of a trap monitor that are sure to be kept: this many, and some for each agent.
const SERIES_ROOM: usize = 32_768;
const SERIES_ROOM_PER_AGENT: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sender {
    Agent(AgentId),
    Unlisted(IpAddr),
}

/// A sender and a trap OID.
type Key = (Sender, Rc<Object>);

pub struct TrapMatcher {
    /// For each monitor that has filters.
    series: Dense<Generations<Key, u32>>,
    copies: Copies,
    content: Content,
    alarms: AlarmTraps,
    wording: Wording,
    stage: Stage,
    reporter: Reporter,
}

impl TrapMatcher {
    pub fn new(reporter: Reporter) -> Self {
        let (series, copies, content, wording) = Default::default();
        let stage = Stage::new("trap-monitors", "");
        Self { series, copies, content, alarms: AlarmTraps::new(), wording, stage, reporter }
    }

    /// Gives the names in alarms that no MIB defines.
    pub fn set_plan(&mut self, inventory: &Inventory, removed: &HashSet<MonitorId>) -> Vec<String> {
        self.content.objects.set_mibs(&inventory.plan.mibs);
        removed.iter().for_each(|&id| drop(self.series.take(id)));
        self.alarms.set_plan(&inventory.plan)
    }

    /// Retires their series.
    pub fn forget(
        &mut self,
        now: Now,
        inventory: &Inventory,
        pipeline: &mut Pipeline,
        agents: &HashSet<AgentId>,
    ) {
        for listener in &inventory.monitors.trap_listeners {
            let is_gone = |(sender, _): &Key, _: &u32| matches!(sender, Sender::Agent(id) if agents.contains(id));
            let ended = self.series.entry(listener.id).remove_if(is_gone);
            pipeline
                .monitor(listener.id)
                .into_iter()
                .for_each(|one| one.numbers.retiring.extend(&ended));
            pipeline.tend(now, inventory, listener.id);
        }
    }

    /// Calls `heard` for each trap of an agent, with whether it tells of a restart.
    pub fn handle_traps(
        &mut self,
        now: Now,
        inventory: &Inventory,
        pipeline: &mut Pipeline,
        traps: Traps,
        mut heard: impl FnMut(AgentId, bool),
    ) {
        let keys = traps.iter().map(|(arrival, trap)| self.key_of(inventory, arrival, &trap));
        let keys = Vec::from_iter(keys);
        // After a wake-up the cache is cold. In a loop of their own, these loads overlap.
        for listener in &inventory.monitors.trap_listeners {
            let Some(series) = self.series.get(listener.id) else { continue };
            let covered = keys.iter().flatten().filter(|(_, trap)| listener.covers(trap));
            covered.for_each(|key| _ = black_box(series.peek(key)));
        }
        let mut keys = keys.into_iter();
        traps.for_each(|mut arrival, trap| {
            self.stage.came_in += 1;
            let is_wanted = match keys.next().flatten() {
                _ if inventory.is_in_cluster()
                    && self.copies.is_copy(now.steady, &mut arrival, &trap) =>
                {
                    false
                }
                Some((Sender::Agent(id), _)) if inventory.paused().contains(&id) => false,
                Some(key) => {
                    if let Sender::Agent(id) = key.0 {
                        heard(id, trap.tells_of_restart());
                    }
                    self.match_trap(now, inventory, pipeline, (&arrival, &trap), &key)
                }
                None => return self.stage.dropped.add(Malformed::TrapOid.reason(), 1),
            };
            self.stage.went_on += u64::from(is_wanted);
            self.stage.filtered += u64::from(!is_wanted);
            arrival.ack.into_iter().for_each(AckToken::done);
        });
        self.alarms.report(&inventory.plan);
    }

    /// None if the trap's OID cannot be read.
    #[inline]
    fn key_of(
        &mut self,
        inventory: &Inventory,
        arrival: &Arrival,
        trap: &Notification<'_>,
    ) -> Option<Key> {
        let id = arrival.agent.as_ref().and_then(|name| inventory.agent_id(name));
        let sender = id.map_or(Sender::Unlisted(arrival.source.ip()), Sender::Agent);
        Some((sender, self.content.objects.trap_by_ber(&trap.oid)?))
    }

    /// Whether any monitor wanted it.
    #[inline]
    fn match_trap(
        &mut self,
        now: Now,
        inventory: &Inventory,
        pipeline: &mut Pipeline,
        (arrival, trap): (&Arrival, &Notification<'_>),
        key @ (sender, object): &Key,
    ) -> bool {
        let agent = match *sender {
            Sender::Agent(id) => inventory.agents.get(id).map(|agent| (id, agent)),
            Sender::Unlisted(_) => None,
        };
        agent.into_iter().for_each(|agent| self.alarms.handle(now, agent, (arrival, trap), object));
        let (mut is_wanted, mut is_claimed) = (false, false);
        for listener in &inventory.monitors.trap_listeners {
            if listener.spec.otherwise && is_claimed {
                break;
            }
            let selection = &listener.spec.selection;
            let is_selected = || match agent {
                Some((_, agent)) => selection.includes(&agent.name, &agent.config),
                None => matches!(selection, Selection::All),
            };
            let monitor =
                pipeline.monitor(listener.id).filter(|_| listener.covers(object) && is_selected());
            let Some(monitor) = monitor else { continue };
            let mut series = 0;
            if monitor.has_filters() {
                let (known, numbers) = (self.series.entry(listener.id), &mut monitor.numbers);
                series = known.get_mut(key).copied().unwrap_or_else(|| {
                    let series = numbers.traps.insert((agent.map(|(id, _)| id), object.clone()));
                    let room = SERIES_ROOM + SERIES_ROOM_PER_AGENT * inventory.agents.len();
                    numbers.retiring.extend(known.insert(key.clone(), series, room));
                    series
                });
            }
            let (batch, time) = (&mut monitor.batch, arrival.time);
            let head = RowHead {
                time,
                subject: batch.subject_of(agent),
                object: Some(object),
                series,
                flags: 0,
            };
            batch.push(now, Kind::Trap, head, &Reading::default());
            arrival.ack.iter().for_each(|ack| batch.add_ack(ack));
            let agent = agent.map(|(_, agent)| agent);
            let oddities = (!is_wanted).then_some(&mut self.reporter.counters.oddities);
            self.content.add(batch, (arrival, trap), &listener.rules, agent, oddities);
            self.wording.add_to(&mut batch.rows, listener, agent, &self.content.objects.mibs);
            (is_wanted, is_claimed) = (true, !listener.spec.otherwise);
            pipeline.tend(now, inventory, listener.id);
        }
        is_wanted
    }

    pub fn status(&self) -> Status {
        Status { ledger: vec![self.stage.clone()], ..self.reporter.counters.clone() }
    }
}
