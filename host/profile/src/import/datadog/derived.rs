//! The metrics that Datadog's and Kentik's agents work out from others, and that dashboards rely on.

use std::collections::HashSet;

use serde_json::json;
use trapline_model::Oid;

use crate::import::sections::{Metric, SectionMaker, keys_of};
use crate::profile::Section;

/// Also the topic of the sections that work it out, so that a device has it from only one.
pub const MEMORY_USAGE: &str = "memory.usage";

/// A metric's name, the names of its inputs, and its formula, in which those are `_0`, `_1`, ...
pub type Formula = (&'static str, &'static [&'static str], &'static str);

pub const DATADOG: [Formula; 3] = [
    (MEMORY_USAGE, &["memory.used", "memory.total"], "_0 / _1 * 100"),
    (MEMORY_USAGE, &["memory.used", "memory.free"], "_0 / (_0 + _1) * 100"),
    (MEMORY_USAGE, &["memory.free", "memory.total"], "(_1 - _0) / _1 * 100"),
];

pub const KENTIK: [Formula; 5] = [
    ("CPU", &["CPUIdle"], "within(100 - _0, 0, 100)"),
    ("MemoryUtilization", &["MemoryUsed", "MemoryFree"], "floor(_0 * 100 / (_0 + _1))"),
    ("MemoryUtilization", &["MemoryFree", "MemoryTotal"], "floor((_1 - _0) * 100 / _1)"),
    ("MemoryUtilization", &["MemoryUsed", "MemoryTotal"], "floor(_0 * 100 / _1)"),
    (
        "MemoryUtilization",
        &["MemoryTotal", "MemoryBuffer", "MemoryCache"],
        "floor((_0 - _1 - _2) * 100 / _0)",
    ),
];

/// Far more than any profile has; it bounds the search.
const MAX_INPUTS: usize = 64;

/// One for each formula whose inputs share their rows. Of those that give the same series, a device
/// is polled for the first that it has.
pub fn sections(
    profile: &str,
    formulas: &[Formula],
    metrics: &[Metric<'_>],
    maker: &mut SectionMaker,
) -> Vec<Section> {
    let is_input =
        |metric: &&Metric<'_>| formulas.iter().any(|(_, names, _)| names.contains(&&*metric.name));
    let inputs = Vec::from_iter(metrics.iter().filter(is_input).take(MAX_INPUTS));
    let (mut sections, mut seen) = (Vec::new(), HashSet::new());
    for &(name, names, formula) in formulas {
        for first in inputs.iter().filter(|metric| metric.name == names[0]) {
            let Some(own) = partners(first, names, &inputs) else { continue };
            let mut keys = keys_of(&Vec::from_iter(&own));
            keys["has"] = own.iter().map(|metric| metric.oid.to_string()).collect();
            keys["transforms"] =
                json!([{"use": "formula", "params": {"name": name, "value": formula}}]);
            if name == MEMORY_USAGE {
                keys["topic"] = MEMORY_USAGE.into();
            }
            if seen.insert(keys.to_string()) {
                match maker.make(&format!("{profile}-{name}-{}", sections.len() + 1), keys) {
                    Ok(section) => sections.push(section),
                    Err(fault) => {
                        first.notes.add(&first.key, format_args!("gives no {name}: {fault}"))
                    }
                }
            }
        }
    }
    sections
}

/// For each name, the metric of the same rows whose OID is nearest to that of `first`.
fn partners<'n>(
    first: &Metric<'n>,
    names: &[&str],
    all: &[&Metric<'n>],
) -> Option<Vec<Metric<'n>>> {
    let shared = |oid: &Oid| oid.arcs().zip(first.oid.arcs()).take_while(|(a, b)| a == b).count();
    let mut found: Vec<Metric<'n>> = Vec::new();
    for (at, name) in names.iter().enumerate() {
        let fit = all.iter().rev().filter(|it| {
            it.name == *name && it.rows == first.rows && it.is_scalar == first.is_scalar
        });
        let nearest = fit.max_by_key(|metric| shared(&metric.oid))?;
        let input = Metric { name: format!("_{at}"), has_rate: false, ..(*nearest).clone() };
        if found.iter().any(|other| other.clashes_with(&input)) {
            return None;
        }
        found.push(input);
    }
    Some(found)
}
