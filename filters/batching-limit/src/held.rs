//! The rows of one series that came past the limit, folded into one record.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Kind, NamedValues, NewVarbind, Output, OwnedVarbinds, Row, Value};

use crate::total::{Aggregate, Total};

// What a series may hold, whatever its sender sends.
pub const MAX_VARBINDS: usize = 128;
pub const MAX_BYTES: usize = 16 * 1024;

/// Each row overwrites the one before it, in the same buffers.
#[derive(Default, Serialize, Deserialize)]
pub struct Held {
    count: u64,
    is_trap: bool,
    /// The last row's varbinds or, under an empty OID, its value.
    values: OwnedVarbinds,
    fields: NamedValues,
    /// Whether `values` is short of some varbinds.
    truncated: bool,
    /// Sorted by OID. Empty when the aggregate is `last`.
    totals: Vec<(Box<str>, Total)>,
    /// The length of the OIDs in `totals`.
    total_bytes: usize,
}

impl Held {
    pub fn add(&mut self, row: Row, aggregate: Aggregate) {
        self.count += 1;
        self.is_trap = row.kind() == Kind::Trap;
        self.truncated = false;
        self.fields.clear();
        row.fields().for_each(|(name, value)| self.fields.push(name, value));

        self.values.clear();
        let (mut slots, mut room) = (MAX_VARBINDS, MAX_BYTES);
        let mut keep = |varbind: NewVarbind, display: Option<&str>| {
            let (NewVarbind { oid, value, .. }, size) = (varbind, varbind_size(varbind));
            if slots == 0 || size > room {
                self.truncated = true;
                return;
            }
            (slots, room) = (slots - 1, room - size);
            self.values.push(varbind);
            if aggregate != Aggregate::Last {
                self.add_to_total(oid, value, display, aggregate);
            }
        };
        if row.kind() == Kind::Trap {
            row.varbinds().for_each(|varbind| keep(varbind.into(), varbind.display()));
        } else {
            keep(("", row.value()).into(), row.display());
        }
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        const ITEM: usize = 64;
        let values = self.values.iter().map(|one| ITEM + varbind_size(one));
        let fields = self.fields.iter().map(|(_, value)| ITEM + heap_size(value));
        size_of::<Self>()
            + values.chain(fields).sum::<usize>()
            + self.totals.len() * ITEM
            + self.total_bytes
    }

    fn find_total(&self, oid: &str) -> Result<usize, usize> {
        self.totals.binary_search_by(|(known, _)| (**known).cmp(oid))
    }

    fn add_to_total(
        &mut self,
        oid: &str,
        value: Value,
        display: Option<&str>,
        aggregate: Aggregate,
    ) {
        let Some(number) = value.number() else { return };
        // A display hint, as for tenths of a degree, gives digits. An enumeration gives a word.
        let is_named = display.is_some_and(|text| text.contains(char::is_alphabetic));
        match self.find_total(oid) {
            Ok(at) => self.totals[at].1.add(value, number, is_named, aggregate),
            Err(_) if self.totals.len() == MAX_VARBINDS => {}
            Err(_) if self.total_bytes + oid.len() > MAX_BYTES => {}
            Err(at) => {
                self.total_bytes += oid.len();
                self.totals.insert(at, (oid.into(), Total::new(value, number, is_named)));
            }
        }
    }

    pub fn give(&self, aggregate: Aggregate, out: &mut Output) {
        let mut truncated = self.truncated;
        let mut values = self.values.iter().map(|mut varbind| {
            let is_number = varbind.value.number().is_some();
            // That the last row has no reading does not undo those before it.
            if aggregate != Aggregate::Last && (is_number || varbind.value == Value::Null) {
                match self.find_total(varbind.oid) {
                    Ok(at) => varbind.value = self.totals[at].1.result(aggregate),
                    Err(_) => truncated |= is_number,
                }
            }
            varbind
        });

        let mut record = out.add();
        if self.is_trap {
            record.varbinds(values);
        } else if let Some(only) = values.next() {
            record.value(only.value);
        }
        for (name, value) in self.fields.iter() {
            record.field(name, value);
        }
        record.field("count", self.count.cast_signed());
        if truncated {
            record.field("truncated", true);
        }
    }
}

fn varbind_size(NewVarbind { oid, value, raw, .. }: NewVarbind) -> usize {
    oid.len() + heap_size(value) + raw.map_or(0, <[u8]>::len)
}

fn heap_size(value: Value) -> usize {
    match value {
        Value::Bytes(bytes) => bytes.len(),
        _ => value.as_str().map_or(0, str::len),
    }
}
