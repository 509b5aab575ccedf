//! The rows of one series in one window, counted and folded by key.

use std::fmt::{self, Write};
use std::hash::{DefaultHasher, Hasher};

use serde::{Deserialize, Serialize};
use trapline_sdk::{Output, Row, Value};

use crate::held::Held;
use crate::total::Aggregate;

// Past either, whatever its sender sends, further rows of a series share one key.
pub const MAX_KEYS: usize = 4096;
pub const MAX_HELD_BYTES: usize = 8 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Keys {
    /// Sorted by key.
    keys: Vec<(u64, Key)>,
    overflow: Key,
    /// The largest that each key's record has been, since its buffers do not shrink.
    held_bytes: usize,
    held_rows: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Key {
    seen: u32,
    fold: Option<Box<Fold>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Fold {
    held: Held,
    bytes: usize,
    /// The place of its last row among those that the series holds.
    last: u64,
}

/// Takes values as text, so that the ifIndex 3 and the index `3` are one key.
struct TextHasher(DefaultHasher);

impl Write for TextHasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.write(text.as_bytes());
        Ok(())
    }
}

pub fn key_of(row: Row, by: &[String]) -> u64 {
    let mut hasher = TextHasher(DefaultHasher::new());
    for name in by {
        // Some devices leave ifIndex out, but the other varbinds of the table row have its index.
        let index = || row.varbinds().find_map(|one| one.index().filter(|index| *index != "0"));
        let value = row.varbind(name).or_else(|| row.label(name).or_else(index).map(Value::from));
        _ = write!(hasher, "{}\0", value.unwrap_or_default());
    }
    hasher.0.finish()
}

impl Keys {
    fn find(&self, key: u64) -> Result<usize, usize> {
        self.keys.binary_search_by_key(&key, |(known, _)| *known)
    }

    /// Gives how many rows the key has had, with this one.
    pub fn count(&mut self, key: u64) -> u32 {
        let Key { seen, .. } = match self.find(key) {
            Ok(at) => &mut self.keys[at].1,
            Err(_) if self.keys.len() == MAX_KEYS => &mut self.overflow,
            Err(at) => &mut self.keys.insert_mut(at, (key, Key::default())).1,
        };
        *seen = seen.saturating_add(1);
        *seen
    }

    pub fn holds_nothing(&self) -> bool {
        self.held_rows == 0
    }

    pub fn hold(&mut self, key: u64, row: Row, aggregate: Aggregate) {
        let own = match self.find(key) {
            Ok(at) if self.held_bytes < MAX_HELD_BYTES => &mut self.keys[at].1,
            _ => &mut self.overflow,
        };
        let fold = own.fold.get_or_insert_default();
        fold.held.add(row, aggregate);
        let growth = fold.held.size().saturating_sub(fold.bytes);
        (fold.bytes, fold.last) = (fold.bytes + growth, self.held_rows);
        (self.held_bytes, self.held_rows) = (self.held_bytes + growth, self.held_rows + 1);
    }

    /// In the order of their last rows. The counts stay.
    pub fn give(&mut self, aggregate: Aggregate, out: &mut Output) {
        let all = self.keys.iter_mut().map(|(_, key)| key).chain([&mut self.overflow]);
        let mut folds = Vec::from_iter(all.filter_map(|key| key.fold.take()));
        folds.sort_unstable_by_key(|fold| fold.last);
        folds.iter().for_each(|fold| fold.held.give(aggregate, out));
        (self.held_bytes, self.held_rows) = (0, 0);
    }
}
