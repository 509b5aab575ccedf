//! The defaults, addresses and variables that a collector and the commands have in common.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Result, ensure};

pub const DEFAULT_DATA_DIR: &str = "./trapline-data";
pub const DEFAULT_API: SocketAddr = loopback(8161);

pub const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

/// A port alone means loopback. The scheme is allowed since clients read the same variable.
pub fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text
        .trim()
        .trim_start_matches("http://")
        .trim_start_matches("https://")
        .trim_end_matches('/');
    let resolved = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    text.parse().ok().map(loopback).or_else(resolved).ok_or(
        "write an address and a port, such as 127.0.0.1:1162, or 0.0.0.0:1162 for every interface",
    )
}

pub fn secret_key_from_environment() -> Option<OsString> {
    std::env::var_os("TRAPLINE_SECRET_KEY").filter(|key| !key.is_empty())
}

/// An empty variable counts as none.
pub fn token_from_environment() -> Result<Option<String>> {
    let token = std::env::var_os("TRAPLINE_TOKEN").unwrap_or_default();
    let token = token.to_string_lossy().trim().to_owned();
    ensure!(
        token.bytes().all(|byte| matches!(byte, b' '..=b'~')),
        "TRAPLINE_TOKEN must be printable ASCII, since it is sent in an HTTP header"
    );
    Ok(Some(token).filter(|token| !token.is_empty()))
}
