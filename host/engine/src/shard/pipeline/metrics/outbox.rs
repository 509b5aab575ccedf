//! One monitor's batches for the outputs that have subscribed.

use std::time::Duration;

use trapline_config::Name;
use trapline_model::{Batch, Feed, Sink, same_bytes};

use super::samples::SampleBatch;

const FULL_ROWS: usize = 4096;

/// Whom a batch is for: those of a feed or, for a repeat, those of them with its interval.
pub type Audience = (Feed, Option<Duration>);

pub struct Outbox {
    monitor: Name,
    pub priority: u8,
    open: Vec<(Audience, SampleBatch)>,
    closed: Vec<(Audience, Batch)>,
}

impl Outbox {
    pub fn new(monitor: Name) -> Self {
        Self { monitor, priority: 0, open: Vec::new(), closed: Vec::new() }
    }

    #[inline]
    pub fn batch(&mut self, audience: Audience, filter: Option<&Name>) -> &mut SampleBatch {
        let label = filter.map_or("", |filter| filter);
        let is_it = |(own, batch): &(Audience, SampleBatch)| {
            *own == audience && same_bytes(batch.rows.filter.as_bytes(), label.as_bytes())
        };
        let position = self.open.iter().position(is_it).unwrap_or_else(|| {
            let filter = filter.cloned().unwrap_or_default();
            let rows = Batch { filter, ..Batch::new(self.monitor.clone(), self.priority) };
            self.open.push((audience, SampleBatch::new(rows)));
            self.open.len() - 1
        });
        let batch = &mut self.open[position].1;
        if batch.rows.len() >= FULL_ROWS {
            self.closed.push((audience, batch.close()));
        }
        batch
    }

    pub fn add(&mut self, audience: Audience, batch: Batch) {
        self.closed.push((audience, batch));
    }

    /// A batch that was used keeps its room, since the next is likely to be as large.
    pub fn drain(&mut self) -> impl Iterator<Item = (Audience, Batch)> {
        self.open.retain_mut(|(audience, batch)| {
            let is_used = !batch.rows.is_empty();
            if is_used {
                self.closed.push((*audience, Batch { priority: self.priority, ..batch.close() }));
            }
            is_used && audience.1.is_none()
        });
        self.closed.drain(..)
    }

    pub fn send(&mut self, sink: &dyn Sink) {
        self.drain().for_each(|((feed, repeat), batch)| sink.publish(batch, feed, repeat));
    }
}
