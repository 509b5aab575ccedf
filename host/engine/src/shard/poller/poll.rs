//! How far a poll has got, and what is kept of a target from one poll to the next.

use std::num::NonZeroU32;
use std::rc::Rc;

use trapline_model::time::{Micros, micros};
use trapline_snmp::Miss;

use super::findings::{Findings, Identified};
use super::want::PollId;
use crate::shard::failure::Failure;
use crate::shard::ids::Target;
use crate::shard::inventory::{Column, PollMonitor};
use crate::shard::transport::RequestOptions;

/// A poll goes through these in order, and skips those that it has no need of.
pub enum PollState {
    /// It has asked nothing yet.
    Due,
    /// A restart makes what was learned stale, so sysUpTime comes first.
    ReadingUptime,
    /// For an identification, for the sections of its profiles, or for other polls that may share its walk.
    Waiting,
    /// Of an identification: sysObjectID and sysDescr.
    ReadingIdentity(Box<Findings>),
    /// Of an identification: the roots of `has`.
    Probing(Box<Findings>),
    /// The columns of `label-with` and `where`, where they cannot be walked with the values.
    ReadingLookups,
    /// The last state.
    ReadingValues,
}

pub struct Poll {
    pub id: PollId,
    pub target: Target,
    pub monitor: Rc<PollMonitor>,
    pub state: PollState,
    /// Variables and walks of this state that have not ended. With none, it may go on to the next.
    pub outstanding: u32,
    /// When it should have begun.
    pub since: Micros,
    pub began: Micros,
    pub is_probe: bool,
    /// False where it is failing, since one of its columns may be what hangs the agent.
    pub shares_walks: bool,
    pub failed: bool,
    /// How many the agent has given.
    pub values: u32,
    /// The context's count of restarts at its first value.
    pub restarts: Option<u8>,
    /// One for each column of the monitor's table, once it has been read.
    pub lookups: Vec<Option<Rc<Column>>>,
    /// It reads all of its labels afresh.
    pub relabels: bool,
    /// Whether its walk has reached the end, once it has begun one.
    pub walked: Option<bool>,
}

impl Poll {
    #[inline]
    pub fn options(&self) -> RequestOptions {
        let spec = &self.monitor.spec;
        RequestOptions {
            timeout: micros(spec.timeout),
            retries: if self.is_probe { 0 } else { spec.retries },
            context: self.monitor.context.clone(),
        }
    }

    pub fn findings(&mut self) -> Option<&mut Findings> {
        match &mut self.state {
            PollState::ReadingIdentity(findings) | PollState::Probing(findings) => Some(findings),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct TargetState {
    /// The slot of its running poll.
    pub poll: Option<u32>,
    /// The context's count of restarts as of the latest values.
    pub restarts: u8,
    /// It is not known to match, and is there only so that its filters hear of the agent's silence.
    pub is_provisional: bool,
    /// It has met a row that is newer than the labels.
    pub wants_labels: bool,
    /// Its latest walk reached a limit, and so would hold up any that shared it.
    pub walks_alone: bool,
    /// The filters have been told of `failure`.
    pub has_reported: bool,
    pub last: Option<LastPoll>,
    /// Of its latest poll.
    pub failure: Option<Box<Failure>>,
    /// None while the agent gives each as it is asked.
    pub variables: Option<Box<Variables>>,
    /// For an identification.
    pub identified: Option<Box<Identified>>,
}

#[derive(Clone, Copy)]
pub struct LastPoll {
    pub began: Micros,
    /// In microseconds.
    pub duration: NonZeroU32,
    pub values: u32,
}

impl LastPoll {
    #[inline]
    pub fn new(began: Micros, ended: Micros, values: u32) -> Self {
        let duration = NonZeroU32::new(u32::try_from(ended - began).unwrap_or(u32::MAX));
        Self { began, duration: duration.unwrap_or(NonZeroU32::MIN), values }
    }
}

pub struct Variables {
    /// One for each of the monitor's `get`.
    pub all: Box<[Variable]>,
    /// Why the latest of them that was missing was so.
    pub miss: Miss,
}

#[derive(Clone, Copy, Default)]
pub struct Variable {
    /// The agent has said that it lacks it.
    pub missing: bool,
    /// The agent serves this scalar without its last 0.
    pub is_bare: bool,
    /// In a row. It wraps.
    pub misses: u8,
}

impl TargetState {
    pub fn variables(&mut self, monitor: &PollMonitor) -> &mut Variables {
        self.variables.get_or_insert_with(|| {
            Box::new(Variables {
                all: vec![Variable::default(); monitor.get.len()].into(),
                miss: Miss::NotReturned,
            })
        })
    }

    /// A poll that gave none of the monitor's variables counts too.
    pub fn latest_failure(&self) -> Option<Failure> {
        let lacking = self.variables.as_ref().filter(|own| own.all.iter().all(|one| one.missing));
        self.failure.as_deref().cloned().or_else(|| Some(lacking?.miss.reason().into()))
    }
}
