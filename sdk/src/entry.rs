//! One entry of a verdict, and what a filter may change in it.

use crate::bindings::filtering::{NewFields, NewVarbinds};
use crate::bindings::types::Values;
use crate::columns::{Heaps, STRING, text_at};
use crate::{NewVarbind, Value};

/// The `entry-flags` of a verdict.
pub(crate) mod flag {
    pub const HAS_PREVIOUS_FLAG: u16 = 1;
    pub const HAD_PREVIOUS: u16 = 2;
    pub const EVENT: u16 = 4;
    pub const NO_RECORD: u16 = 8;
    pub const NEW_RECORD: u16 = 16;
    pub const NEW_VALUE: u16 = 32;
    pub const NEW_VARBINDS: u16 = 64;
    pub const NAMED: u16 = 128;
}

/// The columns of a verdict that only some entries have a part in.
pub(crate) struct Amendments {
    pub values: Values,
    pub fields: NewFields,
    pub varbinds: NewVarbinds,
    pub heaps: Heaps,
    /// The spans of the latest name and unit, which the next entry is likely to have too.
    latest: [u64; 2],
}

impl Amendments {
    pub fn new() -> Self {
        let (entries, oids, raws) = Default::default();
        Self {
            values: Values::new(),
            fields: NewFields { entries: Vec::new(), names: Vec::new(), values: Values::new() },
            varbinds: NewVarbinds { entries, oids, values: Values::new(), raws },
            heaps: Heaps::default(),
            latest: [0; 2],
        }
    }
}

/// A record on its way out, from [`Output::pass`](crate::Output::pass) or
/// [`Output::add`](crate::Output::add). Each method amends it, and of two calls the later stands.
///
/// ```
/// use trapline_sdk::Value;
/// use trapline_sdk::testing::{Input, with_row};
///
/// let outcomes = with_row(Input::value(125), |_, out| {
///     out.pass().quietly().had_previous(true).value(12.5).field("unit", "percent");
/// });
/// assert_eq!((outcomes[0].event, outcomes[0].had_previous), (false, Some(true)));
/// assert_eq!(outcomes[0].value, Value::Float(12.5));
/// assert_eq!(outcomes[0].fields.get("unit"), Some(Value::String("percent")));
/// ```
pub struct Entry<'a> {
    pub(crate) at: u32,
    /// Where its part of `values` begins: its value, and then its name and unit.
    pub(crate) first_value: usize,
    pub(crate) flags: &'a mut u16,
    pub(crate) amendments: &'a mut Amendments,
}

