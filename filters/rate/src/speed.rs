//! How fast a counter can run, by what its device says.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Row, Value};

/// Those of Ethernet's shortest frame.
const PACKET_BITS: f64 = 64.0 * 8.0;
const TICKS_PER_SECOND: f64 = 100.0;

/// In counts a second. It is negative if there is none, and zero until the labels have been read.
/// They are read once, since a series ends when they change.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Speed(f32);

impl Speed {
    #[inline]
    pub fn of(&mut self, row: Row) -> Option<f64> {
        if self.is_unread() {
            self.0 = stated(row).map_or(-1.0, |speed| speed as f32);
        }
        (self.0 > 0.0).then_some(self.0.into())
    }

    #[inline]
    pub fn is_unread(&self) -> bool {
        self.0 == 0.0
    }
}

#[cold]
fn stated(row: Row) -> Option<f64> {
    let bits_per_count = match (row.value(), row.name()) {
        (Value::Timeticks(_), _) => return Some(TICKS_PER_SECOND),
        (_, Some(name)) if name.ends_with("Octets") => 8.0,
        (_, Some(name)) if name.ends_with("Pkts") => PACKET_BITS,
        _ => return None,
    };
    // Zero is an unknown speed, and the highest ifSpeed is any from there up.
    let bits = |(label, unit): (&str, f64)| {
        let speed = row.label(label)?.parse::<u32>().ok()?;
        (1..u32::MAX).contains(&speed).then(|| f64::from(speed) * unit)
    };
    // The greater, since some devices let ifSpeed overflow.
    let speeds = [("ifSpeed", 1.0), ("ifHighSpeed", 1e6)].into_iter().filter_map(bits);
    Some(speeds.reduce(f64::max)? / bits_per_count)
}
