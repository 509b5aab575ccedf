use std::fmt;

use crate::Number;

/// The value of a variable, a varbind or a field. Values of different types are never equal.
///
/// Text is borrowed from the batch. To keep a value, turn it into an [`OwnedValue`](crate::OwnedValue).
///
/// It is displayed bare: a number in decimal, text as it is, bytes in hex, and null as nothing.
///
/// ```
/// use trapline_sdk::{Number, Value};
///
/// assert_ne!(Value::Gauge32(7), Value::Integer(7));
/// assert_eq!(Value::Gauge32(7).number(), Some(Number::from(7)));
/// assert_eq!(Value::from("up").as_str(), Some("up"));
/// assert_eq!((Value::Timeticks(7).as_f64(), Value::Null.as_f64()), (Some(7.0), None));
/// assert_eq!(Value::Counter64(7).type_name(), "counter64");
/// assert_eq!(Value::Bytes(b"\x00\xff").to_string(), "00ff");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No reading, which is not zero; or a value of a type that is newer than this SDK.
    #[default]
    Null,
    /// A signed integer.
    Integer(i64),
    /// A counter that wraps at 2³².
    Counter32(u64),
    /// A counter that wraps at 2⁶⁴.
    Counter64(u64),
    /// An unsigned integer that may rise and fall.
    Gauge32(u64),
    /// Hundredths of a second. Wraps at 2³².
    Timeticks(u64),
    /// A floating-point number.
    Float(f64),
    /// Text.
    String(&'a str),
    /// Octets that are not text.
    Bytes(&'a [u8]),
    /// A dotted OID.
    Oid(&'a str),
    /// An IP address in its usual notation.
    Ip(&'a str),
    /// True or false. Only a field can hold it.
    Boolean(bool),
}

impl<'a> Value<'a> {
    /// The value as a number, if it is one. NaN is not.
    #[inline]
    pub fn number(self) -> Option<Number> {
        match self {
            Self::Integer(n) => Some(Number::Signed(n)),
            Self::Counter32(n) | Self::Counter64(n) | Self::Gauge32(n) | Self::Timeticks(n) => {
                Some(Number::Unsigned(n))
            }
            Self::Float(n) if !n.is_nan() => Some(Number::Float(n)),
            _ => None,
        }
    }

    /// The nearest float, if the value is a number. Past 2⁵³, only [`number`](Self::number) is exact.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        self.number().map(Number::as_f64)
    }

    /// The text of a string, an OID or an address.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Self::String(text) | Self::Oid(text) | Self::Ip(text) => Some(text),
            _ => None,
        }
    }

    /// The type as records name it, such as `counter64`.
    #[inline]
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Integer(_) => "integer",
            Self::Counter32(_) => "counter32",
            Self::Counter64(_) => "counter64",
            Self::Gauge32(_) => "gauge32",
            Self::Timeticks(_) => "timeticks",
            Self::Float(_) => "float",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Oid(_) => "oid",
            Self::Ip(_) => "ip",
            Self::Boolean(_) => "boolean",
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(n) => n.fmt(f),
            Self::Counter32(n) | Self::Counter64(n) | Self::Gauge32(n) | Self::Timeticks(n) => {
                n.fmt(f)
            }
            Self::Float(n) => n.fmt(f),
            Self::String(text) | Self::Oid(text) | Self::Ip(text) => text.fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Boolean(flag) => flag.fmt(f),
        }
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::String(text)
    }
}

impl From<i64> for Value<'_> {
    fn from(n: i64) -> Self {
        Self::Integer(n)
    }
}

impl From<f64> for Value<'_> {
    fn from(n: f64) -> Self {
        Self::Float(n)
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Boolean(flag)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text)
    }
}
