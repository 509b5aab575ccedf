//! The commonest state of a series, packed.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::columns::Parts;
use crate::{Instant, Number, OwnedValue, Record, Value};

/// A value or none, and a time: the smallest state for a filter that compares a row with an
/// earlier one. It takes 16 bytes in a module, where an [`OwnedValue`] and an [`Instant`] take 24.
/// A number or a MAC address needs no allocation.
///
/// Values are compared as an [`OwnedValue`] compares them. The time must lie within 1,100 years of
/// 1970.
///
/// ```
/// use trapline_sdk::testing::{Input, with_row};
/// use trapline_sdk::{LastValue, Value};
///
/// let (mut last, mut news) = (LastValue::default(), Vec::new());
/// for value in [7, 7, 8] {
///     with_row(Input::value(value), |row, _| {
///         news.push(last.update(*row));
///         last.set_time(row.steady_time());
///     });
/// }
/// assert_eq!((news, last.value()), (vec![true, false, true], Some(Value::Integer(8))));
/// ```
#[derive(Clone, Debug)]
pub struct LastValue(Packed);

/// The low seven bytes of an instant, which fit between the tag and the value.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed)]
struct Time {
    low: u8,
    middle: u16,
    high: i32,
}

const SHORT_BYTES: usize = 7;

// A number's tag is its type code, so that finding the code takes no jump table.
#[derive(Clone, Debug)]
#[repr(u8)]
enum Packed {
    Absent(Time) = 0,
    Integer(Time, u64) = 1,
    Counter32(Time, u64) = 2,
    Counter64(Time, u64) = 3,
    Gauge32(Time, u64) = 4,
    Timeticks(Time, u64) = 5,
    Float(Time, u64) = 6,
    Null(Time),
    Boolean(Time, bool),
    String(Time, Box<str>),
    Oid(Time, Box<str>),
    Ip(Time, Box<str>),
    Bytes(Time, Box<[u8]>),
    /// With its length.
    ShortBytes(Time, u8, [u8; SHORT_BYTES]),
}

#[cfg(target_arch = "wasm32")]
const _: () = assert!(size_of::<LastValue>() == 16);

/// The time of any variant, by the kind of reference that is given.
macro_rules! time_of {
    ($packed:expr) => {
        match $packed {
            Packed::Absent(time)
            | Packed::Integer(time, _)
            | Packed::Counter32(time, _)
            | Packed::Counter64(time, _)
            | Packed::Gauge32(time, _)
            | Packed::Timeticks(time, _)
            | Packed::Float(time, _)
            | Packed::Null(time)
            | Packed::Boolean(time, _)
            | Packed::String(time, _)
            | Packed::Oid(time, _)
            | Packed::Ip(time, _)
            | Packed::Bytes(time, _)
            | Packed::ShortBytes(time, ..) => time,
        }
    };
}

impl Packed {
    fn new(time: Time, value: Value) -> Self {
        match value {
            Value::Null => Self::Null(time),
            Value::Integer(n) => Self::Integer(time, n.cast_unsigned()),
            Value::Counter32(n) => Self::Counter32(time, n),
            Value::Counter64(n) => Self::Counter64(time, n),
            Value::Gauge32(n) => Self::Gauge32(time, n),
            Value::Timeticks(n) => Self::Timeticks(time, n),
            Value::Float(n) => Self::Float(time, n.to_bits()),
            Value::Boolean(flag) => Self::Boolean(time, flag),
            Value::String(text) => Self::String(time, text.into()),
            Value::Oid(text) => Self::Oid(time, text.into()),
            Value::Ip(text) => Self::Ip(time, text.into()),
            Value::Bytes(bytes) if bytes.len() <= SHORT_BYTES => {
                let mut short = [0; SHORT_BYTES];
                short[..bytes.len()].copy_from_slice(bytes);
                Self::ShortBytes(time, bytes.len() as u8, short)
            }
            Value::Bytes(bytes) => Self::Bytes(time, bytes.into()),
        }
    }

    /// The type code and the bits, if it is a number.
    #[inline(always)]
    fn number_mut(&mut self) -> Option<(u8, &mut u64)> {
        match self {
            Self::Integer(_, bits) => Some((1, bits)),
            Self::Counter32(_, bits) => Some((2, bits)),
            Self::Counter64(_, bits) => Some((3, bits)),
            Self::Gauge32(_, bits) => Some((4, bits)),
            Self::Timeticks(_, bits) => Some((5, bits)),
            Self::Float(_, bits) => Some((6, bits)),
            _ => None,
        }
    }
}

