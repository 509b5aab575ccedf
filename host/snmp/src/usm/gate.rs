//! Checks the v3 messages that come to us unasked.
//!
//! A trap's sender is the authoritative engine, so we learn its id and follow its clock. For an
//! inform we are. Nothing is remembered of a message whose digest is wrong.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use trapline_model::Generations;
use trapline_model::time::{Micros, SECOND};

use super::clocks::Clocks;
use super::message::TIME_WINDOW;
use super::refusal::USM_STATS;
use super::{Envelope, Keys, Level, Refusal, ScopedPdu, User, V3Message};
use crate::{PduHeader, PduType, Varbind, WireValue};

/// Senders that are sure to be remembered. Up to twice as many are, at 250 bytes each.
const SENDERS: usize = 131_072;

/// Who we are, as the authoritative engine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalEngine {
    pub id: Box<[u8]>,
    /// Higher with each start.
    pub boots: u32,
}

pub struct Gate {
    engine: LocalEngine,
    started: Micros,
    users: HashMap<Box<[u8]>, Vec<Arc<User>>>,
    /// By a keyed hash of address, engine id and user name. Devices that share an engine id may
    /// have different keys, so the address is part of it. The digest is checked whatever is found.
    senders: Generations<u64, Sender>,
    clocks: Clocks,
    hasher: foldhash::quality::RandomState,
    reports: [u32; 6],
}

struct Sender {
    user: Arc<User>,
    keys: Keys,
}

/// Whose an authentic trap is.
#[derive(Clone, Copy, Default)]
pub struct Credit<'a> {
    /// None for a sender that is not listed.
    pub agent: Option<&'a str>,
    /// Whether it may be outside the time window.
    pub any_time: bool,
}

/// What becomes of a message.
pub enum Passage<'a> {
    Accepted {
        user: Arc<User>,
        scoped: ScopedPdu<'a>,
        reply: Option<Box<Reply>>,
    },
    /// With a report to send back, where the sender asks for one.
    Refused(Refusal, Option<Vec<u8>>),
    /// The sender is finding out our engine id or our clock. Send it this.
    Discovery(Vec<u8>),
    /// Its digest is right for each of these users, but their keys are slow to make. Make them
    /// elsewhere, and offer the message again with them.
    NeedsKeys(Vec<Arc<User>>),
}

/// All that it takes to answer an accepted message that was addressed to our engine.
pub struct Reply {
    keys: Keys,
    boots: u32,
    time: u32,
}

impl Reply {
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        to: &V3Message<'_>,
        scoped: &ScopedPdu<'_>,
        pdu: impl FnOnce(&mut Vec<u8>),
    ) {
        let envelope =
            Envelope { reportable: false, boots: self.boots, time: self.time, ..to.envelope };
        envelope.write(out, &self.keys, (scoped.context_engine_id, scoped.context), pdu);
    }
}

/// Why no user could be found for a message.
enum Stranger {
    Refused(Refusal),
    NeedsKeys(Vec<Arc<User>>),
}

impl Gate {
    pub fn new(engine: LocalEngine, now: Micros) -> Self {
        let (users, senders, clocks, hasher) = Default::default();
        Self { engine, started: now, users, senders, clocks, hasher, reports: [0; 6] }
    }

    /// Senders of the users that stay keep their clocks.
    pub fn set_users(&mut self, users: impl IntoIterator<Item = Arc<User>>) {
        self.users.clear();
        users
            .into_iter()
            .for_each(|user| self.users.entry(user.name.clone()).or_default().push(user));
        let stays = |user: &Arc<User>| {
            self.users
                .get(&user.name)
                .is_some_and(|same| same.iter().any(|other| Arc::ptr_eq(other, user)))
        };
        self.senders.remove_if(|_, sender| !stays(&sender.user));
        self.clocks.retain_users(stays);
    }

    fn time(&self, now: Micros) -> u32 {
        ((now - self.started) / SECOND) as u32
    }

    /// As [`check_and_credit`](Self::check_and_credit), for an engine that lists no senders.
    pub fn check<'p>(
        &mut self,
        now: Micros,
        from: (IpAddr, &V3Message<'p>),
        slow_keys: &[(Arc<User>, Keys)],
        any_time: impl FnOnce(&ScopedPdu<'_>) -> bool,
        plain: &'p mut Vec<u8>,
    ) -> Passage<'p> {
        let credit =
            |_: &Arc<User>, trap: &ScopedPdu<'_>| Credit { agent: None, any_time: any_time(trap) };
        self.check_and_credit(now, from, slow_keys, credit, plain)
    }

