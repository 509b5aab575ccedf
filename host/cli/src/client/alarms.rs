//! `trapline alarms`

use std::io::Write;

use anyhow::Result;
use trapline_control::{AlarmSearch, StandingAlarms};
use trapline_model::Severity;

use super::connection::Connection;
use super::word::one_of;
use crate::print::{print, print_json, print_table, table};
use crate::terminal::{note, printable};

#[derive(clap::Args)]
#[command(mut_args(global_if_for_connection))]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only the alarms of this rule
    #[arg(long)]
    name: Option<String>,
    /// Only those of this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only those that are at least so grave
    #[arg(long, value_parser = one_of::<Severity>(&["critical", "major", "minor", "warning", "info"]), ignore_case = true)]
    severity: Option<Severity>,
    /// How many to show [default: all]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=3_000_000))]
    limit: Option<u32>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// End an alarm by hand; a poll that still shows the fault raises it again
    Clear {
        /// The alarm's name
        name: String,
        /// The agent
        agent: String,
        /// The row or key [default: all of that name on the agent]
        index: Option<String>,
    },
}

/// So that they hold on either side of `clear`.
fn global_if_for_connection(arg: clap::Arg) -> clap::Arg {
    if arg.get_help_heading() == Some("Connection") { arg.global(true) } else { arg }
}

pub fn run(Args { action, name, agent, severity, limit, json, connection }: Args) -> Result<()> {
    if let Some(Action::Clear { name, agent, index }) = action {
        let reply = connection.open()?.clear_alarms(&name, &agent, index.as_deref())?;
        if json {
            return print_json(&reply.items_as_sent()?);
        }
        let cleared = reply.read()?.items;
        return print(|output| {
            cleared
                .iter()
                .try_for_each(|one| writeln!(output, "cleared: {}", printable(&one.message)))
        });
    }
    let limit = limit.map(|limit| limit as usize);
    let search = AlarmSearch { name, agent, severity, limit, ..AlarmSearch::default() };
    let reply = connection.open()?.standing_alarms(&search)?;
    let StandingAlarms { items, total, node, .. } = reply.read()?;
    let shown = items.len();
    if json {
        print_json(&reply.items_as_sent()?)?;
    } else {
        let rows = table!(items; severity, name, agent, index, since, message);
        print_table(&rows, "no alarm stands")?;
    }
    if total > shown {
        note(&format!("these are the first {shown} of {total}"));
    }
    if let Some(node) = node {
        note(&format!("these are of the agents that {node} polls; each node has its own"));
    }
    Ok(())
}
