//! Decides which traps and informs are accepted, whose they are, and so which shard gets them.

mod informs;
mod origin;
mod refusals;
mod strangers;

use std::sync::Arc;

use foldhash::HashMap;
use trapline_config::Name;
use trapline_model::ledger::Stage;
use trapline_model::time::Micros;
use trapline_snmp::usm::{
    Credit, Gate, Keys, LocalEngine, Passage, Refusal, ScopedPdu, User, V3Message,
};
use trapline_snmp::{CommunityMessage, Malformed, Message, Notification, Pdu, PduHeader, PduType};

use self::informs::Informs;
pub use self::origin::{Origin, Responder};
pub use self::refusals::{Refusals, RefusedTraps};
pub use self::strangers::{Stranger, Strangers};
use crate::arrivals::{Arrival, Traps};
use crate::directory::Sender;
use crate::net::Path;
use crate::throttle::Throttle;
use crate::{Directory, Peer};

/// The size at which traps should be handed over, even if more are waiting to be read.
const CHUNK_BYTES: usize = 320 << 10;
/// Smaller, since the queue for another node is bounded in chunks.
const FORWARDED_BYTES: usize = 96 << 10;
/// Bytes of messages that may wait for their keys.
const PARKED_BYTES: usize = 4 << 20;
/// Reports a second. Anyone can ask for one, in another's name.
const REPORT_RATE: u32 = 20_000;

/// Keys that take milliseconds to make, and so must be made on another thread.
pub struct KeyOrder {
    users: Vec<Arc<User>>,
    sender: EngineUser,
}

pub struct MadeKeys {
    keys: Vec<(Arc<User>, Keys)>,
    sender: EngineUser,
}

impl KeyOrder {
    pub fn make(self) -> MadeKeys {
        let keys = self.users.into_iter().map(|user| (user.clone(), user.keys_for(&self.sender.0)));
        MadeKeys { keys: keys.collect(), sender: self.sender }
    }
}

/// An engine id and a user name.
type EngineUser = (Box<[u8]>, Box<[u8]>);
type Parked = (Micros, Path, Arc<dyn Responder>, Box<[u8]>);

/// What became of a datagram that was not dropped.
enum Fate {
    /// It is in a chunk, or waits for keys.
    Queued,
    /// It was a discovery, or a copy of an inform.
    Answered,
}

pub struct Intake {
    /// By shard.
    chunks: Vec<Traps>,
    /// For other nodes.
    abroad: Vec<(Arc<dyn Peer>, Traps)>,
    gate: Gate,
    /// Of the directory, when the gate last took its users.
    plan_number: u64,
    informs: Informs,
    parked: HashMap<EngineUser, Vec<Parked>>,
    parked_bytes: usize,
    /// For the caller to take, make, and give to [`handle_keys`](Self::handle_keys).
    pub key_orders: Vec<KeyOrder>,
    reports: Throttle,
    plain: Vec<u8>,
    counters: Stage,
    pub strangers: Strangers,
    pub refusals: Refusals,
    notes: Throttle,
}

impl Intake {
    pub fn new(shards: usize, engine: LocalEngine, now: Micros) -> Self {
        Self {
            chunks: (0..shards.max(1)).map(|_| Traps::default()).collect(),
            abroad: Vec::new(),
            gate: Gate::new(engine, now),
            plan_number: 0,
            informs: Informs::default(),
            parked: HashMap::default(),
            parked_bytes: 0,
            key_orders: Vec::new(),
            reports: Throttle::new(Some(REPORT_RATE)),
            plain: Vec::new(),
            counters: Stage::new("traps", ""),
            strangers: Strangers::default(),
            refusals: Refusals::default(),
            notes: Throttle::new(Some(strangers::NOTED_A_SECOND)),
        }
    }

    pub fn handle_datagram(&mut self, origin: Origin<'_>, datagram: &[u8], directory: &Directory) {
        self.counters.came_in += 1;
        self.consider(origin, datagram, &[], directory);
    }

    pub fn handle_keys(&mut self, made: MadeKeys, directory: &Directory) {
        for (time, path, responder, datagram) in
            self.parked.remove(&made.sender).into_iter().flatten()
        {
            self.parked_bytes -= datagram.len();
            self.consider(
                Origin { time, path, responder: &responder },
                &datagram,
                &made.keys,
                directory,
            );
        }
    }

