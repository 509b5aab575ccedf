//! One output as the router sees it: which batches it wants, and the queues that take them.

use std::sync::Arc;
use std::time::Duration;

use trapline_config::{DEFAULT_SUBSCRIBER, Destination, Output, Queueing};
use trapline_model::batch::Kind;
use trapline_model::time::Micros;
use trapline_model::{AckToken, Batch, Feed, Subscription};
use wildmatch::WildMatch;

use crate::flight::Stream;
use crate::output_queue::{OutputQueue, Shares};
use crate::{Scraper, Status, StreamStatus};

pub struct Route {
    pub name: String,
    /// One, or for a stream one for each subscriber.
    pub queues: Vec<Arc<OutputQueue>>,
    pub stream: Option<Arc<Stream>>,
    pub monitors: Vec<WildMatch>,
    pub alerts: bool,
    pub only_kind: Option<Kind>,
    pub queueing: Queueing,
    /// Present if it gets its values from a feed, in place of the news.
    pub subscription: Option<Subscription>,
    pub scraper: Option<Arc<Scraper>>,
    /// Why it has no sink.
    pub unopened: Option<String>,
}

/// The default subscriber has the output's own queue, so a backlog outlives a change of `type`.
/// No name has a `+`.
pub fn queue_name(output: &str, subscriber: &str) -> String {
    if subscriber == DEFAULT_SUBSCRIBER { output.into() } else { format!("{output}+{subscriber}") }
}

/// One, or for a stream one for each subscriber.
pub fn queue_names(name: &str, output: &Output) -> Vec<String> {
    match &output.destination {
        Destination::Flight { subscribers } => {
            subscribers.iter().map(|subscriber| queue_name(name, subscriber)).collect()
        }
        Destination::Scrape => Vec::new(),
        _ => vec![name.into()],
    }
}

impl Route {
    pub fn spools(&self) -> bool {
        self.queueing.spool && !self.queues.is_empty()
    }

    pub fn wants(&self, batch: &Batch) -> bool {
        if self.only_kind.is_some_and(|kind| !batch.kinds.contains(&(kind as u8))) {
            false
        } else if batch.monitor.is_empty() {
            self.alerts
        } else {
            self.monitors.iter().any(|glob| glob.matches(&batch.monitor))
        }
    }

    /// Samples with no monitor are about an agent as a whole, and go to all.
    pub fn subscribes_to(&self, batch: &Batch, feed: Feed, repeat: Option<Duration>) -> bool {
        let is_for = |own: &Subscription| {
            own.feed == feed
                && !own.is_scraped
                && repeat.is_none_or(|interval| interval == own.repeat)
        };
        self.subscription.as_ref().is_some_and(is_for)
            && (batch.monitor.is_empty() || self.wants(batch))
    }

    pub fn push(&self, time: Micros, records: &Arc<Batch>, acks: &[AckToken]) {
        match &self.stream {
            Some(stream) => stream.push(time, records, acks, &self.queues),
            None => self
                .queues
                .iter()
                .for_each(|output_queue| output_queue.push(time, records.clone(), acks)),
        }
    }

    /// A stream's readers together get as much memory as one subscriber.
    pub fn divide(&self, Shares { memory, disk, all_disk }: Shares) {
        let parts = self.queues.len() as u64;
        let memory = memory / (parts + u64::from(self.stream.is_some())).max(1);
        self.queues.iter().for_each(|output_queue| {
            output_queue.set_terms(self.queueing, Shares { memory, disk: disk / parts, all_disk })
        });
        self.stream.iter().for_each(|stream| stream.state.lock().ring.set_limit(memory));
    }

    pub fn report(&self, status: &mut Status, serves_streams: bool) {
        for output_queue in &self.queues {
            let (mut output, counters) = output_queue.status();
            if self.stream.as_ref().is_some_and(|stream| !stream.is_connected(&output_queue.name)) {
                let cause =
                    if serves_streams { "its subscriber is not connected" } else { NOT_SERVED };
                output.error = Some(cause.into());
            }
            output.error = self.unopened.clone().or(output.error);
            status.outputs.push(output);
            status.ledger.push(counters);
        }
        if let Some(state) = self.stream.as_ref().map(|stream| stream.state.lock()) {
            let (name, readers, sent_bytes) =
                (self.name.clone(), state.ring.readers(), state.sent_bytes);
            status.streams.push(StreamStatus { name, readers, sent_bytes });
            status.ledger.push(state.ring.counters().clone());
        }
    }
}

pub const NOT_SERVED: &str = "the collector serves no streams; start it with --flight ADDR";
