//! What the sending thread asks of a sink or of a subscriber.

use trapline_model::time::Micros;

use crate::queue::Unwritten;
use crate::queued::Queued;
use crate::sinks::Failure;

/// What takes batches to a consumer.
pub trait Transmitter: Send {
    /// For the next attempt, where `most` is what the rate of replay allows.
    fn rows_at_once(&self, most: usize) -> usize;

    /// How long records may gather after an attempt began, unless they are many.
    fn linger(&self) -> Micros {
        0
    }

    fn transmit(&mut self, attempt: Attempt<'_>) -> Written;

    /// When it next has something to send that is not in the queue.
    fn repeat_at(&self, _has_backlog: bool) -> Option<Micros> {
        None
    }

    fn repeat(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Makes all that it has delivered outlast a power cut.
    fn sync(&mut self) -> std::io::Result<()> {
        Ok(())
    }

    fn close(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub struct Attempt<'a> {
    pub batches: &'a [Queued],
    /// Whether delivered must mean that a power cut cannot undo it.
    pub durable: bool,
    /// The other records in the queue.
    pub backlog: u64,
}

#[derive(Default)]
pub struct Written {
    /// For the first so many batches, which are done with.
    pub settled: Vec<Unwritten>,
    /// Those of their records that are to be kept for another try.
    pub set_aside: Vec<Queued>,
    /// Whether a power cut can undo it, until the transmitter is synced.
    pub needs_sync: bool,
    pub bytes: u64,
    /// How long that part took.
    pub formatting: Micros,
    pub failure: Option<Failure>,
}
