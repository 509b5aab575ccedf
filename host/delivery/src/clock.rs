//! The time by which records wait and are retried.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use trapline_model::time::{Micros, micros};

/// Steady, and close enough to the wall clock for the age of a record from an earlier run.
pub fn now() -> Micros {
    static START: LazyLock<(Instant, Micros)> = LazyLock::new(|| {
        (Instant::now(), micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
    });
    START.1 + micros(START.0.elapsed())
}

/// The time that records have.
pub fn wall() -> Micros {
    micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
