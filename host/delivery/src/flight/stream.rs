//! What the readers and subscribers of one output share: the ids, the ring, and who is connected.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tonic::Status;
use trapline_model::time::Micros;
use trapline_model::{AckToken, Batch};

use super::ring::Ring;
use crate::output_queue::OutputQueue;
use crate::queue::new_id_prefix;
use crate::queued::Queued;

/// Each takes a few megabytes while it is served.
const MAX_READERS: usize = 256;

pub struct Stream {
    pub state: Mutex<State>,
    /// For readers that wait.
    pub changed: Notify,
    /// By the name of the subscriber's queue.
    connections: Mutex<HashMap<String, Connection>>,
}

pub struct State {
    pub ring: Ring,
    pub has_ended: bool,
    /// To readers.
    pub sent_bytes: u64,
    id_prefix: u64,
    next_id: u64,
}

struct Connection {
    client: Option<String>,
    /// Ends it, with that cause. It is closed once the connection has ended by itself.
    end: oneshot::Sender<Status>,
}

impl Stream {
    pub fn new(name: &str) -> Self {
        let (ring, id_prefix) = (Ring::new(name), new_id_prefix());
        let state = State { ring, has_ended: false, sent_bytes: 0, id_prefix, next_id: 1 };
        Self { state: Mutex::new(state), changed: Notify::new(), connections: Mutex::default() }
    }

    /// A record has the same id for every reader and subscriber.
    pub fn push(
        &self,
        time: Micros,
        records: &Arc<Batch>,
        acks: &[AckToken],
        queues: &[Arc<OutputQueue>],
    ) {
        let mut state = self.state.lock();
        let (id_prefix, first_id) = (state.id_prefix, state.next_id);
        state.next_id += records.len() as u64;
        for output_queue in queues {
            output_queue.state.lock().queue.set_next_id(id_prefix, first_id);
            output_queue.push(time, records.clone(), acks);
        }
        state.ring.push(Queued { records: records.clone(), number: 0, id_prefix, first_id });
        drop(state);
        self.changed.notify_waiters();
    }

    /// Gives the number of a new reader.
    pub fn join(&self) -> Result<u64, Status> {
        let mut state = self.state.lock();
        if state.ring.readers() >= MAX_READERS {
            return Err(Status::resource_exhausted(format!(
                "the stream has {MAX_READERS} readers already"
            )));
        }
        let position = state.next_id;
        Ok(state.ring.join(position))
    }

    /// Gives what tells the new connection to end. None if another client is connected.
    pub fn connect(
        &self,
        output_queue: &str,
        client: Option<String>,
    ) -> Option<oneshot::Receiver<Status>> {
        let mut connections = self.connections.lock();
        let is_another = |present: &Connection| client.is_none() || present.client != client;
        if connections
            .get(output_queue)
            .is_some_and(|present| !present.end.is_closed() && is_another(present))
        {
            return None;
        }
        let (end, ended) = oneshot::channel();
        if let Some(earlier) = connections.insert(output_queue.into(), Connection { client, end }) {
            let _ = earlier.end.send(Status::aborted("the same client has connected again"));
        }
        Some(ended)
    }

    pub fn is_connected(&self, output_queue: &str) -> bool {
        self.connections.lock().get(output_queue).is_some_and(|present| !present.end.is_closed())
    }

    pub fn disconnect(&self, output_queue: &str) {
        self.connections.lock().remove(output_queue);
    }

    /// Readers get what is in the ring first.
    pub fn end(&self) {
        self.connections.lock().clear();
        self.state.lock().has_ended = true;
        self.changed.notify_waiters();
    }
}
