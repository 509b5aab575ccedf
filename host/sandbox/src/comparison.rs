//! Where a candidate's answers differ from those of the version in use.

use std::collections::VecDeque;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::batch::flag;
use trapline_model::time::duration;
use trapline_model::{Batch, Value};

use crate::formatter::Formatted;
use crate::log::{from_rfc3339, rfc3339, shorten};
use crate::verdict::{Entry, Origin, Verdict};

const KEPT_EXAMPLES: usize = 20;
/// So that a candidate that differs on every row costs little more than one that agrees.
const EXAMPLES_PER_BATCH: usize = 2;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Differences {
    /// Rows that both have answered for.
    pub compared: u64,
    pub differing: u64,
    /// Records that came from no row, such as those at the end of a window.
    pub added_by_current: u64,
    pub added_by_candidate: u64,
    /// The latest.
    pub examples: VecDeque<Difference>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Difference {
    #[serde(serialize_with = "rfc3339", deserialize_with = "from_rfc3339")]
    #[schemars(with = "String")]
    pub time: std::time::SystemTime,
    pub monitor: String,
    pub agent: String,
    pub oid: String,
    /// The row's value, or its kind.
    pub input: String,
    pub current: String,
    pub candidate: String,
}

#[derive(Default)]
pub struct Comparison(Mutex<Differences>);

impl Comparison {
    pub fn report(&self) -> Differences {
        self.0.lock().clone()
    }

    /// For when either version has changed.
    pub fn reset(&self) {
        *self.0.lock() = Differences::default();
    }

    /// The verdicts of the current version and of the candidate on `rows`.
    pub fn add_verdicts(&self, rows: &Batch, verdicts: [&Verdict; 2]) {
        let [current, candidate] = verdicts.map(|verdict| signatures(verdict, rows.len()));
        let differing = (0..rows.len()).filter(|&row| current[row] != candidate[row]);
        self.add(rows, differing, |row| verdicts.map(|verdict| describe(verdict, row)));
        self.add_unprompted(verdicts.map(Some));
    }

    /// Verdicts of the current version or of the candidate, where the other was not asked.
    pub fn add_unprompted(&self, verdicts: [Option<&Verdict>; 2]) {
        let is_added =
            |entry: &Entry<'_>| matches!(entry.origin, Origin::Series(_)) && entry.gives_record();
        let [current, candidate] = verdicts
            .map(|verdict| verdict.into_iter().flat_map(Verdict::entries).filter(is_added).count());
        let mut differences = self.0.lock();
        differences.added_by_current += current as u64;
        differences.added_by_candidate += candidate as u64;
    }

    pub fn add_formatted(&self, rows: &Batch, formatted: [&Formatted; 2]) {
        let differing =
            (0..rows.len()).filter(|&row| formatted[0].row(row) != formatted[1].row(row));
        self.add(rows, differing, |row| {
            formatted.map(|one| String::from_utf8_lossy(one.row(row)).into())
        });
    }

    fn add(
        &self,
        rows: &Batch,
        differing: impl Iterator<Item = usize>,
        answers: impl Fn(usize) -> [String; 2],
    ) {
        let mut differences = self.0.lock();
        differences.compared += rows.len() as u64;
        for (count, record) in differing.filter_map(|row| rows.record(row)).enumerate() {
            differences.differing += 1;
            if count >= EXAMPLES_PER_BATCH {
                continue;
            }
            if differences.examples.len() == KEPT_EXAMPLES {
                differences.examples.pop_front();
            }
            let [current, candidate] = answers(record.row()).map(shorten);
            differences.examples.push_back(Difference {
                time: std::time::UNIX_EPOCH + duration(record.time()),
                monitor: rows.monitor.to_string(),
                agent: record.agent().into(),
                oid: record.oid().into(),
                input: match record.value() {
                    Value::Null => record.kind().name().into(),
                    value => shorten(value.to_string()),
                },
                current,
                candidate,
            });
        }
    }
}

/// For each row, a hash of all that the verdict does with it.
fn signatures(verdict: &Verdict, rows: usize) -> Vec<u64> {
    let (mut signatures, mut words) = (vec![0; rows], String::new());
    for entry in verdict.entries() {
        let Origin::Row(row) = entry.origin else { continue };
        let mut hasher = DefaultHasher::new();
        words.clear();
        write_entry(&entry, &mut words);
        (signatures[row as usize], &words).hash(&mut hasher);
        signatures[row as usize] = hasher.finish();
    }
    signatures
}

fn describe(verdict: &Verdict, row: usize) -> String {
    let mut words = String::new();
    for entry in verdict.entries().filter(|entry| entry.origin == Origin::Row(row as u32)) {
        words.push_str(if words.is_empty() { "" } else { "; " });
        write_entry(&entry, &mut words);
    }
    if words.is_empty() { "drops it".into() } else { words }
}

fn write_entry(entry: &Entry<'_>, words: &mut String) {
    words.push_str(if entry.gives_record() { "passes it" } else { "drops it" });
    if entry.row_flags() & flag::HAS_PREVIOUS_KEY != 0 {
        words.push_str(if entry.row_flags() & flag::HAD_PREVIOUS == 0 {
            ", had_previous=false"
        } else {
            ", had_previous=true"
        });
    }
    let varbinds = entry.varbinds().into_iter().flatten().map(|(oid, value, _)| (oid, value));
    for (name, value) in
        entry.value.map(|value| ("value", value)).into_iter().chain(entry.fields()).chain(varbinds)
    {
        let _ = write!(words, ", {name}={value}");
    }
    let naming = [("name", entry.name), ("unit", entry.unit)];
    for (key, text) in naming.into_iter().filter_map(|(key, text)| Some((key, text?))) {
        let _ = write!(words, ", {key}={text}");
    }
    if entry.raises_event() {
        words.push_str(", and raises the event");
    }
}
