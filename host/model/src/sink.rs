use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Alert, Batch, Feed};

/// Where the engine leaves its records. No method may block.
pub trait Sink: Send + Sync {
    /// The sink keeps clones of `acks` for as long as these records could still be lost.
    fn send(&self, records: Batch, acks: &[AckToken]);

    /// For the outputs that have subscribed to the feed. With `repeat`, the values have been sent
    /// before, and are only for those that repeat at this interval.
    fn publish(&self, _records: Batch, _feed: Feed, _repeat: Option<Duration>) {}

    /// Keeps informs that a filter may be holding, and clones of `acks` until they are on disk.
    /// They are forgotten once the result is done. If it is dropped, the filter has lost them.
    fn journal(&self, _rows: Batch, _acks: &[AckToken]) -> AckToken {
        AckToken::new(drop)
    }

    /// One `unreachable` record, for people who look and for no output. With `is_reported`, the
    /// monitor has a filter that tells the outputs of its failures.
    fn note_failed_poll(&self, _record: Batch, _is_reported: bool) {}

    fn alert(&self, alert: Alert);

    /// Whether records come faster than the processor can format them, so that timers should wait.
    fn congested(&self) -> bool;
}

/// Lets an inform be acknowledged once its records are safe.
///
/// When the last clone is gone, the sender hears whether every one was [`done`](Self::done). So a
/// record that is dropped, in whatever way, is never acknowledged.
#[derive(Clone)]
pub struct AckToken {
    promise: Arc<Promise>,
    done: bool,
}

struct Promise {
    kept: AtomicBool,
    tell: Option<Box<dyn FnOnce(bool) + Send + Sync>>,
}

impl AckToken {
    /// `tell` runs on whichever thread is last, and must not block.
    pub fn new(tell: impl FnOnce(bool) + Send + Sync + 'static) -> Self {
        Self {
            promise: Arc::new(Promise { kept: true.into(), tell: Some(Box::new(tell)) }),
            done: false,
        }
    }

    pub fn done(mut self) {
        self.done = true;
    }
}

impl Drop for AckToken {
    fn drop(&mut self) {
        self.promise.kept.fetch_and(self.done, Ordering::Relaxed);
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if let Some(tell) = self.tell.take() {
            tell(*self.kept.get_mut());
        }
    }
}
