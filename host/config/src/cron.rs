//! Cron expressions with their Unix meaning.
//!
//! The cron crate numbers weekdays from one, wants seconds, joins the two day fields with AND, and
//! runs backwards in the repeated autumn hour. So it sees only wall-clock times, passed as UTC.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{GapInfo, Tz};
use cron::TimeUnitSpec;

use super::problems::Quoted;
use super::weekdays::Weekdays;

const DAY: i64 = 86_400;
/// The end of the year 2100, where the cron crate's calendar ends.
const LAST_SECOND: i64 = 4_133_980_799;

/// Five fields (minute, hour, day, month, weekday), six with seconds first, or `@daily` and kin.
#[derive(Clone, Debug)]
pub struct Cron {
    text: Box<str>,
    /// Two when both day fields are restricted, since either may match.
    alternatives: Arc<[cron::Schedule]>,
    /// Whether it names times of day, as opposed to a rhythm.
    fixed_time: bool,
}

impl Cron {
    /// The first firing later than `unix_seconds`.
    ///
    /// A fixed time that daylight saving skips fires right after the gap, and one that it repeats
    /// fires once. An expression with `*` for its hour or minute keeps its rhythm through both.
    pub fn next_after(&self, unix_seconds: i64, tz: Tz) -> Option<i64> {
        let after = (unix_seconds <= LAST_SECOND).then_some(unix_seconds.max(-1))?;
        if self.fixed_time { self.next_fixed(after, tz) } else { self.next_in_rhythm(after, tz) }
    }

    fn next_fixed(&self, after: i64, tz: Tz) -> Option<i64> {
        let mut wall = after + offset(after, tz)?;
        loop {
            wall = self.next_on_wall_clock(wall)?;
            let local = DateTime::from_timestamp(wall, 0)?.naive_utc();
            let first = tz.from_local_datetime(&local).earliest();
            let instant = first.or_else(|| GapInfo::new(&local, &tz)?.end)?.timestamp();
            if instant > after {
                return Some(instant);
            }
        }
    }

    fn next_in_rhythm(&self, mut after: i64, tz: Tz) -> Option<i64> {
        loop {
            let offset = offset(after + 1, tz)?;
            let candidate = self.next_on_wall_clock(after + offset)? - offset;
            match offset_change(after + 1, candidate, tz) {
                Some(change) => after = change - 1,
                None => return Some(candidate),
            }
        }
    }

    fn next_on_wall_clock(&self, wall: i64) -> Option<i64> {
        let wall = DateTime::from_timestamp(wall.max(0), 0)?;
        let firings = self.alternatives.iter().filter_map(|one| one.after(&wall).next());
        firings.map(|time| time.timestamp()).min()
    }
}

fn offset(unix_seconds: i64, tz: Tz) -> Option<i64> {
    let utc = DateTime::from_timestamp(unix_seconds, 0)?.naive_utc();
    Some(tz.offset_from_utc_datetime(&utc).fix().local_minus_utc().into())
}

/// The first second in `from..=to` whose offset is not that of `from`.
fn offset_change(from: i64, to: i64, tz: Tz) -> Option<i64> {
    let before = offset(from, tz);
    let mut days = (from..to).step_by(DAY as usize).map(|start| (start, to.min(start + DAY)));
    let (mut same, mut changed) = days.find(|(_, end)| offset(*end, tz) != before)?;
    while changed - same > 1 {
        let middle = same.midpoint(changed);
        if offset(middle, tz) == before { same = middle } else { changed = middle }
    }
    Some(changed)
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let fields: Vec<&str> = expand_shorthand(&text)?.split(' ').collect();
        let [second, minute, hour, day, month, weekday] = match fields[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            _ => fields[..].try_into().map_err(|_| {
                "needs five fields (minute, hour, day, month, weekday), or six with seconds first"
            })?,
        };
        let weekdays = Weekdays::parse(weekday)?.list();
        let wild = |field: &str| field.starts_with(['*', '?']);
        let schedule = |day, weekday| parse_fields([second, minute, hour, day, month], weekday);
        let alternatives = if wild(day) || wild(weekday) {
            vec![schedule(day, &weekdays)?]
        } else {
            vec![schedule(day, "*")?, schedule("*", &weekdays)?]
        };
        let fixed_time = !(wild(minute) || wild(hour) || alternatives[0].hours().is_all());
        let cron = Self { text: text.into(), alternatives: alternatives.into(), fixed_time };
        match cron.next_on_wall_clock(0) {
            Some(_) => Ok(cron),
            None => Err("never fires, since that month has no such day".into()),
        }
    }
}

