//! The type of an object, and how its numbers are shown.

use std::fmt::Write;

use crate::hint::Hint;
use crate::module::{Labels, Sizes, Type};

const MAX_DECIMALS: u32 = 38;

/// What an OCTET STRING holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Octets {
    Text,
    Binary,
    /// The MIB does not say.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Number,
    Octets,
    Bits,
    Oid,
    IpAddress,
    /// SMIv1's address, which has its family in front when it is an index.
    NetworkAddress,
    Other,
}

impl Base {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "INTEGER" | "Integer32" | "Unsigned32" | "UInteger32" | "Counter" | "Counter32"
            | "Counter64" | "Gauge" | "Gauge32" | "TimeTicks" => Self::Number,
            "OCTET STRING" => Self::Octets,
            "BITS" => Self::Bits,
            "OBJECT IDENTIFIER" | "ObjectName" | "NotificationName" => Self::Oid,
            "IpAddress" => Self::IpAddress,
            "NetworkAddress" => Self::NetworkAddress,
            "Opaque" | "CHOICE" | "SEQUENCE" | "NULL" => Self::Other,
            _ => return None,
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Plain,
    /// With this many digits after the point.
    Decimal(u32),
    Hex,
    Octal,
    Base2,
    Text,
    Mac,
    Address,
    /// The number that says which kind of address comes next.
    AddressType,
    Bits,
    DateAndTime,
    Hint(Box<Hint>),
    /// Bytes, which some devices fill with text.
    Identifier,
    Raw,
}

impl Format {
    /// Types that are known by name, since SMIv1 has no hints and some conventions give none.
    fn of_type(name: &str, base: Base) -> Option<Self> {
        if base != Base::Octets {
            let is_family = matches!(name, "InetAddressType" | "AddressFamilyNumbers");
            return is_family.then_some(Self::AddressType);
        }
        Some(match name {
            "DisplayString" | "SnmpAdminString" | "OwnerString" => Self::Text,
            "InternationalDisplayString" => Self::Text,
            "DateAndTime" => Self::DateAndTime,
            "MacAddress" | "PhysAddress" => Self::Mac,
            "InetAddress" | "InetAddressIPv4" | "InetAddressIPv4z" => Self::Address,
            "InetAddressIPv6" | "InetAddressIPv6z" | "Ipv6Address" => Self::Address,
            "TAddress" | "TransportAddress" | "SnmpEngineID" | "BridgeId" | "PortList" => Self::Raw,
            _ => return None,
        })
    }

    fn of_hint(hint: &str, base: Base) -> Option<Self> {
        match (base, hint.trim()) {
            (Base::Number, "d") => Some(Self::Plain),
            (Base::Number, "x") => Some(Self::Hex),
            (Base::Number, "o") => Some(Self::Octal),
            (Base::Number, "b") => Some(Self::Base2),
            (Base::Number, hint) => {
                let decimals = hint.strip_prefix("d-")?.parse().ok()?;
                (1..=MAX_DECIMALS).contains(&decimals).then_some(Self::Decimal(decimals))
            }
            // Vendors copy the convention under names of their own.
            (Base::Octets, hint) if hint.starts_with("2d-1d-1d,1d:1d:1d.1d") => {
                Some(Self::DateAndTime)
            }
            (Base::Octets, _) => {
                let hint = Hint::parse(hint)?;
                Some(if hint.is_text() { Self::Text } else { Self::Hint(hint.into()) })
            }
            _ => None,
        }
    }
}

/// The type of a scalar or column.
#[derive(Debug)]
pub struct Syntax {
    pub(crate) name: Box<str>,
    pub(crate) base: Base,
    pub(crate) format: Format,
    pub(crate) labels: Option<Labels>,
    sizes: Option<Sizes>,
}

impl Syntax {
    /// `chain` runs from the object's own clause down to the base; the nearest word counts.
    pub(crate) fn new(base: Base, chain: &[&Type]) -> Self {
        let stated = chain.iter().find_map(|link| {
            let hinted = link.hint.as_ref().and_then(|hint| Format::of_hint(hint, base));
            hinted.or_else(|| Format::of_type(&link.base, base))
        });
        let labels = chain.iter().find_map(|link| link.labels.clone());
        let format = match base {
            Base::Bits => Format::Bits,
            Base::Octets if stated.is_none() && labels.is_some() => Format::Bits,
            Base::Octets if chain.iter().any(|link| link.binary) => Format::Identifier,
            Base::IpAddress | Base::NetworkAddress => Format::Address,
            _ => stated.unwrap_or(Format::Plain),
        };
        Self {
            name: chain.first().map_or("", |link| &link.base).into(),
            base,
            format,
            labels,
            sizes: chain.iter().find_map(|link| link.sizes.clone()),
        }
    }

    /// The length, where only one is allowed.
    pub(crate) fn size(&self) -> Option<usize> {
        match self.sizes.as_deref()? {
            [only] if only.start() == only.end() => Some(*only.start()),
            _ => None,
        }
    }

    pub(crate) fn allows_length(&self, length: usize) -> bool {
        self.sizes.as_ref().is_none_or(|sizes| sizes.iter().any(|size| size.contains(&length)))
    }

    pub fn octets(&self) -> Octets {
        match self.format {
            Format::Text => Octets::Text,
            Format::Mac | Format::Address | Format::Bits | Format::DateAndTime => Octets::Binary,
            Format::Hint(_) | Format::Identifier | Format::Raw => Octets::Binary,
            _ => Octets::Unknown,
        }
    }

    /// Whether [`display_number`](Self::display_number) may have anything to say.
    pub fn displays_numbers(&self) -> bool {
        self.base == Base::Number && (self.labels.is_some() || self.format != Format::Plain)
    }

    /// Appends the number's label, or its form under a display hint. False if there is neither.
    pub fn display_number(&self, n: i128, out: &mut String) -> bool {
        if self.base != Base::Number {
            return false;
        }
        if let Some(label) = i64::try_from(n).ok().and_then(|n| self.label(n)) {
            out.push_str(label);
            return true;
        }
        let (sign, size) = (if n < 0 { "-" } else { "" }, n.unsigned_abs());
        match self.format {
            Format::Decimal(decimals) => {
                let (scale, width) = (10u128.pow(decimals), decimals as usize);
                write!(out, "{sign}{}.{:0width$}", size / scale, size % scale).is_ok()
            }
            Format::Hex => write!(out, "{sign}{size:x}").is_ok(),
            Format::Octal => write!(out, "{sign}{size:o}").is_ok(),
            Format::Base2 => write!(out, "{sign}{size:b}").is_ok(),
            _ => false,
        }
    }

    pub(crate) fn label(&self, n: i64) -> Option<&str> {
        let labels = self.labels.as_ref()?;
        Some(&labels[labels.binary_search_by_key(&n, |label| label.0).ok()?].1)
    }
}
