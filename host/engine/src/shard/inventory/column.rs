//! One column of an agent's table, as labels and conditions look into it.

use std::borrow::Cow;
use std::cell;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

use trapline_config::ReadRule;
use trapline_model::Value;
use trapline_model::oid::{Subtree, arcs_of, parse_arcs, push_arc};

use crate::shard::values::{Reading, Rules, short_index_key};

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

/// In a key, beside a position among the long indexes.
const LONG: u64 = 1 << 63;

#[derive(Default)]
pub struct Column {
    /// Once it is finished they are in order of their indexes, with the long ones last.
    cells: Vec<Stored>,
    /// The indexes that do not fit a key.
    long: Vec<Box<[u8]>>,
    text: String,
    /// That of the first cell. Where rows are numbered with no gaps, it tells where each cell is.
    first_key: u64,
    /// Where the latest cell was found. Rows are mostly asked for in their order.
    latest: cell::Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stored {
    key: u64,
    /// In `text`: where its value begins, the length of that, and of its display, which follows.
    start: u32,
    lengths: [u16; 2],
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.cells, &self.long, &self.text) == (&other.cells, &other.long, &other.text)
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
        Self { cells: Vec::with_capacity(64), text: String::with_capacity(1024), ..Self::default() }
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
            Value::Integer(number) => text.push_str(itoa::Buffer::new().format(number)),
            Value::String(own) => text.push_str(own),
            value => _ = write!(text, "{value}"),
        }
        text.truncate(text.floor_char_boundary(start + MAX_CELL));
        let middle = text.len();
        text.push_str(&reading.display[..reading.display.floor_char_boundary(MAX_CELL)]);
        let index = without_parts(index, &spec.ignored);
        let key = short_index_key(&index).unwrap_or_else(|| {
            self.long.push(index.into());
            LONG | (self.long.len() as u64 - 1)
        });
        let lengths = [middle - start, text.len() - middle].map(|length| length as u16);
        self.cells.push(Stored { key, start: start as u32, lengths });
    }

    /// Of two cells with one index, the later stays.
    pub fn finish(mut self) -> Self {
        let Self { cells, long, .. } = &mut self;
        let place = |cell: &Stored| match cell.key.checked_sub(LONG) {
            Some(at) => (LONG, Some(&long[at as usize])),
            None => (cell.key, None),
        };
        if !cells.is_sorted_by(|a, b| place(a) < place(b)) {
            cells.reverse();
            cells.sort_by_key(place);
            cells.dedup_by_key(|cell| place(cell));
            let mut old = std::mem::take(long);
            for cell in cells.iter_mut().filter(|cell| cell.key >= LONG) {
                long.push(std::mem::take(&mut old[(cell.key - LONG) as usize]));
                cell.key = LONG | (long.len() as u64 - 1);
            }
        }
        Self { first_key: self.cells.first().map_or(0, |first| first.key), ..self }
    }

    /// For one that is to be kept.
    pub fn compact(self) -> Self {
        Self { cells: self.cells.to_vec(), text: self.text.as_str().into(), ..self }
    }

    #[inline(always)]
    pub fn get(&self, index: &[u8]) -> Option<Cell<'_>> {
        let key = short_index_key(index);
        let in_line = key.and_then(|key| {
            let position = usize::try_from(key.wrapping_sub(self.first_key)).ok()?;
            self.cells.get(position).filter(|cell| cell.key == key)
        });
        let &Stored { start, lengths, .. } = in_line.or_else(|| self.search(index, key))?;
        let [text, display] = lengths.map(usize::from);
        let (text, display) =
            self.text.get(start as usize..)?.get(..text + display)?.split_at_checked(text)?;
        Some(Cell { text, display })
    }

    fn search(&self, index: &[u8], key: Option<u64>) -> Option<&Stored> {
        let Some(key) = key else {
            let at = self.long.binary_search_by(|known| (**known).cmp(index)).ok()?;
            return self.cells.get(self.cells.len() - self.long.len() + at);
        };
        let is_at = |&at: &usize| self.cells.get(at).is_some_and(|cell| cell.key == key);
        let search = || self.cells.binary_search_by_key(&key, |cell| cell.key).ok();
        let position =
            [self.latest.get() + 1, self.latest.get()].into_iter().find(is_at).or_else(search)?;
        self.latest.set(position);
        self.cells.get(position)
    }

    /// Encoded, the shortest and lowest first.
    pub fn indexes(&self) -> impl Iterator<Item = Vec<u8>> {
        self.cells.iter().map(|&Stored { key, .. }| match key.checked_sub(LONG) {
            Some(at) => self.long[at as usize].to_vec(),
            None => key.to_be_bytes()[key.leading_zeros() as usize / 8 + 1..].into(),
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
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn indexes_of_every_length_are_told_apart_in_whatever_order_they_came() {
        let (spec, mut random) = (
            ColumnSpec::new(Subtree::from_arcs(&[1, 3]).unwrap(), &[], &[]),
            fastrand::Rng::with_seed(1),
        );
        for count in 0..200 {
            let mut index = || [vec![0; random.usize(..10)], vec![random.u8(..4)]].concat();
            let (mut column, mut expected) = (Column::default(), BTreeMap::new());
            for number in 0..count % 40 {
                let (index, value) = (index(), Value::Integer(number));
                let reading = Reading { value, display: "word", ..Reading::default() };
                column.push(&spec, &[&[0x2b], &index[..]].concat(), &reading);
                expected.insert(index, number.to_string());
            }
            let column = column.finish();
            assert_eq!(column.indexes().count(), expected.len());
            for index in column.indexes().chain([index(), index()]) {
                let found = column.get(&index).map(|cell| (cell.text, cell.display));
                assert_eq!(found, expected.get(&index).map(|text| (&**text, "word")));
            }
        }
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
