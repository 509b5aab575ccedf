//! The requests to one address under one credential.

use trapline_model::time::Micros;
use trapline_snmp::usm::{Level, Refusal, Session, Step, V3Message};
use trapline_snmp::{CommunityMessage, Message, Pdu, Version};

use super::Facts;
use super::inspection::Inspection;
use super::logins::{Login, Logins};

/// Room for an engine id, a clock, and each form that given keys may have.
const MAX_REPORTS: u8 = 8;

/// The reply to a v3 discovery. Each user's session starts from it.
pub struct Discovery {
    pub time: Micros,
    pub datagram: Box<[u8]>,
}

/// What a reply or a timeout leads to.
pub enum Turn {
    /// The same request goes again.
    Repeat,
    /// Another request follows, so replies to the earlier ones mean nothing now.
    Next,
    /// Which may mean that the community is wrong.
    Unanswered,
    Refused(&'static str),
    Done(Box<Facts>),
}

pub struct Conversation {
    pub credential: usize,
    session: Option<Session>,
    inspection: Inspection,
    has_answered: bool,
    /// For the present request.
    timeouts: u8,
    reports: u8,
}

impl Conversation {
    pub fn new(credential: usize, discovery: Option<&Discovery>, logins: &Logins) -> Self {
        let (mut session, is_v1) = match &logins.all[credential] {
            Login::User { user, .. } => (Some(Session::new(user.clone())), false),
            Login::Community(version, _) => (None, *version == Version::V1),
        };
        if let Some((session, Discovery { time, datagram })) = session.as_mut().zip(discovery)
            && let Ok(report) = V3Message::read(datagram)
        {
            session.handle_reply(*time, &report, &mut Vec::new());
        }
        let inspection = Inspection::new(is_v1);
        Self { credential, session, inspection, has_answered: false, timeouts: 0, reports: 0 }
    }

    pub fn write(&mut self, now: Micros, id: i32, logins: &Logins, out: &mut Vec<u8>) {
        let pdu = |out: &mut Vec<u8>| self.inspection.write_pdu(id, out);
        match (&logins.all[self.credential], &mut self.session) {
            (Login::Community(version, community), _) => {
                CommunityMessage::write(out, *version, community.reveal().as_bytes(), pdu);
            }
            (Login::User { user, context }, Some(session)) => {
                if session.awaits_keys() {
                    let engine_id = session.engine_id().to_vec();
                    session.set_keys(&engine_id, user.keys_for(&engine_id));
                }
                session.write_request(out, now, id, context.as_bytes(), pdu);
            }
            (Login::User { .. }, None) => {}
        }
    }

    /// None if it is not the agent's reply.
    pub fn handle_reply(
        &mut self,
        now: Micros,
        message: &Message,
        logins: &Logins,
    ) -> Option<Turn> {
        let mut plain = Vec::new();
        let step = match (message, &mut self.session) {
            (Message::Community(message), None) => Step::Answer(message.pdu),
            (Message::V3(message), Some(session)) => session.handle_reply(now, message, &mut plain),
            _ => return None,
        };
        match step {
            Step::Answer(pdu) => Some(self.handle_answer(&pdu, logins)),
            Step::Again(_) if self.reports < MAX_REPORTS => {
                self.reports += 1;
                Some(Turn::Repeat)
            }
            Step::Again(refusal) | Step::Refused(refusal) => {
                Some(self.give_up(refusal.reason(), logins))
            }
            Step::Ignored(_) => None,
        }
    }

    pub fn handle_timeout(&mut self, logins: &Logins) -> Turn {
        self.timeouts += 1;
        match &self.session {
            None if !self.has_answered => Turn::Unanswered,
            // One that is known to be there is worth another try.
            _ if self.timeouts < logins.attempts + u8::from(self.has_answered) => Turn::Repeat,
            // Most agents are silent when they cannot decrypt.
            Some(session) if !self.has_answered && session.user().level() == Level::Privacy => {
                Turn::Refused(Refusal::CannotDecrypt.reason())
            }
            _ => self.give_up("timeout", logins),
        }
    }

    fn handle_answer(&mut self, pdu: &Pdu, logins: &Logins) -> Turn {
        self.has_answered = true;
        self.inspection.handle_reply(pdu);
        self.go_on(logins)
    }

    fn give_up(&mut self, reason: &'static str, logins: &Logins) -> Turn {
        self.inspection.give_up(reason);
        self.go_on(logins)
    }

    fn go_on(&mut self, logins: &Logins) -> Turn {
        (self.timeouts, self.reports) = (0, 0);
        match self.inspection.advance(logins.inspect) {
            None => Turn::Next,
            Some(Ok(facts)) => Turn::Done(facts.into()),
            Some(Err(reason)) => Turn::Refused(reason),
        }
    }
}
