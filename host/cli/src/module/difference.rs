//! Says how what a module gave differs from what was expected.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use similar::{Algorithm, DiffTag};

use super::recording;
use crate::terminal::printable;

const SHOWN: usize = 10;
/// After this long, the search settles for a longer list of differences.
const TIMEOUT: Duration = Duration::from_secs(2);

struct Line<'a> {
    number: usize,
    text: &'a str,
    /// Less its id, if the line is a JSON object.
    record: Option<Map<String, Value>>,
}

impl<'a> Line<'a> {
    fn new((number, text): (usize, &'a str)) -> Self {
        let mut record = serde_json::from_str::<Map<String, Value>>(text).ok();
        record.as_mut().map(|record| record.remove("id"));
        Self { number, text, record }
    }

    /// The same for records that differ only in spacing, and in the order of their keys.
    fn meaning(&self) -> String {
        let Some(record) = &self.record else { return self.text.into() };
        let mut record = Value::from(record.clone());
        record.sort_all_objects();
        record.to_string()
    }
}

/// For a filter's JSON lines. It is empty if they agree.
pub fn of_records(expected: &[u8], given: &[u8]) -> Result<Vec<String>> {
    let (expected, given) = (recording::decode(expected)?, String::from_utf8_lossy(given));
    let [expected, given] =
        [&*expected, &given].map(|text| Vec::from_iter(recording::lines(text).map(Line::new)));
    for line in &expected {
        line.record.as_ref().with_context(|| format!("line {}: not a JSON object", line.number))?;
    }
    Ok(of_lines(&expected, &given))
}

/// For a formatter's body. Text is compared by line, and all else by byte.
pub fn of_body(expected: &[u8], given: &[u8]) -> Vec<String> {
    if expected == given {
        return Vec::new();
    }
    let text = |bytes| {
        let is_plain = |char: char| !char.is_control() || char.is_whitespace();
        recording::decode(bytes).ok().filter(|text| text.chars().all(is_plain))
    };
    if let (Some(expected), Some(given)) = (text(expected), text(given)) {
        let [expected, given] = [&expected, &given].map(|text| {
            Vec::from_iter((1..).zip(text.trim_end_matches(['\r', '\n']).lines()).map(Line::new))
        });
        return of_lines(&expected, &given);
    }
    let at = expected.iter().zip(given).take_while(|(one, other)| one == other).count();
    let [expected, given] = [expected, given].map(|bytes| {
        format!(
            "{} ({} bytes in all)",
            hex::encode(&bytes[at..bytes.len().min(at + 16)]),
            bytes.len()
        )
    });
    vec![format!("from byte {at}\n  - {expected}\n  + {given}")]
}

fn of_lines(expected: &[Line], given: &[Line]) -> Vec<String> {
    let [old, new] = [expected, given].map(|lines| Vec::from_iter(lines.iter().map(Line::meaning)));
    let deadline = Some(Instant::now() + TIMEOUT);
    let mut differences = Vec::new();
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, old, new) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let after = old.end.checked_sub(1).map_or(0, |last| expected[last].number);
        let (old, new) = (&expected[old], &given[new]);
        differences.extend(
            (0..old.len().max(new.len())).map(|at| describe(old.get(at), new.get(at), after)),
        );
    }
    differences
}

/// `after` is the line of the expected file that a further line would follow.
fn describe(expected: Option<&Line>, given: Option<&Line>, after: usize) -> String {
    let heading = match (expected, given) {
        (Some(Line { number, record: Some(old), .. }), Some(Line { record: Some(new), .. })) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let shown = |value: Option<&Value>| value.map_or("absent".into(), Value::to_string);
            let changed = keys.into_iter().filter(|&key| old.get(key) != new.get(key));
            let changed = changed.map(|key| {
                format!("{key} is {}, not {}", shown(new.get(key)), shown(old.get(key)))
            });
            format!("line {number}: {}", Vec::from_iter(changed).join("; "))
        }
        (Some(line), Some(_)) => format!("line {} differs", line.number),
        (Some(line), None) => format!("line {} was not given", line.number),
        (None, _) if after == 0 => "one more, at the start".into(),
        (None, _) => format!("one more, after line {after}"),
    };
    let lines = [("-", expected), ("+", given)].into_iter();
    let lines =
        lines.filter_map(|(sign, line)| Some(format!("\n  {sign} {}", printable(line?.text))));
    printable(&heading) + &String::from_iter(lines)
}

pub fn list(differences: &[String]) -> String {
    let shown = differences[..differences.len().min(SHOWN)].join("\n");
    match differences.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown}\nand {more} more"),
    }
}
