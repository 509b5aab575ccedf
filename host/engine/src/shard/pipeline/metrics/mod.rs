//! For outputs that take every value, or take samples: the latest value of each series, the
//! markers that end one, repeats of those that are seldom polled, and scrapes.
//!
//! A sample is always made from what its series number stands for, never from a row's own names and
//! labels. So a value, its repeats and its marker cannot differ in them.

mod agents;
mod demand;
mod latest;
mod outbox;
mod publisher;
mod repeats;
mod samples;
mod scrape;
mod system;

use std::rc::Rc;

use foldhash::HashMap;
use trapline_config::{Labels, Name};
use trapline_model::time::Micros;
use trapline_model::{Feed, Sink};

pub use self::agents::AgentMetrics;
pub use self::demand::Demand;
use self::latest::Latest;
use self::outbox::Outbox;
pub use self::publisher::Publisher;
pub use self::repeats::{Due, Repeats};
pub use self::scrape::{ScrapePart, Scraping};
use crate::shard::ids::TargetId;
use crate::shard::inventory::PollMonitor;
use crate::shard::values::Object;

/// How a poll has ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    /// Steady.
    pub began: Micros,
    pub ended: Micros,
    pub failed: bool,
    /// It has not failed, and its walk has reached the end.
    pub is_complete: bool,
    /// When the agent last answered anything.
    pub heard_at: Micros,
    /// It has failed, and the agent has answered nothing since it began.
    pub is_silent: bool,
}

/// How series end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Marked,
    /// Another node or shard goes on with them, and a marker would cut into its samples.
    HandedOver,
}

#[derive(Default)]
pub struct TargetMetrics {
    /// Steady.
    pub polled_at: Micros,
    /// By the wall clock. Its samples are later than this.
    pub floor: Micros,
    /// The number under which it stands among the repeats, or 0.
    pub ticket: u32,
    /// A notice of it waits in its monitor's batch.
    pub has_notice: bool,
    pub is_failing: bool,
    /// Its values have been ended, and are to be read again once the agent answers.
    pub is_lost: bool,
}

pub struct MonitorMetrics {
    pub demand: Demand,
    latest: Latest,
    outbox: Outbox,
    reads_system: bool,
    /// The labels of each target's `snmp_info`.
    systems: HashMap<TargetId, Labels>,
    /// Variables that the monitor's walk finds too. Only the variable has a series.
    twice_read: Vec<Rc<Object>>,
}

impl MonitorMetrics {
    pub fn new(name: Name) -> Self {
        let (demand, latest, reads_system, systems, twice_read) = Default::default();
        Self { demand, latest, outbox: Outbox::new(name), reads_system, systems, twice_read }
    }

    pub fn configure(&mut self, monitor: &PollMonitor, demand: Demand) {
        let is_walked = |object: &Rc<Object>| {
            monitor.walk.iter().any(|root| root.subtree.contains(object.oid.ber()))
        };
        let variables = (0..monitor.get.len()).map(|position| monitor.variable(position));
        self.twice_read = variables.filter(is_walked).collect();
        (self.demand, self.reads_system) = (demand, system::is_read_by(monitor));
        self.outbox.priority = monitor.spec.priority;
    }

    pub fn keeps(&self, feed: Feed) -> bool {
        self.demand.subscriptions.iter().any(|one| one.feed == feed)
    }

    pub fn send(&mut self, sink: &dyn Sink) {
        self.outbox.send(sink);
    }
}
