//! `trapline module test`

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use trapline_sandbox::{Limits, Module, Sandbox, World};

use super::component::{Component, read_file};
use super::project::Project;
use super::replay::{self, Outcome};
use super::text::{count, indent, say, write_lines};
use super::{difference, recording};
use crate::terminal::list_faults;

#[derive(clap::Args)]
#[command(
    override_usage = "trapline module test [OPTIONS] [FILE.wasm] [INPUT [EXPECTED]]",
    after_help = "With no INPUT, it reads tests/input.jsonl, and compares with tests/expected.jsonl \
    or, for a formatter, tests/expected.txt. With INPUT alone, it prints what the module gives."
)]
pub struct Args {
    /// A component, unless it is that of this folder; JSON lines, as `trapline tail` writes them; and
    /// what the module should make of those
    #[arg(value_name = "FILE", num_args = 0..=3)]
    files: Vec<PathBuf>,
    /// The module's parameters, as a JSON object or as in the configuration
    #[arg(long, value_name = "TABLE", default_value = "{}", value_parser = parse_params)]
    params: Value,
    /// Write what the module gives to the expected file, instead of comparing
    #[arg(long)]
    write: bool,
    /// What records give as their filter [default: the name of the module or the file]
    #[arg(long)]
    name: Option<String>,
}

fn parse_params(text: &str) -> Result<Value, &'static str> {
    let table = serde_json::from_str(text).ok().or_else(|| {
        let table = if text.trim_start().starts_with('{') { text } else { &format!("{{{text}}}") };
        toml::from_str::<Value>(&format!("params = {table}")).ok()?.get("params").cloned()
    });
    table
        .filter(Value::is_object)
        .ok_or(r#"write them like '{"max": 10}' or '{ max = 10, per = "1s" }'"#)
}

pub fn run(Args { mut files, params, write, name }: Args) -> Result<()> {
    let is_component =
        |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("wasm"));
    let file = files.iter().position(is_component).map(|at| files.remove(at));
    ensure!(
        files.len() <= 2 && !files.iter().any(is_component),
        "give at most one .wasm file, one input and one expected file"
    );
    ensure!(!write || files.len() != 1, "--write needs the expected file after the input");
    let tests = Project::find().map(|project| project.folder).unwrap_or_default().join("tests");
    let input = files.first().cloned().unwrap_or_else(|| tests.join("input.jsonl"));

    let Component { name, bytes, code_cache } = Component::get(file.as_deref(), name)?;
    let recorded = recording::read_text(&input)?;
    let sandbox = Sandbox::new(code_cache.as_deref())?;
    // A recording passes far faster than it was made.
    let limits = Limits { log_rate: u32::MAX, ..Limits::default() };
    let module = sandbox
        .load(&name, &bytes, limits)
        .map_err(|error| anyhow!("the module failed the {} check: {error}", error.check()))?;
    check_params(&module, &params)?;
    let (outcome, usual) = match module.world() {
        World::Filter => {
            (replay::filter(&sandbox, &name, &module, params, &recorded), "expected.jsonl")
        }
        World::Formatter => (replay::formatter(&module, &params, &recorded), "expected.txt"),
    };
    print_log(&module);
    let outcome = outcome.with_context(|| input.display().to_string())?;
    ensure!(outcome.rows_in > 0, "{} has no records for this module", input.display());

    let expected = match &files[..] {
        [] => tests.join(usual),
        [_, expected] => expected.clone(),
        _ => return print_output(&outcome.bytes),
    };
    if write {
        let is_input = fs::canonicalize(&expected)
            .is_ok_and(|path| fs::canonicalize(&input).is_ok_and(|input| input == path));
        ensure!(!is_input, "the expected file is the input; give it another name");
        fs::write(&expected, &outcome.bytes)
            .with_context(|| format!("cannot write {}", expected.display()))?;
        return say(&format!(
            "wrote {}: {}",
            expected.display(),
            summary(&outcome, module.world())
        ));
    }
    compare(&expected, &outcome, module.world())
}

fn check_params(module: &Module, params: &Value) -> Result<()> {
    let faults = module.check_params(params).into_iter().map(|error| match &*error.path {
        "" => error.message,
        path => format!("{path}: {}", error.message),
    });
    let faults: Vec<_> = faults.collect();
    ensure!(
        faults.is_empty(),
        list_faults("the module failed the parameters check; set them with --params", &faults, 0)
    );
    Ok(())
}

fn compare(path: &Path, outcome: &Outcome, world: World) -> Result<()> {
    let shown = path.display();
    ensure!(path.exists(), "there is no {shown}; --write makes it from what the module gives");
    let expected = read_file(path)?;
    let differences = match world {
        World::Filter => {
            difference::of_records(&expected, &outcome.bytes).context(shown.to_string())?
        }
        World::Formatter => difference::of_body(&expected, &outcome.bytes),
    };
    if !differences.is_empty() {
        bail!(
            "{} from {shown} (- expected, + given)\n{}\nIf the module is right, run this again with --write.",
            count(differences.len() as u64, "difference"),
            difference::list(&differences)
        );
    }
    say(&format!("ok: {}, as in {shown}", summary(outcome, world)))
}

fn summary(outcome: &Outcome, world: World) -> String {
    let flow = format!("{} in, {} out", count(outcome.rows_in, "record"), outcome.records_out);
    match world {
        World::Filter => format!("{flow}, {}", count(outcome.events, "event")),
        World::Formatter => flow,
    }
}

fn print_log(module: &Module) {
    for line in module.log_lines().iter().filter(|line| line.level != "fault") {
        let _ = write_lines(
            &mut io::stderr(),
            &format!("log {}: {}", line.level, indent(&line.message)),
        );
    }
}

/// A file or a pipe gets the very bytes.
fn print_output(bytes: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() {
        return say(&String::from_utf8_lossy(bytes));
    }
    Ok(io::stdout().write_all(bytes)?)
}
