//! The times that devices give, as seconds since 1970. One with no zone is taken as UTC.

use chrono::NaiveDate;
use chrono::format::{Parsed, StrftimeItems, parse};

/// From 1900, where NTP counts from.
const SECONDS_BEFORE_1970: i64 = 2_208_988_800;

/// RFC 2579's DateAndTime.
pub fn date_and_time(bytes: &[u8]) -> Option<i64> {
    let (&[high, low, month, day, hour, minute, second, _], zone) = bytes.split_first_chunk()?;
    let seconds_of = |hours: u8, minutes: u8| i64::from(hours) * 3600 + i64::from(minutes) * 60;
    let ahead = match *zone {
        [] => 0,
        [b'+', hours, minutes] => seconds_of(hours, minutes),
        [b'-', hours, minutes] => -seconds_of(hours, minutes),
        _ => return None,
    };
    let date =
        NaiveDate::from_ymd_opt(u16::from_be_bytes([high, low]).into(), month.into(), day.into())?;
    let midnight = date.and_hms_opt(0, 0, 0)?.and_utc().timestamp();
    Some(midnight + seconds_of(hour, minute) + i64::from(second) - ahead)
}

pub fn ntp_time(bytes: &[u8]) -> Option<i64> {
    let seconds = bytes.first_chunk().filter(|_| bytes.len() >= 8)?;
    Some(i64::from(u32::from_be_bytes(*seconds)) - SECONDS_BEFORE_1970)
}

/// What `format` leaves out of the time of day is 0.
pub fn parse_time(text: &str, format: &str) -> Option<i64> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text.trim(), StrftimeItems::new(format)).ok()?;
    if let Some(seconds) = parsed.timestamp() {
        return Some(seconds);
    }
    if parsed.hour_mod_12().is_none() {
        parsed.set_hour(0).ok()?;
    }
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    let local = parsed.to_naive_datetime_with_offset(0).ok()?.and_utc().timestamp();
    Some(local - i64::from(parsed.offset().unwrap_or(0)))
}
