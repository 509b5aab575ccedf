//! The ways in which a rule or an index label has bytes written as text.

use std::fmt::Write;
use std::net::IpAddr;

use trapline_config::ReadAs;

use super::address::write_ip;

/// False if `form` is no way of writing them, or if they do not fit it.
pub fn write_octets(bytes: &[u8], form: ReadAs, text: &mut String) -> bool {
    match (form, bytes.len()) {
        (ReadAs::ExactText, _) => write_exact(bytes, text),
        (ReadAs::LldpPortId, length) => {
            let is_text = str::from_utf8(bytes).is_ok_and(|it| !it.contains(char::is_control));
            let other = if length == 6 { ReadAs::UpperMac } else { ReadAs::Hex };
            return write_octets(bytes, if is_text { ReadAs::ExactText } else { other }, text);
        }
        (ReadAs::Mac, _) => write_groups(bytes, 1, false, text),
        (ReadAs::UpperMac, _) => write_groups(&fitted::<6>(bytes), 1, true, text),
        (ReadAs::Ipv4, _) | (ReadAs::Ip | ReadAs::FullIp, 4) => {
            write_ip(IpAddr::from(fitted::<4>(bytes)), text);
        }
        (ReadAs::Ip, 16) => write_ip(IpAddr::from(fitted::<16>(bytes)), text),
        (ReadAs::FullIpv6, _) | (ReadAs::FullIp, 16) => {
            write_groups(&fitted::<16>(bytes), 2, true, text);
        }
        (ReadAs::Hex | ReadAs::FullIp, 0) => {}
        (ReadAs::Hex | ReadAs::FullIp, length) => {
            text.push_str("0x");
            write_groups(bytes, length, true, text);
        }
        _ => return false,
    }
    true
}

/// Cut, or filled up with zeros.
fn fitted<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

/// In hex, with a colon between groups of `size` bytes.
fn write_groups(bytes: &[u8], size: usize, is_upper: bool, text: &mut String) {
    for (at, byte) in bytes.iter().enumerate() {
        if at > 0 && at % size == 0 {
            text.push(':');
        }
        _ = if is_upper { write!(text, "{byte:02X}") } else { write!(text, "{byte:02x}") };
    }
}

/// Each run of bytes that are no UTF-8 becomes one replacement character.
fn write_exact(bytes: &[u8], text: &mut String) {
    for (at, chunk) in bytes.utf8_chunks().enumerate() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() && (at == 0 || !chunk.valid().is_empty()) {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
}
