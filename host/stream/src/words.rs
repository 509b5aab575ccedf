//! Text that repeats, stored once.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, DictionaryArray, Int32Array, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use trapline_model::same_bytes;

/// A dictionary up to this size serves the next batch too, which then need not send it again.
/// A larger one starts anew, since one more entry means sending all of them.
const KEPT_BYTES: usize = 32 << 10;

/// Numbers distinct byte strings. Number 0 is the empty one.
pub struct Table {
    /// Each with its entry's hash, so that growing reads no entry again.
    numbers: HashTable<(u32, u32)>,
    hasher: RandomState,
    bytes: Vec<u8>,
    ends: Vec<u64>,
}

impl Default for Table {
    fn default() -> Self {
        let (numbers, hasher) = Default::default();
        Self { numbers, hasher, bytes: Vec::new(), ends: vec![0] }
    }
}

impl Table {
    #[inline]
    pub fn number(&mut self, entry: &[u8]) -> u32 {
        if entry.is_empty() {
            return 0;
        }
        let Self { numbers, hasher, bytes, ends } = self;
        let hash = hasher.hash_one(entry) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_it = |&(number, known): &(u32, u32)| {
            let bounds = || ends[number as usize - 1] as usize..ends[number as usize] as usize;
            known == hash && same_bytes(&bytes[bounds()], entry)
        };
        let place = numbers.entry(spread(hash), is_it, |&(_, hash)| spread(hash));
        let (number, _) = *place.or_insert((ends.len() as u32, hash)).get();
        if number as usize == ends.len() {
            bytes.extend_from_slice(entry);
            ends.push(bytes.len() as u64);
        }
        number
    }

    /// Keeps its room.
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.bytes.clear();
        self.ends.truncate(1);
    }

    /// All entries, end to end.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where in [`bytes`](Self::bytes) each entry ends.
    pub fn ends(&self) -> &[u64] {
        &self.ends
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.bytes.len() + 32 * self.ends.len()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.bytes[start as usize..end as usize])
    }

    fn to_binary(&self) -> Result<BinaryArray, ArrowError> {
        let offsets = OffsetBuffer::from_lengths(self.entries().map(<[u8]>::len));
        BinaryArray::try_new(offsets, self.bytes.as_slice().into(), None)
    }
}

/// A dictionary column.
#[derive(Default)]
pub struct Words {
    pub table: Table,
    pub keys: Vec<u32>,
}

/// What the empty entry stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Empty {
    Null,
    Itself,
}

impl Words {
    #[inline(always)]
    pub fn push(&mut self, entry: &[u8]) {
        self.keys.push(if entry.is_empty() { 0 } else { self.table.number(entry) });
    }

    pub fn repeat(&mut self, entry: &[u8], count: usize) {
        let key = self.table.number(entry);
        self.keys.resize(self.keys.len() + count, key);
    }

    /// Appends `entries[position]` for each position, and looks each entry up only once.
    pub fn gather<T: AsRef<[u8]>>(
        &mut self,
        count: usize,
        entry: impl Fn(usize) -> T,
        positions: impl Iterator<Item = usize>,
    ) {
        const UNKNOWN: u32 = u32::MAX;
        let mut known = vec![UNKNOWN; count];
        self.keys.extend(positions.map(|position| {
            if known[position] == UNKNOWN {
                known[position] = self.table.number(entry(position).as_ref());
            }
            known[position]
        }));
    }

    pub fn finish_text(&mut self, empty: Empty) -> Result<ArrayRef, ArrowError> {
        let entries = StringArray::try_from_binary(self.table.to_binary()?)?;
        self.finish(Arc::new(entries), empty)
    }

    pub fn finish_bytes(&mut self, empty: Empty) -> Result<ArrayRef, ArrowError> {
        self.finish(Arc::new(self.table.to_binary()?), empty)
    }

    /// `entries` are those of the table, in any form.
    pub fn finish(&mut self, entries: ArrayRef, empty: Empty) -> Result<ArrayRef, ArrowError> {
        if self.table.bytes.len() > KEPT_BYTES {
            self.table.clear();
        }
        let keys: Vec<_> = take(&mut self.keys).into_iter().map(u32::cast_signed).collect();
        let nulls = (empty == Empty::Null)
            .then(|| NullBuffer::new(BooleanBuffer::collect_bool(keys.len(), |at| keys[at] != 0)));
        Ok(Arc::new(DictionaryArray::try_new(Int32Array::try_new(keys.into(), nulls)?, entries)?))
    }
}

/// Leaves room for as much again.
pub fn take<T>(column: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(column, Vec::with_capacity(column.len()))
}
