//! Short copies. In the sandbox, one of fixed length is a few instructions, but any other is a call
//! to the host. So these copy more than they need, and take the rest back.

use std::ops::Range;

/// The longest copy of fixed length that needs no call.
pub const SLACK: usize = 128;

/// Appends the first `length` bytes of `page`. That is quickest if it has `N`, and no more are wanted.
#[inline(always)]
pub fn start_of<const N: usize>(page: &[u8], length: usize, out: &mut Vec<u8>) {
    match page.first_chunk::<N>() {
        Some(chunk) if length <= N => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&page[..length]),
    }
}

/// Appends a part of `out` to itself.
#[inline(always)]
pub(crate) fn within(part: Range<usize>, out: &mut Vec<u8>) {
    // Even a copy of nothing is a call.
    if !part.is_empty() {
        out.extend_from_within(part);
    }
}

/// Appends a name or a label, in two pieces that may overlap.
#[inline(always)]
pub fn word(bytes: &[u8], out: &mut Vec<u8>) {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8], out: &mut Vec<u8>) {
        start_of::<N>(bytes, bytes.len() - N, out);
        out.extend_from_slice(&bytes[bytes.len() - N..][..N]);
    }

    match bytes.len() {
        4..8 => ends::<4>(bytes, out),
        8..16 => ends::<8>(bytes, out),
        16..=32 => ends::<16>(bytes, out),
        _ => out.extend_from_slice(bytes),
    }
}

#[test]
fn a_copy_of_any_length_is_exact() {
    let page = Vec::from_iter(1..=40);
    for length in 0..=page.len() {
        let mut out = vec![0];
        word(&page[..length], &mut out);
        start_of::<16>(&page, length, &mut out);
        assert_eq!(out, [&[0], &page[..length], &page[..length]].concat());
    }
}
