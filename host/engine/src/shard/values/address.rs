//! Addresses as `Display` writes them, which for IPv4 takes longer than the rest of a trap.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// Has room for the longest IPv4 address with its port.
#[derive(Default)]
struct Digits {
    bytes: [u8; 32],
    length: usize,
}

impl Digits {
    /// A byte that is not kept is written over, since a branch on it could not be predicted.
    #[inline(always)]
    fn put(&mut self, byte: u8, is_kept: bool) {
        self.bytes[self.length % 32] = byte;
        self.length += usize::from(is_kept);
    }

    #[inline(always)]
    fn number<const N: usize>(&mut self, number: u32, units: [u32; N]) {
        for unit in units {
            self.put(b'0' + (number / unit % 10) as u8, number >= unit || unit == 1);
        }
    }

    #[inline(always)]
    fn of(address: Ipv4Addr) -> Self {
        let mut digits = Self::default();
        for (position, octet) in address.octets().into_iter().enumerate() {
            digits.put(b'.', position > 0);
            digits.number(octet.into(), [100, 10, 1]);
        }
        digits
    }

    #[inline(always)]
    fn append_to(&self, text: &mut String) {
        // A copy of fixed length takes no branch either.
        let end = text.len() + self.length;
        text.push_str(str::from_utf8(&self.bytes).unwrap_or_default());
        text.truncate(end);
    }
}

pub fn write_ip(address: IpAddr, text: &mut String) {
    match address {
        IpAddr::V4(v4) => Digits::of(v4).append_to(text),
        IpAddr::V6(v6) => drop(write!(text, "{v6}")),
    }
}

pub fn write_with_port(address: SocketAddr, text: &mut String) {
    let SocketAddr::V4(v4) = address else {
        let _ = write!(text, "{address}");
        return;
    };
    let mut digits = Digits::of(*v4.ip());
    digits.put(b':', true);
    digits.number(v4.port().into(), [10_000, 1_000, 100, 10, 1]);
    digits.append_to(text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_written_as_display_writes_them() {
        let ips = (0..=255).map(|n| IpAddr::from([n, 255 - n, n / 3, n | 100]));
        let ips = ips.chain([[0; 4].into(), [255; 4].into(), [7_u16; 8].into()]);
        for ip in ips {
            for port in [0, 9, 10, 162, 1_000, 10_000, 65_535] {
                let (address, mut text) = (SocketAddr::new(ip, port), String::new());
                write_ip(ip, &mut text);
                write_with_port(address, &mut text);
                assert_eq!(text, format!("{ip}{address}"));
            }
        }
    }
}
