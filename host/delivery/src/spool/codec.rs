//! Batches as compressed bytes.
//!
//! Each column of all the batches lies in one piece. Numbers are split into planes of their first
//! bytes, second bytes and so on, and those that rise steadily are stored as differences. That
//! leaves zstd long runs.

use std::io;
use std::sync::Arc;

use trapline_model::Batch;

use crate::queued::Queued;

/// The fastest level. Higher ones gain a tenth, for several times the work.
const LEVEL: i32 = 1;
const MAX_UNPACKED: u64 = 1 << 30;

trait Number: Copy + Default {
    const BYTES: usize;
    fn bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Number for $type {
            const BYTES: usize = size_of::<$type>();
            fn bits(self) -> u64 { self as u64 }
            fn from_bits(bits: u64) -> Self { bits as Self }
        }
    )+};
}
numbers!(u8, u32, u64, i64);

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    AsIs,
    Differences,
}

/// Calls `$each` with every column of numbers and its coding. The order is part of the format.
macro_rules! columns {
    ($each:ident) => {
        columns!($each, AsIs: kinds, flags, row_objects, values.types, values.bits, displays, fields.names, fields.values.types,
            fields.values.bits, varbinds.objects, varbinds.values.types, varbinds.values.bits, varbinds.displays, varbinds.raws,
            subjects.label_keys, heap.bytes);
        columns!($each, Differences: times, row_subjects, fields.ends, varbinds.ends, subjects.agents, subjects.label_ends,
            subjects.label_values, objects.oids, objects.names, objects.indexes);
    };
    ($each:ident, $coding:ident: $($($path:ident).+),+) => { $($each!(Coding::$coding, $($path).+);)+ };
}

/// Bits that any of them has. A plane that has none takes no work.
fn all_bits<T: Number>(numbers: &[T]) -> u64 {
    numbers.iter().fold(T::default(), |all, number| T::from_bits(all.bits() | number.bits())).bits()
}

fn write_numbers<T: Number>(out: &mut Vec<u8>, coding: Coding, mut numbers: Vec<T>) {
    if coding == Coding::Differences {
        let mut before = 0;
        for number in &mut numbers {
            let bits = number.bits();
            *number = T::from_bits(bits.wrapping_sub(std::mem::replace(&mut before, bits)));
        }
    }
    let used = all_bits(&numbers);
    for shift in (0..T::BYTES).map(|plane| 8 * plane) {
        match (used >> shift) as u8 {
            0 => out.resize(out.len() + numbers.len(), 0),
            _ => out.extend(numbers.iter().map(|number| (number.bits() >> shift) as u8)),
        }
    }
}

fn read_numbers<T: Number>(input: &mut &[u8], coding: Coding, count: usize) -> Option<Vec<T>> {
    let planes = input.split_off(..count.checked_mul(T::BYTES)?)?;
    let mut numbers = vec![T::default(); count];
    for (plane, shift) in planes.chunks(count.max(1)).zip((0..).step_by(8)) {
        if all_bits(plane) != 0 {
            for (number, &byte) in numbers.iter_mut().zip(plane) {
                *number = T::from_bits(number.bits() | u64::from(byte) << shift);
            }
        }
    }
    if coding == Coding::Differences {
        let mut sum = 0u64;
        for number in &mut numbers {
            sum = sum.wrapping_add(number.bits());
            *number = T::from_bits(sum);
        }
    }
    Some(numbers)
}

/// The length of each part, and then all that they hold.
fn write_parts<'a, T: Number + 'a>(
    out: &mut Vec<u8>,
    coding: Coding,
    parts: impl ExactSizeIterator<Item = &'a [T]> + Clone,
) {
    write_numbers(out, Coding::AsIs, parts.clone().map(|part| part.len() as u32).collect());
    write_numbers(out, coding, Vec::from_iter(parts).concat());
}

fn read_parts<T: Number>(input: &mut &[u8], coding: Coding, count: usize) -> Option<Vec<Vec<T>>> {
    let lengths = read_numbers::<u32>(input, Coding::AsIs, count)?;
    let numbers = read_numbers(input, coding, lengths.iter().map(|&one| one as usize).sum())?;
    if count == 1 {
        return Some(vec![numbers]);
    }
    let mut rest = &numbers[..];
    lengths.into_iter().map(|length| rest.split_off(..length as usize).map(Vec::from)).collect()
}

fn read_texts(input: &mut &[u8], count: usize) -> Option<Vec<String>> {
    read_parts(input, Coding::AsIs, count)?
        .into_iter()
        .map(|bytes| String::from_utf8(bytes).ok())
        .collect()
}

