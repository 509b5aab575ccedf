//! Where other threads leave things for the alarm service, without waiting for it.

use std::fmt;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use trapline_alarm::{Observation, Observer};
use trapline_model::ledger::Stage;

/// Past it, traps and polls are dropped, and the next poll makes up for them.
const WAITING_BYTES: usize = 64 << 20;
/// What comes within this time shares a sync.
const GATHERING: Duration = Duration::from_millis(10);

pub(super) struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    observations: Vec<Observation>,
    bytes: usize,
    /// The numbers of the sendings that the outputs are done with.
    sent: Vec<u64>,
    is_urgent: bool,
    is_idle: bool,
    counters: Stage,
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Inbox")
    }
}

impl Observer for Inbox {
    fn observe(&self, observation: Observation) {
        // The others come once, and a few for each agent at most.
        let recurs = matches!(
            observation,
            Observation::Traps(_)
                | Observation::Poll(_)
                | Observation::Health { is_down: true, .. }
        );
        let (count, size, mut state) = (observation.count(), observation.size(), self.state.lock());
        state.counters.came_in += count;
        if recurs && state.bytes > WAITING_BYTES {
            return state.counters.dropped.add("queue-full", count);
        }
        state.counters.queued += count;
        state.bytes += size;
        state.observations.push(observation);
        if std::mem::take(&mut state.is_idle) {
            self.changed.notify_one();
        }
    }
}

impl Inbox {
    pub fn new() -> Self {
        let state = State { counters: Stage::new("alarms", ""), ..State::default() };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// At once, since a crash before it is noted repeats those records.
    pub fn note_sent(&self, number: u64) {
        self.state.lock().sent.push(number);
        self.wake();
    }

    pub fn wake(&self) {
        self.state.lock().is_urgent = true;
        self.changed.notify_one();
    }

    pub fn wait(&self, most: Duration) {
        let mut state = self.state.lock();
        if state.observations.is_empty() && !state.is_urgent {
            state.is_idle = true;
            self.changed.wait_for(&mut state, most);
            state.is_idle = false;
        }
        if !state.observations.is_empty() {
            self.changed.wait_while_for(&mut state, |state| !state.is_urgent, GATHERING);
        }
        state.is_urgent = false;
    }

    pub fn take_observations(&self) -> Vec<Observation> {
        let mut state = self.state.lock();
        state.counters.went_on += std::mem::take(&mut state.counters.queued);
        state.bytes = 0;
        std::mem::take(&mut state.observations)
    }

    pub fn take_sent(&self) -> Vec<u64> {
        std::mem::take(&mut self.state.lock().sent)
    }

    /// For what was taken, and then found no room.
    pub fn count_drops(&self, reason: &'static str, count: u64) {
        if count > 0 {
            self.state.lock().counters.add_unread(reason, count);
        }
    }

    pub fn counters(&self) -> Stage {
        self.state.lock().counters.clone()
    }
}
