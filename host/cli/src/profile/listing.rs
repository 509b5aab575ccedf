//! `trapline profile list` and `trapline profile show`

use std::io::Write;

use anyhow::{Error, Result};
use trapline_config::Config;
use trapline_control::LibraryListing;
use trapline_profile::{Library, STANDARD};

use super::files::write_skipped;
use super::split;
use crate::client::connection::Connection;
use crate::print::{cell, print, print_json, print_table, rows};
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Show its profiles
    library: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    #[arg(value_name = "LIBRARY[/PROFILE]")]
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn list(ListArgs { library, json, connection }: ListArgs) -> Result<()> {
    if let Some(name) = library {
        return show(ShowArgs { name, json, connection });
    }
    let reply = connection.open()?.libraries()?;
    if json {
        return print_json(&reply.items_as_sent()?);
    }
    let row = |LibraryListing { name, used_by, profiles, skipped, .. }| {
        let used_by = cell(&Some(used_by).filter(|all: &Vec<_>| !all.is_empty()));
        vec![cell(&name), cell(&Vec::len(&profiles)), cell(&Vec::len(&skipped)), used_by]
    };
    let heading = ["library", "profiles", "not_honoured", "used_by"];
    print_table(&rows(&heading, reply.read()?.items.into_iter().map(row)), "")
}

pub fn show(ShowArgs { name, json, connection }: ShowArgs) -> Result<()> {
    let listing = match split(&name) {
        (STANDARD, profile) if profile.is_some() || !json => {
            LibraryListing::new(Library::standard(), profile, &Config::default())
                .map_err(Error::msg)?
        }
        (library, profile) => connection.open()?.library(library, profile)?.read()?,
    };
    if json {
        return print_json(&serde_json::to_value(listing)?);
    }
    if let Some(text) = listing.profiles.iter().find_map(|profile| profile.text.as_ref()) {
        write_skipped(&mut std::io::stderr(), &listing.skipped)?;
        let line = |line: &str| printable(&line.replace('\t', "    ")).to_string();
        return print(|output| text.lines().try_for_each(|it| writeln!(output, "{}", line(it))));
    }
    let profiles = listing.profiles.iter().map(|profile| {
        let by = if profile.matches.is_empty() { "name" } else { "match" };
        vec![cell(&profile.name), by.into(), profile.about.clone()]
    });
    print_table(&rows(&["profile", "chosen_by", "about"], profiles), "it has no profiles")?;
    print(|output| write_skipped(output, &listing.skipped))
}
