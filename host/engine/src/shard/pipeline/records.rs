//! Turns a filter's verdict into records.

use std::rc::Rc;

use trapline_model::Batch;
use trapline_model::batch::{Copier, Edit, Kind, Row, flag};
use trapline_model::time::Now;
use trapline_sandbox::{Entry, Origin, Verdict};

use crate::shard::ids::AgentId;
use crate::shard::values::{Object, Objects};

/// What the series numbers of one monitor stand for.
pub trait SeriesSource {
    fn exists(&self, series: u32) -> bool;

    /// None for an unlisted sender.
    fn agent(&self, series: u32) -> Option<AgentId>;

    /// Adds its subject to `batch`, and gives that with its OID. The polls as a whole have none.
    fn describe(&self, series: u32, batch: &mut Batch) -> Option<(u32, Option<Rc<Object>>)>;
}

pub struct Records {
    pub batch: Batch,
    /// How many of the rows have at least one.
    pub passed: u64,
}

pub fn flags_of(entry: &Entry<'_>, row_flags: u8) -> u8 {
    entry.row_flags() | row_flags & flag::RESTARTED
}

pub fn make_records(
    now: Now,
    (rows, of_traps): (&Batch, bool),
    verdict: &Verdict,
    source: &dyn SeriesSource,
    objects: &mut Objects,
) -> Records {
    if verdict.is_empty() {
        return Records { batch: Batch::default(), passed: 0 };
    }
    let (mut copier, mut passed) = (Copier::new(rows), vec![false; rows.len()]);
    let (mut fields, mut words) = (Vec::new(), String::new());
    for entry in verdict.entries().filter(Entry::gives_record) {
        fields.clear();
        fields.extend(entry.fields());
        let varbinds = entry.varbinds().filter(|_| of_traps);
        let value = entry.value.filter(|_| !of_traps);
        match entry.origin {
            Origin::Row(row) => {
                let Some(record) = rows.record(row as usize) else { continue };
                passed[record.row()] = true;
                let (flags, without_varbinds) =
                    (Some(flags_of(&entry, record.flags())), varbinds.is_some());
                copier.copy(record, Edit { flags, value, fields: &fields, without_varbinds });
            }
            Origin::Series(series) => {
                let batch = copier.target();
                let Some((subject, named)) = source.describe(series, batch) else { continue };
                let (kind, object) = match &named {
                    Some(object) if of_traps => (Kind::Trap, object.add_to(batch)),
                    Some(object) => (Kind::Value, object.add_to(batch)),
                    None if value.is_some() => (Kind::Value, batch.add_object("", "", "")),
                    None => (Kind::Unreachable, batch.add_object("", "", "")),
                };
                let (time, flags, value) =
                    (now.wall(), entry.row_flags(), value.unwrap_or_default());
                let display = named.as_ref().map_or("", |object| object.display(value, &mut words));
                batch.push(Row { time, kind, flags, subject, object, value, display });
                fields.iter().for_each(|&(name, value)| batch.add_field(name, value));
            }
        }
        for (oid, value, raw) in varbinds.into_iter().flatten() {
            let Ok(object) = oid.parse().map(|oid| objects.by_oid(oid)) else { continue };
            let position = object.add_to(copier.target());
            copier.target().add_varbind(position, value, object.display(value, &mut words), raw);
        }
    }
    Records {
        batch: copier.finish(),
        passed: passed.into_iter().filter(|&passed| passed).count() as u64,
    }
}

/// The agents for which a verdict raises its filter's event, as an [`Event`](crate::shard::messages::Event) lists them.
pub fn raisers(
    series: &[u32],
    verdict: &Verdict,
    source: &dyn SeriesSource,
) -> Vec<(AgentId, bool)> {
    let raiser = |entry: Entry<'_>| {
        let own = match entry.origin {
            Origin::Row(row) => series[row as usize],
            Origin::Series(series) => series,
        };
        let history = entry.row_flags() & (flag::HAS_PREVIOUS_KEY | flag::HAD_PREVIOUS);
        Some((source.agent(own)?, history == flag::HAS_PREVIOUS_KEY))
    };
    let mut agents =
        Vec::from_iter(verdict.entries().filter(Entry::raises_event).filter_map(raiser));
    agents.sort_unstable();
    agents.dedup_by_key(|(agent, _)| *agent);
    agents
}
