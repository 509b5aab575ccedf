//! Our side of v3 with one agent: its engine id, its clock and our keys for it.
//!
//! Only a message that answers a request in flight reaches a session. The clock is set by discovery,
//! and after that only by authentic messages. A report may set it back, as after a restart that did
//! not save `boots`; a response from the past is not taken. The clock in an unsigned report is only
//! tried, until an authentic message confirms or replaces it.

use std::cell::RefCell;
use std::sync::Arc;

use trapline_model::time::{Micros, SECOND};

use super::key_trial::KeyTrial;
use super::message::{MAX_CLOCK, TIME_WINDOW};
use super::{Envelope, Keys, Level, Refusal, Step, User, V3Message};
use crate::{Malformed, PduHeader, PduType};

pub struct Session {
    user: Arc<User>,
    engine_id: Box<[u8]>,
    /// None until the engine is known and, for a slow user, until they are given.
    keys: Option<Keys>,
    /// While it is open which of the keys' candidates the agent has. Each request is noted in it.
    trial: Option<Box<RefCell<KeyTrial>>>,
    /// Whether the next request must first ask who is there.
    discovering: bool,
    clock: Clock,
    /// What an unsigned report has given. Requests carry it in place of `clock`.
    claimed: Option<Box<Clock>>,
}

/// An agent's boots and time.
#[derive(Clone, Copy, Default)]
struct Clock {
    boots: u32,
    /// The steady time at which it read zero.
    started: Micros,
}

impl Clock {
    /// A number that no clock can show counts as zero, which any true one then replaces.
    fn of(now: Micros, envelope: &Envelope<'_>) -> Self {
        let [boots, time] = [envelope.boots, envelope.time]
            .map(|number| if number > MAX_CLOCK { 0 } else { number });
        Self { boots, started: now - i64::from(time) * SECOND }
    }

    fn time(self, now: Micros) -> u32 {
        ((now - self.started) / SECOND).clamp(0, MAX_CLOCK.into()) as u32
    }

    /// By step 7b of RFC 3414 section 3.2.
    fn has_passed(self, now: Micros, envelope: &Envelope<'_>) -> bool {
        (envelope.boots, i64::from(envelope.time) + TIME_WINDOW)
            < (self.boots, self.time(now).into())
    }

    fn agrees_with(self, other: Self) -> bool {
        self.boots == other.boots && (self.started - other.started).abs() <= TIME_WINDOW * SECOND
    }
}

impl Session {
    pub fn new(user: Arc<User>) -> Self {
        Self {
            user,
            engine_id: Box::default(),
            keys: None,
            trial: None,
            discovering: true,
            clock: Clock::default(),
            claimed: None,
        }
    }

    pub fn user(&self) -> &Arc<User> {
        &self.user
    }

    /// Empty until it is discovered.
    pub fn engine_id(&self) -> &[u8] {
        &self.engine_id
    }

    pub fn is_discovering(&self) -> bool {
        self.discovering
    }

    /// Whether nothing can be sent before [`set_keys`](Self::set_keys).
    pub fn awaits_keys(&self) -> bool {
        !self.discovering && self.keys.is_none()
    }

    pub fn set_keys(&mut self, engine_id: &[u8], keys: Keys) {
        if *self.engine_id == *engine_id {
            self.take_keys(Some(keys));
        }
    }

    fn take_keys(&mut self, keys: Option<Keys>) {
        self.trial = keys.as_ref().and_then(KeyTrial::new).map(|trial| RefCell::new(trial).into());
        self.keys = keys;
    }

    /// Some agents say nothing at all to a request for an engine that they no longer are.
    pub fn rediscover(&mut self) {
        self.discovering = true;
    }

    /// Writes the request whose PDU `pdu` appends or, where that cannot be yet, a probe. `id` is
    /// the message's id, and must be the PDU's request id too.
    pub fn write_request(
        &self,
        out: &mut Vec<u8>,
        now: Micros,
        id: i32,
        context: &[u8],
        pdu: impl FnOnce(&mut Vec<u8>),
    ) {
        let probe = Envelope { id, reportable: true, ..Envelope::default() };
        let Some(keys) = self.keys.as_ref().filter(|_| !self.discovering) else {
            return probe.write(out, &Keys::default(), (&[], &[]), |out| {
                PduHeader::new(PduType::Get, id).write(out, |_| {})
            });
        };
        let mut trial = self.trial.as_ref().map(|trial| trial.borrow_mut());
        let keys = trial.as_mut().map_or(keys, |trial| trial.keys_to_try(now, id));
        let clock = self.claimed.as_deref().unwrap_or(&self.clock);
        let envelope = Envelope {
            engine_id: &self.engine_id,
            boots: clock.boots,
            time: clock.time(now),
            user: &self.user.name,
            ..probe
        };
        envelope.write(out, keys, (&self.engine_id, context), pdu);
    }

