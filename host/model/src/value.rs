/// A value as filters and outputs see it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    Integer(i64),
    Counter32(u64),
    Counter64(u64),
    Gauge32(u64),
    TimeTicks(u64),
    Float(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    /// Dotted.
    Oid(&'a str),
    Ip(&'a str),
    /// In fields only.
    Boolean(bool),
}

impl Value<'_> {
    /// A count, for a field.
    pub fn count(count: u64) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }

    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Counter32(number)
            | Self::Counter64(number)
            | Self::Gauge32(number)
            | Self::TimeTicks(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// As in the `type` of a record.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Integer(_) => "integer",
            Self::Counter32(_) => "counter32",
            Self::Counter64(_) => "counter64",
            Self::Gauge32(_) => "gauge32",
            Self::TimeTicks(_) => "timeticks",
            Self::Float(_) => "float",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Oid(_) => "oid",
            Self::Ip(_) => "ip",
            Self::Boolean(_) => "boolean",
        }
    }
}

/// As labels, conditions and people see it. Bytes are in hex, and null is empty.
impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Integer(number) => number.fmt(f),
            Self::Counter32(number)
            | Self::Counter64(number)
            | Self::Gauge32(number)
            | Self::TimeTicks(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::String(text) | Self::Oid(text) | Self::Ip(text) => text.fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Boolean(truth) => truth.fmt(f),
        }
    }
}
