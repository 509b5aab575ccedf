//! `trapline profile`

mod add;
mod files;
mod listing;
mod test;
mod trial;

use std::io::Write;

use anyhow::{Result, ensure};
use trapline_api::{Client, LibraryFiles};

pub use self::files::{add_offline, read_files};
use crate::client::connection::Connection;
use crate::print::print;
use crate::terminal::printable;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add our TOML, Datadog's or Kentik's YAML, or snmp_exporter's snmp.yml to a library
    Add(add::Args),
    /// Show the libraries, or the profiles of one
    List(listing::ListArgs),
    /// Print a profile, or a library and what it could not honour; `standard` needs no collector
    Show(listing::ShowArgs),
    /// Remove libraries or profiles that no monitor uses
    Remove {
        #[arg(required = true, value_name = "LIBRARY[/PROFILE]")]
        names: Vec<String>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Show what a recording of a device would give, with no collector and no device
    Test(test::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args {
        Args::Add(args) => add::run(args),
        Args::List(args) => listing::list(args),
        Args::Show(args) => listing::show(args),
        Args::Remove { names, connection } => {
            let client = connection.open()?;
            names.iter().try_for_each(|name| {
                remove(&client, name)?;
                print(|output| writeln!(output, "removed {}", printable(name)))
            })
        }
        Args::Test(args) => test::run(args),
    }
}

/// Of `LIBRARY` or `LIBRARY/PROFILE`.
fn split(name: &str) -> (&str, Option<&str>) {
    name.split_once('/').map_or((name, None), |(library, profile)| (library, Some(profile)))
}

fn remove(client: &Client, name: &str) -> Result<()> {
    let (library, Some(profile)) = split(name) else {
        return Ok(client.remove_library(name).map(drop)?);
    };
    let files =
        client.library(library, Some(profile))?.read()?.profiles.into_iter().map(|it| it.file);
    let files = LibraryFiles { files: files.map(|file| (file, None)).collect() };
    let lost = client.change_library(library, &files, false, true)?.read()?.deleted.len();
    ensure!(
        lost <= 1,
        "{name} is one of {lost} profiles in its file; add that file again without it"
    );
    Ok(client.change_library(library, &files, false, false).map(drop)?)
}
