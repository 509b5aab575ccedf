//! Runs the sources of agents, and scans that are asked for once.
//!
//! One thread starts each source when it is due, on a thread of its own. What a source has found
//! goes the way of any other change. The state of its runs is in memory, on the node that has it.

mod discover;
mod fetch;
mod profiles;
mod report;
mod run;
mod scan;
mod sockets;
mod status;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};
use trapline_config::{Address, Config, Credential, Kind, Name, Quoted, Source, SourceMethod};
use trapline_engine::Condition;

pub use self::discover::{Discovery, DiscoveryRequest};
pub use self::report::{Discovered, DiscoveredDevice, RefusingAgent, ScanProgress};
use self::run::{LastRun, Run};
pub use self::status::{SourceState, SourceStatus};
use crate::{ApplyError, Control};

/// How soon a node notices that a source has become its own, or another's.
const CLUSTER_TICK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Sources {
    slots: Mutex<BTreeMap<Name, Slot>>,
    changed: Condvar,
    /// The scans of `discover` that are under way.
    discoveries: AtomicUsize,
}

struct Slot {
    source: Arc<Source>,
    credentials: Vec<Arc<Credential>>,
    due: Instant,
    is_requested: bool,
    /// The agents that its next run may remove, however many they are.
    approved: BTreeSet<Name>,
    running: Option<Arc<Run>>,
    last: LastRun,
}

impl Slot {
    fn cancel(&mut self) {
        self.running.take().into_iter().for_each(|run| run.is_cancelled.store(true, Relaxed));
        (self.due, self.approved, self.last.held) =
            (Instant::now(), BTreeSet::new(), BTreeSet::new());
    }

    /// None while it runs, or is paused.
    fn next_run(&self, now: Instant) -> Option<Instant> {
        let due =
            if self.is_requested { Some(now) } else { self.source.enabled.then_some(self.due) };
        due.filter(|_| self.running.is_none())
    }
}

impl Sources {
    /// A source starts afresh when it, or one of its credentials, has changed.
    pub fn configure(&self, config: &Config) {
        let mut slots = self.slots.lock();
        let deleted = slots.extract_if(.., |name, _| !config.sources.contains_key(name));
        deleted.for_each(|(_, mut slot)| slot.cancel());
        for (name, source) in &config.sources {
            let credentials =
                source.credentials.iter().filter_map(|one| config.credentials.get(one));
            let credentials = Vec::from_iter(credentials.cloned());
            let slot = slots.entry(name.clone()).or_insert_with(|| Slot {
                source: source.clone(),
                credentials: credentials.clone(),
                due: Instant::now(),
                is_requested: false,
                approved: BTreeSet::new(),
                running: None,
                last: LastRun::default(),
            });
            if (&slot.source, &slot.credentials) != (source, &credentials) {
                slot.cancel();
                (slot.source, slot.credentials) = (source.clone(), credentials);
            }
        }
        self.changed.notify_all();
    }

    pub fn wake(&self) {
        let _slots = self.slots.lock();
        self.changed.notify_all();
    }
}

impl Control {
    /// Runs each source at once, and then on its interval, until the collector stops.
    pub fn start_sources(self: &Arc<Self>) -> io::Result<()> {
        let control = self.clone();
        thread::Builder::new().name("sources".into()).spawn(move || control.start_due()).map(drop)
    }

    fn start_due(self: &Arc<Self>) {
        let mut slots = self.sources.slots.lock();
        while !self.is_stopping() {
            let now = Instant::now();
            let mut next =
                (self.cluster.is_some() && !slots.is_empty()).then(|| now + CLUSTER_TICK);
            for (name, slot) in &mut *slots {
                if !self.runs_here(name, &slot.source) {
                    slot.cancel();
                    slot.is_requested = false;
                } else if slot.next_run(now).is_some_and(|due| due <= now) {
                    self.start_run(name, slot);
                }
                next = next.into_iter().chain(slot.next_run(now).filter(|&due| due > now)).min();
            }
            match next {
                Some(next) => drop(self.sources.changed.wait_until(&mut slots, next)),
                None => self.sources.changed.wait(&mut slots),
            }
        }
    }

    fn runs_here(&self, name: &str, source: &Source) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| {
            cluster.owner_of(source.zone.as_deref(), name).as_deref() == Some(cluster.name())
                && self.engine.may_poll()
        })
    }

    /// Starts a run now, or once the present one has ended. With `approves`, it may remove the
    /// agents that the last one was held for, and no others beyond the usual limit.
    pub fn run_source(&self, name: &str, approves: bool) -> Result<SourceStatus, ApplyError> {
        let mut slots = self.sources.slots.lock();
        let slot =
            slots.get_mut(name).ok_or_else(|| ApplyError::NotFound(Kind::Sources, name.into()))?;
        if !self.runs_here(name, &slot.source) {
            return Err(ApplyError::Conflict(match self.status_of(name, slot).node {
                Some(node) => format!("the node {node} runs this source; ask that node"),
                None => "no node can run this source now; see `trapline status`".into(),
            }));
        }
        if approves && slot.last.held.is_empty() {
            return Err(ApplyError::Conflict(format!(
                "no sync of {} waits for approval",
                Quoted(name)
            )));
        }
        if approves {
            slot.approved = slot.last.held.clone();
        }
        slot.is_requested = true;
        self.sources.changed.notify_all();
        Ok(self.status_of(name, slot))
    }

    /// Refuses the deletion of an agent that its source would add again.
    pub(crate) fn check_stays_deleted(
        &self,
        config: &Config,
        name: &str,
    ) -> Result<(), ApplyError> {
        let Some(agent) = config.agents.get(name) else { return Ok(()) };
        let Some((owner, source)) = config.source_of(agent) else { return Ok(()) };
        let is_down = || {
            self.engine
                .examine(name.into())
                .is_some_and(|it| it.vitals.condition == Condition::Down)
        };
        let remedy = match (&source.method, &agent.address) {
            (SourceMethod::Scan(scan), Address::Ip(address)) => {
                let mut addresses = agent.aliases.iter().copied().chain([address.ip()]);
                if !addresses.any(|address| scan.covers(address)) || is_down() {
                    return Ok(());
                }
                "put its addresses in the source's `exclude` first"
            }
            _ => "take it out of the inventory",
        };
        Err(ApplyError::Conflict(format!(
            "the source {} would add this agent again; {remedy}, or pause it with `enabled = false`",
            Quoted(owner)
        )))
    }
}