impl LastValue {
    /// With a value and a time.
    pub fn new(value: Value, time: Instant) -> Self {
        let mut last = Self(Packed::new(Time::default(), value));
        last.set_time(time);
        last
    }

    /// Whether it has no value. A null is a value.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Packed::Absent(_))
    }

    /// Borrows the value.
    #[inline(always)]
    pub fn value(&self) -> Option<Value<'_>> {
        Some(match &self.0 {
            Packed::Absent(_) => return None,
            Packed::Integer(_, bits) => Value::Integer(bits.cast_signed()),
            Packed::Counter32(_, n) => Value::Counter32(*n),
            Packed::Counter64(_, n) => Value::Counter64(*n),
            Packed::Gauge32(_, n) => Value::Gauge32(*n),
            Packed::Timeticks(_, n) => Value::Timeticks(*n),
            Packed::Float(_, bits) => Value::Float(f64::from_bits(*bits)),
            Packed::Null(_) => Value::Null,
            Packed::Boolean(_, flag) => Value::Boolean(*flag),
            Packed::String(_, text) => Value::String(text),
            Packed::Oid(_, text) => Value::Oid(text),
            Packed::Ip(_, text) => Value::Ip(text),
            Packed::Bytes(_, bytes) => Value::Bytes(bytes),
            Packed::ShortBytes(_, length, bytes) => Value::Bytes(&bytes[..usize::from(*length)]),
        })
    }

    /// The value as a number, if it is one. NaN is not.
    #[inline(always)]
    pub fn number(&self) -> Option<Number> {
        match self.0 {
            Packed::Counter32(_, n)
            | Packed::Counter64(_, n)
            | Packed::Gauge32(_, n)
            | Packed::Timeticks(_, n) => Some(Number::Unsigned(n)),
            Packed::Integer(_, bits) => Some(Number::Signed(bits.cast_signed())),
            Packed::Float(_, bits) => Value::Float(f64::from_bits(bits)).number(),
            _ => None,
        }
    }

    /// Whether it has this value.
    pub fn holds(&self, value: Value) -> bool {
        self.value().is_some_and(|kept| Parts::from(kept) == Parts::from(value))
    }

    /// Keeps the value, and says whether it is new: the first, or a change. The time stays.
    pub fn set(&mut self, value: Value) -> bool {
        let is_new = !self.holds(value);
        if is_new {
            self.0 = Packed::new(*time_of!(&self.0), value);
        }
        is_new
    }

    /// As [`set`](Self::set) with the record's value, but faster for a number.
    #[inline(always)]
    pub fn update(&mut self, record: Record) -> bool {
        let values = &record.batch.values;
        let (code, bits) = (values.types[record.row], values.bits[record.row]);
        match self.0.number_mut() {
            Some((kept_code, kept)) if kept_code == code => std::mem::replace(kept, bits) != bits,
            _ => self.update_any_type(record),
        }
    }

    #[inline(never)]
    fn update_any_type(&mut self, record: Record) -> bool {
        self.set(record.value())
    }

    /// Forgets the value. The time stays.
    pub fn clear(&mut self) {
        self.0 = Packed::Absent(*time_of!(&self.0));
    }

    /// What was last given to [`set_time`](Self::set_time).
    #[inline(always)]
    pub fn time(&self) -> Instant {
        let Time { low, middle, high } = *time_of!(&self.0);
        Instant(i64::from(high) << 24 | i64::from(middle) << 8 | i64::from(low))
    }

    /// Keeps the time. The value stays.
    #[inline(always)]
    pub fn set_time(&mut self, time: Instant) {
        let Instant(micros) = time;
        *time_of!(&mut self.0) =
            Time { low: micros as u8, middle: (micros >> 8) as u16, high: (micros >> 24) as i32 };
    }
}

impl Default for LastValue {
    fn default() -> Self {
        Self(Packed::Absent(Time::default()))
    }
}

// The names are short because a snapshot repeats them for every series.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "v")]
    value: Option<OwnedValue>,
    #[serde(rename = "t")]
    time: Instant,
}

impl Serialize for LastValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored { value: self.value().map(Into::into), time: self.time() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LastValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { value, time } = Stored::deserialize(deserializer)?;
        let mut last = Self::default();
        last.set_time(time);
        if let Some(value) = value {
            last.set(value.get());
        }
        Ok(last)
    }
}
