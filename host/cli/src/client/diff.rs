//! `trapline diff`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::value::RawValue;
use trapline_api::EntryKeys;
use trapline_config::{Action, Difference};

use super::connection::Connection;
use crate::documents::{Documents, Options};
use crate::print::{cell, print, print_json};
use crate::terminal::{note, printable};

#[derive(clap::Args)]
#[command(after_help = "\
It shows what `trapline apply` would change, given the same paths and flags. It exits with 0 if that is
nothing, with 1 if there are differences, and with 2 after an error.")]
pub struct Args {
    /// Documents, folders of them, or - for standard input; a later entry replaces an earlier one
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also count the entries that the documents do not hold, but for a source's agents
    #[arg(long)]
    prune: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Gives whether the collector differs from the files.
pub fn run(Args { paths, prune, json, connection }: Args) -> Result<bool> {
    let documents = Documents::read(&paths, Options { prunes: prune, ..Options::default() })?;
    let client = connection.open()?;
    let reply = client.compare(&documents.bytes, prune);
    let reply = reply.map_err(|error| documents.locate_all(error))?;
    let diff = reply.read()?.diff;
    let shown = match json {
        true => print_json(&reply.as_sent()?),
        false if diff.is_empty() => print(|output| writeln!(output, "no differences")),
        false => print(|output| diff.iter().try_for_each(|change| write_change(output, change))),
    };
    // `trapline diff | head` still tells of differences.
    shown.or_else(|error| if crate::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
    if !prune && let Ok(pruned) = client.apply(&documents.bytes, true, true) {
        let more = pruned.read()?.diff.iter().filter(|one| one.action == Action::Delete).count();
        if more > 0 {
            note(&format!(
                "the files lack {more} of the collector's entries; --prune counts those"
            ));
        }
    }
    Ok(!diff.is_empty())
}

/// The collector's values have `-`, and those of the files `+`.
fn write_change(output: &mut impl Write, change: &Difference) -> io::Result<()> {
    let Difference { kind, name, action, keys, before, after, .. } = change;
    writeln!(output, "{}", printable(&format!("{} {kind}.{name}", cell(action))))?;
    let read = |entry: &Option<Box<RawValue>>| -> EntryKeys {
        entry.as_ref().and_then(|entry| serde_json::from_str(entry.get()).ok()).unwrap_or_default()
    };
    for (sign, entry) in [('-', read(before)), ('+', read(after))] {
        let differs = |key: &String| keys.as_ref().is_none_or(|keys| keys.contains(key));
        for (key, value) in entry.iter().filter(|(key, _)| differs(key)) {
            writeln!(output, "  {sign} {}", printable(&format!("{key} = {value}")))?;
        }
    }
    Ok(())
}
