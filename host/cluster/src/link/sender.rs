//! The thread that sends to one node.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::{ClientConnection, StreamOwned};
use trapline_engine::{Peer, Traps};
use trapline_model::AckToken;
use trapline_model::time::{Micros, micros};

use super::frames::{self, BatchAck, Trap, TrapBatch};
use super::local_end::LocalEnd;

/// For connecting, and for an ack. A batch is good for half of it.
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);
/// Between empty batches: when all is quiet, and while an inform waits to be safe.
const HEARTBEAT: Duration = Duration::from_secs(1);
const ASK_AGAIN: Duration = Duration::from_millis(5);
/// At most about 50 MB.
const WAITING_CHUNKS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;
/// One past these is forwarded but not acknowledged, so its sender tries again.
const WAITING_INFORMS: usize = 100_000;

pub struct Link {
    pub address: String,
    local: Arc<LocalEnd>,
    state: Arc<Mutex<State>>,
}

struct State {
    /// None once the link has ended.
    queue: Option<SyncSender<Traps>>,
    /// None while it is connected.
    error: Option<String>,
}

impl Link {
    pub fn open(name: &str, address: &str, local: &Arc<LocalEnd>) -> io::Result<Arc<Self>> {
        let (queue, chunks) = sync_channel(WAITING_CHUNKS);
        // The first traps wait for the first attempt to connect.
        let state = Arc::new(Mutex::new(State { queue: Some(queue), error: None }));
        let sender = Sender {
            name: name.into(),
            address: address.into(),
            local: local.clone(),
            state: state.clone(),
            chunks,
        };
        std::thread::Builder::new().name("link".into()).spawn(move || sender.run())?;
        Ok(Arc::new(Self { address: address.into(), local: local.clone(), state }))
    }

    pub fn error(&self) -> Option<String> {
        self.state.lock().error.clone()
    }

    /// What it has taken is still sent.
    pub fn end(&self) {
        self.state.lock().queue = None;
    }
}

impl Peer for Link {
    fn offer(&self, traps: Traps) -> Result<(), Traps> {
        let (count, mut counters, state) =
            (traps.len() as u64, self.local.counters.lock(), self.state.lock());
        let outcome = match state.queue.as_ref().filter(|_| state.error.is_none()) {
            Some(queue) => queue
                .try_send(traps)
                .map_err(|(TrySendError::Full(traps) | TrySendError::Disconnected(traps))| traps),
            None => Err(traps),
        };
        counters.came_in += count;
        *if outcome.is_ok() { &mut counters.queued } else { &mut counters.filtered } += count;
        outcome
    }
}

struct Sender {
    name: String,
    address: String,
    local: Arc<LocalEnd>,
    state: Arc<Mutex<State>>,
    chunks: Receiver<Traps>,
}

struct Connection {
    stream: StreamOwned<ClientConnection, TcpStream>,
    /// The receiver's clock in its last ack, and when that was read.
    clock: (Micros, Instant),
    informs_sent: u64,
    informs: HashMap<u64, AckToken>,
}

impl Sender {
    fn run(self) {
        while let Err(error) = self.connect().and_then(|connection| self.serve(connection)) {
            let cause = match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => "it does not answer".into(),
                ErrorKind::UnexpectedEof => "it has closed the connection".into(),
                _ => error.to_string(),
            };
            if self.state.lock().error.replace(cause.clone()).is_none() {
                tracing::warn!(
                    "traps for {} at {} are handled here: {cause}",
                    self.name,
                    self.address
                );
            }
            loop {
                match self.chunks.recv_timeout(RETRY) {
                    Ok(traps) => self.handle_here(traps),
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        }
    }

    fn connect(&self) -> io::Result<Connection> {
        let mut attempts = self
            .address
            .to_socket_addrs()?
            .map(|address| TcpStream::connect_timeout(&address, TIMEOUT));
        let first = attempts.next().unwrap_or_else(|| Err(ErrorKind::AddrNotAvailable.into()));
        let socket = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        let stream = StreamOwned::new(self.local.tls.client()?, socket);
        let mut connection = Connection {
            stream,
            clock: (0, Instant::now()),
            informs_sent: 0,
            informs: HashMap::new(),
        };
        self.send_batch(&mut connection, Vec::new())?;
        if self.state.lock().error.take().is_some() {
            tracing::info!("traps for {} are forwarded again", self.name);
        }
        Ok(connection)
    }

    /// Until the link ends.
    fn serve(&self, mut connection: Connection) -> io::Result<()> {
        loop {
            let mut chunks = match self.chunks.recv_timeout(if connection.informs.is_empty() {
                HEARTBEAT
            } else {
                ASK_AGAIN
            }) {
                Ok(first) => vec![first],
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            let mut bytes = 0;
            while let Some(next) =
                (bytes < BATCH_BYTES).then(|| self.chunks.try_recv().ok()).flatten()
            {
                bytes += next.size();
                chunks.push(next);
            }
            self.send_batch(&mut connection, chunks)?;
        }
    }

    fn send_batch(&self, connection: &mut Connection, chunks: Vec<Traps>) -> io::Result<()> {
        let (now, mut numbers) = (self.local.engine.now(), connection.informs_sent..);
        let traps = chunks.iter().flat_map(Traps::iter).map(|(arrival, trap)| {
            Trap::pack(now, arrival, &trap, arrival.ack.as_ref().and_then(|_| numbers.next()))
        });
        let (traps, (clock, read_at)) = (traps.collect(), connection.clock);
        let good_until = clock.saturating_add(micros(read_at.elapsed() + TIMEOUT / 2));
        let batch = TrapBatch { node: self.local.name.clone(), good_until, traps };
        let ack = frames::write(&mut connection.stream, &batch)
            .and_then(|()| frames::read::<BatchAck>(&mut connection.stream));
        let numbered_to = numbers.start;
        if ack.as_ref().is_ok_and(|ack| ack.taken) {
            let mut counters = self.local.counters.lock();
            counters.queued -= batch.traps.len() as u64;
            counters.went_on += batch.traps.len() as u64;
            drop(counters);
            let acks = chunks.into_iter().flat_map(Traps::into_acks);
            let room = WAITING_INFORMS.saturating_sub(connection.informs.len());
            connection.informs.extend((connection.informs_sent..).zip(acks).take(room));
        } else {
            chunks.into_iter().for_each(|traps| self.handle_here(traps));
        }
        let BatchAck { clock, safe, lost, .. } = ack?;
        (connection.clock, connection.informs_sent) = ((clock, Instant::now()), numbered_to);
        safe.iter().filter_map(|number| connection.informs.remove(number)).for_each(AckToken::done);
        lost.iter().for_each(|number| drop(connection.informs.remove(number)));
        Ok(())
    }

    fn handle_here(&self, traps: Traps) {
        let count = traps.len() as u64;
        self.local.engine.take_traps(traps);
        let mut counters = self.local.counters.lock();
        counters.queued -= count;
        counters.filtered += count;
    }
}
