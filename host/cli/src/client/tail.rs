//! `trapline tail`

use std::io::{self, Write};

use anyhow::Result;
use trapline_api::ClientError;
use trapline_delivery::TailFilter;

use super::connection::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// Only the records of these monitors
    #[arg(long, value_name = "GLOB")]
    monitor: Option<String>,
    /// Only the records of these agents
    #[arg(long, value_name = "GLOB")]
    agent: Option<String>,
    /// Only this kind of record: value, trap, unreachable, alert or alarm
    #[arg(long)]
    kind: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { monitor, agent, kind, connection }: Args) -> Result<()> {
    let client = connection.open()?;
    let mut records = client.tail(TailFilter { monitor, agent, kind })?;
    let mut output = io::BufWriter::new(io::stdout().lock());
    while let Some(record) = records.read()? {
        output.write_all(record)?;
        // Only before a wait, so that a flood takes few writes and a lone record shows at once.
        if records.may_wait() {
            output.flush()?;
        }
    }
    output.flush()?;
    // A tail ends when the collector stops, which is no fault, or when its token is revoked.
    match client.caller() {
        Ok(_) | Err(ClientError::Unreachable { .. } | ClientError::Unreadable { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
