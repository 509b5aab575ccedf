//! `trapline output`

use std::io::Write;

use anyhow::Result;
use trapline_delivery::Affected;

use super::connection::Options;
use crate::print::{print, print_json, print_table, table};
use crate::terminal::note;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Show each output and each orphaned backlog, with its waiting and rejected records
    List(Options),
    /// Queue an output's rejected records again
    Retry {
        /// The output
        name: String,
        #[command(flatten)]
        options: Options,
    },
    /// Give the backlog of an output that was deleted to another
    Move {
        /// The orphaned backlog
        old: String,
        /// The output that gets it
        new: String,
        #[command(flatten)]
        options: Options,
    },
    /// Delete a backlog; the records count as dropped
    Discard {
        /// The output, or the orphaned backlog
        name: String,
        /// Delete only the rejected records
        #[arg(long)]
        rejected: bool,
        #[command(flatten)]
        options: Options,
    },
}

pub fn run(args: Args) -> Result<()> {
    let (reply, done, json) = match args {
        Args::List(options) => return list(options),
        Args::Retry { name, options } => {
            (options.connection.open()?.retry_backlog(&name)?, "queued", options.json)
        }
        Args::Move { old, new, options } => {
            (options.connection.open()?.move_backlog(&old, &new)?, "moved", options.json)
        }
        Args::Discard { name, rejected, options } => (
            options.connection.open()?.discard_backlog(&name, rejected)?,
            "discarded",
            options.json,
        ),
    };
    if json {
        return print_json(&reply.as_sent()?);
    }
    let Affected { queued_records, rejected_records, remaining_records, .. } = reply.read()?;
    if remaining_records > 0 {
        note(&format!(
            "the queue has no room for {remaining_records} more; run this again once it has shrunk"
        ));
    }
    print(|output| match done {
        "queued" => writeln!(output, "queued {rejected_records} rejected records again"),
        _ => writeln!(
            output,
            "{done} {queued_records} waiting and {rejected_records} rejected records"
        ),
    })
}

fn list(Options { json, connection }: Options) -> Result<()> {
    let reply = connection.open()?.backlogs()?;
    if json {
        return print_json(&reply.items_as_sent()?);
    }
    let backlogs = reply.read()?.items;
    let rows = table!(backlogs; name, orphaned, queued_records, rejected_records, spool_bytes);
    print_table(&rows, "there is no output, and no backlog")
}
