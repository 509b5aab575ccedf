//! `trapline module build`

mod js;
mod python;
mod rust;
mod steps;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::steps::write;
use super::project::{Manifest, Project};
use super::text::say;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the component [default: NAME.wasm in the module's folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(Args { out }: Args) -> Result<()> {
    let project = Project::find()?;
    let path = out.unwrap_or_else(|| project.component_path());
    let size = build(&project, &path)?.len().div_ceil(1024);
    say(&format!("built {} ({size} KiB)", path.display()))
}

/// Writes the component, and gives it. It is compiled only if its sources have changed.
pub fn build(project: &Project, out: &Path) -> Result<Vec<u8>> {
    let component = match &project.manifest {
        Manifest::Rust => rust::build(project)?,
        Manifest::Js(script) => js::build(project, script)?,
        Manifest::Python(script, packages) => python::build(project, script, packages)?,
    };
    fs::write(out, &component).with_context(|| format!("cannot write {}", out.display()))?;
    Ok(component)
}
