//! What a socket and its system calls both know of a datagram.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use trapline_model::time::Micros;

/// Datagrams for each system call. More saves little, and each takes a full-sized buffer.
pub const BATCH: usize = 64;

/// Room for the largest datagram. Not a power of two, which would put all in one set of the cache.
pub const SLOT: usize = 65_536 + 448;

/// The two ends of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub remote: SocketAddr,
    /// Where absent, it is unknown, or left to the kernel.
    pub local: Option<IpAddr>,
}

impl Path {
    /// The remote end, with an IPv4 address as such even if it came through an IPv6 socket.
    pub fn peer(&self) -> SocketAddr {
        SocketAddr::new(self.remote.ip().to_canonical(), self.remote.port())
    }
}

impl From<SocketAddr> for Path {
    fn from(remote: SocketAddr) -> Self {
        Self { remote, local: None }
    }
}

pub type Datagram = (Path, Range<usize>);

pub struct Received {
    pub path: Path,
    pub range: Range<usize>,
    /// By the wall clock.
    pub arrival: Option<Micros>,
    /// Or a multicast.
    pub is_broadcast: bool,
}
