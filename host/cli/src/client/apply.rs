//! `trapline apply`

use std::path::PathBuf;

use anyhow::Result;

use super::applied;
use super::connection::Connection;
use crate::documents::{Documents, Options};

#[derive(clap::Args)]
pub struct Args {
    /// Documents, folders of them, or - for standard input; a later entry replaces an earlier one
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete every entry that the documents do not hold, but for a source's agents
    #[arg(long)]
    prune: bool,
    /// Print the whole diff as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { paths, dry_run, prune, json, connection }: Args) -> Result<()> {
    let documents = Documents::read(&paths, Options { prunes: prune, ..Options::default() })?;
    let applied = connection.open()?.apply(&documents.bytes, dry_run, prune);
    applied::show(&applied.map_err(|error| documents.locate_all(error))?, json)
}
