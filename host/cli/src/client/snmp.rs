//! `trapline snmp get` and `trapline snmp walk`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use trapline_control::{Read, ReadRequest};
use trapline_model::terminal::printable_json;

use super::connection::Connection;
use crate::print::{cell, print};
use crate::terminal::{note, printable};

/// Small enough that a slow device shows progress.
const PAGE_LENGTH: usize = 1_000;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Read variables
    Get {
        /// The agent's name
        agent: String,
        /// Names or numbers, such as sysDescr or ifAlias.3
        #[arg(required = true, value_name = "OID")]
        oids: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Read all variables below an OID
    Walk {
        /// The agent's name
        agent: String,
        /// A name or numbers, such as ifXTable; 1.3.6.1 is nearly all that a device has
        oid: String,
        /// Give up after so many values
        #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// Print records, as JSON lines
    #[arg(long)]
    json: bool,
    /// Write a .snmprec file, for `simulate agents --recording` and `profile test`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

/// As `NAME.INDEX = TYPE: VALUE (DISPLAY)`.
fn line_of(record: &Value) -> String {
    let name = match (record["name"].as_str(), record["index"].as_str()) {
        (Some(name), Some(index)) => format!("{name}.{index}"),
        (Some(name), None) => name.into(),
        (None, _) => cell(&record["oid"]),
    };
    let remark = record["display"].as_str().or(record.get("masked").map(|_| "masked"));
    let remark = remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
    printable(&format!("{name} = {}: {}{remark}", cell(&record["type"]), cell(&record["value"])))
        .to_string()
}

fn show(page: &Read, json: bool) -> Result<()> {
    let line = |record: &str| match json {
        true => Ok(printable_json(record).to_string()),
        false => serde_json::from_str(record).map(|record| line_of(&record)),
    };
    let lines = page.items.iter().map(|item| line(item.get())).collect::<Result<Vec<_>, _>>()?;
    print(|output| lines.iter().try_for_each(|line| writeln!(output, "{line}")))
}

pub fn run(args: Args) -> Result<()> {
    let (agent, mut request, most, Common { json, save, connection }) = match args {
        Args::Get { agent, oids, common } => (agent, ReadRequest::Get(oids), usize::MAX, common),
        Args::Walk { agent, oid, limit, common } => {
            let first =
                ReadRequest::Walk { oid, after: None, limit: PAGE_LENGTH.min(limit as usize) };
            (agent, first, limit as usize, common)
        }
    };
    let (client, mut count, mut snmprec) = (connection.open()?, 0, String::new());
    let last = loop {
        let page = client.read_agent(&agent, &request, save.is_some())?.read()?;
        if json || save.is_none() {
            show(&page, json)?;
        }
        count += page.items.len();
        snmprec += page.snmprec.as_deref().unwrap_or_default();
        match &mut request {
            ReadRequest::Walk { after, limit, .. }
                if page.next.is_some() && page.next != *after && count < most =>
            {
                (*after, *limit) = (page.next, PAGE_LENGTH.min(most - count));
            }
            _ => break page,
        }
    };
    // A walk that gave nothing leaves an earlier file as it is.
    if let Some(path) = save.filter(|_| count > 0) {
        std::fs::write(&path, snmprec)
            .with_context(|| format!("cannot write {}", path.display()))?;
        note(&format!("saved {count} values in {}", path.display()));
    }
    let missing = last.missing.iter().map(|one| format!("{} ({})", one.oid, one.error.reason));
    match (&last.error, &last.next, Vec::from_iter(missing).join(", ").as_str()) {
        (Some(error), ..) if count == 0 => bail!("{}", error.message),
        (Some(error), ..) => bail!("only {count} values were read. {}", error.message),
        (None, Some(next), _) => {
            bail!("the walk was stopped after {count} values, at {next}; raise --limit")
        }
        (None, None, "") => Ok(()),
        (None, None, missing) => bail!("the device has no value for {missing}"),
    }
}
