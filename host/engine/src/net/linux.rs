//! The system calls that the standard library lacks. This is the only `unsafe` code in the host.
//!
//! `recvmmsg` and `sendmmsg` take arrays of raw pointers. Each pointer here is to a local array or
//! a borrowed slice that outlives the call, and comes with that memory's true length.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use libc::{
    c_int, cmsghdr, in_pktinfo, in6_pktinfo, iovec, mmsghdr, msghdr, sockaddr_in, sockaddr_in6,
    socklen_t, timeval,
};

use super::datagram::{BATCH, Datagram, Received, SLOT};
use super::steering;

/// Both begin with the family.
#[repr(C)]
#[derive(Clone, Copy)]
union Address {
    v4: sockaddr_in,
    v6: sockaddr_in6,
}

#[repr(C)]
#[derive(Clone, Copy)]
union PacketInfo {
    v4: in_pktinfo,
    v6: in6_pktinfo,
}

/// The one control message that is sent. A header's size is a multiple of the alignment
/// of control data, so `info` lies where `CMSG_DATA` points.
#[repr(C)]
#[derive(Clone, Copy)]
struct Control {
    header: cmsghdr,
    info: PacketInfo,
}

/// Room for a time stamp and both kinds of packet information, each after its header.
type Reports = [u64; 13];

/// What one message's header points to.
#[derive(Clone, Copy)]
struct Parts<C> {
    address: Address,
    data: iovec,
    control: C,
}

/// Only for `Control` and `Reports`.
fn blank<C>() -> ([mmsghdr; BATCH], [Parts<C>; BATCH]) {
    // SAFETY: these are C structs of integers and raw pointers, for which zero is valid.
    unsafe { zeroed() }
}

fn link<C>(
    message: &mut mmsghdr,
    parts: &mut Parts<C>,
    address_length: usize,
    control_length: usize,
) {
    let header = &mut message.msg_hdr;
    (header.msg_name, header.msg_namelen) =
        ((&raw mut parts.address).cast(), address_length as socklen_t);
    (header.msg_iov, header.msg_iovlen) = (&raw mut parts.data, 1);
    if control_length > 0 {
        (header.msg_control, header.msg_controllen) =
            ((&raw mut parts.control).cast(), control_length as _);
    }
}

pub fn receive(udp: &UdpSocket, buffer: &mut [u8], received: &mut Vec<Received>) {
    let (mut messages, mut parts) = blank::<Reports>();
    let mut slots = 0;
    for ((message, parts), slot) in
        messages.iter_mut().zip(&mut parts).zip(buffer.chunks_exact_mut(SLOT))
    {
        parts.data = iovec { iov_base: slot.as_mut_ptr().cast(), iov_len: slot.len() };
        link(message, parts, size_of::<Address>(), size_of::<Reports>());
        slots += 1;
    }
    // SAFETY: see the top of the file. The first `slots` messages are linked.
    let count =
        unsafe { libc::recvmmsg(udp.as_raw_fd(), messages.as_mut_ptr(), slots, 0, null_mut()) };
    for (position, (message, parts)) in
        messages.iter().zip(&parts).take(count.max(0) as usize).enumerate()
    {
        let start = position * SLOT;
        let range = start..start + SLOT.min(message.msg_len as usize);
        let path = remote(&parts.address).into();
        let mut datagram = Received { path, range, arrival: None, is_broadcast: false };
        read_reports(&message.msg_hdr, &mut datagram);
        received.push(datagram);
    }
}

fn remote(address: &Address) -> SocketAddr {
    // SAFETY: the union was zeroed whole, and every bit pattern is valid for each of its fields.
    let (v4, v6) = unsafe { (address.v4, address.v6) };
    if c_int::from(v4.sin_family) == libc::AF_INET {
        return (v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port)).into();
    }
    let (ip, port) = (v6.sin6_addr.s6_addr.into(), u16::from_be(v6.sin6_port));
    SocketAddrV6::new(ip, port, 0, v6.sin6_scope_id).into()
}

