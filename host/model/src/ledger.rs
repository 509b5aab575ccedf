//! The counters of each stage: what came in equals what went on, plus what was filtered, plus what
//! was dropped for a named reason, plus what is queued.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alert::{Alert, AlertLimiter};
use crate::keyword::{self, Keyword};
use crate::time::Micros;

/// Counts by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Reasons(
    #[serde(deserialize_with = "keyword::deserialize_counts")] BTreeMap<Keyword, u64>,
);

impl Reasons {
    pub fn add(&mut self, reason: &'static str, count: u64) {
        if count > 0 {
            *self.0.entry(reason).or_default() += count;
        }
    }

    pub fn get(&self, reason: &str) -> u64 {
        self.0.get(reason).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().map(|(&reason, &count)| (reason, count))
    }

    pub fn merge(&mut self, other: &Reasons) {
        other.iter().for_each(|(reason, count)| self.add(reason, count));
    }

    /// Leaves what has been counted since.
    pub fn subtract(&mut self, earlier: &Reasons) {
        self.0.retain(|reason, count| {
            *count = count.saturating_sub(earlier.get(reason));
            *count > 0
        });
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Stage {
    /// The kind of stage, such as `traps`, `filter` or `output`.
    #[serde(deserialize_with = "keyword::deserialize")]
    pub stage: Keyword,
    /// Which one, where there are several of a kind.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(rename = "in")]
    pub came_in: u64,
    #[serde(rename = "out")]
    pub went_on: u64,
    /// Left out on purpose.
    pub filtered: u64,
    /// Lost.
    pub dropped: Reasons,
    pub queued: u64,
    /// Records that the stage made itself. They are in none of the other counts.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub added: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Stage {
    pub fn new(stage: &'static str, name: &str) -> Self {
        Self { stage, name: name.into(), ..Self::default() }
    }

    pub fn balances(&self) -> bool {
        self.came_in == self.went_on + self.filtered + self.dropped.total() + self.queued
    }

    /// Counts datagrams that the kernel dropped before the stage could read them.
    pub fn add_unread(&mut self, reason: &'static str, count: u64) {
        self.came_in += count;
        self.dropped.add(reason, count);
    }

    /// Adds the counts of the same stage on another thread.
    pub fn merge(&mut self, other: &Stage) {
        self.came_in += other.came_in;
        self.went_on += other.went_on;
        self.filtered += other.filtered;
        self.dropped.merge(&other.dropped);
        self.queued += other.queued;
        self.added += other.added;
    }

    /// Whether these are the same counters, later. A stage that is made anew begins at zero.
    pub fn continues(&self, earlier: &Stage) -> bool {
        (self.stage, &self.name) == (earlier.stage, &earlier.name)
            && self.went_on >= earlier.went_on
            && self.filtered >= earlier.filtered
            && self.added >= earlier.added
            && earlier.dropped.iter().all(|(reason, count)| self.dropped.get(reason) >= count)
    }

    /// Leaves what has been counted since counters that these [continue](Self::continues). What was
    /// queued then counts as having come in, so the counters still balance.
    pub fn subtract(&mut self, earlier: &Stage) {
        self.came_in = (self.came_in + earlier.queued).saturating_sub(earlier.came_in);
        self.went_on = self.went_on.saturating_sub(earlier.went_on);
        self.filtered = self.filtered.saturating_sub(earlier.filtered);
        self.dropped.subtract(&earlier.dropped);
        self.added = self.added.saturating_sub(earlier.added);
    }
}

/// Turns the growth of drop counts into alerts, so no stage can drop in silence.
#[derive(Default)]
pub struct DropWatch {
    reported: HashMap<String, u64>,
    limiter: AlertLimiter,
}

impl DropWatch {
    /// Drops that come too soon after an alert are in the count of the next.
    pub fn check(&mut self, now: Micros, stages: &[Stage]) -> Vec<Alert> {
        let mut before = std::mem::take(&mut self.reported);
        let mut alerts = Vec::new();
        for stage in stages {
            for (reason, total) in stage.dropped.iter() {
                let subject = format!("{} {} {reason}", stage.stage, stage.name);
                let mut known =
                    before.remove(&subject).filter(|&known| known <= total).unwrap_or(0);
                if known < total && self.limiter.allows(now, &subject) {
                    alerts.push(drop_alert(stage, reason, total - known));
                    known = total;
                }
                self.reported.insert(subject, known);
            }
        }
        alerts
    }
}

fn drop_alert(stage: &Stage, reason: &str, count: u64) -> Alert {
    let place = format!("{} {}", stage.stage, stage.name);
    let place = place.trim_end();
    let alert = Alert::new(reason, format!("dropped {count} at {place}: {reason}"));
    let alert = if stage.stage == "output" { alert.about("output", &stage.name) } else { alert };
    Alert { count: Some(count), ..alert.about("stage", place) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_drop_is_reported_once_and_at_a_bounded_rate() {
        let mut watch = DropWatch::default();
        let mut stage = Stage::new("output", "log");
        let mut counts_after = |seconds: Micros, drops| {
            stage.dropped.add("queue-full", drops);
            let alerts = watch.check(seconds * crate::time::SECOND, std::slice::from_ref(&stage));
            alerts.iter().map(|alert| alert.count.unwrap()).collect::<Vec<_>>()
        };
        assert_eq!(counts_after(0, 0), [0u64; 0]);
        assert_eq!(counts_after(1, 3), [3]);
        assert_eq!(counts_after(2, 4), [0u64; 0]);
        assert_eq!(counts_after(11, 1), [5]);
        assert_eq!(counts_after(60, 0), [0u64; 0]);
    }
}
