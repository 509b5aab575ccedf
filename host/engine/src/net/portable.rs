//! One datagram for each system call, where there is no `recvmmsg`. Local addresses, arrivals and the
//! kernel's drops are not known here.

use std::io;
use std::net::{IpAddr, UdpSocket};

use super::datagram::{Datagram, Received, SLOT};

pub fn enlarge_buffers(udp: &UdpSocket, bytes: usize) {
    let socket = socket2::SockRef::from(udp);
    // A size over the system's limit is refused, not cut down.
    let sizes = || (0..8).map(|halvings| bytes >> halvings);
    sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
    sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
}

pub fn report_destinations(_: &UdpSocket) -> io::Result<()> {
    Ok(())
}

pub fn report_arrivals(_: &UdpSocket, _: bool) -> io::Result<()> {
    Ok(())
}

pub fn set_segment_size(_: &UdpSocket, _: u16) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn open_flood_socket(_: &UdpSocket) -> io::Result<UdpSocket> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn divert(_: &UdpSocket, _: &[IpAddr]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn kernel_drops(_: &UdpSocket) -> u32 {
    0
}

pub fn receive(udp: &UdpSocket, buffer: &mut [u8], received: &mut Vec<Received>) {
    for (position, slot) in buffer.chunks_mut(SLOT).enumerate() {
        let Ok((length, remote)) = udp.recv_from(slot) else { break };
        let range = position * SLOT..position * SLOT + length;
        received.push(Received { path: remote.into(), range, arrival: None, is_broadcast: false });
    }
}

pub fn send(udp: &UdpSocket, bytes: &[u8], datagrams: &[Datagram]) -> io::Result<usize> {
    let Some((path, range)) = datagrams.first() else { return Ok(0) };
    udp.send_to(&bytes[range.clone()], path.remote).map(|_| 1)
}
