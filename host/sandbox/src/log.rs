//! What a module logs: bounded in rate, length and number.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_model::keyword::{self, Keyword};

use crate::bindings::host::Level;

pub(crate) const MAX_LINE_BYTES: usize = 2_000;
const KEPT_LINES: usize = 200;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LogLine {
    #[serde(serialize_with = "rfc3339", deserialize_with = "from_rfc3339")]
    #[schemars(with = "String")]
    pub time: SystemTime,
    #[serde(deserialize_with = "keyword::deserialize")]
    pub level: Keyword,
    pub message: String,
    /// How many lines before this one were left out for coming too fast.
    pub skipped: u64,
}

pub(crate) struct Log {
    module: String,
    /// Lines a second.
    rate: u32,
    recent: Mutex<Recent>,
}

struct Recent {
    lines: VecDeque<LogLine>,
    second_began: Instant,
    written_this_second: u32,
    skipped: u64,
}

pub(crate) fn shorten(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_LINE_BYTES));
    text.shrink_to_fit();
    text
}

pub(crate) fn rfc3339<S: serde::Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    // The library fails on a year of five digits.
    let latest = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    to.collect_str(&humantime::format_rfc3339_micros(latest.min(*time)))
}

pub(crate) fn from_rfc3339<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<SystemTime, D::Error> {
    humantime::parse_rfc3339(&String::deserialize(from)?).map_err(serde::de::Error::custom)
}

impl Log {
    pub fn new(module: &str, rate: u32) -> Self {
        let recent = Recent {
            lines: VecDeque::new(),
            second_began: Instant::now(),
            written_this_second: 0,
            skipped: 0,
        };
        Self { module: module.into(), rate, recent: Mutex::new(recent) }
    }

    pub fn module(&self) -> &str {
        &self.module
    }

    pub fn write(&self, level: Level, message: String) {
        let mut recent = self.recent.lock();
        if recent.second_began.elapsed() >= Duration::from_secs(1) {
            (recent.second_began, recent.written_this_second) = (Instant::now(), 0);
        }
        if recent.written_this_second >= self.rate {
            recent.skipped += 1;
            return;
        }
        recent.written_this_second += 1;
        let (module, message) = (&self.module, shorten(message));
        let level = match level {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        };
        if matches!(level, "warn" | "error") {
            tracing::warn!("module {module}: {message:?}");
        }
        recent.push(level, message);
    }

    /// A line of the host's about the module. The module's own chatter cannot crowd it out.
    pub fn write_fault(&self, message: String) {
        self.recent.lock().push("fault", shorten(message));
    }

    pub fn lines(&self) -> Vec<LogLine> {
        self.recent.lock().lines.iter().cloned().collect()
    }
}

impl Recent {
    fn push(&mut self, level: &'static str, message: String) {
        if self.lines.len() == KEPT_LINES {
            self.lines.pop_front();
        }
        let skipped = std::mem::take(&mut self.skipped);
        self.lines.push_back(LogLine { time: SystemTime::now(), level, message, skipped });
    }
}
