//! Finds out whether the keys that were given for an agent are localised or master keys.
//!
//! Requests go out under one candidate until the agent refuses it or stays silent, and then under
//! the next. Only an authentic reply ends the trial, so a forged report can delay it and no more.

use std::collections::VecDeque;

use trapline_model::time::{Micros, SECOND};

use super::{Keys, Refusal, Step, V3Message};

/// Many agents ignore what they cannot decrypt. Giving up too soon on a slow one loses nothing,
/// since its reply is checked against every candidate.
const PATIENCE: Micros = SECOND / 4;
/// The most requests that an agent can have in flight.
const MAX_SENT: usize = 64;

pub struct KeyTrial {
    /// The one in use is first. Never empty.
    candidates: VecDeque<Candidate>,
    /// The latest requests under the one in use, and when the first of them went.
    sent: VecDeque<i32>,
    since: Option<Micros>,
}

struct Candidate {
    keys: Keys,
    refused: Option<Refusal>,
}

impl KeyTrial {
    /// None unless there is a choice.
    pub fn new(keys: &Keys) -> Option<Self> {
        let candidates = keys.clone().candidates().map(|keys| Candidate { keys, refused: None });
        let candidates = VecDeque::from_iter(candidates);
        (candidates.len() > 1).then(|| Self { candidates, sent: VecDeque::new(), since: None })
    }

    /// For the request with this id, which is about to go.
    pub fn keys_to_try(&mut self, now: Micros, id: i32) -> &Keys {
        if self.since.is_some_and(|since| now - since >= PATIENCE) {
            self.move_on();
        }
        self.since.get_or_insert(now);
        self.sent.truncate(MAX_SENT - 1);
        self.sent.push_front(id);
        &self.candidates[0].keys
    }

    /// The candidate under which a signed reply can be read. It is the next to be tried.
    pub fn recognize(&mut self, message: &V3Message<'_>, plain: &mut Vec<u8>) -> Option<Keys> {
        let at = self.candidates.iter().position(|Candidate { keys, .. }| {
            message.verify(keys).is_ok() && message.open(keys, plain).is_ok()
        })?;
        self.candidates.rotate_left(at);
        if at > 0 {
            self.sent.clear();
        }
        self.since = None;
        Some(self.candidates[0].keys.clone())
    }

    /// The agent reports that the request with this id had a wrong digest or could not be decrypted.
    pub fn handle_refusal(&mut self, id: i32, refusal: Refusal) -> Step<'static> {
        if !self.sent.contains(&id) {
            return Step::Again(refusal);
        }
        let tried = self.candidates[0].keys.clone();
        self.candidates[0].refused = Some(refusal);
        if refusal == Refusal::WrongDigest {
            let alike = self.candidates.iter_mut().filter(|other| other.keys.signs_as(&tried));
            alike.for_each(|other| other.refused = Some(refusal));
        }
        self.move_on();
        if self.candidates[0].refused.is_none() {
            return Step::Again(refusal);
        }
        // The next poll tries them all again. One that got as far as decryption tells the most.
        let refusals = self.candidates.iter_mut().filter_map(|other| other.refused.take());
        Step::Refused(
            refusals.max_by_key(|&refusal| refusal == Refusal::CannotDecrypt).unwrap_or(refusal),
        )
    }

    /// To the next that has not been refused, if there is one.
    fn move_on(&mut self) {
        let later = self.candidates.iter().skip(1).position(|other| other.refused.is_none());
        self.candidates.rotate_left(later.map_or(0, |at| at + 1));
        self.sent.clear();
        self.since = None;
    }
}
