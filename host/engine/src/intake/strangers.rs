//! The senders of traps that are no agent, so that an operator can add them.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use trapline_config::Name;
use trapline_model::Generations;
use trapline_model::time::Micros;

/// So many are sure to be kept, and at most twice as many are.
const ROOM: usize = 1_000;
/// Past this many traps a second only some are counted, so that a storm pays little for the list.
pub(super) const NOTED_A_SECOND: u32 = 10_000;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stranger {
    pub address: IpAddr,
    pub traps: u64,
    pub last_seen: Micros,
    /// The credential that its latest trap matched, or why that was refused.
    pub credential: Result<Name, &'static str>,
}

/// Clones share one table.
#[derive(Clone, Default)]
pub struct Strangers(Arc<Mutex<Generations<IpAddr, Stranger>>>);

impl Strangers {
    #[inline]
    pub(super) fn note(
        &self,
        time: Micros,
        address: IpAddr,
        credential: Result<&Name, &'static str>,
    ) {
        let mut table = self.0.lock();
        let Some(known) = table.get_mut(&address) else {
            let credential = credential.cloned();
            table.insert(
                address,
                Stranger { address, traps: 1, last_seen: time, credential },
                ROOM,
            );
            return;
        };
        (known.traps, known.last_seen) = (known.traps + 1, time);
        if known.credential.as_ref().map_err(|reason| *reason) != credential {
            known.credential = credential.cloned();
        }
    }

    /// The latest first, by the steady clock.
    pub fn latest(&self) -> Vec<Stranger> {
        let mut all: Vec<_> = self.0.lock().values().cloned().collect();
        all.sort_by_key(|stranger| std::cmp::Reverse(stranger.last_seen));
        all.truncate(ROOM);
        all
    }
}
