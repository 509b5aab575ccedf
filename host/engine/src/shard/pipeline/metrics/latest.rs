//! The latest value of each of a monitor's series, in 13 bytes.

use std::ops::Range;

use foldhash::HashMap;
use trapline_model::Value;
use trapline_model::batch::flag;
use trapline_model::time::{MILLISECOND, Micros, SECOND};

/// A whole number of pages.
const CHUNK: usize = 128;
/// A time that is further ahead than this is from before the wall clock was set back. Samples that
/// were squeezed in after it would give false rates.
const MOST_AHEAD: Micros = 2 * SECOND;

/// The bits of a state, beside [`flag::COUNTER`]. With no type, the series has no value.
const TYPE: u8 = 15;
const SEEN: u8 = 32;
const PERSISTS: u8 = 64;
/// In the last byte of a content, in place of the length of a text that fits before it.
const ELSEWHERE: u8 = u8::MAX;

#[derive(Default)]
pub struct Latest {
    chunks: Vec<Option<Box<Chunk>>>,
    texts: HashMap<u32, Box<[u8]>>,
}

struct Chunk {
    contents: [[u8; 8]; CHUNK],
    /// Milliseconds of the wall clock. They wrap.
    times: [u32; CHUNK],
    states: [u8; CHUNK],
}

#[derive(Clone, Copy, Default)]
pub struct State(u8);

impl State {
    pub fn has_value(self) -> bool {
        self.0 & TYPE != 0
    }

    /// It has had a value since the last poll ended.
    pub fn is_seen(self) -> bool {
        self.0 & SEEN != 0
    }

    /// Its value holds for as long as its origin has one.
    pub fn persists(self) -> bool {
        self.0 & PERSISTS != 0
    }

    /// As a row has them.
    pub fn flags(self) -> u8 {
        self.0 & flag::COUNTER
    }
}

/// The earliest time from `time` on that is in a later millisecond than `last`.
#[inline]
pub fn after(last: Micros, time: Micros, now: Micros) -> Micros {
    let next = (last.div_euclid(MILLISECOND) + 1) * MILLISECOND;
    if next <= now + MOST_AHEAD { time.max(next) } else { time }
}

impl Latest {
    #[inline(always)]
    fn find(&self, series: u32) -> Option<(&Chunk, usize)> {
        Some((self.chunks.get(series as usize / CHUNK)?.as_deref()?, series as usize % CHUNK))
    }

    #[inline(always)]
    fn entry(&mut self, series: u32) -> (&mut Chunk, usize) {
        let position = series as usize / CHUNK;
        if position >= self.chunks.len() {
            self.chunks.resize_with(position + 1, || None);
        }
        let empty =
            || Box::new(Chunk { contents: [[0; 8]; CHUNK], times: [0; CHUNK], states: [0; CHUNK] });
        (self.chunks[position].get_or_insert_with(empty), series as usize % CHUNK)
    }

    #[inline]
    pub fn state(&self, series: u32) -> State {
        self.find(series).map_or(State(0), |(chunk, at)| State(chunk.states[at]))
    }

