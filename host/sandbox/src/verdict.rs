//! A filter's answer, checked so that reading it cannot fail.

use std::ops::Range;

use trapline_model::batch::{Heap, Values};
use trapline_model::time::Micros;
use trapline_model::{Oid, Value};

use crate::bindings::{filtering, types};
use crate::error::Fault;

/// The bits of an entry's flags that are also a row's.
const ROW_FLAGS: u16 = 3;
const RAISES: u16 = 4;
const NO_RECORD: u16 = 8;
const ADDED: u16 = 16;
const OWN_VALUE: u16 = 32;
const OWN_VARBINDS: u16 = 64;
const NAMED: u16 = 128;

/// An entry costs a module six bytes and the host a copy of the row, so their number is limited.
const MAX_ENTRIES_PER_ROW: usize = 16;
const MAX_FIELDS_PER_ENTRY: usize = 64;
const MAX_NAME_BYTES: usize = 128;
const MAX_UNIT_BYTES: usize = 32;
/// What an entry, a field or a varbind counts for against the output limit, beside its text.
const ITEM_BYTES: u64 = 48;

const RESERVED_FIELDS: [&str; 15] = [
    "id",
    "time",
    "kind",
    "monitor",
    "agent",
    "oid",
    "name",
    "index",
    "type",
    "value",
    "display",
    "filter",
    "had_previous",
    "labels",
    "varbinds",
];

/// Named values that belong to entries: fields, or varbinds.
struct Extras {
    entries: Vec<u32>,
    names: Vec<u64>,
    values: Values,
}

pub struct Verdict {
    origins: Vec<u32>,
    flags: Vec<u16>,
    values: Values,
    fields: Extras,
    varbinds: Extras,
    /// One for each varbind.
    raws: Vec<u64>,
    heap: Heap,
    /// Steady time.
    pub wake_at: Option<Micros>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A row of the input.
    Row(u32),
    /// Whether the series exists is for the caller to check.
    Series(u32),
}

pub struct Entry<'a> {
    pub origin: Origin,
    pub value: Option<Value<'a>>,
    /// What the filter calls its own value.
    pub name: Option<&'a str>,
    /// That of its own value.
    pub unit: Option<&'a str>,
    flags: u16,
    verdict: &'a Verdict,
    fields: Range<usize>,
    varbinds: Range<usize>,
}

impl Verdict {
    pub(crate) fn check(
        answer: filtering::Verdict,
        rows: usize,
        max_bytes: u64,
    ) -> Result<Self, Fault> {
        let values =
            |column: types::ValuesResult| Values { types: column.types, bits: column.bits };
        let filtering::Verdict { fields, varbinds, .. } = answer;
        let verdict = Self {
            origins: answer.origins,
            flags: answer.entry_flags,
            values: values(answer.values),
            fields: Extras {
                entries: fields.entries,
                names: fields.names,
                values: values(fields.values),
            },
            varbinds: Extras {
                entries: varbinds.entries,
                names: varbinds.oids,
                values: values(varbinds.values),
            },
            raws: varbinds.raws,
            heap: Heap { text: answer.text, bytes: answer.bytes },
            wake_at: answer.wake_at,
        };
        verdict
            .check_size(max_bytes)
            .and_then(|()| verdict.check_entries(rows))
            .map_err(Fault::Invalid)?;
        Ok(verdict)
    }

    /// Spans may overlap, so what counts is the size of the records, not of the heaps.
    fn check_size(&self, max_bytes: u64) -> Result<(), String> {
        let item = |span: u64| ITEM_BYTES + u64::from(span as u32);
        let mut size = self.origins.len() as u64 * ITEM_BYTES;
        for column in [&self.values, &self.fields.values, &self.varbinds.values] {
            let spans =
                column.types.iter().zip(&column.bits).filter(|(code, _)| (7..=10).contains(*code));
            size += spans.map(|(_, &span)| item(span)).sum::<u64>();
        }
        size += self
            .fields
            .names
            .iter()
            .chain(&self.varbinds.names)
            .chain(&self.raws)
            .map(|&span| item(span))
            .sum::<u64>();
        if size > max_bytes {
            Err(format!("more than its limit of {max_bytes} bytes"))
        } else {
            Ok(())
        }
    }

