//! The previous value of a series, in 12 bytes. A fleet's ready sets keep tens of millions.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Duration, Instant, LastValue, OwnedValue, Value};

/// Milliseconds of the steady clock. They wrap after 34 years.
type Time = [u8; 5];
const TIME_BITS: u32 = 40;
/// As wide as a MAC address.
type Bits = [u8; 6];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "LastValue", into = "LastValue")]
#[repr(u8)]
pub enum Last {
    #[default]
    Absent,
    Integer(Time, Bits),
    Counter32(Time, Bits),
    Counter64(Time, Bits),
    Gauge32(Time, Bits),
    Timeticks(Time, Bits),
    Bytes(Time, Bits),
    Other(Time, Box<OwnedValue>),
}

#[cfg(target_arch = "wasm32")]
const _: () = assert!(size_of::<Last>() == 12);

/// Added to an integer, so that a negative one fits too.
const BIAS: u64 = 1 << 47;

#[inline(always)]
fn low_bytes<const N: usize>(number: u64) -> [u8; N] {
    std::array::from_fn(|at| number.to_le_bytes()[at])
}

#[inline(always)]
fn widened<const N: usize>(bytes: &[u8; N]) -> u64 {
    let mut all = [0; 8];
    all[..N].copy_from_slice(bytes);
    u64::from_le_bytes(all)
}

fn milliseconds(time: Instant) -> u64 {
    (time - Instant::default()).as_micros() / 1000
}

impl Last {
    fn new(value: Value, time: Time) -> Self {
        let narrow = |variant: fn(Time, Bits) -> Self, number: u64| {
            (number < 2 * BIAS).then(|| variant(time, low_bytes(number)))
        };
        let packed = match value {
            Value::Integer(n) => narrow(Self::Integer, BIAS.wrapping_add_signed(n)),
            Value::Counter32(n) => narrow(Self::Counter32, n),
            Value::Counter64(n) => narrow(Self::Counter64, n),
            Value::Gauge32(n) => narrow(Self::Gauge32, n),
            Value::Timeticks(n) => narrow(Self::Timeticks, n),
            Value::Bytes(bytes) => bytes.try_into().ok().map(|bits| Self::Bytes(time, bits)),
            _ => None,
        };
        packed.unwrap_or_else(|| Self::Other(time, Box::new(value.into())))
    }

    fn value(&self) -> Option<Value<'_>> {
        Some(match self {
            Self::Absent => return None,
            Self::Integer(_, bits) => {
                Value::Integer(widened(bits).wrapping_sub(BIAS).cast_signed())
            }
            Self::Counter32(_, bits) => Value::Counter32(widened(bits)),
            Self::Counter64(_, bits) => Value::Counter64(widened(bits)),
            Self::Gauge32(_, bits) => Value::Gauge32(widened(bits)),
            Self::Timeticks(_, bits) => Value::Timeticks(widened(bits)),
            Self::Bytes(_, bits) => Value::Bytes(bits),
            Self::Other(_, value) => value.get(),
        })
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Keeps the value, and says whether it is new: the first, or a change. Its time is then unset.
    #[inline(always)]
    pub fn update(&mut self, value: Value) -> bool {
        let (bits, number) = match (&mut *self, value) {
            (Self::Integer(_, bits), Value::Integer(n)) => (bits, BIAS.wrapping_add_signed(n)),
            (Self::Counter32(_, bits), Value::Counter32(n))
            | (Self::Counter64(_, bits), Value::Counter64(n))
            | (Self::Gauge32(_, bits), Value::Gauge32(n))
            | (Self::Timeticks(_, bits), Value::Timeticks(n)) => (bits, n),
            _ => return self.update_any_type(value),
        };
        if number >= 2 * BIAS {
            return self.update_any_type(value);
        }
        widened(&std::mem::replace(bits, low_bytes(number))) != number
    }

    #[inline(never)]
    fn update_any_type(&mut self, value: Value) -> bool {
        let is_new = match self {
            Self::Other(_, kept) => **kept != value,
            _ => self.value() != Some(value),
        };
        if is_new {
            *self = Self::new(value, Time::default());
        }
        is_new
    }

    #[inline(always)]
    fn time(&mut self) -> Option<&mut Time> {
        match self {
            Self::Absent => None,
            Self::Integer(time, _)
            | Self::Counter32(time, _)
            | Self::Counter64(time, _)
            | Self::Gauge32(time, _)
            | Self::Timeticks(time, _)
            | Self::Bytes(time, _)
            | Self::Other(time, _) => Some(time),
        }
    }

    #[inline(always)]
    pub fn set_time(&mut self, now: Instant) {
        self.time().into_iter().for_each(|time| *time = low_bytes(milliseconds(now)));
    }

    /// Since its time was set, to the millisecond. Zero if that is still to come.
    #[inline(always)]
    pub fn age(&mut self, now: Instant) -> Duration {
        let age = self.time().map_or(0, |time| milliseconds(now).wrapping_sub(widened(time)));
        let signed = (age << (64 - TIME_BITS)).cast_signed() >> (64 - TIME_BITS);
        Duration::from_millis(signed.max(0).cast_unsigned())
    }
}

impl From<LastValue> for Last {
    fn from(stored: LastValue) -> Self {
        let time = low_bytes(milliseconds(stored.time()));
        stored.value().map_or(Self::Absent, |value| Self::new(value, time))
    }
}

impl From<Last> for LastValue {
    fn from(mut last: Last) -> Self {
        let time = Duration::from_millis(last.time().map_or(0, |time| widened(time)));
        last.value().map_or_else(Self::default, |value| Self::new(value, Instant::default() + time))
    }
}
