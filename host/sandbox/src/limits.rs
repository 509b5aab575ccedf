use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of linear memory, for each instance.
    pub memory: u64,
    /// Processor time for one batch.
    pub time: Duration,
    /// Bytes that one call may return.
    pub output: u64,
    /// Log lines a second, for all instances together.
    pub log_rate: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 256 << 20, time: Duration::from_millis(200), output: 64 << 20, log_rate: 20 }
    }
}

impl Limits {
    /// A built-in filter holds whatever fits a 32-bit memory, and gives it all up in one call when it
    /// closes. It does not loop, so its time is that for the largest call.
    pub(crate) fn of_builtin_filter() -> Self {
        Self { memory: 4 << 30, time: Duration::from_secs(5), output: 4 << 30, ..Self::default() }
    }
}
