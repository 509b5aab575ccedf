//! One `DoGet`. It works only when its connection has room, so a client that stalls costs nothing.

use std::sync::Arc;

use arrow_flight::FlightData;
use arrow_schema::ArrowError;
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use trapline_model::time::duration;
use trapline_stream::Encoder;

use super::{BATCH_ROWS, LINGER, Stream, wire_bytes};
use crate::sender::MOST_IN_FLIGHT;

pub struct Reader {
    stream: Arc<Stream>,
    number: u64,
    encoder: Encoder,
    /// Since the last batch that it was sent.
    missed: u64,
    lingers_until: Instant,
}

impl Reader {
    pub fn join(stream: Arc<Stream>, encoder: Encoder) -> Result<Self, Status> {
        let number = stream.join()?;
        Ok(Self { stream, number, encoder, missed: 0, lingers_until: Instant::now() })
    }

    /// The messages of the next batch, which may be none. None once the stream has ended.
    pub async fn next(mut self) -> Result<Option<(Vec<FlightData>, Self)>, Status> {
        let _ = timeout_at(self.lingers_until, self.wait_for(BATCH_ROWS as u64 / 4)).await;
        if self.wait_for(1).await == 0 {
            return Ok(None);
        }
        self.lingers_until = Instant::now() + duration(LINGER);
        let encoded =
            tokio::task::spawn_blocking(|| self.encode().map(|messages| Some((messages, self))));
        let encoded = encoded.await.map_err(|error| Status::internal(error.to_string()))?;
        encoded.map_err(|error| Status::internal(error.to_string()))
    }

    /// Until so many records wait, or the stream ends. Gives how many do.
    async fn wait_for(&self, records: u64) -> u64 {
        loop {
            let changed = self.stream.changed.notified();
            let (waiting, has_ended) = {
                let state = self.stream.state.lock();
                (state.ring.waiting(self.number), state.has_ended)
            };
            if waiting >= records || has_ended {
                return waiting;
            }
            changed.await;
        }
    }

    fn encode(&mut self) -> Result<Vec<FlightData>, ArrowError> {
        let taken =
            self.stream.state.lock().ring.take(self.number, BATCH_ROWS, MOST_IN_FLIGHT as usize);
        self.missed += taken.missed;
        let (mut offered, mut selected) = (0, 0);
        for batch in &taken.batches {
            offered += batch.records.len();
            selected += self.encoder.add(&batch.records, batch.id_prefix, batch.first_id);
        }
        let messages = match selected {
            0 => Vec::new(),
            _ => self.encoder.finish(taken.backlog, std::mem::take(&mut self.missed))?,
        };
        let mut state = self.stream.state.lock();
        state.ring.count_unselected((offered - selected) as u64);
        state.sent_bytes += wire_bytes(&messages);
        Ok(messages)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stream.state.lock().ring.leave(self.number);
    }
}
