//! Runs a module over a recording, in the sandbox of a host.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use trapline_engine::{FilterReplay, ReplayOutcome};
use trapline_model::batch::Kind;
use trapline_sandbox::{FormatterInstance, Module, Sandbox};

use super::text::{count, indent};
use super::{polls, recording};
use crate::terminal::note;

/// The ids of records are `test-0`, `test-1` and so on.
const ID_PREFIX: &str = "test";

#[derive(Default)]
pub struct Outcome {
    /// A filter's records as JSON lines with no ids, or a formatter's body before any encoding.
    pub bytes: Vec<u8>,
    pub rows_in: u64,
    pub records_out: u64,
    pub events: u64,
}

pub fn filter(
    sandbox: &Sandbox,
    name: &str,
    module: &Arc<Module>,
    params: Value,
    input: &str,
) -> Result<Outcome> {
    let json = sandbox.builtin("json").context("the built-in json format is missing")??;
    let (mut json, mut outcome) = (json.formatter(&json!({}))?, Outcome::default());
    let (mut rehearsal, mut passed_over) = (FilterReplay::new(name, module.clone(), params), 0_u64);
    let mut batches: Box<dyn Iterator<Item = _>> = Box::new(recording::records(input));
    if module.sees_table_rows() {
        batches = Box::new(polls::join(batches)?.into_iter().map(Ok));
    }
    for batch in batches {
        let (line, mut rows) = batch?;
        let is_for_it = match Kind::from_code(rows.kinds[0]) {
            Kind::Alert | Kind::Alarm => false,
            Kind::Trap => !module.description().has_trait("values-only"),
            _ => !module.description().has_trait("traps-only"),
        };
        if !is_for_it {
            passed_over += rows.len() as u64;
            continue;
        }
        // `had_previous` is what an earlier filter said, and no filter gets that from a host.
        rows.flags.fill(0);
        rehearsal.feed_poll(&rows);
        outcome.rows_in += rows.len() as u64;
        outcome
            .add(rehearsal.so_far(), module, &mut json)
            .with_context(|| format!("line {line}"))?;
    }
    outcome.add(rehearsal.finish(), module, &mut json).context("after the last line")?;
    if passed_over > 0 {
        note(&format!(
            "left out {} of a kind that a host would not give this filter",
            count(passed_over, "line")
        ));
    }
    Ok(outcome)
}

impl Outcome {
    fn add(
        &mut self,
        performance: ReplayOutcome,
        module: &Module,
        json: &mut FormatterInstance,
    ) -> Result<()> {
        if let Some(fault) = module.health().report().last_fault {
            bail!("the filter failed: {}", indent(&fault));
        }
        self.events += performance.events;
        for records in performance.records {
            let formatted = json.format(&records, ID_PREFIX, 0)?;
            for row in 0..records.len() {
                // The format writes the id last.
                let line = str::from_utf8(formatted.row(row))?.rsplit_once(r#","id":"#);
                let (start, _) = line.context("the filter gave a record that JSON cannot hold")?;
                self.bytes.extend([start, "}\n"].concat().bytes());
                self.records_out += 1;
            }
        }
        Ok(())
    }
}

pub fn formatter(module: &Module, params: &Value, input: &str) -> Result<Outcome> {
    let failed = |fault: trapline_sandbox::Fault| {
        anyhow!("the formatter failed: {}", indent(&fault.to_string()))
    };
    let mut formatter = module.formatter(params).map_err(failed)?;
    let mut outcome = Outcome { bytes: formatter.framing().header.clone(), ..Outcome::default() };
    for record in recording::records(input) {
        let (line, records) = record?;
        let formatted = formatter.format(&records, ID_PREFIX, outcome.rows_in);
        let formatted = formatted.map_err(failed).with_context(|| format!("line {line}"))?;
        for (_, reason) in &formatted.rejections {
            note(&format!("the formatter rejected line {line}: {reason}"));
        }
        outcome.rows_in += 1;
        outcome.records_out += u64::from(!formatted.bytes.is_empty());
        outcome.bytes.extend(formatted.bytes);
    }
    outcome.bytes.extend(&formatter.framing().footer);
    if formatter.framing().content_encoding.is_some() {
        formatter.encode(&outcome.bytes).map_err(failed).context("when encoding the body")?;
    }
    Ok(outcome)
}
