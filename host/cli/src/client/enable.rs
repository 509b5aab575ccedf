//! `trapline enable`: ready sets of monitors.

use std::io::Write;

use anyhow::Result;
use trapline_config::Kind;
use trapline_control::{Enabled, Set};

use super::applied;
use super::connection::Connection;
use crate::print::print;
use crate::terminal::{note, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// system, traps, interfaces, devices, host-resources, ups or alarms, with those that they need [default: all]
    #[arg(value_name = "SET", value_parser = set_name, value_delimiter = ',')]
    sets: Vec<&'static str>,
    /// Say what each set collects, and call no collector
    #[arg(long, conflicts_with_all = ["print", "dry_run", "replace"])]
    list: bool,
    /// Print the sets as a document to edit and apply, and call no collector
    #[arg(long, conflicts_with_all = ["dry_run", "replace"])]
    print: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also overwrite the entries that have been edited
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    connection: Connection,
}

fn set_name(text: &str) -> Result<&'static str, String> {
    Set::named(text).map(|set| set.name)
}

pub fn run(args: Args) -> Result<()> {
    let sets = Set::with_needs(&args.sets);
    if args.list {
        return print_list(&sets);
    } else if args.print {
        let text = Vec::from_iter(sets.iter().map(|set| set.document)).join("\n");
        return print(|output| output.write_all(text.as_bytes()));
    }

    let (client, names) =
        (args.connection.open()?, Vec::from_iter(sets.iter().map(|set| set.name)));
    let Enabled { applied, kept } =
        client.enable_sets(&names, args.replace, args.dry_run)?.read()?;
    applied::summarize(&applied)?;
    if kept > 0 {
        note(&format!("{kept} entries exist already, and are left as they are; see --replace"));
    }
    let entries = client.status()?.read()?.entries;
    if entries.get(&Kind::Agents) == Some(&0) {
        note("there is no agent yet; add some with `trapline discover`, `apply` or `import`");
    }
    if entries.get(&Kind::Outputs) == Some(&0) {
        note(
            "there is no output yet, so only `trapline tail` shows the records; to keep them, apply \
            `outputs.log = { type = \"file\", path = \"records.jsonl\" }`",
        );
    }
    Ok(())
}

fn print_list(sets: &[&Set]) -> Result<()> {
    let mut rows = vec![["SET", "NEEDS", "COLLECTS"].map(String::from).into()];
    rows.extend(sets.iter().map(|set| {
        let needs = if set.needs.is_empty() { "-".into() } else { set.needs.join(",") };
        vec![set.name.into(), needs, set.about().into()]
    }));
    print(|output| write_table(output, &rows))
}
