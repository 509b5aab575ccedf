//! What the threads that read sockets have in common.

use trapline_model::time::{MILLISECOND, Micros, Now};

use crate::net::{BATCH, Inbox, Socket};

/// Reads of one socket or queue in one turn, so that none can starve the others.
pub const READS_PER_TURN: usize = 16;
/// Datagrams gather for less than this. One that has waited longer found the thread held up.
pub const HELD_UP: Micros = 20 * MILLISECOND;

/// What a turn found to do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Nothing,
    Some,
    /// It stopped at a limit, and more may be waiting.
    More,
}

/// Calls `handle` with each batch of datagrams that is waiting, for one turn.
pub fn read_socket(socket: &Socket, inbox: &mut Inbox, mut handle: impl FnMut(&Inbox)) -> Load {
    for read in 0..READS_PER_TURN {
        let count = socket.receive(inbox);
        if count > 0 {
            handle(inbox);
        }
        if count < BATCH {
            return if read + count == 0 { Load::Nothing } else { Load::Some };
        }
    }
    Load::More
}

/// When each datagram came, by the steady clock, unless `now` will do for all. The kernel's stamps
/// are by the wall clock, which may have been set since, so none is before `earliest`. One with no
/// stamp had not waited long when the turn `began`.
pub fn late_arrivals(
    inbox: &Inbox,
    now: Now,
    earliest: Micros,
    began: Micros,
) -> Option<impl Iterator<Item = Micros>> {
    let steady = move |stamp: Option<Micros>| {
        stamp.map_or(began, |stamp| (stamp - now.offset).max(earliest).min(now.steady))
    };
    let oldest = inbox.arrivals().next().map(steady)?;
    (now.steady - oldest > HELD_UP).then(|| inbox.arrivals().map(steady))
}