    /// The caller has matched the message's id. A report's request id means nothing, since the
    /// agent may not have been able to read ours.
    pub fn handle_reply<'p>(
        &mut self,
        now: Micros,
        message: &V3Message<'p>,
        plain: &'p mut Vec<u8>,
    ) -> Step<'p> {
        let (no_keys, envelope) = (Keys::default(), &message.envelope);
        let same_engine = *self.engine_id == *envelope.engine_id;
        // An agent with a new id signs with keys that we have not made yet.
        if !same_engine && message.level > Level::NoAuth && !envelope.engine_id.is_empty() {
            self.learn_engine(now, envelope);
            return Step::Again(Refusal::UnknownEngine);
        }
        if let Some(trial) = self.trial.as_mut().filter(|_| message.level > Level::NoAuth)
            && let Some(keys) = trial.get_mut().recognize(message, plain)
        {
            // A report that is only signed leaves the privacy key open.
            self.trial.take_if(|_| message.level == keys.level());
            self.keys = Some(keys);
        }
        let keys = self.keys.as_ref().unwrap_or(&no_keys);
        let pdu = match message.verify(keys).and_then(|()| message.open(keys, plain)) {
            Ok(scoped) => scoped.pdu,
            Err(refusal) => return Step::Ignored(refusal),
        };
        let report =
            || Refusal::from_report(pdu.varbinds().next().map_or(&[], |varbind| varbind.oid));
        let is_credible = message.level > Level::NoAuth || self.user.level() == Level::NoAuth;
        match pdu.header.kind {
            PduType::Report | PduType::Response
                if self.discovering && !envelope.engine_id.is_empty() =>
            {
                self.learn_engine(now, envelope);
                Step::Again(Refusal::UnknownEngine)
            }
            PduType::Report => match report() {
                // Discovery may give a time of zero, and only this report the true one.
                Refusal::NotInTimeWindow if !envelope.engine_id.is_empty() => {
                    if is_credible {
                        self.learn_engine(now, envelope);
                    } else if same_engine && self.is_news(now, envelope) {
                        self.claimed = Some(Clock::of(now, envelope).into());
                    } else {
                        self.rediscover();
                    }
                    Step::Again(Refusal::NotInTimeWindow)
                }
                // It answers a second probe, which was sent before the first was answered.
                Refusal::UnknownEngine if same_engine && !envelope.engine_id.is_empty() => {
                    Step::Again(Refusal::UnknownEngine)
                }
                _ if !same_engine && !envelope.engine_id.is_empty() => {
                    self.learn_engine(now, envelope);
                    Step::Again(Refusal::UnknownEngine)
                }
                refusal @ (Refusal::WrongDigest | Refusal::CannotDecrypt) => {
                    match &mut self.trial {
                        Some(trial) => trial.get_mut().handle_refusal(envelope.id, refusal),
                        None => Step::Refused(refusal),
                    }
                }
                refusal => Step::Refused(refusal),
            },
            PduType::Response if message.level != self.user.level() => {
                Step::Ignored(Refusal::SecurityLevel)
            }
            PduType::Response if *envelope.user != *self.user.name => {
                Step::Ignored(Refusal::UnknownUser)
            }
            PduType::Response if pdu.header.request_id != envelope.id => {
                Step::Ignored(Refusal::WrongRequestId)
            }
            // Either a replay, or an agent that has restarted and does not check our time.
            PduType::Response if message.level > Level::NoAuth && self.is_past(now, envelope) => {
                self.rediscover();
                Step::Again(Refusal::NotInTimeWindow)
            }
            PduType::Response => {
                self.set_clock(now, envelope);
                Step::Answer(pdu)
            }
            _ => Step::Ignored(Malformed::PduType.into()),
        }
    }

    fn learn_engine(&mut self, now: Micros, envelope: &Envelope<'_>) {
        if *self.engine_id != *envelope.engine_id {
            self.engine_id = envelope.engine_id.into();
            self.take_keys((!self.user.is_slow()).then(|| self.user.keys_for(envelope.engine_id)));
        }
        self.discovering = false;
        self.set_clock(now, envelope);
    }

    /// Some agents put zeros in an unsigned report, or the very time that they refuse.
    fn is_news(&self, now: Micros, envelope: &Envelope<'_>) -> bool {
        (envelope.boots, envelope.time) != (0, 0)
            && !self.clock.agrees_with(Clock::of(now, envelope))
    }

    /// A response that confirms the clock being tried is not from the past.
    fn is_past(&self, now: Micros, envelope: &Envelope<'_>) -> bool {
        self.clock.has_passed(now, envelope)
            && !self
                .claimed
                .as_ref()
                .is_some_and(|clock| clock.agrees_with(Clock::of(now, envelope)))
    }

    fn set_clock(&mut self, now: Micros, envelope: &Envelope<'_>) {
        (self.clock, self.claimed) = (Clock::of(now, envelope), None);
    }
}
