//! One column of an agent's table, as labels and conditions look into it.

use std::borrow::Cow;
use std::cell;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

use trapline_config::ReadRule;
use trapline_model::Value;
use trapline_model::oid::{Subtree, arcs_of, parse_arcs, push_arc};

use crate::shard::values::{Reading, Rules};

/// The longest label or value kept from a device, in bytes.
pub const MAX_CELL: usize = 1024;

/// A column, and all that bears on its cells. Monitors that agree on it share them.
#[derive(PartialEq, Eq)]
pub struct ColumnSpec {
    pub subtree: Subtree,
    pub rules: Vec<(Subtree, ReadRule)>,
    /// The numbers of the index that its cells are kept without.
    ignored: Vec<u8>,
    /// It is no column of a table, and so says nothing of where an index begins.
    pub is_scalar: bool,
    /// Its root is asked for with a GET if a walk finds nothing below it.
    pub may_be_variable: bool,
}

/// An encoded index as a key. Most fit a number, and are found with no look at other memory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Index {
    /// Its bytes, after a 1 that marks where they begin.
    Short(u64),
    Long(Box<[u8]>),
}

#[derive(Default)]
pub struct Column {
    /// Where in `text` each cell's value begins, and where its display begins and ends. They are in
    /// order of their indexes once it is finished.
    cells: Vec<(Index, [u32; 3])>,
    text: String,
    /// Where the latest cell was found. Rows are mostly asked for in their order.
    latest: cell::Cell<usize>,
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.cells, &self.text) == (&other.cells, &other.text)
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.cells, &self.text).hash(state);
    }
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    /// Empty if it has none.
    pub display: &'a str,
}

pub fn encode(arcs: impl IntoIterator<Item = u32>) -> Vec<u8> {
    let mut ber = Vec::new();
    arcs.into_iter().for_each(|arc| push_arc(&mut ber, arc));
    ber
}

/// `parts` are counted from 1.
#[inline(always)]
pub fn without_parts<'a>(index: &'a [u8], parts: &[u8]) -> Cow<'a, [u8]> {
    if parts.is_empty() { index.into() } else { leave_out(index, parts).into() }
}

fn leave_out(index: &[u8], parts: &[u8]) -> Vec<u8> {
    let kept = arcs_of(index).zip(1..=u8::MAX).filter(|(_, position)| !parts.contains(position));
    encode(kept.map(|(arc, _)| arc))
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

impl ColumnSpec {
    pub fn new(subtree: Subtree, rules: &Rules, ignored: &[u8]) -> Self {
        let applies = |(own, _): &&(Subtree, _)| own.covers(&subtree) || subtree.covers(own);
        Self {
            rules: rules.iter().filter(applies).cloned().collect(),
            subtree,
            ignored: ignored.into(),
            is_scalar: false,
            may_be_variable: false,
        }
    }
}

impl Column {
    /// With room for the numbers of a usual switch.
    pub fn with_room() -> Self {
        Self { cells: Vec::with_capacity(64), text: String::with_capacity(1024), latest: 0.into() }
    }

    /// `oid` is encoded, and inside the column.
    pub fn push(&mut self, spec: &ColumnSpec, oid: &[u8], reading: &Reading<'_>) {
        let index = oid.get(spec.subtree.root().ber().len()..);
        let has_room = self.text.len() < u32::MAX as usize - 2 * MAX_CELL;
        let Some(index) = index.filter(|_| reading.value != Value::Null && has_room) else {
            return;
        };
        let (start, text) = (self.text.len(), &mut self.text);
        match reading.value {
            Value::Counter32(number) | Value::Counter64(number) => {
                text.push_str(itoa::Buffer::new().format(number))
            }
            value => _ = write!(text, "{value}"),
        }
        text.truncate(text.floor_char_boundary(start + MAX_CELL));
        let middle = text.len();
        text.push_str(&reading.display[..reading.display.floor_char_boundary(MAX_CELL)]);
        let key = Index::from(&*without_parts(index, &spec.ignored));
        self.cells.push((key, [start, middle, text.len()].map(|at| at as u32)));
    }

    /// Of two cells with one index, the later stays.
    pub fn finish(mut self) -> Self {
        if !self.cells.is_sorted_by(|a, b| a.0 < b.0) {
            self.cells.reverse();
            self.cells.sort_by(|a, b| a.0.cmp(&b.0));
            self.cells.dedup_by(|a, b| a.0 == b.0);
        }
        self
    }

    /// For one that is to be kept.
    pub fn compact(self) -> Self {
        Self { cells: self.cells.to_vec(), text: self.text.as_str().into(), latest: 0.into() }
    }

    #[inline]
    pub fn get(&self, index: &[u8]) -> Option<Cell<'_>> {
        let key = Index::from(index);
        let is_at = |&at: &usize| self.cells.get(at).is_some_and(|(known, _)| *known == key);
        let search = || self.cells.binary_search_by(|(known, _)| known.cmp(&key)).ok();
        let position =
            [self.latest.get() + 1, self.latest.get()].into_iter().find(is_at).or_else(search)?;
        self.latest.set(position);
        let [start, middle, end] = self.cells[position].1.map(|at| at as usize);
        Some(Cell { text: &self.text[start..middle], display: &self.text[middle..end] })
    }

    /// Encoded, the shortest and lowest first.
    pub fn indexes(&self) -> impl Iterator<Item = Vec<u8>> {
        self.cells.iter().map(|(index, _)| match index {
            Index::Short(key) => key.to_be_bytes()[key.leading_zeros() as usize / 8 + 1..].into(),
            Index::Long(ber) => ber.to_vec(),
        })
    }
}

impl<'a> Cell<'a> {
    pub fn label(self) -> &'a str {
        if self.display.is_empty() { self.text } else { self.display }
    }

    /// Whether its value or its display passes.
    #[inline]
    pub fn either(self, test: impl Fn(&str) -> bool) -> bool {
        test(self.text) || (!self.display.is_empty() && test(self.display))
    }

    /// The index that its value is, if that is a number or an IPv4 address.
    pub fn as_index(self) -> Option<Vec<u8>> {
        Some(encode(parse_arcs(self.text).ok()?))
    }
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

    #[test]
    fn cells_are_found_in_whatever_order_they_came_and_the_last_of_an_identity_stays() {
        let spec = ColumnSpec::new(Subtree::from_arcs(&[1, 3]).unwrap(), &[], &[1]);
        let (mut column, long) = (Column::default(), "é".repeat(MAX_CELL));
        for (index, text) in [([1, 9], "old"), ([1, 2], &long), ([2, 9], "new")] {
            let reading = Reading { value: Value::String(text), ..Reading::default() };
            column.push(&spec, &[&[0x2b], &index[..]].concat(), &reading);
        }
        let column = column.finish();
        let labels = [9, 2, 1].map(|index| column.get(&[index]).map(Cell::label));
        assert_eq!(labels, [Some("new"), Some(&long[..MAX_CELL]), None]);
    }
}
