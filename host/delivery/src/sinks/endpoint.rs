//! What each kind of sink implements.

use std::io;

use trapline_model::Batch;
use trapline_sandbox::{Formatted, Framing};

use super::{Failure, Payload};

pub trait Endpoint: Send {
    /// How many records an attempt should have. More would only put more beyond the reach of
    /// priorities.
    fn rows_at_once(&self) -> usize {
        2048
    }

    /// For a protocol that has no place for a format: what stands for the formatter's result.
    fn encode(&self, _: &Batch) -> Option<Formatted> {
        None
    }

    /// It notes in `payload` what it is done with. The rest comes again.
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure>;

    /// Whether a power cut can undo something that it has written.
    fn needs_sync(&self) -> bool {
        false
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Ends the body that is open, if any.
    fn close(&mut self, _: &Framing) -> io::Result<()> {
        Ok(())
    }
}
