//! The hours of the week in which a schedule runs.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Datelike, Timelike};
use chrono_tz::Tz;
use serde_json::json;

use crate::declare::*;
use crate::problems::Quoted;
use crate::syntax::Node;
use crate::weekdays::Weekdays;

/// Seconds since midnight on the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct TimeOfDay(u32);

impl TimeOfDay {
    const START: Self = Self(0);
    const END: Self = Self(86_400);
}

impl FromStr for TimeOfDay {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            let digits = part.len() <= 2 && part.bytes().all(|byte| byte.is_ascii_digit());
            part.parse::<u32>().ok().filter(|number| digits && *number < 60)
        };
        let seconds = match text.trim().split(':').map(number).collect::<Vec<_>>()[..] {
            [Some(hour), Some(minute)] => Some(hour * 3600 + minute * 60),
            [Some(hour), Some(minute), Some(second)] => Some(hour * 3600 + minute * 60 + second),
            _ => None,
        };
        seconds.map(Self).filter(|time| *time <= Self::END).ok_or_else(|| {
            format!("{} is not a time from \"00:00\" to \"24:00\" (HH:MM[:SS])", Quoted(text))
        })
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60)?;
        match self.0 % 60 {
            0 => Ok(()),
            second => write!(f, ":{second:02}"),
        }
    }
}

const TIME_OF_DAY: Plain<TimeOfDay> = Plain {
    read: |field| field.parsed(str::parse),
    write: |time| displayed(time),
    schema: |definitions| {
        let pattern = "^(([01]?[0-9]|2[0-3])(:[0-5]?[0-9]){1,2}|24(:00){1,2})$";
        let about = "HH:MM or HH:MM:SS on the wall clock, up to 24:00.";
        definitions.define("TimeOfDay", about, json!({"type": "string", "pattern": pattern}))
    },
};

const MAX_DAY_ITEMS: usize = 64;

const DAYS: Plain<Weekdays> = Plain {
    read: |field| {
        let parts = field.list(1..=MAX_DAY_ITEMS, |part| TEXT.read(part))?;
        let text = parts.into_iter().collect::<Option<Vec<_>>>()?.join(",");
        Weekdays::parse(&text).map_or_else(|error| field.refuse(error), Some)
    },
    write: |days| Node::Text(days.ranges().into()),
    schema: |definitions| {
        let part = Plain { schema: |_| string(MAX_TEXT_BYTES, json!({})), ..TEXT };
        let parts = list(part, 1..=MAX_DAY_ITEMS).schema(definitions);
        extended(parts, json!({"examples": ["mon-fri", ["sat", "sun"]]}))
    },
};

table! {
    /// Days of the week, and a span of wall-clock time that starts on each of them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Window {
        /// Names and ranges of weekdays.
        days: Weekdays = key("days", DAYS).default(Weekdays::ALL),
        /// The first moment inside the window.
        from: TimeOfDay = key("from", TIME_OF_DAY).default(TimeOfDay::START),
        /// The first moment outside it, which may be on the next day.
        to: TimeOfDay = key("to", TIME_OF_DAY).default(TimeOfDay::END),
    }
    finish: Window::check_times;
}

impl Window {
    /// The seconds after this one at which it may open, as zones differ by whole minutes.
    pub(crate) fn chances_to_open(self, after: i64) -> impl Iterator<Item = i64> {
        let minutes = (after.div_euclid(60)..).map(|minute| minute * 60);
        let seconds = minutes.flat_map(move |start| [start, start + i64::from(self.from.0 % 60)]);
        seconds.filter(move |&second| second > after)
    }