    /// Null if it has none.
    #[inline(always)]
    pub fn value(&self, series: u32) -> Value<'_> {
        let Some((chunk, at)) = self.find(series) else { return Value::Null };
        let (content, number) = (&chunk.contents[at], u64::from_le_bytes(chunk.contents[at]));
        let bytes = || match content[7] {
            ELSEWHERE => self.texts.get(&series).map_or(&[][..], |bytes| bytes),
            length => &content[..length.into()],
        };
        let text = || str::from_utf8(bytes()).unwrap_or_default();
        match chunk.states[at] & TYPE {
            1 => Value::Integer(number as i64),
            2 => Value::Counter32(number),
            3 => Value::Counter64(number),
            4 => Value::Gauge32(number),
            5 => Value::TimeTicks(number),
            6 => Value::Float(f64::from_bits(number)),
            7 => Value::String(text()),
            8 => Value::Bytes(bytes()),
            9 => Value::Oid(text()),
            10 => Value::Ip(text()),
            _ => Value::Null,
        }
    }

    /// Of its latest sample, to the millisecond, if that was in the last 49 days.
    #[inline(always)]
    pub fn time(&self, series: u32, now: Micros) -> Micros {
        let horizon = (now + MOST_AHEAD).div_euclid(MILLISECOND);
        let kept = self.find(series).map_or(0, |(chunk, at)| chunk.times[at]);
        (horizon - Micros::from((horizon as u32).wrapping_sub(kept))) * MILLISECOND
    }

    /// Gives the time for its next sample: this one, unless that would not rise.
    #[inline(always)]
    pub fn advance(&mut self, series: u32, time: Micros, now: Micros) -> Micros {
        let time = after(self.time(series, now), time, now);
        let (chunk, at) = self.entry(series);
        chunk.times[at] = time.div_euclid(MILLISECOND) as u32;
        time
    }

    /// It then counts as seen, unless the value is null.
    #[inline(always)]
    pub fn set(&mut self, series: u32, value: Value<'_>, flags: u8, persists: bool) {
        if self.state(series).0 & TYPE >= 7 {
            self.texts.remove(&series);
        }
        let (code, content) = match value {
            Value::Integer(number) => (1, number.to_le_bytes()),
            Value::Counter32(number) => (2, number.to_le_bytes()),
            Value::Counter64(number) => (3, number.to_le_bytes()),
            Value::Gauge32(number) => (4, number.to_le_bytes()),
            Value::TimeTicks(number) => (5, number.to_le_bytes()),
            Value::Float(number) => (6, number.to_le_bytes()),
            Value::String(text) => (7, self.keep(series, text.as_bytes())),
            Value::Bytes(bytes) => (8, self.keep(series, bytes)),
            Value::Oid(text) => (9, self.keep(series, text.as_bytes())),
            Value::Ip(text) => (10, self.keep(series, text.as_bytes())),
            Value::Null | Value::Boolean(_) => (0, [0; 8]),
        };
        let marks = SEEN | flags & flag::COUNTER | if persists { PERSISTS } else { 0 };
        let (chunk, at) = self.entry(series);
        (chunk.contents[at], chunk.states[at]) =
            (content, if code == 0 { 0 } else { code | marks });
    }

    fn keep(&mut self, series: u32, bytes: &[u8]) -> [u8; 8] {
        let mut content = [ELSEWHERE; 8];
        if bytes.len() < content.len() {
            content[..bytes.len()].copy_from_slice(bytes);
            content[7] = bytes.len() as u8;
        } else {
            self.texts.insert(series, bytes.into());
        }
        content
    }

    /// Whether one of these series has a value, but has had none since the last poll ended. They
    /// must lie in one chunk.
    #[inline]
    pub fn has_unseen(&self, series: Range<u32>) -> bool {
        let Some((chunk, at)) = self.find(series.start) else { return false };
        let mut states = chunk.states[at..].iter().take(series.len()).map(|&state| State(state));
        states.any(|state| state.has_value() && !state.is_seen())
    }

    /// They must lie in one chunk.
    #[inline]
    pub fn unsee(&mut self, series: Range<u32>) {
        if let Some(Some(chunk)) = self.chunks.get_mut(series.start as usize / CHUNK) {
            let states = chunk.states[series.start as usize % CHUNK..].iter_mut();
            states.take(series.len()).for_each(|state| *state &= !SEEN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_comes_back_and_a_long_text_goes_with_its_value() {
        let mut latest = Latest::default();
        for value in [
            Value::Integer(-1),
            Value::Counter64(u64::MAX),
            Value::Float(-0.5),
            Value::String(""),
            Value::Bytes(b"\xff\xff\xff\xff\xff\xff\xff"),
            Value::String("8 bytes."),
            Value::Oid("1.3.6.1.4.1.32473"),
            Value::Null,
        ] {
            latest.set(300, value, 0, false);
            assert_eq!((latest.value(300), latest.value(301)), (value, Value::Null));
        }
        assert!(latest.texts.is_empty());
    }

    #[test]
    fn times_rise_unless_the_clock_has_been_set_back() {
        let (mut latest, now) = (Latest::default(), 1_800_000_000 * SECOND);
        let times = [now - 500, now - 500, now - SECOND, now + 7 * MILLISECOND];
        let given = times.map(|time| latest.advance(1, time, now) - now);
        assert_eq!(given, [-500, 0, MILLISECOND, 7 * MILLISECOND]);
        let earlier = now - 3600 * SECOND;
        assert_eq!(latest.advance(1, earlier, earlier), earlier);
    }
}
