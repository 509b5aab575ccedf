//! When a schedule will next fire, for people to check.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use trapline_model::time::{Micros, SECOND, micros};
use trapline_model::units::format_duration;

use crate::entries::{Cadence, Schedule};

/// A window and a cadence may never meet. This many steps look about a year ahead.
const MOST_STEPS: usize = 1 << 20;

impl Schedule {
    /// Why its `every` would leave some agents out, if it would. Their turns are spread over it.
    pub fn starves_agents(&self) -> Option<String> {
        let Cadence::Every(interval) = self.cadence else { return None };
        let opening = Duration::from_secs(self.window?.longest_opening()?);
        (interval > opening).then(|| {
            format!(
                "is longer than the {} for which the window is open, so the turns of some agents \
                would fall outside it; shorten it, or use `cron` for one poll in each window",
                format_duration(opening)
            )
        })
    }

    /// The next firings, in RFC 3339 with the offset of its zone. For an interval they are those of
    /// an agent whose place in it is the first.
    pub fn firings(&self, mut after: Micros, count: usize) -> Vec<String> {
        let (mut found, mut steps) = (Vec::new(), 0..MOST_STEPS);
        while found.len() < count
            && let Some(time) = self.next_after(after)
        {
            let (second, zone) = (time.div_euclid(SECOND), self.timezone);
            match self.window.filter(|window| !window.contains(second, zone)) {
                None => {
                    let local =
                        DateTime::from_timestamp_micros(time).map(|utc| utc.with_timezone(&zone));
                    let Some(local) = local else { break };
                    found.push(local.to_rfc3339_opts(SecondsFormat::AutoSi, false));
                    after = time;
                }
                Some(window) => {
                    let chances = window.chances_to_open(second).zip(&mut steps);
                    let mut open = chances.filter(|&(second, _)| window.contains(second, zone));
                    let Some((second, _)) = open.next() else { break };
                    after = second * SECOND - 1;
                }
            }
        }
        found
    }

    fn next_after(&self, time: Micros) -> Option<Micros> {
        match &self.cadence {
            Cadence::Every(interval) => {
                let interval = micros(*interval).max(1);
                Some((time.div_euclid(interval) + 1) * interval)
            }
            Cadence::Cron(cron) => cron
                .next_after(time.div_euclid(SECOND), self.timezone)
                .map(|second| second * SECOND),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Entry, Kind};

    /// From Friday, 27 March 2026, at 17:00 UTC. Berlin's clocks go forward that Sunday.
    fn firings(keys: &str) -> Vec<String> {
        let Ok(Entry::Schedule(schedule)) =
            Entry::from_revealed(Kind::Schedules, "s", keys.as_bytes())
        else {
            panic!("{keys}")
        };
        schedule.firings(1_774_630_800 * SECOND, 2)
    }

    #[test]
    fn an_interval_must_fit_the_longest_opening_of_its_window() {
        for (window, fits, too_long) in [
            ("from = '02:00', to = '04:00'", "2h", "121m"),
            ("from = '23:00', to = '00:30'", "90m", "2h"),
            ("from = '22:00'", "2h", "3h"),
            ("days = 'sat-mon,wed'", "3d", "73h"),
        ] {
            let starves = |every| {
                let keys = format!("every = '{every}'\nwindow = {{ {window} }}");
                let entry = Entry::from_revealed(Kind::Schedules, "s", keys.as_bytes());
                matches!(entry, Ok(Entry::Schedule(it)) if it.starves_agents().is_some())
            };
            assert_eq!([fits, too_long].map(starves), [false, true], "{window}");
        }
    }

    #[test]
    fn firings_keep_to_the_window_and_the_zone() {
        let office = "timezone = 'Europe/Berlin'\nwindow = { days = 'mon-fri', from = '09:00:20', to = '18:00' }";
        assert_eq!(
            firings(&format!("every = '250ms'\n{office}")),
            ["2026-03-30T09:00:20+02:00", "2026-03-30T09:00:20.250+02:00"]
        );
        assert_eq!(
            firings(&format!("cron = '*/15 * * * *'\n{office}")),
            ["2026-03-30T09:15:00+02:00", "2026-03-30T09:30:00+02:00"]
        );
        assert_eq!(
            firings("every = '1h'"),
            ["2026-03-27T18:00:00+00:00", "2026-03-27T19:00:00+00:00"]
        );
        assert_eq!(firings(&format!("cron = '0 3 * * *'\n{office}")), [""; 0]);
    }
}
