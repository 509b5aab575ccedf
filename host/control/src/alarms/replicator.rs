//! The thread that copies alarms to etcd and reads them back, so that the service never waits long.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use trapline_alarm::{SavedAgent, journal};
use trapline_cluster::{AlarmCopies, Error};
use trapline_config::Name;
use trapline_engine::Engine;
use trapline_model::{Alert, AlertLimiter, Sink};

use super::inbox::Inbox;

const RETRY: Duration = Duration::from_millis(500);
/// Without etcd for this long, an agent goes on with what this node has of it.
const READING_PATIENCE: Duration = Duration::from_secs(10);
/// After this, the copy of an agent that has been given up may be another node's to write.
const LAST_WRITE: Duration = Duration::from_secs(1);

/// An agent, and the number of the request to read its copy.
pub(super) type Ticket = (Name, u64);

#[derive(Default)]
pub(super) struct Replicator {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// With none, the copy is deleted.
    writes: BTreeMap<Name, Option<SavedAgent>>,
    /// The agents that have been given up while there was something to write, and when.
    released: BTreeMap<Name, Instant>,
    reads: Vec<Ticket>,
    done: Vec<(Ticket, Option<SavedAgent>)>,
    is_writing: bool,
    failing_since: Option<Instant>,
    is_closed: bool,
}

pub(super) struct Parts {
    pub copies: AlarmCopies,
    pub engine: Arc<Engine>,
    pub inbox: Arc<Inbox>,
    pub alerts: Arc<dyn Sink>,
}

impl State {
    fn has_writes(&self) -> bool {
        self.is_writing || !self.writes.is_empty()
    }
}

impl Replicator {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    pub fn write(&self, copies: Vec<(Name, Option<SavedAgent>)>) {
        if !copies.is_empty() {
            self.change(|state| state.writes.extend(copies));
        }
    }

    pub fn release(&self, agent: &Name) {
        let mut state = self.state.lock();
        if state.has_writes() {
            state.released.insert(agent.clone(), Instant::now());
        }
    }

    pub fn read(&self, tickets: Vec<Ticket>) {
        if !tickets.is_empty() {
            self.change(|state| state.reads.extend(tickets));
        }
    }

    pub fn take_read(&self) -> Vec<(Ticket, Option<SavedAgent>)> {
        std::mem::take(&mut self.state.lock().done)
    }

    /// Whether etcd has all that it was to get. It waits only while etcd works.
    pub fn wait_for_writes(&self, most: Duration) -> bool {
        let mut state = self.state.lock();
        let is_under_way = |state: &mut State| state.has_writes() && state.failing_since.is_none();
        self.changed.wait_while_for(&mut state, is_under_way, most);
        !state.has_writes()
    }

    pub fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    pub fn run(&self, parts: &Parts) {
        let (mut state, mut limiter) = (self.state.lock(), AlertLimiter::default());
        while !state.is_closed {
            if state.writes.is_empty() && state.reads.is_empty() {
                self.changed.wait(&mut state);
                continue;
            }
            // Without its lease, a node's agents may be another's.
            let works = parts.engine.may_poll() && {
                let is_written = write(&mut state, parts, &mut limiter).is_ok();
                self.changed.notify_all();
                read(&mut state, parts).is_ok() && is_written
            };
            state.failing_since = state.failing_since.or(Some(Instant::now())).filter(|_| !works);
            if !works {
                self.changed.notify_all();
                self.changed.wait_while_for(&mut state, |state| !state.is_closed, RETRY);
            }
        }
    }
}

fn write(
    state: &mut MutexGuard<'_, State>,
    parts: &Parts,
    limiter: &mut AlertLimiter,
) -> Result<(), Error> {
    let State { writes, released, .. } = &mut **state;
    released
        .extract_if(.., |_, since| since.elapsed() > LAST_WRITE)
        .for_each(|(agent, _)| drop(writes.remove(&agent)));
    let mut writes = std::mem::take(writes);
    state.is_writing = true;
    let outcome = MutexGuard::unlocked(state, || {
        let all =
            writes.iter().map(|(agent, copy)| (&**agent, copy.as_ref().map(journal::write_agent)));
        for agent in parts.copies.write(all)? {
            if limiter.allows(parts.engine.now(), agent) {
                let message =
                    format!("agent {agent} has too many alarms to hand over to another node");
                parts.alerts.alert(Alert::new("alarms-failing", message).about("agent", agent));
            }
        }
        Ok(())
    });
    state.is_writing = false;
    if outcome.is_err() {
        writes.append(&mut state.writes);
        state.writes = writes;
    }
    let State { writes, released, .. } = &mut **state;
    released.retain(|agent, _| writes.contains_key(agent));
    outcome
}

fn read(state: &mut MutexGuard<'_, State>, parts: &Parts) -> Result<(), Error> {
    let (tickets, mut found) = (std::mem::take(&mut state.reads), BTreeMap::new());
    let outcome = MutexGuard::unlocked(state, || {
        parts.copies.read(tickets.iter().map(|(agent, _)| &**agent), |agent, bytes| {
            match bytes.as_deref().and_then(journal::read_agent) {
                Some(copy) => drop(found.insert(Name::from(agent), copy)),
                None => tracing::warn!("the alarms of agent {agent} in etcd cannot be read"),
            }
        })
    });
    if outcome.is_err()
        && state.failing_since.is_none_or(|since| since.elapsed() < READING_PATIENCE)
    {
        state.reads.splice(..0, tickets);
        return outcome;
    }
    for ticket in tickets {
        // What was left to write is from before it was given up.
        state.released.remove(&ticket.0).map(|_| state.writes.remove(&ticket.0));
        let copy = found.get(&ticket.0).cloned();
        state.done.push((ticket, copy));
    }
    if !state.done.is_empty() {
        parts.inbox.wake();
    }
    outcome
}
