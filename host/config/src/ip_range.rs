//! The addresses that a scan is given.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::str::FromStr;

const SYNTAX: &str = "must be a network, an address or a range, such as \"192.0.2.0/24\", \
    \"192.0.2.7\" or \"192.0.2.10-192.0.2.50\"";
const NOT_UNICAST: &str = "holds multicast, broadcast or reserved addresses, which no device has";
const LINK_LOCAL: &str = "holds link-local IPv6 addresses, which need an interface";

/// A network, a range, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpRange {
    first: IpAddr,
    last: IpAddr,
    /// Of a network.
    prefix: Option<u32>,
}

impl IpRange {
    /// Both families on one scale, on which IPv4 is where IPv6 maps it.
    pub fn number(address: IpAddr) -> u128 {
        match address {
            IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
            IpAddr::V6(v6) => v6.to_bits(),
        }
    }

    pub fn address(number: u128) -> IpAddr {
        Ipv6Addr::from_bits(number).to_canonical()
    }

    pub fn numbers(&self) -> RangeInclusive<u128> {
        Self::number(self.first)..=Self::number(self.last)
    }

    pub fn size(&self) -> u128 {
        (Self::number(self.last) - Self::number(self.first)).saturating_add(1)
    }

    /// The network's own address and, for IPv4, its broadcast address. A link of two has neither.
    pub fn reserved(&self) -> impl Iterator<Item = IpAddr> {
        let is_network = self.prefix.is_some() && self.size() > 2;
        let both = [Some(self.first), Some(self.last).filter(IpAddr::is_ipv4)];
        both.into_iter().flatten().filter(move |_| is_network)
    }

    /// Why it cannot be scanned.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        match (self.first, self.last) {
            (IpAddr::V4(first), IpAddr::V4(last)) => {
                (first.octets()[0] == 0 || last.octets()[0] >= 224).then_some(NOT_UNICAST)
            }
            (IpAddr::V6(first), IpAddr::V6(last))
                if first.is_unicast_link_local() || last.is_unicast_link_local() =>
            {
                Some(LINK_LOCAL)
            }
            (first, last) => {
                let is_low = Self::number(first) >> 64 == 0 && !last.is_loopback();
                (is_low || first.is_unspecified() || last.is_multicast()).then_some(NOT_UNICAST)
            }
        }
    }

    fn network(address: IpAddr, length: &str) -> Result<Self, &'static str> {
        let of_mask = || {
            let mask = length.parse::<Ipv4Addr>().ok().filter(|_| address.is_ipv4())?.to_bits();
            (mask.leading_ones() == mask.count_ones()).then(|| mask.count_ones())
        };
        let prefix = length.parse().ok().or_else(of_mask).ok_or(SYNTAX)?;
        let width: u32 = if address.is_ipv4() { 32 } else { 128 };
        let host_bits = width.checked_sub(prefix).ok_or("has a prefix that is too long")?;
        let hosts = u128::MAX.checked_shr(128 - host_bits).unwrap_or(0);
        let of_family = |number| match address {
            IpAddr::V4(_) => Self::address(number),
            IpAddr::V6(_) => Ipv6Addr::from_bits(number).into(),
        };
        let number = Self::number(address);
        let (first, last) = (of_family(number & !hosts), of_family(number | hosts));
        Ok(Self { first, last, prefix: Some(prefix) })
    }
}

impl FromStr for IpRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let address =
            |text: &str| text.trim().parse().map(|ip: IpAddr| ip.to_canonical()).or(Err(SYNTAX));
        if let Some((network, length)) = text.split_once('/') {
            return Self::network(address(network)?, length.trim());
        }
        let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
        let first = address(first)?;
        let last = match (first, last.trim().parse()) {
            (IpAddr::V4(first), Ok(octet)) => {
                let [a, b, c, _] = first.octets();
                IpAddr::from([a, b, c, octet])
            }
            _ => address(last)?,
        };
        if first.is_ipv4() != last.is_ipv4() || first > last {
            return Err("must go from a lower to a higher address of one family");
        }
        Ok(Self { first, last, prefix: None })
    }
}

impl fmt::Display for IpRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.prefix {
            Some(prefix) => write!(f, "{}/{prefix}", self.first),
            None if self.first == self.last => self.first.fmt(f),
            None => write!(f, "{}-{}", self.first, self.last),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_typed_and_back() {
        for (text, written, size) in [
            ("192.0.2.77/24", "192.0.2.0/24", 256),
            ("192.0.2.0 / 255.255.255.252", "192.0.2.0/30", 4),
            ("192.0.2.7", "192.0.2.7", 1),
            ("192.0.2.7/32", "192.0.2.7/32", 1),
            ("192.0.2.10-50", "192.0.2.10-192.0.2.50", 41),
            ("192.0.2.255 – 192.0.3.0", "192.0.2.255-192.0.3.0", 2),
            ("2001:DB8::1/120", "2001:db8::/120", 256),
            ("::/0", "::/0", u128::MAX),
        ] {
            let range: IpRange = text.parse().unwrap();
            assert_eq!((&*range.to_string(), range.size()), (written, size));
            assert_eq!(written.parse(), Ok(range));
        }
        for text in ["", "sw1", "192.0.2.*", "192.0.2.0/33", "192.0.2.9-1", "192.0.2.1-::1", "10.1"]
        {
            assert!(text.parse::<IpRange>().is_err(), "{text}");
        }
    }

    #[test]
    fn only_addresses_that_a_device_can_have_are_scanned() {
        let fault = |text: &str| text.parse::<IpRange>().unwrap().fault();
        for text in ["224.0.0.0/24", "255.255.255.255", "0.0.0.0/24", "::", "ff02::1", "fe80::/120"]
        {
            assert!(fault(text).is_some(), "{text}");
        }
        assert_eq!(["127.0.0.0/24", "::1", "2001:db8::/120"].map(fault), [None; 3]);
    }
}
