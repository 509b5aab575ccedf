//! The type of an object, and how its values are shown.

use std::fmt::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use mib_rs::mib::display_hint::{DisplayHint, HexCase, format_octets};

use crate::module::{Labels, Type};

/// Longer values get no display.
const MAX_SHOWN_OCTETS: usize = 256;
const MAX_DISPLAY_BYTES: usize = 4096;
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
    Hint(Box<str>),
    Raw,
}

impl Format {
    /// Types that are known by name, since SMIv1 has no hints and some conventions give none.
    fn of_type(name: &str, base: Base) -> Option<Self> {
        if base != Base::Octets {
            return (name == "InetAddressType").then_some(Self::AddressType);
        }
        Some(match name {
            "DisplayString" | "SnmpAdminString" | "OwnerString" => Self::Text,
            "InternationalDisplayString" => Self::Text,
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
            (Base::Octets, _) => {
                let parsed = DisplayHint::parse(hint)?;
                let text = parsed.as_octet_string()?.is_text();
                Some(if text { Self::Text } else { Self::Hint(hint.into()) })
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
    pub(crate) size: Option<usize>,
}

impl Syntax {
    /// `chain` runs from the object's own clause down to the base; the nearest word counts.
    pub(crate) fn new(base: Base, chain: &[&Type]) -> Self {
        let stated = chain.iter().find_map(|link| {
            let hinted = link.hint.as_ref().and_then(|hint| Format::of_hint(hint, base));
            hinted.or_else(|| Format::of_type(&link.base, base))
        });
        let format = match base {
            Base::Bits => Format::Bits,
            Base::IpAddress | Base::NetworkAddress => Format::Address,
            _ => stated.unwrap_or(Format::Plain),
        };
        Self {
            name: chain.first().map_or("", |link| &link.base).into(),
            base,
            format,
            labels: chain.iter().find_map(|link| link.labels.clone()),
            size: chain.iter().find_map(|link| link.size),
        }
    }

    pub fn octets(&self) -> Octets {
        match self.format {
            Format::Text => Octets::Text,
            Format::Mac | Format::Address | Format::Bits | Format::Hint(_) | Format::Raw => {
                Octets::Binary
            }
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

    /// Appends a binary value in readable form, in at most 4 KiB. False, with nothing written,
    /// for text, an unknown type, or a value that is empty, over 256 bytes or unfit for its type.
    pub fn display_octets(&self, bytes: &[u8], out: &mut String) -> bool {
        if bytes.len() > MAX_SHOWN_OCTETS {
            return false;
        }
        let start = out.len();
        match &self.format {
            Format::Mac => write_hex(bytes, out),
            Format::Address => write_address(bytes, out),
            Format::Bits => self.write_bits(bytes, out),
            Format::Hint(hint) => {
                let shown = format_octets(hint, bytes, HexCase::Lower).unwrap_or_default();
                out.extend(shown.chars().map(|c| if c.is_control() { '.' } else { c }));
            }
            _ => {}
        }
        if out.len() - start > MAX_DISPLAY_BYTES {
            out.truncate(start);
        }
        out.len() > start
    }

    fn label(&self, n: i64) -> Option<&str> {
        let labels = self.labels.as_ref()?;
        Some(&labels[labels.binary_search_by_key(&n, |label| label.0).ok()?].1)
    }

    fn write_bits(&self, bytes: &[u8], out: &mut String) {
        let set = (0..bytes.len() * 8).filter(|bit| bytes[bit / 8] & (0x80 >> (bit % 8)) != 0);
        for (position, bit) in set.enumerate() {
            out.push_str(if position > 0 { " " } else { "" });
            let _ = match self.label(bit as i64) {
                Some(label) => out.write_str(label),
                None => write!(out, "{bit}"),
            };
        }
    }
}

pub(crate) fn write_hex(bytes: &[u8], out: &mut String) {
    for (position, byte) in bytes.iter().enumerate() {
        out.extend((position > 0).then_some(':'));
        out.extend(
            [byte >> 4, byte & 15].map(|half| char::from(b"0123456789abcdef"[usize::from(half)])),
        );
    }
}

/// IPv4 or IPv6, with or without a zone, by length; any other length can only be a DNS name.
fn write_address(bytes: &[u8], out: &mut String) {
    let (address, zone) = match bytes.split_last_chunk() {
        Some((address, zone)) if matches!(address.len(), 4 | 16) => (address, Some(*zone)),
        _ => (bytes, None),
    };
    if let Ok(v4) = <[u8; 4]>::try_from(address) {
        let _ = write!(out, "{}", Ipv4Addr::from(v4));
    } else if let Ok(v6) = <[u8; 16]>::try_from(address) {
        let _ = write!(out, "{}", Ipv6Addr::from(v6));
    } else if address.iter().all(u8::is_ascii_graphic) {
        out.extend(address.iter().copied().map(char::from));
    }
    if let Some(zone) = zone {
        let _ = write!(out, "%{}", u32::from_be_bytes(zone));
    }
}