    fn consider(
        &mut self,
        origin: Origin<'_>,
        datagram: &[u8],
        keys: &[(Arc<User>, Keys)],
        directory: &Directory,
    ) {
        let fate =
            Message::read(datagram).map_err(Malformed::reason).and_then(|message| match message {
                Message::Community(CommunityMessage { version, community, pdu }) => {
                    let credentials = directory
                        .credentials_with(community)
                        .ok_or_else(|| self.refuse(origin, "unknown-community", directory))?;
                    self.accept(origin, &pdu, credentials, directory, |out| {
                        CommunityMessage::write(out, version, community, |out| {
                            acknowledge(&pdu, out)
                        });
                    })
                }
                Message::V3(message) => {
                    let mut plain = std::mem::take(&mut self.plain);
                    let fate =
                        self.consider_v3(origin, (datagram, &message), keys, directory, &mut plain);
                    self.plain = plain;
                    fate
                }
            });
        match fate {
            Ok(Fate::Queued) => {}
            Ok(Fate::Answered) => self.counters.filtered += 1,
            Err(reason) => self.counters.dropped.add(reason, 1),
        }
    }

    fn consider_v3(
        &mut self,
        origin: Origin<'_>,
        (datagram, message): (&[u8], &V3Message<'_>),
        keys: &[(Arc<User>, Keys)],
        directory: &Directory,
        plain: &mut Vec<u8>,
    ) -> Result<Fate, &'static str> {
        if std::mem::replace(&mut self.plan_number, directory.plan_number())
            != directory.plan_number()
        {
            self.gate.set_users(directory.users());
        }
        let credit = |user: &Arc<User>, scoped: &ScopedPdu<'_>| {
            let sender = Notification::from_pdu(&scoped.pdu).ok().and_then(|trap| {
                sender_of(origin, &trap, directory.credentials_of(user), directory)
            });
            sender.map_or_else(Credit::default, |sender| Credit {
                agent: Some(&sender.name),
                any_time: sender.config.relaxed_time,
            })
        };
        match self.gate.check_and_credit(
            origin.time,
            (origin.path.peer().ip(), message),
            keys,
            credit,
            plain,
        ) {
            Passage::Accepted { user, scoped, reply } => self.accept(
                origin,
                &scoped.pdu,
                directory.credentials_of(&user),
                directory,
                |out| {
                    reply.iter().for_each(|reply| {
                        reply.write(out, message, &scoped, |out| acknowledge(&scoped.pdu, out))
                    });
                },
            ),
            Passage::Refused(refusal, report) => {
                report.iter().for_each(|report| self.send_report(origin, report));
                Err(self.refuse(origin, Refusal::reason(refusal), directory))
            }
            Passage::Discovery(report) => {
                self.send_report(origin, &report);
                Ok(Fate::Answered)
            }
            Passage::NeedsKeys(_) if self.parked_bytes > PARKED_BYTES => Err("queue-full"),
            Passage::NeedsKeys(users) => {
                let sender: EngineUser =
                    (message.envelope.engine_id.into(), message.envelope.user.into());
                let waiting = self.parked.entry(sender.clone()).or_default();
                if waiting.is_empty() {
                    self.key_orders.push(KeyOrder { users, sender });
                }
                waiting.push((origin.time, origin.path, origin.responder.clone(), datagram.into()));
                self.parked_bytes += datagram.len();
                Ok(Fate::Queued)
            }
        }
    }

    /// Gives the reason back.
    fn refuse(
        &self,
        origin: Origin<'_>,
        reason: &'static str,
        directory: &Directory,
    ) -> &'static str {
        let source = origin.path.peer();
        if self.notes.take(origin.time) {
            match directory.sender(source, &[]) {
                Some(sender) => self.refusals.note(origin.time, &sender.name, reason),
                None => self.strangers.note(origin.time, source.ip(), Err(reason)),
            }
        }
        reason
    }

    fn send_report(&self, origin: Origin<'_>, report: &[u8]) {
        if self.reports.take(origin.time) {
            origin.responder.respond(origin.path, report);
        }
    }

    /// `acknowledgement` is called for an inform only.
    fn accept(
        &mut self,
        origin: Origin<'_>,
        pdu: &Pdu<'_>,
        credentials: &[Name],
        directory: &Directory,
        acknowledgement: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Fate, &'static str> {
        let trap = Notification::from_pdu(pdu).map_err(Malformed::reason)?;
        let mut ack = None;
        if pdu.header.kind == PduType::Inform {
            let mut answer = Vec::new();
            acknowledgement(&mut answer);
            ack = self.informs.admit(&origin, pdu, answer);
            if ack.is_none() {
                return Ok(Fate::Answered);
            }
        }
        let (source, sender) =
            (origin.path.peer(), sender_of(origin, &trap, credentials, directory));
        if let (None, Some(credential)) = (sender, credentials.first())
            && self.notes.take(origin.time)
        {
            let is_relayed = directory.sender(source, credentials).is_some();
            let claimed = is_relayed.then(|| trap.claimed_origin()).flatten();
            self.strangers.note(origin.time, claimed.unwrap_or(source.ip()), Ok(credential));
        }
        let arrival = Arrival {
            time: origin.time,
            source,
            agent: sender.map(|sender| sender.name.clone()),
            via: 0,
            ack,
        };
        let chunk = match (directory.peer_for(sender, source.ip()), sender) {
            (Some(peer), _) => self.chunk_for(peer),
            (None, Some(sender)) => &mut self.chunks[sender.shard],
            (None, None) => &mut self.chunks[directory.shard_for_unlisted(source.ip())],
        };
        chunk.push(arrival, &trap);
        Ok(Fate::Queued)
    }

    fn chunk_for(&mut self, peer: &Arc<dyn Peer>) -> &mut Traps {
        let at = self.abroad.iter().position(|(known, _)| Arc::ptr_eq(known, peer)).unwrap_or_else(
            || {
                self.abroad.push((peer.clone(), Traps::default()));
                self.abroad.len() - 1
            },
        );
        &mut self.abroad[at].1
    }

    fn all_chunks(&self) -> impl Iterator<Item = &Traps> {
        self.chunks.iter().chain(self.abroad.iter().map(|(_, chunk)| chunk))
    }

    pub fn is_full(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.size() >= CHUNK_BYTES)
            || self.abroad.iter().any(|(_, chunk)| chunk.size() >= FORWARDED_BYTES)
    }

    /// Offers other nodes their traps. Those that they refuse are for this node's shards.
    pub fn forward(&mut self, directory: &Directory) {
        for (peer, chunk) in self.abroad.drain(..) {
            let count = chunk.len() as u64;
            match peer.offer(chunk) {
                Ok(()) => self.counters.went_on += count,
                Err(refused) => directory.sort_by_shard(refused, &mut self.chunks),
            }
        }
    }

    /// Offers each shard its traps. Those that `offer` refuses are dropped.
    pub fn hand_over(&mut self, mut offer: impl FnMut(usize, Traps) -> bool) {
        for (shard, chunk) in
            self.chunks.iter_mut().enumerate().filter(|(_, chunk)| !chunk.is_empty())
        {
            let count = chunk.len() as u64;
            if offer(shard, chunk.take()) {
                self.counters.went_on += count;
            } else {
                self.counters.dropped.add("queue-full", count);
            }
        }
    }

    pub fn counters(&self) -> Stage {
        let queued = self
            .all_chunks()
            .map(Traps::len)
            .chain(self.parked.values().map(Vec::len))
            .sum::<usize>();
        Stage { queued: queued as u64, ..self.counters.clone() }
    }
}

/// The address inside a trap counts only when a forwarder has sent it.
fn sender_of<'d>(
    origin: Origin<'_>,
    trap: &Notification<'_>,
    credentials: &[Name],
    directory: &'d Directory,
) -> Option<&'d Sender> {
    let sender = directory.sender(origin.path.peer(), credentials)?;
    match sender.config.forwarder.then(|| trap.claimed_origin()).flatten() {
        Some(address) => directory.sender((address, 0).into(), credentials),
        None => Some(sender),
    }
}

/// Echoes the varbinds as they came, since encoding them anew could change odd ones.
fn acknowledge(inform: &Pdu<'_>, out: &mut Vec<u8>) {
    PduHeader::new(PduType::Response, inform.header.request_id)
        .write(out, |out| out.extend_from_slice(inform.varbind_bytes));
}
