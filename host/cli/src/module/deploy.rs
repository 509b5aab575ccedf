//! `trapline module deploy`, `promote`, `rollback` and `remove`

use std::path::PathBuf;

use anyhow::Result;
use trapline_api::ModuleLimits;
use trapline_control::Deployed;
use trapline_sandbox::World;

use super::component::Component;
use super::target::Target;
use super::text::{say, short_digest, summarize};
use crate::client::connection::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// A component in any language [default: the module of this folder, built if need be]
    #[arg(value_name = "FILE.wasm")]
    file: Option<PathBuf>,
    /// What the configuration calls it [default: the name of the module or the file]
    #[arg(long)]
    name: Option<String>,
    /// Run it beside the version in use, on the same input, and only compare the two
    #[arg(long)]
    shadow: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    connection: Connection,
}

/// The host reads and checks them.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits, which otherwise stay as they were")]
struct Limits {
    /// Memory of each instance; at first 256MiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// Processor time for one batch; at first 200ms
    #[arg(long, value_name = "DURATION")]
    time: Option<String>,
    /// What one call may return; at first 64MiB
    #[arg(long, value_name = "SIZE")]
    output: Option<String>,
    /// Log lines a second; at first 20
    #[arg(long, value_name = "N")]
    log_rate: Option<String>,
}

pub fn run(Args { file, name, shadow, limits, connection }: Args) -> Result<()> {
    // First, since a build may take a minute.
    let client = connection.open()?;
    let Component { name, bytes, .. } = Component::get(file.as_deref(), name)?;
    let Limits { memory, time, output, log_rate } = limits;
    let limits = ModuleLimits { memory, time, output, log_rate };
    print_outcome("deployed", &client.deploy_module(&name, &bytes, limits, shadow)?.read()?)
}

pub fn promote(target: &Target) -> Result<()> {
    let name = target.name()?;
    print_outcome("promoted", &target.connection.open()?.promote_module(&name)?.read()?)
}

pub fn roll_back(target: &Target) -> Result<()> {
    let name = target.name()?;
    print_outcome("rolled back to", &target.connection.open()?.roll_back_module(&name)?.read()?)
}

pub fn remove(connection: &Connection, name: &str, shadow: bool) -> Result<()> {
    connection.open()?.remove_module(name, shadow)?.read()?;
    say(&format!("removed {}{name}", if shadow { "the shadow of " } else { "" }))
}

fn print_outcome(done: &str, deployed: &Deployed) -> Result<()> {
    let Deployed { name, world, version, shadow, used_by, .. } = deployed;
    let role = if *shadow { " as a shadow" } else { "" };
    let mut lines =
        vec![format!("{done} {name} {version} ({}){role}", short_digest(&deployed.digest))];
    lines.push(match (used_by.is_empty(), *world == World::Filter) {
        (false, _) => format!("used by {}", summarize(used_by)),
        (true, true) => format!("nothing uses it yet; give a monitor filters = [{name:?}]"),
        (true, false) => format!("nothing uses it yet; give an output format = {name:?}"),
    });
    match (&*deployed.state, &deployed.state_reason) {
        ("carried-over", _) => lines.push("state was carried over".into()),
        (_, Some(reason)) => lines.push(format!("state was reset: {reason}")),
        _ => {}
    }
    if *shadow {
        lines.push(format!(
                "compare with `trapline module inspect {name}`, and then `trapline module promote {name}`"
            ));
    }
    say(&lines.join("\n"))
}
