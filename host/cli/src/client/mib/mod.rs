//! `trapline mib`

mod add;
mod listing;
mod lookup;

use std::io::Write;

use anyhow::Result;
use trapline_api::MibFiles;

use self::listing::print_listing;
use crate::client::connection::Connection;
use crate::print::{print, print_json};
use crate::terminal::printable;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Upload MIB files, in any order; they take effect at once
    Add(add::Args),
    /// Show the modules that are loaded, and what each lacks
    List {
        /// Print JSON, with every missing name and problem
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Remove uploads whose names no monitor uses
    Remove {
        /// As in the FILE column of `trapline mib list`
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Turn numbers into a name, or a name into numbers; works with no collector too
    Lookup(lookup::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args {
        Args::Add(args) => add::run(args),
        Args::List { json, connection } => {
            let reply = connection.open()?.mibs()?;
            if json { print_json(&reply.as_sent()?) } else { print_listing(&reply.read()?) }
        }
        Args::Remove { names, connection } => {
            let files = names.into_iter().map(|name| (name, None)).collect();
            let deleted = connection.open()?.change_mibs(&MibFiles { files })?.read()?.deleted;
            print(|output| {
                deleted.iter().try_for_each(|name| writeln!(output, "removed {}", printable(name)))
            })
        }
        Args::Lookup(args) => lookup::run(args),
    }
}
