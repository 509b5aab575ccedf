//! Traps of either version, in the one form of RFC 3584.

use std::borrow::Cow;
use std::net::IpAddr;

use trapline_model::Oid;

use crate::ber::Malformed;
use crate::oids::{
    SNMP_TRAP_ADDRESS, SNMP_TRAP_ENTERPRISE, SNMP_TRAP_OID, SNMP_TRAPS, SYS_UP_TIME,
};
use crate::{Pdu, PduType, V1Trap, Varbind, Varbinds, WireValue};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notification<'a> {
    /// Encoded, and not yet checked.
    pub oid: Cow<'a, [u8]>,
    pub uptime: Option<u64>,
    /// The address that a v1 trap claims for its sender.
    pub agent_address: Option<IpAddr>,
    pub varbind_bytes: Cow<'a, [u8]>,
}

impl<'a> Notification<'a> {
    #[inline]
    pub fn from_pdu(pdu: &Pdu<'a>) -> Result<Self, Malformed> {
        if let Some(trap) = pdu.v1_trap {
            let oid = v1_trap_oid(&trap).ok_or(Malformed::TrapOid)?.into();
            let agent_address = trap.agent_address.filter(|address| !address.is_unspecified());
            let varbind_bytes = v1_varbinds(&trap, pdu);
            return Ok(Self { oid, uptime: trap.uptime, agent_address, varbind_bytes });
        }
        if !matches!(pdu.header.kind, PduType::Trap | PduType::Inform) {
            return Err(Malformed::PduType);
        }
        // They should be the first two, but senders swap them, or leave the uptime out.
        let (mut oid, mut uptime) = (None, None);
        for varbind in pdu.varbinds() {
            match varbind.value {
                WireValue::Oid(value) if varbind.oid == SNMP_TRAP_OID => oid = oid.or(Some(value)),
                WireValue::TimeTicks(ticks) if varbind.oid == SYS_UP_TIME => {
                    uptime = uptime.or(Some(ticks))
                }
                _ => {}
            }
            if oid.is_some() && uptime.is_some() {
                break;
            }
        }
        Ok(Self {
            oid: oid.ok_or(Malformed::TrapOid)?.into(),
            uptime,
            agent_address: None,
            varbind_bytes: pdu.varbind_bytes.into(),
        })
    }

    /// Whose trap this says it is. Anyone can write that.
    pub fn claimed_origin(&self) -> Option<IpAddr> {
        let embedded = self.varbinds().find_map(|varbind| match varbind.value {
            WireValue::Ip(address) if varbind.oid == SNMP_TRAP_ADDRESS => Some(address),
            _ => None,
        });
        embedded.filter(|address| !address.is_unspecified()).or(self.agent_address)
    }

    /// Whether it is a coldStart or a warmStart.
    pub fn tells_of_restart(&self) -> bool {
        matches!(self.oid.strip_prefix(SNMP_TRAPS), Some([1 | 2]))
    }

    /// All but sysUpTime and snmpTrapOID.
    #[inline]
    pub fn varbinds(&self) -> impl Iterator<Item = Varbind<'_>> {
        Varbinds::new(&self.varbind_bytes).filter(|varbind| match varbind.value {
            WireValue::Oid(_) => varbind.oid != SNMP_TRAP_OID,
            WireValue::TimeTicks(_) => varbind.oid != SYS_UP_TIME,
            _ => true,
        })
    }
}

fn v1_trap_oid(trap: &V1Trap<'_>) -> Option<Vec<u8>> {
    match trap.generic {
        generic @ 0..=5 => Some([SNMP_TRAPS, &[generic as u8 + 1]].concat()),
        _ => Some(Oid::from_ber(trap.enterprise)?.child(&[0, trap.specific as u32])?.ber().into()),
    }
}

/// The OID of a generic trap does not hold its enterprise, so a last varbind does.
fn v1_varbinds<'a>(trap: &V1Trap<'_>, pdu: &Pdu<'a>) -> Cow<'a, [u8]> {
    let mut bytes = Cow::from(pdu.varbind_bytes);
    // Some senders leave off the .0.
    let is_enterprise =
        |oid: &[u8]| matches!(SNMP_TRAP_ENTERPRISE.strip_prefix(oid), Some([] | [0]));
    if matches!(trap.generic, 0..=5)
        && !trap.enterprise.is_empty()
        && !pdu.varbinds().any(|varbind| is_enterprise(varbind.oid))
    {
        let value = WireValue::Oid(trap.enterprise);
        Varbind { oid: SNMP_TRAP_ENTERPRISE, value }.write(bytes.to_mut());
    }
    bytes
}
