//! How values and lists are laid out in columns and heaps; see `wit/types.wit`.

use std::ops::Range;

use crate::Value;
use crate::bindings::types::Values;

pub const HAS_PREVIOUS_FLAG: u8 = 1;
pub const HAD_PREVIOUS: u8 = 2;
pub const RESTARTED: u8 = 4;
pub const ENDED: u8 = 8;
pub const COUNTER: u8 = 16;
pub const SAMPLE: u8 = 32;

/// A value as its type code and what that type holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts<'a> {
    Bits(u8, u64),
    Text(u8, &'a str),
    Bytes(&'a [u8]),
}

pub const STRING: u8 = 7;
const BYTES: u8 = 8;

/// Whether the code is that of a number, which is all in its bits.
#[inline(always)]
pub fn is_number(code: u8) -> bool {
    (1..=6).contains(&code)
}

impl<'a> From<Value<'a>> for Parts<'a> {
    #[inline(always)]
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Null => Self::Bits(0, 0),
            Value::Integer(n) => Self::Bits(1, n.cast_unsigned()),
            Value::Counter32(n) => Self::Bits(2, n),
            Value::Counter64(n) => Self::Bits(3, n),
            Value::Gauge32(n) => Self::Bits(4, n),
            Value::Timeticks(n) => Self::Bits(5, n),
            Value::Float(n) => Self::Bits(6, n.to_bits()),
            Value::String(text) => Self::Text(7, text),
            Value::Bytes(bytes) => Self::Bytes(bytes),
            Value::Oid(text) => Self::Text(9, text),
            Value::Ip(text) => Self::Text(10, text),
            Value::Boolean(flag) => Self::Bits(11, flag.into()),
        }
    }
}

impl<'a> From<Parts<'a>> for Value<'a> {
    #[inline(always)]
    fn from(parts: Parts<'a>) -> Self {
        match parts {
            Parts::Bits(1, bits) => Self::Integer(bits.cast_signed()),
            Parts::Bits(2, bits) => Self::Counter32(bits),
            Parts::Bits(3, bits) => Self::Counter64(bits),
            Parts::Bits(4, bits) => Self::Gauge32(bits),
            Parts::Bits(5, bits) => Self::Timeticks(bits),
            Parts::Bits(6, bits) => Self::Float(f64::from_bits(bits)),
            Parts::Text(7, text) => Self::String(text),
            Parts::Bytes(bytes) => Self::Bytes(bytes),
            Parts::Text(9, text) => Self::Oid(text),
            Parts::Text(10, text) => Self::Ip(text),
            Parts::Bits(11, bits) => Self::Boolean(bits != 0),
            _ => Self::Null,
        }
    }
}

#[inline(always)]
fn range(span: u64) -> Range<usize> {
    let start = (span >> 32) as usize;
    start..start.wrapping_add(span as u32 as usize)
}

#[inline(always)]
pub fn text_at(heap: &str, span: u64) -> &str {
    heap.get(range(span)).unwrap_or_default()
}

#[inline(always)]
pub fn bytes_at(heap: &[u8], span: u64) -> &[u8] {
    heap.get(range(span)).unwrap_or_default()
}

#[inline(always)]
pub fn value_at<'a>(text: &'a str, bytes: &'a [u8], code: u8, bits: u64) -> Value<'a> {
    match code {
        7 | 9 | 10 => Parts::Text(code, text_at(text, bits)).into(),
        BYTES => Value::Bytes(bytes_at(bytes, bits)),
        _ => Parts::Bits(code, bits).into(),
    }
}

/// The positions that item `index` has in the lists that `ends` divides.
#[inline(always)]
pub fn items(ends: &[u32], index: usize) -> Range<usize> {
    let start = index.checked_sub(1).map_or(0, |before| ends[before]);
    start as usize..ends[index] as usize
}

/// The two heaps, being written.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Heaps {
    pub text: String,
    pub bytes: Vec<u8>,
}

impl Heaps {
    #[inline]
    pub fn add_text(&mut self, text: &str) -> u64 {
        let span = (self.text.len() as u64) << 32 | text.len() as u64;
        self.text.push_str(text);
        span
    }

    #[inline]
    pub fn add_bytes(&mut self, bytes: &[u8]) -> u64 {
        let span = (self.bytes.len() as u64) << 32 | bytes.len() as u64;
        self.bytes.extend_from_slice(bytes);
        span
    }

    /// Gives the value's type code and bits.
    #[inline]
    pub fn add_value(&mut self, value: Value) -> (u8, u64) {
        match value.into() {
            Parts::Bits(code, bits) => (code, bits),
            Parts::Text(code, text) => (code, self.add_text(text)),
            Parts::Bytes(bytes) => (BYTES, self.add_bytes(bytes)),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.bytes.clear();
    }

    pub fn len(&self) -> usize {
        self.text.len() + self.bytes.len()
    }
}

impl Values {
    pub(crate) fn new() -> Self {
        Self { types: Vec::new(), bits: Vec::new() }
    }

    pub(crate) fn push(&mut self, heaps: &mut Heaps, value: Value) {
        let (code, bits) = heaps.add_value(value);
        self.types.push(code);
        self.bits.push(bits);
    }

    #[inline]
    pub(crate) fn insert(&mut self, at: usize, code: u8, bits: u64) {
        self.types.insert(at, code);
        self.bits.insert(at, bits);
    }

    pub(crate) fn pop(&mut self) {
        self.types.pop();
        self.bits.pop();
    }

    #[inline(always)]
    pub(crate) fn get<'a>(&self, index: usize, text: &'a str, bytes: &'a [u8]) -> Value<'a> {
        value_at(text, bytes, self.types[index], self.bits[index])
    }
}
