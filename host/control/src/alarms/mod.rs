//! The alarms of a running collector: listing them, and clearing one by hand.
//!
//! The shards leave what they see in the `inbox`. One thread of the `service` has the `core` judge it, write
//! the changes to the `files` and, in a cluster, through the `replicator` to etcd, and only then
//! give the records to the outputs.

mod core;
mod files;
mod handover;
mod inbox;
mod replicator;
mod service;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_alarm::Notice;
use trapline_config::{Kind, Name};
use trapline_model::Severity;
use trapline_model::time::rfc3339;

pub(crate) use self::service::AlarmService;
use crate::{ApplyError, Control};

#[derive(Default)]
pub struct AlarmSearch {
    /// Each must be found in its name, agent, message or labels, in any letter case.
    pub words: String,
    pub name: Option<String>,
    pub agent: Option<String>,
    /// This or graver.
    pub severity: Option<Severity>,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StandingAlarms {
    /// The gravest first, and of those the latest.
    pub items: Vec<StandingAlarm>,
    /// Of those that fit the search.
    pub total: usize,
    /// Of all, by severity.
    pub counts: BTreeMap<String, usize>,
    /// In a cluster, the node whose agents these are about. The others have the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StandingAlarm {
    pub name: Name,
    pub agent: Name,
    /// Of the table row, or the trap's key. Empty if it is about the whole agent.
    pub index: String,
    pub labels: BTreeMap<String, String>,
    pub severity: Severity,
    pub message: String,
    /// When the fault began.
    pub since: String,
}

impl From<Notice> for StandingAlarm {
    fn from(Notice { alarm, agent, since, description, .. }: Notice) -> Self {
        Self {
            name: alarm,
            agent,
            index: description.index.to_string(),
            labels: description.labels().map(|(key, value)| (key.into(), value.into())).collect(),
            severity: description.severity,
            message: description.message.to_string(),
            since: rfc3339(since),
        }
    }
}

fn has_words(Notice { alarm, agent, description, .. }: &Notice, words: &[&str]) -> bool {
    let mut text = format!("{alarm} {agent} {}", description.message);
    description.labels().for_each(|(key, value)| text.extend([" ", key, "=", value]));
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(word))
}

impl Control {
    pub fn standing_alarms(&self, search: &AlarmSearch) -> StandingAlarms {
        let (mut all, words) = (self.alarms.standing(), search.words.to_lowercase());
        let words = Vec::from_iter(words.split_whitespace());
        let count =
            |severity| all.iter().filter(|one| one.description.severity == severity).count();
        let counts = Severity::ALL.map(|(name, severity)| (name.into(), count(severity))).into();
        all.retain(|one| {
            search.name.as_deref().is_none_or(|name| *name == *one.alarm)
                && search.agent.as_deref().is_none_or(|agent| *agent == *one.agent)
                && search.severity.is_none_or(|least| one.description.severity <= least)
                && (words.is_empty() || has_words(one, &words))
        });
        all.sort_unstable_by(|a, b| {
            let [a, b] = [a, b].map(|Notice { alarm, agent, since, description: own, .. }| {
                (own.severity, Reverse(since), agent, alarm, &own.index, &own.labels)
            });
            a.cmp(&b)
        });
        let total = all.len();
        let page = all.into_iter().skip(search.offset).take(search.limit.unwrap_or(total));
        let node = self.cluster.as_ref().map(|cluster| cluster.node().into());
        StandingAlarms { items: page.map(Into::into).collect(), total, counts, node }
    }

    /// Ends those of this name on the agent, or only that of one index, and gives them.
    pub fn clear_alarms(
        &self,
        (name, agent, index): (&str, &str, Option<&str>),
        author: &str,
    ) -> Result<Vec<StandingAlarm>, ApplyError> {
        self.read(|config, _| {
            let wanted = [(Kind::Alarms, name), (Kind::Agents, agent)];
            let missing = wanted.into_iter().find(|&(kind, name)| config.get(kind, name).is_none());
            missing.map_or(Ok(()), |(kind, name)| Err(ApplyError::NotFound(kind, name.into())))
        })?;
        let cleared = self.alarms.clear(&agent.into(), name, index).ok_or(ApplyError::Stopping)?;
        if !cleared.is_empty() {
            tracing::info!("{author} has cleared {} of the alarm {name} on {agent}", cleared.len());
        }
        Ok(cleared.into_iter().map(Into::into).collect())
    }
}
