//! Puts a notification into a v2c or v3 message, and reads the answer to an inform. No I/O.

use std::sync::Arc;

use trapline_config::Credential;
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::usm::{Envelope, Keys, Refusal, Session, Step, User};
use trapline_snmp::{CommunityMessage, Message, Pdu, PduHeader, PduType, Version};

use crate::collector::SnmpEngine;

pub enum Security {
    Community(Box<[u8]>),
    /// The sender of a trap is the authoritative engine.
    V3Traps {
        user: Box<[u8]>,
        keys: Box<Keys>,
        context: Box<[u8]>,
    },
    /// The receiver of an inform is.
    V3Informs {
        session: Box<Session>,
        context: Box<[u8]>,
    },
}

/// What the manager says to an inform.
pub enum Reply {
    /// With its error-status.
    Answer(i32),
    /// It may work if it is sent again.
    Again(Refusal),
    Refused(Refusal),
}

impl Security {
    /// Takes milliseconds for a v3 user.
    pub fn new(credential: &Credential, informs: bool, engine: &SnmpEngine) -> Self {
        let spec = match credential {
            Credential::V1 { community } | Credential::V2c { community } => {
                return Self::Community(community.reveal().as_bytes().into());
            }
            Credential::V3(spec) => spec,
        };
        let (user, context) = (User::new(spec), spec.context.as_bytes().into());
        if informs {
            Self::V3Informs { session: Session::new(Arc::new(user)).into(), context }
        } else {
            Self::V3Traps { keys: user.keys_for(&engine.local.id).into(), user: user.name, context }
        }
    }

    /// Whether the next message only asks the manager for its engine id.
    pub fn is_discovering(&self) -> bool {
        matches!(self, Self::V3Informs { session, .. } if session.is_discovering())
    }

    /// For a manager that has fallen silent, and may be another by now.
    pub fn rediscover(&mut self) {
        if let Self::V3Informs { session, .. } = self {
            session.rediscover();
        }
    }

    pub fn write(
        &self,
        out: &mut Vec<u8>,
        now: Micros,
        engine: &SnmpEngine,
        header: PduHeader,
        varbinds: &[u8],
    ) {
        let id = header.request_id;
        let pdu = |out: &mut Vec<u8>| header.write(out, |out| out.extend_from_slice(varbinds));
        match self {
            Self::Community(community) => {
                CommunityMessage::write(out, Version::V2c, community, pdu)
            }
            Self::V3Informs { session, context } => {
                session.write_request(out, now, id, context, pdu)
            }
            Self::V3Traps { user, keys, context } => {
                let (engine_id, boots) = (&*engine.local.id, engine.local.boots);
                let time = ((now - engine.started) / SECOND) as u32;
                let envelope = Envelope { id, reportable: false, engine_id, boots, time, user };
                envelope.write(out, keys, (engine_id, context), pdu);
            }
        }
    }

    /// With the id of the inform that it is about. None if it is no reply to one that `awaits` it.
    pub fn read(
        &mut self,
        now: Micros,
        datagram: &[u8],
        awaits: impl Fn(i32) -> bool,
    ) -> Option<(i32, Reply)> {
        let answer = |pdu: Pdu<'_>| Reply::Answer(pdu.header.error_status);
        match (self, Message::read(datagram).ok()?) {
            (
                Self::Community(ours),
                Message::Community(CommunityMessage { community, pdu, .. }),
            ) => {
                let PduHeader { kind, request_id: id, .. } = pdu.header;
                (kind == PduType::Response && *community == **ours && awaits(id))
                    .then(|| (id, answer(pdu)))
            }
            (Self::V3Informs { session, .. }, Message::V3(message))
                if awaits(message.envelope.id) =>
            {
                let reply = match session.handle_reply(now, &message, &mut Vec::new()) {
                    Step::Answer(pdu) => answer(pdu),
                    Step::Again(refusal) => Reply::Again(refusal),
                    Step::Refused(refusal) => Reply::Refused(refusal),
                    Step::Ignored(_) => return None,
                };
                if session.awaits_keys() {
                    let engine_id = session.engine_id().to_vec();
                    session.set_keys(&engine_id, session.user().keys_for(&engine_id));
                }
                Some((message.envelope.id, reply))
            }
            _ => None,
        }
    }
}
