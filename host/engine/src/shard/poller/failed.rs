//! Tells of a failed poll for those who look, whether or not a filter makes a record of it.

use trapline_model::batch::{Kind, Row};
use trapline_model::{Batch, Sink, Value};

use super::work::Env;
use crate::shard::failure::Failure;
use crate::shard::ids::Target;
use crate::shard::pipeline::add_subject;

pub fn report_failed_poll(sink: &dyn Sink, env: &Env<'_>, target: Target, failure: &Failure) {
    let (monitors, agent) = (&env.inventory.monitors, env.inventory.agents.get(target.agent));
    let Some(monitor) = monitors.get(target.monitor) else { return };
    // An identification stands for monitors that wait for it, and goes by the first one's name.
    let first = monitor.identification.as_ref().and_then(|own| own.members.first());
    let name = monitors.name(first.map_or(target.monitor, |member| member.monitor));
    let mut record = Batch::new(name, monitor.spec.priority);
    let (subject, object) = (add_subject(&mut record, agent, []), record.add_object("", "", ""));
    let time = env.now.wall();
    record.push(Row { time, kind: Kind::Unreachable, subject, object, ..Row::default() });
    record.add_field("reason", Value::String(failure.reason));
    failure.advice.iter().for_each(|advice| record.add_field("message", Value::String(advice)));
    let named = env.inventory.plan.monitors.get(&record.monitor);
    let is_reported =
        named.is_some_and(|spec| spec.filters.iter().any(|one| &*one.module == "reachable"));
    sink.note_failed_poll(record, is_reported);
}
