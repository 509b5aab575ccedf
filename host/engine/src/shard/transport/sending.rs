//! Sends requests within the limits, sends them again, and gives up on them.

use trapline_model::time::{MILLISECOND, Micros, Now};

use super::link::Endpoint;
use super::{Health, Job, PendingRequest, Request, Transport, TransportEvent};
use crate::net::Outbox;
use crate::shard::failure::Failure;
use crate::shard::ids::AgentId;

/// Requests in one turn. Their replies fit even the kernel's default socket buffer.
const SENDS_PER_TURN: usize = 128;

impl<R: Request> Transport<R> {
    /// It goes with the next [`send`](Self::send) for that agent.
    #[inline]
    pub fn submit(&mut self, id: AgentId, job: Job<R>) {
        let Some(link) = self.links.entry(id) else { return };
        if link.jobs.capacity() == 0 {
            link.jobs = std::mem::take(&mut self.spare_jobs);
        }
        link.jobs.push_back(job);
    }

    /// Has [`poll_ready`](Self::poll_ready) give this agent, if it has requests waiting.
    #[inline]
    pub fn wake(&mut self, id: AgentId) {
        if self.link(id).is_some_and(|link| !link.jobs.is_empty()) {
            self.ready.push(id);
        }
    }

    #[inline]
    pub fn poll_ready(&mut self) -> Option<AgentId> {
        self.ready.pop()
    }

    pub fn has_ready(&self) -> bool {
        !(self.ready.is_empty() && self.resends.is_empty())
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.outboxes.iter().map(Outbox::len).sum::<usize>() >= SENDS_PER_TURN
    }

    /// When the outboxes and the throttle next let a request go.
    #[inline]
    pub fn room_at(&self, now: Now) -> Micros {
        let earliest = now.steady + if self.is_full() { MILLISECOND } else { 0 };
        earliest.max(self.commons.throttle.ready_at())
    }

    /// Sends as many of an agent's waiting requests as its limit and the throttle allow.
    pub fn send(&mut self, now: Now, id: AgentId) {
        let Some(link) = self.links.entry(id) else { return };
        while link.in_flight < link.config.max_in_flight && !link.jobs.is_empty() {
            let address = match link.endpoint {
                Endpoint::At(address)
                    if !link.session.as_ref().is_some_and(|one| one.awaits_keys()) =>
                {
                    address
                }
                Endpoint::Unresolved => {
                    self.healths.set(id, Health::Down);
                    let fail = |job: Job<R>| TransportEvent::Failed(id, job, "unresolved".into());
                    self.events.extend(link.jobs.drain(..).map(fail));
                    break;
                }
                _ => return,
            };
            let Some(position) = link.next_job() else { return };
            let ids = self.pending.unused_id(address, &link.config);
            let Some((request_id, key)) = ids.filter(|_| self.commons.throttle.take(now.steady))
            else {
                return self.ready.push(id);
            };
            let Some(job) = link.jobs.remove(position) else { return };
            link.write(&mut self.outboxes, now.steady, request_id, &job);
            link.in_flight += 1;
            link.in_flight_in_contexts += u8::from(job.options.context.is_some());
            self.reporter.counters.polls.requests += 1;
            let request = PendingRequest {
                agent: id,
                retries_left: if job.split.is_some() { 0 } else { job.options.retries },
                job,
                rejected: None,
                request_id,
                first_sent: now.steady,
                expires: None,
            };
            self.pending.insert(now.steady, key, request);
        }
        if link.jobs.is_empty() && link.jobs.capacity() > 0 {
            self.spare_jobs = std::mem::take(&mut link.jobs);
        }
    }

    pub fn resend(&mut self, now: Now) {
        while !self.resends.is_empty() && !self.is_full() && self.commons.throttle.take(now.steady)
        {
            let Some(key) = self.resends.pop_front() else { return };
            let Some(request) = self.pending.by_key.remove(&key) else { continue };
            let Some(link) = self.links.entry(request.agent) else { continue };
            link.write(&mut self.outboxes, now.steady, request.request_id, &request.job);
            self.pending.insert(now.steady, key, request);
            self.reporter.counters.polls.requests += 1;
            self.reporter.counters.polls.retries += 1;
        }
    }

    pub fn awaits_replies(&self) -> bool {
        !self.pending.by_key.is_empty()
    }

    /// Of the next timeout.
    pub fn deadline(&mut self) -> Option<Micros> {
        self.pending.deadline()
    }

    /// A request that has used up its retries. The caller tries a smaller one, or calls
    /// [`give_up`](Self::give_up); and then [`wake`](Self::wake).
    pub fn poll_timeout(&mut self, now: Now) -> Option<PendingRequest<R>> {
        loop {
            let key = self.pending.pop_expired(now.steady)?;
            self.reporter.counters.polls.timeouts += 1;
            let Some(request) =
                self.pending.by_key.get_mut(&key).filter(|one| one.retries_left > 0)
            else {
                return self.finish(key);
            };
            (request.retries_left, request.expires) = (request.retries_left - 1, None);
            self.resends.push_back(key);
        }
    }

    /// False where something else than its size explains a timeout.
    pub fn may_be_too_large(&self, request: &PendingRequest<R>) -> bool {
        let session = self.link(request.agent).and_then(|link| link.session.as_ref());
        request.rejected.is_none() && !session.is_some_and(|session| session.is_discovering())
    }

    /// Whether a request that timed out is worth sending in parts.
    pub fn may_split(&self, request: &PendingRequest<R>) -> bool {
        let is_alive = self.health(request.agent) != Health::Down;
        self.may_be_too_large(request)
            && request.job.split.as_ref().map_or(is_alive, |split| split.answered.get())
    }

    /// Gives the likeliest cause. An agent that has not been heard meanwhile is down.
    pub fn give_up(&mut self, now: Now, request: &PendingRequest<R>) -> Failure {
        let (id, since, job) = (request.agent, request.since(), &request.job);
        let Some(link) = self.links.entry(id) else { return "timeout".into() };
        let explained = || link.explain_silence(job, self.healths.get(id) == Health::Up);
        let failure = request.rejected.as_deref().cloned().unwrap_or_else(explained);
        if link.heard_at < since {
            link.session.iter_mut().for_each(|session| session.rediscover());
            // One silent context does not make a silent agent.
            if job.options.context.is_none() {
                let has_moved = link.try_next_address(now.steady, since);
                self.events.extend(has_moved.then_some(TransportEvent::Moved(id)));
                self.healths.set(id, Health::Down);
            }
        }
        failure
    }

    #[inline]
    pub(super) fn finish(&mut self, key: i32) -> Option<PendingRequest<R>> {
        let request = self.pending.by_key.remove(&key)?;
        let link = self.links.get_mut(request.agent)?.as_mut()?;
        link.in_flight -= 1;
        link.in_flight_in_contexts -= u8::from(request.job.options.context.is_some());
        Some(request)
    }
}
