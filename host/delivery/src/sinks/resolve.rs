//! The addresses of a server, looked up when they are needed.

use std::net::{SocketAddr, ToSocketAddrs};

use trapline_config::Address;

use super::Failure;

/// Never none. IPv4 comes first, as more servers listen there.
pub fn resolve(address: &Address) -> Result<Vec<SocketAddr>, Failure> {
    let found = match address {
        Address::Ip(socket) => Ok(vec![*socket]),
        Address::Host { name, port } => (&**name, *port).to_socket_addrs().map(Vec::from_iter),
    };
    match found {
        Ok(mut found) if !found.is_empty() => {
            found.sort_by_key(SocketAddr::is_ipv6);
            Ok(found)
        }
        Ok(_) => Err(Failure::new(format!("{address} has no address"))),
        Err(error) => Err(Failure::new(format!("{address}: {error}"))),
    }
}
