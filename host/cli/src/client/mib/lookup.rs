//! `trapline mib lookup`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;
use serde_json::json;
use trapline_api::Reply;
use trapline_mib::{Lookup, Mibs};

use crate::client::connection::{Connection, is_unreachable};
use crate::mib_folders;
use crate::print::{cell, print, print_json};
use crate::terminal::{note, printable, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// Such as 1.3.6.1.2.1.2.2.1.8.3, ifOperStatus or IF-MIB::ifOperStatus.3
    #[arg(required = true, value_name = "OID")]
    oids: Vec<String>,
    /// Ask no collector; use the built-in names and the system's MIB folders
    #[arg(long)]
    offline: bool,
    /// Also use the MIBs in this folder; may be repeated, and implies --offline
    #[arg(long, value_name = "DIR")]
    mib_dir: Vec<PathBuf>,
    /// Leave the system's MIB folders out when no collector is asked
    #[arg(long, env = "TRAPLINE_NO_SYSTEM_MIBS", value_parser = BoolishValueParser::new())]
    no_system_mibs: bool,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<()> {
    let asked = (!args.offline && args.mib_dir.is_empty()).then(|| ask_host(&args));
    let replies = match asked {
        Some(Err(error)) if is_unreachable(&error) => {
            note("no collector was reached, so the MIBs that were added to one are not used");
            None
        }
        asked => asked.transpose()?,
    };
    let found = match replies {
        Some(replies) if args.json => {
            return print_json(&replies.iter().map(Reply::as_sent).collect::<Result<_, _>>()?);
        }
        Some(replies) => replies.iter().map(Reply::read).collect::<Result<_, _>>()?,
        None => look_up_here(&args)?,
    };
    if args.json {
        return print_json(&json!(found));
    }
    print(|output| {
        found.iter().enumerate().try_for_each(|(position, one)| {
            output.write_all(if position > 0 { b"\n" } else { b"" })?;
            write_lookup(output, one)
        })
    })
}

fn ask_host(args: &Args) -> Result<Vec<Reply<Lookup>>> {
    let client = args.connection.open()?;
    args.oids.iter().map(|oid| Ok(client.look_up(oid)?)).collect()
}

fn look_up_here(args: &Args) -> Result<Vec<Lookup>> {
    let files = mib_folders::read(&args.mib_dir, !args.no_system_mibs, |text| note(&text))?;
    let mibs = Mibs::load(&files);
    let look_up =
        |oid: &String| trapline_control::look_up(&mibs, oid).map_err(|cause| anyhow!(cause));
    args.oids.iter().map(look_up).collect()
}

fn write_lookup(output: &mut impl Write, found: &Lookup) -> io::Result<()> {
    let values = found.enumeration.iter().map(|(number, name)| format!("{name}({number})"));
    let joined = |words: &[String], separator| (!words.is_empty()).then(|| words.join(separator));
    let facts = [
        ("kind", Some(cell(&found.kind))),
        ("type", found.type_name.clone()),
        ("values", joined(&Vec::from_iter(values), " ")),
        ("units", found.units.clone()),
        ("indexed by", joined(&found.index_names, ",")),
        ("index", found.index_display.clone()),
    ];
    let rows = facts.into_iter().filter_map(|(key, value)| Some(vec![format!("  {key}"), value?]));
    writeln!(output, "{}", printable(&format!("{} = {}", found.name, found.oid)))?;
    write_table(output, &Vec::from_iter(rows))?;
    let description = found.description.as_deref().unwrap_or_default();
    description.lines().try_for_each(|line| writeln!(output, "  {}", printable(line.trim())))
}
