//! Requests in flight: sending them, and sending them again.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::rc::Rc;

use foldhash::HashMap;
use trapline_model::config::{Agent, Credential};
use trapline_model::time::{Micros, Now, micros};
use trapline_snmp::{CommunityMessage, Get, Version};

use super::agent::{AgentState, Endpoint, Health};
use super::dispatch::Urgency;
use super::monitor::{Context, PollMonitor};
use super::outcomes::Failure;
use super::polling::{PollId, Want};
use super::routine::Routine;
use super::timeouts::Split;
use super::walking::Walking;
use super::{AgentId, Shard};
use crate::net::Outbox;

/// Ids from here up are unique in the shard. Those below are unique for one address.
const FIRST_UNIQUE_ID: i32 = 1 << 14;
/// Short ids end here, since some agents echo the 16th bit as a sign.
const SHORT_ID_END: i32 = 1 << 15;
const FIRST_LONG_ID: i32 = 1 << 16;

/// How a request is made. Only those of one manner can be packed together.
#[derive(Clone, PartialEq)]
pub struct Manner {
    timeout: Micros,
    retries: u8,
    pub context: Option<Rc<Context>>,
}

impl Manner {
    /// A probe of a silent agent is not repeated.
    pub fn new(monitor: &PollMonitor, is_probe: bool) -> Self {
        Self {
            timeout: micros(monitor.spec.timeout),
            retries: if is_probe { 0 } else { monitor.spec.retries },
            context: monitor.context.clone(),
        }
    }
}

pub enum Work {
    Get(Get<Want>),
    Routine(PollId, Rc<Routine>),
    Walk(Box<Walking>),
}

/// One request to make.
pub struct Job {
    pub work: Work,
    pub manner: Manner,
    /// How often a v3 agent has asked for it to be sent differently.
    pub reports: u8,
    /// Present if it is a part of a GET that timed out.
    pub split: Option<Rc<Split>>,
}

impl Job {
    pub fn new(work: Work, manner: Manner) -> Self {
        Self { work, manner, reports: 0, split: None }
    }
}

pub struct Flight {
    pub agent: AgentId,
    pub job: Job,
    /// Why something that looked like its reply was not taken.
    pub spurned: Option<Box<Failure>>,
    request_id: i32,
    retries_left: u8,
    pub first_sent: Micros,
    /// None while it waits to be sent again.
    expires: Option<Micros>,
}

impl Flight {
    /// None after a retry, since nothing tells which try was answered.
    pub fn round_trip(&self, now: Micros) -> Option<Micros> {
        let is_first_try = self.expires == Some(self.first_sent + self.job.manner.timeout);
        is_first_try.then_some(now - self.first_sent)
    }
}

/// A retry keeps its request id, so a late reply to an earlier try still counts.
#[derive(Default)]
pub struct Flights {
    pub by_key: HashMap<i32, Flight>,
    /// May name requests that have ended.
    expiries: BinaryHeap<Reverse<(Micros, i32)>>,
    resends: VecDeque<i32>,
}

impl Flights {
    pub fn has_resends(&self) -> bool {
        !self.resends.is_empty()
    }

    /// An id that is unique in the shard is its own key. Another, with its address, gives a negative key.
    pub fn key(&self, request_id: i32, address: SocketAddr) -> i32 {
        match request_id {
            FIRST_UNIQUE_ID.. => request_id,
            _ => {
                self.by_key.hasher().hash_one((request_id, address.ip(), address.port())) as i32
                    | i32::MIN
            }
        }
    }

    /// An id and its key. Ids are positive, since some agents fail on a negative one, and random,
    /// so that replies are hard to forge.
    fn unused_id(&self, address: SocketAddr, agent: &Agent) -> Option<(i32, i32)> {
        let random = || match (agent.short_ids, agent.any_source) {
            (false, _) => fastrand::i32(FIRST_LONG_ID..),
            // The source of the reply will not tell whose it is.
            (true, true) => fastrand::i32(FIRST_UNIQUE_ID..SHORT_ID_END),
            (true, false) => fastrand::i32(1..FIRST_UNIQUE_ID),
        };
        // Agents that share an address can use up its short ids, and must then wait.
        let candidates = std::iter::repeat_with(random).take(16);
        candidates
            .map(|id| (id, self.key(id, address)))
            .find(|(_, key)| !self.by_key.contains_key(key))
    }

    pub fn deadline(&mut self) -> Option<Micros> {
        if self.by_key.is_empty() {
            self.expiries.clear();
        }
        while let Some(&Reverse((time, key))) = self.expiries.peek() {
            if self.by_key.get(&key).is_some_and(|flight| flight.expires == Some(time)) {
                return Some(time);
            }
            self.expiries.pop();
        }
        None
    }
}

