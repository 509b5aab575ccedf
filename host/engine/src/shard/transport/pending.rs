//! Requests that await their replies: their ids and their timeouts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::net::SocketAddr;

use foldhash::HashMap;
use trapline_config::Agent;
use trapline_model::time::{MILLISECOND, Micros};

use super::request::Job;
use crate::shard::failure::Failure;
use crate::shard::ids::AgentId;

/// Ids from here up are unique in the shard. Those below are unique for one address.
const FIRST_UNIQUE_ID: i32 = 1 << 14;
/// Short ids end here, since some agents echo the 16th bit as a sign.
const SHORT_ID_END: i32 = 1 << 15;
const FIRST_LONG_ID: i32 = 1 << 16;
/// More than a busy shard takes to notice a timeout.
const OVERDUE: Micros = 100 * MILLISECOND;

/// A retry keeps its request id, so a late reply to an earlier try still counts.
pub struct PendingRequest<R> {
    pub agent: AgentId,
    pub job: Job<R>,
    /// Why something that looked like its reply was not taken.
    pub rejected: Option<Box<Failure>>,
    pub request_id: i32,
    pub retries_left: u8,
    pub first_sent: Micros,
    /// None while it waits to be sent again.
    pub expires: Option<Micros>,
}

impl<R> PendingRequest<R> {
    /// It would have been given up, had the machine not stood still. Nothing tells when its reply
    /// was made.
    pub fn is_overdue(&self, now: Micros) -> bool {
        self.expires.is_some_and(|time| now > time + OVERDUE)
    }

    /// None after a retry, since nothing tells which try was answered.
    pub fn round_trip(&self, now: Micros) -> Option<Micros> {
        let is_first_try = self.expires == Some(self.first_sent + self.job.options.timeout);
        is_first_try.then_some(now - self.first_sent)
    }

    /// When it was first sent, alone or as part of a larger one.
    pub fn since(&self) -> Micros {
        self.job.split.as_ref().map_or(self.first_sent, |split| split.since)
    }
}

pub struct Pending<R> {
    pub by_key: HashMap<i32, PendingRequest<R>>,
    /// May name requests that have ended.
    expiries: BinaryHeap<Reverse<(Micros, i32)>>,
}

impl<R> Default for Pending<R> {
    fn default() -> Self {
        Self { by_key: HashMap::default(), expiries: BinaryHeap::new() }
    }
}

impl<R> Pending<R> {
    /// An id that is unique in the shard is its own key. Another, with its address, gives a negative key.
    #[inline]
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
    pub fn unused_id(&self, address: SocketAddr, agent: &Agent) -> Option<(i32, i32)> {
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

    /// For one that has just been sent.
    #[inline]
    pub fn insert(&mut self, now: Micros, key: i32, request: PendingRequest<R>) {
        let expires = now + request.job.options.timeout;
        self.by_key.insert(key, PendingRequest { expires: Some(expires), ..request });
        self.expiries.push(Reverse((expires, key)));
    }

    pub fn deadline(&mut self) -> Option<Micros> {
        if self.by_key.is_empty() {
            self.expiries.clear();
        }
        while let Some(&Reverse((time, key))) = self.expiries.peek() {
            if self.by_key.get(&key).is_some_and(|request| request.expires == Some(time)) {
                return Some(time);
            }
            self.expiries.pop();
        }
        None
    }

    /// The key of one whose time is up.
    pub fn pop_expired(&mut self, now: Micros) -> Option<i32> {
        self.deadline().filter(|&time| time <= now)?;
        self.expiries.pop().map(|Reverse((_, key))| key)
    }
}
