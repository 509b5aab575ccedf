use std::collections::HashMap;

use crate::Value;
use crate::batch::{Batch, Kind, Row};
use crate::time::{Micros, SECOND};

/// Something about the collector itself that an operator should know.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alert {
    /// A fixed word for programs to match, such as `queue-full`.
    pub reason: String,
    pub message: String,
    /// How many times it happened, where that is known.
    pub count: Option<u64>,
    /// More fields for the record, such as the stage or the output.
    pub about: Vec<(&'static str, String)>,
}

impl Alert {
    /// Above every monitor's, so alerts are the last to be dropped.
    pub const PRIORITY: u8 = 10;

    pub fn new(reason: &str, message: String) -> Self {
        Self { reason: reason.into(), message, ..Self::default() }
    }

    pub fn about(mut self, field: &'static str, value: &str) -> Self {
        self.about.push((field, value.into()));
        self
    }

    pub fn to_batch(&self, time: Micros) -> Batch {
        let mut batch = Batch::new("".into(), Self::PRIORITY);
        let (agent, about): (Vec<_>, Vec<_>) = self.about.iter().partition(|one| one.0 == "agent");
        let subject = batch.add_subject(agent.first().map_or("", |(_, name)| name), []);
        let object = batch.add_object("", "", "");
        batch.push(Row { time, kind: Kind::Alert, subject, object, ..Row::default() });
        batch.add_field("reason", Value::String(&self.reason));
        batch.add_field("message", Value::String(&self.message));
        if let Some(count) = self.count {
            batch.add_field("count", Value::count(count));
        }
        for (name, text) in about {
            batch.add_field(name, Value::String(text));
        }
        batch
    }
}

/// The least time between two alerts about one subject.
const ALERT_INTERVAL: Micros = 10 * SECOND;

/// The rate limit on alerts and warnings. It remembers only the subjects of the last two intervals.
#[derive(Default)]
pub struct AlertLimiter {
    last: HashMap<Box<str>, Micros>,
    swept_at: Micros,
}

impl AlertLimiter {
    /// False if `subject` was allowed a moment ago.
    pub fn allows(&mut self, now: Micros, subject: &str) -> bool {
        let is_recent = |then: Micros| now < then + ALERT_INTERVAL;
        if self.last.get(subject).is_some_and(|&then| is_recent(then)) {
            return false;
        }
        if !is_recent(self.swept_at) {
            self.last.retain(|_, &mut then| is_recent(then));
            self.swept_at = now;
        }
        self.last.insert(subject.into(), now);
        true
    }
}

#[test]
fn each_subject_is_allowed_once_an_interval() {
    let mut limiter = AlertLimiter::default();
    let asked = [(0, "a"), (1, "a"), (1, "b"), (10, "a"), (10, "b"), (40, "c")];
    let allowed = asked.map(|(seconds, subject)| limiter.allows(seconds * SECOND, subject));
    assert_eq!((allowed, limiter.last.len()), ([true, false, true, true, false, true], 1));
}
