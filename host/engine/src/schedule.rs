//! When each agent hears a schedule's event.
//!
//! Agents stand in a ring, at places that come from their names, and a cursor goes round it once a
//! *round*. So a firing changes no data structure, and a late cursor cannot pile firings up.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_config::{Cadence, Cron, Schedule};
use trapline_model::time::{MILLISECOND, Micros, Now, SECOND, micros};

/// The places in the ring of a cron schedule, whose rounds differ in length.
const CRON_PLACES: i64 = 1 << 20;
/// Of the 100 ms within which a poll should begin, a busy shard keeps most for its backlog.
const BUSY_SLACK: Micros = 25 * MILLISECOND;
const QUIET_SLACK: Micros = 75 * MILLISECOND;
/// So many polls fill a system call, and gain little from waiting for more.
const ENOUGH_POLLS: i64 = 64;

/// How long polls that are due may wait for others.
pub fn slack<'a>(tickers: impl Iterator<Item = &'a Ticker>) -> Micros {
    let (mut polls_a_second, mut most) = (0, QUIET_SLACK);
    for Ticker { spec, members, round, .. } in tickers {
        polls_a_second += members.len() as i64 * SECOND / round.span.max(1);
        if let Cadence::Every(_) = spec.cadence {
            most = most.min(round.span / 5);
        }
    }
    (ENOUGH_POLLS * SECOND / polls_a_second.max(1)).max(BUSY_SLACK).min(most)
}

pub struct Ticker {
    spec: Arc<Schedule>,
    places: i64,
    members: BTreeSet<(i64, u32)>,
    round: Round,
    /// In seconds of the wall clock.
    last_cron: Option<i64>,
    next_cron: Option<i64>,
    clock_offset: Micros,
    /// A second of the wall clock, and whether the window is open in it.
    window: (i64, bool),
}

#[derive(Clone, Copy)]
struct Round {
    start: Micros,
    span: Micros,
    /// The first place that has not had its turn.
    cursor: i64,
}

impl Ticker {
    pub fn new(spec: Arc<Schedule>, now: Now) -> Self {
        let (places, round, next_cron) = match &spec.cadence {
            // A place is a millisecond, so an agent's turns in intervals of 5 s and 10 s coincide.
            Cadence::Every(interval) => {
                let places = (micros(*interval) / MILLISECOND).max(1);
                let (span, elapsed) =
                    (places * MILLISECOND, now.steady.rem_euclid(places * MILLISECOND));
                (
                    places,
                    Round { start: now.steady - elapsed, span, cursor: elapsed / MILLISECOND + 1 },
                    None,
                )
            }
            Cadence::Cron(cron) => {
                let over = Round { start: now.steady, span: 1, cursor: CRON_PLACES };
                (CRON_PLACES, over, cron.next_after(now.wall().div_euclid(SECOND), spec.timezone))
            }
        };
        let members = BTreeSet::new();
        Self {
            spec,
            places,
            members,
            round,
            last_cron: None,
            next_cron,
            clock_offset: now.offset,
            window: (i64::MIN, true),
        }
    }

    pub fn spec(&self) -> &Arc<Schedule> {
        &self.spec
    }

    pub fn join(&mut self, hash: u64, agent: u32) {
        self.members.insert(((hash % self.places as u64) as i64, agent));
    }

    pub fn leave(&mut self, hash: u64, agent: u32) {
        self.members.remove(&((hash % self.places as u64) as i64, agent));
    }

    /// Whether the agent with this hash has had a turn in the last `span`.
    pub fn had_turn_within(&self, span: Micros, hash: u64, now: Now) -> bool {
        let Schedule { cadence, window, timezone, .. } = &*self.spec;
        let second = match cadence {
            Cadence::Every(_) => {
                let ago = (now.steady - self.time_of((hash % self.places as u64) as i64))
                    .rem_euclid(self.round.span);
                (ago <= span).then_some((now.wall() - ago).div_euclid(SECOND))
            }
            Cadence::Cron(cron) => cron
                .next_after((now.wall() - span - self.round.span).div_euclid(SECOND), *timezone)
                .filter(|&second| second * SECOND <= now.wall()),
        };
        second.is_some_and(|second| {
            window.as_ref().is_none_or(|window| window.contains(second, *timezone))
        })
    }

