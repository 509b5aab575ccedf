//! Matches replies to requests, and follows what v3 agents report.

use std::net::SocketAddr;
use std::sync::Arc;

use trapline_model::config::{Credential, Name, PrivacyProtocol};
use trapline_model::time::Now;
use trapline_snmp::usm::{Keys, Level, Refusal, Step, User, V3Message};
use trapline_snmp::{Capacity, Get, Malformed, Message, Pdu, PduType, Progress};

use super::agent::{AgentState, Endpoint, Health};
use super::outcomes::Failure;
use super::polling::Want;
use super::requests::{Flight, Job, Manner, Work};
use super::{AgentId, Shard};

/// Discovery and setting the clock take two. A restart in between may take two more.
const MAX_REPORTS: u8 = 4;

struct Reply<'a> {
    source: SocketAddr,
    /// Of the request that it would answer.
    key: i32,
    message: Message<'a>,
}

/// An agent's keys, which take milliseconds to make and so must be made on another thread.
pub struct SessionKeys {
    agent: Name,
    user: Arc<User>,
    engine_id: Box<[u8]>,
    keys: Option<Keys>,
}

impl SessionKeys {
    pub fn make(self) -> Self {
        Self { keys: Some(self.user.keys_for(&self.engine_id)), ..self }
    }
}

impl AgentState {
    fn refusal(&self, refusal: Refusal) -> Failure {
        let advice = match refusal {
            Refusal::CannotDecrypt => Some(self.privacy_advice()),
            Refusal::WrongRequestId => Some("try short-ids on the agent".into()),
            _ => None,
        };
        Failure { reason: refusal.reason(), advice }
    }

    /// An agent that has just answered discovery, and then says nothing, may be unable to decrypt.
    /// But agents are also silent in a context that they lack, which is the likelier cause.
    pub fn explain_silence(&self, job: &Job) -> Failure {
        // Another request that timed out a moment ago may have begun a new discovery.
        let Some(session) =
            self.session.as_ref().filter(|session| job.reports > 0 || !session.is_discovering())
        else {
            return "timeout".into();
        };
        let may_not_decrypt = session.user().level() == Level::Privacy
            && job.reports > 0
            && self.health != Health::Up;
        let (reason, advice) = match (self.v3_context(&job.manner), may_not_decrypt) {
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
        format!("check the privacy protocol and password{other_kind}").into()
    }
}

impl Shard {
    /// A datagram has come to a socket that requests are sent from.
    pub fn handle_reply(&mut self, now: Now, source: SocketAddr, datagram: &[u8]) {
        self.take_reply(now, self.read_reply(source, datagram));
    }

    /// As [`handle_reply`](Self::handle_reply) for each, but quicker.
    pub fn handle_replies<'a>(
        &mut self,
        now: Now,
        datagrams: impl Iterator<Item = (SocketAddr, &'a [u8])>,
    ) {
        let replies: Vec<_> =
            datagrams.map(|(source, datagram)| self.read_reply(source, datagram)).collect();
        self.warm_flights(replies.iter().flatten().map(|reply| reply.key));
        replies.into_iter().for_each(|reply| self.take_reply(now, reply));
    }

