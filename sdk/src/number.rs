use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Add, Sub};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A number of any SNMP type, compared exactly: a 64-bit integer is never rounded to a float.
///
/// As a parameter it reads any JSON number. Sums and differences of integers are exact for as
/// long as they fit 64 bits, and floats beyond that.
///
/// ```
/// use trapline_sdk::Number;
///
/// let two_to_53 = Number::Float(9_007_199_254_740_992.0);
/// assert!(Number::Unsigned(9_007_199_254_740_993) > two_to_53);
/// assert_eq!(Number::Unsigned(3) - Number::Unsigned(5), Number::Signed(-2));
/// assert_eq!((Number::from(3).as_i128(), Number::from(3).as_f64()), (Some(3), 3.0));
/// ```
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer that may be negative.
    Signed(i64),
    /// A counter, a gauge or timeticks.
    Unsigned(u64),
    /// A floating-point number.
    Float(f64),
}

impl Number {
    /// The nearest float.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Signed(n) => n as f64,
            Self::Unsigned(n) => n as f64,
            Self::Float(n) => n,
        }
    }

    /// The integer, unless this is a float.
    #[inline]
    pub fn as_i128(self) -> Option<i128> {
        match self {
            Self::Signed(n) => Some(n.into()),
            Self::Unsigned(n) => Some(n.into()),
            Self::Float(_) => None,
        }
    }

    fn nearest(n: i128) -> Self {
        let exact = i64::try_from(n).map(Self::Signed).or(u64::try_from(n).map(Self::Unsigned));
        exact.unwrap_or(Self::Float(n as f64))
    }

    #[inline]
    fn compare_any_types(self, other: Self) -> Option<Ordering> {
        match (self.as_i128(), other.as_i128()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (Some(a), None) => self.against_float(a, other.as_f64()),
            (None, Some(b)) => other.against_float(b, self.as_f64()).map(Ordering::reverse),
            (None, None) => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }

    /// Orders `self`, which is the integer `exact`, against a float.
    fn against_float(self, exact: i128, float: f64) -> Option<Ordering> {
        // Rounding keeps order, so only a tie can be wrong; and then the float is a whole number.
        Some(self.as_f64().partial_cmp(&float)?.then_with(|| exact.cmp(&(float as i128))))
    }
}

impl Default for Number {
    fn default() -> Self {
        Self::Signed(0)
    }
}

impl From<i64> for Number {
    fn from(n: i64) -> Self {
        Self::Signed(n)
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Number {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Unsigned(a), Self::Unsigned(b)) => Some(a.cmp(b)),
            _ => self.compare_any_types(*other),
        }
    }
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self.as_i128(), other.as_i128()) {
            (Some(a), Some(b)) => Self::nearest(a + b),
            _ => Self::Float(self.as_f64() + other.as_f64()),
        }
    }
}

impl Sub for Number {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        match (self.as_i128(), other.as_i128()) {
            (Some(a), Some(b)) => Self::nearest(a - b),
            _ => Self::Float(self.as_f64() - other.as_f64()),
        }
    }
}

/// JSON has no such numbers, and one of them in a filter's state must not spoil the snapshot.
const INFINITY: &str = "inf";
const NEG_INFINITY: &str = "-inf";
const NAN: &str = "NaN";

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Signed(n) => serializer.serialize_i64(n),
            Self::Unsigned(n) => serializer.serialize_u64(n),
            Self::Float(n) if n.is_finite() => serializer.serialize_f64(n),
            Self::Float(f64::INFINITY) => serializer.serialize_str(INFINITY),
            Self::Float(f64::NEG_INFINITY) => serializer.serialize_str(NEG_INFINITY),
            Self::Float(_) => serializer.serialize_str(NAN),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = serde_json::Value::deserialize(deserializer)?;
        let number = match json.as_str() {
            Some(INFINITY) => return Ok(Self::Float(f64::INFINITY)),
            Some(NEG_INFINITY) => return Ok(Self::Float(f64::NEG_INFINITY)),
            Some(NAN) => return Ok(Self::Float(f64::NAN)),
            _ => serde_json::Number::deserialize(json).map_err(D::Error::custom)?,
        };
        let exact = number.as_i128().map(Self::nearest);
        exact.or(number.as_f64().map(Self::Float)).ok_or_else(|| D::Error::custom("out of range"))
    }
}

impl JsonSchema for Number {
    fn schema_name() -> Cow<'static, str> {
        "Number".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number" })
    }
}
