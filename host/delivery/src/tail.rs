//! Live views of the records. A tail is an output that may lose records without an alert.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use trapline_config::Queueing;
use trapline_model::Batch;
use trapline_model::batch::Record;
use trapline_sandbox::Module;
use wildmatch::WildMatch;

use crate::formatting::Formatting;
use crate::output_queue::{OutputQueue, Phase, Shares};
use crate::route::Route;
use crate::router::{Delivery, start_threads};
use crate::sinks::{Endpoint, Failure, OpenError, Payload};
use crate::spooler::Spooler;
use crate::writer::Writer;

const MAX_TAILS: usize = 16;
const TAIL_BUFFER: u64 = 4 << 20;

/// A live view of the records. It ends when it is dropped.
pub struct Tail {
    output_queue: Arc<OutputQueue>,
    delivery: Weak<Delivery>,
}

impl Drop for Tail {
    fn drop(&mut self) {
        if let Some(delivery) = self.delivery.upgrade() {
            delivery.end_tail(&self.output_queue);
        }
        self.output_queue.set_phase(Phase::Stopped);
    }
}

impl Delivery {
    /// Calls `deliver` with whole records, on a thread of its own, until it returns false.
    pub fn tail(
        &self,
        filter: TailFilter,
        formatter: Arc<Module>,
        deliver: impl FnMut(&[u8]) -> bool + Send + 'static,
    ) -> Result<Tail, OpenError> {
        let monitors = vec![WildMatch::new(filter.monitor.as_deref().unwrap_or("*"))];
        let alerts = filter.monitor.is_none();
        let formatting = Formatting::new(formatter, None, &serde_json::json!({}))?;
        let mut writer = Writer::new(formatting, Box::new(Callback(deliver)));
        writer.only = Some(filter);
        let mut routes = self.routes.write();
        if routes.tails.len() >= MAX_TAILS {
            return Err(OpenError::TooManyTails(MAX_TAILS));
        }
        let rules = Queueing { spool: false, ..Queueing::default() };
        let output_queue =
            start_threads(Spooler::open("tail", PathBuf::new(), rules, Arc::default(), None).0)
                .map_err(OpenError::Thread)?;
        output_queue.set_terms(rules, Shares { memory: TAIL_BUFFER, disk: 0, all_disk: 0 });
        output_queue.set_transmitter(Some(Box::new(writer)));
        let (name, queues) = (String::new(), vec![output_queue.clone()]);
        routes.tails.push(Route {
            name,
            queues,
            stream: None,
            monitors,
            alerts,
            only_kind: None,
            queueing: rules,
            subscription: None,
            scraper: None,
            unopened: None,
        });
        Ok(Tail { output_queue, delivery: self.this.clone() })
    }

    fn end_tail(&self, output_queue: &Arc<OutputQueue>) {
        self.routes
            .write()
            .tails
            .retain(|route| !route.queues.iter().any(|other| Arc::ptr_eq(other, output_queue)));
    }
}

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
