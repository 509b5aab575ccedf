//! Live views of the records. A tail is an output that may lose records without an alert.

use std::io;

use trapline_model::Batch;
use trapline_model::batch::Record;
use wildmatch::WildMatch;

use crate::sinks::{Endpoint, Failure, Payload};

/// Globs that a record must match; an absent one matches all.
#[derive(Clone, Debug, Default)]
pub struct TailFilter {
    pub monitor: Option<String>,
    pub agent: Option<String>,
    pub kind: Option<String>,
}

impl TailFilter {
    /// None where every row of the batch is wanted.
    pub(crate) fn select(&self, batch: &Batch) -> Option<Batch> {
        let [agent, kind] =
            [&self.agent, &self.kind].map(|glob| glob.as_deref().map(WildMatch::new));
        let wanted = |record: Record<'_>| {
            agent.as_ref().is_none_or(|glob| glob.matches(record.agent()))
                && kind.as_ref().is_none_or(|glob| glob.matches(record.kind().name()))
        };
        (!batch.records().all(wanted)).then(|| batch.select(wanted))
    }
}

pub(crate) struct Callback<F>(pub F);

impl<F: FnMut(&[u8]) -> bool + Send> Endpoint for Callback<F> {
    fn write(&mut self, payload: &mut Payload<'_>) -> Result<(), Failure> {
        let all_taken = payload
            .formatted
            .iter()
            .all(|records| records.bytes.is_empty() || self.0(&records.bytes));
        payload.delivered = if all_taken { payload.formatted.len() } else { 0 };
        if all_taken { Ok(()) } else { Err(io::Error::from(io::ErrorKind::BrokenPipe).into()) }
    }
}
