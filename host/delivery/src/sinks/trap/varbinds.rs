//! From a trap's record back to the varbinds of a notification.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use trapline_model::batch::{Record, Varbind as RecordVarbind};
use trapline_model::{Oid, Value};
use trapline_snmp::oids::{SNMP_TRAP_ADDRESS, SNMP_TRAP_OID, SYS_UP_TIME};
use trapline_snmp::{Varbind, WireValue};

/// snmpEngineID.0. Each collector that forwards a trap adds its own.
const ENGINE_ID: &str = "1.3.6.1.6.3.10.2.1.1.0";
/// The tag and length of net-snmp's 32-bit float, inside an Opaque.
const OPAQUE_FLOAT: [u8; 3] = [0x9f, 0x78, 4];

/// Whether the collector with this engine id has forwarded it before.
pub fn has_passed(record: Record<'_>, engine_id: &[u8]) -> bool {
    let mut marks = record.varbinds().filter(|varbind| varbind.oid == ENGINE_ID);
    marks.any(|mark| octets(&mark) == Some(engine_id))
}

/// None, with a part of them written, if the record holds an OID that is none.
pub fn write(record: Record<'_>, engine_id: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let ticks = match record.field("uptime") {
        Some(Value::TimeTicks(ticks)) => narrow(ticks),
        _ => 0,
    };
    Varbind { oid: SYS_UP_TIME, value: WireValue::TimeTicks(ticks) }.write(out);
    Varbind { oid: SNMP_TRAP_OID, value: WireValue::Oid(oid(record.oid())?.ber()) }.write(out);
    let mut names_sender = false;
    for varbind in record.varbinds() {
        let name = oid(varbind.oid)?;
        if name.ber() == SNMP_TRAP_ADDRESS {
            // One that names nobody gives way to ours.
            if ip(varbind.value).is_none_or(|address| address.is_unspecified()) {
                continue;
            }
            names_sender = true;
        }
        write_one(&name, &varbind, out)?;
    }
    if !names_sender {
        Varbind { oid: SNMP_TRAP_ADDRESS, value: WireValue::Ip(sender(record).into()) }.write(out);
    }
    Varbind { oid: oid(ENGINE_ID)?.ber(), value: WireValue::Octets(engine_id) }.write(out);
    Some(())
}

fn write_one(name: &Oid, varbind: &RecordVarbind<'_>, out: &mut Vec<u8>) -> Option<()> {
    let (target, float);
    let value = match varbind.value {
        Value::Null => WireValue::Null,
        Value::Integer(number) => WireValue::Integer(number),
        Value::Boolean(truth) => WireValue::Integer(if truth { 1 } else { 2 }),
        Value::Counter32(number) => WireValue::Counter32(narrow(number)),
        Value::Gauge32(number) => WireValue::Gauge32(number.min(u32::MAX.into())),
        Value::TimeTicks(number) => WireValue::TimeTicks(narrow(number)),
        Value::Counter64(number) => WireValue::Counter64(number),
        // A 32-bit float was read through its shortest decimal form.
        Value::Float(number) if (number as f32).to_string().parse() == Ok(number) => {
            float = [&OPAQUE_FLOAT[..], &(number as f32).to_be_bytes()].concat();
            WireValue::Opaque(&float)
        }
        Value::Float(number) => WireValue::Float(number),
        Value::String(_) | Value::Bytes(_) => WireValue::Octets(octets(varbind)?),
        Value::Oid(text) => {
            target = oid(text)?;
            WireValue::Oid(target.ber())
        }
        Value::Ip(text) => WireValue::Ip(text.parse().ok()?),
    };
    Varbind { oid: name.ber(), value }.write(out);
    Some(())
}

fn oid(dotted: &str) -> Option<Oid> {
    dotted.parse().ok()
}

/// Some devices send more bits than the type has, and managers drop the whole trap for that.
fn narrow(number: u64) -> u64 {
    number & u64::from(u32::MAX)
}

/// As the device sent them.
fn octets<'a>(varbind: &RecordVarbind<'a>) -> Option<&'a [u8]> {
    match varbind.value {
        Value::String(_) if !varbind.raw.is_empty() => Some(varbind.raw),
        Value::String(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

fn ip(value: Value<'_>) -> Option<IpAddr> {
    let (Value::Ip(text) | Value::String(text)) = value else { return None };
    text.parse().ok().or_else(|| Some(text.parse::<SocketAddr>().ok()?.ip()))
}

/// The varbind has no room for an IPv6 address.
fn sender(record: Record<'_>) -> Ipv4Addr {
    let v4 = |field| match ip(record.field(field)?)?.to_canonical() {
        IpAddr::V4(address) => Some(address),
        IpAddr::V6(_) => None,
    };
    v4("agent_address").or_else(|| v4("source")).unwrap_or(Ipv4Addr::UNSPECIFIED)
}
