//! `trapline profile add`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use trapline_api::LibraryFiles;
use trapline_control::ChangedLibrary;

use super::files::{read_files, write_skipped};
use crate::client::connection::Connection;
use crate::module::count;
use crate::print::{print, print_json};
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct Args {
    /// It is made if there is none of this name
    library: String,
    /// Files, or folders of them. Each takes the place of one of its name
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also remove the library's other files
    #[arg(long)]
    prune: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { library, paths, prune, dry_run, json, connection }: Args) -> Result<()> {
    let read = read_files(&paths)?;
    let files = read.texts.into_iter().map(|(file, text)| (file, Some(text))).collect();
    let reply =
        connection.open()?.change_library(&library, &LibraryFiles { files }, prune, dry_run);
    let mut done = reply?.read()?;
    done.skipped.splice(..0, read.refused);
    if json {
        return print_json(&serde_json::to_value(done)?);
    }
    let ChangedLibrary { added, deleted, profiles, skipped, .. } = done;
    let mut summary = format!("{} added", count(added.len() as u64, "profile"));
    if !deleted.is_empty() {
        summary += &format!(", {} removed", deleted.len());
    }
    let (start, has) = if dry_run { ("dry run: ", "would have") } else { ("", "has") };
    print(|output| {
        write_skipped(output, &skipped)?;
        writeln!(output, "{start}{summary}; {} {has} {profiles}", printable(&library))
    })
}
