//! How one agent is reached: its address, its credential and session, and its limits.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use trapline_config::{Address, Agent, Credential, Name, PrivacyProtocol, UserSecret};
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::usm::{Level, Refusal, Session};
use trapline_snmp::{Capacity, CommunityMessage, Version};

use super::request::{Job, Request, RequestOptions};
use crate::net::Outbox;
use crate::shard::failure::Failure;

/// How long an agent is held to a lower capacity. One run of lost packets must not slow it for good.
const CAPACITY_MEMORY: Micros = 3600 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Resolving,
    Unresolved,
    At(SocketAddr),
}

impl Endpoint {
    fn of(config: &Agent) -> Self {
        match config.address {
            Address::Ip(address) => Self::At(address),
            Address::Host { .. } => Self::Resolving,
        }
    }

    pub fn address(self) -> Option<SocketAddr> {
        if let Self::At(address) = self { Some(address) } else { None }
    }
}

struct Addresses {
    all: Box<[SocketAddr]>,
    /// When it last went on to the next.
    changed_at: Micros,
}

pub struct Link<R> {
    pub name: Name,
    pub config: Arc<Agent>,
    pub credential: Option<Arc<Credential>>,
    /// For v3.
    pub session: Option<Box<Session>>,
    pub endpoint: Endpoint,
    /// Present if its host name has several addresses.
    choice: Option<Box<Addresses>>,
    /// When the agent last answered.
    pub heard_at: Micros,
    /// In microseconds, of its latest answer to a first try.
    pub round_trip: Option<NonZeroU32>,
    /// Requests that wait for a place in flight.
    pub jobs: VecDeque<Job<R>>,
    pub in_flight: u8,
    /// Those of `in_flight` that are in a monitor's own context.
    pub in_flight_in_contexts: u8,
    /// A capacity below that of its configuration, and when that was found.
    lowered: Option<Box<(Capacity, Micros)>>,
}

impl<R: Request> Link<R> {
    pub fn new(name: Name, config: Arc<Agent>) -> Self {
        Self {
            name,
            credential: None,
            session: None,
            endpoint: Endpoint::of(&config),
            choice: None,
            heard_at: Micros::MIN,
            round_trip: None,
            jobs: VecDeque::new(),
            in_flight: 0,
            in_flight_in_contexts: 0,
            lowered: None,
            config,
        }
    }

    pub fn set_config(&mut self, config: Arc<Agent>) {
        if self.config.address != config.address {
            (self.endpoint, self.choice) = (Endpoint::of(&config), None);
        }
        (self.config, self.lowered) = (config, None);
    }

    /// All that polling has taught, and all that waits.
    pub fn forget(&mut self) {
        let fresh = Self::new(self.name.clone(), self.config.clone());
        let Self { credential, session, endpoint, choice, .. } = std::mem::replace(self, fresh);
        (self.credential, self.session) = (credential, session);
        (self.endpoint, self.choice) = (endpoint, choice);
    }

    /// It stays with its address for as long as the name has that. Whether it has another now.
    pub fn resolve(&mut self, host: &str, addresses: &[SocketAddr]) -> bool {
        let Address::Host { name, port } = &self.config.address else { return false };
        if &**name != host {
            return false;
        }
        let mut all = Box::<[SocketAddr]>::from(addresses);
        all.iter_mut().for_each(|address| address.set_port(*port));
        let present = self.endpoint.address().filter(|address| all.contains(address));
        let endpoint = present.or(all.first().copied()).map_or(Endpoint::Unresolved, Endpoint::At);
        self.choice = (all.len() > 1).then(|| Box::new(Addresses { all, changed_at: Micros::MIN }));
        std::mem::replace(&mut self.endpoint, endpoint) != endpoint
    }

    /// For an agent that has been silent `since`. False if that says nothing of its present address.
    pub fn try_next_address(&mut self, now: Micros, since: Micros) -> bool {
        let choice = self.choice.as_mut().filter(|choice| choice.changed_at <= since);
        let (Some(choice), Endpoint::At(address)) = (choice, &mut self.endpoint) else {
            return false;
        };
        let at = choice.all.iter().position(|one| one == address).unwrap_or(0);
        *address = choice.all[(at + 1) % choice.all.len()];
        choice.changed_at = now;
        true
    }

    #[inline]
    pub fn capacity(&self, now: Micros) -> Capacity {
        let Agent { max_repetitions, max_oids, .. } = *self.config;
        let repetitions = if self.is_v1() { 0 } else { max_repetitions };
        let lowered = self.lowered.as_deref().filter(|(_, since)| now < since + CAPACITY_MEMORY);
        let full = Capacity { repetitions, bulk_varbinds: u16::MAX, oids: max_oids };
        Capacity { repetitions, ..lowered.map_or(full, |&(capacity, _)| capacity) }
    }

    pub fn lower_capacity(&mut self, now: Micros, found: Capacity) {
        let old = self.capacity(now);
        let new = Capacity {
            bulk_varbinds: old.bulk_varbinds.min(found.bulk_varbinds),
            oids: old.oids.min(found.oids),
            ..old
        };
        if new != old {
            self.lowered = Some(Box::new((new, now)));
        }
    }

