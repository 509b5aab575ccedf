//! What a part tells the operator: its counters, alerts and warnings.

use std::sync::Arc;

use trapline_model::time::Now;
use trapline_model::{Alert, AlertLimiter, Sink};

use crate::status::Status;

pub struct Reporter {
    pub sink: Arc<dyn Sink>,
    /// Those that this part counts. A shard's are the sum of its parts'.
    pub counters: Status,
    limiter: AlertLimiter,
}

impl Reporter {
    pub fn new(sink: Arc<dyn Sink>) -> Self {
        Self { sink, counters: Status::default(), limiter: AlertLimiter::default() }
    }

    /// Unless there was one about `subject` a moment ago.
    pub fn alert(&mut self, now: Now, subject: &str, alert: Alert) {
        if self.limiter.allows(now.steady, subject) {
            self.sink.alert(alert);
        }
    }

    /// Names one agent now and then for each `kind` of trouble, however many have it.
    pub fn warn(&mut self, now: Now, agent: &str, kind: &str, message: &str) {
        if self.limiter.allows(now.steady, kind) {
            tracing::warn!("agent {agent}: {message}");
        }
    }

    pub fn note_oddity(&mut self, now: Now, agent: &str, kind: &'static str, message: &str) {
        self.counters.oddities.add(kind, 1);
        self.warn(now, agent, kind, message);
    }
}
