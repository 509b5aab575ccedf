//! A monitor's transforms and filters, with what each is for and what it has counted.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::FilterUse;
use trapline_model::ledger::Stage;

/// A transform or a filter. Its counts are of all of the monitor's agents on this collector.
/// Those of profiles are given once for each module, with the sums of all its uses.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct ModuleStep {
    pub module: String,
    /// The names that it computes, or else its parameters. Empty if it has none.
    pub purpose: String,
    pub came_in: u64,
    /// With those that it has made.
    pub went_on: u64,
    pub filtered: u64,
    pub dropped: u64,
}

impl ModuleStep {
    fn new<'a>(module: &str, purpose: String, stages: impl Iterator<Item = &'a Stage>) -> Self {
        let mut step = Self { module: module.into(), purpose, ..Self::default() };
        for stage in stages {
            step.came_in += stage.came_in;
            step.went_on += stage.went_on + stage.added;
            step.filtered += stage.filtered;
            step.dropped += stage.dropped.total();
        }
        step
    }
}

fn computed_name(usage: &FilterUse) -> Option<&str> {
    usage.params.get("name")?.as_str().filter(|_| &*usage.module == "formula")
}

fn purpose_of(usage: &FilterUse) -> String {
    let params = usage.params.as_object().into_iter().flatten();
    match computed_name(usage) {
        Some(name) => format!("computes {name}"),
        None => Vec::from_iter(params.map(|(key, value)| format!("{key} = {value}"))).join(", "),
    }
}

/// `kind` is `transform` or `filter`.
pub(super) fn steps(
    ledger: &[Stage],
    (kind, monitor): (&str, &str),
    uses: &[FilterUse],
) -> Vec<ModuleStep> {
    let step = |(position, usage): (usize, &FilterUse)| {
        let module = &usage.module;
        let name = match uses[..position].iter().filter(|it| it.module == *module).count() {
            0 => format!("{monitor}/{module}"),
            earlier => format!("{monitor}/{module}#{}", earlier + 1),
        };
        let stages = ledger.iter().filter(|stage| stage.stage == kind && stage.name == name);
        ModuleStep::new(module, purpose_of(usage), stages)
    };
    uses.iter().enumerate().map(step).collect()
}

/// The ledger counts the second formula of every section as one, so no use has counts of its own.
pub(super) fn steps_of_profiles(
    ledger: &[Stage],
    monitor: &str,
    uses: &[&FilterUse],
) -> Vec<ModuleStep> {
    let step = |module: &str| {
        let own = uses.iter().filter(|usage| *usage.module == *module);
        // The others only serve later formulas.
        let names = own.filter_map(|usage| computed_name(usage)).filter(|it| !it.starts_with('_'));
        let names = Vec::from_iter(BTreeSet::from_iter(names)).join(", ");
        let purpose = if names.is_empty() { names } else { format!("computes {names}") };
        let name = format!("{monitor}/{module}");
        let is_own = |stage: &&Stage| {
            stage.stage == "transform" && stage.name.split('#').next() == Some(&name)
        };
        ModuleStep::new(module, purpose, ledger.iter().filter(is_own))
    };
    BTreeSet::from_iter(uses.iter().map(|usage| &*usage.module)).into_iter().map(step).collect()
}
