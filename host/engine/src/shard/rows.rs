//! Makes a row of a polled value: reads it, and adds it to its monitor's batch.

use std::rc::Rc;

use trapline_model::Value;
use trapline_model::batch::{Kind, flag};
use trapline_model::time::{Micros, Now};
use trapline_snmp::WireValue;

use super::dispatch::Urgency;
use super::objects::Object;
use super::polling::PollId;
use super::reading::{Habits, bare_number};
use super::stream::Place;
use super::{AgentId, Shard};

pub struct Found<'a> {
    pub object: &'a Rc<Object>,
    pub wire: WireValue<'a>,
    pub slot: Slot,
}

/// What the values of one reply share.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub poll: PollId,
    /// Steady.
    pub time: Micros,
    /// Why their walk did not reach its end.
    pub partial: Option<&'static str>,
}

impl Delivery {
    pub fn whole(now: Now, poll: PollId) -> Self {
        Self { poll, time: now.steady, partial: None }
    }
}

#[derive(Clone, Copy)]
pub enum Slot {
    /// A position in the monitor's `get`.
    Variable(usize),
    /// With a position in its `walk`, unless this is that root itself.
    Walked(Option<usize>),
}

impl Shard {
    /// Values of one reply. What they have in common is looked up once.
    #[inline]
    pub(super) fn file_values<'a>(
        &mut self,
        now: Now,
        id: AgentId,
        Delivery { poll: poll_id, time, partial }: Delivery,
        values: impl IntoIterator<Item = Found<'a>>,
    ) {
        let PollId { monitor: monitor_id, number } = poll_id;
        let (Some(agent), Some(stream), Some(monitor)) = (
            self.agents.get_mut(id),
            self.streams.get_mut(monitor_id),
            self.monitors.get(&monitor_id),
        ) else {
            return;
        };
        let restarts = agent.uptimes.of(monitor.context.as_deref()).restarts;
        let Some(at) = agent.targets.iter().position(|target| target.monitor == monitor_id) else {
            return;
        };
        let target = &mut agent.targets[at];
        let Some(poll) = target.poll.as_mut().filter(|poll| poll.number == number) else { return };
        poll.restarts.get_or_insert(restarts);
        let (failed, charset) = (poll.failed, agent.config.charset);
        let was_silent = target.silence.is_some();
        let recurs = poll.urgency == Urgency::Timer;
        let flags = if target.restarts == restarts { 0 } else { flag::RESTARTED };
        let mut keeper =
            agent.is_watched.then(|| self.latest.keeper(now.steady, id, poll_id, recurs)).flatten();
        let is_routine = !was_silent && keeper.is_none() && partial.is_none();

        for found in values {
            let target = &mut agent.targets[at];
            if let Slot::Variable(position) = found.slot {
                target.variables[position].missing = false;
            }
            let whose = (id, &agent.name, &agent.config.labels);
            let Some((series, subject)) =
                target.place_row(whose, monitor, stream, &mut self.objects, &found)
            else {
                continue;
            };
            let subject = subject.unwrap_or_else(|| stream.subject_of(Some((id, agent))));
            let Found { object, wire, .. } = found;
            let habits = Habits { rules: &monitor.rules, charset, mibs: &self.objects.mibs };
            self.status.polls.values += 1;
            if is_routine
                && object.index_display.is_none()
                && let Some(number) = bare_number(wire, object, habits)
            {
                stream.add_to_run([subject, series], object, number, "");
                continue;
            }

            let target = &mut agent.targets[at];
            let recovery =
                (!failed && target.silence.take().is_some() && !stream.filters.is_empty())
                    .then_some(target.series);
            let reading = self.reader.read(wire, object, habits);
            if let Some(keeper) = &mut keeper {
                keeper.keep(object, reading.value);
            }
            if let Some(oddity) = reading.oddity {
                self.status.oddities.add(oddity.name(), 1);
            }
            let has_fields = reading.oddity.is_some()
                || !reading.raw.is_empty()
                || object.index_display.is_some()
                || partial.is_some();
            if !has_fields && recovery.is_none() {
                stream.add_to_run([subject, series], object, reading.value, reading.display);
                continue;
            }
            stream.end_run(now, time, flags);
            let place = Place {
                subject: Some(subject),
                flags,
                ..Place::new(time, None, Some(object), series)
            };
            if let Some(series) = recovery {
                stream.push(now, Kind::Recovery, Place { series, ..place }, &reading);
            }
            stream.push(now, Kind::Value, place, &reading);
            if let Some(reason) = partial {
                stream.rows.add_field("partial", Value::String(reason));
            }
        }
        stream.end_run(now, time, flags);
    }
}
