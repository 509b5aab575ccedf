//! What is read of an agent once, for all of its monitors: its uptime and its label columns.
//!
//! A context may be a device of its own behind a proxy, so each has its own.

use std::collections::BTreeMap;
use std::rc::Rc;

use trapline_model::oid::Subtree;
use trapline_model::time::Micros;
use trapline_snmp::{Miss, WireValue};

use super::column::{Column, ColumnSpec};
use super::monitor::Context;

/// Hundredths of a second by which sysUpTime may be off.
const UPTIME_SLACK: i64 = 6_000;

#[derive(Default)]
pub struct Facts {
    /// The latest sysUpTime.
    ticks: Option<u32>,
    /// When it was last asked for and answered, with a value or without.
    pub uptime_read_at: Option<Micros>,
    /// A user's monitor had asked for it, and not just an identification.
    pub is_uptime_watched: bool,
    /// The agent has said that it lacks sysUpTime.
    pub lacks_uptime: bool,
    /// Counts on, and wraps, with each restart that is seen.
    pub restarts: u8,
    ticks_at: Micros,
    /// A restart empties it.
    tables: Option<Box<TableFacts>>,
}

#[derive(Default)]
pub struct TableFacts {
    /// With the time at which each was read.
    columns: Vec<(Rc<ColumnSpec>, Rc<Column>, Micros)>,
    /// Columns that had no value in a table that has rows, and when.
    lacking: Vec<(Subtree, Micros)>,
    /// A hash of the columns of the latest walk of values, and how many of those fit one reply.
    pub reply_size: Option<(u64, usize)>,
    /// Set when the agent has not answered a shared walk.
    pub walks_apart_until: Option<Micros>,
}

impl TableFacts {
    pub fn shares_walks(&self, now: Micros) -> bool {
        self.walks_apart_until.is_none_or(|time| now >= time)
    }

    pub fn column(&self, spec: &Rc<ColumnSpec>, newer_than: Micros) -> Option<&Rc<Column>> {
        let (_, column, read_at) = self.columns.iter().find(|(known, ..)| known == spec)?;
        (*read_at > newer_than).then_some(column)
    }

    /// However old it is, and if need be as a monitor with other rules has read it.
    #[inline]
    pub fn latest_column(&self, spec: &ColumnSpec) -> Option<&Rc<Column>> {
        let mut same = self.columns.iter().filter(|(known, ..)| known.subtree == spec.subtree);
        let found = same.clone().find(|(known, ..)| **known == *spec).or_else(|| same.next());
        found.map(|(_, column, _)| column)
    }

    pub fn set_column(&mut self, spec: &Rc<ColumnSpec>, column: Option<(Rc<Column>, Micros)>) {
        self.columns.retain(|(known, ..)| known != spec);
        self.columns.reserve_exact(1);
        self.columns.extend(column.map(|(column, read_at)| (spec.clone(), column, read_at)));
    }

    pub fn lacks(&self, column: &Subtree, newer_than: Micros) -> bool {
        self.lacking.iter().any(|(known, since)| known == column && *since > newer_than)
    }

    pub fn set_lacking(&mut self, column: &Subtree, since: Option<Micros>) {
        self.lacking.retain(|(known, _)| known != column);
        self.lacking.extend(since.map(|since| (column.clone(), since)));
    }
}

impl Facts {
    pub fn tables(&self) -> Option<&TableFacts> {
        self.tables.as_deref()
    }

    pub fn tables_mut(&mut self) -> &mut TableFacts {
        self.tables.get_or_insert_default()
    }

    /// Whether this sysUpTime shows a restart since the last. A wrap after 497 days does not.
    fn shows_restart(&mut self, now: Micros, ticks: u32) -> bool {
        let elapsed = (now - std::mem::replace(&mut self.ticks_at, now)) / 10_000;
        let Some(before) = self.ticks.replace(ticks) else { return false };
        let (expected, slack) = (i64::from(before) + elapsed, UPTIME_SLACK + elapsed / 10);
        let wrapped = (expected - (1 << 32) - i64::from(ticks)).abs() <= slack;
        let younger_than_the_gap = ticks != before && i64::from(ticks) + slack < elapsed;
        !wrapped && (ticks < before || younger_than_the_gap)
    }

    fn count_restart(&mut self) {
        (self.restarts, self.tables) = (self.restarts.wrapping_add(1), None);
    }
}

/// Of an agent, and of each context in which a monitor polls it.
#[derive(Default)]
pub struct AgentFacts {
    own: Facts,
    contexts: BTreeMap<Rc<Context>, Facts>,
}

impl AgentFacts {
    #[inline]
    pub fn of(&self, context: Option<&Context>) -> &Facts {
        context.and_then(|context| self.contexts.get(context)).unwrap_or(&self.own)
    }

    /// None for a context that no monitor polls.
    pub fn of_mut(&mut self, context: Option<&Context>) -> Option<&mut Facts> {
        context.map_or(Some(&mut self.own), |context| self.contexts.get_mut(context))
    }

    /// Keeps what is known of the contexts that stay, and of the columns that are still in use.
    pub fn keep(
        &mut self,
        contexts: impl Iterator<Item = Rc<Context>>,
        is_used: impl Fn(&Rc<ColumnSpec>) -> bool,
    ) {
        let mut old = std::mem::take(&mut self.contexts);
        for context in contexts {
            let known = |context: &Rc<Context>| old.remove(context).unwrap_or_default();
            self.contexts.entry(context).or_insert_with_key(known);
        }
        let all = self.contexts.values_mut().chain([&mut self.own]);
        for tables in all.filter_map(|facts| facts.tables.as_mut()) {
            tables.columns.retain(|(spec, ..)| is_used(spec));
            tables.lacking.clear();
        }
    }

    /// Whether it shows a restart.
    #[inline]
    pub fn read_uptime(
        &mut self,
        now: Micros,
        context: Option<&Context>,
        outcome: Result<WireValue<'_>, Miss>,
        is_watched: bool,
    ) -> bool {
        let Some(facts) = self.of_mut(context) else { return false };
        (facts.uptime_read_at, facts.is_uptime_watched) = (Some(now), is_watched);
        facts.lacks_uptime = outcome.is_err();
        let Ok(WireValue::TimeTicks(ticks)) = outcome else { return false };
        if !facts.shows_restart(now, ticks as u32) {
            return false;
        }
        facts.count_restart();
        if context.is_none() {
            // A context that shows no uptime restarts with its agent.
            let silent = self.contexts.values_mut().filter(|facts| facts.ticks.is_none());
            silent.for_each(Facts::count_restart);
        }
        true
    }

    /// Forgets each uptime too, so that the same restart is not seen again.
    pub fn restart_all(&mut self) {
        for facts in self.contexts.values_mut().chain([&mut self.own]) {
            (facts.ticks, facts.uptime_read_at) = (None, None);
            facts.count_restart();
        }
    }
}
