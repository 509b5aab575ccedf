//! `trapline enable`: ready sets of monitors.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde_json::Value;
use trapline_api::Client;
use trapline_config::{Kind, Quoted};
use trapline_control::{SETS, Set};

use super::applied;
use super::connection::Connection;
use crate::print::print;
use crate::terminal::{note, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// system, traps, interfaces, devices, host-resources or ups, with those that they need [default: all]
    #[arg(value_name = "SET", value_parser = set_name, value_delimiter = ',')]
    sets: Vec<&'static str>,
    /// Say what each set collects, and call no host
    #[arg(long, conflicts_with_all = ["print", "dry_run", "replace"])]
    list: bool,
    /// Print the sets as a document to edit and apply, and call no host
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
    let names = SETS.map(|set| set.name);
    let found = names.iter().find(|name| name.eq_ignore_ascii_case(&text.replace('_', "-")));
    let unknown = || format!("there is no set {}; there are {}", Quoted(text), names.join(", "));
    found.copied().ok_or_else(unknown)
}

pub fn run(args: Args) -> Result<()> {
    let is_named = |set: &&Set| args.sets.is_empty() || args.sets.contains(&set.name);
    let needed: Vec<_> = SETS.iter().filter(is_named).flat_map(|set| set.needs).collect();
    let sets = SETS.iter().filter(|set| is_named(set) || needed.contains(&&set.name));
    if args.list {
        return print_list(sets);
    }
    let text = Vec::from_iter(sets.map(|set| set.document)).join("\n");
    if args.print {
        return print(|output| output.write_all(text.as_bytes()));
    }

    let client = args.connection.open()?;
    let mut document: Value = toml::from_str(&text)?;
    let kept = if args.replace { 0 } else { leave_out_existing(&client, &mut document)? };
    applied::summarize(
        &client.apply(&serde_json::to_vec(&document)?, args.dry_run, false)?.read()?,
    )?;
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

/// But for those that are as an earlier release made them. Gives their number.
fn leave_out_existing(client: &Client, document: &mut Value) -> Result<usize> {
    let outdated = client.status()?.read()?.outdated_sets;
    let outdated = BTreeSet::from_iter(outdated.into_iter().flat_map(|set| set.entries));
    let mut count = 0;
    for &kind in Kind::ALL {
        let Some(Value::Object(entries)) = document.get_mut(kind.key()) else { continue };
        let stored = client.entries(kind)?;
        let names = stored.iter().map(|item| &*item.name);
        let kept = names.filter(|name| !outdated.contains(&format!("{kind}.{name}")));
        count += kept.filter_map(|name| entries.remove(name)).count();
    }
    Ok(count)
}

fn print_list<'a>(sets: impl Iterator<Item = &'a Set>) -> Result<()> {
    let mut rows = vec![["SET", "NEEDS", "COLLECTS"].map(String::from).into()];
    rows.extend(sets.map(|Set { name, needs, document, .. }| {
        let needs = if needs.is_empty() { "-".into() } else { needs.join(",") };
        let summary = document.lines().next().and_then(|line| line.split_once(": "));
        vec![(*name).into(), needs, summary.map_or("", |(_, summary)| summary).into()]
    }));
    print(|output| write_table(output, &rows))
}