    fn check_entries(&self, rows: usize) -> Result<(), String> {
        let ensure = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
        ensure(self.origins.len() == self.flags.len(), "lists of different lengths")?;
        let (mut of_rows, mut own_values) = (0, 0);
        for (&origin, &flags) in self.origins.iter().zip(&self.flags) {
            if flags & ADDED == 0 && origin as usize >= rows {
                return Err(format!("row number {origin}, of a batch of {rows} rows"));
            }
            of_rows += usize::from(flags & ADDED == 0);
            own_values += usize::from(flags & OWN_VALUE != 0);
            if flags & NAMED != 0 {
                ensure(flags & OWN_VALUE != 0, "a name or a unit with no value")?;
                self.check_naming(own_values)?;
                own_values += 2;
            }
        }
        ensure(of_rows <= rows * MAX_ENTRIES_PER_ROW, "more than 16 records for each row")?;
        ensure(
            self.valid_values(&self.values, own_values, false),
            "a value that is missing or not valid",
        )?;

        ensure(self.valid_extras(&self.fields, true), "fields that are not valid")?;
        let mut fields = &self.fields.names[..];
        for of_entry in self.fields.entries.chunk_by(|a, b| a == b) {
            let names;
            (names, fields) = fields.split_at(of_entry.len());
            ensure(names.len() <= MAX_FIELDS_PER_ENTRY, "more than 64 fields for one record")?;
            for (position, &span) in names.iter().enumerate() {
                let name = self.heap.text(span).unwrap_or_default();
                if !is_field_name(name)
                    || names[..position].iter().any(|&other| self.heap.text(other) == Some(name))
                {
                    let shown = &name[..name.floor_char_boundary(70)];
                    return Err(format!(
                        "the field name {shown:?}, which is reserved, repeated or not like `my_field`"
                    ));
                }
            }
        }
        let is_oid =
            |&span: &u64| self.heap.text(span).is_some_and(|text| text.parse::<Oid>().is_ok());
        ensure(
            self.valid_extras(&self.varbinds, false)
                && self.varbinds.names.iter().all(is_oid)
                && self.raws.len() == self.varbinds.names.len()
                && self.raws.iter().all(|&span| self.heap.bytes(span).is_some()),
            "varbinds that are not valid",
        )
    }

    fn string_at(&self, position: usize) -> Option<&str> {
        match self.values.get(position, &self.heap)? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    fn check_naming(&self, position: usize) -> Result<(), String> {
        let (Some(name), Some(unit)) = (self.string_at(position), self.string_at(position + 1))
        else {
            return Err("a name or a unit that is missing".into());
        };
        let shown = |text: &str| format!("{:?}", &text[..text.floor_char_boundary(70)]);
        if name.len() > MAX_NAME_BYTES
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte))
        {
            return Err(format!(
                "the name {}, which is too long or not like `my_name`",
                shown(name)
            ));
        }
        if unit.len() > MAX_UNIT_BYTES || !unit.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return Err(format!("the unit {}, which is not short, plain text", shown(unit)));
        }
        Ok(())
    }

    fn valid_extras(&self, extras: &Extras, booleans: bool) -> bool {
        extras.entries.is_sorted()
            && extras.entries.last().is_none_or(|&last| (last as usize) < self.origins.len())
            && extras.names.len() == extras.entries.len()
            && self.valid_values(&extras.values, extras.entries.len(), booleans)
    }

    fn valid_values(&self, column: &Values, count: usize, booleans: bool) -> bool {
        column.types.len() == count
            && (0..count).all(|position| match column.get(position, &self.heap) {
                Some(Value::Boolean(_)) => booleans,
                Some(Value::Oid(text)) => text.parse::<Oid>().is_ok(),
                Some(Value::Ip(text)) => text.parse::<std::net::IpAddr>().is_ok(),
                other => other.is_some(),
            })
    }

    /// `exists` says whether a series is in use.
    pub fn check_series(&self, exists: impl Fn(u32) -> bool) -> Result<(), Fault> {
        let added = self.origins.iter().zip(&self.flags).filter(|&(_, flags)| flags & ADDED != 0);
        match added.map(|(&series, _)| series).find(|&series| !exists(series)) {
            Some(series) => {
                Err(Fault::Invalid(format!("series number {series}, which is not in use")))
            }
            None => Ok(()),
        }
    }

    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn record_count(&self) -> usize {
        self.flags.iter().filter(|&flags| flags & NO_RECORD == 0).count()
    }

    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// Whether each of `rows` rows gives one record, in order, changed in nothing but its flags.
    pub fn passes_all(&self, rows: usize) -> bool {
        self.fields.entries.is_empty()
            && self.origins.iter().copied().eq(0..rows as u32)
            && self
                .flags
                .iter()
                .all(|flags| flags & (NO_RECORD | ADDED | OWN_VALUE | OWN_VARBINDS) == 0)
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let (mut next_value, mut next_field, mut next_varbind) = (0, 0, 0);
        self.origins.iter().zip(&self.flags).zip(0..).map(move |((&origin, &flags), position)| {
            let advance = |next: &mut usize, extras: &Extras| {
                let start = *next;
                *next +=
                    extras.entries[start..].iter().take_while(|&&entry| entry == position).count();
                start..*next
            };
            let (mut value, mut name, mut unit) = (None, None, None);
            if flags & OWN_VALUE != 0 {
                value = Some(self.values.get(next_value, &self.heap).unwrap_or_default());
                next_value += 1;
            }
            if flags & NAMED != 0 {
                let text = |at| self.string_at(at).filter(|text| !text.is_empty());
                (name, unit) = (text(next_value), text(next_value + 1));
                next_value += 2;
            }
            Entry {
                origin: if flags & ADDED == 0 {
                    Origin::Row(origin)
                } else {
                    Origin::Series(origin)
                },
                value,
                name,
                unit,
                flags,
                verdict: self,
                fields: advance(&mut next_field, &self.fields),
                varbinds: advance(&mut next_varbind, &self.varbinds),
            }
        })
    }

    #[inline]
    fn extras<'a>(
        &'a self,
        extras: &'a Extras,
        range: Range<usize>,
    ) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        range.map(|at| {
            (
                self.heap.text(extras.names[at]).unwrap_or_default(),
                extras.values.get(at, &self.heap).unwrap_or_default(),
            )
        })
    }
}

