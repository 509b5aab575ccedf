//! `trapline delete`

use anyhow::Result;
use trapline_config::Kind;

use super::applied;
use super::connection::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// credentials, agents, sources, schedules, monitors, trap-monitors, alarms or outputs
    kind: Kind,
    /// The entry's name
    name: String,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the diff as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { kind, name, dry_run, json, connection }: Args) -> Result<()> {
    applied::show(&connection.open()?.delete_entry(kind, &name, dry_run)?, json)
}
