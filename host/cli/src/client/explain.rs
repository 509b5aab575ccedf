//! `trapline poll` and `trapline explain`

use std::io::Write;

use anyhow::{Result, ensure};
use trapline_control::{ExplainedMonitor, Explanation, LastPoll, ModuleStep, PollOutcome, Polled};

use super::connection::Connection;
use crate::print::{cell, print, print_json, print_table, rows};
use crate::terminal::printable;

#[derive(clap::Args)]
pub struct PollArgs {
    /// The agent's name
    agent: String,
    /// By default, all that serve it
    monitor: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name
    agent: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn poll(PollArgs { agent, monitor, json, connection }: PollArgs) -> Result<()> {
    let reply = connection.open()?.poll_agent(&agent, monitor.as_deref())?;
    let Polled { monitors } = reply.read()?;
    let row = |PollOutcome { name, finished, last_poll, error }: &PollOutcome| {
        let poll = last_poll.as_ref().filter(|_| *finished);
        let outcome = match error {
            _ if !finished => "still under way",
            Some(error) => &error.message,
            None => "ok",
        };
        let (values, time) =
            (poll.map(|it| it.values), poll.map(|it| it.duration_ms.round() as u64));
        vec![cell(name), cell(&values), cell(&time), outcome.into()]
    };
    match json {
        true => print_json(&reply.as_sent()?)?,
        false => print_table(
            &rows(&["monitor", "values", "ms", "outcome"], monitors.iter().map(row)),
            "",
        )?,
    }
    let failed = monitors.iter().filter(|one| one.finished && one.error.is_some()).count();
    ensure!(failed == 0, "{failed} of {} polls failed", monitors.len());
    Ok(())
}

fn facts_of(monitor: &ExplainedMonitor) -> Vec<(&'static str, String)> {
    let mut facts = Vec::from_iter(monitor.when.clone().map(|when| ("polled", when)));
    for profile in &monitor.profiles {
        let sections = profile.sections.join(", ");
        facts.push(("profile", format!("{} ({}): {sections}", profile.name, profile.reason)));
    }
    if let Some(LastPoll { time, duration_ms, values }) = &monitor.last_poll {
        let outcome = monitor.error.as_ref().map(|error| format!(", failed: {}", error.reason));
        let outcome = outcome.unwrap_or_default();
        facts.push((
            "last poll",
            format!("{time}, {values} values in {duration_ms:.0} ms{outcome}"),
        ));
    }
    for (key, steps) in [("transform", &monitor.transforms), ("filter", &monitor.filters)] {
        for ModuleStep { module, purpose, came_in, went_on, filtered, .. } in steps {
            let counts =
                format!("{came_in} in, {went_on} out, {filtered} filtered, for all agents");
            let purpose = if purpose.is_empty() { String::new() } else { format!(" ({purpose})") };
            facts.push((key, format!("{module}{purpose}: {counts}")));
        }
    }
    for output in &monitor.outputs {
        let takes = match output.takes.as_str() {
            "all" => "every value",
            _ if monitor.filters.is_empty() => "every record",
            _ => "what the filters pass",
        };
        facts.push(("output", format!("{}, which takes {takes}", output.name)));
    }
    facts.extend(monitor.problems.iter().map(|problem| ("problem", problem.clone())));
    facts
}

pub fn run(Args { agent, json, connection }: Args) -> Result<()> {
    let reply = connection.open()?.explain_agent(&agent)?;
    if json {
        return print_json(&reply.as_sent()?);
    }
    let Explanation { agent, problems, monitors } = reply.read()?;
    let (state, credential) = (cell(&agent.state), &agent.credential);
    let mut lines = vec![format!(
        "{} at {}, with the credential {credential}: {state}",
        agent.name, agent.address
    )];
    lines.extend(problems.iter().map(|problem| format!("  ! {problem}")));
    lines.extend(problems.is_empty().then(|| "  Nothing keeps its data from arriving.".into()));
    for monitor in &monitors {
        let kind = if monitor.kind == "trap" { "trap monitor" } else { "monitor" };
        let verb = if monitor.serves { "serves it" } else { "does not serve it" };
        lines.extend([String::new(), format!("{kind} {} {verb}: {}", monitor.name, monitor.why)]);
        let facts = facts_of(monitor).into_iter().filter(|_| monitor.serves);
        lines.extend(facts.map(|(key, text)| format!("  {key:<10} {text}")));
    }
    print(|output| lines.iter().try_for_each(|line| writeln!(output, "{}", printable(line))))
}
