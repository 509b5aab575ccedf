//! Gives accepted traps to the trap monitors that want them.

use trapline_model::batch::Kind;
use trapline_model::config::Selection;
use trapline_model::time::Now;
use trapline_model::{Duty, Value};
use trapline_snmp::{Malformed, Notification, Oddity};

use super::agent::Health;
use super::monitor::{TrapKey, TrapSender};
use super::reading::{Habits, Reading};
use super::stream::Place;
use super::{AgentId, Shard};
use crate::Traps;
use crate::intake::Arrival;

/// Series of a trap monitor that are sure to be kept: this many, and some for each agent.
const SERIES_ROOM: usize = 32_768;
const SERIES_ROOM_PER_AGENT: usize = 4;

impl Shard {
    pub fn handle_traps(&mut self, now: Now, traps: Traps) {
        let keys = Vec::from_iter(traps.iter().map(|(arrival, trap)| self.key_of(arrival, &trap)));
        self.warm_trap_series(keys.iter().flatten());
        let mut keys = keys.into_iter();
        traps.for_each(|mut arrival, trap| {
            let key = keys.next().flatten().ok_or(Malformed::TrapOid);
            self.trap_books.came_in += 1;
            let is_copy =
                self.share.is_some() && self.copies.is_copy(now.steady, &mut arrival, &trap);
            match if is_copy {
                Ok(false)
            } else {
                key.map(|key| self.match_trap(now, &arrival, &trap, &key))
            } {
                Ok(true) => self.trap_books.went_on += 1,
                Ok(false) => self.trap_books.filtered += 1,
                Err(malformed) => return self.trap_books.dropped.add(malformed.reason(), 1),
            }
            arrival.duty.into_iter().for_each(Duty::done);
        });
    }

    /// None if the trap's OID cannot be read.
    #[inline]
    fn key_of(&mut self, arrival: &Arrival, trap: &Notification<'_>) -> Option<TrapKey> {
        let id = arrival.agent.as_ref().and_then(|name| self.agent_ids.get(name)).copied();
        let sender = id.map_or(TrapSender::Unlisted(arrival.source.ip()), TrapSender::Agent);
        Some((sender, self.objects.by_ber(&trap.oid)?))
    }

    /// Whether any monitor wanted it.
    fn match_trap(
        &mut self,
        now: Now,
        arrival: &Arrival,
        trap: &Notification<'_>,
        key @ (sender, object): &TrapKey,
    ) -> bool {
        let id = match *sender {
            TrapSender::Agent(id) => Some(id),
            TrapSender::Unlisted(_) => None,
        };
        id.into_iter().for_each(|id| self.note_trap(now, id, trap));
        let mut wanted = false;
        for position in 0..self.trap_listeners.len() {
            let listener = &mut self.trap_listeners[position];
            let agent = id.and_then(|id| Some((id, self.agents.get(id)?)));
            let selection = &listener.spec.selection;
            let selected = agent.map_or(*selection == Selection::All, |(_, agent)| {
                selection.includes(&agent.name, &agent.config)
            });
            let monitor = listener.id;
            let Some(stream) =
                self.streams.get_mut(monitor).filter(|_| selected && listener.covers(object))
            else {
                continue;
            };

            let mut series = 0;
            if !stream.filters.is_empty() {
                series = listener.series.get_mut(key).copied().unwrap_or_else(|| {
                    let series = stream.open_series(id, Some(object.clone()));
                    stream.retiring.extend(listener.series.insert(
                        key.clone(),
                        series,
                        SERIES_ROOM + SERIES_ROOM_PER_AGENT * self.agents.len(),
                    ));
                    series
                });
            }
            stream.push(
                now,
                Kind::Trap,
                Place::new(arrival.time, agent, Some(object), series),
                &Reading::default(),
            );
            stream.duties.extend(arrival.duty.clone());
            stream.rows.add_field("source", Value::String(self.reader.address(arrival.source)));
            if let Some(address) = trap.agent_address {
                stream.rows.add_field("agent_address", Value::Ip(&address.to_string()));
            }
            if let Some(uptime) = trap.uptime {
                stream.rows.add_field("uptime", Value::TimeTicks(uptime));
            }
            let charset = agent.and_then(|(_, agent)| agent.config.charset);
            for varbind in trap.varbinds() {
                // A value whose OID cannot be read is kept, under the OID 0.0.
                let named = self.objects.by_ber(varbind.oid);
                let bad_oid = named.is_none().then_some(Oddity::BadOid);
                let Some(object) = named.or_else(|| self.objects.by_ber(&[])) else { continue };
                let habits = Habits { rules: &listener.rules, charset, mibs: &self.objects.mibs };
                let reading = self.reader.read(varbind.value, &object, habits);
                if let Some(oddity) = bad_oid.or(reading.oddity).filter(|_| !wanted) {
                    self.status.oddities.add(oddity.name(), 1);
                }
                stream.push_varbind(&object, &reading);
            }
            wanted = true;
            self.tend_stream(now, monitor);
        }
        wanted
    }

    /// A trap shows that a silent agent is worth polling again, but not that polls will work.
    fn note_trap(&mut self, now: Now, id: AgentId, trap: &Notification<'_>) {
        let Some(agent) = self.agents.get(id) else { return };
        let was_down = agent.health == Health::Down;
        if trap.tells_of_restart() {
            self.note_restart(now, id);
        }
        if was_down {
            self.set_health(id, Health::Unknown);
            self.resume_agent(now, id);
        }
    }
}
