//! Turns a filter's verdict into records.

use std::rc::Rc;

use trapline_model::batch::{Copier, Edit, Kind, Row, flag};
use trapline_model::time::Now;
use trapline_model::{Batch, Value};
use trapline_sandbox::{Entry, Origin, Verdict};

use super::derivation::{Derivation, Derivations};
use super::groups::Groups;
use crate::shard::ids::AgentId;
use crate::shard::values::{Object, Objects};

/// What the series numbers of one monitor stand for.
pub trait SeriesSource {
    fn exists(&self, series: u32) -> bool;

    /// None for an unlisted sender.
    fn agent(&self, series: u32) -> Option<AgentId>;

    /// Adds its subject and its object to `batch`.
    fn describe(&self, series: u32, batch: &mut Batch) -> Option<Described>;

    /// Words the last row of `batch`: a trap that a filter has made of this series.
    fn word_trap(&self, _series: u32, _batch: &mut Batch) {}

    /// For a module that sees a table's row together.
    fn group(&self, rows: &Batch, _series: &[u32]) -> Groups {
        Groups::of(rows, |_| false)
    }
}

pub struct Described {
    pub subject: u32,
    /// Among the batch's objects.
    pub position: u32,
    /// The polls as a whole have none.
    pub object: Option<Rc<Object>>,
    /// A transform has made it of that.
    pub is_computed: bool,
}

impl Described {
    pub fn of(subject: u32, object: Option<Rc<Object>>, batch: &mut Batch) -> Self {
        let position = match &object {
            Some(object) => object.add_to(batch),
            None => batch.add_object("", "", ""),
        };
        Self { subject, position, object, is_computed: false }
    }
}

/// Where a record comes from.
#[derive(Clone)]
pub struct Lineage {
    pub series: u32,
    /// Present if the module has computed its value.
    pub computed: Option<Rc<Derivation>>,
    /// A timer has given it, and no row.
    pub is_timed: bool,
}

impl Lineage {
    pub fn unchanged(series: &[u32]) -> Vec<Self> {
        series.iter().map(|&series| Self { series, computed: None, is_timed: false }).collect()
    }
}

#[derive(Default)]
pub struct Records {
    pub batch: Batch,
    /// One for each record, if asked for.
    pub lineage: Vec<Lineage>,
    /// How many of the rows have at least one.
    pub passed: u64,
}

/// What is to be made of a verdict.
pub struct Recipe<'a> {
    pub rows: &'a Batch,
    pub series: &'a [u32],
    pub of_traps: bool,
    /// A result that the module has not named gets the name of its series, as a transform's does.
    pub renames: bool,
    pub wants_lineage: bool,
    pub derivations: &'a mut Derivations,
}

pub fn flags_of(entry: &Entry<'_>, row_flags: u8) -> u8 {
    let kept = flag::RESTARTED | if entry.value.is_some() { 0 } else { flag::COUNTER };
    entry.row_flags() | row_flags & kept
}

impl Recipe<'_> {
    /// Err where the module has used too many names.
    fn derivation(
        &mut self,
        entry: &Entry<'_>,
        origin: &str,
    ) -> Result<Option<Rc<Derivation>>, ()> {
        let is_needed = self.wants_lineage || entry.name.is_some();
        if self.of_traps || entry.value.is_none() || !is_needed {
            return Ok(None);
        }
        self.derivations.computed(origin, entry.name, entry.unit).map(Some).ok_or(())
    }

    /// The object of a record that is not to have its origin's name.
    fn rename(
        &self,
        computed: Option<&Derivation>,
        [oid, index]: [&str; 2],
        batch: &mut Batch,
    ) -> Option<u32> {
        let Derivation { name, is_named, .. } =
            computed.filter(|one| one.is_named || self.renames)?;
        Some(batch.add_object(if *is_named { "" } else { oid }, name, index))
    }
}

pub fn make_records(
    now: Now,
    mut recipe: Recipe<'_>,
    verdict: &Verdict,
    source: &dyn SeriesSource,
    objects: &mut Objects,
) -> Records {
    if verdict.is_empty() {
        return Records::default();
    }
    let Recipe { rows, of_traps, .. } = recipe;
    let (mut copier, mut passed) =
        (Copier::for_rows(rows, verdict.record_count()), vec![false; rows.len()]);
    let (mut fields, mut words, mut lineage) = (Vec::new(), String::new(), Vec::new());
    lineage.reserve(if recipe.wants_lineage { verdict.len() } else { 0 });
    for entry in verdict.entries().filter(Entry::gives_record) {
        let varbinds = entry.varbinds().filter(|_| of_traps);
        let value = entry.value.filter(|_| !of_traps);
        let unit = entry.unit.filter(|_| value.is_some());
        fields.clear();
        fields.extend(entry.fields().filter(|&(name, _)| unit.is_none() || name != "unit"));
        fields.extend(unit.map(|unit| ("unit", Value::String(unit))));
        let (series, computed) = match entry.origin {
            Origin::Row(row) => {
                let Some(record) = rows.record(row as usize) else { continue };
                let Ok(computed) = recipe.derivation(&entry, record.name()) else { continue };
                passed[record.row()] = true;
                let (flags, without_varbinds) =
                    (Some(flags_of(&entry, record.flags())), varbinds.is_some());
                let object = computed.as_deref().and_then(|computed| {
                    recipe.rename(Some(computed), [record.oid(), record.index()], copier.target())
                });
                copier
                    .copy(record, Edit { flags, value, object, fields: &fields, without_varbinds });
                (recipe.series[record.row()], computed)
            }
            Origin::Series(series) => {
                let batch = copier.target();
                let Some(Described { subject, position, object: read, is_computed }) =
                    source.describe(series, batch)
                else {
                    continue;
                };
                let name = batch.heap.text(batch.objects.names[position as usize]);
                let Ok(computed) = recipe.derivation(&entry, name.unwrap_or_default()) else {
                    continue;
                };
                let place =
                    read.as_ref().map(|one| [one.dotted(), one.index().unwrap_or_default()]);
                let renamed = recipe.rename(computed.as_deref(), place.unwrap_or_default(), batch);
                let kind = match &read {
                    Some(_) if of_traps => Kind::Trap,
                    None if value.is_none() => Kind::Unreachable,
                    _ => Kind::Value,
                };
                let (time, flags, value) =
                    (now.wall(), entry.row_flags(), value.unwrap_or_default());
                let read = read.filter(|_| !is_computed && renamed.is_none());
                let display = read.as_ref().map_or("", |object| object.display(value, &mut words));
                let object = renamed.unwrap_or(position);
                batch.push(Row { time, kind, flags, subject, object, value, display });
                fields.iter().for_each(|&(name, value)| batch.add_field(name, value));
                (series, computed)
            }
        };
        if recipe.wants_lineage {
            let is_timed = matches!(entry.origin, Origin::Series(_));
            lineage.push(Lineage { series, computed, is_timed });
        }
        for (oid, value, raw) in varbinds.into_iter().flatten() {
            let Ok(object) = oid.parse().map(|oid| objects.by_oid(oid)) else { continue };
            let position = object.add_to(copier.target());
            copier.target().add_varbind(position, value, object.display(value, &mut words), raw);
        }
        if of_traps && matches!(entry.origin, Origin::Series(_)) {
            source.word_trap(series, copier.target());
        }
    }
    Records {
        batch: copier.finish(),
        lineage,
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