fn expand_shorthand(text: &str) -> Result<&str, String> {
    Ok(match text.to_lowercase().as_str() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ if text.starts_with('@') => {
            let known = "@hourly, @daily, @weekly, @monthly or @yearly";
            return Err(format!("{} is not one of {known}", Quoted(text)));
        }
        _ => text,
    })
}

fn parse_fields(fields: [&str; 5], weekdays: &str) -> Result<cron::Schedule, String> {
    const LEGENDS: [&str; 5] = [
        "second (0 to 59)",
        "minute (0 to 59)",
        "hour (0 to 23)",
        "day of the month (1 to 31)",
        "month (1 to 12, or jan to dec)",
    ];
    // Field by field, to name the faulty one, and since the crate reads `1*` as two fields.
    for (position, (field, legend)) in fields.iter().zip(LEGENDS).enumerate() {
        let mut alone = ["*"; 7];
        alone[position] = field;
        if alone.join(" ").parse::<cron::Schedule>().is_err() {
            return Err(format!("{} is not a valid {legend}", Quoted(field)));
        }
    }
    let expression = format!("{} {weekdays}", fields.join(" "));
    expression.parse().map_err(|_| "is not a cron expression, such as \"*/5 * * * *\"".into())
}

impl PartialEq for Cron {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use chrono_tz::America::New_York;

    use super::*;

    fn firings(expression: &str, after: &str, count: usize) -> Vec<String> {
        let cron: Cron = expression.parse().unwrap();
        let start = DateTime::parse_from_rfc3339(after).unwrap().timestamp();
        std::iter::successors(Some(start), |time| cron.next_after(*time, New_York))
            .skip(1)
            .take(count)
            .map(|time| New_York.timestamp_opt(time, 0).unwrap().to_string()[5..].to_owned())
            .collect()
    }

    #[test]
    fn weekdays_have_their_unix_numbers() {
        let friday = "2026-01-09T12:00:00-05:00";
        assert_eq!(firings("0 9 * * 1-5", friday, 1), ["01-12 09:00:00 EST"]);
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 0 ? * SUN", "@Weekly"] {
            assert_eq!(firings(sunday, friday, 1), ["01-11 00:00:00 EST"]);
        }
    }

    #[test]
    fn either_day_field_may_match() {
        assert_eq!(
            firings("0 0 13 * fri", "2026-01-08T00:00:00-05:00", 3),
            ["01-09 00:00:00 EST", "01-13 00:00:00 EST", "01-16 00:00:00 EST"]
        );
    }

    #[test]
    fn a_time_in_the_spring_gap_runs_once_after_it() {
        assert_eq!(
            firings("15,45 2 * * *", "2026-03-08T00:00:00-05:00", 2),
            ["03-08 03:00:00 EDT", "03-09 02:15:00 EDT"]
        );
    }

    #[test]
    fn a_time_in_the_repeated_hour_runs_once() {
        assert_eq!(
            firings("30 1 * * *", "2026-11-01T00:00:00-04:00", 2),
            ["11-01 01:30:00 EDT", "11-02 01:30:00 EST"]
        );
        assert_eq!(firings("30 1 * * *", "2026-11-01T01:10:00-05:00", 1), ["11-02 01:30:00 EST"]);
    }

    #[test]
    fn a_rhythm_holds_through_both_changes() {
        let cron: Cron = "*/20 * * * *".parse().unwrap();
        for tz in [New_York, chrono_tz::Australia::Sydney] {
            let new_year = 1_767_225_600;
            for time in (new_year..new_year + 365 * DAY).step_by(1200) {
                assert_eq!(cron.next_after(time, tz), Some(time + 1200));
            }
        }
    }

    #[test]
    fn a_distant_rhythm_uses_the_offset_of_its_day() {
        assert_eq!(firings("* 9 4 7 *", "2026-01-01T00:00:00Z", 1), ["07-04 09:00:00 EDT"]);
        assert_eq!(firings("0 0 29 2 *", "2026-01-31T00:00:00Z", 1), ["02-29 00:00:00 EST"]);
    }

    #[test]
    fn any_clock_reading_is_safe() {
        let cron: Cron = "* * * * * *".parse().unwrap();
        assert_eq!(cron.next_after(i64::MAX, New_York), None);
        assert!(cron.next_after(i64::MIN, New_York).is_some());
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (text, cause) in [
            ("0 0 30 2 *", "never fires"),
            ("* * * *", "five fields"),
            ("", "five fields"),
            ("60 * * * *", "minute"),
            ("1* * * * *", "minute"),
            ("0 24 * * *", "hour"),
            ("0 0 * * 8", "day of the week"),
            ("@reboot", "@hourly"),
        ] {
            assert!(text.parse::<Cron>().unwrap_err().contains(cause), "{text}");
        }
    }
}
