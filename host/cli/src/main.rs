//! The `trapline` binary: a collector, and the commands that talk to one.

mod check;
mod client;
mod cluster;
mod demo;
mod documents;
mod environment;
mod health;
mod host;
mod logging;
mod mib_folders;
mod module;
mod print;
mod profile;
mod progress;
mod reference;
mod run;
mod settings;
mod signals;
mod simulate;
mod snmptt;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// With glibc's, a fifth of the time of polling a large fleet goes to searching its free lists.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// How long freed pages are kept. By default, a burst of records leaves 90 MiB of them behind.
const PURGE_DELAY_MS: std::ffi::c_long = 10;

/// An SNMP collector with sandboxed filters
#[derive(Parser)]
#[command(
    name = "trapline",
    version,
    after_help = "\
To begin:
  trapline demo                      watch simulated devices, and look around the console
  trapline run                       start a collector; then, in another terminal:
  trapline console                   a link that opens its console, signed in"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a collector: poll agents, receive traps and serve the API
    Run(Box<run::Args>),
    /// Watch simulated devices flap, reboot and go silent, with nothing to set up
    Demo(demo::Args),
    /// Print a link that opens the web console, signed in
    Console(client::connection::Connection),
    /// Check documents as an apply would, with no collector
    Check(check::Args),
    /// Merge TOML or JSON documents into the configuration, all or nothing
    Apply(client::apply::Args),
    /// Show how the configuration differs from documents, and exit with 1 if it does
    Diff(client::diff::Args),
    /// Scan a network, and add the devices that answer as agents
    Discover(client::discover::Args),
    /// List, run and approve the sources of agents: scans, NetBox and HTTP
    #[command(subcommand)]
    Source(client::source::Args),
    /// Add the agents of a CSV file, or the events of SNMPTT, all or nothing
    Import(client::import::Args),
    /// Turn on ready sets of monitors: system, traps, interfaces, devices, host resources, UPS, alarms
    Enable(client::enable::Args),
    /// Show the entries of one kind, or one entry
    Get(client::get::Args),
    /// Delete an entry that nothing uses
    Delete(client::delete::Args),
    /// Print the whole configuration, with secrets masked
    Export(client::export::Args),
    /// Show who changed the configuration and when, or what one revision changed
    History(client::history::Args),
    /// Make the configuration what it was after an earlier revision
    Rollback(client::history::RollbackArgs),
    /// Write the configuration, modules, MIBs and profiles to one encrypted file
    Backup(client::backup::Args),
    /// Make the configuration, modules, MIBs and profiles those of a backup, all or nothing
    Restore(client::backup::RestoreArgs),
    /// Show how agents are doing: state, round-trip time and the latest error
    Agents(client::agents::Args),
    /// Show the alarms that stand, or clear one by hand
    Alarms(client::alarms::Args),
    /// Try an agent's credential on the device, and say what is wrong
    Probe(client::agents::ProbeArgs),
    /// Read from an agent now, through the collector, with its stored credential
    #[command(subcommand)]
    Snmp(client::snmp::Args),
    /// Poll an agent now
    Poll(client::explain::PollArgs),
    /// Say which monitors serve an agent and why, how their polls went, and where the values go
    Explain(client::explain::Args),
    /// Show counters, outputs and the ledger
    Status(client::status::Args),
    /// Exit with 0 if a collector is ready; it needs no token
    Health(health::Args),
    /// Print records as they pass, as JSON lines
    Tail(client::tail::Args),
    /// List, send again, move and discard the records that outputs have not delivered
    #[command(subcommand)]
    Output(client::output::Args),
    /// Write, test, deploy and inspect filters and formatters
    #[command(subcommand)]
    Module(module::Args),
    /// Add, list and remove MIBs, and look up names
    #[command(subcommand)]
    Mib(client::mib::Args),
    /// Add, list, show, remove and try device profiles
    #[command(subcommand)]
    Profile(profile::Args),
    /// Make, list and revoke named tokens
    #[command(subcommand)]
    Token(client::token::Args),
    /// Move a collector's store into a cluster, or out of one
    #[command(subcommand)]
    Cluster(cluster::Args),
    /// Simulate agents or trap senders on loopback, for tests and benchmarks
    #[command(subcommand)]
    Simulate(simulate::Args),
    /// Print a JSON Schema, or the OpenAPI document
    Schema { which: reference::Schema },
    /// Print a script with which a shell completes commands and flags
    #[command(after_help = "For bash:  source <(trapline completions bash)")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    let (mut success, mut failure) = (ExitCode::SUCCESS, ExitCode::FAILURE);
    let result = match Cli::parse().command {
        Command::Run(args) => run::run(*args),
        Command::Demo(args) => demo::run(args),
        Command::Console(connection) => client::token::console(connection),
        Command::Check(args) => check::run(args),
        Command::Apply(args) => client::apply::run(args),
        Command::Diff(args) => {
            failure = ExitCode::from(2);
            client::diff::run(args).map(|differs| success = ExitCode::from(u8::from(differs)))
        }
        Command::Discover(args) => client::discover::run(args),
        Command::Source(args) => client::source::run(args),
        Command::Import(args) => client::import::run(args),
        Command::Enable(args) => client::enable::run(args),
        Command::Get(args) => client::get::run(args),
        Command::Delete(args) => client::delete::run(args),
        Command::Export(args) => client::export::run(args),
        Command::History(args) => client::history::run(args),
        Command::Rollback(args) => client::history::roll_back(args),
        Command::Backup(args) => client::backup::back_up(args),
        Command::Restore(args) => client::backup::restore(args),
        Command::Agents(args) => client::agents::run(args),
        Command::Alarms(args) => client::alarms::run(args),
        Command::Probe(args) => client::agents::probe(args),
        Command::Snmp(args) => client::snmp::run(args),
        Command::Poll(args) => client::explain::poll(args),
        Command::Explain(args) => client::explain::run(args),
        Command::Status(args) => client::status::run(args),
        Command::Health(args) => health::run(args),
        Command::Tail(args) => client::tail::run(args),
        Command::Output(args) => client::output::run(args),
        Command::Module(args) => module::run(args),
        Command::Mib(args) => client::mib::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Token(args) => client::token::run(args),
        Command::Cluster(args) => cluster::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Schema { which } => reference::schema(which),
        Command::Completions { shell } => reference::completions(shell, Cli::command()),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            let text = error
                .downcast_ref()
                .map_or_else(|| format!("{error:#}"), client::connection::explain);
            let lines: Vec<_> = text.lines().map(terminal::printable).collect();
            // If even this cannot be written, the exit code still tells.
            let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
            failure
        }
        _ => success,
    }
}

/// As in `trapline tail | head`. Network errors come as text, and so never match.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
