//! Accepted traps on their way to one shard, packed so that each costs no allocation.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use trapline_config::Name;
use trapline_model::AckToken;
use trapline_model::time::Micros;
use trapline_snmp::Notification;

#[derive(Default)]
pub struct Traps {
    bytes: Vec<u8>,
    traps: Vec<Packed>,
}

struct Packed {
    arrival: Arrival,
    content: Content,
}

struct Content {
    oid: Range<usize>,
    varbinds: Range<usize>,
    uptime: Option<u64>,
    agent_address: Option<IpAddr>,
}

pub struct Arrival {
    /// Steady.
    pub time: Micros,
    pub source: SocketAddr,
    /// None for an unlisted sender.
    pub agent: Option<Name>,
    /// Stands for the node that it came to; 0 for this one.
    pub via: u64,
    /// For an inform.
    pub ack: Option<AckToken>,
}

impl Content {
    #[inline]
    fn read<'a>(&self, bytes: &'a [u8]) -> Notification<'a> {
        Notification {
            oid: bytes[self.oid.clone()].into(),
            uptime: self.uptime,
            agent_address: self.agent_address,
            varbind_bytes: bytes[self.varbinds.clone()].into(),
        }
    }
}

impl Traps {
    pub fn len(&self) -> usize {
        self.traps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.traps.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.traps.len() * size_of::<Packed>()
    }

    /// Leaves room for as many again.
    pub(crate) fn take(&mut self) -> Self {
        let next = Self {
            bytes: Vec::with_capacity(self.bytes.len()),
            traps: Vec::with_capacity(self.len()),
        };
        std::mem::replace(self, next)
    }

    #[inline(always)]
    pub fn push(&mut self, arrival: Arrival, trap: &Notification<'_>) {
        let [oid, varbinds] = [&*trap.oid, &*trap.varbind_bytes].map(|part| {
            self.bytes.extend_from_slice(part);
            self.bytes.len() - part.len()..self.bytes.len()
        });
        let content =
            Content { oid, varbinds, uptime: trap.uptime, agent_address: trap.agent_address };
        self.traps.push(Packed { arrival, content });
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arrival, Notification<'_>)> {
        self.traps.iter().map(|packed| (&packed.arrival, packed.content.read(&self.bytes)))
    }

    /// Of its informs, in order.
    pub fn into_acks(self) -> impl Iterator<Item = AckToken> {
        self.traps.into_iter().filter_map(|packed| packed.arrival.ack)
    }

    pub(crate) fn for_each(self, mut handle: impl FnMut(Arrival, Notification<'_>)) {
        for Packed { arrival, content } in self.traps {
            handle(arrival, content.read(&self.bytes));
        }
    }
}
