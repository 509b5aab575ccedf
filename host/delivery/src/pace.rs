//! What a sender takes next, and when: after a failure, and within the rate of replay.

use std::ops::Range;

use trapline_config::Replay;
use trapline_model::time::{MILLISECOND, Micros, SECOND};

use crate::output_queue::{Phase, State};

const FIRST_RETRY: Micros = 100 * MILLISECOND;
const LAST_RETRY: Micros = 5 * SECOND;
/// A record that has waited this long is being replayed.
const STALE: Micros = SECOND;
/// With `live-first`, new records that have come to wait this long join the backlog.
const LIVE_LAG: Micros = 5 * SECOND;

#[derive(Default)]
pub struct Pace {
    /// After a failure.
    pub retry_at: Micros,
    pub pause: Micros,
    /// For the limit on the rate of replay, and that limit as it was last seen.
    replay_at: Micros,
    replay_rate: Option<u32>,
    live_was_last: bool,
    /// Until that time, fewer records than that wait for more.
    pub linger: (Micros, u64),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Send {
        numbers: Range<u64>,
        is_replay: bool,
    },
    /// Until then, or until something changes.
    Wait(Option<Micros>),
}

impl Pace {
    pub fn next(&mut self, state: &mut State, time: Micros) -> Action {
        let Some(oldest) = state.queue.oldest() else { return Action::Wait(None) };
        if time < self.retry_at {
            return Action::Wait(Some(self.retry_at));
        }
        let (until, enough) = self.linger;
        if time < until && state.queue.counters().queued < enough && state.phase == Phase::Open {
            return Action::Wait(Some(until));
        }
        // Or else a wait from a lower rate would be served in full.
        if std::mem::replace(&mut self.replay_rate, state.rules.replay_rate) != self.replay_rate {
            self.replay_at = 0;
        }
        let may_replay = time >= self.replay_at;
        if state.rules.replay == Replay::OldestFirst {
            let is_replay = time - oldest >= STALE;
            return if is_replay && !may_replay {
                Action::Wait(Some(self.replay_at))
            } else {
                Action::Send { numbers: 0..u64::MAX, is_replay }
            };
        }
        if state
            .queue
            .oldest_of(&state.queue.backlog_and_live()[1])
            .is_some_and(|since| time - since >= LIVE_LAG)
        {
            state.queue.fall_behind();
        }
        let [backlog, live] = state
            .queue
            .backlog_and_live()
            .map(|numbers| state.queue.oldest_of(&numbers).map(|_| numbers));
        // The two take turns.
        let action = match (backlog.filter(|_| may_replay), live) {
            (Some(numbers), live) if self.live_was_last || live.is_none() => {
                Action::Send { numbers, is_replay: true }
            }
            (_, Some(numbers)) => Action::Send { numbers, is_replay: false },
            _ => return Action::Wait(Some(self.replay_at)),
        };
        self.live_was_last = matches!(action, Action::Send { is_replay: false, .. });
        action
    }

    pub fn replayed(&mut self, began: Micros, records: usize, rate: Option<u32>) {
        self.replay_at =
            began + rate.map_or(0, |rate| records as Micros * SECOND / Micros::from(rate));
    }

    /// Pauses double, and are cut by up to half at random so that hosts do not try in step.
    pub fn failed(&mut self, time: Micros, at_least: Micros) {
        self.pause = (self.pause * 2).clamp(FIRST_RETRY, LAST_RETRY);
        self.retry_at = time + at_least.max(fastrand::i64(self.pause / 2..=self.pause));
        self.live_was_last = false;
    }
}
