//! The log of a collector, on standard error.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use trapline_model::terminal::{printable, printable_json};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    /// One object a line
    Json,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

pub fn start(format: LogFormat, level: LogLevel) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // A failed write of a log line must not be reported to the same closed stream.
    let log =
        tracing_subscriber::fmt().with_writer(move || Line(format)).log_internal_errors(false);
    let log = log.with_target(false).with_max_level(level);
    // It tells of each connection and each try. Its errors reach the log through the output.
    let quiet = Targets::new().with_default(level).with_target("rskafka", LevelFilter::OFF);
    match format {
        LogFormat::Text => log.finish().with(quiet).init(),
        LogFormat::Json => log.json().flatten_event(true).finish().with(quiet).init(),
    }
}

/// Takes one event in each write. Whatever a device has put into it, it stays one line of text.
struct Line(LogFormat);

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event.trim_ascii_end());
        let line = match self.0 {
            LogFormat::Text => printable(&text),
            LogFormat::Json => printable_json(&text).into(),
        };
        io::stderr().write_all((line + "\n").as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
