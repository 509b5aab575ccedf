//! Where other threads leave things for the alarm service, without waiting for it.

use std::fmt;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use trapline_alarm::{Observation, Observer};
use trapline_model::ledger::Stage;

/// Past it, traps are dropped. Polls do not count, since nothing may make up for a trap.
const TRAP_BYTES: usize = 64 << 20;
/// Past it, polls are dropped, and the next makes up for them. 100,000 switches send some 40 MB a
/// second, and a sync of the journal takes seconds on a disk that an output keeps busy.
const POLL_BYTES: usize = 512 << 20;
/// What comes within this time shares a sync.
const GATHERING: Duration = Duration::from_millis(10);

pub(super) struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    observations: Vec<Observation>,
    trap_bytes: usize,
    poll_bytes: usize,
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
        let (count, size, mut state) = (observation.count(), observation.size(), self.state.lock());
        let State { trap_bytes, poll_bytes, counters, .. } = &mut *state;
        counters.came_in += count;
        let room = match observation {
            Observation::Traps(_) => Some((trap_bytes, TRAP_BYTES)),
            Observation::Poll(_) | Observation::Health { is_down: true, .. } => {
                Some((poll_bytes, POLL_BYTES))
            }
            // The others come once, and a few for each agent at most.
            _ => None,
        };
        match room {
            Some((bytes, most)) if *bytes > most => {
                return counters.dropped.add("queue-full", count);
            }
            Some((bytes, _)) => *bytes += size,
            None => {}
        }
        counters.queued += count;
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
        (state.trap_bytes, state.poll_bytes) = (0, 0);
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

#[cfg(test)]
mod tests {
    use trapline_alarm::{PollReport, Source, TrapMark, TrapReport};
    use trapline_config::Document;
    use trapline_model::Batch;
    use trapline_model::batch::Row;

    use super::*;

    #[test]
    fn polls_wait_out_a_stall_of_ten_seconds_and_never_take_the_room_of_traps() {
        let document = b"agents.sw1 = { address = '192.0.2.1', credential = 'lab' }";
        let config = Document::read(document).unwrap().into_entries().agents["sw1"].clone();
        // Room that is never written takes no memory.
        let second_of_polls = || {
            let mut rows = Batch::default();
            rows.push(Row::default());
            rows.heap.bytes.reserve_exact(40_000_000);
            Observation::Poll(Box::new(PollReport {
                agent: "sw1".into(),
                config: config.clone(),
                source: Source::ANY,
                began: 0,
                is_complete: true,
                has_transforms: false,
                monitor: "ports".into(),
                rows: rows.into(),
            }))
        };
        let inbox = Inbox::new();
        (0..10).for_each(|_| inbox.observe(second_of_polls()));
        assert_eq!(inbox.counters().dropped.total(), 0);
        (0..10).for_each(|_| inbox.observe(second_of_polls()));
        assert!(inbox.counters().dropped.get("queue-full") > 0);

        let (alarm, agent, key) = ("link".into(), "sw1".into(), "".into());
        let marks = vec![TrapMark { row: 0, alarm, agent, config, key, raises: true, time: 0 }];
        inbox.observe(Observation::Traps(TrapReport { marks, ..TrapReport::default() }.into()));
        assert!(matches!(inbox.take_observations().last(), Some(Observation::Traps(_))));
    }
}