    #[inline]
    fn read_reply<'a>(
        &self,
        source: SocketAddr,
        datagram: &'a [u8],
    ) -> Result<Reply<'a>, Malformed> {
        let message = Message::read(datagram)?;
        let request_id = match &message {
            Message::Community(message) if message.pdu.header.kind == PduType::Response => {
                message.pdu.header.request_id
            }
            Message::Community(_) => return Err(Malformed::PduType),
            Message::V3(message) => message.envelope.id,
        };
        Ok(Reply { source, key: self.flights.key(request_id, source), message })
    }

    #[inline]
    fn take_reply(&mut self, now: Now, reply: Result<Reply<'_>, Malformed>) {
        self.reply_books.came_in += 1;
        match reply.map_err(Malformed::reason).and_then(|reply| self.match_reply(now, reply)) {
            Ok(true) => self.reply_books.went_on += 1,
            Ok(false) => self.reply_books.filtered += 1,
            Err(reason) => self.reply_books.dropped.add(reason, 1),
        }
    }

    /// Takes back one of `key_orders`, made.
    pub fn handle_keys(&mut self, SessionKeys { agent, user, engine_id, keys }: SessionKeys) {
        let Some(&id) = self.agent_ids.get(&agent) else { return };
        let session = self.agents.get_mut(id).and_then(|agent| agent.session.as_mut());
        if let (Some(session), Some(keys)) =
            (session.filter(|session| Arc::ptr_eq(session.user(), &user)), keys)
        {
            session.set_keys(&engine_id, keys);
            self.continue_agent(id);
        }
    }

    /// False for a reply that nothing waits for: a second one after a retry, or one that is too late.
    fn match_reply(
        &mut self,
        now: Now,
        Reply { source, key, message }: Reply<'_>,
    ) -> Result<bool, &'static str> {
        let Some(flight) = self.flights.by_key.get_mut(&key) else { return Ok(false) };
        let (id, Some(agent)) = (flight.agent, self.agents.get(flight.agent)) else {
            return Ok(false);
        };
        let from_agent = matches!(agent.endpoint, Endpoint::At(asked) if (asked.ip(), asked.port()) == (source.ip(), source.port()));
        if !from_agent && !agent.config.any_source {
            let advice =
                format!("the reply came from {source}; set any-source on the agent to accept that");
            flight.spurned =
                Some(Box::new(Failure { reason: "wrong-source", advice: Some(advice.into()) }));
            return Err("wrong-source");
        }
        match (message, agent.session.is_some()) {
            (Message::Community(message), false) => self.take_answer(now, key, &message.pdu),
            (Message::V3(message), true) => {
                let mut plain = std::mem::take(&mut self.plain);
                let outcome = self.follow_v3(now, id, key, &message, &mut plain);
                self.plain = plain;
                outcome?;
            }
            _ => return Err("wrong-version"),
        }
        self.continue_agent(id);
        Ok(true)
    }

    fn follow_v3(
        &mut self,
        now: Now,
        id: AgentId,
        key: i32,
        message: &V3Message<'_>,
        plain: &mut Vec<u8>,
    ) -> Result<(), &'static str> {
        let Some(agent) = self.agents.get_mut(id) else { return Ok(()) };
        let Some(session) = &mut agent.session else { return Ok(()) };
        let new_engine = session.engine_id() != message.envelope.engine_id;
        let step = session.handle_reply(now.steady, message, plain);
        if new_engine && matches!(step, Step::Again(_)) {
            let (user, engine_id) =
                (session.user().clone(), Box::<[u8]>::from(session.engine_id()));
            let twin =
                self.commons.claim_engine_id(&engine_id, &agent.name, agent.endpoint.address());
            self.key_orders.extend(session.awaits_keys().then(|| SessionKeys {
                agent: agent.name.clone(),
                user,
                engine_id,
                keys: None,
            }));
            if let Some(twin) = twin {
                self.note_oddity(
                    now,
                    id,
                    "shared-engine-id",
                    &format!("it has the engine id of agent {twin}; both are polled"),
                );
            }
        }
        let failure = |shard: &Self, refusal| {
            shard.agents.get(id).map_or("".into(), |agent| agent.refusal(refusal))
        };
        match step {
            Step::Answer(pdu) => self.take_answer(now, key, &pdu),
            Step::Ignored(refusal) => {
                let spurned = Some(Box::new(failure(self, refusal)));
                self.flights.by_key.entry(key).and_modify(|flight| flight.spurned = spurned);
                return Err(refusal.reason());
            }
            Step::Again(refusal) | Step::Refused(refusal) => {
                let Some(Flight { job, .. }) = self.land(key) else { return Ok(()) };
                match self
                    .agents
                    .get_mut(id)
                    .filter(|_| matches!(step, Step::Again(_)) && job.reports < MAX_REPORTS)
                {
                    Some(agent) => agent.jobs.push_front(Job { reports: job.reports + 1, ..job }),
                    None => {
                        if refusal != Refusal::UnknownContext {
                            self.set_health(id, Health::Down);
                        }
                        self.fail_job(now, id, job, &failure(self, refusal));
                    }
                }
            }
        }
        Ok(())
    }

    fn take_answer(&mut self, now: Now, key: i32, reply: &Pdu<'_>) {
        let Some(flight) = self.land(key) else { return };
        let (round_trip, Flight { agent: id, job, .. }) = (flight.round_trip(now.steady), flight);
        self.note_answer(now, id, round_trip);
        job.split.iter().for_each(|split| split.answered.set(true));
        match job.work {
            Work::Get(get) => self.continue_get(now, id, get, &job.manner, reply),
            Work::Routine(poll, routine) => match routine.get.values(reply) {
                Some(values) => self.file_routine(now, id, (poll, &routine), &job.manner, &values),
                None => self.continue_get(now, id, routine.to_get(poll), &job.manner, reply),
            },
            Work::Walk(walking) => self.continue_walk(now, id, walking, job.manner, reply),
        }
    }

    fn continue_get(
        &mut self,
        now: Now,
        id: AgentId,
        get: Get<Want>,
        manner: &Manner,
        reply: &Pdu<'_>,
    ) {
        let Some(agent) = self.agents.get_mut(id) else { return };
        let mut outcomes = Vec::with_capacity(get.wanted().len());
        get.handle_reply(reply, |progress| match progress {
            Progress::Done(want, outcome) => outcomes.push((want, outcome)),
            Progress::AskAgain(get) => {
                agent.jobs.push_back(Job::new(Work::Get(get), manner.clone()))
            }
            Progress::Shrink(most) => {
                let capacity = Capacity { oids: most as u8, ..agent.capacity(now.steady) };
                agent.lower_capacity(now.steady, capacity);
            }
        });
        self.file_outcomes(now, id, manner, &outcomes);
    }
}
