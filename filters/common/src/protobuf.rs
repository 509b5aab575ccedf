//! The wire format of Protocol Buffers, for fields whose number is below 16.

use crate::copy;

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
const WITH_LENGTH: u8 = 2;

/// What [`fixed64`] writes.
pub const FIXED64_SIZE: usize = 9;

/// What a field of so many bytes takes, with its key and its length.
#[inline(always)]
pub fn size(length: usize) -> usize {
    number_size(length as u64) + length
}

/// What [`number`] writes.
#[inline(always)]
pub fn number_size(number: u64) -> usize {
    2 + ((number | 1).ilog2() / 7) as usize
}

/// Begins a field whose `length` bytes follow.
#[inline(always)]
pub fn open(field: u8, length: usize, out: &mut Vec<u8>) {
    let key = field << 3 | WITH_LENGTH;
    match length {
        ..0x80 => out.extend_from_slice(&[key, length as u8]),
        0x80..0x4000 => out.extend_from_slice(&[key, length as u8 | 0x80, (length >> 7) as u8]),
        _ => {
            out.push(key);
            varint(length as u64, out);
        }
    }
}

#[inline(always)]
pub fn bytes(field: u8, bytes: &[u8], out: &mut Vec<u8>) {
    open(field, bytes.len(), out);
    copy::word(bytes, out);
}

/// A message whose length is not known before it is written.
pub fn nested(field: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    let length = out.len() - start;
    open(field, length, out);
    out[start..].rotate_left(length);
}

#[inline(always)]
pub fn number(field: u8, number: u64, out: &mut Vec<u8>) {
    out.push(field << 3 | VARINT);
    varint(number, out);
}

/// A double goes as its bits, since arithmetic need not keep those of a NaN.
#[inline(always)]
pub fn fixed64(field: u8, bits: u64, out: &mut Vec<u8>) {
    out.push(field << 3 | FIXED64);
    out.extend_from_slice(&bits.to_le_bytes());
}

#[inline(always)]
fn varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
