//! An agent's address, as people and other tools write it.
//!
//! Errors do not echo the text, since other tools write `community@host`.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

const SYNTAX: &str = "must be an IP address or a host name, with or without a port, \
    such as \"192.0.2.1\", \"sw1.example.com:161\" or \"[2001:db8::1]:161\"";
const PORT: &str = "the port must be from 1 to 65535";
const TRANSPORT: &str = "must be a UDP address; no other transport is supported";
const ONE_DEVICE: &str = "must be the address of one device";
const NETWORK: &str = "must be the address of one device, not of a network";
const BROADCAST: &str = "must be the address of one device, not a broadcast address";
const RANGE: &str = "must be one address, not a range; give each device an agent of its own";
const WILDCARD: &str =
    "must be one address, with no wildcard; give each device an agent of its own";
const LIST: &str = "must be one address, not a list; a device's other addresses go in `aliases`";
const PREFIX: &str =
    "must be an IP address with the length of its prefix, such as \"192.0.2.1/24\"";
const SCOPE: &str =
    "must be a link-local IPv6 address with its interface, such as \"fe80::1%eth0\"";
const NOT_FOUR: &str = "must be an IP address of four numbers, with dots between them";
const NOT_DECIMAL: &str = "must be written in decimal with no leading zeros, \
    which some programs read as octal or hex";
const NOT_OCTETS: &str = "must be an IP address whose four numbers are from 0 to 255";

/// The prefixes of net-snmp, and the schemes of Telegraf and of SNMP's own URIs.
const UDP: [&str; 7] = ["udp", "udp4", "udp6", "udpv6", "udpipv6", "ipv6", "snmp"];
const NOT_UDP: [&str; 9] =
    ["tcp", "tcp4", "tcp6", "tcpv6", "tcpipv6", "tlstcp", "dtlsudp", "ssh", "unix"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Ip(SocketAddr),
    Host { name: Box<str>, port: u16 },
}

impl Address {
    pub const DEFAULT_PORT: u16 = 161;

    /// Also takes what [`Address::fault`] objects to, since a store may hold that.
    pub(super) fn read(text: &str) -> Result<Self, &'static str> {
        Self::read_or(text, Self::DEFAULT_PORT)
    }

    pub(super) fn read_or(text: &str, default_port: u16) -> Result<Self, &'static str> {
        let (text, is_url) = without_transport(text.trim())?;
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains([':', '[']) => {
                (host, Some(port))
            }
            _ => (text, None),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let port = match port.map(str::parse) {
            None => default_port,
            Some(Ok(port @ 1..)) => port,
            Some(_) if text.contains('/') => return Err(SYNTAX),
            Some(_) => return Err(slip(text).unwrap_or(PORT)),
        };
        let socket = match (read_ip(host)?, host.split_once('%')) {
            (Some(ip), _) => SocketAddr::new(ip, port),
            // Only the parser for a whole socket address takes the number of an interface.
            (None, Some((ip, interface))) => match format!("[{host}]:{port}").parse() {
                Ok(socket) => socket,
                Err(_) => return Ok(Self::Host { name: scoped(ip, interface, is_url)?, port }),
            },
            _ if is_host_name(host) => return Ok(Self::Host { name: host.into(), port }),
            _ => return Err(slip(host).unwrap_or(SYNTAX)),
        };
        let is_one = !socket.ip().is_unspecified() && !socket.ip().is_multicast();
        is_one.then_some(Self::Ip(socket)).ok_or(ONE_DEVICE)
    }

    /// Why it is no device's, though it has the form of an address.
    pub(super) fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Ip(socket) => match socket.ip().to_canonical() {
                IpAddr::V4(Ipv4Addr::BROADCAST) => Some(BROADCAST),
                ip => (ip.is_unspecified() || ip.is_multicast()).then_some(ONE_DEVICE),
            },
            // One that could not be read is empty, and has had its fault.
            Self::Host { name, .. } if name.is_empty() || name.contains('%') => None,
            Self::Host { name, .. } if !name.contains(char::is_alphanumeric) => Some(SYNTAX),
            Self::Host { name, .. } => slip(name),
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Ip(socket) => socket.port(),
            Self::Host { port, .. } => *port,
        }
    }

    pub fn set_port(&mut self, new: u16) {
        match self {
            Self::Ip(socket) => socket.set_port(new),
            Self::Host { port, .. } => *port = new,
        }
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let address = Self::read(text)?;
        address.fault().map_or(Ok(address), Err)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(socket) => socket.fmt(f),
            Self::Host { name, port } if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self::Host { name, port } => write!(f, "{name}:{port}"),
        }
    }
}