    /// `slow_keys` are those that [`Passage::NeedsKeys`] asked for. `credit` is asked whose a trap
    /// is, once that has proved authentic.
    pub fn check_and_credit<'p, 'c>(
        &mut self,
        now: Micros,
        (source, message): (IpAddr, &V3Message<'p>),
        slow_keys: &[(Arc<User>, Keys)],
        credit: impl FnOnce(&Arc<User>, &ScopedPdu<'_>) -> Credit<'c>,
        plain: &'p mut Vec<u8>,
    ) -> Passage<'p> {
        let (envelope, our_time) = (message.envelope, self.time(now));
        let to_us = *envelope.engine_id == *self.engine.id;
        if envelope.engine_id.is_empty() && envelope.reportable {
            return Passage::Discovery(self.report(
                now,
                message,
                Refusal::UnknownEngine,
                &Keys::default(),
            ));
        }
        let key = self.hasher.hash_one((source, envelope.engine_id, envelope.user));
        let known =
            self.senders.get_mut(&key).filter(|sender| sender.keys.level() == message.level);
        let is_known = known.is_some_and(|sender| {
            // It may have moved to a credential that differs only in privacy.
            let has_namesakes = self.users.get(envelope.user).is_some_and(|same| same.len() > 1);
            *sender.user.name == *envelope.user
                && message.verify(&sender.keys).is_ok()
                && (!has_namesakes || message.open(&sender.keys, plain).is_ok())
        });
        let mut unlisted = None;
        if !is_known {
            match self.identify(message, slow_keys, plain) {
                Ok(sender) if message.level == Level::NoAuth => unlisted = Some(sender),
                Ok(sender) => drop(self.senders.insert(key, sender, SENDERS)),
                Err(Stranger::NeedsKeys(users)) => return Passage::NeedsKeys(users),
                Err(Stranger::Refused(refusal)) => return self.refuse(now, message, refusal),
            }
        }
        let Some(sender) = unlisted.as_mut().or_else(|| self.senders.get_mut(&key)) else {
            return self.refuse(now, message, Refusal::UnknownUser);
        };
        let scoped = match message.open(&sender.keys, plain) {
            Ok(scoped) => scoped,
            Err(refusal) => return self.refuse(now, message, refusal),
        };
        let user = sender.user.clone();
        if to_us {
            let timely = envelope.boots == self.engine.boots
                && (i64::from(envelope.time) - i64::from(our_time)).abs() <= TIME_WINDOW;
            let keys = sender.keys.clone();
            if timely || message.level == Level::NoAuth {
                return Passage::Accepted {
                    user,
                    scoped,
                    reply: Some(Box::new(Reply { keys, boots: self.engine.boots, time: our_time })),
                };
            }
            if envelope.reportable {
                return Passage::Discovery(self.report(
                    now,
                    message,
                    Refusal::NotInTimeWindow,
                    &keys.without_privacy(),
                ));
            }
            // A trap sent under our engine id, as snmptrapd's users do, has its sender's clock.
        }
        if matches!(
            scoped.pdu.header.kind,
            PduType::Inform | PduType::Get | PduType::GetNext | PduType::GetBulk
        ) {
            return Passage::Discovery(self.report(
                now,
                message,
                Refusal::UnknownEngine,
                &Keys::default(),
            ));
        }
        if message.level > Level::NoAuth {
            let Credit { agent, any_time } = credit(&user, &scoped);
            if !self.clocks.keep_time(now, agent, &user, message) && !any_time {
                return Passage::Refused(Refusal::NotInTimeWindow, None);
            }
        }
        Passage::Accepted { user, scoped, reply: None }
    }

    /// Tries each user of that name, and gives the most telling reason if none fits.
    fn identify(
        &self,
        message: &V3Message<'_>,
        slow_keys: &[(Arc<User>, Keys)],
        plain: &mut Vec<u8>,
    ) -> Result<Sender, Stranger> {
        let users =
            self.users.get(message.envelope.user).ok_or(Stranger::Refused(Refusal::UnknownUser))?;
        let (engine_id, mut refusal, mut slow) =
            (message.envelope.engine_id, Refusal::SecurityLevel, Vec::new());
        for user in users.iter().filter(|user| user.level() == message.level) {
            let mut signers = user.auth_keys_for(engine_id);
            if message.level > Level::NoAuth && !signers.any(|keys| message.verify(&keys).is_ok()) {
                refusal =
                    if refusal == Refusal::SecurityLevel { Refusal::WrongDigest } else { refusal };
                continue;
            }
            let given = slow_keys
                .iter()
                .find(|(other, _)| Arc::ptr_eq(other, user))
                .map(|(_, keys)| keys.clone());
            let Some(keys) = given.or_else(|| (!user.is_slow()).then(|| user.keys_for(engine_id)))
            else {
                slow.push(user.clone());
                continue;
            };
            for keys in keys.candidates().filter(|keys| message.verify(keys).is_ok()) {
                match message.open(&keys, plain) {
                    Ok(_) => return Ok(Sender { user: user.clone(), keys }),
                    Err(cause) => refusal = cause,
                }
            }
        }
        Err(if slow.is_empty() || !slow_keys.is_empty() {
            Stranger::Refused(refusal)
        } else {
            Stranger::NeedsKeys(slow)
        })
    }

    fn refuse(
        &mut self,
        now: Micros,
        message: &V3Message<'_>,
        refusal: Refusal,
    ) -> Passage<'static> {
        let to_us = *message.envelope.engine_id == *self.engine.id;
        let reported = if to_us { refusal } else { Refusal::UnknownEngine };
        let wanted = message.envelope.reportable && reported.counter().is_some();
        Passage::Refused(
            refusal,
            wanted.then(|| self.report(now, message, reported, &Keys::default())),
        )
    }

    fn report(
        &mut self,
        now: Micros,
        to: &V3Message<'_>,
        refusal: Refusal,
        keys: &Keys,
    ) -> Vec<u8> {
        let (counter, mut out) = (refusal.counter().unwrap_or_default(), Vec::new());
        self.reports[counter] = self.reports[counter].wrapping_add(1);
        let request_id = to
            .open(&Keys::default(), &mut Vec::new())
            .map_or(i32::MAX, |scoped| scoped.pdu.header.request_id);
        let LocalEngine { id, boots } = &self.engine;
        let envelope = Envelope {
            reportable: false,
            engine_id: id,
            boots: *boots,
            time: self.time(now),
            ..to.envelope
        };
        envelope.write(&mut out, keys, (id, &[]), |out| {
            let oid = &[USM_STATS, &[counter as u8 + 1, 0]].concat();
            let count = Varbind { oid, value: WireValue::Counter32(self.reports[counter].into()) };
            PduHeader::new(PduType::Report, request_id).write(out, |out| count.write(out));
        });
        out
    }
}
