//! Reads the parts of a batch that its spans and ends point to.

use std::ops::Range;

use trapline_model::batch::{Heap, Span};

#[inline]
pub fn text(heap: &Heap, span: Span) -> &[u8] {
    if span == 0 { &[] } else { heap.text(span).unwrap_or_default().as_bytes() }
}

#[inline]
pub fn part(ends: &[u32], position: usize) -> Range<usize> {
    position.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[position] as usize
}
