//! What a row's index leads to: its labels, whether it is wanted, and its identity.

use std::borrow::Cow;
use std::net::IpAddr;

use foldhash::HashMap;
use trapline_mib::Place;
use trapline_model::config::{IndexLabel, IndexType, Labels, Tables};
use trapline_model::oid::{Subtree, arcs_of, push_arc};
use trapline_model::{Oid, Value};
use wildmatch::WildMatchPattern;

use super::monitor::Names;
use super::objects::Object;
use super::reading::Reading;

/// The longest label or value kept from a device, in bytes.
const MAX_CELL: usize = 1024;

pub struct Table {
    /// Those that joins and conditions look into, each once.
    pub columns: Vec<Oid>,
    /// The first so many are in conditions, and are read with every poll.
    pub live_columns: usize,
    joins: Vec<Join>,
    conditions: Vec<Condition>,
    index_labels: Vec<IndexLabel>,
    ignored: Vec<u8>,
}

/// A position in `columns` and, for a scalar, the index that serves every row.
struct Source(usize, Option<Box<[u8]>>);

struct Join {
    label: Box<str>,
    source: Source,
    via: Vec<Source>,
    parts: Vec<u8>,
}

struct Condition {
    source: Source,
    globs: Vec<WildMatchPattern<'*', '?'>>,
    negated: bool,
}

/// An encoded index as a key. Most fit a number, and are found with no look at other memory.
#[derive(PartialEq, Eq, Hash)]
pub enum Index {
    /// Its bytes, after a 1 that marks where they begin.
    Short(u64),
    Long(Box<[u8]>),
}

impl From<&[u8]> for Index {
    #[inline]
    fn from(ber: &[u8]) -> Self {
        match ber.len() {
            ..8 => Self::Short(ber.iter().fold(1, |sum, &byte| sum << 8 | u64::from(byte))),
            _ => Self::Long(ber.into()),
        }
    }
}

/// One agent's values in one of `columns`, by encoded index.
pub type Cells = HashMap<Box<[u8]>, Cell>;

pub struct Cell {
    text: Box<str>,
    display: Option<Box<str>>,
}

impl Cell {
    pub fn new(reading: &Reading<'_>) -> Option<Self> {
        let short = |text: &str| Box::from(&text[..text.floor_char_boundary(MAX_CELL)]);
        let display = (!reading.display.is_empty()).then(|| short(reading.display));
        (reading.value != Value::Null)
            .then(|| Self { text: short(&reading.value.to_string()), display })
    }

    /// The index that its value is, if that is a number or an IPv4 address.
    fn as_index(&self) -> Option<Vec<u8>> {
        Some(encode(trapline_model::oid::parse_arcs(&self.text).ok()?))
    }
}

fn encode(arcs: impl IntoIterator<Item = u32>) -> Vec<u8> {
    let mut ber = Vec::new();
    arcs.into_iter().for_each(|arc| push_arc(&mut ber, arc));
    ber
}

impl Table {
    pub fn new(spec: &Tables, names: &mut Names<'_>) -> Option<Self> {
        let mut table = Self {
            columns: Vec::new(),
            live_columns: 0,
            joins: Vec::new(),
            conditions: Vec::new(),
            index_labels: spec.index_labels.clone(),
            ignored: spec.ignore_index.clone(),
        };
        for condition in &spec.conditions {
            let globs = condition
                .globs
                .iter()
                .map(|glob| WildMatchPattern::new_case_insensitive(glob))
                .collect();
            let source = table.source(&condition.oid, names).map(|(source, _)| source);
            table.conditions.extend(source.map(|source| Condition {
                source,
                globs,
                negated: condition.negated,
            }));
        }
        table.live_columns = table.columns.len();
        for join in &spec.label_with {
            let via: Option<Vec<_>> =
                join.via.iter().map(|text| Some(table.source(text, names)?.0)).collect();
            if let (Some(via), Some((source, name))) = (via, table.source(&join.oid, names)) {
                table.joins.push(Join {
                    label: join.label.clone().unwrap_or(name),
                    source,
                    via,
                    parts: join.parts.clone(),
                });
            }
        }
        (table.columns.len() + table.index_labels.len() + table.ignored.len() > 0).then_some(table)
    }

    /// Also gives the column's name.
    fn source(&mut self, text: &str, names: &mut Names<'_>) -> Option<(Source, Box<str>)> {
        let (_, place) = names.subtree(text)?;
        let object = names.variable(text)?;
        let ber = object.oid.ber();
        let base_len = match (object.base_len(), place) {
            (Some(base_len), Place::Scalar | Place::Instance) => base_len,
            (None, _) if object.oid.arcs().last() == Some(0) => ber.len() - 1,
            _ => ber.len(),
        };
        let column = Oid::from_ber(&ber[..base_len])?;
        let position =
            self.columns.iter().position(|known| *known == column).unwrap_or_else(|| {
                self.columns.push(column);
                self.columns.len() - 1
            });
        let name = object.name().unwrap_or(object.dotted()).into();
        Some((Source(position, (base_len < ber.len()).then(|| ber[base_len..].into())), name))
    }

    /// Where the index of `object` begins. With no MIB to say, it follows a column that stands
    /// beside one of ours, or else the root of the walk, or else it is the last number.
    #[inline(always)]
    pub fn index_start(&self, object: &Object, root: Option<&Subtree>) -> usize {
        object.base_len().unwrap_or_else(|| self.guess_index_start(object, root))
    }

