use trapline_sdk::Timestamp;

use crate::cursor::Cursor;
use crate::number::eight_digits;

/// Writes times as RFC 3339 in UTC, up to the `Z`. The date is worked out once a second.
#[derive(Default)]
pub struct Clock {
    time: Option<i64>,
    /// The start of that time's second.
    second: i64,
    /// Such as `2026-12-25T10:00:00.`
    date: [u8; 20],
    /// Six digits, as text.
    fraction: u64,
}

const MICROS: i64 = 1_000_000;

impl Clock {
    /// Gives none for a year that does not have four digits.
    #[inline(always)]
    pub fn set(&mut self, time: i64) -> Option<()> {
        if self.time == Some(time) { Some(()) } else { self.change(time) }
    }

    #[inline(never)]
    fn change(&mut self, time: i64) -> Option<()> {
        if self.time.is_none() || !(self.second..self.second + MICROS).contains(&time) {
            self.date = *Timestamp::from_micros(time).to_ascii()?.first_chunk()?;
            self.second = time - time.rem_euclid(MICROS);
        }
        self.fraction = eight_digits((time - self.second) as u32) >> 16;
        self.time = Some(time);
        Some(())
    }

    #[inline(always)]
    pub fn write(&self, cursor: &mut Cursor) {
        cursor.put(&self.date);
        cursor.part(&self.fraction.to_le_bytes(), 6);
    }
}
