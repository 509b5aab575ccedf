//! Builds a module in Rust.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use wit_component::ComponentEncoder;

use crate::module::project::Project;

const TARGET: &str = "wasm32-unknown-unknown";

const NO_SYSTEM: &str = "A module has no operating system: no files, network, threads, clock or C \
    library. Turn off the features that need one, or use another crate. For a crate that needs only \
    WASI's clock or random numbers, run `cargo build --release --target wasm32-wasip2`, and give \
    that .wasm file to `trapline module test` and `deploy`.";

/// Cargo knows whether there is anything to compile.
pub fn build(project: &Project) -> Result<Vec<u8>> {
    check_target(project)?;
    componentize(&fs::read(compile(project)?)?)
}

/// Run in the crate's folder, so that its own toolchain and settings count.
fn tool(project: &Project, variable: &str, program: &str) -> Command {
    project.command(env::var_os(variable).unwrap_or(program.into()))
}

/// Any other fault of the toolchain is for cargo to report.
fn check_target(project: &Project) -> Result<()> {
    let mut rustc = tool(project, "RUSTC", "rustc");
    let answer = rustc.args(["--print", "target-libdir", "--target", TARGET]).output();
    let Some(answer) = answer.ok().filter(|answer| answer.status.success()) else {
        return Ok(());
    };
    ensure!(
        Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir(),
        "Rust lacks the target {TARGET}; add it with\n\n  rustup target add {TARGET}"
    );
    Ok(())
}

/// Gives the path of the core module.
fn compile(project: &Project) -> Result<PathBuf> {
    let format = if io::stderr().is_terminal() { "json-diagnostic-rendered-ansi" } else { "json" };
    let mut cargo = tool(project, "CARGO", "cargo");
    cargo.args(["build", "--lib", "--release", "--target", TARGET, "--message-format", format]);
    cargo.args(anonymous_paths()).stdout(Stdio::piped());
    let mut child = cargo.spawn().map_err(|error| {
        anyhow!(
            "cannot run cargo: {error}; install Rust with rustup, and then run\n\n  \
            rustup toolchain install stable --target {TARGET}"
        )
    })?;
    let (mut module, mut needs_system) = (None, None);
    for line in child.stdout.take().into_iter().flat_map(|out| BufReader::new(out).split(b'\n')) {
        let message: Value = serde_json::from_slice(&line?).unwrap_or_default();
        let files = message["filenames"].as_array().into_iter().flatten();
        let wasm = files.filter_map(Value::as_str).find(|file| file.ends_with(".wasm"));
        module = wasm.map(PathBuf::from).or(module);
        if let Some(text) = message["message"]["rendered"].as_str() {
            let _ = io::stderr().write_all(text.as_bytes());
            needs_system = needs_system.or_else(|| crate_that_needs_a_system(&message));
        }
    }
    match (child.wait()?.success(), needs_system) {
        (true, _) => module.context("cargo built no .wasm file"),
        (false, Some(name)) => {
            bail!("the crate {name} does not build for {TARGET}.\n{NO_SYSTEM}")
        }
        (false, None) => bail!("{} does not build; cargo says why above", project.name),
    }
}

/// Panic messages name source files. The bytes must not depend on the user's home folder.
fn anonymous_paths() -> Option<String> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let sources = home.or_else(|| Some(env::home_dir()?.join(".cargo")))?.join("registry/src");
    let flag = toml::Value::from(format!("--remap-path-prefix={}=crates", sources.display()));
    Some(format!("--config=target.{TARGET}.rustflags=[{flag}]"))
}

/// A published crate compiles elsewhere, so an error in one is about the target.
fn crate_that_needs_a_system(message: &Value) -> Option<String> {
    let is_published = !message["package_id"].as_str()?.starts_with("path+");
    let text = message["message"]["rendered"].as_str()?;
    let is_about_system = is_published || text.contains("std::os::");
    let name = message["target"]["name"].as_str()?;
    (message["message"]["level"] == "error" && is_about_system).then(|| name.into())
}

fn componentize(module: &[u8]) -> Result<Vec<u8>> {
    const EXPORT: &[u8] = b"#describe";
    ensure!(
        module.windows(EXPORT.len()).any(|bytes| bytes == EXPORT),
        "the crate exports no module; name your type in trapline_sdk::export_filter! or export_formatter!"
    );
    let encoder = ComponentEncoder::default().validate(true).module(module);
    encoder.and_then(|mut encoder| encoder.encode()).map_err(|error| {
        match error.chain().find(|cause| cause.to_string().contains("import")) {
            Some(_) => anyhow!(
                "the crate calls what the sandbox does not offer: {}.\n{NO_SYSTEM}",
                error.root_cause()
            ),
            None => error.context("cannot make a component of the crate"),
        }
    })
}