pub fn encode(batches: &[Queued]) -> io::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(batches.iter().map(|batch| batch.records.size()).sum());
    out.extend((batches.len() as u32).to_le_bytes());
    let heads: [fn(&Queued) -> u64; 4] =
        [|q| q.number, |q| q.id_prefix, |q| q.first_id, |q| q.records.priority.into()];
    heads.iter().for_each(|head| {
        write_numbers(&mut out, Coding::Differences, batches.iter().map(head).collect())
    });
    let texts: [fn(&Batch) -> &str; 3] = [|b| &b.monitor, |b| &b.filter, |b| &b.heap.text];
    texts.iter().for_each(|text| {
        write_parts(
            &mut out,
            Coding::AsIs,
            batches.iter().map(|batch| text(&batch.records).as_bytes()),
        )
    });
    macro_rules! write_column {
        ($coding:expr, $($path:ident).+) => {
            write_parts(&mut out, $coding, batches.iter().map(|batch| &batch.records.$($path).+[..]))
        };
    }
    columns!(write_column);
    zstd::bulk::compress(&out, LEVEL)
}

/// None unless it gives batches that are sound.
pub fn decode(packed: &[u8]) -> Option<Vec<Queued>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed)
        .ok()?
        .filter(|&size| size <= MAX_UNPACKED)?;
    let unpacked = zstd::bulk::decompress(packed, size as usize).ok()?;
    let (count, mut input) = unpacked.split_first_chunk()?;
    let (count, input) = (u32::from_le_bytes(*count) as usize, &mut input);
    let mut head = || read_numbers::<u64>(input, Coding::Differences, count);
    let (numbers, prefixes, first_ids, priorities) = (head()?, head()?, head()?, head()?);
    let mut batches: Vec<_> =
        priorities.into_iter().map(|priority| Batch::new("".into(), priority as u8)).collect();
    let setters: [fn(&mut Batch, String); 3] = [
        |b, text| b.monitor = text.into(),
        |b, text| b.filter = text.into(),
        |b, text| b.heap.text = text,
    ];
    for set in setters {
        batches
            .iter_mut()
            .zip(read_texts(input, count)?)
            .for_each(|(batch, text)| set(batch, text));
    }
    macro_rules! read_column {
        ($coding:expr, $($path:ident).+) => {
            batches.iter_mut().zip(read_parts(input, $coding, count)?).for_each(|(batch, part)| batch.$($path).+ = part)
        };
    }
    columns!(read_column);
    let queued = batches.into_iter().zip(numbers).zip(prefixes.into_iter().zip(first_ids)).map(
        |((batch, number), (id_prefix, first_id))| {
            (batch.is_sound() && !batch.is_empty()).then(|| Queued {
                records: Arc::new(batch),
                number,
                id_prefix,
                first_id,
            })
        },
    );
    queued.collect()
}

#[cfg(test)]
mod tests {
    use trapline_model::Value;
    use trapline_model::batch::{Kind, Row};

    use super::*;

    fn batches() -> Vec<Queued> {
        let values = [
            Value::Integer(-1),
            Value::Counter64(u64::MAX),
            Value::Float(0.5),
            Value::String("é"),
            Value::Bytes(b"\xff"),
            Value::Null,
        ];
        let batch = |number: u64| {
            let mut batch =
                Batch { filter: "band".into(), ..Batch::new(format!("m{number}").into(), 7) };
            for (row, value) in values.into_iter().enumerate().skip(number as usize) {
                let (subject, object) = (
                    batch.add_subject("sw1", [("role", "core")]),
                    batch.add_object("1.3.6", "dod", "1"),
                );
                batch.push(Row {
                    time: 9 - row as i64 * 5,
                    kind: Kind::Trap,
                    flags: 3,
                    subject,
                    object,
                    value,
                    display: "up",
                });
                batch.add_field("note", value);
                batch.add_varbind(object, value, "down", b"raw");
            }
            Queued {
                records: Arc::new(batch),
                number: 100 - number,
                id_prefix: 5,
                first_id: number,
            }
        };
        (0..3).map(batch).collect()
    }

    #[test]
    fn every_column_comes_back() {
        assert_eq!(decode(&encode(&batches()).unwrap()), Some(batches()));
    }

    #[test]
    fn whatever_a_changed_byte_gives_can_be_read() {
        let sound = zstd::bulk::decompress(&encode(&batches()).unwrap(), 1 << 20).unwrap();
        let survivors = (0..sound.len()).filter_map(|position| {
            let mut changed = sound.clone();
            changed[position] ^= 0x41;
            decode(&zstd::bulk::compress(&changed, LEVEL).unwrap())
        });
        let copied = survivors.flatten().map(|batch| batch.records.select(|_| true).len());
        assert!(copied.sum::<usize>() > 0);
    }
}
