//! What is kept of a counter from a reading that was not believed, until later ones explain it.
//!
//! A drop is a reset if the counter goes on from there, and a false reading if it comes back. A jump
//! is traffic if more like it follow.

use serde::{Deserialize, Serialize};

use crate::counter::{BURST, EVEN, Pace, Readings, SMALL_WRAP};

/// A counter that has moved so often since a drop was reset.
const MOVES_TO_FORGET: u8 = 100;
/// So many moves after a drop must keep the pace from before it, since they may be false too.
const MOVES_IN_DOUBT: u8 = 2;
/// For so many polls, a busy counter that stays where it dropped to is not taken for idle.
const POLLS_STUCK: u8 = 3;
/// So many like increases in a row are traffic, whatever speaks against them.
const STEADY: u8 = 3;
/// In counts a second: the octets of 1.6 Tbit/s, the fastest Ethernet.
const FASTEST_LINK: f64 = 2e11;

// The names are short because a snapshot repeats them for every series.
#[derive(Default, Serialize, Deserialize)]
pub struct Doubt {
    /// The highest and the latest reading that it dropped from; zero once it is back there.
    #[serde(rename = "f")]
    dropped_from: [u64; 2],
    /// Since the latest drop.
    #[serde(rename = "m")]
    moves: u8,
    #[serde(rename = "s")]
    polls_stuck: u8,
    /// How many like increases in a row were not believed.
    #[serde(rename = "r")]
    run: u8,
    /// The highest rate among them.
    #[serde(rename = "h")]
    highest: f32,
}

/// What was counted between the readings, if that can be believed.
#[inline]
pub fn increase(
    readings: Readings,
    pace: &mut Pace,
    doubt: &mut Option<Box<Doubt>>,
) -> Option<f64> {
    if readings.is_too_far_apart(*pace) {
        *pace = Pace::default();
        return None;
    }
    let increase = match readings.implied() {
        Some(increase) if doubt.is_none() && readings.is_plausible(increase, *pace) => increase,
        _ => Doubt::weigh(doubt, readings, pace)?,
    };
    pace.add(increase, readings.seconds);
    Some(increase)
}

impl Doubt {
    /// Gives the increase if it is believed. `slot` is left empty once nothing is in doubt.
    #[cold]
    fn weigh(slot: &mut Option<Box<Self>>, readings: Readings, pace: &mut Pace) -> Option<f64> {
        let doubt = slot.get_or_insert_default();
        let increase = match readings.new == readings.old {
            true => doubt.stood_still(*pace),
            false => doubt.moved(readings, pace),
        };
        if doubt.run == 0 && !doubt.has_dropped() {
            *slot = None;
        }
        increase
    }

    fn has_dropped(&self) -> bool {
        self.dropped_from != [0; 2] && self.moves < MOVES_TO_FORGET
    }

    fn stood_still(&mut self, pace: Pace) -> Option<f64> {
        (self.run, self.polls_stuck) = (0, self.polls_stuck.saturating_add(1));
        let is_stuck = self.has_dropped() && self.moves == 0 && self.polls_stuck <= POLLS_STUCK;
        (!is_stuck || pace.per_second() == 0.0).then_some(0.0)
    }

    fn moved(&mut self, readings: Readings, pace: &mut Pace) -> Option<f64> {
        let Readings { old, new, wraps, .. } = readings;
        let just_dropped = self.has_dropped() && self.moves < MOVES_IN_DOUBT;
        let regained =
            self.dropped_from.into_iter().filter(|&from| old < from && from <= new).max();
        self.dropped_from = self.dropped_from.map(|from| if from <= new { 0 } else { from });
        self.moves = self.moves.saturating_add(1);

        let implied = readings.implied();
        let believed = implied.filter(|&increase| {
            regained.is_none()
                && readings.is_plausible(increase, *pace)
                && (!just_dropped || readings.keeps_pace(increase, *pace))
        });
        if believed.is_some() {
            self.run = 0;
            return believed;
        }

        // Traffic that takes 32 bits half way round also drops and comes back, but further on.
        let is_back = regained.is_some_and(|from| !wraps || (new - from) as f64 <= SMALL_WRAP);
        match implied.filter(|&increase| !(is_back || (new < old && readings.ends_low(increase)))) {
            Some(increase) => {
                let rate = increase / readings.seconds;
                self.extend_run(rate, new < old || regained.is_some());
                // With no drop and no stated speed against it, a second like increase is enough.
                let is_unopposed = new > old && !just_dropped && !readings.is_past_speed(increase);
                let is_repeat =
                    self.run > 1 && rate <= FASTEST_LINK && rate * BURST >= f64::from(self.highest);
                if self.run >= STEADY || (is_repeat && is_unopposed && regained.is_none()) {
                    (self.run, *pace) = (0, Pace::default());
                    return Some(increase);
                }
            }
            None => self.run = 0,
        }
        if new < old {
            self.dropped_from = [self.dropped_from[0].max(old), old];
            (self.moves, self.polls_stuck) = (0, 0);
        }
        None
    }

    /// Or begins a new one, if the rate is unlike those of the run.
    fn extend_run(&mut self, rate: f64, must_be_even: bool) {
        let highest = f64::from(self.highest);
        let like =
            if must_be_even { highest / EVEN..=highest * EVEN } else { 0.0..=highest * BURST };
        (self.run, self.highest) = match self.run > 0 && like.contains(&rate) {
            true => (self.run.saturating_add(1), self.highest.max(rate as f32)),
            false => (1, rate as f32),
        };
    }
}
