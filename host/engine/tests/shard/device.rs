//! An agent whose values and habits a test sets.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Bound;

use trapline_model::Oid;
use trapline_model::time::{MILLISECOND, Micros};
use trapline_snmp::usm::{Envelope, Gate, Keys, Level, Passage, Refusal, V3Message};
use trapline_snmp::{
    CommunityMessage, Message, Pdu, PduHeader, PduType, Varbind, Version, WireValue, status,
};

/// A request, and the reply that a sound agent would give, for a quirk to spoil.
pub struct Exchange {
    pub kind: PduType,
    /// The community, or the context.
    pub context: String,
    pub asked: Vec<Oid>,
    pub repetitions: usize,
    pub header: PduHeader,
    pub varbinds: Vec<(Oid, WireValue<'static>)>,
    pub silent: bool,
}

impl Exchange {
    pub fn fail(&mut self, error_status: i32, error_index: usize) {
        self.header = PduHeader { error_status, error_index: error_index as i32, ..self.header };
        self.varbinds = self.asked.iter().map(|oid| (oid.clone(), WireValue::Null)).collect();
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.header.write(out, |out| {
            self.varbinds
                .iter()
                .for_each(|(oid, value)| Varbind { oid: oid.ber(), value: *value }.write(out));
        });
    }
}

fn hide_time(report: &[u8]) -> Vec<u8> {
    let (report, mut plain, mut out) = (V3Message::read(report).unwrap(), Vec::new(), Vec::new());
    let pdu = report.open(&Keys::default(), &mut plain).unwrap().pdu;
    let envelope = match report.level {
        Level::NoAuth => Envelope { boots: 0, time: 0, ..report.envelope },
        _ => report.envelope,
    };
    envelope.write(&mut out, &Keys::default(), (envelope.engine_id, &[]), |out| {
        pdu.header.write(out, |out| out.extend(pdu.varbind_bytes));
    });
    out
}

pub struct Device {
    pub values: BTreeMap<Oid, WireValue<'static>>,
    /// What a GET of any other OID gives.
    pub otherwise: WireValue<'static>,
    /// What follows an OID, where that is not the next in order.
    pub jumps: BTreeMap<Oid, Oid>,
    pub quirk: fn(&mut Exchange),
    pub silent: bool,
    pub latency: Micros,
    pub replies_from: Option<SocketAddr>,
    /// Any address, if absent.
    pub listens_on: Option<IpAddr>,
    /// Its side of v3.
    pub gate: Option<Gate>,
    /// Whether discovery gives a clock of zero, and the report with the true one is unsigned.
    pub hides_time: bool,
}

impl Default for Device {
    fn default() -> Self {
        Self {
            values: BTreeMap::new(),
            otherwise: WireValue::Integer(1),
            jumps: BTreeMap::new(),
            quirk: |_| {},
            silent: false,
            latency: MILLISECOND,
            replies_from: None,
            listens_on: None,
            gate: None,
            hides_time: false,
        }
    }
}

pub fn oid(text: &str) -> Oid {
    text.parse().unwrap()
}

pub fn text(text: &'static str) -> WireValue<'static> {
    WireValue::Octets(text.as_bytes())
}

impl Device {
    pub fn set(&mut self, dotted: &str, value: WireValue<'static>) -> &mut Self {
        self.values.insert(oid(dotted), value);
        self
    }

    pub fn unset(&mut self, dotted: &str) -> &mut Self {
        self.values.remove(&oid(dotted));
        self
    }

    /// Rows 1 to `count`, each with its number as its value.
    pub fn column(&mut self, column: &str, count: i64) -> &mut Self {
        (1..=count).fold(self, |device, row| {
            device.set(&format!("{column}.{row}"), WireValue::Integer(row))
        })
    }

    pub fn jump(&mut self, from: &str, to: &str) -> &mut Self {
        self.jumps.insert(oid(from), oid(to));
        self
    }

    pub fn answer(&mut self, now: Micros, request: &[u8]) -> Option<Vec<u8>> {
        let (mut reply, mut plain) = (Vec::new(), Vec::new());
        let exchange = match Message::read(request).unwrap() {
            _ if self.silent => return None,
            Message::Community(CommunityMessage { version, community, pdu }) => {
                let exchange = self.respond(&pdu, community, version == Version::V1);
                CommunityMessage::write(&mut reply, version, community, |out| exchange.write(out));
                exchange
            }
            Message::V3(message) => {
                let (gate, from) = (self.gate.as_mut()?, (Ipv4Addr::LOCALHOST.into(), &message));
                let keys = match gate.check(now, from, &[], |_| false, &mut Vec::new()) {
                    Passage::NeedsKeys(users) => {
                        vec![(users[0].clone(), users[0].keys_for(message.envelope.engine_id))]
                    }
                    _ => Vec::new(),
                };
                match gate.check(now, from, &keys, |_| false, &mut plain) {
                    Passage::Accepted { scoped, reply: Some(envelope), .. } => {
                        let exchange = self.respond(&scoped.pdu, scoped.context, false);
                        envelope.write(&mut reply, &message, &scoped, |out| exchange.write(out));
                        exchange
                    }
                    Passage::Discovery(report) if self.hides_time => {
                        return Some(hide_time(&report));
                    }
                    Passage::Discovery(report) => return Some(report),
                    // As net-snmp does.
                    Passage::Refused(Refusal::CannotDecrypt, _) => return None,
                    Passage::Refused(_, report) => return report,
                    _ => return None,
                }
            }
        };
        (!exchange.silent).then_some(reply)
    }

    fn next(&self, after: &Oid) -> (Oid, WireValue<'static>) {
        let start = self.jumps.get(after).map_or(Bound::Excluded(after), Bound::Included);
        let found = self.values.range::<Oid, _>((start, Bound::Unbounded)).next();
        found.map_or((after.clone(), WireValue::EndOfMibView), |(oid, value)| (oid.clone(), *value))
    }

    fn respond(&self, request: &Pdu<'_>, context: &[u8], v1: bool) -> Exchange {
        let PduHeader { kind, request_id, error_index, .. } = request.header;
        let asked: Vec<_> =
            request.varbinds().map(|varbind| Oid::from_ber(varbind.oid).unwrap()).collect();
        let repetitions = if kind == PduType::GetBulk { error_index as usize } else { 1 };
        let mut varbinds: Vec<(Oid, WireValue<'static>)> = Vec::new();
        for position in 0..asked.len() * repetitions {
            let before = asked.get(position).unwrap_or_else(|| &varbinds[position - asked.len()].0);
            varbinds.push(match kind {
                PduType::Get => {
                    (before.clone(), *self.values.get(before).unwrap_or(&self.otherwise))
                }
                _ => self.next(before),
            });
        }
        let lacking = varbinds.iter().position(|(_, value)| {
            matches!(value, WireValue::EndOfMibView | WireValue::NoSuchObject)
        });
        let (context, header) = (
            String::from_utf8_lossy(context).into(),
            PduHeader::new(PduType::Response, request_id),
        );
        let mut exchange = Exchange {
            kind,
            context,
            asked,
            repetitions,
            header,
            varbinds,
            silent: v1 && kind == PduType::GetBulk,
        };
        if let Some(position) = lacking.filter(|_| v1) {
            exchange.fail(status::NO_SUCH_NAME, position + 1);
        }
        (self.quirk)(&mut exchange);
        exchange
    }
}
