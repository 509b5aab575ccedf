//! What the engine sees, and alarms are made of.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_config::Agent;
use trapline_model::batch::Record;
use trapline_model::time::Micros;
use trapline_model::{AckToken, Batch, Name};

/// A row is gone when so many complete polls in a row have had no reading for it.
pub const MISSES_TO_GO: u8 = 3;

pub trait Observer: Debug + Send + Sync {
    /// It must not block.
    fn observe(&self, observation: Observation);
}

pub enum Observation {
    Traps(Box<TrapReport>),
    Poll(Box<PollReport>),
    /// An agent has failed to answer, or answers again.
    Health {
        agent: Name,
        config: Arc<Agent>,
        is_down: bool,
    },
    /// That source no longer polls the agent.
    Unpolled {
        agent: Name,
        source: Source,
    },
    /// In a cluster, the agent has become this node's.
    Gained {
        agent: Name,
        config: Arc<Agent>,
    },
    Lost {
        agent: Name,
    },
}

/// Stands for a monitor, or one section of its profile, in every run and on every node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Source(u32);

impl Source {
    /// Any poll at all, which is what tells whether an agent is down.
    pub const ANY: Self = Self(0);

    pub fn new(monitor: &str, section: &str) -> Self {
        Self(crc32fast::hash(format!("{monitor}/{section}").as_bytes()))
    }
}

/// Traps in the order in which they came.
#[derive(Default)]
pub struct TrapReport {
    pub rows: Batch,
    pub marks: Vec<TrapMark>,
    /// Of the informs among them.
    pub acks: Vec<AckToken>,
}

#[derive(Clone)]
pub struct TrapMark {
    pub row: usize,
    pub alarm: Name,
    pub agent: Name,
    pub config: Arc<Agent>,
    /// Empty for an alarm with no `key`.
    pub key: Box<str>,
    /// Or else it clears.
    pub raises: bool,
    /// Steady.
    pub time: Micros,
}

/// One poll of one agent.
pub struct PollReport {
    pub agent: Name,
    pub config: Arc<Agent>,
    pub monitor: Name,
    pub source: Source,
    /// Steady.
    pub began: Micros,
    /// A row that it lacks is gone.
    pub is_complete: bool,
    /// Transforms compute some of its values, and one such as a rate is missing now and then.
    pub has_transforms: bool,
    /// Its values that any alarm looks at.
    pub rows: PollRows,
}

/// Parts of batches that the reports of several polls share.
#[derive(Default)]
pub struct PollRows(Vec<(Arc<Batch>, Range<usize>)>);

impl PollRows {
    pub fn add(&mut self, batch: &Arc<Batch>, rows: Range<usize>) {
        // A slow walk is not to hold the rows of all the polls that have passed it.
        if let Some((earlier, own)) = self.0.last_mut()
            && !Arc::ptr_eq(earlier, batch)
            && own.len() * 2 < earlier.len()
        {
            *earlier = earlier.select(|record| own.contains(&record.row())).into();
            *own = 0..own.len();
        }
        self.0.push((batch.clone(), rows));
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.0.iter().flat_map(|(batch, rows)| rows.clone().filter_map(|row| batch.record(row)))
    }

    /// Its share of each batch.
    fn size(&self) -> usize {
        self.0.iter().map(|(batch, rows)| batch.size() * rows.len() / batch.len().max(1)).sum()
    }
}

impl From<Batch> for PollRows {
    fn from(batch: Batch) -> Self {
        let all = 0..batch.len();
        Self(vec![(batch.into(), all)])
    }
}

impl Observation {
    /// Traps may be of many.
    pub fn agent(&self) -> Option<&Name> {
        match self {
            Self::Traps(_) => None,
            Self::Poll(report) => Some(&report.agent),
            Self::Health { agent, .. }
            | Self::Unpolled { agent, .. }
            | Self::Gained { agent, .. }
            | Self::Lost { agent } => Some(agent),
        }
    }

    /// How many things it tells of.
    pub fn count(&self) -> u64 {
        if let Self::Traps(report) = self { report.marks.len() as u64 } else { 1 }
    }

    /// About how many bytes of memory it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Traps(report) => report.rows.size() + size_of_val(&report.marks[..]),
                Self::Poll(report) => size_of::<PollReport>() + report.rows.size(),
                _ => 0,
            }
    }
}

impl TrapReport {
    /// Takes out the traps of some agents, each as a report of its own.
    pub fn take_out(&mut self, is_taken: impl Fn(&str) -> bool) -> Vec<(Name, Self)> {
        let (rows, mut taken) = (&self.rows, Vec::new());
        self.marks.retain(|mark| {
            let Some(trap) = rows.record(mark.row).filter(|_| is_taken(&mark.agent)) else {
                return true;
            };
            let marks = vec![TrapMark { row: 0, ..mark.clone() }];
            taken
                .push((mark.agent.clone(), Self { rows: trap.to_batch(&[]), marks, acks: vec![] }));
            false
        });
        taken
    }
}

#[test]
fn a_poll_keeps_its_rows_in_order_and_holds_only_the_latest_batch_of_others() {
    let mut rows = PollRows::default();
    let batches = [0, 10, 20].map(|first| {
        let mut batch = Batch::default();
        let (subject, object) = (batch.add_subject("", []), batch.add_object("", "", ""));
        let row = |time| trapline_model::batch::Row { time, subject, object, ..Default::default() };
        (first..first + 10).for_each(|time| batch.push(row(time)));
        Arc::new(batch)
    });
    batches.iter().for_each(|batch| rows.add(batch, 3..5));
    assert!(rows.records().map(Record::time).eq([3, 4, 13, 14, 23, 24]));
    assert_eq!(batches.each_ref().map(Arc::strong_count), [1, 1, 2]);
}
