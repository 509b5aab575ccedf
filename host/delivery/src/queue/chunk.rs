//! Batches of one priority that are compressed, stored and dropped together.

use std::sync::Arc;

use trapline_model::AckToken;
use trapline_model::time::Micros;

use crate::queued::Queued;
use crate::spool::{Frame, Place, Progress};

#[derive(Clone)]
pub enum Form {
    /// One batch, as it came.
    Plain,
    /// Being compressed.
    Packing,
    Packed(Arc<Frame>),
    Stored(Place),
}

pub struct Chunk {
    /// The number of its first batch.
    pub key: u64,
    pub since: Micros,
    pub records: u32,
    pub done: Progress,
    /// Batches that are done or in flight.
    pub taken: u32,
    /// Once it is packed, only while it is being sent.
    pub batches: Vec<Queued>,
    pub form: Form,
    /// Dropping them tells the senders of its informs nothing, so they send them again.
    pub acks: Vec<AckToken>,
}

impl Chunk {
    pub fn left(&self) -> u64 {
        (self.records - self.done.records).into()
    }

    pub fn is_in_flight(&self) -> bool {
        self.taken > self.done.batches
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.form, Form::Stored(_))
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.form, Form::Packed(_) | Form::Stored(_))
    }

    /// The memory that it is charged for: uncompressed, and compressed. A copy that was unpacked
    /// to be sent is not charged.
    pub fn weight(&self) -> (u64, u64) {
        match &self.form {
            Form::Plain | Form::Packing => {
                (self.batches.iter().map(|batch| batch.records.size() as u64).sum(), 0)
            }
            Form::Packed(frame) => (0, frame.len() + size_of::<Self>() as u64),
            Form::Stored(_) => (0, 0),
        }
    }

    /// The number of the next batch to take or, while that is packed away, a lower one.
    pub fn next_number(&self) -> u64 {
        self.batches.get(self.taken as usize).map_or(self.key, |batch| batch.number)
    }
}
