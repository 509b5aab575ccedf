//! `trapline export`

use std::io::Write;

use anyhow::Result;

use super::connection::Connection;
use crate::print::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON instead of TOML
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { json, connection }: Args) -> Result<()> {
    let client = connection.open()?;
    if json {
        return print_json(&client.config()?.as_sent()?);
    }
    // Read whole first: half an export would still be a valid document.
    let text = client.config_as_toml()?;
    print(|output| output.write_all(&text))
}