/// Sends nothing where the agent has lost its address, and the request then times out.
fn write_request(outboxes: &mut [Outbox; 2], now: Micros, agent: &AgentState, id: i32, job: &Job) {
    let (Endpoint::At(address), Some(credential)) = (agent.endpoint, agent.credential.as_deref())
    else {
        return;
    };
    let suffix =
        job.manner.context.as_ref().and_then(|context| context.community_suffix.as_deref());
    let pdu = |out: &mut Vec<u8>| match &job.work {
        Work::Get(get) => get.write_pdu(id, out),
        Work::Routine(_, routine) => routine.get.write_pdu(id, out),
        Work::Walk(walking) => walking.walk.write_pdu(id, out),
    };
    outboxes[usize::from(address.is_ipv6())].push(address, |out| match credential {
        Credential::V1 { community } | Credential::V2c { community } => {
            let version = if matches!(credential, Credential::V1 { .. }) {
                Version::V1
            } else {
                Version::V2c
            };
            let suffixed = suffix.map(|suffix| [community.reveal(), suffix].concat());
            CommunityMessage::write(
                out,
                version,
                suffixed.as_deref().unwrap_or(community.reveal()).as_bytes(),
                pdu,
            );
        }
        Credential::V3(_) => {
            if let Some(session) = &agent.session {
                session.write_request(out, now, id, agent.v3_context(&job.manner).as_bytes(), pdu);
            }
        }
    });
}

impl Shard {
    /// Sends as many of an agent's waiting requests as its limit and the throttle allow.
    pub(super) fn send_jobs(&mut self, now: Now, id: AgentId) {
        while let Some(agent) =
            self.agents.get_mut(id).filter(|agent| agent.in_flight < agent.config.max_in_flight)
        {
            if agent.jobs.is_empty() {
                if agent.jobs.capacity() > 0 {
                    self.spare_jobs = std::mem::take(&mut agent.jobs);
                }
                return;
            }
            let address = match agent.endpoint {
                Endpoint::At(address)
                    if !agent.session.as_ref().is_some_and(|session| session.awaits_keys()) =>
                {
                    address
                }
                Endpoint::Unresolved => {
                    let job = agent.jobs.pop_front();
                    self.set_health(id, Health::Down);
                    job.into_iter()
                        .for_each(|job| self.fail_job(now, id, job, &"unresolved".into()));
                    continue;
                }
                _ => return,
            };
            let Some(position) = agent.next_job() else { return };
            let ids = self.flights.unused_id(address, &agent.config);
            let Some((request_id, key)) = ids.filter(|_| self.commons.throttle.take(now.steady))
            else {
                return self.ready.push(Urgency::Continue, id, agent);
            };
            let Some(job) = agent.jobs.remove(position) else { return };
            write_request(&mut self.outboxes, now.steady, agent, request_id, &job);
            agent.in_flight += 1;
            agent.in_flight_in_contexts += u8::from(job.manner.context.is_some());
            self.status.polls.requests += 1;
            let expires = now.steady + job.manner.timeout;
            // The whole has used up the retries of its parts.
            let retries_left = if job.split.is_some() { 0 } else { job.manner.retries };
            let flight = Flight {
                agent: id,
                job,
                spurned: None,
                request_id,
                retries_left,
                first_sent: now.steady,
                expires: Some(expires),
            };
            self.flights.by_key.insert(key, flight);
            self.flights.expiries.push(Reverse((expires, key)));
        }
    }

    pub(super) fn resend(&mut self, now: Now, most_unsent: usize) {
        while self.flights.has_resends()
            && self.unsent() < most_unsent
            && self.commons.throttle.take(now.steady)
        {
            let Some(key) = self.flights.resends.pop_front() else { return };
            let Some(flight) = self.flights.by_key.get_mut(&key) else { continue };
            let Some(agent) = self.agents.get(flight.agent) else { continue };
            write_request(&mut self.outboxes, now.steady, agent, flight.request_id, &flight.job);
            let expires = *flight.expires.insert(now.steady + flight.job.manner.timeout);
            self.flights.expiries.push(Reverse((expires, key)));
            self.status.polls.requests += 1;
            self.status.polls.retries += 1;
        }
    }

    pub(super) fn expire_requests(&mut self, now: Now) {
        while self.flights.deadline().is_some_and(|time| time <= now.steady) {
            let Some(Reverse((_, key))) = self.flights.expiries.pop() else { return };
            self.status.polls.timeouts += 1;
            if let Some(flight) =
                self.flights.by_key.get_mut(&key).filter(|flight| flight.retries_left > 0)
            {
                (flight.retries_left, flight.expires) = (flight.retries_left - 1, None);
                self.flights.resends.push_back(key);
            } else if let Some(flight) = self.land(key) {
                let id = flight.agent;
                self.give_up(now, flight);
                self.continue_agent(id);
            }
        }
    }

    pub(super) fn land(&mut self, key: i32) -> Option<Flight> {
        let flight = self.flights.by_key.remove(&key)?;
        let agent = self.agents.get_mut(flight.agent)?;
        agent.in_flight -= 1;
        agent.in_flight_in_contexts -= u8::from(flight.job.manner.context.is_some());
        Some(flight)
    }

    pub fn awaits_replies(&self) -> bool {
        !self.flights.by_key.is_empty()
    }

    pub(super) fn continue_agent(&mut self, id: AgentId) {
        if let Some(agent) = self.agents.get_mut(id).filter(|agent| !agent.jobs.is_empty()) {
            self.ready.push(Urgency::Continue, id, agent);
        }
    }
}
