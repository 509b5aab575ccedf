//! The threads that take traps from other nodes: one that accepts, and one for each connection.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::StreamOwned;
use trapline_engine::{Traps, stable_hash};
use trapline_model::AckToken;

use super::frames::{self, BatchAck, TrapBatch};
use super::local_end::LocalEnd;

/// A node sends something every second.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Connections that have yet to show the key. One more cuts off the oldest, so those who only
/// hold a connection open cannot keep a node out.
const MAX_UNAUTHENTICATED: usize = 64;

type Unauthenticated = Arc<Mutex<BTreeMap<u64, TcpStream>>>;

pub fn start(listener: TcpListener, local: Arc<LocalEnd>) -> io::Result<()> {
    let accept = move || {
        let unauthenticated = Unauthenticated::default();
        for (socket, number) in listener.incoming().zip(0..) {
            // As when no file descriptor is left.
            if socket.and_then(|socket| admit(socket, number, &unauthenticated, &local)).is_err() {
                thread::sleep(Duration::from_millis(100));
            }
        }
    };
    thread::Builder::new().name("peers".into()).spawn(accept).map(drop)
}

fn admit(
    socket: TcpStream,
    number: u64,
    unauthenticated: &Unauthenticated,
    local: &Arc<LocalEnd>,
) -> io::Result<()> {
    let mut waiting = unauthenticated.lock();
    waiting.insert(number, socket.try_clone()?);
    if let Some((_, oldest)) =
        (waiting.len() > MAX_UNAUTHENTICATED).then(|| waiting.pop_first()).flatten()
    {
        let _ = oldest.shutdown(Shutdown::Both);
    }
    let (unauthenticated, local) = (unauthenticated.clone(), local.clone());
    let serve = move || {
        let forget = || drop(unauthenticated.lock().remove(&number));
        // The other end logs why.
        let _ = serve(socket, &local, forget);
        forget();
    };
    thread::Builder::new().name("peer".into()).spawn(serve).map(drop)
}

fn serve(socket: TcpStream, local: &LocalEnd, on_greeting: impl Fn()) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    socket.set_write_timeout(Some(TIMEOUT))?;
    let mut stream = StreamOwned::new(local.tls.server()?, socket);
    let mut batch: TrapBatch = frames::read(&mut stream)?;
    on_greeting();
    let next_ack = Arc::new(Mutex::new(BatchAck::default()));
    let ack = |number| {
        let next = next_ack.clone();
        AckToken::new(move |safe| {
            let BatchAck { safe: kept, lost, .. } = &mut *next.lock();
            if safe { kept } else { lost }.push(number);
        })
    };
    loop {
        let (is_open, clock) = (local.is_open.read(), local.engine.now());
        let taken = *is_open && clock <= batch.good_until;
        if taken {
            let (via, mut traps) = (stable_hash(batch.node.as_bytes()), Traps::default());
            batch.traps.into_iter().for_each(|trap| trap.unpack((clock, via), ack, &mut traps));
            local.engine.take_traps(traps);
        }
        drop(is_open);
        let settled = std::mem::take(&mut *next_ack.lock());
        frames::write(&mut stream, &BatchAck { taken, clock, ..settled })?;
        batch = frames::read(&mut stream)?;
    }
}
