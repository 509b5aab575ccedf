//! A trap that a device sends to several nodes gives one record.
//!
//! Equal traps are counted for each node that they came to, and as many pass as the most that came
//! to any one. The request id and the source port are left out of the comparison, since devices
//! choose those for each receiver.

use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_model::time::{Micros, SECOND};
use trapline_model::{AckToken, Generations};
use trapline_snmp::Notification;

use crate::arrivals::Arrival;

/// Copies come within this long of the first, unless this many other traps do first.
const WINDOW: Micros = 5 * SECOND;
const ROOM: usize = 100_000;

#[derive(Default)]
pub struct Copies {
    seen: Generations<u64, Seen>,
    hasher: foldhash::quality::RandomState,
}

struct Seen {
    since: Micros,
    /// A node, and how many came to it. Apart from the others, so that most traps allocate nothing.
    first: (u64, u32),
    others: Vec<(u64, u32)>,
    /// Of the latest inform that passed.
    fate: Option<Arc<Mutex<Fate>>>,
}

enum Fate {
    /// With the acks of its copies.
    Waiting(Vec<AckToken>),
    Safe,
    Lost,
}

impl Seen {
    /// Whether that node has now had more than any other.
    fn count(&mut self, via: u64) -> bool {
        let most = self.others.iter().fold(self.first.1, |most, &(_, count)| most.max(count));
        let known = self.others.iter_mut().chain([&mut self.first]).find(|(node, _)| *node == via);
        match known {
            Some((_, count)) => {
                *count += 1;
                *count > most
            }
            None => {
                self.others.push((via, 1));
                false
            }
        }
    }

    /// Gives an ack token that also stands for the copies to come.
    fn share(&mut self, ack: AckToken) -> AckToken {
        let fate = self.fate.insert(Arc::new(Mutex::new(Fate::Waiting(vec![ack])))).clone();
        AckToken::new(move |safe| {
            let before =
                std::mem::replace(&mut *fate.lock(), if safe { Fate::Safe } else { Fate::Lost });
            if let (true, Fate::Waiting(acks)) = (safe, before) {
                acks.into_iter().for_each(AckToken::done);
            }
        })
    }
}

impl Copies {
    /// The copy of an inform is acknowledged with the original, and passes if that was dropped.
    pub fn is_copy(&mut self, now: Micros, arrival: &mut Arrival, trap: &Notification<'_>) -> bool {
        let sender = arrival.agent.as_deref().ok_or(arrival.source.ip());
        let key = self.hasher.hash_one((
            sender,
            &trap.oid,
            trap.uptime,
            &trap.varbind_bytes,
            arrival.ack.is_some(),
        ));
        let Some(seen) = self.seen.get_mut(&key).filter(|seen| now - seen.since < WINDOW) else {
            let mut seen =
                Seen { since: now, first: (arrival.via, 1), others: Vec::new(), fate: None };
            arrival.ack = arrival.ack.take().map(|ack| seen.share(ack));
            self.seen.insert(key, seen, ROOM);
            return false;
        };
        let is_copy = !seen.count(arrival.via)
            && seen.fate.as_ref().is_none_or(|fate| match &mut *fate.lock() {
                Fate::Waiting(acks) => {
                    acks.extend(arrival.ack.take());
                    true
                }
                Fate::Safe => true,
                Fate::Lost => false,
            });
        if !is_copy {
            arrival.ack = arrival.ack.take().map(|ack| seen.share(ack));
        }
        is_copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrive(
        copies: &mut Copies,
        seconds: i64,
        via: u64,
        ack: Option<AckToken>,
    ) -> (bool, Option<AckToken>) {
        let source = ([127, 0, 0, 1], 1000 + via as u16).into();
        let mut arrival = Arrival { time: 0, source, agent: None, via, ack };
        let trap = Notification {
            oid: [43, 1][..].into(),
            uptime: Some(7),
            agent_address: None,
            varbind_bytes: [][..].into(),
        };
        (copies.is_copy(seconds * SECOND, &mut arrival, &trap), arrival.ack)
    }

    #[test]
    fn as_many_pass_as_came_to_any_one_node() {
        for (arrivals, expected) in [
            (&[(0, 1), (0, 2), (1, 0)][..], 1),
            (&[(0, 1), (0, 1)], 2),
            (&[(0, 1), (0, 2), (0, 2), (0, 1)], 2),
            (&[(0, 1), (0, 1), (0, 2), (0, 2), (0, 2)], 3),
            (&[(0, 1), (6, 2)], 2),
        ] {
            let mut copies = Copies::default();
            let passed =
                arrivals.iter().filter(|&&(time, via)| !arrive(&mut copies, time, via, None).0);
            assert_eq!(passed.count(), expected, "{arrivals:?}");
        }
    }

    #[test]
    fn the_copy_of_an_inform_is_safe_only_with_a_record_that_is() {
        let (mut copies, told) = (Copies::default(), Arc::new(Mutex::new(Vec::new())));
        let mut inform = |via| {
            let told = told.clone();
            arrive(
                &mut copies,
                0,
                via,
                Some(AckToken::new(move |safe| told.lock().push((via, safe)))),
            )
        };
        let [(false, Some(original)), (true, None)] = [1, 2].map(&mut inform) else { panic!() };
        assert_eq!(*told.lock(), []);
        drop(original);
        let [(false, Some(stand_in)), (true, None)] = [3, 4].map(&mut inform) else { panic!() };
        stand_in.done();
        assert_eq!(*told.lock(), [(1, false), (2, false), (3, true), (4, true)]);
    }
}
