//! Numbered link traps from many senders, at a set rate.

use std::net::Ipv4Addr;

use foldhash::HashMap;
use trapline_model::Oid;
use trapline_model::time::{MILLISECOND, Micros, SECOND};
use trapline_snmp::usm::{Envelope, Keys};
use trapline_snmp::{CommunityMessage, Varbind, Version, WireValue};

use crate::counters::scramble;
use crate::device::write_trap_pdu;
use crate::objects::{oid, oids};
use crate::{Addresses, Security, usm};

const PORTS: u8 = 48;

pub struct TrapLoad {
    senders: Addresses,
    security: Security,
    /// Of the v3 senders that have had a turn.
    keys: HashMap<Ipv4Addr, Keys>,
    per_second: u32,
    /// How many in a row each sender has.
    burst: u8,
    written: u64,
    /// linkUp and linkDown.
    traps: [Oid; 2],
    /// ifIndex and ifOperStatus of each port.
    ports: Vec<[Oid; 2]>,
    number: Oid,
}

impl TrapLoad {
    pub fn new(senders: Addresses, security: Security, per_second: u32) -> Self {
        let cells = |port| {
            [oids::IF_INDEX, oids::IF_OPER_STATUS].map(|column| oid(&format!("{column}.{port}")))
        };
        Self {
            senders,
            security,
            keys: HashMap::default(),
            per_second,
            burst: 1,
            written: 0,
            traps: [oids::LINK_UP, oids::LINK_DOWN].map(oid),
            ports: (1..=PORTS).map(cells).collect(),
            number: oid(oids::TRAP_NUMBER),
        }
    }

    pub fn in_bursts_of(self, burst: u8) -> Self {
        Self { burst: burst.max(1), ..self }
    }

    pub fn burst(&self) -> u8 {
        self.burst
    }

    /// How many traps are due, and not yet written, this long after the start.
    pub fn due(&self, elapsed: Micros) -> u64 {
        let total = i128::from(elapsed) * i128::from(self.per_second) / i128::from(SECOND);
        (total.max(0) as u64).saturating_sub(self.written)
    }

    /// Whose turn it is.
    pub fn next_sender(&self) -> Ipv4Addr {
        self.senders
            .at((self.written / u64::from(self.burst) % u64::from(self.senders.count())) as u32)
    }

    /// Appends the next trap. They are numbered from 1.
    pub fn write_next(&mut self, elapsed: Micros, out: &mut Vec<u8>) {
        let sender = self.next_sender();
        let up_before = scramble(0, sender.to_bits().into()) % (1 << 31);
        let uptime = (up_before as Micros + elapsed / (10 * MILLISECOND)) as u32;
        self.written += 1;
        let [port, down, ..] = scramble(1, self.written).to_le_bytes();
        let (port, down) = (port % PORTS, down % 2);
        let [index, status] = &self.ports[usize::from(port)];
        let pdu = |out: &mut Vec<u8>| {
            write_trap_pdu(out, self.written, uptime, &self.traps[usize::from(down)], |out| {
                Varbind { oid: index.ber(), value: WireValue::Integer((port + 1).into()) }
                    .write(out);
                Varbind { oid: status.ber(), value: WireValue::Integer((down + 1).into()) }
                    .write(out);
                Varbind { oid: self.number.ber(), value: WireValue::Counter64(self.written) }
                    .write(out);
            });
        };
        match &self.security {
            Security::Community(community) => {
                CommunityMessage::write(out, Version::V2c, community.as_bytes(), pdu);
            }
            Security::User { user, boots } => {
                let engine_id = &usm::engine_id(sender);
                let keys = self.keys.entry(sender).or_insert_with(|| user.keys_for(engine_id));
                let envelope = Envelope {
                    id: self.written as i32 & i32::MAX,
                    reportable: false,
                    engine_id,
                    boots: *boots,
                    time: (elapsed / SECOND) as u32,
                    user: &user.name,
                };
                envelope.write(out, keys, (engine_id, &[]), pdu);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn traps_are_numbered_paced_and_varied() {
        let mut load = TrapLoad::new(
            Addresses::new(Ipv4Addr::LOCALHOST, 7).unwrap(),
            Security::Community("public".into()),
            2_000,
        );
        let (mut senders, mut contents) = (HashSet::new(), HashSet::new());
        assert_eq!(load.due(SECOND / 2), 1_000);
        for number in 1..=1_000 {
            let mut trap = Vec::new();
            senders.insert(load.next_sender());
            load.write_next(0, &mut trap);
            assert!((110..=130).contains(&trap.len()), "{}", trap.len());
            let values: Vec<_> =
                CommunityMessage::read(&trap).unwrap().pdu.varbinds().map(|v| v.value).collect();
            assert_eq!(values[4..], [WireValue::Counter64(number)]);
            contents.insert(format!("{:?}", &values[1..4]));
        }
        assert_eq!((load.due(SECOND / 2), senders.len(), contents.len()), (0, 7, 96));
    }
}
