//! A snapshot is lines of JSON: a [`Header`], then the state of each series from 0 on. The line of
//! a default state is empty.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Instant;
use crate::dense::Dense;
use crate::timers::Timers;

const FORMAT: u32 = 1;

/// The size of a snapshot is guessed from so many series. Growing it by doubling would take four
/// times that size, of a memory that never shrinks.
const SAMPLE: u32 = 4096;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    filter: String,
    version: u32,
    series: u32,
    timers: Vec<(Instant, u32)>,
}

/// Whether a filter's state and timers carry over when a new version of the module is deployed.
///
/// The state goes through serde as JSON, where a bare `f64` must be finite. A
/// [`Number`](crate::Number) or an [`OwnedValue`](crate::OwnedValue) need not be.
///
/// ```
/// # use trapline_sdk::{Filter, NoParams, Snapshot};
/// # struct Counting;
/// impl Filter for Counting {
///     const SNAPSHOT: Snapshot<Self::State> = Snapshot::version(1);
///     type State = u64;
///     // ...
/// #   const NAME: &str = "counting";
/// #   const ABOUT: &str = "Counts.";
/// #   type Params = NoParams;
/// #   fn new(_: NoParams) -> Result<Self, String> { Ok(Self) }
/// }
///
/// let filter = trapline_sdk::testing::FilterHarness::<Counting>::new("{}")?;
/// assert!(filter.swap::<Counting>("{}").is_ok());
/// # Ok::<(), String>(())
/// ```
pub struct Snapshot<S>(Option<Codec<S>>);

struct Codec<S> {
    version: u32,
    write: fn(&S, &mut Vec<u8>) -> Option<()>,
    read: fn(&[u8], &mut Vec<u8>) -> Option<S>,
}

impl<S> Snapshot<S> {
    /// A new version starts with no state.
    pub const NONE: Self = Self(None);
}

impl<S: Serialize + DeserializeOwned> Snapshot<S> {
    /// State carries over between modules of the same name that give the same number here.
    ///
    /// A snapshot of another shape, such as one with a field more or less, is refused anyway.
    /// Change the number when the state keeps its shape but changes its meaning.
    pub const fn version(version: u32) -> Self {
        Self(Some(Codec { version, write: write_state, read: read_state }))
    }
}

fn write_state<S: Serialize>(state: &S, out: &mut Vec<u8>) -> Option<()> {
    serde_json::to_writer(out, state).ok()
}

/// Serde skips unknown fields and fills in optional ones, so the state must also write back the same.
fn read_state<S: Serialize + DeserializeOwned>(line: &[u8], scratch: &mut Vec<u8>) -> Option<S> {
    let state = serde_json::from_slice(line).ok()?;
    scratch.clear();
    write_state(&state, scratch)?;
    (scratch == line || same_but_for_order(scratch, line)?).then_some(state)
}

/// Hash maps and sets come back in another order, and so do fields that have been moved.
fn same_but_for_order(a: &[u8], b: &[u8]) -> Option<bool> {
    use serde_json::Value;

    fn same(a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Object(a), Value::Object(b)) => {
                a.len() == b.len()
                    && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
            }
            (Value::Array(a), Value::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, at)| same(a, at) || b.contains(a))
            }
            _ => a == b,
        }
    }
    Some(same(&serde_json::from_slice(a).ok()?, &serde_json::from_slice(b).ok()?))
}

impl<S: Default> Snapshot<S> {
    pub(crate) fn save(&self, filter: &str, states: &Dense<S>, timers: &Timers) -> Option<Vec<u8>> {
        let codec = self.0.as_ref()?;
        let header = Header {
            format: FORMAT,
            filter: filter.into(),
            version: codec.version,
            series: states.end(),
            timers: timers.iter().collect(),
        };
        let mut default = Vec::new();
        (codec.write)(&S::default(), &mut default)?;

        let mut out = serde_json::to_vec(&header).ok()?;
        let header_length = out.len();
        let mut line = Vec::new();
        for series in 0..header.series {
            if series == SAMPLE {
                let sampled = (out.len() - header_length) as u64;
                let rest = sampled * u64::from(header.series - SAMPLE) / u64::from(SAMPLE);
                // The guess may be far too high, and then the vector grows step by step.
                _ = out.try_reserve_exact((rest + rest / 4).try_into().unwrap_or(usize::MAX));
            }
            line.clear();
            if let Some(state) = states.get(series) {
                (codec.write)(state, &mut line)?;
            }
            if line == default {
                line.clear();
            }
            if out.capacity() - out.len() <= line.len() {
                // With no room there is no snapshot, which keeps the state that a panic would lose.
                out.try_reserve_exact(line.len() + 1 + out.len() / 8).ok()?;
            }
            out.push(b'\n');
            out.extend_from_slice(&line);
        }
        Some(out)
    }

    pub(crate) fn load(&self, filter: &str, snapshot: &[u8]) -> Result<(Dense<S>, Timers), String> {
        let codec = self.0.as_ref().ok_or("this filter takes no snapshots")?;
        let mut lines = snapshot.split(|&byte| byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header = header.filter(|header| header.format == FORMAT);
        let header = header.ok_or("the snapshot is not in a format that this SDK reads")?;
        if header.filter != filter || header.version != codec.version {
            return Err(format!(
                "the snapshot holds version {} of the state of {}, not version {} of {filter}",
                header.version, header.filter, codec.version
            ));
        }

        let (mut states, mut scratch, mut series) = (Dense::default(), Vec::new(), 0);
        for line in lines {
            if !line.is_empty() {
                let state = (codec.read)(line, &mut scratch);
                *states.slot(series) = state.ok_or("the snapshot's state has another shape")?;
            }
            series += 1;
        }
        if series != header.series || header.timers.iter().any(|timer| timer.1 >= series) {
            return Err("the snapshot is incomplete".into());
        }
        let mut timers = Timers::default();
        header.timers.into_iter().for_each(|(at, series)| timers.set(series, at));
        Ok((states, timers))
    }
}
