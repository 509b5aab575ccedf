//! `trapline status`

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use trapline_cluster::Status as ClusterStatus;
use trapline_control::Status;
use trapline_model::ledger::Stage;
use trapline_model::units::format_duration;

use super::connection::Connection;
use crate::print::{cell, print, print_json, rows, table};
use crate::terminal::{printable, write_table};

#[derive(clap::Args)]
pub struct Args {
    /// Print every counter as JSON
    #[arg(long)]
    json: bool,
    /// Afterwards, count from zero; /metrics goes on as it was
    #[arg(long)]
    reset: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { json, reset, connection }: Args) -> Result<()> {
    let client = connection.open()?;
    let (status, cluster_reply) = (client.status()?, client.cluster()?);
    let cluster = cluster_reply.read()?;
    if reset {
        client.reset_status()?;
    }
    if !json {
        let status = status.read()?;
        return print(|output| write_status(output, &status, &cluster));
    }
    let mut both = status.as_sent()?;
    if let Some(both) = both.as_object_mut().filter(|_| cluster.clustered) {
        both.insert("cluster".into(), cluster_reply.as_sent()?);
    }
    print_json(&both)
}

fn write_status(
    output: &mut impl Write,
    status: &Status,
    cluster: &ClusterStatus,
) -> io::Result<()> {
    let Status { version, revision, uptime_seconds, counted_seconds, delivery, .. } = status;
    let [uptime, counted] = [uptime_seconds, counted_seconds]
        .map(|&seconds| format_duration(Duration::from_secs(seconds)));
    write!(output, "trapline {}, up {uptime}, revision {revision}", printable(version))?;
    match counted_seconds == uptime_seconds {
        true => writeln!(output, "\n")?,
        false => writeln!(output, "; counting since a reset {counted} ago\n")?,
    }
    let lines = summary(status).into_iter().chain(cluster_summary(cluster));
    write_table(output, &Vec::from_iter(lines.map(|(title, text)| vec![title.into(), text])))?;

    let outputs = table!(
        delivery.outputs; name, written_records, queued_records, rejected_records, queued_bytes,
        oldest_seconds, seconds_until_full, seconds_until_caught_up, error, spool_error
    );
    let ledger = ["stage", "name", "in", "out", "filtered", "queued", "dropped"];
    for (title, rows) in [
        (
            "Members",
            table!(cluster.members; name, peer, zones, agents, partitions, revision, link_error),
        ),
        ("Recent moves", table!(cluster.moves; time, from, to, partitions, reason)),
        ("Sources", super::source::table(&status.sources)),
        ("Outputs", outputs),
        (
            "Orphaned backlogs; see `trapline output`",
            table!(delivery.orphans; name, queued_records, rejected_records, spool_bytes),
        ),
        (
            "Ready sets that are out of date; update each with `trapline enable NAME`",
            table!(status.outdated_sets; name, entries),
        ),
        ("Streams", table!(delivery.streams; name, readers, sent_bytes)),
        ("Modules", table!(status.modules; name, rows, faults, quarantined)),
        ("Ledger", rows(&ledger, status.ledger.iter().map(ledger_row))),
    ] {
        if rows.len() > 1 {
            writeln!(output, "\n{title}")?;
            write_table(output, &rows)?;
        }
    }
    Ok(())
}

fn ledger_row(
    Stage { stage, name, came_in, went_on, filtered, queued, dropped, .. }: &Stage,
) -> Vec<String> {
    let name = Some(name).filter(|name| !name.is_empty());
    let numbers = [came_in, went_on, filtered, queued].map(u64::to_string);
    [&[cell(stage), cell(&name)][..], &numbers, &[cell(dropped)]].concat()
}

fn summary(Status { entries, engine, .. }: &Status) -> Vec<(&'static str, String)> {
    let (agents, polls) = (&engine.agents, &engine.polls);
    let entries = BTreeMap::from_iter(entries.iter().map(|(kind, count)| (kind.key(), count)));
    let work = [
        ("started", polls.started),
        ("answered", polls.answered),
        ("values", polls.values),
        ("requests", polls.requests),
        ("retries", polls.retries),
        ("timeouts", polls.timeouts),
    ];
    let states = [("up", agents.up), ("down", agents.down), ("unknown", agents.unknown)];
    let paused = Some(("paused", agents.paused)).filter(|(_, count)| *count > 0);
    let mut lines = vec![
        ("Entries", counts(entries)),
        ("Agents", counts(states.into_iter().chain(paused))),
        ("Polls", counts(work)),
        ("Failed", counts(polls.failed.iter())),
        ("Missed", counts(polls.missed.iter())),
    ];
    lines.extend(engine.capped_socket_buffer_bytes.map(|bytes| {
        ("Buffers", format!("net.core.rmem_max caps each socket buffer at {} KiB", bytes >> 10))
    }));
    lines
}

fn cluster_summary(cluster: &ClusterStatus) -> Vec<(&'static str, String)> {
    let Some(node) = &cluster.node else { return Vec::new() };
    let polling = if node.polling { "polling" } else { "not polling" };
    let unowned = cluster.unowned.iter().map(|(zone, count)| match &**zone {
        "" => format!("{count} with no zone"),
        zone => format!("{count} in {zone}"),
    });
    vec![
        ("Node", format!("{}, {polling}", node.node)),
        ("etcd", node.error.as_ref().unwrap_or(&node.etcd).clone()),
        ("Unowned", list(unowned.collect())),
    ]
}

/// Such as `3 up, 1 down`.
fn counts<'a>(counters: impl IntoIterator<Item = (&'a str, impl Display)>) -> String {
    list(counters.into_iter().map(|(key, count)| format!("{count} {key}")).collect())
}

fn list(items: Vec<String>) -> String {
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
