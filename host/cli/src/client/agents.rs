//! `trapline agents` and `trapline probe`

use std::io::Write;

use anyhow::{Result, ensure};
use trapline_control::{AgentCheck, AgentState, AgentSummary, Fleet, Search, System};

use super::connection::Connection;
use super::word::one_of;
use crate::print::{cell, print, print_json, print_table, rows};
use crate::terminal::{note, printable, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// Words to find in names, addresses, groups, credentials and labels
    words: Vec<String>,
    /// Only the agents in this state
    #[arg(long, value_parser = one_of::<AgentState>(&["up", "down", "unknown", "elsewhere", "paused"]), ignore_case = true)]
    state: Option<AgentState>,
    /// In order of round-trip time, instead of name
    #[arg(long)]
    slowest: bool,
    /// How many to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct ProbeArgs {
    /// The agent's name
    agent: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { words, state, slowest, limit, json, connection }: Args) -> Result<()> {
    let (words, limit) = (words.join(" "), usize::from(limit));
    let search = Search { words, state, slowest_first: slowest, offset: 0, limit };
    let reply = connection.open()?.search_agents(&search)?;
    let Fleet { items, total, .. } = reply.read()?;
    if json {
        print_json(&reply.items_as_sent()?)?;
    } else {
        let row = |AgentSummary { name, address, state, rtt_ms, error, refused_traps, .. }| {
            let error = error.map(|error| error.message).or(refused_traps.map(|one| one.message));
            vec![cell(&name), address, cell(&state), cell(&rtt_ms), cell(&error)]
        };
        let keys = ["name", "address", "state", "rtt_ms", "error"];
        print_table(&rows(&keys, items.into_iter().map(row)), "no agent fits")?;
    }
    if total > limit {
        note(&format!("these are the first {limit} of {total}; search, or raise --limit"));
    }
    Ok(())
}

pub fn probe(ProbeArgs { agent, json, connection }: ProbeArgs) -> Result<()> {
    let reply = connection.open()?.check_agent(&agent)?;
    if json {
        print_json(&reply.as_sent()?)?;
    }
    let AgentCheck { ok, message, rtt_ms, system, .. } = reply.read()?;
    ensure!(ok, "{message}");
    if json {
        return Ok(());
    }
    let mut facts = system.map(describe).unwrap_or_default();
    facts.push(vec!["rtt-ms".into(), cell(&rtt_ms)]);
    print(|output| writeln!(output, "{}", printable(&message)).and(write_table(output, &facts)))
}

fn describe(
    System { name, description, object_id, location, uptime_seconds }: System,
) -> Vec<Vec<String>> {
    let facts = [
        ("description", description),
        ("location", location),
        ("name", name),
        ("object-id", object_id),
        ("uptime-seconds", uptime_seconds.map(|seconds| seconds.to_string())),
    ];
    facts.into_iter().filter_map(|(key, value)| Some(vec![key.into(), value?])).collect()
}
