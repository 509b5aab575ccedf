//! What is read of a device: who it is, its hardware, its addresses, and what picks its profile.

use trapline_model::Oid;
use trapline_model::oid::Subtree;
use trapline_snmp::{Capacity, Get, Pdu, Progress, Varbind, Walk, Wanted, WireValue, address_of};

use super::{Facts, Signs};

/// entPhysicalSerialNum and ifPhysAddress.
const HARDWARE: [&[u32]; 2] =
    [&[1, 3, 6, 1, 2, 1, 47, 1, 1, 1, 1, 11], &[1, 3, 6, 1, 2, 1, 2, 2, 1, 6]];
/// ipAdEntAddr, ipAddressIfIndex, vrrpAssoIpAddrRowStatus and cHsrpGrpVirtualIpAddr.
const ADDRESSES: [&[u32]; 4] = [
    &[1, 3, 6, 1, 2, 1, 4, 20, 1, 1],
    &[1, 3, 6, 1, 2, 1, 4, 34, 1, 3],
    &[1, 3, 6, 1, 2, 1, 68, 1, 4, 1, 2],
    &[1, 3, 6, 1, 4, 1, 9, 9, 106, 1, 2, 1, 1, 11],
];
/// The chassis is among the first entities.
const MAX_HARDWARE_VALUES: u64 = 100;
const MAX_ADDRESS_VALUES: u64 = 2_000;
/// Bounds the requests to an agent that keeps answering, and never gets to an end.
const MAX_REQUESTS: u32 = 1_000;

#[derive(Clone, Copy)]
enum Scalar {
    Description,
    ObjectId,
    Name,
}

impl Wanted for Scalar {
    fn oid(&self) -> &[u8] {
        match self {
            Self::Description => &[0x2b, 6, 1, 2, 1, 1, 1, 0],
            Self::ObjectId => &[0x2b, 6, 1, 2, 1, 1, 2, 0],
            Self::Name => &[0x2b, 6, 1, 2, 1, 1, 5, 0],
        }
    }

    fn known_missing(&self) -> bool {
        false
    }
}

/// An OID that tells profiles apart.
struct Sign(Oid);

impl Wanted for Sign {
    fn oid(&self) -> &[u8] {
        self.0.ber()
    }

    fn known_missing(&self) -> bool {
        false
    }
}

enum Stage {
    /// The last is asked for next.
    System(Vec<Get<Scalar>>),
    Hardware(Walk),
    Addresses(Walk),
    /// The signs that are subtrees, and then those that are variables.
    Subtrees(Walk, Vec<Oid>),
    Variables(Vec<Get<Sign>>),
}

pub struct Inspection {
    stage: Stage,
    /// The present stage ends, wherever it has got to.
    is_given_up: bool,
    facts: Facts,
    has_values: bool,
    /// Why the system group has given nothing.
    miss: &'static str,
    capacity: Capacity,
    requests: u32,
}

impl Inspection {
    pub fn new(is_v1: bool) -> Self {
        let system = Get::whole(vec![Scalar::Description, Scalar::ObjectId, Scalar::Name]);
        let repetitions = if is_v1 { 0 } else { 25 };
        Self {
            stage: Stage::System(vec![system]),
            is_given_up: false,
            facts: Facts::default(),
            has_values: false,
            miss: "not-returned",
            capacity: Capacity { repetitions, bulk_varbinds: u16::MAX, oids: 30 },
            requests: 0,
        }
    }

    pub fn write_pdu(&self, id: i32, out: &mut Vec<u8>) {
        match &self.stage {
            Stage::System(gets) => gets.last().into_iter().for_each(|get| get.write_pdu(id, out)),
            Stage::Variables(gets) => {
                gets.last().into_iter().for_each(|get| get.write_pdu(id, out))
            }
            Stage::Hardware(walk) | Stage::Addresses(walk) | Stage::Subtrees(walk, _) => {
                walk.write_pdu(id, out);
            }
        }
    }

    pub fn handle_reply(&mut self, reply: &Pdu) {
        let Self { stage, facts, has_values, miss, .. } = self;
        match stage {
            Stage::System(gets) => read_get(gets, reply, |scalar, value| {
                *has_values |= value.is_ok();
                match (scalar, value) {
                    (Scalar::Description, Ok(WireValue::Octets(text))) => {
                        facts.set_description(text)
                    }
                    (Scalar::Name, Ok(WireValue::Octets(text))) => facts.set_name(text),
                    (Scalar::ObjectId, Ok(WireValue::Oid(id))) => {
                        facts.object_id = Oid::from_ber(id)
                    }
                    (_, Err(reason)) => *miss = reason,
                    _ => {}
                }
            }),
            Stage::Hardware(walk) => {
                read_walk(walk, reply, |column, varbind| match varbind.value {
                    WireValue::Octets(text) if column == 0 => facts.offer_serial(text),
                    WireValue::Octets(mac) => facts.offer_mac(mac),
                    _ => {}
                })
            }
            Stage::Addresses(walk) => read_walk(walk, reply, |column, varbind| {
                let Some(oid) = Oid::from_ber(varbind.oid) else { return };
                let index = oid.arcs().skip(ADDRESSES[column].len());
                let index = Vec::from_iter(index.map(|arc| arc as u8));
                match (column, &index[..], varbind.value) {
                    (0, octets, _) | (1, [1, 4, octets @ ..] | [2, 16, octets @ ..], _) => {
                        facts.addresses.extend(address_of(octets));
                    }
                    (2, [_, _, octets @ ..], _) => {
                        facts.virtual_addresses.extend(address_of(octets))
                    }
                    (3, _, WireValue::Ip(address)) => _ = facts.virtual_addresses.insert(address),
                    _ => {}
                }
            }),
            Stage::Subtrees(walk, signs) => {
                read_walk(walk, reply, |column, _| _ = facts.has.insert(signs[column].clone()));
                walk.end_those_with_values();
            }
            Stage::Variables(gets) => read_get(gets, reply, |Sign(oid), value| {
                facts.has.extend(value.ok().map(|_| oid));
            }),
        }
        self.requests += 1;
        self.is_given_up |= self.requests >= MAX_REQUESTS;
    }

