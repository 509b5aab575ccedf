//! What nodes say to each other: Protocol Buffers, each after a big-endian length of four bytes.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use prost::Message;
use trapline_engine::{Arrival, Traps};
use trapline_model::AckToken;
use trapline_model::time::Micros;
use trapline_snmp::Notification;

const MAX_BYTES: usize = 16 << 20;

#[derive(Message)]
pub struct TrapBatch {
    #[prost(string, tag = "1")]
    pub node: String,
    /// By the receiver's clock. After it the sender may have handled the traps itself, so a
    /// receiver that wakes from a pause does not take them.
    #[prost(int64, tag = "2")]
    pub good_until: Micros,
    #[prost(message, repeated, tag = "3")]
    pub traps: Vec<Trap>,
}

#[derive(Message)]
pub struct BatchAck {
    #[prost(bool, tag = "1")]
    pub taken: bool,
    #[prost(int64, tag = "2")]
    pub clock: Micros,
    /// Informs, of this or earlier batches, that are now delivered or on disk.
    #[prost(uint64, repeated, tag = "3")]
    pub safe: Vec<u64>,
    /// Informs that were dropped.
    #[prost(uint64, repeated, tag = "4")]
    pub lost: Vec<u64>,
}

#[derive(Message)]
pub struct Trap {
    #[prost(int64, tag = "1")]
    age: Micros,
    #[prost(bytes = "bytes", tag = "2")]
    source: Bytes,
    #[prost(uint32, tag = "3")]
    port: u32,
    #[prost(string, optional, tag = "4")]
    agent: Option<String>,
    #[prost(bytes = "bytes", tag = "5")]
    oid: Bytes,
    #[prost(uint64, optional, tag = "6")]
    uptime: Option<u64>,
    #[prost(bytes = "bytes", tag = "7")]
    agent_address: Bytes,
    #[prost(bytes = "bytes", tag = "8")]
    varbinds: Bytes,
    /// For an inform, its number on this connection.
    #[prost(uint64, optional, tag = "9")]
    inform: Option<u64>,
}

fn octets(address: IpAddr) -> Bytes {
    match address {
        IpAddr::V4(v4) => Bytes::copy_from_slice(&v4.octets()),
        IpAddr::V6(v6) => Bytes::copy_from_slice(&v6.octets()),
    }
}

fn address(octets: &[u8]) -> Option<IpAddr> {
    let v6 = || <[u8; 16]>::try_from(octets).map(IpAddr::from);
    <[u8; 4]>::try_from(octets).map(IpAddr::from).or_else(|_| v6()).ok()
}

impl Trap {
    pub fn pack(
        now: Micros,
        arrival: &Arrival,
        trap: &Notification<'_>,
        inform: Option<u64>,
    ) -> Self {
        Self {
            age: now - arrival.time,
            source: octets(arrival.source.ip()),
            port: arrival.source.port().into(),
            agent: arrival.agent.as_deref().map(String::from),
            oid: Bytes::copy_from_slice(&trap.oid),
            uptime: trap.uptime,
            agent_address: trap.agent_address.map(octets).unwrap_or_default(),
            varbinds: Bytes::copy_from_slice(&trap.varbind_bytes),
            inform,
        }
    }

    /// `via` stands for the node that it came to.
    pub fn unpack(
        self,
        (now, via): (Micros, u64),
        ack: impl FnOnce(u64) -> AckToken,
        into: &mut Traps,
    ) {
        let source =
            SocketAddr::new(address(&self.source).unwrap_or([0; 4].into()), self.port as u16);
        let (time, agent) = (now - self.age.clamp(0, now), self.agent.map(Into::into));
        let trap = Notification {
            oid: self.oid[..].into(),
            uptime: self.uptime,
            agent_address: address(&self.agent_address),
            varbind_bytes: self.varbinds[..].into(),
        };
        into.push(Arrival { time, source, agent, via, ack: self.inform.map(ack) }, &trap);
    }
}

pub fn write(stream: &mut impl Write, message: &impl Message) -> io::Result<()> {
    let mut frame = (message.encoded_len() as u32).to_be_bytes().to_vec();
    message.encode(&mut frame)?;
    stream.write_all(&frame)?;
    stream.flush()
}

pub fn read<M: Message + Default>(stream: &mut impl Read) -> io::Result<M> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_BYTES {
        return Err(io::Error::other("a frame is too large"));
    }
    let mut frame = vec![0; length];
    stream.read_exact(&mut frame)?;
    Ok(M::decode(Bytes::from(frame))?)
}
