//! Informs: each is acknowledged once its record is safe, and as often as it is sent.

use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_model::time::{Micros, SECOND};
use trapline_model::{AckToken, Generations};
use trapline_snmp::Pdu;

use super::origin::{Origin, Responder};
use crate::net::Path;

/// An inform is remembered for at least this long, unless this many others come first.
const MEMORY: Micros = 300 * SECOND;
const ROOM: usize = 100_000;

enum State {
    /// The acknowledgement for its latest copy. A v3 copy has a message id of its own.
    Waiting(Arc<dyn Responder>, Path, Vec<u8>),
    Safe,
    /// Its record was dropped, so the next copy starts afresh.
    Lost,
}

#[derive(Default)]
pub struct Informs {
    known: Generations<u64, Arc<Mutex<State>>>,
    aged_at: Micros,
    hasher: foldhash::quality::RandomState,
}

impl Informs {
    /// Gives its ack token, unless it is a copy of one that came before.
    pub fn admit(
        &mut self,
        origin: &Origin<'_>,
        inform: &Pdu<'_>,
        acknowledgement: Vec<u8>,
    ) -> Option<AckToken> {
        // Twice after a long quiet, when both generations are old.
        for _ in 0..((origin.time - self.aged_at) / MEMORY).min(2) {
            self.known.age();
            self.aged_at = origin.time;
        }
        let key = self.hasher.hash_one((
            origin.path.remote,
            inform.header.request_id,
            inform.varbind_bytes,
        ));
        if let Some(mut state) = self.known.get_mut(&key).map(|state| state.lock()) {
            match *state {
                State::Safe => origin.responder.respond(origin.path, &acknowledgement),
                State::Waiting(..) => {
                    *state = State::Waiting(
                        origin.responder.clone(),
                        origin.path,
                        acknowledgement.clone(),
                    )
                }
                State::Lost => {}
            }
            if !matches!(*state, State::Lost) {
                return None;
            }
        }
        let state = Arc::new(Mutex::new(State::Waiting(
            origin.responder.clone(),
            origin.path,
            acknowledgement,
        )));
        self.known.insert(key, state.clone(), ROOM);
        Some(AckToken::new(move |safe| {
            let waiting =
                std::mem::replace(&mut *state.lock(), if safe { State::Safe } else { State::Lost });
            if let (true, State::Waiting(responder, path, acknowledgement)) = (safe, waiting) {
                responder.respond(path, &acknowledgement);
            }
        }))
    }
}