    /// On the present request. A smaller one may take its place.
    pub fn give_up(&mut self, reason: &'static str) {
        self.miss = reason;
        self.is_given_up = match &mut self.stage {
            Stage::System(_) | Stage::Variables(_) => true,
            Stage::Hardware(walk) | Stage::Addresses(walk) | Stage::Subtrees(walk, _) => {
                !walk.handle_timeout()
            }
        };
    }

    /// None while there is more to ask. An error says why the credential reads nothing.
    pub fn advance(&mut self, inspect: Option<Signs>) -> Option<Result<Facts, &'static str>> {
        loop {
            let is_done = match &self.stage {
                Stage::System(gets) => gets.is_empty(),
                Stage::Variables(gets) => gets.is_empty(),
                Stage::Hardware(walk) => {
                    (walk.has_ended(0) || self.facts.serial.is_some())
                        && (walk.has_ended(1) || self.facts.macs.len() == Facts::MAX_MACS)
                        || walk.is_done()
                }
                Stage::Addresses(walk) | Stage::Subtrees(walk, _) => walk.is_done(),
            };
            if !is_done && !self.is_given_up {
                return None;
            }
            self.facts.is_partial |= !is_done;
            self.is_given_up = self.requests >= MAX_REQUESTS;
            if let Stage::Hardware(walk) | Stage::Addresses(walk) = &self.stage {
                self.capacity = walk.capacity;
            }
            let capacity = self.capacity;
            let walk = |columns: &[&[u32]], most| {
                let subtrees = columns.iter().filter_map(|arcs| Subtree::from_arcs(arcs).ok());
                Walk::new(subtrees, capacity, most)
            };
            self.stage = match (&self.stage, inspect) {
                _ if !self.has_values => return Some(Err(self.miss)),
                (Stage::Variables(_), _) | (_, None) => {
                    return Some(Ok(std::mem::take(&mut self.facts)));
                }
                (Stage::System(_), _) => Stage::Hardware(walk(&HARDWARE, MAX_HARDWARE_VALUES)),
                (Stage::Hardware(_), _) => Stage::Addresses(walk(&ADDRESSES, MAX_ADDRESS_VALUES)),
                (Stage::Addresses(_), Some(signs_for)) => {
                    let subtree = |oid: Oid| {
                        Some((Subtree::from_arcs(&Vec::from_iter(oid.arcs())).ok()?, oid))
                    };
                    let (subtrees, signs): (Vec<_>, _) =
                        signs_for(&self.facts).into_iter().filter_map(subtree).unzip();
                    match subtrees.is_empty() {
                        true => Stage::Variables(Vec::new()),
                        false => Stage::Subtrees(
                            Walk::new(subtrees, Capacity { repetitions: 0, ..capacity }, u64::MAX),
                            signs,
                        ),
                    }
                }
                (Stage::Subtrees(_, signs), _) => {
                    let is_variable = |oid: &&Oid| oid.arcs().last() == Some(0);
                    let (variables, mut gets) = (signs.iter().filter(is_variable), Vec::new());
                    let variables = variables.cloned().map(Sign).collect();
                    Get::pack(variables, capacity.oids.into(), false, |get| gets.push(get));
                    Stage::Variables(gets)
                }
            };
        }
    }
}

fn read_get<T: Wanted>(
    gets: &mut Vec<Get<T>>,
    reply: &Pdu,
    mut take: impl FnMut(T, Result<WireValue, &'static str>),
) {
    let Some(get) = gets.pop() else { return };
    get.handle_reply(reply, |progress| match progress {
        Progress::Done(wanted, value) => take(wanted, value.map_err(|miss| miss.reason())),
        Progress::AskAgain(get) => gets.push(get),
        Progress::Shrink(_) | Progress::Respelled => {}
    });
}

fn read_walk(walk: &mut Walk, reply: &Pdu, mut take: impl FnMut(usize, Varbind)) {
    let varbinds = Vec::from_iter(reply.varbinds());
    walk.handle_reply(reply, |position, column| {
        varbinds.get(position).into_iter().for_each(|&varbind| take(column, varbind));
    });
}
