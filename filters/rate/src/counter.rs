//! Tells a counter's traffic from its resets and its false readings.
//!
//! Traffic taken for a reset loses one rate. A reset or a false reading taken for traffic gives a
//! spike that never was. So doubt gives no rate.

use serde::{Deserialize, Serialize};

const RANGE: f64 = (1u64 << 32) as f64;

/// An idle counter's wrap needs no other support with so small an increase: few resets come this near the top.
pub const SMALL_WRAP: f64 = RANGE / 64.0;
/// So few counts make no spike, whatever came before them.
const FEW: f64 = 65_536.0;
/// How many times its usual pace a counter may run, where nothing better is known.
pub const BURST: f64 = 4.0;
/// How far two rates may differ, as a ratio, and be those of even traffic.
pub const EVEN: f64 = 1.5;
/// A reading is low, as a false one is, if it is less than an increase by this factor.
const LOW: f64 = 16.0;
/// Sample times are not exact, and ifHighSpeed is rounded.
const SPEED_MARGIN: f64 = 1.1;
/// A pace is a mean of many samples, and so more exact than one.
const PACE_MARGIN: f64 = 1.02;
/// In counts a second: the octets of 10 Gbit/s, and a margin. Faster counters show it by their pace.
const ASSUMED_SPEED: f64 = 1.375e9;

/// A counter's usual rate, as counts and seconds that fade with each sample. A mean of rates would
/// be thrown by two polls close together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pace(f32, f32);

impl Pace {
    pub fn add(&mut self, counts: f64, seconds: f64) {
        const KEPT: f32 = 0.875;
        *self = Self(self.0 * KEPT + counts as f32, self.1 * KEPT + seconds as f32);
    }

    /// Zero when there is no history.
    pub fn per_second(self) -> f64 {
        if self.is_known() { f64::from(self.0) / f64::from(self.1) } else { 0.0 }
    }

    fn is_known(self) -> bool {
        self.1 > 0.0
    }
}

/// Two readings of a counter, and what is known of the time between them.
#[derive(Clone, Copy)]
pub struct Readings {
    pub old: u64,
    pub new: u64,
    /// A Counter64 takes years to wrap on the fastest link, so only 32 bits do.
    pub wraps: bool,
    pub seconds: f64,
    /// A cache may hand over the counts of this long in one step.
    pub cached_seconds: f64,
    /// The user's bound, in counts a second.
    pub max_rate: Option<f64>,
    /// The device's bound, in counts a second. It may be wrong.
    pub speed: Option<f64>,
}

impl Readings {
    /// Whether it can have gone round so often that there is no telling how often.
    #[inline]
    pub fn is_too_far_apart(self, pace: Pace) -> bool {
        self.wraps && pace.per_second() * self.seconds > RANGE
    }

    /// The increase if both readings are true, unless there can be none such.
    #[inline]
    pub fn implied(self) -> Option<f64> {
        let increase = match self.new.checked_sub(self.old) {
            Some(increase) => increase as f64,
            None if self.wraps => (self.new as u32).wrapping_sub(self.old.try_into().ok()?).into(),
            None => return None,
        };
        self.max_rate.is_none_or(|rate| increase <= rate * self.cached_seconds).then_some(increase)
    }

    #[inline]
    pub fn is_plausible(self, increase: f64, pace: Pace) -> bool {
        if self.is_past_speed(increase) && !self.outruns_speed(increase, pace) {
            return false;
        }
        if self.new < self.old {
            return self.is_wrap(increase, pace);
        }
        let is_bounded = self.speed.is_some() || self.max_rate.is_some();
        let is_ordinary = (is_bounded || increase <= ASSUMED_SPEED * self.cached_seconds)
            // The old reading may be a false one that came first, or that passed for a wrap.
            && increase <= self.old as f64 * LOW
            && !(self.wraps && increase > RANGE / 2.0);
        is_ordinary || self.keeps_pace(increase, pace)
    }

    pub fn keeps_pace(self, increase: f64, pace: Pace) -> bool {
        increase <= FEW.max(self.usual(pace) * BURST)
    }

    #[inline]
    pub fn is_past_speed(self, increase: f64) -> bool {
        self.speed.is_some_and(|speed| increase > speed * SPEED_MARGIN * self.cached_seconds)
    }

    /// A true wrap seldom ends just past zero, where a reset or a false reading always does.
    pub fn ends_low(self, increase: f64) -> bool {
        (self.new as f64) * LOW < increase
    }

    fn usual(self, pace: Pace) -> f64 {
        pace.per_second() * self.cached_seconds
    }

    /// Loopbacks, tunnels and aggregates state a speed that they are then seen to exceed.
    fn outruns_speed(self, increase: f64, pace: Pace) -> bool {
        self.speed.is_some_and(|speed| pace.per_second() > speed * PACE_MARGIN)
            && increase <= self.usual(pace) * BURST
    }

    #[cold]
    fn is_wrap(self, increase: f64, pace: Pace) -> bool {
        if self.ends_low(increase) {
            return increase <= if pace.is_known() { self.usual(pace) * EVEN } else { FEW };
        }
        if pace.per_second() > 0.0 {
            return self.keeps_pace(increase, pace);
        }
        // A faster link would let most resets through.
        let is_bounded = self.is_past_speed(RANGE / 2.0) || self.max_rate.is_some();
        increase <= SMALL_WRAP || (is_bounded && !pace.is_known())
    }
}
