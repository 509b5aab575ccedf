//! Puts a scanner on the network.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use trapline_discovery::{Findings, Progress, ScanSettings, Scanner, Target};
use trapline_engine::Engine;
use trapline_engine::net::{BATCH, Inbox, Outbox, Socket, Waiter};
use trapline_model::time::duration;

/// How long it waits for the throttle, or for room in the kernel's buffer.
const SHORTEST_WAIT: Duration = Duration::from_millis(2);
/// How late `watch` may be called.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Scanned {
    pub findings: Findings,
    pub progress: Progress,
    /// Requests that the kernel refused, as for want of a route.
    pub unsent: u64,
}

/// Blocks until the scan has ended, or `watch` gives false.
pub fn scan<'a>(
    engine: &Engine,
    settings: ScanSettings<'a>,
    targets: impl Iterator<Item = Target> + 'a,
    watch: &mut dyn FnMut(Progress) -> bool,
) -> Result<Scanned, String> {
    let failed = |error| format!("cannot use a socket: {error}");
    let v4 = Socket::bind((Ipv4Addr::UNSPECIFIED, 0).into(), false).map_err(failed)?;
    let sockets = [Some(v4), Socket::bind((Ipv6Addr::UNSPECIFIED, 0).into(), false).ok()];
    let mut waiter = Waiter::new(sockets.iter().flatten()).map_err(failed)?;
    let mut scanner = Scanner::new(engine.now(), settings, targets, fastrand::Rng::new());
    let (mut inbox, mut outboxes) = (Inbox::default(), <[Outbox; 2]>::default());
    let (mut request, mut unsent) = (Vec::new(), 0);
    while watch(scanner.progress()) {
        let mut is_busy = false;
        for socket in sockets.iter().flatten() {
            // Replies that wait must be seen before their requests time out, but a flood must end.
            for _ in 0..256 {
                let (count, now) = (socket.receive(&mut inbox), engine.now());
                inbox
                    .iter()
                    .for_each(|(path, reply)| scanner.handle_reply(now, path.peer(), reply));
                if count == 0 {
                    break;
                }
                is_busy = true;
            }
        }
        let queued = |outboxes: &[Outbox; 2]| outboxes[0].len() + outboxes[1].len();
        while queued(&outboxes) < BATCH
            && let Some(to) =
                scanner.transmit(engine.now(), || engine.take_spare_turn(), &mut request)
        {
            outboxes[usize::from(to.is_ipv6())].push(to, |out| out.append(&mut request));
            is_busy = true;
        }
        for (socket, outbox) in sockets.iter().zip(&mut outboxes) {
            unsent += match socket {
                Some(socket) => socket.send(outbox),
                None => std::mem::take(outbox).len() as u64,
            };
        }
        let Some(deadline) = scanner.deadline() else {
            let progress = scanner.progress();
            return Ok(Scanned { findings: scanner.finish(), progress, unsent });
        };
        if !is_busy {
            let wait = duration(deadline - engine.now()).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            waiter.wait(Some(wait)).map_err(failed)?;
        }
    }
    Err("the scan was stopped".into())
}
