//! One switch: its state, what can happen to it, and the traps that it sends.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use trapline_model::Oid;
use trapline_model::time::{MILLISECOND, Micros, SECOND};
use trapline_snmp::oids::{SNMP_TRAP_OID, SYS_UP_TIME};
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, WireValue};

use crate::counters::scramble;
use crate::objects::{Instance, Model, Object, oid, oids};

static PRODUCT: LazyLock<Oid> = LazyLock::new(|| oid("1.3.6.1.4.1.32473.2"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Incident {
    LinkDown(u16),
    LinkUp(u16),
    /// Uptime and counters start again, all links are up, and the firmware is one version newer.
    Reboot,
    /// It neither answers nor sends traps, until `Return` or `Reboot`.
    Silence,
    Return,
    /// The temperature is this many degrees above its usual 38 to 44.
    Heat(i8),
}

pub struct Device {
    pub(crate) model: Arc<Model>,
    pub(crate) community: Arc<str>,
    pub(crate) silent: bool,
    /// The most bytes in a reply's datagram.
    pub(crate) max_reply: u16,
    name: Box<str>,
    seed: u64,
    booted: Micros,
    reboots: u32,
    heat: i8,
    /// Only the ports that have changed since the boot.
    links: BTreeMap<u16, Link>,
}

#[derive(Clone, Copy)]
struct Link {
    up: bool,
    since: Micros,
    /// How long it had been up by then, in all.
    active: Micros,
}

impl Link {
    fn active_at(self, now: Micros) -> Micros {
        self.active + if self.up { (now - self.since).max(0) } else { 0 }
    }
}

impl Device {
    /// A device that by `now` has been up for between a day and a year. Its name decides its figures.
    pub fn new(name: &str, community: Arc<str>, model: Arc<Model>, now: Micros) -> Self {
        let seed = name.bytes().fold(0, |seed, byte| scramble(seed, byte.into()));
        let booted = now - (86_400 + seed % (364 * 86_400)) as Micros * SECOND;
        let (name, links) = (name.into(), BTreeMap::new());
        Self {
            model,
            community,
            silent: false,
            max_reply: u16::MAX,
            name,
            seed,
            booted,
            reboots: 0,
            heat: 0,
            links,
        }
    }

    /// Appends to `trap` the v2c trap that the device sends about it, if any.
    pub fn undergo(&mut self, now: Micros, incident: Incident, trap: &mut Vec<u8>) {
        match incident {
            Incident::LinkDown(port) => self.set_link(now, port, false, trap),
            Incident::LinkUp(port) => self.set_link(now, port, true, trap),
            Incident::Reboot => {
                (self.booted, self.reboots, self.silent) =
                    (now, self.reboots.wrapping_add(1), false);
                self.links.clear();
                self.write_trap(now, oids::COLD_START, &[], trap);
            }
            Incident::Silence => self.silent = true,
            Incident::Return => self.silent = false,
            Incident::Heat(degrees) => self.heat = degrees,
        }
    }

    fn set_link(&mut self, now: Micros, port: u16, up: bool, trap: &mut Vec<u8>) {
        let link = self.link(port);
        if link.up != up && (1..=self.model.ports()).contains(&port) {
            self.links.insert(port, Link { up, since: now, active: link.active_at(now) });
            let columns = [oids::IF_INDEX, oids::IF_ADMIN_STATUS, oids::IF_OPER_STATUS];
            let cells = columns.map(|column| oid(&format!("{column}.{port}")));
            self.write_trap(now, if up { oids::LINK_UP } else { oids::LINK_DOWN }, &cells, trap);
        }
    }

    fn write_trap(&self, now: Micros, trap: &str, objects: &[Oid], out: &mut Vec<u8>) {
        if !self.silent {
            CommunityMessage::write(out, Version::V2c, self.community.as_bytes(), |out| {
                write_trap_pdu(out, now as u64, self.ticks(now), &oid(trap), |out| {
                    let instances =
                        objects.iter().filter_map(|object| self.model.get(object.ber()));
                    instances.for_each(|instance| self.write_value(now, instance, out));
                });
            });
        }
    }

    fn link(&self, port: u16) -> Link {
        self.links.get(&port).copied().unwrap_or(Link { up: true, since: self.booted, active: 0 })
    }

    /// A fifth of the ports have none, and few ports of a fleet have the same.
    fn alias(&self, port: u16) -> String {
        match scramble(!self.seed, port.into()) {
            luck if luck % 5 == 0 => String::new(),
            luck => format!("room {} outlet {}", self.seed % 1_000, luck % 10_000),
        }
    }

    fn ticks(&self, time: Micros) -> u32 {
        ((time - self.booted).max(0) / (10 * MILLISECOND)) as u32
    }

    pub(crate) fn write_value(&self, now: Micros, instance: &Instance, out: &mut Vec<u8>) {
        let port = instance.port;
        let active = || self.link(port).active_at(now);
        let made: Vec<u8>;
        let value = match instance.object {
            Object::Integer(number) => WireValue::Integer(number),
            Object::Recorded(position) => {
                let ticks = if self.model.is_still { 0 } else { self.ticks(now) };
                self.model.recording[position].after(ticks.into())
            }
            Object::Gauge(number) => WireValue::Gauge32(number),
            Object::Text(text) => WireValue::Octets(text.as_bytes()),
            Object::Oid(ber) => WireValue::Oid(ber),
            Object::Description => {
                made = format!("Simulated switch, firmware 4.{}", self.reboots).into();
                WireValue::Octets(&made)
            }
            Object::Product => WireValue::Oid(PRODUCT.ber()),
            Object::UpTime => WireValue::TimeTicks(self.ticks(now).into()),
            Object::Name => WireValue::Octets(self.name.as_bytes()),
            Object::Temperature => {
                let noise = scramble(self.seed, (now / SECOND) as u64) % 3;
                WireValue::Integer((38 + self.seed % 5 + noise) as i64 + i64::from(self.heat))
            }
            Object::Load => {
                let noise = scramble(self.seed, (now / SECOND) as u64) % 5;
                WireValue::Integer((10 + self.seed % 30 + noise) as i64)
            }
            Object::PortNumber => WireValue::Integer(port.into()),
            Object::PortName => {
                made = format!("ge-0/0/{port}").into();
                WireValue::Octets(&made)
            }
            Object::PortAlias => {
                made = self.alias(port).into();
                WireValue::Octets(&made)
            }
            Object::PortAddress => {
                made = [&[2], &self.seed.to_be_bytes()[..3], &port.to_be_bytes()].concat();
                WireValue::Octets(&made)
            }
            Object::PortStatus => WireValue::Integer(if self.link(port).up { 1 } else { 2 }),
            Object::PortLastChange => {
                WireValue::TimeTicks(self.ticks(self.link(port).since).into())
            }
            Object::Counter32(counter, direction) => {
                WireValue::Counter32(counter.read(self.seed, port, direction, active()) % (1 << 32))
            }
            Object::Counter64(counter, direction) => {
                WireValue::Counter64(counter.read(self.seed, port, direction, active()))
            }
        };
        Varbind { oid: instance.oid.ber(), value }.write(out);
    }
}

/// `rest` appends the third and later varbinds.
pub(crate) fn write_trap_pdu(
    out: &mut Vec<u8>,
    number: u64,
    uptime: u32,
    trap: &Oid,
    rest: impl FnOnce(&mut Vec<u8>),
) {
    PduHeader::new(PduType::Trap, number as i32 & i32::MAX).write(out, |out| {
        Varbind { oid: SYS_UP_TIME, value: WireValue::TimeTicks(uptime.into()) }.write(out);
        Varbind { oid: SNMP_TRAP_OID, value: WireValue::Oid(trap.ber()) }.write(out);
        rest(out);
    });
}