/// Also says whether it was a URL.
fn without_transport(text: &str) -> Result<(&str, bool), &'static str> {
    // In `udp:161`, the word is the name of a host.
    let parts = text.split_once(':').filter(|(_, rest)| rest.parse::<u16>().is_err());
    let Some((word, rest)) = parts else { return Ok((text, false)) };
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    match rest.strip_prefix("//") {
        _ if is_among(&NOT_UDP) => Err(TRANSPORT),
        _ if !is_among(&UDP) => Ok((text, false)),
        Some(rest) => Ok((rest.strip_suffix('/').unwrap_or(rest), true)),
        None => Ok((rest.trim_start(), false)),
    }
}

/// With or without the prefix or the mask of its network. None if the text is something else.
pub(super) fn read_ip(text: &str) -> Result<Option<IpAddr>, &'static str> {
    let Some((ip, prefix)) = text.split_once('/') else { return Ok(text.parse().ok()) };
    let Ok(ip) = ip.parse() else { return Ok(None) };
    let (bits, width) = match ip {
        IpAddr::V4(ip) => (ip.to_bits().into(), 32_u32),
        IpAddr::V6(ip) => (ip.to_bits(), 128),
    };
    let of_mask = || {
        let mask = prefix.parse::<Ipv4Addr>().ok().filter(|_| ip.is_ipv4())?.to_bits();
        (mask.leading_ones() == mask.count_ones()).then(|| mask.count_ones())
    };
    let length = prefix.parse().ok().or_else(of_mask);
    let host_bits = length.and_then(|length| width.checked_sub(length)).ok_or(PREFIX)?;
    match ip {
        // A link between two devices has no address of its own.
        _ if host_bits <= 1 => Ok(Some(ip)),
        _ if bits.trailing_zeros() >= host_bits => Err(NETWORK),
        IpAddr::V4(_) if bits.trailing_ones() >= host_bits => Err(BROADCAST),
        _ => Ok(Some(ip)),
    }
}

/// It stays a name for the resolver, since an interface's number differs between machines and starts.
fn scoped(ip: &str, interface: &str, is_url: bool) -> Result<Box<str>, &'static str> {
    let ip = ip.parse().ok().filter(Ipv6Addr::is_unicast_link_local).ok_or(SCOPE)?;
    // A URL has `%25` for the percent sign.
    let interface = interface.strip_prefix("25").filter(|_| is_url).unwrap_or(interface);
    let is_name =
        interface.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
            && interface.contains(char::is_alphabetic)
            && interface.len() < 16;
    is_name.then(|| format!("{ip}%{interface}").into()).ok_or(SCOPE)
}

fn is_host_name(host: &str) -> bool {
    let mut labels = host.strip_suffix('.').unwrap_or(host).rsplit('.');
    let valid = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    host.len() <= 254 && labels.clone().all(valid) && !labels.next().is_some_and(is_decimal)
}

