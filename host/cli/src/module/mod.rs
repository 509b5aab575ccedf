//! `trapline module`

mod build;
mod component;
mod deploy;
mod difference;
mod inspect;
mod new;
mod polls;
mod project;
mod recording;
mod replay;
mod target;
mod test;
mod text;

use anyhow::Result;

use self::target::Target;
pub use self::text::count;
use crate::client::connection::Connection;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a folder with a working filter or formatter, and its tests
    New(new::Args),
    /// Compile the module of this folder to NAME.wasm
    Build(build::Args),
    /// Run the module in the sandbox over recorded input, and compare what it gives
    Test(test::Args),
    /// Check the module, and put it to work on a running collector
    Deploy(deploy::Args),
    /// Show the modules of a collector
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Show a module's cost, faults and versions, and how its shadow differs
    Inspect {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Show the latest lines that a module has logged, and its faults
    Logs {
        /// Those of the shadow
        #[arg(long)]
        shadow: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Make the shadow the version in use
    Promote(Target),
    /// Discard the version in use, and go back to the one before
    Rollback(Target),
    /// Remove every deployed version of a module; a built-in one of that name comes back
    Remove {
        /// The module
        name: String,
        /// Remove only the shadow
        #[arg(long)]
        shadow: bool,
        #[command(flatten)]
        connection: Connection,
    },
}

pub fn run(args: Args) -> Result<()> {
    match args {
        Args::New(args) => new::run(args),
        Args::Build(args) => build::run(args),
        Args::Test(args) => test::run(args),
        Args::Deploy(args) => deploy::run(args),
        Args::List { json, connection } => inspect::list(&connection, json),
        Args::Inspect { json, target } => inspect::inspect(&target, json),
        Args::Logs { shadow, json, target } => inspect::logs(&target, shadow, json),
        Args::Promote(target) => deploy::promote(&target),
        Args::Rollback(target) => deploy::roll_back(&target),
        Args::Remove { name, shadow, connection } => deploy::remove(&connection, &name, shadow),
    }
}
