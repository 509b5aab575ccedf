//! Sets of weekdays, as windows and cron expressions spell them.

use chrono::Weekday;

use super::problems::Quoted;

const NAMES: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/// One bit a day; the lowest is Sunday.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Weekdays(u8);

impl Weekdays {
    pub const ALL: Self = Self(0x7f);

    /// Reads days and ranges between commas. Numbers are those of Unix: 0 and 7 are Sunday.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut bits = 0;
        for part in text.split(',') {
            let (range, step) = match part.split_once('/') {
                Some((range, step)) => match step.trim().parse::<usize>() {
                    Ok(step @ 1..=7) => (range, Some(step)),
                    _ => return Err(format!("the step in {} must be from 1 to 7", Quoted(part))),
                },
                None => (part, None),
            };
            let (first, last) = match range.split_once(['-', '\u{2013}']) {
                Some((first, last)) => (day(first)?, day(last)?),
                None if matches!(range.trim(), "*" | "?") => (0, 6),
                None if step.is_some() => (day(range)?, 7),
                None => (day(range)?, day(range)?),
            };
            let last = if last < first { last + 7 } else { last };
            for day in (first..=last).step_by(step.unwrap_or(1)) {
                bits |= 1 << (day % 7);
            }
        }
        Ok(Self(bits))
    }

    pub fn contains(self, day: Weekday) -> bool {
        self.0 & (1 << day.num_days_from_sunday()) != 0
    }

    /// Every day by its short name, such as `sun,sat`.
    pub fn list(self) -> String {
        let days = (0..7).filter(|day| self.has(*day));
        days.map(short_name).collect::<Vec<_>>().join(",")
    }

    /// From Monday on, with three or more days in a row as a range, such as `mon-wed,fri`.
    pub fn ranges(self) -> String {
        let days: Vec<usize> = (1..=7).filter(|day| self.has(*day)).collect();
        let runs = days.chunk_by(|day, next| day + 1 == *next).map(|run| match run {
            [first, _, .., last] => format!("{}-{}", short_name(*first), short_name(*last)),
            _ => run.iter().map(|day| short_name(*day)).collect::<Vec<_>>().join(","),
        });
        runs.collect::<Vec<_>>().join(",")
    }

    fn has(self, day: usize) -> bool {
        self.0 & (1 << (day % 7)) != 0
    }
}

fn short_name(day: usize) -> &'static str {
    &NAMES[day % 7][..3]
}

fn day(text: &str) -> Result<usize, String> {
    let word = text.trim().to_lowercase();
    let number = word.parse().ok().filter(|number| *number <= 7);
    number
        .or_else(|| NAMES.iter().position(|name| word.len() >= 2 && name.starts_with(&word)))
        .ok_or_else(|| format!("{} is not a day of the week, such as \"mon\"", Quoted(text.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_days() {
        for (text, days) in [
            ("mon-fri", "mon-fri"),
            ("Monday - FRIDAY", "mon-fri"),
            ("1-5", "mon-fri"),
            ("sat, sun", "sat,sun"),
            ("SAT-SUN", "sat,sun"),
            ("6-7", "sat,sun"),
            ("fri-mon", "mon,fri-sun"),
            ("0", "sun"),
            ("7", "sun"),
            ("0-7", "mon-sun"),
            ("*/2", "tue,thu,sat,sun"),
            ("tues,thurs", "tue,thu"),
        ] {
            assert_eq!(Weekdays::parse(text).unwrap().ranges(), days, "{text}");
        }
    }

    #[test]
    fn what_is_no_day_is_refused() {
        for text in ["", "8", "t", "mon-", "funday", "mon,,tue", "*/0", "mon-fri-sat"] {
            assert!(Weekdays::parse(text).is_err(), "{text}");
        }
    }
}
