//! The values that were kept, as people see them. This is done away from the shard's thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use trapline_config::Labels;
use trapline_model::Value;
use trapline_model::batch::{Record, flag};
use trapline_model::time::SECOND;

use super::pipeline::{KeptPoll, KeptPolls};

pub(super) type RowLabels = Option<Arc<BTreeMap<String, String>>>;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LatestValue {
    pub oid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_display: Option<String>,
    #[serde(rename = "type")]
    pub type_name: &'static str,
    /// As text, so that a browser keeps every digit.
    pub value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Those of its row, without the agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: RowLabels,
    /// How much a counter has risen a second, between the last two polls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
}

fn is_counter(record: &Record<'_>) -> bool {
    matches!(record.value(), Value::Counter32(_) | Value::Counter64(_))
        || record.flags() & flag::COUNTER != 0
}

/// None across a restart or a wrap, and for a row that has become another.
fn rate(before: Record<'_>, now: Record<'_>) -> Option<f64> {
    let rise = match (before.value(), now.value()) {
        (Value::Counter64(before), Value::Counter64(now)) => now.checked_sub(before)? as f64,
        (before, now) => now.as_f64()? - before.as_f64()?,
    };
    let seconds = (now.time() - before.time()) as f64 / SECOND as f64;
    let is_same = now.flags() & flag::RESTARTED == 0 && before.labels().eq(now.labels());
    (is_same && rise >= 0.0 && seconds > 0.0).then(|| rise / seconds)
}

/// Gives the counters of the latest poll their rates.
pub(super) struct Rates<'a> {
    /// By OID and name, as `before` is.
    of_filter: HashMap<(&'a str, &'a str), f64>,
    before: HashMap<(&'a str, &'a str), Record<'a>>,
}

impl<'a> Rates<'a> {
    pub fn new(polls: &'a KeptPolls) -> Self {
        let key = |one: Record<'a>| (one.oid(), one.name());
        let of_filter = polls.latest.rates.iter().flat_map(|(part, scale)| {
            part.records().filter_map(move |one| Some((key(one), one.value().as_f64()? / scale)))
        });
        let counters = polls.before.iter().flat_map(|poll| records(poll)).filter(is_counter);
        Self {
            of_filter: of_filter.collect(),
            before: counters.map(|one| (key(one), one)).collect(),
        }
    }

    /// The filter's comes first, since it can tell a wrap from a reset.
    pub fn of(&self, record: Record<'a>) -> Option<f64> {
        let key = is_counter(&record).then(|| (record.oid(), record.name()))?;
        self.of_filter.get(&key).copied().or_else(|| rate(*self.before.get(&key)?, record))
    }
}

pub(super) fn own_labels(record: Record<'_>, of_agent: &Labels) -> RowLabels {
    let own = record.labels().filter(|label| !of_agent.iter().any(|other| other == *label));
    let own = BTreeMap::from_iter(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    (!own.is_empty()).then(|| own.into())
}

pub(super) fn records(poll: &KeptPoll) -> impl Iterator<Item = Record<'_>> {
    poll.parts.iter().flat_map(|part| part.records())
}

pub fn latest_values(polls: &KeptPolls, of_agent: &Labels) -> Vec<LatestValue> {
    let (rates, mut values) = (Rates::new(polls), Vec::new());
    for part in &polls.latest.parts {
        let mut labels: Vec<Option<RowLabels>> = vec![None; part.subjects.agents.len()];
        for record in part.records() {
            let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let field = |name| record.field(name).map(|value| value.to_string());
            let labels = labels[part.row_subjects[record.row()] as usize]
                .get_or_insert_with(|| own_labels(record, of_agent));
            values.push(LatestValue {
                oid: record.oid().into(),
                name: text(record.name()),
                index: text(record.index()),
                index_display: field("index_display"),
                type_name: record.value().type_name(),
                value: record.value().to_string(),
                display: text(record.display()),
                unit: field("unit"),
                labels: labels.clone(),
                rate: rates.of(record),
            });
        }
    }
    values
}
