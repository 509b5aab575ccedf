//! What is known of one alarm on one agent and key.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_config::{Agent, Alarm};
use trapline_model::Name;
use trapline_model::message::Topic;
use trapline_model::time::Micros;

use crate::{Description, Reason, Source};

/// The labels of a row that say which thing it is. Others, such as ifAlias, may change.
pub(crate) const ROW_NAMES: [&str; 2] = [COMPONENT, PORT];
pub(crate) const PORT: &str = "ifName";
pub(crate) const COMPONENT: &str = "component";

/// An index, and after a line break the `component` of a row that has one.
pub(crate) type Key = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub agent: Name,
    pub alarm: Name,
    pub key: Key,
}

/// It is stored, and there for as long as the fault is or the alarm stands. Times are the wall clock's.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Fault {
    pub(crate) is_present: bool,
    /// When `is_present` last changed.
    pub(crate) changed_at: Micros,
    /// When a trap or a poll last told of it.
    pub(crate) confirmed_at: Micros,
    /// Present once the alarm is raised.
    pub(crate) since: Option<Micros>,
    pub(crate) is_damped: bool,
    /// What has ended it, while damping keeps the alarm standing.
    pub(crate) ended_by: Reason,
    /// None until a poll has seen its row.
    pub(crate) source: Option<Source>,
    /// Of the rule, when it was found.
    pub(crate) basis: u32,
    /// Of the template that gave the message, if one had all of its keys.
    pub(crate) template: Option<usize>,
    pub(crate) description: Arc<Description>,
}

#[derive(Default)]
pub(crate) struct Instance {
    pub fault: Option<Fault>,
    /// By the steady clock. Polls that began earlier do not count.
    pub trap_at: Option<Micros>,
    /// The latest times at which the fault began, for damping.
    pub onsets: Vec<Micros>,
    /// It was not watched for a while, so `for` raises nothing before the next poll.
    pub is_doubtful: bool,
    /// Polls in a row that have had no reading for it.
    pub misses: u8,
    /// Nothing polls its row any more. It ends then, unless something does.
    pub gone_at: Option<Micros>,
    /// The time under which it stands in the timers.
    pub timer: Option<Micros>,
}

/// A trap or a value that tells of a fault.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub topic: Topic<'a>,
    pub agent: &'a Agent,
    /// None for a trap.
    pub source: Option<Source>,
}

impl Evidence<'_> {
    /// With the position of the template that was used. `line` is scratch space.
    pub fn describe(self, rule: &Alarm, line: &mut String) -> (Description, Option<usize>) {
        let template = self.topic.write(&rule.message, line);
        let labels = || self.topic.record.labels();
        let is_identity = |key: &&str| {
            ROW_NAMES.contains(key) || self.agent.labels.iter().any(|own| own.0 == *key)
        };
        let description = Description {
            index: self.topic.index.into(),
            severity: rule.severity,
            message: line.as_str().into(),
            labels: labels().map(|(key, value)| (key.into(), value.into())).collect(),
            identity: labels().map(|label| label.0).filter(is_identity).map(Box::from).collect(),
        };
        (description, template)
    }
}

impl Fault {
    pub(crate) fn stands(&self) -> bool {
        self.since.is_some()
    }

    /// Takes the newer words, unless they say less. A raised alarm keeps its identity.
    pub(crate) fn reword(&mut self, mut new: Description, template: Option<usize>) {
        let old = &self.description;
        if template.unwrap_or(usize::MAX) > self.template.unwrap_or(usize::MAX) {
            new.message = old.message.clone();
        } else {
            self.template = template;
        }
        if self.since.is_some() {
            let mut labels = BTreeMap::from_iter(new.labels);
            labels.extend(old.labels.iter().filter(|one| old.identity.contains(&one.0)).cloned());
            new = Description {
                index: old.index.clone(),
                severity: old.severity,
                labels: labels.into_iter().collect(),
                identity: old.identity.clone(),
                ..new
            };
        }
        if **old != new {
            self.description = Arc::new(new);
        }
    }
}
