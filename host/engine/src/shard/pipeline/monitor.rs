//! All that the pipeline has of one monitor.

use trapline_config::Name;
use trapline_model::ledger::Stage;
use trapline_model::time::{Micros, Now};

use super::batch::{MAX_AGE, OpenBatch};
use super::chain::{FilterChain, Role};
use super::derivation::Derivations;
use super::gather::Gatherer;
use super::metrics::{MonitorMetrics, Outcome};
use super::numbers::Numbers;
use super::watcher::Watcher;
use crate::shard::ids::{MonitorId, Target};

/// A batch for modules that see polls whole grows to this many rows before it is cut inside one.
const MOST_GATHERED_ROWS: usize = 8192;

pub struct MonitorPipeline {
    pub batch: OpenBatch,
    pub numbers: Numbers,
    pub(super) transforms: FilterChain,
    pub(super) filters: FilterChain,
    /// Present if a module sees a table's row together.
    pub(super) gatherer: Option<Gatherer>,
    /// Present if an output takes more of it than the news.
    pub(super) metrics: Option<MonitorMetrics>,
    /// Present if an alarm watches its values.
    pub(super) watcher: Option<Watcher>,
    /// For its news, while it has no filter.
    pub(super) unfiltered: Derivations,
    /// What has happened after the rows of the open batch.
    pub(super) notices: Vec<(Target, Notice)>,
    /// The time under which it stands in the timers.
    pub(super) timer: Option<Micros>,
    /// For a section of a profile, the monitor that has the profile.
    pub(super) owner: Option<MonitorId>,
    pub(super) of_former_sections: Vec<Stage>,
}

#[derive(Clone, Copy)]
pub enum Notice {
    Ended(Outcome),
    /// Its values no longer hold, as when its agent is down.
    Lost,
}

impl MonitorPipeline {
    pub(super) fn new(id: MonitorId, name: Name, role: Role) -> Self {
        Self {
            batch: OpenBatch::new(name.clone()),
            numbers: Numbers::default(),
            transforms: FilterChain::new(id, name.clone(), Role::Transforms),
            filters: FilterChain::new(id, name, role),
            gatherer: None,
            metrics: None,
            watcher: None,
            unfiltered: Derivations::default(),
            notices: Vec::new(),
            timer: None,
            owner: None,
            of_former_sections: Vec::new(),
        }
    }

    #[inline]
    pub fn has_filters(&self) -> bool {
        !self.filters.filters.is_empty()
    }

    /// Whether it must be told when each poll ends.
    #[inline]
    pub(super) fn follows_polls(&self) -> bool {
        self.metrics.is_some()
            || self.watcher.is_some()
            || self.gatherer.is_some()
            || !self.transforms.filters.is_empty()
    }

    #[inline]
    pub(super) fn has_series(&self) -> bool {
        self.has_filters() || self.follows_polls()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.batch.is_full()
            && (self.gatherer.is_none() || self.batch.rows.len() >= MOST_GATHERED_ROWS)
    }

    #[inline]
    pub(super) fn deadline(&self, now: Now) -> Option<Micros> {
        let has_other_work = !self.numbers.retiring.is_empty()
            || (!self.notices.is_empty() && self.batch.rows.is_empty());
        let soon =
            has_other_work.then(|| self.timer.unwrap_or(Micros::MAX).min(now.steady + MAX_AGE));
        let all = [self.transforms.wake_at(), self.filters.wake_at(), self.batch.deadline(), soon];
        all.into_iter().flatten().min()
    }

    /// The rows of the open batch count as queued for the stages that will be given them.
    pub(super) fn stages(&self) -> impl Iterator<Item = Stage> {
        let first = if self.transforms.filters.is_empty() { usize::MAX } else { 1 };
        let all = self.transforms.filters.iter().chain(&self.filters.filters).enumerate();
        all.map(move |(at, filter)| {
            let queued = if at < first { self.batch.rows.len() as u64 } else { 0 };
            Stage { came_in: filter.counters.came_in + queued, queued, ..filter.counters.clone() }
        })
    }
}
