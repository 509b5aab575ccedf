//! Address families, by which one part of an index says how to read the next.

use crate::syntax::Syntax;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    /// Of this many bytes, with its zone if it has one.
    Ip(usize),
    Mac,
    Dns,
    Other,
}

impl Family {
    /// By the label, since each enumeration of families has numbers of its own.
    pub fn of(syntax: &Syntax, number: u32) -> Self {
        syntax.label(number.into()).map_or(Self::Other, Self::named)
    }

    pub fn named(label: &str) -> Self {
        const KNOWN: [(&str, Family); 10] = [
            ("ip", Family::Ip(4)),
            ("ipv4", Family::Ip(4)),
            ("ipv4z", Family::Ip(8)),
            ("ipv6", Family::Ip(16)),
            ("ipv6z", Family::Ip(20)),
            ("all802", Family::Mac),
            ("ieee802", Family::Mac),
            ("mac", Family::Mac),
            ("macAddress", Family::Mac),
            ("dns", Family::Dns),
        ];
        let known = KNOWN.iter().find(|(name, _)| name.eq_ignore_ascii_case(label));
        known.map_or(Self::Other, |(_, family)| *family)
    }

    pub fn size(self) -> Option<usize> {
        match self {
            Self::Ip(size) => Some(size),
            Self::Mac => Some(6),
            Self::Dns | Self::Other => None,
        }
    }
}
