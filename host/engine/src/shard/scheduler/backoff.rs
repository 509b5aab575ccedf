//! When a target whose polls fail is polled again.

use trapline_model::time::{Micros, SECOND};

/// One lost poll may be bad luck.
const FAILURES_BEFORE_BACKOFF: u32 = 3;
const MAX_PAUSE: Micros = 60 * SECOND;
/// Long enough that an agent which refuses at once is not asked in a tight loop.
const FIRST_RETRY: Micros = 5 * SECOND;

/// Polls in a row that have failed.
pub struct Backoff {
    since: Micros,
    failures: u32,
    resume_at: Micros,
    pub retry: Option<PendingRetry>,
}

/// A poll for an event has failed, and none has succeeded since. No timer will make up for it.
#[derive(Clone, Copy)]
pub struct PendingRetry {
    since: Micros,
    pub at: Micros,
}

impl Backoff {
    pub fn new(now: Micros) -> Self {
        Self { since: now, failures: 0, resume_at: now, retry: None }
    }

    /// Each pause is half the time that it has failed for, so a short outage is soon seen to end.
    pub fn add_failure(&mut self, now: Micros, will_recur: bool) {
        self.failures = self.failures.saturating_add(1);
        if self.is_long() {
            self.resume_at = now + ((now - self.since) / 2).min(MAX_PAUSE);
        }
        let since = self.retry.map(|retry| retry.since).or((!will_recur).then_some(now));
        let at = |since: Micros| now + ((now - since) / 2).clamp(FIRST_RETRY, MAX_PAUSE);
        self.retry = since.map(|since| PendingRetry { since, at: at(since) });
    }

    pub fn is_long(&self) -> bool {
        self.failures >= FAILURES_BEFORE_BACKOFF
    }

    pub fn is_paused(&self, now: Micros) -> bool {
        now < self.resume_at
    }

    /// There is reason to think that the next poll will work.
    pub fn reset(&mut self, now: Micros) {
        *self = Self { retry: self.retry, ..Self::new(now) };
    }
}
