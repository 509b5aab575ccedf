//! `trapline import`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use trapline_config::{Problems, Quoted};
use trapline_discovery::{Inventory, Options, Skipped};
use trapline_model::terminal::printable_json;

use super::connection::Connection;
use super::{applied, import_snmptt};
use crate::print::{print, print_json};
use crate::settings::read_document;
use crate::terminal::{list_faults, note};

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = "\
The file needs a column of addresses, and may have `name`, `port`, `credential`, `group` and `zone`.
Other columns become labels, except those that look like secrets. Rows with no address are skipped."
)]
pub struct Args {
    #[command(subcommand)]
    other: Option<Other>,
    /// The CSV file, or - for standard input
    #[arg(required = true)]
    file: Option<PathBuf>,
    /// The credential of the rows that name none
    #[arg(long, value_name = "NAME")]
    credential: Option<String>,
    /// The file's character set, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    charset: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

/// Where an import goes.
#[derive(clap::Args)]
pub struct Destination {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the entries as a document for `apply`, and call no collector
    #[arg(long, conflicts_with = "dry_run")]
    pub print: bool,
    /// Print the whole diff as JSON
    #[arg(long, conflicts_with = "print")]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Turn the events of SNMPTT into trap monitors, and list what has no equivalent
    Snmptt(import_snmptt::Args),
}

pub fn run(args: Args) -> Result<()> {
    let Args { other, file, credential, charset, destination } = args;
    let Destination { dry_run, print, json, connection } = destination;
    if let Some(Other::Snmptt(args)) = other {
        return import_snmptt::run(args);
    }
    let file = file.unwrap_or_default();
    let name = || file.display().to_string();
    let sheet = read_document(&file).with_context(name)?;
    let options = Options { credential: credential.as_deref(), charset: charset.as_deref() };
    let inventory = Inventory::read(&sheet, options).with_context(name)?;
    note_omissions(&inventory);
    if print {
        return print_document(&inventory);
    }
    drop(inventory);
    let reply = connection.open()?.import(&sheet, options, dry_run)?;
    if json { print_json(&reply.as_sent()?) } else { applied::summarize(&reply.read()?.applied) }
}

fn note_omissions(inventory: &Inventory) {
    for heading in &inventory.secrets {
        note(&format!("the column {} looks like a secret, and is left out", Quoted(heading)));
    }
    for Skipped { line, name } in &inventory.skipped {
        let row = name.as_ref().map_or("the row".into(), |name| Quoted(name).to_string());
        note(&format!("line {line}: {row} has no address, and is skipped"));
    }
    if inventory.skipped_omitted > 0 {
        note(&format!("{} more rows have no address, and are skipped", inventory.skipped_omitted));
    }
}

fn print_document(inventory: &Inventory) -> Result<()> {
    let faults = inventory.faults_with(&Problems::default());
    ensure!(
        faults.is_empty(),
        list_faults("nothing was changed", faults.listed(), faults.omitted())
    );
    let document = BTreeMap::from([("agents", BTreeMap::from_iter(inventory.agents()))]);
    let text = serde_json::to_string_pretty(&document)?;
    print(|output| writeln!(output, "{}", printable_json(&text)))
}
