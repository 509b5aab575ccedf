//! InfluxDB's "partial write": it has stored all of a body but some points. This finds those.
//!
//! Versions 1 (400) and 2 (422) give the first reason and `dropped=N`; see `tsdb/shard.go` and
//! `coordinator/points_writer.go`. Version 3 lists the lines; see `influxdb3_server/src/http.rs`.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;
use trapline_model::time::Micros;

const MOST_CONFLICTS: usize = 256;

#[derive(Debug, PartialEq)]
pub enum PartialWrite {
    /// Their numbers, from 1, and whether it finds fault with a value or a time in each.
    Lines(BTreeSet<usize>, bool),
    Points {
        dropped: usize,
        reason: String,
    },
}

/// One record of a body.
pub struct Point<'a> {
    pub text: &'a [u8],
    pub time: Micros,
}

/// Positions among a body's records.
#[derive(Debug, PartialEq)]
pub enum Dropped {
    Exactly(Vec<usize>),
    /// These, and more that it will name if it is sent the rest again. That stores nothing twice.
    AtLeast(Vec<usize>),
    /// So many, and nothing tells which.
    Unknown(usize),
    /// All, for a cause that may be the output's format or the consumer's state.
    Everything,
}

/// The measurements and fields that have another type in the database, the latest last.
#[derive(Default)]
pub struct Conflicts(VecDeque<(String, String)>);

impl PartialWrite {
    pub fn read(reply: &str) -> Option<Self> {
        let reply: Value = serde_json::from_str(reply).ok()?;
        let message = reply["error"].as_str().or(reply["message"].as_str())?;
        if message.starts_with("partial write of line protocol") {
            let faults = reply["data"].as_array()?;
            let number =
                |fault: &Value| fault["line_number"].as_u64().map(|number| number as usize);
            let is_about_content = faults.iter().all(|fault| {
                let words = fault["error_message"].as_str().unwrap_or_default();
                words.contains("invalid column type") || words.contains("retention")
            });
            return Some(Self::Lines(
                faults.iter().map(number).collect::<Option<_>>()?,
                is_about_content,
            ));
        }
        let (reason, count) = message.split_once("partial write: ")?.1.rsplit_once(" dropped=")?;
        let dropped = count.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        // The points themselves are sound.
        (!reason.contains("pending deletion"))
            .then(|| Self::Points { dropped, reason: reason.into() })
    }

