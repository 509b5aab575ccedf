//! UDP sockets that move many datagrams with each system call.

mod datagram;
#[cfg(target_os = "linux")]
mod steering;
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
#[cfg_attr(target_os = "linux", path = "linux.rs")]
mod sys;
mod waiter;

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use socket2::{Domain, Type};
use trapline_model::time::Micros;

pub use self::datagram::{BATCH, Path};
use self::datagram::{Datagram, Received, SLOT};
pub use self::waiter::Waiter;

/// What is asked of the kernel for each direction. It may give less.
pub const BUFFER_BYTES: usize = 16 << 20;

pub struct Socket {
    udp: UdpSocket,
    receive_buffer: usize,
    /// The kernel gives a broadcast to each socket on the port, so only the first takes it.
    ignores_broadcasts: bool,
}

impl Socket {
    /// A socket that never blocks. With `dual_stack`, one bound to `[::]` also takes IPv4.
    pub fn bind(address: SocketAddr, dual_stack: bool) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(!dual_stack)?;
        }
        socket.bind(&address.into())?;
        Self::new(socket.into())
    }

    pub fn new(udp: UdpSocket) -> io::Result<Self> {
        udp.set_nonblocking(true)?;
        sys::enlarge_buffers(&udp, BUFFER_BYTES);
        Ok(Self {
            receive_buffer: socket2::SockRef::from(&udp).recv_buffer_size()?,
            udp,
            ignores_broadcasts: false,
        })
    }

    /// The size of its buffer, if that is less than was asked for.
    pub fn capped_buffer(&self) -> Option<usize> {
        // Linux doubles the size, for its own counters.
        let given = self.receive_buffer >> u8::from(cfg!(target_os = "linux"));
        (given < BUFFER_BYTES).then_some(given)
    }

    /// Whether each datagram that is received says when it came. Once this has been on, the kernel
    /// goes on noting that, so it also holds for those that are waiting when it is turned on again.
    pub fn report_arrivals(&self, is_on: bool) -> io::Result<()> {
        sys::report_arrivals(&self.udp, is_on)
    }

    /// From now on, each datagram that is received says which local address it came to.
    pub fn report_destinations(&self) -> io::Result<()> {
        // One that is bound to a single address has nothing to learn, and the report costs.
        match self.local_address()?.ip().is_unspecified() {
            true => sys::report_destinations(&self.udp),
            false => Ok(()),
        }
    }

    /// A second socket on the same port, with a buffer of its own. It gets the datagrams of the
    /// senders that are [diverted](Self::divert). A plain bind of the port still fails.
    pub fn open_flood_socket(&self) -> io::Result<Self> {
        let second = Self::new(sys::open_flood_socket(&self.udp)?)?;
        sys::report_destinations(&second.udp)?;
        Ok(Self { ignores_broadcasts: true, ..second })
    }

    /// From now on, the datagrams of these senders and of no others go to the flood socket.
    pub fn divert(&self, senders: &[IpAddr]) -> io::Result<()> {
        sys::divert(&self.udp, senders)
    }

    /// From now on, the kernel cuts what is sent into datagrams of this length, up to [`BATCH`] of
    /// them. That costs a fraction of sending them one by one.
    pub fn set_segment_size(&self, bytes: u16) -> io::Result<()> {
        sys::set_segment_size(&self.udp, bytes)
    }

    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.udp.local_addr()
    }

    /// How many datagrams the kernel has dropped for want of room, modulo 2^32.
    pub fn kernel_drops(&self) -> u32 {
        sys::kernel_drops(&self.udp)
    }

    /// How long a busy reader may sleep to let datagrams gather. A wake-up costs as much as a
    /// dozen datagrams, but the buffer, at about 1 KiB for each, must last at a million a second.
    pub fn gathering_time(&self, most: Duration) -> Duration {
        Duration::from_micros(self.receive_buffer as u64 / 1024).min(most)
    }

    /// Fills `inbox` with what is waiting, up to [`BATCH`] datagrams, and says how many.
    pub fn receive(&self, inbox: &mut Inbox) -> usize {
        inbox.received.clear();
        sys::receive(&self.udp, &mut inbox.buffer, &mut inbox.received);
        let count = inbox.received.len();
        if self.ignores_broadcasts {
            inbox.received.retain(|datagram| !datagram.is_broadcast);
        }
        count
    }

    /// Sends until `outbox` is empty or the kernel has no room. Gives the number that it refused.
    pub fn send(&self, outbox: &mut Outbox) -> u64 {
        self.send_while(outbox, || true)
    }

    /// As [`send`](Self::send), but it asks before each system call.
    pub fn send_while(&self, outbox: &mut Outbox, may_send: impl Fn() -> bool) -> u64 {
        let (mut done, mut refused) = (0, 0);
        while done < outbox.queued.len() && may_send() {
            let end = outbox.queued.len().min(done + BATCH);
            match sys::send(&self.udp, &outbox.bytes, &outbox.queued[done..end]) {
                Ok(count) => done += count,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => (done, refused) = (done + 1, refused + 1),
            }
        }
        outbox.forget(done);
        refused
    }
}

