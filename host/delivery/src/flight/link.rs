//! One `DoExchange`: a batch goes out, and counts as delivered when its acknowledgement is back.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use arrow_flight::FlightData;
use tokio::sync::{mpsc, oneshot};
use tonic::{Status, Streaming};
use trapline_model::time::Micros;
use trapline_stream::{Ack, Encoder};

use super::{BATCH_ROWS, LINGER, wire_bytes};
use crate::clock::now;
use crate::queue::Unwritten;
use crate::queued::Queued;
use crate::sinks::Failure;
use crate::transmitter::{Attempt, Transmitter, Written};

/// Messages for the subscriber, or why it gets no more.
pub type Outbound = Result<Vec<FlightData>, Status>;

/// The sender's end.
pub struct Link {
    encoder: Encoder,
    /// Weak, so that the response ends with the [`Session`], whatever the sender is doing.
    outbound: mpsc::WeakSender<Outbound>,
    acks: Receiver<Ack>,
}

/// The connection's end.
pub struct Session {
    outbound: mpsc::Sender<Outbound>,
    acks: SyncSender<Ack>,
}

pub fn open(encoder: Encoder) -> (Link, Session, mpsc::Receiver<Outbound>) {
    // Room for one batch, and for the last word.
    let ((outbound, response), (acknowledge, acks)) = (mpsc::channel(2), sync_channel(1));
    let link = Link { encoder, outbound: outbound.downgrade(), acks };
    (link, Session { outbound, acks: acknowledge }, response)
}

impl Session {
    pub async fn run(self, inbound: Streaming<FlightData>, ended: oneshot::Receiver<Status>) {
        let last_word = tokio::select! {
            heard = self.listen(inbound) => heard.err(),
            cause = ended => cause.ok(),
            () = self.outbound.closed() => None,
        };
        if let Some(status) = last_word {
            let _ = self.outbound.try_send(Err(status));
        }
    }

    async fn listen(&self, mut inbound: Streaming<FlightData>) -> Result<(), Status> {
        while let Some(FlightData { app_metadata, .. }) = inbound.message().await? {
            if app_metadata.is_empty() {
                continue;
            }
            let ack = serde_json::from_slice(&app_metadata).ok();
            ack.and_then(|ack| self.acks.try_send(ack).ok()).ok_or_else(bad_ack)?;
        }
        Ok(())
    }
}

fn bad_ack() -> Status {
    Status::invalid_argument("acknowledge each batch once, by sending its app_metadata back")
}

fn gone() -> Failure {
    Failure::new("its subscriber has disconnected".into())
}

impl Link {
    fn exchange(
        &mut self,
        batches: &[Queued],
        backlog: u64,
        written: &mut Written,
    ) -> Result<(), Failure> {
        if self.outbound.strong_count() == 0 {
            return Err(gone());
        }
        let began = now();
        let mut add =
            |batch: &Queued| self.encoder.add(&batch.records, batch.id_prefix, batch.first_id);
        let selected: Vec<_> = batches.iter().map(&mut add).collect();
        if selected.iter().any(|&rows| rows > 0) {
            let messages = self
                .encoder
                .finish(backlog, 0)
                .map_err(|error| self.refuse(Status::internal(error.to_string())))?;
            let bytes = wire_bytes(&messages);
            written.formatting = now() - began;
            let has_room =
                |outbound: &mpsc::Sender<_>| outbound.capacity() == outbound.max_capacity();
            // With no room, it has acknowledged what it never read.
            let outbound =
                self.outbound.upgrade().filter(has_room).ok_or_else(|| self.refuse(bad_ack()))?;
            outbound.try_send(Ok(messages)).map_err(|_| gone())?;
            drop(outbound);
            if self.acks.recv().map_err(|_| gone())?.batch != self.encoder.batches() {
                return Err(self.refuse(bad_ack()));
            }
            written.bytes = bytes;
        }
        let unwritten = |(batch, rows): (&Queued, usize)| Unwritten {
            filtered: (batch.records.len() - rows) as u64,
            ..Unwritten::default()
        };
        written.settled = batches.iter().zip(selected).map(unwritten).collect();
        Ok(())
    }

    /// Ends the exchange.
    fn refuse(&mut self, status: Status) -> Failure {
        let nobody = mpsc::channel(1).0.downgrade();
        let Some(outbound) = std::mem::replace(&mut self.outbound, nobody).upgrade() else {
            return gone();
        };
        let failure = Failure::new(format!("its subscriber was cut off: {}", status.message()));
        let _ = outbound.try_send(Err(status));
        failure
    }
}

impl Transmitter for Link {
    fn rows_at_once(&self, most: usize) -> usize {
        most.min(BATCH_ROWS)
    }

    fn linger(&self) -> Micros {
        LINGER
    }

    fn transmit(&mut self, Attempt { batches, backlog, .. }: Attempt<'_>) -> Written {
        let mut written = Written::default();
        written.failure = self.exchange(batches, backlog, &mut written).err();
        written
    }
}
