//! That an alarm stands, or has cleared, and the record that says so.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_model::batch::{Kind, Row};
use trapline_model::time::{Micros, rfc3339};
use trapline_model::{Batch, Name, Severity, Value};

/// As high as a monitor's can be.
const PRIORITY: u8 = 9;
const BATCH_ROWS: usize = 1024;
const BATCH_HEAP: usize = 512 << 10;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Notice {
    pub alarm: Name,
    pub agent: Name,
    /// By the wall clock, as is `since`.
    pub time: Micros,
    /// When the fault began.
    pub since: Micros,
    /// None while it stands.
    pub cleared: Option<Reason>,
    pub description: Arc<Description>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Description {
    pub index: Box<str>,
    pub severity: Severity,
    pub message: Box<str>,
    /// In order of their keys.
    pub labels: Vec<(Box<str>, Box<str>)>,
    /// The keys of those that stay as they are for as long as the alarm stands.
    pub identity: Vec<Box<str>>,
}

/// Why an alarm has cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Trap,
    #[default]
    Poll,
    Excepted,
    Expired,
    ByHand,
    RowGone,
    AgentGone,
    RuleGone,
    RuleChanged,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Trap => "trap",
            Self::Poll => "poll",
            Self::Excepted => "excepted",
            Self::Expired => "expired",
            Self::ByHand => "by-hand",
            Self::RowGone => "row-gone",
            Self::AgentGone => "agent-gone",
            Self::RuleGone => "rule-gone",
            Self::RuleChanged => "rule-changed",
        }
    }
}

impl Description {
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels().find(|label| label.0 == key).map(|label| label.1)
    }
}

/// Those of one alarm's name stay in order. The name is also their `monitor`.
pub fn records_of<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Vec<Batch> {
    let (mut open, mut full) = (BTreeMap::new(), Vec::new());
    for notice in notices {
        let empty = || Batch::new(notice.alarm.clone(), PRIORITY);
        let batch = open.entry(&notice.alarm).or_insert_with(empty);
        if batch.len() >= BATCH_ROWS || batch.heap.size() >= BATCH_HEAP {
            full.push(std::mem::replace(batch, empty()));
        }
        notice.add_to(batch);
    }
    full.extend(open.into_values());
    full
}

impl Notice {
    fn add_to(&self, batch: &mut Batch) {
        let Description { index, severity, message, identity, .. } = &*self.description;
        let subject = batch.add_subject(&self.agent, self.description.labels());
        let object = batch.add_object("", "", index);
        batch.push(Row { time: self.time, kind: Kind::Alarm, subject, object, ..Row::default() });
        for (name, text) in [
            ("alarm", &*self.alarm),
            ("state", if self.cleared.is_some() { "cleared" } else { "raised" }),
            ("severity", severity.name()),
            ("message", message),
            ("since", &rfc3339(self.since)),
        ] {
            batch.add_field(name, Value::String(text));
        }
        if let Some(reason) = self.cleared {
            batch.add_field("reason", Value::String(reason.name()));
        }
        if !identity.is_empty() {
            batch.add_field("identity", Value::String(&identity.join(",")));
        }
    }
}