impl AsRawFd for Socket {
    fn as_raw_fd(&self) -> RawFd {
        self.udp.as_raw_fd()
    }
}

pub struct Inbox {
    buffer: Vec<u8>,
    received: Vec<Received>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { buffer: vec![0; BATCH * SLOT], received: Vec::with_capacity(BATCH) }
    }
}

impl Inbox {
    pub fn iter(&self) -> impl Iterator<Item = (Path, &[u8])> {
        self.received.iter().map(|one| (one.path, &self.buffer[one.range.clone()]))
    }

    /// When each came, by the wall clock, if the socket reports that.
    pub fn arrivals(&self) -> impl Iterator<Item = Option<Micros>> {
        self.received.iter().map(|one| one.arrival)
    }
}

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    queued: Vec<Datagram>,
}

impl Outbox {
    /// Adds the datagram that `write` appends, unless that is empty.
    pub fn push(&mut self, path: impl Into<Path>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        if self.bytes.len() > start {
            self.queued.push((path.into(), start..self.bytes.len()));
        }
    }

    pub fn len(&self) -> usize {
        self.queued.len()
    }

    pub fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Path, &[u8])> {
        self.queued.iter().map(|(path, range)| (*path, &self.bytes[range.clone()]))
    }

    pub fn clear(&mut self) {
        self.forget(self.queued.len());
    }

    fn forget(&mut self, count: usize) {
        self.queued.drain(..count);
        let gone = self.queued.first().map_or(self.bytes.len(), |(_, range)| range.start);
        self.bytes.drain(..gone);
        self.queued.iter_mut().for_each(|(_, range)| *range = range.start - gone..range.end - gone);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datagrams_cross_loopback_in_order_with_their_addresses() {
        for address in ["127.0.0.1:0", "[::1]:0"] {
            let [sender, receiver] =
                [(); 2].map(|()| Socket::bind(address.parse().unwrap(), false).unwrap());
            sys::report_destinations(&receiver.udp).unwrap();
            let (to, mut outbox) = (receiver.local_address().unwrap(), Outbox::default());
            // One is too long for UDP, and must cost only itself.
            for length in (1..=70).chain([70_000, 60_000]) {
                outbox.push(Path { remote: to, local: Some(to.ip()) }, |out| {
                    out.resize(out.len() + length, 7)
                });
            }
            assert_eq!((sender.send(&mut outbox), outbox.len()), (1, 0));

            let (mut inbox, mut lengths) = (Inbox::default(), Vec::new());
            for _ in 0..1000 {
                if receiver.receive(&mut inbox) == 0 && lengths.len() < 71 {
                    std::thread::sleep(Duration::from_millis(5));
                }
                for (path, bytes) in inbox.iter() {
                    assert_eq!(path.remote, sender.local_address().unwrap());
                    assert_eq!(path.local, cfg!(target_os = "linux").then(|| to.ip()));
                    lengths.push(bytes.len());
                }
            }
            assert_eq!(lengths, (1..=70).chain([60_000]).collect::<Vec<_>>());
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod flood_sockets {
    use super::*;

    /// The senders of what has come. On loopback a datagram is there once it is sent.
    fn senders(socket: &Socket) -> Vec<String> {
        let mut inbox = Inbox::default();
        socket.receive(&mut inbox);
        inbox.iter().map(|(path, _)| path.peer().ip().to_string()).collect()
    }

    #[test]
    fn only_diverted_senders_reach_the_flood_socket_and_the_port_stays_taken() {
        for (to, all) in [("127.0.0.1", &["127.0.0.2", "127.0.0.3"][..]), ("::1", &["::1"])] {
            let socket = Socket::bind((to.parse::<IpAddr>().unwrap(), 0).into(), false).unwrap();
            let (flood_socket, address) =
                (socket.open_flood_socket().unwrap(), socket.local_address().unwrap());
            assert!(Socket::bind(address, false).is_err());
            for diverted in [0, 1, 0] {
                socket
                    .divert(&Vec::from_iter(all[..diverted].iter().map(|ip| ip.parse().unwrap())))
                    .unwrap();
                for sender in all {
                    UdpSocket::bind((*sender, 0)).unwrap().send_to(b"trap", address).unwrap();
                }
                assert_eq!(
                    [senders(&flood_socket), senders(&socket)],
                    [&all[..diverted], &all[diverted..]]
                );
            }
        }
    }
}