fn is_decimal(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(part: &str) -> bool {
    let digits = part.strip_prefix("0x").or_else(|| part.strip_prefix("0X"));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// What is wrong with a text that was meant for IP addresses, and is not one. A resolver would look
/// it up for ever or, worse, read `10.1`, `010.0.0.1` or `0x7f000001` as some other address.
fn slip(text: &str) -> Option<&'static str> {
    let is_first_of_more = |signs: &[char]| {
        text.split_once(signs).is_some_and(|(first, _)| first.trim().parse::<IpAddr>().is_ok())
    };
    let parts: Vec<_> = text.strip_suffix('.').unwrap_or(text).split('.').collect();
    let (first, last) = (parts.first()?, parts.last()?);
    let is_blank = |part: &&str| !part.is_empty() && part.chars().all(|char| "xX".contains(char));
    let has_digit_first = |part: &str| {
        part.trim_start_matches(['[', '{']).starts_with(|char: char| char.is_ascii_digit())
    };
    // No top-level domain begins with a digit, or has just one letter.
    let is_numeric = match parts.len() {
        1 => is_decimal(first) || is_hex(first),
        _ => has_digit_first(first) && (has_digit_first(last) || last.len() < 2 || is_blank(last)),
    };
    Some(match parts.len() {
        _ if text.contains(['*', '?']) => WILDCARD,
        _ if (is_numeric || text.contains([':', ' '])) && is_first_of_more(&['-', '–', '~']) => {
            RANGE
        }
        _ if is_first_of_more(&[',', ';', ' ', '\n']) => LIST,
        _ if !is_numeric || text.contains([':', '/']) => return None,
        _ if text.contains(['-', '[', '{']) => RANGE,
        _ if parts.iter().any(is_blank) => WILDCARD,
        _ if parts.iter().any(|part| part.len() > 1 && part.starts_with('0')) => NOT_DECIMAL,
        4 => NOT_OCTETS,
        _ => NOT_FOUR,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_as_typed() {
        for (text, address) in [
            (" 192.0.2.1 ", "192.0.2.1:161"),
            ("udp://192.0.2.1:1161", "192.0.2.1:1161"),
            ("::1", "[::1]:161"),
            ("2001:DB8::1", "[2001:db8::1]:161"),
            ("[2001:db8::1]", "[2001:db8::1]:161"),
            ("[fe80::1%2]:162", "[fe80::1%2]:162"),
            ("sw1.example.com", "sw1.example.com:161"),
            ("localhost:1161", "localhost:1161"),
            ("udp4://192.0.2.1:162", "192.0.2.1:162"),
            ("udp6://[2001:db8::1]:162/", "[2001:db8::1]:162"),
            ("udp:192.0.2.1:162", "192.0.2.1:162"),
            ("UDP: [192.0.2.1]:162", "192.0.2.1:162"),
            ("udp:sw1", "sw1:161"),
            ("udp:162", "udp:162"),
            ("udpipv6:[::1]:162", "[::1]:162"),
            ("udp6:2001:db8::1", "[2001:db8::1]:161"),
            ("192.0.2.1/24", "192.0.2.1:161"),
            ("192.0.2.1/255.255.255.0", "192.0.2.1:161"),
            ("192.0.2.255/23", "192.0.2.255:161"),
            ("192.0.2.0/31", "192.0.2.0:161"),
            ("192.0.2.0/32", "192.0.2.0:161"),
            ("2001:db8::2/64", "[2001:db8::2]:161"),
            ("2001:db8::/127", "[2001:db8::]:161"),
            ("2001:db8::/128", "[2001:db8::]:161"),
            ("[FE80::1%eth0]:162", "[fe80::1%eth0]:162"),
            ("fe80::1%br-lan.10", "[fe80::1%br-lan.10]:161"),
            ("udp6://[fe80::1%25eth0]", "[fe80::1%eth0]:161"),
            ("192.0.2.1.example.com", "192.0.2.1.example.com:161"),
            ("192.0.2.1-a.example.com", "192.0.2.1-a.example.com:161"),
            ("192-0-2-1.example", "192-0-2-1.example:161"),
            ("3com-1", "3com-1:161"),
            ("sw1.2a", "sw1.2a:161"),
        ] {
            let read = text.parse::<Address>().unwrap_or_else(|fault| panic!("{text}: {fault}"));
            assert_eq!(read.to_string(), address);
            assert_eq!(address.parse(), Ok(read));
        }
    }

    #[test]
    fn slips_are_refused_with_their_cause() {
        for (texts, cause) in [
            ("127.84.0.1-14|192.0.2.1-14:161|192.0.2.1-192.0.2.9|192.0.2.1 - 192.0.2.9", RANGE),
            ("192.0.2-3.1|192.0.2.1-|2001:db8::1-14|192.0.2.[1-9]|udp:192.0.2.1-9", RANGE),
            ("192.0.2.*|192.0.2.x|192.0.X.XXX|192.0.2.1?|sw*.example.com", WILDCARD),
            ("192.0.2.1,192.0.2.2|192.0.2.1 192.0.2.2|::1, ::2", LIST),
            ("192.0.2|127.1|2130706433|192.0.2.1.161|192.0.2.1.1a", NOT_FOUR),
            ("010.0.0.1|192.000.002.001|0x7f000001|0x7f.1|127.0.0.0x1", NOT_DECIMAL),
            ("192.0.2.256|192.0.2.1O|192.0.2.l|192.0.2.1_161", NOT_OCTETS),
            ("192.0.2.0/24|2001:db8::/64|192.0.2.64/255.255.255.192", NETWORK),
            ("192.0.2.255/24|255.255.255.255", BROADCAST),
            ("192.0.2.1/33|192.0.2.1/|192.0.2.1/255.0.255.0|::1/129", PREFIX),
            ("0.0.0.0|224.0.0.1|::ffff:0.0.0.0", ONE_DEVICE),
            ("fe80::1%|2001:db8::1%eth0|192.0.2.1%eth0|fe80::1%a b", SCOPE),
            ("tcp://h|tcp:192.0.2.1:161|dtlsudp:h", TRANSPORT),
            ("h:0|h:65536|h:", PORT),
            ("|:161|a..b|[::1|two words|-|http://h|public@h", SYNTAX),
        ] {
            for text in texts.split('|') {
                assert_eq!(text.parse::<Address>(), Err(cause), "{text}");
            }
        }
    }
}
