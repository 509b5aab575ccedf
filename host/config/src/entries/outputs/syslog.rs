//! The keys of a syslog output.

use std::time::Duration;

use serde_json::json;

use super::network::{ClientTls, max_rate, timeout};
use crate::address::Address;
use crate::declare::*;

table! {
    /// An output that sends each record as a message of RFC 5424.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Syslog {
        /// The server, after udp://, tcp:// or tls://.
        pub url: SyslogUrl = key("url", URL).required_or(no_url),
        /// Over UDP, messages a second.
        pub max_rate: u32 = max_rate(),
        /// For a connection, or for the server to take more.
        pub timeout: Duration = timeout(),
        /// The keys for TLS.
        pub tls: ClientTls = inline(),
    }
    finish: check_tls;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyslogUrl {
    pub transport: SyslogTransport,
    pub address: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyslogTransport {
    Udp,
    Tcp,
    Tls,
}

impl SyslogTransport {
    /// And its usual port.
    fn scheme(self) -> (&'static str, u16) {
        match self {
            Self::Udp => ("udp", 514),
            Self::Tcp => ("tcp", 514),
            Self::Tls => ("tls", 6514),
        }
    }
}

const URL: Plain<SyslogUrl> = Plain {
    read: |field| field.parsed(url),
    write: |url| displayed(&format_args!("{}://{}", url.transport.scheme().0, url.address)),
    schema: |_| {
        let pattern = r"^(udp|tcp|tls)://[^\s/@?#]+/?$";
        string(MAX_TEXT_BYTES, json!({"pattern": pattern, "examples": ["tcp://logs.example:514"]}))
    },
};

fn url(text: &str) -> Result<SyslogUrl, &'static str> {
    use SyslogTransport::{Tcp, Tls, Udp};
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    let is_named = |transport: &SyslogTransport| transport.scheme().0.eq_ignore_ascii_case(scheme);
    let transport = [Udp, Tcp, Tls].into_iter().find(is_named);
    let transport = transport.ok_or("must begin with udp:// or tcp:// or tls://")?;
    let address = Some(rest.strip_suffix('/').unwrap_or(rest))
        .filter(|rest| !rest.contains(['/', '@', '?', '#']))
        .and_then(|rest| Address::read_or(rest, transport.scheme().1).ok())
        .filter(|address| address.fault().is_none())
        .ok_or("must name one host, with or without a port, such as \"tcp://logs.example:514\"")?;
    Ok(SyslogUrl { transport, address })
}

fn no_url() -> SyslogUrl {
    let address = Address::Host { name: Box::default(), port: 0 };
    SyslogUrl { transport: SyslogTransport::Tls, address }
}

fn check_tls(syslog: Syslog, keys: &Keys) -> Syslog {
    if syslog.url.transport != SyslogTransport::Tls {
        ClientTls::refuse_keys(keys, "needs a `url` that begins with tls://");
    }
    syslog
}
