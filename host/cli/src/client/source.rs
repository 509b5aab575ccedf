//! `trapline source`

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use trapline_control::{SourceState, SourceStatus};

use super::connection::Options;
use super::discover::describe;
use crate::print::{cell, print, print_json, print_table, rows};
use crate::progress::Progress;
use crate::terminal::{note, printable};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Args {
    /// Show each source, with its last run and error
    List(Options),
    /// Run a source now, and wait for it
    Run {
        /// The source
        name: String,
        #[command(flatten)]
        options: Options,
    },
    /// Let a sync that is held remove its agents, and wait for it
    Approve {
        /// The source
        name: String,
        #[command(flatten)]
        options: Options,
    },
}

pub fn run(args: Args) -> Result<()> {
    match args {
        Args::List(options) => list(options),
        Args::Run { name, options } => run_now(&name, false, options),
        Args::Approve { name, options } => run_now(&name, true, options),
    }
}

pub fn table(sources: &[SourceStatus]) -> Vec<Vec<String>> {
    let row = |source: &SourceStatus| {
        let SourceStatus { name, method, state, node, last_run, found, held, .. } = source;
        let state = match node.as_ref().filter(|_| *state == SourceState::Elsewhere) {
            Some(node) => format!("on {node}"),
            None => cell(state),
        };
        let held = (*held > 0)
            .then(|| format!("would remove {held} agents; see `trapline source approve`"));
        vec![
            cell(name),
            cell(method),
            state,
            cell(last_run),
            cell(found),
            cell(&source.error.clone().or(held)),
        ]
    };
    rows(&["name", "type", "state", "last_run", "found", "error"], sources.iter().map(row))
}

fn list(Options { json, connection }: Options) -> Result<()> {
    let reply = connection.open()?.status()?;
    if json {
        return print_json(&reply.as_sent()?["sources"]);
    }
    let sources = reply.read()?.sources;
    print_table(&table(&sources), "there is no source")?;
    sources.iter().for_each(write_notes);
    Ok(())
}

fn write_notes(SourceStatus { name, notes, held, held_agents, .. }: &SourceStatus) {
    notes.iter().for_each(|text| note(&format!("{name}: {text}")));
    if *held > 0 {
        let more = if *held > held_agents.len() { ", and more" } else { "" };
        note(&format!("{name} would remove {}{more}", held_agents.join(", ")));
    }
}

fn run_now(name: &str, approves: bool, Options { json, connection }: Options) -> Result<()> {
    let client = connection.open()?;
    let mut reply = client.run_source(name, approves)?;
    let (mut status, (progress, tell)) = (reply.read()?, Progress::told());
    while status.state == SourceState::Running {
        tell(status.progress.map_or_else(|| "running".into(), describe));
        std::thread::sleep(POLL_INTERVAL);
        reply = client.source_status(name)?;
        status = reply.read()?;
    }
    drop(progress);
    match json {
        true => print_json(&reply.as_sent()?)?,
        false => write_notes(&status),
    }
    let SourceStatus { state, error, held, found, created, updated, deleted, .. } = status;
    ensure!(state != SourceState::Elsewhere, "another node has taken the source over");
    if let Some(error) = error {
        bail!("nothing was changed: {error}");
    }
    ensure!(
        held == 0,
        "nothing was changed, since {held} agents would be removed; if that is right, run \
        `trapline source approve {}`",
        printable(name)
    );
    if json {
        return Ok(());
    }
    print(|output| {
        writeln!(output, "{found} found: {created} created, {updated} updated, {deleted} deleted")
    })
}
