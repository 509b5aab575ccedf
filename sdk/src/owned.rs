//! Values that outlive their batch, for a filter's state.

use serde::{Deserialize, Serialize};

use crate::columns::{Heaps, Parts, is_number, text_at, value_at};
use crate::{Record, Value};

/// A [`Value`] that can be kept. It takes 16 bytes in a module, also inside an `Option`, and a
/// number needs no allocation.
///
/// It equals a value of the same type and content. Floats are compared by their bits, so a NaN
/// equals itself.
///
/// ```
/// use trapline_sdk::{OwnedValue, Value};
///
/// let kept = OwnedValue::from(Value::String("up"));
/// assert_eq!(kept, Value::String("up"));
/// assert_eq!(kept.get().as_str(), Some("up"));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnedValue(Kept);

// The names are short because a snapshot repeats them for every series.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Kept {
    #[serde(rename = "n")]
    Bits(u8, u64),
    #[serde(rename = "t")]
    Text(u8, Box<str>),
    #[serde(rename = "b")]
    Bytes(Box<[u8]>),
}

impl OwnedValue {
    /// Borrows the value.
    #[inline]
    pub fn get(&self) -> Value<'_> {
        match &self.0 {
            Kept::Bits(code, bits) => Parts::Bits(*code, *bits),
            Kept::Text(code, text) => Parts::Text(*code, text),
            Kept::Bytes(bytes) => Parts::Bytes(bytes),
        }
        .into()
    }
}

impl Record<'_> {
    /// Keeps the value in `last`, and says whether it is new: the first, or a change. For a number
    /// this takes half the time of comparing and assigning.
    ///
    /// ```
    /// use trapline_sdk::testing::{Input, with_row};
    ///
    /// let (mut last, mut news) = (None, Vec::new());
    /// for value in [7, 7, 8] {
    ///     with_row(Input::value(value), |row, _| news.push(row.remember(&mut last)));
    /// }
    /// assert_eq!(news, [true, false, true]);
    /// ```
    #[inline(always)]
    pub fn remember(self, last: &mut Option<OwnedValue>) -> bool {
        let (code, bits) = (self.batch.values.types[self.row], self.batch.values.bits[self.row]);
        match last {
            // Straight from the columns: through `Value` it would take three jump tables.
            Some(OwnedValue(Kept::Bits(kept_code, kept)))
                if *kept_code == code && is_number(code) =>
            {
                std::mem::replace(kept, bits) != bits
            }
            _ => self.remember_any_type(last),
        }
    }

    #[inline(never)]
    fn remember_any_type(self, last: &mut Option<OwnedValue>) -> bool {
        let value = self.value();
        let is_new = last.as_ref().is_none_or(|last| *last != value);
        if is_new {
            *last = Some(value.into());
        }
        is_new
    }
}

impl Default for OwnedValue {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl std::fmt::Debug for OwnedValue {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.get().fmt(f)
    }
}

impl From<Value<'_>> for OwnedValue {
    #[inline(always)]
    fn from(value: Value) -> Self {
        Self(match value.into() {
            Parts::Bits(code, bits) => Kept::Bits(code, bits),
            Parts::Text(code, text) => Kept::Text(code, text.into()),
            Parts::Bytes(bytes) => Kept::Bytes(bytes.into()),
        })
    }
}

impl<'a> From<&'a OwnedValue> for Value<'a> {
    fn from(kept: &'a OwnedValue) -> Self {
        kept.get()
    }
}

impl PartialEq<Value<'_>> for OwnedValue {
    #[inline(always)]
    fn eq(&self, value: &Value) -> bool {
        match (&self.0, Parts::from(*value)) {
            (Kept::Bits(a, kept), Parts::Bits(b, bits)) => *a == b && *kept == bits,
            (Kept::Text(a, kept), Parts::Text(b, text)) => *a == b && **kept == *text,
            (Kept::Bytes(kept), Parts::Bytes(bytes)) => **kept == *bytes,
            _ => false,
        }
    }
}

/// A list of names and values that can be kept, such as a row's fields.
/// Filling it again after [`clear`](Self::clear) reuses its memory.
///
/// ```
/// use trapline_sdk::{NamedValues, Value};
///
/// let mut kept = NamedValues::default();
/// kept.push("source", Value::String("192.0.2.1:40001"));
/// assert_eq!(kept.get("source"), Some(Value::String("192.0.2.1:40001")));
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NamedValues {
    /// The span of the name, and the code and bits of the value.
    items: Vec<(u64, u8, u64)>,
    heaps: Heaps,
}

impl NamedValues {
    /// Adds to the end of the list.
    #[inline]
    pub fn push(&mut self, name: &str, value: Value) {
        let name = self.heaps.add_text(name);
        let (code, bits) = self.heaps.add_value(value);
        self.items.push((name, code, bits));
    }

    /// Empties the list.
    #[inline]
    pub fn clear(&mut self) {
        self.items.clear();
        self.heaps.clear();
    }

    /// The names and values, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Value<'_>)> {
        let Heaps { text, bytes } = &self.heaps;
        let items = self.items.iter();
        items.map(|&(name, code, bits)| (text_at(text, name), value_at(text, bytes, code, bits)))
    }

    /// The first value of this name.
    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        self.iter().find(|item| item.0 == name).map(|item| item.1)
    }
}

impl std::fmt::Debug for NamedValues {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