    /// `header` comes before the points in the body.
    pub fn locate(
        &self,
        header: &[u8],
        points: &[Point<'_>],
        conflicts: &mut Conflicts,
    ) -> Dropped {
        let matching = |is_dropped: &mut dyn FnMut(&Point<'_>) -> bool| {
            Vec::from_iter((0..points.len()).filter(|&at| is_dropped(&points[at])))
        };
        match *self {
            Self::Lines(ref numbers, is_about_content) => {
                let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
                let mut next = 1 + lines(header);
                let found = matching(&mut |point| {
                    let first = next;
                    next += lines(point.text).max(1);
                    numbers.range(first..next).next().is_some()
                });
                match found.len() {
                    0 => Dropped::Unknown(numbers.len()),
                    all if all == points.len() && !is_about_content => Dropped::Everything,
                    _ => Dropped::Exactly(found),
                }
            }
            // Lines that cannot be parsed are quoted, and not counted.
            Self::Points { dropped: 0, ref reason } => {
                let quoted: BTreeSet<_> = reason
                    .lines()
                    .filter_map(|line| {
                        Some(
                            line.strip_prefix("unable to parse '")?
                                .rsplit_once("': ")?
                                .0
                                .as_bytes(),
                        )
                    })
                    .collect();
                match matching(&mut |point| quoted.contains(point.text.trim_ascii_end())) {
                    found if found.is_empty() => Dropped::Unknown(quoted.len().max(1)),
                    found => Dropped::Exactly(found),
                }
            }
            Self::Points { dropped, ref reason } if dropped >= points.len() => {
                match reason.contains("retention policy") || conflict_in(reason).is_some() {
                    true => Dropped::Exactly(matching(&mut |_| true)),
                    false => Dropped::Everything,
                }
            }
            Self::Points { dropped, ref reason } if reason.contains("retention policy") => {
                let mut times = Vec::from_iter(points.iter().map(|point| point.time));
                let latest = *times.select_nth_unstable(dropped - 1).1;
                match matching(&mut |point| point.time <= latest) {
                    found if found.len() == dropped => Dropped::Exactly(found),
                    _ => Dropped::Unknown(dropped),
                }
            }
            Self::Points { dropped, ref reason } => {
                let Some(named) = conflict_in(reason) else { return Dropped::Unknown(dropped) };
                let of_named = matching(&mut |point| has_field(point.text, &named));
                conflicts.add(named);
                let of_known = matching(&mut |point| {
                    conflicts.0.iter().any(|known| has_field(point.text, known))
                });
                match of_named.len() {
                    count if count == dropped => Dropped::Exactly(of_named),
                    _ if of_known.len() == dropped => Dropped::Exactly(of_known),
                    count if (1..dropped).contains(&count) => Dropped::AtLeast(of_named),
                    _ => Dropped::Unknown(dropped),
                }
            }
        }
    }
}

impl Conflicts {
    fn add(&mut self, conflict: (String, String)) {
        if !self.0.contains(&conflict) {
            self.0.push_back(conflict);
            self.0.drain(..self.0.len().saturating_sub(MOST_CONFLICTS));
        }
    }
}

fn conflict_in(reason: &str) -> Option<(String, String)> {
    let rest = reason.strip_prefix("field type conflict: input field \"")?;
    let (field, rest) = rest.split_once("\" on measurement \"")?;
    Some((rest.split_once("\" is type ")?.0.into(), format!("{field}=")))
}

fn has_field(line: &[u8], (measurement, key): &(String, String)) -> bool {
    let is_break = |byte: &u8| matches!(byte, b',' | b' ');
    let rest =
        line.strip_prefix(measurement.as_bytes()).filter(|rest| rest.first().is_some_and(is_break));
    rest.is_some_and(|rest| rest.split(is_break).any(|pair| pair.starts_with(key.as_bytes())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LINES: [(&str, Micros); 4] = [
        ("a,i=1 value=1 9\n", 9),
        ("ab value=2 3\n", 3),
        ("a,i=2 value=3 7\n", 7),
        ("c other=4,value=4 8\n", 8),
    ];

    fn locate(reply: Value, conflicts: &mut Conflicts) -> Option<Dropped> {
        let points = LINES.map(|(text, time)| Point { text: text.as_bytes(), time });
        Some(PartialWrite::read(&reply.to_string())?.locate(b"", &points, conflicts))
    }

    fn v1(reason: &str, dropped: usize) -> Value {
        json!({"error": format!("partial write: {reason} dropped={dropped}")})
    }

    fn conflict(measurement: &str, dropped: usize) -> Value {
        let named = format!("input field \"value\" on measurement \"{measurement}\"");
        v1(
            &format!("field type conflict: {named} is type float, already exists as type string"),
            dropped,
        )
    }

    fn v3(words: &str, lines: &[usize]) -> Value {
        let data = Vec::from_iter(
            lines.iter().map(|line| json!({"error_message": words, "line_number": line})),
        );
        json!({"error": "partial write of line protocol occurred", "data": data})
    }

    #[test]
    fn the_dropped_points_are_found_in_the_words_of_each_version() {
        let v2 = "failure writing points to database: partial write: points beyond retention policy dropped=1";
        for (reply, expected) in [
            (conflict("a", 2), Some(Dropped::Exactly(vec![0, 2]))),
            (conflict("a", 1), Some(Dropped::Unknown(1))),
            (v1("points beyond retention policy", 2), Some(Dropped::Exactly(vec![1, 2]))),
            (v1("unable to parse 'ab value=2 3': bad", 0), Some(Dropped::Exactly(vec![1]))),
            (v1("max-series-per-database limit exceeded: (9)", 3), Some(Dropped::Unknown(3))),
            (v1("max-series-per-database limit exceeded: (9)", 4), Some(Dropped::Everything)),
            (v1("points beyond retention policy", 4), Some(Dropped::Exactly(vec![0, 1, 2, 3]))),
            (v1("shard 7 is pending deletion", 4), None),
            (
                json!({"code": "unprocessable entity", "message": v2}),
                Some(Dropped::Exactly(vec![1])),
            ),
            (v3("No fields were provided", &[2, 4]), Some(Dropped::Exactly(vec![1, 3]))),
            (v3("No fields were provided", &[1, 2, 3, 4]), Some(Dropped::Everything)),
            (
                v3("invalid column type for column 'value'", &[1, 2, 3, 4]),
                Some(Dropped::Exactly(vec![0, 1, 2, 3])),
            ),
        ] {
            assert_eq!(locate(reply.clone(), &mut Conflicts::default()), expected, "{reply}");
        }
    }

    #[test]
    fn a_second_conflict_is_asked_for_once() {
        let mut conflicts = Conflicts::default();
        assert_eq!(locate(conflict("a", 3), &mut conflicts), Some(Dropped::AtLeast(vec![0, 2])));
        assert_eq!(locate(conflict("c", 1), &mut conflicts), Some(Dropped::Exactly(vec![3])));
        assert_eq!(locate(conflict("a", 3), &mut conflicts), Some(Dropped::Exactly(vec![0, 2, 3])));
    }
}