    fn time_of(&self, place: i64) -> Micros {
        self.round.start
            + (i128::from(place) * i128::from(self.round.span) / i128::from(self.places)) as Micros
    }

    /// Calls `fire` with each agent whose time has come, and that time. Gives the number of turns
    /// that were left out because whole rounds had gone by.
    pub fn advance(&mut self, now: Now, mut fire: impl FnMut(u32, Micros)) -> u64 {
        let mut missed = 0;
        match &self.spec.clone().cadence {
            Cadence::Every(_) => {
                let behind = (now.steady - self.time_of(self.round.cursor)) / self.round.span;
                if behind > 0 {
                    self.round.start += behind * self.round.span;
                    missed =
                        if self.window.1 { behind as u64 * self.members.len() as u64 } else { 0 };
                }
                self.sweep(now, &mut fire);
                if now.steady >= self.round.start + self.round.span {
                    self.round = Round {
                        start: self.round.start + self.round.span,
                        cursor: 0,
                        ..self.round
                    };
                    self.sweep(now, &mut fire);
                }
            }
            Cadence::Cron(cron) => {
                self.sweep(now, &mut fire);
                self.follow_cron(cron, now);
                self.sweep(now, &mut fire);
            }
        }
        missed
    }

    fn follow_cron(&mut self, cron: &Cron, now: Now) {
        let second = now.wall().div_euclid(SECOND);
        let upcoming = || cron.next_after(second, self.spec.timezone);
        // A clock that is set back does not repeat the last firing, but must not stop the schedule.
        if now.offset < std::mem::replace(&mut self.clock_offset, now.offset)
            && upcoming() != self.last_cron
        {
            self.next_cron = upcoming();
        }
        let Some(due) = self.next_cron.filter(|&due| due <= second) else { return };
        (self.last_cron, self.next_cron) = (Some(due), upcoming());
        let start = (due * SECOND - now.offset).max(now.steady - SECOND);
        let gap = self.next_cron.map_or(Micros::MAX, |next| next * SECOND - now.offset - start);
        let span = (self.members.len() as Micros * MILLISECOND).max(SECOND).min(gap);
        self.round = Round { start, span, cursor: 0 };
    }

    fn sweep(&mut self, now: Now, fire: &mut impl FnMut(u32, Micros)) {
        let elapsed = i128::from(now.steady - self.round.start);
        let end = (elapsed * i128::from(self.places) / i128::from(self.round.span) + 1)
            .min(self.places.into()) as i64;
        if end <= self.round.cursor {
            return;
        }
        for &(place, agent) in self.members.range((self.round.cursor, 0)..(end, 0)) {
            let due = self.time_of(place);
            if let Some(window) = &self.spec.window {
                // A cron firing is in the window, or not, as a whole.
                let second = self.last_cron.unwrap_or((due + now.offset).div_euclid(SECOND));
                if second != self.window.0 {
                    self.window = (second, window.contains(second, self.spec.timezone));
                }
            }
            if self.window.1 {
                fire(agent, due);
            }
        }
        self.round.cursor = end;
    }

    /// The steady time at which [`advance`](Self::advance) next has something to do.
    pub fn deadline(&self) -> Option<Micros> {
        let &(first, _) = self.members.first()?;
        let in_round = self
            .members
            .range((self.round.cursor, 0)..)
            .next()
            .map(|&(place, _)| self.time_of(place) + 1);
        let next = in_round.or_else(|| match self.spec.cadence {
            Cadence::Every(_) => Some(self.time_of(first) + self.round.span),
            Cadence::Cron(_) => Some(self.next_cron? * SECOND - self.clock_offset),
        })?;
        Some(next)
    }
}
