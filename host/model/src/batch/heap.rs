//! Columns of values, and the heaps that hold their text and bytes.

use crate::{Value, same_bytes};

/// A piece of a heap: its offset in the upper 32 bits, and its length in the lower.
pub type Span = u64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heap {
    pub text: String,
    pub bytes: Vec<u8>,
}

/// The types and contents of values, coded as in `wit/types.wit`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    pub types: Vec<u8>,
    pub bits: Vec<u64>,
}

#[inline]
pub(super) fn span(offset: usize, length: usize) -> Span {
    (offset as u64) << 32 | length as u64
}

#[inline]
fn range(span: Span) -> std::ops::Range<usize> {
    let offset = (span >> 32) as usize;
    offset..offset.saturating_add(span as u32 as usize)
}

impl Heap {
    #[inline(always)]
    pub fn add_text(&mut self, text: &str) -> Span {
        if text.is_empty() {
            return 0;
        }
        self.text.push_str(text);
        span(self.text.len() - text.len(), text.len())
    }

    #[inline]
    pub fn add_bytes(&mut self, bytes: &[u8]) -> Span {
        if bytes.is_empty() {
            return 0;
        }
        self.bytes.extend_from_slice(bytes);
        span(self.bytes.len() - bytes.len(), bytes.len())
    }

    #[inline(always)]
    pub fn text(&self, span: Span) -> Option<&str> {
        self.text.get(range(span))
    }

    #[inline(always)]
    pub(super) fn has_text_at(&self, span: Span, text: &str) -> bool {
        self.text
            .as_bytes()
            .get(range(span))
            .is_some_and(|known| same_bytes(known, text.as_bytes()))
    }

    #[inline]
    pub fn bytes(&self, span: Span) -> Option<&[u8]> {
        self.bytes.get(range(span))
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.text.len() + self.bytes.len()
    }
}

impl Values {
    pub(super) const STRING: u8 = 7;

    /// Whether none of them lies in a heap.
    pub(super) fn are_numbers(&self) -> bool {
        self.types.iter().all(|&code| code < Self::STRING)
    }

    /// The type and the bits.
    #[inline(always)]
    pub(super) fn encode(value: Value<'_>, heap: &mut Heap) -> (u8, u64) {
        match value {
            Value::Null => (0, 0),
            Value::Integer(number) => (1, number as u64),
            Value::Counter32(number) => (2, number),
            Value::Counter64(number) => (3, number),
            Value::Gauge32(number) => (4, number),
            Value::TimeTicks(number) => (5, number),
            Value::Float(number) => (6, number.to_bits()),
            Value::String(text) => (Self::STRING, heap.add_text(text)),
            Value::Bytes(bytes) => (8, heap.add_bytes(bytes)),
            Value::Oid(text) => (9, heap.add_text(text)),
            Value::Ip(text) => (10, heap.add_text(text)),
            Value::Boolean(truth) => (11, truth.into()),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>, heap: &mut Heap) {
        let (code, bits) = Self::encode(value, heap);
        self.types.push(code);
        self.bits.push(bits);
    }

    /// None where the position, the type or the span is not valid.
    #[inline(always)]
    pub fn get<'a>(&self, position: usize, heap: &'a Heap) -> Option<Value<'a>> {
        let bits = *self.bits.get(position)?;
        Some(match self.types.get(position)? {
            0 => Value::Null,
            1 => Value::Integer(bits as i64),
            2 => Value::Counter32(bits),
            3 => Value::Counter64(bits),
            4 => Value::Gauge32(bits),
            5 => Value::TimeTicks(bits),
            6 => Value::Float(f64::from_bits(bits)),
            7 => Value::String(heap.text(bits)?),
            8 => Value::Bytes(heap.bytes(bits)?),
            9 => Value::Oid(heap.text(bits)?),
            10 => Value::Ip(heap.text(bits)?),
            11 => Value::Boolean(bits != 0),
            _ => return None,
        })
    }
}
