//! The clocks of those who send traps, by which a replay is known.
//!
//! Anyone can choose a source address, so a clock belongs to an agent, whichever of its addresses it
//! sends from. Agents that share an engine id have one each. All other senders share one for each
//! engine and user, which the agents' traps move too: theirs cannot be replayed from elsewhere.
//!
//! Some senders claim the same time in every trap. Until a clock has moved, it cannot tell a replay,
//! so the digests of its traps do.

use std::hash::BuildHasher;
use std::sync::Arc;

use trapline_model::Generations;
use trapline_model::time::{Micros, SECOND};

use super::message::{MAX_CLOCK, TIME_WINDOW};
use super::{User, V3Message};

/// Clocks that are sure to be remembered: two for each of 131,072 agents.
const CLOCKS: usize = 262_144;
/// Digests that are sure to be remembered, two for an agent's trap. They take 9 MiB at most.
const DIGESTS: usize = 400_000;

#[derive(Default)]
pub struct Clocks {
    /// By a keyed hash of agent, engine id and user.
    by_owner: Generations<u64, Clock>,
    /// Keyed hashes of the owner and digest of each trap that claimed its clock's first reading.
    digests: Generations<u64, ()>,
    hasher: foldhash::quality::RandomState,
}

struct Clock {
    /// Held so that no other user gets its address in memory, which is part of the key.
    user: Arc<User>,
    /// The boots and time that it stood at before it moved.
    first: (u32, u32),
    /// The latest that were claimed.
    latest: (u32, u32),
    heard_at: Micros,
}

impl Clocks {
    pub fn retain_users(&mut self, stays: impl Fn(&Arc<User>) -> bool) {
        self.by_owner.remove_if(|_, clock| !stays(&clock.user));
    }

    /// Whether an authentic trap is timely, by step 7b of RFC 3414 section 3.2, or else is a new one
    /// from a clock that has never moved.
    pub fn keep_time(
        &mut self,
        now: Micros,
        agent: Option<&str>,
        user: &Arc<User>,
        message: &V3Message<'_>,
    ) -> bool {
        // Once kept, such a clock would be ahead of every later trap.
        if message.envelope.boots.max(message.envelope.time) > MAX_CLOCK {
            return false;
        }
        if agent.is_some() {
            self.advance(now, None, user, message);
        }
        self.advance(now, agent, user, message)
    }

    fn advance(
        &mut self,
        now: Micros,
        agent: Option<&str>,
        user: &Arc<User>,
        message: &V3Message<'_>,
    ) -> bool {
        let envelope = &message.envelope;
        let key = self.hasher.hash_one((agent, envelope.engine_id, Arc::as_ptr(user)));
        let claimed = (envelope.boots, envelope.time);
        let Some(clock) = self.by_owner.get_mut(&key) else {
            let clock =
                Clock { user: user.clone(), first: claimed, latest: claimed, heard_at: now };
            self.by_owner.insert(key, clock, CLOCKS);
            return self.is_new(key, message);
        };
        if claimed > clock.latest {
            // A restart does not show that the time runs.
            if clock.first == clock.latest && envelope.boots > clock.latest.0 {
                clock.first = claimed;
            }
            (clock.latest, clock.heard_at) = (claimed, now);
        }
        let (boots, time) = clock.latest;
        let is_timely = envelope.boots == boots
            && i64::from(time - envelope.time) + (now - clock.heard_at) / SECOND <= TIME_WINDOW;
        if claimed != clock.first {
            return is_timely;
        }
        (is_timely || clock.first == clock.latest) && self.is_new(key, message)
    }

    /// Nobody without the key can make another digest, so a repeat has the same one.
    fn is_new(&mut self, owner: u64, message: &V3Message<'_>) -> bool {
        let key = self.hasher.hash_one((owner, message.digest));
        let is_new = self.digests.get_mut(&key).is_none();
        if is_new {
            self.digests.insert(key, (), DIGESTS);
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use trapline_config as config;

    use super::super::{Envelope, Keys};
    use super::*;

    #[test]
    fn digests_are_bounded_and_the_latest_are_kept() {
        let nobody =
            config::User { name: "u".into(), auth: None, privacy: None, context: "".into() };
        let (user, mut clocks, mut bytes) =
            (Arc::new(User::new(&nobody)), Clocks::default(), Vec::new());
        Envelope::default().write(&mut bytes, &Keys::default(), (&[], &[]), |_| {});
        let message = V3Message::read(&bytes).unwrap();
        let mut accepts = |number: usize| {
            let (digest, mut message) = (number.to_be_bytes(), message);
            message.digest = &digest;
            clocks.keep_time(0, None, &user, &message)
        };
        let count = 2 * DIGESTS + 1;
        assert!((0..count).all(&mut accepts));
        assert!(!accepts(count - DIGESTS) && !accepts(count - 1));
        assert_eq!(clocks.digests.values().count(), DIGESTS + 1);
    }
}
