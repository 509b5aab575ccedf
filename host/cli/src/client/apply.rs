//! `trapline apply`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::applied;
use super::connection::Connection;
use crate::settings::read_document;

#[derive(clap::Args)]
pub struct Args {
    /// The document, or - for standard input
    file: PathBuf,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete every entry that the document does not hold
    #[arg(long)]
    prune: bool,
    /// Print the whole diff as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { file, dry_run, prune, json, connection }: Args) -> Result<()> {
    let document = read_document(&file).with_context(|| file.display().to_string())?;
    applied::show(&connection.open()?.apply(&document, dry_run, prune)?, json)
}