    pub fn is_v1(&self) -> bool {
        matches!(self.credential.as_deref(), Some(Credential::V1 { .. }))
    }

    /// The most that a message takes beside its varbinds, where that is sure to be little.
    pub fn envelope_bytes(&self, options: &RequestOptions) -> Option<usize> {
        let Credential::V2c { community } = self.credential.as_deref()? else { return None };
        Some(32 + community.reveal().len() + suffix(options).map_or(0, str::len))
    }

    /// The position of the first job that may be sent. Contexts can be silent on a sound agent, so
    /// they leave a place in flight to the rest.
    pub fn next_job(&self) -> Option<usize> {
        let most_in_contexts = self.config.max_in_flight.saturating_sub(1).max(1);
        let has_room = self.in_flight_in_contexts < most_in_contexts;
        self.jobs.iter().position(|job| has_room || job.options.context.is_none())
    }

    /// The v3 context in which a request is made; empty for the default one.
    fn v3_context<'a>(&'a self, options: &'a RequestOptions) -> &'a str {
        let Some(Credential::V3(user)) = self.credential.as_deref() else { return "" };
        let of_monitor = options.context.as_ref().and_then(|context| context.name.as_deref());
        of_monitor.or(self.config.context.as_deref()).unwrap_or(&user.context)
    }

    /// Writes nothing where the agent has lost its address, and the request then times out.
    pub fn write(&self, outboxes: &mut [Outbox; 2], now: Micros, id: i32, job: &Job<R>) {
        let (Endpoint::At(address), Some(credential)) = (self.endpoint, self.credential.as_deref())
        else {
            return;
        };
        let pdu = |out: &mut Vec<u8>| job.request.write_pdu(id, out);
        outboxes[usize::from(address.is_ipv6())].push(address, |out| match credential {
            Credential::V1 { community } | Credential::V2c { community } => {
                let version = if self.is_v1() { Version::V1 } else { Version::V2c };
                let suffixed = suffix(&job.options).map(|end| [community.reveal(), end].concat());
                let community = suffixed.as_deref().unwrap_or(community.reveal());
                CommunityMessage::write(out, version, community.as_bytes(), pdu);
            }
            Credential::V3(_) => {
                if let Some(session) = &self.session {
                    session.write_request(
                        out,
                        now,
                        id,
                        self.v3_context(&job.options).as_bytes(),
                        pdu,
                    );
                }
            }
        });
    }

    pub fn explain_refusal(&self, refusal: Refusal) -> Failure {
        let advice = match refusal {
            Refusal::CannotDecrypt => Some(self.privacy_advice()),
            Refusal::WrongRequestId => Some("try short-ids on the agent".into()),
            _ => None,
        };
        Failure { reason: refusal.reason(), advice }
    }

    /// An agent that has just answered discovery, and then says nothing, may be unable to decrypt.
    /// But agents are also silent in a context that they lack, which is the likelier cause.
    pub fn explain_silence(&self, job: &Job<R>, is_up: bool) -> Failure {
        // Another request that timed out a moment ago may have begun a new discovery.
        let Some(session) =
            self.session.as_ref().filter(|session| job.reports > 0 || !session.is_discovering())
        else {
            return "timeout".into();
        };
        let may_not_decrypt = session.user().level() == Level::Privacy && job.reports > 0 && !is_up;
        let (reason, advice) = match (self.v3_context(&job.options), may_not_decrypt) {
            ("", false) => return "timeout".into(),
            ("", true) => (
                Refusal::CannotDecrypt.reason(),
                format!("it answers discovery but no encrypted request; {}", self.privacy_advice()),
            ),
            (context, false) => ("timeout", format!("no answer in the context {context}")),
            (context, true) => (
                "timeout",
                format!(
                    "no answer in the context {context}; if it has that context, {}",
                    self.privacy_advice()
                ),
            ),
        };
        Failure { reason, advice: Some(advice.into()) }
    }

    fn privacy_advice(&self) -> Box<str> {
        let Some(Credential::V3(user)) = self.credential.as_deref() else { return Box::default() };
        let other_kind = match user.privacy.as_ref().map(|(protocol, _)| protocol) {
            Some(PrivacyProtocol::Aes192) => ", or try aes192c, as Cisco devices need",
            Some(PrivacyProtocol::Aes256) => ", or try aes256c, as Cisco devices need",
            Some(PrivacyProtocol::Aes192C) => ", or try aes192, as net-snmp needs",
            Some(PrivacyProtocol::Aes256C) => ", or try aes256, as net-snmp needs",
            _ => "",
        };
        let has_key = matches!(user.privacy, Some((_, UserSecret::Key(_))));
        let secret = if has_key { "key" } else { "password" };
        format!("check the privacy protocol and {secret}{other_kind}").into()
    }
}

fn suffix(options: &RequestOptions) -> Option<&str> {
    options.context.as_ref()?.community_suffix.as_deref()
}
