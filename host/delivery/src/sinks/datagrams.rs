//! Sends over UDP: at a pace that a receiver can follow, and minding a port that is closed.
//!
//! A datagram counts as delivered once the time has passed in which ICMP would have refused it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::thread::sleep;
use std::time::{Duration, Instant};

use trapline_config::Address;
use trapline_model::time::SECOND;

use super::payload::RecordId;
use super::resolve::resolve;
use super::{Failure, Payload};

/// The largest UDP payload over IPv4.
pub const MOST_BYTES: usize = 65_507;
pub const TOO_LARGE: &str = "it does not fit a datagram";
/// A round trip within a continent.
pub const REFUSAL_TIME: Duration = Duration::from_millis(50);
/// How far sending may run ahead of its pace, or catch up at once.
const BURST_TIME: Duration = Duration::from_millis(2);
/// An attempt ends after this, so that a change of the output need not wait.
const ATTEMPT_TIME: Duration = Duration::from_secs(1);
const LOOKUP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Datagrams {
    address: Address,
    /// With the time of its lookup. It is made anew after a failure.
    socket: Option<(UdpSocket, Instant)>,
    /// Each failure moves on to the next address of a name.
    failures: usize,
    interval: Duration,
    next_at: Instant,
}

/// Sends nothing.
pub fn connect(remote: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr =
        if remote.is_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(remote).map(|()| socket)
}

impl Datagrams {
    pub fn new(address: Address, max_rate: u32) -> Self {
        let interval = Duration::from_secs(1) / max_rate.max(1);
        Self { address, socket: None, failures: 0, interval, next_at: Instant::now() }
    }

    /// Connected to the receiver.
    pub fn socket(&mut self) -> Result<&UdpSocket, Failure> {
        let socket = match self.socket.take() {
            Some(known) if known.1.elapsed() < LOOKUP_INTERVAL => known,
            known => (self.look_up(known.map(|(socket, _)| socket))?, Instant::now()),
        };
        Ok(&self.socket.insert(socket).0)
    }

    /// A lookup that fails keeps the last address.
    fn look_up(&mut self, known: Option<UdpSocket>) -> Result<UdpSocket, Failure> {
        let peer = known.as_ref().and_then(|socket| socket.peer_addr().ok());
        match (resolve(&self.address), known) {
            (Ok(found), Some(known)) if peer.is_some_and(|peer| found.contains(&peer)) => Ok(known),
            (Ok(found), _) => {
                connect(found[self.failures % found.len()]).map_err(|error| self.failure(&error))
            }
            (Err(failure), known) => known.ok_or(failure),
        }
    }

    /// Gives the socket up.
    pub fn failure(&mut self, error: &io::Error) -> Failure {
        (self.socket, self.failures) = (None, self.failures.wrapping_add(1));
        let message = match error.kind() {
            ErrorKind::ConnectionRefused => format!("nothing listens on UDP at {}", self.address),
            _ => format!("{}: {error}", self.address),
        };
        // Linux sends one refusal a second. A try that came sooner would pass for delivered.
        Failure { pause: SECOND, ..Failure::new(message) }
    }

    /// Sends the records that wait, each as `wrap` makes it, but for those that it takes too long for.
    pub fn send(
        &mut self,
        payload: &mut Payload<'_>,
        mut wrap: impl FnMut(&[u8], &mut Vec<u8>),
    ) -> Result<(), Failure> {
        let (began, mut datagram) = (Instant::now(), Vec::new());
        let mut sent: VecDeque<(Instant, RecordId)> = VecDeque::new();
        for record in payload.records().into_iter().take_while(|_| began.elapsed() < ATTEMPT_TIME) {
            datagram.clear();
            wrap(payload.bytes(record), &mut datagram);
            if datagram.len() > MOST_BYTES {
                payload.reject(record, &TOO_LARGE.into());
                continue;
            }
            let time = self.wait_for_turn();
            self.socket()?.send(&datagram).map_err(|error| self.failure(&error))?;
            while let Some((_, earlier)) = sent.pop_front_if(|(at, _)| time > *at + REFUSAL_TIME) {
                payload.deliver(earlier);
            }
            sent.push_back((time, record));
        }
        if let Some((socket, _)) = self.socket.as_ref().filter(|_| !sent.is_empty()) {
            sleep(REFUSAL_TIME);
            if let Some(error) = socket.take_error().unwrap_or_else(Some) {
                return Err(self.failure(&error));
            }
        }
        sent.into_iter().for_each(|(_, record)| payload.deliver(record));
        Ok(())
    }

    fn wait_for_turn(&mut self) -> Instant {
        let ahead = self.next_at.saturating_duration_since(Instant::now());
        if ahead > BURST_TIME {
            sleep(ahead);
        }
        let time = Instant::now();
        self.next_at =
            self.next_at.max(time.checked_sub(BURST_TIME).unwrap_or(time)) + self.interval;
        time
    }
}