/// Only for C structs of integers. None if the message was cut short.
fn content<T>(report: *const cmsghdr) -> Option<T> {
    // SAFETY: `report` comes from the `CMSG` macros, so it lies in the control buffer, and so does
    // all that its length counts. Every bit pattern is a valid `T`.
    unsafe {
        let is_whole = (*report).cmsg_len >= libc::CMSG_LEN(size_of::<T>() as u32) as _;
        is_whole.then(|| libc::CMSG_DATA(report).cast::<T>().read_unaligned())
    }
}

#[inline]
fn read_reports(message: &msghdr, datagram: &mut Received) {
    // SAFETY: the kernel has filled the control buffer, which is aligned, and has set its length.
    let mut next = unsafe { libc::CMSG_FIRSTHDR(message) };
    // SAFETY: the macros give a header inside that buffer, or null.
    while let Some(&cmsghdr { cmsg_level, cmsg_type, .. }) = unsafe { next.as_ref() } {
        match (cmsg_level, cmsg_type) {
            (libc::SOL_SOCKET, libc::SCM_TIMESTAMP) => {
                let micros = |time: timeval| time.tv_sec * 1_000_000 + time.tv_usec;
                datagram.arrival = content(next).map(micros);
            }
            (libc::IPPROTO_IP, libc::IP_PKTINFO)
                if let Some(info) = content::<in_pktinfo>(next) =>
            {
                let ours = Ipv4Addr::from(info.ipi_spec_dst.s_addr.to_ne_bytes());
                datagram.path.local = Some(ours.into());
                datagram.is_broadcast = info.ipi_addr.s_addr != info.ipi_spec_dst.s_addr;
            }
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO)
                if let Some(info) = content::<in6_pktinfo>(next) =>
            {
                let to = IpAddr::from(info.ipi6_addr.s6_addr);
                datagram.path.local = datagram.path.local.or((!to.is_multicast()).then_some(to));
                datagram.is_broadcast |= to.is_multicast();
            }
            _ => {}
        }
        // SAFETY: as above.
        next = unsafe { libc::CMSG_NXTHDR(message, next) };
    }
}

