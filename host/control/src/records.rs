//! Records in the replies of the API, and the search of the recent ones.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use trapline_delivery::{RecentRecords, TailFilter};
use trapline_model::Batch;
use trapline_model::time::rfc3339;
use trapline_sandbox::FormatterInstance;

use crate::{ApplyError, Control};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Refused(#[from] ApplyError),
    #[error("the records cannot be formatted: {0}")]
    Formatter(String),
}

fn unformatted(cause: impl ToString) -> ReadError {
    ReadError::Formatter(cause.to_string())
}

/// Records as the `json` format writes them.
pub(crate) struct JsonRecords {
    formatter: FormatterInstance,
    pub items: Vec<Box<RawValue>>,
}

impl JsonRecords {
    pub fn add(&mut self, batch: &Batch, id_prefix: &str, first_id: u64) -> Result<(), ReadError> {
        let formatted = self.formatter.format(batch, id_prefix, first_id).map_err(unformatted)?;
        for row in 0..batch.len() {
            self.items.push(serde_json::from_slice(formatted.row(row)).map_err(unformatted)?);
        }
        Ok(())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RecentPage {
    /// Records, the latest first.
    #[schemars(with = "Vec<serde_json::Value>")]
    items: Vec<Box<RawValue>>,
    /// How many of those that are kept match.
    total: usize,
    /// The time of the oldest that is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    oldest: Option<String>,
}

impl Control {
    pub(crate) fn json_records(&self) -> Result<JsonRecords, ReadError> {
        let module = self.modules.builtin("json").map_err(unformatted)?;
        let formatter = module.formatter(&json!({})).map_err(unformatted)?;
        Ok(JsonRecords { formatter, items: Vec::new() })
    }

    /// The traps and failed polls of this collector in which each of the words is found.
    pub fn recent(
        &self,
        filter: &TailFilter,
        words: &str,
        limit: usize,
    ) -> Result<RecentPage, ReadError> {
        let RecentRecords { records, total, oldest } =
            self.delivery.recent.search(filter, words, limit);
        let mut json = self.json_records()?;
        for (number, batch) in &records {
            json.add(batch, batch.record(0).map_or("", |record| record.kind().name()), *number)?;
        }
        Ok(RecentPage { items: json.items, total, oldest: oldest.map(rfc3339) })
    }
}