    fn fault(self) -> Option<&'static str> {
        if self.from == TimeOfDay::END {
            Some("a window cannot start at 24:00; write 00:00")
        } else if self.from == self.to {
            Some("`from` and `to` are the same; for whole days, leave both out")
        } else {
            None
        }
    }

    fn check_times(self, keys: &Keys) -> Self {
        if let Some(fault) = self.fault().filter(|_| !keys.is_faulty("from")) {
            keys.refuse_table(fault);
        }
        self
    }

    /// How long it stays open at the most, in seconds. None if it never closes.
    pub(crate) fn longest_opening(self) -> Option<u64> {
        let day = u64::from(TimeOfDay::END.0);
        if (self.from, self.to) != (TimeOfDay::START, TimeOfDay::END) {
            return Some((day + u64::from(self.to.0) - u64::from(self.from.0)) % day);
        }
        let days = std::iter::successors(Some(chrono::Weekday::Mon), |day| Some(day.succ()));
        let open = Vec::from_iter(days.take(14).map(|day| self.days.contains(day)));
        let longest = open.split(|is_open| !is_open).map(<[bool]>::len).max();
        longest.filter(|&days| days < 7).map(|days| days as u64 * day)
    }

    /// A window that passes midnight belongs to the day on which it starts.
    pub fn contains(&self, unix_seconds: i64, tz: Tz) -> bool {
        let Some(instant) = DateTime::from_timestamp(unix_seconds, 0) else { return false };
        let local = instant.with_timezone(&tz);
        let (day, time) = (local.weekday(), TimeOfDay(local.num_seconds_from_midnight()));
        if self.from < self.to {
            self.days.contains(day) && (self.from..self.to).contains(&time)
        } else {
            (self.days.contains(day) && time >= self.from)
                || (self.days.contains(day.pred()) && time < self.to)
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono_tz::Europe::Berlin;

    use super::*;

    fn window(days: Option<&str>, from: Option<&str>, to: Option<&str>) -> Result<Window, String> {
        let whole = Window::absent();
        let window = Window {
            days: days.map_or(Ok(whole.days), Weekdays::parse)?,
            from: from.map_or(Ok(whole.from), str::parse)?,
            to: to.map_or(Ok(whole.to), str::parse)?,
        };
        window.fault().map_or(Ok(window), |fault| Err(fault.into()))
    }

    fn open(window: &Window, time: &str) -> bool {
        window.contains(DateTime::parse_from_rfc3339(time).unwrap().timestamp(), Berlin)
    }

    #[test]
    fn from_is_in_and_to_is_out() {
        let office = window(Some("mon-fri"), Some("9:00"), Some("18:00")).unwrap();
        assert!(!open(&office, "2026-01-09T08:59:59+01:00"));
        assert!(open(&office, "2026-01-09T09:00:00+01:00"));
        assert!(open(&office, "2026-01-09T17:59:59+01:00"));
        assert!(!open(&office, "2026-01-09T18:00:00+01:00"));
        assert!(!open(&office, "2026-01-10T12:00:00+01:00"));
    }

    #[test]
    fn the_wall_clock_rules_across_daylight_saving() {
        let office = window(None, Some("09:00"), Some("18:00")).unwrap();
        assert!(!open(&office, "2026-03-28T07:30:00Z"));
        assert!(open(&office, "2026-03-29T07:30:00Z"));
        let repeated = window(None, Some("02:00"), Some("03:00")).unwrap();
        assert!(open(&repeated, "2026-10-25T02:30:00+02:00"));
        assert!(open(&repeated, "2026-10-25T02:30:00+01:00"));
    }

    #[test]
    fn a_night_belongs_to_the_day_it_starts() {
        let night = window(Some("fri"), Some("22:00"), Some("06:00")).unwrap();
        assert!(!open(&night, "2026-01-09T05:00:00+01:00"));
        assert!(open(&night, "2026-01-09T23:00:00+01:00"));
        assert!(open(&night, "2026-01-10T05:59:59+01:00"));
        assert!(!open(&night, "2026-01-10T23:00:00+01:00"));
    }

    #[test]
    fn an_evening_may_end_at_either_midnight() {
        for to in [None, Some("24:00"), Some("00:00")] {
            let evening = window(Some("fri"), Some("18:00"), to).unwrap();
            assert!(open(&evening, "2026-01-09T23:59:59+01:00"));
            assert!(!open(&evening, "2026-01-10T00:00:00+01:00"));
        }
    }

    #[test]
    fn bad_times_are_refused() {
        for from in ["9", "24:00", "24:01", "09:60", "9am", "+9:00", "09:00:00:00", "18:00"] {
            assert!(window(None, Some(from), Some("18:00")).is_err(), "{from}");
        }
    }
}