pub fn send(udp: &UdpSocket, bytes: &[u8], datagrams: &[Datagram]) -> io::Result<usize> {
    let (mut messages, mut parts) = blank::<Control>();
    for ((message, parts), (path, range)) in messages.iter_mut().zip(&mut parts).zip(datagrams) {
        let data = &bytes[range.clone()];
        parts.data = iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
        let address_length = set_remote(&mut parts.address, path.remote);
        let control_length = path.local.map_or(0, |local| set_local(&mut parts.control, local));
        link(message, parts, address_length, control_length);
    }
    let linked = datagrams.len().min(BATCH) as u32;
    // SAFETY: see the top of the file. The kernel only reads the data.
    let count = unsafe { libc::sendmmsg(udp.as_raw_fd(), messages.as_mut_ptr(), linked, 0) };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

fn in_addr(address: Ipv4Addr) -> libc::in_addr {
    libc::in_addr { s_addr: u32::from_ne_bytes(address.octets()) }
}

fn set_remote(address: &mut Address, remote: SocketAddr) -> usize {
    let port = remote.port().to_be();
    match remote {
        SocketAddr::V4(v4) => {
            address.v4 = sockaddr_in {
                sin_family: libc::AF_INET as _,
                sin_port: port,
                sin_addr: in_addr(*v4.ip()),
                sin_zero: [0; 8],
            };
            size_of::<sockaddr_in>()
        }
        SocketAddr::V6(v6) => {
            address.v6 = sockaddr_in6 {
                sin6_family: libc::AF_INET6 as _,
                sin6_port: port,
                sin6_flowinfo: 0,
                sin6_addr: libc::in6_addr { s6_addr: v6.ip().octets() },
                sin6_scope_id: v6.scope_id(),
            };
            size_of::<sockaddr_in6>()
        }
    }
}

fn set_local(control: &mut Control, local: IpAddr) -> usize {
    let (level, kind, size) = match local {
        IpAddr::V4(v4) => {
            control.info.v4 = in_pktinfo {
                ipi_ifindex: 0,
                ipi_spec_dst: in_addr(v4),
                ipi_addr: in_addr(Ipv4Addr::UNSPECIFIED),
            };
            (libc::IPPROTO_IP, libc::IP_PKTINFO, size_of::<in_pktinfo>())
        }
        IpAddr::V6(v6) => {
            control.info.v6 =
                in6_pktinfo { ipi6_addr: libc::in6_addr { s6_addr: v6.octets() }, ipi6_ifindex: 0 };
            (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, size_of::<in6_pktinfo>())
        }
    };
    let length = size_of::<cmsghdr>() + size;
    (control.header.cmsg_level, control.header.cmsg_type, control.header.cmsg_len) =
        (level, kind, length as _);
    length
}

fn set_option<T>(udp: &UdpSocket, level: c_int, name: c_int, value: T) -> io::Result<()> {
    // SAFETY: the pointer is to a live value, and the length is its own. The kernel only reads it.
    let result = unsafe {
        libc::setsockopt(
            udp.as_raw_fd(),
            level,
            name,
            (&raw const value).cast(),
            size_of::<T>() as socklen_t,
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn enlarge_buffers(udp: &UdpSocket, bytes: usize) {
    // Forcing takes CAP_NET_ADMIN. Without it the kernel cuts the size down to its limit.
    for names in [[libc::SO_RCVBUFFORCE, libc::SO_RCVBUF], [libc::SO_SNDBUFFORCE, libc::SO_SNDBUF]]
    {
        names
            .into_iter()
            .find(|&name| set_option(udp, libc::SOL_SOCKET, name, bytes as c_int).is_ok());
    }
}

pub fn report_destinations(udp: &UdpSocket) -> io::Result<()> {
    if udp.local_addr()?.is_ipv6() {
        set_option(udp, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1)?;
    }
    // For an IPv6 socket too, since only this tells an IPv4 broadcast.
    set_option(udp, libc::IPPROTO_IP, libc::IP_PKTINFO, 1)
}

pub fn report_arrivals(udp: &UdpSocket, is_on: bool) -> io::Result<()> {
    set_option(udp, libc::SOL_SOCKET, libc::SO_TIMESTAMP, c_int::from(is_on))
}

pub fn set_segment_size(udp: &UdpSocket, bytes: u16) -> io::Result<()> {
    set_option(udp, libc::SOL_UDP, libc::UDP_SEGMENT, c_int::from(bytes))
}

pub fn open_flood_socket(udp: &UdpSocket) -> io::Result<UdpSocket> {
    let (first, address) = (socket2::SockRef::from(udp), udp.local_addr()?);
    let second = socket2::Socket::new(first.domain()?, socket2::Type::DGRAM, None)?;
    if address.is_ipv6() {
        second.set_only_v6(first.only_v6()?)?;
    }
    // Only now, after the first bind has shown that nobody else has the port.
    [&*first, &second].into_iter().try_for_each(|socket| socket.set_reuse_port(true))?;
    second.bind(&address.into())?;
    divert(udp, &[]).map(|()| second.into())
}

pub fn divert(udp: &UdpSocket, senders: &[IpAddr]) -> io::Result<()> {
    let mut steps = steering::program(senders);
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    set_option(udp, libc::SOL_SOCKET, libc::SO_ATTACH_REUSEPORT_CBPF, program)
}

pub fn kernel_drops(udp: &UdpSocket) -> u32 {
    let mut counters = [0u32; libc::SK_MEMINFO_DROPS as usize + 1];
    let mut length = size_of_val(&counters) as socklen_t;
    // SAFETY: the kernel writes at most `length` bytes, which is the size of the array.
    unsafe {
        libc::getsockopt(
            udp.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_MEMINFO,
            counters.as_mut_ptr().cast(),
            &mut length,
        )
    };
    counters[libc::SK_MEMINFO_DROPS as usize]
}
