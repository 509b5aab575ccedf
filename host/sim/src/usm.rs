//! SNMPv3, for devices that are each an engine of their own.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use trapline_config::Credential;
use trapline_model::time::Micros;
use trapline_snmp::Version;
use trapline_snmp::usm::{Gate, LocalEngine, Passage, User, V3Message};

use crate::Device;

/// How much longer than in its request a reply's headers may be: five lengths, the engine's clock
/// and the cipher's padding.
const HEADER_GROWTH: usize = 24;

/// What all the devices of a fleet or a load share.
#[derive(Clone)]
pub enum Security {
    Community(Arc<str>),
    User { user: Arc<User>, boots: u32 },
}

impl Security {
    /// A host follows the clocks of v3 devices, so each run needs higher `boots` than the last.
    pub fn new(credential: &Credential, boots: u32) -> Self {
        match credential {
            Credential::V1 { community } | Credential::V2c { community } => {
                Self::Community(community.reveal().into())
            }
            Credential::V3(user) => Self::User { user: User::new(user).into(), boots },
        }
    }
}

/// The form of RFC 3411 for an IPv4 address, with the enterprise number for examples.
pub(crate) fn engine_id(address: Ipv4Addr) -> [u8; 9] {
    let [a, b, c, d] = address.octets();
    [0x80, 0, 0x7e, 0xd9, 1, a, b, c, d]
}

pub(crate) fn gate(user: &Arc<User>, boots: u32, address: Ipv4Addr, now: Micros) -> Gate {
    let mut gate = Gate::new(LocalEngine { id: engine_id(address).into(), boots }, now);
    gate.set_users([user.clone()]);
    gate
}

impl Device {
    /// As [`answer`](Self::answer), but where that gives none, `out` may have got a report.
    pub(crate) fn answer_v3(
        &self,
        now: Micros,
        gate: &mut Gate,
        request: &[u8],
        out: &mut Vec<u8>,
    ) -> Option<usize> {
        let (message, mut keys) = (V3Message::read(request).ok()?, Vec::new());
        // An agent has one clock for all who ask, so it need not tell them apart.
        let anyone = IpAddr::from(Ipv4Addr::LOCALHOST);
        loop {
            match gate.check(now, (anyone, &message), &keys, |_| false, &mut Vec::new()) {
                Passage::Accepted { scoped, reply: Some(reply), .. }
                    if self.takes(Version::V2c, &scoped.pdu) =>
                {
                    let budget = self.budget(request.len() + HEADER_GROWTH, &scoped.pdu);
                    let mut count = 0;
                    reply.write(out, &message, &scoped, |out| {
                        count = self.write_response(now, Version::V2c, &scoped.pdu, budget, out);
                    });
                    return Some(count);
                }
                Passage::Discovery(report) | Passage::Refused(_, Some(report)) => {
                    out.extend(report);
                    return None;
                }
                Passage::NeedsKeys(users) => keys.extend(
                    users
                        .iter()
                        .map(|user| (user.clone(), user.keys_for(message.envelope.engine_id))),
                ),
                Passage::Accepted { .. } | Passage::Refused(_, None) => return None,
            }
        }
    }
}