impl Entry<'_> {
    #[inline(always)]
    fn set(&mut self, flag: u16, on: bool) -> &mut Self {
        *self.flags = *self.flags & !flag | if on { flag } else { 0 };
        self
    }

    /// Does not raise the event.
    #[inline(always)]
    pub fn quietly(&mut self) -> &mut Self {
        self.event(false)
    }

    /// Says whether to raise the event.
    #[inline(always)]
    pub fn event(&mut self, raise: bool) -> &mut Self {
        self.set(flag::EVENT, raise)
    }

    /// Gives the record `had_previous`.
    #[inline(always)]
    pub fn had_previous(&mut self, had: bool) -> &mut Self {
        self.set(flag::HAS_PREVIOUS_FLAG, true).set(flag::HAD_PREVIOUS, had)
    }

    /// Replaces the value, and drops the `display` that told of the old one. A boolean becomes the
    /// integer 0 or 1. A trap has no value, and ignores this.
    pub fn value<'v>(&mut self, value: impl Into<Value<'v>>) -> &mut Self {
        let Amendments { values, heaps, .. } = &mut *self.amendments;
        let (at, (code, bits)) = (self.first_value, heaps.add_value(without_boolean(value.into())));
        if *self.flags & flag::NEW_VALUE == 0 {
            values.insert(at, code, bits);
        } else {
            (values.types[at], values.bits[at]) = (code, bits);
        }
        self.set(flag::NEW_VALUE, true)
    }

    /// Names what was given to [`value`](Self::value), with 1 to 128 ASCII letters, digits and `_-.:`.
    /// [`Poll`](crate::Poll) has an example.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.describe_value(0, name)
    }

    /// Gives the unit of what was given to [`value`](Self::value), in UCUM, such as `By/s` or `%`.
    /// It has up to 32 printable ASCII characters.
    pub fn unit(&mut self, unit: &str) -> &mut Self {
        self.describe_value(1, unit)
    }

    fn describe_value(&mut self, which: usize, text: &str) -> &mut Self {
        let Amendments { values, heaps, latest, .. } = &mut *self.amendments;
        let at = self.first_value + usize::from(*self.flags & flag::NEW_VALUE != 0);
        if *self.flags & flag::NAMED == 0 {
            values.insert(at, STRING, 0);
            values.insert(at + 1, STRING, 0);
        }
        if text_at(&heaps.text, latest[which]) != text {
            latest[which] = heaps.add_text(text);
        }
        values.bits[at + which] = latest[which];
        self.set(flag::NAMED, true)
    }

    /// Replaces all varbinds of a trap. The host names them. A boolean becomes the integer 0 or 1.
    ///
    /// ```
    /// use trapline_sdk::testing::{Input, with_row};
    ///
    /// let trap = Input::trap("1.3.6.1.4.1.9").varbind("1.3.1", 3).varbind("1.3.2", "chatter");
    /// let outcomes = with_row(trap, |row, out| {
    ///     out.pass().varbinds(row.varbinds().filter(|varbind| varbind.oid() != "1.3.2"));
    ///     out.add().varbinds([("1.3.9", "made up")]);
    /// });
    /// assert_eq!(outcomes[0].varbinds.iter().len(), 1);
    /// assert_eq!(outcomes[1].varbinds.get("1.3.9"), Some("made up".into()));
    /// ```
    pub fn varbinds<'v>(
        &mut self,
        list: impl IntoIterator<Item = impl Into<NewVarbind<'v>>>,
    ) -> &mut Self {
        let Amendments { varbinds, heaps, .. } = &mut *self.amendments;
        while varbinds.entries.pop_if(|entry| *entry == self.at).is_some() {
            varbinds.oids.pop();
            varbinds.values.pop();
            varbinds.raws.pop();
        }
        for NewVarbind { oid, value, raw } in list.into_iter().map(Into::into) {
            varbinds.entries.push(self.at);
            varbinds.oids.push(heaps.add_text(oid));
            varbinds.values.push(heaps, without_boolean(value));
            varbinds.raws.push(raw.map_or(0, |raw| heaps.add_bytes(raw)));
        }
        self.set(flag::NEW_VARBINDS, true)
    }

    /// Sets one of at most 64 fields. Its name is 1 to 64 of `a-z`, `0-9` and `_`, and not one that
    /// records have already: `id`, `time`, `kind`, `monitor`, `agent`, `oid`, `name`, `index`,
    /// `type`, `value`, `display`, `filter`, `had_previous`, `labels` or `varbinds`.
    pub fn field<'v>(&mut self, name: &str, value: impl Into<Value<'v>>) -> &mut Self {
        let Amendments { fields, heaps, .. } = &mut *self.amendments;
        let own = (0..fields.entries.len()).rev().take_while(|&at| fields.entries[at] == self.at);
        // The host refuses a name that comes twice.
        if let Some(at) = { own }.find(|&at| text_at(&heaps.text, fields.names[at]) == name) {
            (fields.values.types[at], fields.values.bits[at]) = heaps.add_value(value.into());
        } else {
            fields.entries.push(self.at);
            fields.names.push(heaps.add_text(name));
            fields.values.push(heaps, value.into());
        }
        self
    }
}

fn without_boolean(value: Value) -> Value {
    match value {
        Value::Boolean(flag) => Value::Integer(flag.into()),
        other => other,
    }
}
