//! The latest records that were set aside, as JSON lines with the cause in `rejected`. They are
//! for people to read: what is sent again comes from the spool.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trapline_sandbox::{Framing, Module};

use crate::formatting::Runner;
use crate::queued::Queued;
use crate::sinks::RotatingFile;

/// One full file is kept beside the one in use.
const FILE_BYTES: u64 = 16 << 20;

pub struct DeadLetters {
    dir: PathBuf,
    json: Runner,
    /// Made for the first letter.
    file: Option<RotatingFile>,
    failing: bool,
}

impl DeadLetters {
    pub fn new(dir: PathBuf, json: Arc<Module>) -> Self {
        Self { dir, json: Runner::new(json, serde_json::json!({})), file: None, failing: false }
    }

    pub fn add(&mut self, batch: &Queued, cause: &str) {
        let outcome = self.write(batch, cause);
        if let (false, Err(error)) =
            (std::mem::replace(&mut self.failing, outcome.is_err()), outcome)
        {
            tracing::warn!("cannot write dead letters to {}: {error}", self.dir.display());
        }
    }

    fn write(&mut self, batch: &Queued, cause: &str) -> std::io::Result<()> {
        let marked = batch.records.with_field("rejected", trapline_model::Value::String(cause));
        let lines = self.json.format(&marked, batch, 0).map_err(std::io::Error::other)?;
        let file = self.file.take().map_or_else(
            || RotatingFile::new(&self.dir, Path::new("records.jsonl"), FILE_BYTES, 1),
            Ok,
        )?;
        self.file.insert(file).append(&lines, &Framing::default())
    }
}
