//! Matches each datagram to its request, and follows the reports of v3.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use trapline_model::time::Now;
use trapline_snmp::usm::{Refusal, Step, V3Message};
use trapline_snmp::{Malformed, Message, Pdu, PduType};

use super::{Health, Job, PendingRequest, Request, SessionKeys, Transport, TransportEvent};
use crate::shard::failure::Failure;
use crate::shard::ids::AgentId;

/// Discovery and setting the clock take two. A restart in between may take two more.
const MAX_REPORTS: u8 = 4;

/// A datagram that may be a reply.
pub struct Reply<'a> {
    source: SocketAddr,
    /// Of the request that it would answer.
    key: i32,
    message: Message<'a>,
}

impl<R: Request> Transport<R> {
    #[inline]
    pub fn read_reply<'a>(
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
        Ok(Reply { source, key: self.pending.key(request_id, source), message })
    }

    /// The one that it would be from.
    #[inline]
    pub fn agent_of(&self, reply: &Reply<'_>) -> Option<AgentId> {
        self.pending.by_key.get(&reply.key).map(|request| request.agent)
    }

    /// Calls `answered` if it is the answer to a request.
    #[inline]
    pub fn handle_reply(
        &mut self,
        now: Now,
        reply: Result<Reply<'_>, Malformed>,
        answered: impl FnOnce(&mut Self, AgentId, Job<R>, &Pdu<'_>),
    ) {
        self.replies.came_in += 1;
        match reply.map_err(Malformed::reason).and_then(|one| self.match_reply(now, one, answered))
        {
            Ok(true) => self.replies.went_on += 1,
            Ok(false) => self.replies.filtered += 1,
            Err(reason) => self.replies.dropped.add(reason, 1),
        }
    }

    /// False for a reply that nothing waits for: a second one after a retry, or one that is too late.
    #[inline]
    fn match_reply(
        &mut self,
        now: Now,
        Reply { source, key, message }: Reply<'_>,
        answered: impl FnOnce(&mut Self, AgentId, Job<R>, &Pdu<'_>),
    ) -> Result<bool, &'static str> {
        let request = self.pending.by_key.get_mut(&key).filter(|one| !one.is_overdue(now.steady));
        let Some(request) = request else { return Ok(false) };
        let (id, Some(link)) = (request.agent, self.links.entry(request.agent)) else {
            return Ok(false);
        };
        let is_source =
            |asked: SocketAddr| (asked.ip(), asked.port()) == (source.ip(), source.port());
        if !link.endpoint.address().is_some_and(is_source) && !link.config.any_source {
            let advice =
                format!("the reply came from {source}; set any-source on the agent to accept that");
            let failure = Failure { reason: "wrong-source", advice: Some(advice.into()) };
            request.rejected = Some(Box::new(failure));
            return Err("wrong-source");
        }
        let (is_v3, mut plain) = (link.session.is_some(), std::mem::take(&mut self.plain));
        let answer = match (&message, is_v3) {
            (Message::Community(message), false) => Ok(Some(message.pdu)),
            (Message::V3(message), true) => self.follow_v3(now, id, key, message, &mut plain),
            _ => Err("wrong-version"),
        };
        let outcome = answer.map(|answer| {
            if let Some((pdu, job)) =
                answer.and_then(|pdu| Some((pdu, self.take_answer(now, key)?)))
            {
                answered(self, id, job, &pdu);
            }
            self.wake(id);
            true
        });
        self.plain = plain;
        outcome
    }

    /// None for a report, which is followed here.
    fn follow_v3<'a>(
        &mut self,
        now: Now,
        id: AgentId,
        key: i32,
        message: &V3Message<'a>,
        plain: &'a mut Vec<u8>,
    ) -> Result<Option<Pdu<'a>>, &'static str> {
        let Some(link) = self.links.entry(id) else { return Ok(None) };
        let Some(session) = &mut link.session else { return Ok(None) };
        let new_engine = session.engine_id() != message.envelope.engine_id;
        let step = session.handle_reply(now.steady, message, plain);
        if new_engine && matches!(step, Step::Again(_)) {
            let (agent, engine_id) = (link.name.clone(), Box::<[u8]>::from(session.engine_id()));
            if let Some(twin) =
                self.commons.claim_engine_id(&engine_id, &agent, link.endpoint.address())
            {
                let message = format!("it has the engine id of agent {twin}; both are polled");
                self.reporter.note_oddity(now, &agent, "shared-engine-id", &message);
            }
            let order = SessionKeys { agent, user: session.user().clone(), engine_id, keys: None };
            self.key_orders.extend(session.awaits_keys().then_some(order));
        }
        let (refusal, may_repeat) = match step {
            Step::Answer(pdu) => return Ok(Some(pdu)),
            Step::Ignored(refusal) => {
                let rejected = Some(Box::new(link.explain_refusal(refusal)));
                self.pending.by_key.entry(key).and_modify(|request| request.rejected = rejected);
                return Err(refusal.reason());
            }
            Step::Again(refusal) => (refusal, true),
            Step::Refused(refusal) => (refusal, false),
        };
        let (Some(PendingRequest { job, .. }), Some(link)) =
            (self.finish(key), self.links.entry(id))
        else {
            return Ok(None);
        };
        if may_repeat && job.reports < MAX_REPORTS {
            link.jobs.push_front(Job { reports: job.reports + 1, ..job });
        } else {
            if refusal != Refusal::UnknownContext {
                self.healths.set(id, Health::Down);
            }
            self.events.push_back(TransportEvent::Failed(id, job, link.explain_refusal(refusal)));
        }
        Ok(None)
    }

    #[inline]
    fn take_answer(&mut self, now: Now, key: i32) -> Option<Job<R>> {
        let request = self.finish(key)?;
        let link = self.links.get_mut(request.agent)?.as_mut()?;
        link.heard_at = now.steady;
        if let Some(time) = request.round_trip(now.steady) {
            link.round_trip = NonZeroU32::new(time.clamp(1, u32::MAX.into()) as u32);
            self.reporter.counters.round_trips.record(time);
        }
        if self.healths.set(request.agent, Health::Up) == Health::Down {
            self.events.push_back(TransportEvent::Returned(request.agent));
        }
        request.job.split.iter().for_each(|split| split.answered.set(true));
        Some(request.job)
    }
}
