//! The search for a credential at one address.
//!
//! It begins with a v3 discovery, which holds no secret. An answer to that leads to the v3 users.
//! The communities come last. A reply counts for as long as the probe lasts, so a slow device is
//! found by its answer to an earlier request.

use trapline_model::time::{Micros, SECOND};
use trapline_snmp::usm::Session;
use trapline_snmp::{Message, PduType};

use super::conversation::{Conversation, Discovery, Turn};
use super::logins::Logins;
use super::{Facts, Refusal};

/// Some devices cut a request id to 16 bits.
const ID_MASK: u16 = 0x7fff;
const MAX_PATIENCE: Micros = 30 * SECOND;
/// The reasons that say that a credential is nearly right come first.
const MOST_TELLING: [&str; 5] =
    ["no-access", "no-such-object", "cannot-decrypt", "wrong-security-level", "wrong-digest"];

pub enum Outcome {
    Silent,
    Refused(Vec<Refusal>),
    Answered(usize, Box<Facts>),
}

enum State {
    Discovering,
    Asking(Box<Conversation>),
    Done(Option<(usize, Box<Facts>)>),
}

struct Sent {
    id: i32,
    /// None for a discovery.
    credential: Option<usize>,
    time: Micros,
}

pub struct Probe {
    /// None while it waits for its turn to send.
    pub deadline: Option<Micros>,
    state: State,
    preferred: Option<usize>,
    discoveries: u8,
    discovery: Option<Discovery>,
    /// For each credential.
    tries: Box<[u8]>,
    refusals: Vec<Refusal>,
    /// The requests whose replies would still count.
    sent: Vec<Sent>,
    last_id: u16,
    slowest_reply: Micros,
}

impl Probe {
    /// A device that is known to take a community gets that first, and so logs no failed login.
    pub fn new(preferred: Option<usize>, last_id: u16, logins: &Logins) -> Self {
        let community = preferred.filter(|&credential| !logins.is_user(credential));
        let asking = |credential| State::Asking(Conversation::new(credential, None, logins).into());
        Self {
            deadline: None,
            state: community.map_or(State::Discovering, asking),
            preferred,
            discoveries: 0,
            discovery: None,
            tries: vec![0; logins.all.len()].into(),
            refusals: Vec::new(),
            sent: Vec::new(),
            last_id,
            slowest_reply: 0,
        }
    }

    /// Gives the deadline of the request.
    pub fn write(&mut self, now: Micros, logins: &Logins, out: &mut Vec<u8>) -> Micros {
        self.last_id = (self.last_id & ID_MASK) % ID_MASK + 1;
        let id = self.last_id.into();
        let credential = if let State::Asking(conversation) = &mut self.state {
            conversation.write(now, id, logins, out);
            Some(conversation.credential)
        } else {
            Session::new(logins.nobody.clone()).write_request(out, now, id, &[], |_| {});
            None
        };
        self.sent.push(Sent { id, credential, time: now });
        let patience = logins.timeout.max((2 * self.slowest_reply).min(MAX_PATIENCE));
        *self.deadline.insert(now + patience)
    }

    pub fn handle_timeout(&mut self, logins: &Logins) {
        if let State::Asking(conversation) = &mut self.state {
            let turn = conversation.handle_timeout(logins);
            self.follow(turn, logins);
        } else {
            self.discoveries += 1;
            self.choose(logins);
        }
    }

    /// Whether it has led to anything.
    pub fn handle_reply(&mut self, now: Micros, datagram: &[u8], logins: &Logins) -> bool {
        let (message, id) = match Message::read(datagram) {
            Ok(Message::V3(message)) => (Message::V3(message), message.envelope.id),
            Ok(Message::Community(message)) if message.pdu.header.kind == PduType::Response => {
                (Message::Community(message), message.pdu.header.request_id)
            }
            _ => return false,
        };
        let Some(&Sent { credential, time, .. }) = self.sent.iter().find(|sent| sent.id == id)
        else {
            return false;
        };
        self.slowest_reply = self.slowest_reply.max(now - time);
        let current = match &self.state {
            State::Asking(conversation) => Some(conversation.credential),
            _ => None,
        };
        match (credential, &message) {
            // An echo of the request would be reportable.
            (None, Message::V3(message)) if !message.envelope.reportable => {
                self.sent.retain(|sent| sent.credential.is_some());
                self.discovery = Some(Discovery { time: now, datagram: datagram.into() });
                self.choose(logins);
                return true;
            }
            (Some(_), _) if credential == current => {}
            (Some(late), Message::Community(_))
                if !logins.is_user(late) && !current.is_some_and(|it| logins.is_user(it)) =>
            {
                self.state = State::Asking(Conversation::new(late, None, logins).into());
            }
            _ => return false,
        }
        let State::Asking(conversation) = &mut self.state else { return false };
        let turn = conversation.handle_reply(now, &message, logins);
        turn.map(|turn| self.follow(turn, logins)).is_some()
    }

    fn follow(&mut self, turn: Turn, logins: &Logins) {
        let State::Asking(conversation) = &self.state else { return };
        let credential = conversation.credential;
        match turn {
            Turn::Repeat => {}
            Turn::Next => self.sent.clear(),
            Turn::Done(facts) => self.state = State::Done(Some((credential, facts))),
            Turn::Unanswered => {
                self.tries[credential] += 1;
                self.choose(logins);
            }
            Turn::Refused(reason) => {
                self.sent.retain(|sent| sent.credential != Some(credential));
                self.tries[credential] = u8::MAX;
                self.refusals.push(Refusal { credential, reason });
                self.choose(logins);
            }
        }
    }

    fn choose(&mut self, logins: &Logins) {
        let discovery = self.discovery.as_ref();
        // With no user to try, a discovery only serves to list an agent that refuses.
        let has_users = (0..logins.all.len()).any(|credential| logins.is_user(credential));
        let discoveries = if has_users { logins.attempts } else { 1 };
        self.state = match logins.next(&self.tries, discovery.is_some(), self.preferred) {
            _ if discovery.is_none() && self.discoveries < discoveries => State::Discovering,
            Some(next) => State::Asking(Conversation::new(next, discovery, logins).into()),
            None => State::Done(None),
        };
    }

    /// None until it has ended.
    pub fn take_outcome(&mut self, logins: &Logins) -> Option<Outcome> {
        let State::Done(answer) = &mut self.state else { return None };
        if let Some((credential, facts)) = answer.take() {
            return Some(Outcome::Answered(credential, facts));
        }
        if self.discovery.is_none() && self.refusals.is_empty() {
            return Some(Outcome::Silent);
        }
        let mut refusals = std::mem::take(&mut self.refusals);
        let rank = |one: &Refusal| MOST_TELLING.iter().position(|&reason| reason == one.reason);
        refusals.sort_by_key(|one| rank(one).unwrap_or(usize::MAX));
        let ignored = (0..logins.all.len())
            .filter(|&credential| !logins.is_user(credential) && self.tries[credential] != u8::MAX);
        refusals
            .extend(ignored.map(|credential| Refusal { credential, reason: "wrong-community" }));
        Some(Outcome::Refused(refusals))
    }
}