fn is_field_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED_FIELDS.contains(&name)
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn raises_event(&self) -> bool {
        self.flags & RAISES != 0
    }

    #[inline]
    pub fn gives_record(&self) -> bool {
        self.flags & NO_RECORD == 0
    }

    #[inline]
    pub fn row_flags(&self) -> u8 {
        (self.flags & ROW_FLAGS) as u8
    }

    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.verdict.extras(&self.verdict.fields, self.fields.clone())
    }

    /// The dotted OIDs, values and raw bytes that replace the row's varbinds, if any do.
    #[inline]
    pub fn varbinds(
        &self,
    ) -> Option<impl Iterator<Item = (&'a str, Value<'a>, &'a [u8])> + use<'a>> {
        let Verdict { varbinds, raws, heap, .. } = self.verdict;
        let raws =
            raws[self.varbinds.clone()].iter().map(|&span| heap.bytes(span).unwrap_or_default());
        let all = self
            .verdict
            .extras(varbinds, self.varbinds.clone())
            .zip(raws)
            .map(|((oid, value), raw)| (oid, value, raw));
        (self.flags & OWN_VARBINDS != 0).then_some(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Passes row 1 with the value "up" and the field `note`.
    fn answer() -> filtering::Verdict {
        let text_value = || types::ValuesResult { types: vec![7], bits: vec![2] };
        let no_values = types::ValuesResult { types: vec![], bits: vec![] };
        filtering::Verdict {
            origins: vec![1],
            entry_flags: vec![OWN_VALUE | RAISES],
            values: text_value(),
            fields: filtering::NewFields {
                entries: vec![0],
                names: vec![2 << 32 | 4],
                values: text_value(),
            },
            varbinds: filtering::NewVarbinds {
                entries: vec![],
                oids: vec![],
                values: no_values,
                raws: vec![],
            },
            text: "upnotetimeé".into(),
            bytes: vec![],
            wake_at: None,
        }
    }

    #[test]
    fn a_sound_verdict_reads_back() {
        let verdict = Verdict::check(answer(), 2, 1000).unwrap();
        let entry = verdict.entries().next().unwrap();
        assert_eq!(
            (entry.origin, entry.value, entry.raises_event()),
            (Origin::Row(1), Some(Value::String("up")), true)
        );
        assert_eq!(entry.fields().collect::<Vec<_>>(), [("note", Value::String("up"))]);
    }

    #[test]
    fn each_kind_of_nonsense_is_refused() {
        type Damage = fn(&mut filtering::Verdict);
        let damages: [(Damage, &str); 9] = [
            (|v| v.origins[0] = 2, "row number 2"),
            (|v| v.entry_flags.clear(), "different lengths"),
            (|v| v.values.bits.clear(), "a value"),
            (|v| v.values.bits[0] = 10 << 32 | 1, "a value"),
            (|v| v.values.types[0] = 9, "a value"),
            (|v| v.values.bits[0] = 5000, "limit"),
            (|v| v.fields.entries[0] = 1, "fields"),
            (|v| v.fields.names[0] = 6 << 32 | 4, "reserved"),
            (|v| v.varbinds.entries.push(0), "varbinds"),
        ];
        for (damage, expected) in damages {
            let mut answer = answer();
            damage(&mut answer);
            let fault = Verdict::check(answer, 2, 1000).err().unwrap().to_string();
            assert!(fault.contains(expected), "{fault}");
        }
    }

    /// With the name "note" and the unit "up".
    fn named() -> filtering::Verdict {
        let (up, note) = (2, 2 << 32 | 4);
        filtering::Verdict {
            entry_flags: vec![OWN_VALUE | NAMED],
            values: types::ValuesResult { types: vec![7, 7, 7], bits: vec![up, note, up] },
            ..answer()
        }
    }

    #[test]
    fn names_and_units_are_read_and_checked() {
        let verdict = Verdict::check(named(), 2, 1000).unwrap();
        let entry = verdict.entries().next().unwrap();
        assert_eq!((entry.name, entry.unit), (Some("note"), Some("up")));

        type Damage = fn(&mut filtering::Verdict);
        let damages: [(Damage, &str); 5] = [
            (|v| v.entry_flags[0] &= !OWN_VALUE, "with no value"),
            (|v| v.values.bits[1] = 10 << 32 | 2, "the name \"é\""),
            (|v| v.values.bits[2] = 10 << 32 | 2, "the unit \"é\""),
            (|v| v.values.types[2] = 1, "is missing"),
            (|v| v.values.bits.truncate(2), "is missing"),
        ];
        for (damage, expected) in damages {
            let mut answer = named();
            damage(&mut answer);
            let fault = Verdict::check(answer, 2, 1000).err().unwrap().to_string();
            assert!(fault.contains(expected), "{fault}");
        }
    }
}
