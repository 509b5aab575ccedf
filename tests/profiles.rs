//! Device profiles.

mod libraries;
mod recordings;
mod trying;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// One of the demo's.
fn recording(name: &str) -> PathBuf {
    repository().join(format!("host/cli/src/demo/recordings/{name}.snmprec"))
}

fn test_command(recording: &Path) -> Command {
    let mut command = trapline(&["profile", "test"]);
    command.arg(recording).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn records_of(recording: &Path, more: &[&str]) -> Vec<Value> {
    parse_lines(&finish(test_command(recording).arg("--json").args(more)).success())
}

/// Each record's name, component and value, in order.
fn readings(records: &[Value]) -> Vec<String> {
    let reading = |record: &Value| {
        let component = record["labels"]["component"].as_str().map(|it| format!("[{it}]"));
        let (name, value) = (record["name"].as_str().unwrap(), record["value"].as_f64().unwrap());
        format!("{name}{} {value}", component.unwrap_or_default())
    };
    let mut all = Vec::from_iter(records.iter().map(reading));
    all.sort();
    all
}

/// Serves each recording, and gives a document with an agent of that name for each.
fn simulate(recordings: &[(&str, PathBuf)]) -> (Process, String) {
    let count = format!("--count={}", recordings.len());
    let mut command = trapline(&["simulate", "agents", &count, "--port=0", "--seconds=600"]);
    recordings.iter().for_each(|(_, file)| _ = command.arg("--recording").arg(file));
    let mut process = Process::start(&mut command);
    let port = process.announced(" up, port ", 1).remove(0);
    let mut document = "credentials.public = { version = '2c', community = 'public' }\n".to_owned();
    for ((name, _), host) in recordings.iter().zip(1..) {
        let keys = format!("address = '127.1.0.{host}:{port}', credential = 'public'");
        document += &format!("agents.{name} = {{ {keys} }}\n");
    }
    (process, document)
}

/// For the demo's UPS.
const MINE: &str = "about = 'Our UPS'
match = { sys-object-id = '1.3.6.1.4.1.32473.3' }
extends = 'generic'
labels = { vendor = 'Example' }

[sections.minutes]
read.'1.3.6.1.2.1.33.1.2.3.0' = { name = 'minutes_left' }
";

fn write(folder: &Path, name: &str, text: &str) -> String {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().into()
}
