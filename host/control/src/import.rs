//! Adding the agents of a CSV file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::Problems;
use trapline_discovery::{Inventory, Skipped};

use super::{Applied, ApplyError, ApplyOptions, Control, Precondition};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub applied: Applied,
    /// The headings of columns that looked like secrets.
    pub left_out: Vec<String>,
    /// The first rows that have no address.
    pub skipped: Vec<SkippedRow>,
    /// How many more there are.
    pub skipped_omitted: usize,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct SkippedRow {
    pub line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Control {
    /// Faults are named by their lines.
    pub fn import(
        &self,
        inventory: Inventory,
        condition: &Precondition,
        options: &ApplyOptions,
    ) -> Result<Imported, ApplyError> {
        // Even after a fault the other rows are checked, so that all faults come at once.
        let dry_run = options.dry_run || !inventory.is_sound();
        let mut state = self.begin_change(dry_run)?;
        condition.check(Some(state.store.revision()))?;
        let document = inventory.document(&state.config.agents);
        let options = ApplyOptions { dry_run, ..options.noting("import".into()) };
        match self.change(&mut state, document, &options) {
            Err(ApplyError::Invalid(faults)) => Err(inventory.faults_with(&faults).into()),
            Ok(_) if !inventory.is_sound() => {
                Err(inventory.faults_with(&Problems::default()).into())
            }
            applied => Ok(Imported {
                applied: applied?,
                left_out: inventory.secrets,
                skipped: (inventory.skipped.into_iter())
                    .map(|Skipped { line, name }| SkippedRow { line, name })
                    .collect(),
                skipped_omitted: inventory.skipped_omitted,
            }),
        }
    }
}
