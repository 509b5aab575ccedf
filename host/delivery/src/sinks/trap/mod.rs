//! Sends traps on to another manager, as traps or as informs, and never round in a loop.

mod informs;
mod security;
mod varbinds;

use std::net::SocketAddr;
use std::sync::Arc;

use trapline_config::{Address, Credential, TrapTarget};
use trapline_model::Batch;
use trapline_model::batch::Kind;
use trapline_sandbox::Formatted;
use trapline_snmp::{PduHeader, PduType};

use self::informs::Informs;
use self::security::Security;
use super::datagrams::{self, Datagrams, MOST_BYTES, TOO_LARGE};
use super::resolve::resolve;
use super::{Endpoint, Failure, OpenError, Payload};
use crate::clock::now;
use crate::collector::{Collector, SnmpEngine};

/// Enough for the longest community, and for the headers of v3.
const HEADER_BYTES: usize = 512;
const OWN_PORT: &str = "is a trap port of this collector, so traps would go round in a loop";
const HAS_PASSED: &str = "this collector has forwarded it before, so it has come round in a loop";

pub struct Forwarder {
    spec: TrapTarget,
    collector: Arc<Collector>,
    datagrams: Datagrams,
    /// With the credential that it was made from.
    security: Option<(Arc<Credential>, Security)>,
}

impl Forwarder {
    pub fn new(spec: &TrapTarget, collector: Arc<Collector>) -> Result<Self, OpenError> {
        // Other names are looked up, and checked, when there is a trap to send.
        let known = match &spec.address {
            Address::Host { name, .. } if !name.eq_ignore_ascii_case("localhost") => Vec::new(),
            address => resolve(address).unwrap_or_default(),
        };
        let engine = collector.snmp_engine.get();
        if engine.is_some_and(|engine| known.iter().any(|&address| is_own(engine, address))) {
            return Err(OpenError::Key("address", OWN_PORT.into()));
        }
        let datagrams = Datagrams::new(spec.address.clone(), spec.max_rate);
        Ok(Self { spec: spec.clone(), collector, datagrams, security: None })
    }

    /// A credential that is being deleted with its output still serves for the backlog.
    fn follow_credential(&mut self, engine: &SnmpEngine) {
        let present = self.collector.credentials.read().get(&self.spec.credential).cloned();
        let is_new = |present: &Arc<Credential>| {
            self.security.as_ref().is_none_or(|(known, _)| known != present)
        };
        if let Some(credential) = present.filter(is_new) {
            let security = Security::new(&credential, self.spec.inform, engine);
            self.security = Some((credential, security));
        }
    }
}

fn is_own(engine: &SnmpEngine, target: SocketAddr) -> bool {
    let ip = target.ip().to_canonical();
    // The kernel reaches one of its own addresses from that address.
    let is_local = || {
        let source = datagrams::connect(target).and_then(|socket| socket.local_addr());
        ip.is_loopback() || source.is_ok_and(|source| source.ip().to_canonical() == ip)
    };
    engine.trap_addresses.iter().filter(|own| own.port() == target.port()).any(|own| {
        own.ip() == ip || (own.ip().is_unspecified() && own.is_ipv4() == ip.is_ipv4() && is_local())
    })
}

impl Endpoint for Forwarder {
    /// Each trap becomes its list of varbinds.
    fn encode(&self, batch: &Batch) -> Option<Formatted> {
        let (mut encoded, engine) = (Formatted::default(), self.collector.snmp_engine.get()?);
        for record in batch.records() {
            let start = encoded.bytes.len();
            if record.kind() == Kind::Trap
                && varbinds::write(record, &engine.local.id, &mut encoded.bytes).is_none()
            {
                encoded.bytes.truncate(start);
                let cause = "it holds an OID or an address that SNMP cannot carry";
                encoded.rejections.push((record.row() as u32, cause.into()));
            }
            encoded.ends.push(encoded.bytes.len() as u32);
        }
        Some(encoded)
    }

    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let collector = self.collector.clone();
        let no_engine = || Failure::new("the collector has no SNMP engine".into());
        let engine = collector.snmp_engine.get().ok_or_else(no_engine)?;
        self.follow_credential(engine);
        let Some((_, security)) = &mut self.security else {
            return Err(Failure::new(format!("there is no credential {}", self.spec.credential)));
        };
        if self.datagrams.socket()?.peer_addr().is_ok_and(|peer| is_own(engine, peer)) {
            return Err(Failure::new(format!("{} {OWN_PORT}", self.spec.address)));
        }
        for id in payload.records() {
            if payload.record(id).is_some_and(|one| varbinds::has_passed(one, &engine.local.id)) {
                payload.reject(id, &HAS_PASSED.into());
            } else if payload.bytes(id).len() > MOST_BYTES - HEADER_BYTES {
                payload.reject(id, &TOO_LARGE.into());
            }
        }
        let (datagrams, timeout) = (&mut self.datagrams, self.spec.timeout);
        if self.spec.inform {
            return Informs { datagrams, security, engine, timeout }.send(payload);
        }
        datagrams.send(payload, |varbinds, out| {
            let header = PduHeader::new(PduType::Trap, fastrand::i32(1..));
            security.write(out, now(), engine, header, varbinds);
        })
    }
}