    fn guess_index_start(&self, object: &Object, root: Option<&Subtree>) -> usize {
        let ber = object.oid.ber();
        let last_arc = |ber: &[u8]| {
            ber[..ber.len() - 1].iter().rposition(|&byte| byte < 0x80).map_or(0, |end| end + 1)
        };
        let beside = || {
            let entry = self
                .columns
                .iter()
                .map(|column| &column.ber()[..last_arc(column.ber())])
                .find(|entry| ber.starts_with(entry))?;
            Some(entry.len() + ber[entry.len()..].iter().position(|&byte| byte < 0x80)? + 1)
        };
        beside()
            .or(root.map(|root| root.root().ber().len()))
            .unwrap_or_else(|| last_arc(ber))
            .min(ber.len())
    }

    /// An index without the numbers that are to be ignored.
    #[inline]
    pub fn identity<'a>(&self, index: &'a [u8]) -> Cow<'a, [u8]> {
        if self.ignored.is_empty() {
            return index.into();
        }
        encode(
            arcs_of(index)
                .zip(1..=u8::MAX)
                .filter(|(_, position)| !self.ignored.contains(position))
                .map(|(arc, _)| arc),
        )
        .into()
    }

    /// The key under which a column's cell is kept. Ignored numbers are left out only for columns
    /// that share the rows' index; the others are reached by `parts` or `via`.
    pub fn cell_key<'a>(&self, column: usize, index: &'a [u8]) -> Cow<'a, [u8]> {
        let shares_index = |source: &Source| source.0 == column && source.1.is_none();
        let direct = self
            .joins
            .iter()
            .filter(|join| join.parts.is_empty())
            .map(|join| join.via.first().unwrap_or(&join.source));
        if direct.chain(self.conditions.iter().map(|condition| &condition.source)).any(shares_index)
        {
            self.identity(index)
        } else {
            index.into()
        }
    }

    /// A row that has no value in a condition's column matches no glob.
    #[inline]
    pub fn keeps(&self, index: &[u8], cells: &[Cells]) -> bool {
        self.conditions.is_empty() || self.meets_conditions(index, cells)
    }

    fn meets_conditions(&self, index: &[u8], cells: &[Cells]) -> bool {
        let index = self.identity(index);
        self.conditions.iter().all(|Condition { source, globs, negated }| {
            let texts = source
                .cell(&index, cells)
                .into_iter()
                .flat_map(|cell| cell.display.iter().chain([&cell.text]));
            texts.into_iter().any(|text| globs.iter().any(|glob| glob.matches(text))) != *negated
        })
    }

    /// Also says whether every join found its cell.
    pub fn labels(&self, index: &[u8], cells: &[Cells]) -> (Labels, bool) {
        let joined = self.joins.iter().filter_map(|join| {
            let mut key = match &join.parts[..] {
                [] => self.identity(index).into_owned(),
                parts => encode(
                    parts
                        .iter()
                        .filter_map(|&part| arcs_of(index).nth(usize::from(part).checked_sub(1)?)),
                ),
            };
            for step in &join.via {
                key = step.cell(&key, cells)?.as_index()?;
            }
            let cell = join.source.cell(&key, cells)?;
            Some((&*join.label, String::from(&**cell.display.as_ref().unwrap_or(&cell.text))))
        });
        let mut labels: Vec<_> = joined.collect();
        let complete = labels.len() == self.joins.len();
        let arcs: Vec<u32> =
            if self.index_labels.is_empty() { Vec::new() } else { arcs_of(index).collect() };
        let mut rest = &arcs[..];
        for (position, IndexLabel { label, kind }) in self.index_labels.iter().enumerate() {
            let Some(text) = take_part(&mut rest, *kind, position + 1 == self.index_labels.len())
            else {
                break;
            };
            labels.extend((&**label != "_").then_some((&**label, text)));
        }
        (labels.into_iter().collect(), complete)
    }
}

impl Source {
    fn cell<'a>(&self, index: &[u8], cells: &'a [Cells]) -> Option<&'a Cell> {
        cells.get(self.0)?.get(self.1.as_deref().unwrap_or(index))
    }
}

/// Takes one part off the front of an index.
fn take_part(arcs: &mut &[u32], kind: IndexType, is_last: bool) -> Option<String> {
    let (first, left) = (*arcs.first()? as usize, arcs.len());
    let (skip, count) = match kind {
        IndexType::Number => return arcs.split_off_first().map(u32::to_string),
        // A last part that is just long enough has no count, whatever it begins with.
        IndexType::Ip if is_last && matches!(left, 4 | 16) => (0, left),
        IndexType::Ip if matches!(first, 4 | 16) && left > first => (1, first),
        IndexType::Ip => (0, 4),
        IndexType::Mac => (usize::from(is_last && left == 7), 6),
        IndexType::Text => (1, first),
        IndexType::ImpliedText => (0, left),
    };
    let part = arcs.split_off(..count.checked_add(skip)?)?;
    let bytes: Vec<u8> =
        part[skip..].iter().map(|&arc| arc.try_into().ok()).collect::<Option<_>>()?;
    Some(match kind {
        IndexType::Ip => {
            let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?.to_string()
        }
        IndexType::Mac => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
        }
        _ => String::from_utf8_lossy(&bytes).trim_end_matches('\0').into(),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn indexes_that_differ_only_in_length_are_different_keys() {
        let indexes =
            (0..12).flat_map(|zeros| [0, 1].map(|end| [vec![0; zeros], vec![end]].concat()));
        assert_eq!(indexes.map(|ber| Index::from(&ber[..])).collect::<HashSet<_>>().len(), 24);
    }
}
