//! `trapline get`

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use trapline_api::{EntryKeys, NamedEntry};
use trapline_config::Kind;

use super::connection::Connection;
use crate::print::{cell, print, print_json, rows};
use crate::terminal::{printable, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// credentials, agents, sources, schedules, monitors, trap-monitors, alarms or outputs
    kind: Kind,
    /// Show this entry as TOML, instead of a table of all
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { kind, name, json, connection }: Args) -> Result<()> {
    let client = connection.open()?;
    let Some(name) = name else {
        let items = client.entries(kind)?;
        return if json { print_json(&json!(items)) } else { print_entries(&items) };
    };
    let entry = client.entry(kind, &name)?.as_sent()?;
    if json {
        return print_json(&entry);
    }
    let text = toml::to_string(&json!({ kind.key(): { name: entry } }))?;
    print(|output| text.lines().try_for_each(|line| writeln!(output, "{}", printable(line))))
}

/// A column for each key that any entry has.
fn print_entries(items: &[NamedEntry<EntryKeys>]) -> Result<()> {
    let mut keys = vec!["name"];
    for key in items.iter().flat_map(|item| item.entry.keys()) {
        if !keys.contains(&key.as_str()) {
            keys.push(key);
        }
    }
    let cells = items.iter().map(|NamedEntry { name, entry }| {
        let values = keys[1..].iter().map(|&key| cell(&entry.get(key)));
        [name.to_string()].into_iter().chain(values).collect()
    });
    print(|output| write_table(output, &rows(&keys, cells)))
}
