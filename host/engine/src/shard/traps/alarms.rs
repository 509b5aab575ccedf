//! Tells the alarms of the traps that raise and clear them, whatever the trap monitors do.

use std::sync::Arc;

use trapline_alarm::{Observation, TrapMark, TrapReport, fires};
use trapline_config::{Alarm, Name, Trigger};
use trapline_model::AckToken;
use trapline_model::batch::Kind;
use trapline_model::time::Now;
use trapline_snmp::Notification;

use super::content::Content;
use crate::arrivals::Arrival;
use crate::plan::Plan;
use crate::shard::ids::AgentId;
use crate::shard::inventory::{AgentEntry, Names, TrapPrefix, TrapRow};
use crate::shard::pipeline::{OpenBatch, RowHead};
use crate::shard::values::{Object, Reading};

pub struct AlarmTraps {
    rules: Vec<Rule>,
    batch: OpenBatch,
    marks: Vec<TrapMark>,
    acks: Vec<AckToken>,
    /// Its own, since an object remembers its place in one batch only.
    content: Content,
    index: String,
    encoded: Vec<u8>,
}

struct Rule {
    name: Name,
    spec: Arc<Alarm>,
    /// With whether each raises. Those that clear come first.
    triggers: Vec<(TrapPrefix, Trigger, bool)>,
    row: TrapRow,
}

impl Rule {
    fn new(name: &Name, spec: &Arc<Alarm>, plan: &Plan, names: &mut Names<'_>) -> Self {
        let clearing = spec.clear.iter().map(|trigger| (trigger, false));
        let triggers = clearing.chain(spec.raise.iter().map(|trigger| (trigger, true)));
        let triggers = triggers.filter_map(|(trigger, raises)| {
            Some((TrapPrefix::new(&trigger.trap, names)?, trigger.clone(), raises))
        });
        let triggers = triggers.collect();
        let monitor = spec.monitor().and_then(|name| plan.monitors.get(name));
        let (joins, rules) =
            match monitor.filter(|_| spec.label_with.is_empty() && spec.key.is_some()) {
                Some(monitor) => (&monitor.tables.label_with, names.rules(&monitor.read)),
                None => (&spec.label_with, Vec::new()),
            };
        let row = TrapRow::new(spec.key.as_ref(), joins, &rules, names);
        Self { name: name.clone(), spec: spec.clone(), triggers, row }
    }
}

impl AlarmTraps {
    pub fn new() -> Self {
        let (rules, marks, acks, content, index, encoded) = Default::default();
        Self { rules, batch: OpenBatch::new(Name::default()), marks, acks, content, index, encoded }
    }

    /// Gives the names that no MIB defines.
    pub fn set_plan(&mut self, plan: &Plan) -> Vec<String> {
        self.content.objects.set_mibs(&plan.mibs);
        let mut unknown = Vec::new();
        let names = &mut Names { objects: &mut self.content.objects, unknown: &mut unknown };
        let with_traps = plan.alarms.iter().filter(|(_, spec)| spec.has_traps());
        self.rules = with_traps.map(|(name, spec)| Rule::new(name, spec, plan, names)).collect();
        unknown
    }

    #[inline]
    pub fn handle(
        &mut self,
        now: Now,
        (id, agent): (AgentId, &AgentEntry),
        (arrival, trap): (&Arrival, &Notification<'_>),
        object: &Object,
    ) {
        let Self { rules, batch, marks, acks, content, index, encoded } = self;
        for Rule { name, spec, triggers, row } in rules.iter().filter(|_| agent.config.enabled) {
            let mut covering =
                triggers.iter().filter(|(prefix, ..)| prefix.covers(object)).peekable();
            if covering.peek().is_none() || !spec.selection.includes(&agent.name, &agent.config) {
                continue;
            }
            let (own, subject) =
                (content.objects.trap_by_ber(&trap.oid), batch.subject_of(Some((id, agent))));
            let head = RowHead {
                time: arrival.time,
                subject,
                object: own.as_deref(),
                series: 0,
                flags: 0,
            };
            batch.push(now, Kind::Trap, head, &Reading::default());
            content.add(batch, (arrival, trap), &[], Some(agent), None);
            let last = batch.rows.len() - 1;
            let Some(record) = batch.rows.record(last) else { continue };
            let Some(&(ref prefix, _, raises)) =
                covering.find(|(_, trigger, _)| fires(trigger, record))
            else {
                continue;
            };
            row.write_index(record, &content.objects.mibs, prefix.names(record.oid()), index);
            // It names no row, so it is left to the polls.
            if index.is_empty() && spec.key.is_some() && spec.watch.is_some() {
                continue;
            }
            row.label(&mut batch.rows, agent, index, encoded);
            marks.push(TrapMark {
                row: last,
                alarm: name.clone(),
                agent: agent.name.clone(),
                config: agent.config.clone(),
                key: if spec.key.is_some() { index.as_str().into() } else { Box::default() },
                raises,
                time: arrival.time,
            });
            acks.extend(arrival.ack.clone());
        }
    }

    pub fn report(&mut self, plan: &Plan) {
        let Some(closed) = self.batch.close() else { return };
        let (marks, acks) = (std::mem::take(&mut self.marks), std::mem::take(&mut self.acks));
        if !marks.is_empty() {
            plan.observe(Observation::Traps(TrapReport { rows: closed.rows, marks, acks }.into()));
        }
    }
}
