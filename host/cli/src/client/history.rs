//! `trapline history` and `trapline rollback`

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use trapline_api::EntryKeys;
use trapline_config::Difference;
use trapline_control::{RevisionWithDiff, Revisions};
use trapline_store::Revision;

use super::applied;
use super::connection::Connection;
use crate::print::{cell, print, print_json, print_table, table};
use crate::terminal::{note, printable};

#[derive(clap::Args)]
pub struct Args {
    /// Show what this revision changed, instead of a table of all
    revision: Option<u64>,
    /// How many revisions, or changes of one
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// As `trapline history` lists it; 0 is the empty configuration
    revision: u64,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the whole diff as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { revision, limit, json, connection }: Args) -> Result<()> {
    let client = connection.open()?;
    if let Some(revision) = revision {
        let reply = client.revision(revision, limit.into())?;
        return if json { print_json(&reply.as_sent()?) } else { print_revision(reply.read()?) };
    }
    let reply = client.revisions(limit.into())?;
    let Revisions { items, next } = reply.read()?;
    if json {
        print_json(&reply.items_as_sent()?)?;
    } else {
        let rows = table!(items; revision, time, author, created, updated, deleted, note);
        print_table(&rows, "nothing has been configured yet")?;
    }
    if next.is_some() {
        note("there are earlier revisions; raise --limit");
    }
    Ok(())
}

fn print_revision(RevisionWithDiff { revision, diff }: RevisionWithDiff) -> Result<()> {
    let Revision { revision, time, author, note, created, updated, deleted, .. } = revision;
    let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
    let mut lines = vec![format!("revision {revision}, by {author} at {time}{note}")];
    for Difference { kind, name, action, keys, before, after, .. } in &diff {
        lines.extend([String::new(), format!("{} {kind}.{name}", cell(action))]);
        let [before, after] = [before, after].map(|side| {
            serde_json::from_str::<EntryKeys>(side.as_ref().map_or("{}", |side| side.get()))
        });
        let sides = [('-', before?), ('+', after?)];
        let keys: BTreeSet<_> = match keys {
            Some(changed) => changed.iter().collect(),
            None => sides.iter().flat_map(|(_, side)| side.keys()).collect(),
        };
        for key in keys {
            for (sign, side) in &sides {
                lines.extend(side.get(key).map(|value| format!("  {sign} {key} = {value}")));
            }
        }
    }
    let total = created.saturating_add(updated).saturating_add(deleted);
    if let more @ 1.. = total.saturating_sub(diff.len()) {
        lines.extend([String::new(), format!("and {more} more; raise --limit")]);
    }
    print(|output| lines.iter().try_for_each(|line| writeln!(output, "{}", printable(line))))
}

pub fn roll_back(RollbackArgs { revision, dry_run, json, connection }: RollbackArgs) -> Result<()> {
    applied::show(&connection.open()?.roll_back(revision, dry_run)?, json)
}
