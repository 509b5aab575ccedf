//! One monitor on one agent: whether it is due, how far its poll has got, and what it has learned.

use std::rc::Rc;

use foldhash::HashMap;
use trapline_model::config::Labels;
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::Miss;

use super::MonitorId;
use super::dispatch::Urgency;
use super::events::Cause;
use super::monitor::Context;
use super::objects::Object;
use super::outcomes::Failure;
use super::owning::Takeover;
use super::resuming::Debt;
use super::stamp::Placed;
use super::table::{Cells, Index, Table};

pub struct Target {
    pub monitor: MonitorId,
    /// The monitor's.
    pub context: Option<Rc<Context>>,
    pub due: Option<Due>,
    pub poll: Option<Poll>,
    /// The chain of events behind the latest poll.
    pub cause: Option<Rc<Cause>>,
    pub silence: Option<Box<Silence>>,
    pub debt: Option<Box<Debt>>,
    /// Until its second poll on this node.
    pub takeover: Option<Takeover>,
    /// The series of the polls as a whole.
    pub series: u32,
    /// One for each of the monitor's `get`.
    pub variables: Box<[Variable]>,
    /// Why the latest of them that was missing was so.
    pub miss: Miss,
    /// The context's count of restarts as of the latest values.
    pub restarts: u8,
    /// Absent for a monitor that only gets variables.
    pub learned: Option<Box<Learned>>,
}

impl Target {
    pub fn new(
        monitor: MonitorId,
        context: Option<Rc<Context>>,
        series: u32,
        restarts: u8,
    ) -> Self {
        let variables = Box::default();
        Self {
            monitor,
            context,
            due: None,
            poll: None,
            cause: None,
            silence: None,
            debt: None,
            takeover: None,
            series,
            variables,
            miss: Miss::NotReturned,
            restarts,
            learned: None,
        }
    }

    #[inline]
    pub fn learned(&mut self) -> &mut Learned {
        match self.learned {
            Some(ref mut learned) => learned,
            None => self.learned.insert(Box::default()),
        }
    }

    /// Whether the monitor's `match` is known to leave this agent out.
    pub fn is_unmatched(&self) -> bool {
        self.learned.as_ref().is_some_and(|learned| learned.mismatch)
    }

    pub fn all_series(&self) -> impl Iterator<Item = u32> {
        let rows =
            self.learned.iter().flat_map(|learned| learned.rows.values().map(|row| row.series));
        self.variables.iter().map(|variable| variable.series).chain(rows).chain([self.series])
    }
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub series: u32,
    /// The agent has said that it lacks it.
    pub missing: bool,
}

#[derive(Default)]
pub struct Learned {
    /// The context's count of restarts when this was learned.
    pub restarts: u8,
    pub matched_at: Option<Micros>,
    pub mismatch: bool,
    pub labelled_at: Option<Micros>,
    /// One for each of the table's columns.
    pub cells: Vec<Cells>,
    /// The labels that those give each index.
    pub labels: HashMap<Index, RowLabels>,
    /// How often they were asked for since the latest walk began.
    pub labels_used: usize,
    /// The series of what walks have found, by identity.
    pub rows: HashMap<Rc<Object>, WalkedRow>,
    pub walks: u32,
    /// The walk of this poll has reached its end.
    pub walked_whole: bool,
}

impl Learned {
    #[cold]
    pub fn label_row(&mut self, table: &Table, index: &[u8]) -> &RowLabels {
        let (labels, complete) = table.labels(index, &self.cells);
        let row = RowLabels { labels: Rc::new(labels), complete, placed: Placed::default() };
        self.labels.entry(index.into()).or_insert(row)
    }

    /// Or else those of rows that have gone would pile up.
    pub fn trim_labels(&mut self) {
        if self.labels.len() > std::mem::take(&mut self.labels_used) {
            self.labels.clear();
        }
    }

    /// All but the rows, which keep their series for as long as walks find them.
    pub fn forget(&mut self) {
        *self = Self { rows: std::mem::take(&mut self.rows), walks: self.walks, ..Self::default() };
    }
}

pub struct RowLabels {
    pub labels: Rc<Labels>,
    /// Every join has found its cell.
    pub complete: bool,
    /// Among a batch's subjects.
    pub placed: Placed,
}

pub struct WalkedRow {
    pub series: u32,
    /// The latest walk that found it.
    pub walk: u32,
}

#[derive(Clone)]
pub struct Due {
    pub urgency: Urgency,
    /// When it should have begun.
    pub since: Micros,
    pub cause: Option<Rc<Cause>>,
}

impl Due {
    pub fn new(urgency: Urgency, since: Micros) -> Self {
        Self { urgency, since, cause: None }
    }
}

/// A poll goes through these in order, and skips those that it has no need of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Begun,
    /// Reads sysUpTime, since a restart makes what was learned stale.
    Uptime,
    Match,
    /// Walks the columns of `label-with` and `where`.
    Lookup,
    Read,
}

#[derive(Clone, Copy)]
pub struct Poll {
    pub number: u32,
    pub phase: Phase,
    /// Variables and walks of this phase that have not ended. With none, the next phase may begin.
    pub outstanding: u32,
    pub urgency: Urgency,
    pub failed: bool,
    /// This poll has read the labels afresh.
    pub relabelled: bool,
    /// The context's count of restarts at the poll's first value.
    pub restarts: Option<u8>,
}

/// Polls in a row that have failed.
pub struct Silence {
    /// The latest.
    pub failure: Failure,
    since: Micros,
    failures: u32,
    resume_at: Micros,
    /// The filters have been told of one of them.
    pub reported: bool,
}

/// One lost poll may be bad luck.
const FAILURES_BEFORE_BACKOFF: u32 = 3;
pub const MAX_BACKOFF: Micros = 60 * SECOND;

impl Silence {
    pub fn new(now: Micros) -> Self {
        Self { failure: "".into(), since: now, failures: 0, resume_at: now, reported: false }
    }

    /// The pause is half the silence so far, so a short outage is soon seen to end.
    pub fn add_failure(&mut self, now: Micros, failure: &Failure) {
        (self.failure, self.failures) = (failure.clone(), self.failures.saturating_add(1));
        if self.is_long() {
            self.resume_at = now + ((now - self.since) / 2).min(MAX_BACKOFF);
        }
    }

    pub fn is_long(&self) -> bool {
        self.failures >= FAILURES_BEFORE_BACKOFF
    }

    pub fn is_backed_off(&self, now: Micros) -> bool {
        now < self.resume_at
    }

    /// There is reason to think that the next poll will work.
    pub fn forgive(&mut self, now: Micros) {
        *self = Self { failure: self.failure.clone(), reported: self.reported, ..Self::new(now) };
    }
}
