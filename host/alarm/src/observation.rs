//! What the engine sees, and alarms are made of.

use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_config::Agent;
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
    pub source: Source,
    /// Steady.
    pub began: Micros,
    /// A row that it lacks is gone.
    pub is_complete: bool,
    /// Transforms compute some of its values, and one such as a rate is missing now and then.
    pub has_transforms: bool,
    /// Its values that any alarm looks at, under its monitor's name.
    pub rows: Batch,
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
                Self::Poll(report) => report.rows.size(),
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
