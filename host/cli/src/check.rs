//! `trapline check`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::json;
use trapline_config::{Document, Kind, Problems};
use trapline_control::Checker;

use crate::documents::{Documents, FileFaults, Options};
use crate::print::{print, print_json};
use crate::progress::Progress;
use crate::settings::read_document;
use crate::terminal::{note, printable};
use crate::{mib_folders, profile};

#[derive(clap::Args)]
#[command(after_help = "\
The files are checked as if they were applied to an empty host. So to check a part that
uses entries of a running collector, put its export first:  trapline export | trapline check - part.toml")]
pub struct Args {
    /// Documents, folders of them, or - for standard input; a later entry replaces an earlier one
    #[arg(required = true, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Pass over a secret whose variable or file is missing, as in CI
    #[arg(long)]
    allow_missing_secrets: bool,
    /// A folder of MIB files; may be repeated, and the later wins
    #[arg(long, env = "TRAPLINE_MIB_DIR", value_name = "DIR", value_delimiter = ':')]
    mib_dir: Vec<PathBuf>,
    /// Do not read the system's MIB folders
    #[arg(long, env = "TRAPLINE_NO_SYSTEM_MIBS", value_parser = clap::builder::BoolishValueParser::new())]
    no_system_mibs: bool,
    /// A custom module that the documents use; may be repeated
    #[arg(long, value_name = "[NAME=]FILE.wasm")]
    module: Vec<String>,
    /// A library of profiles that the documents use, from a file or a folder; may be repeated
    #[arg(long, value_name = "NAME=PATH")]
    library: Vec<String>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(
    Args { files, allow_missing_secrets, mib_dir, no_system_mibs, module, library, json }: Args,
) -> Result<()> {
    let mib_files = mib_folders::read(&mib_dir, !no_system_mibs, |warning| note(&warning))?;
    let progress = Progress::show(|| "checking".into());
    let mut checker = Checker::new(mib_files)?;
    for given in &module {
        let path = PathBuf::from(given.split_once('=').map_or(&**given, |(_, path)| path));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = given.split_once('=').map_or(&*stem, |(name, _)| name);
        let add = |bytes: Vec<u8>| Ok(checker.add_module(name, &bytes)?);
        read_document(&path).and_then(add).with_context(|| path.display().to_string())?;
    }
    for given in &library {
        let (name, path) = given.split_once('=').context("--library takes NAME=PATH")?;
        profile::add_offline(&mut checker, name, &profile::read_files(&[path.into()])?)?;
    }
    let outcome = check(
        &mut checker,
        &files,
        Options { allows_missing_secrets: allow_missing_secrets, prunes: false },
    );
    drop(progress);
    let entries = outcome.or_else(|error| {
        if let Some(FileFaults { file, faults }) = error.downcast_ref().filter(|_| json) {
            let (errors, omitted) = (faults.listed(), faults.omitted());
            print_json(
                &json!({"valid": false, "file": file, "errors": errors, "errors_omitted": omitted}),
            )?;
            bail!("{file} has faults");
        }
        Err(error)
    })?;
    if json {
        return print_json(&json!({"valid": true, "entries": entries}));
    }
    let counts = entries.iter().filter(|(_, count)| **count > 0);
    let counts: Vec<_> = counts
        .map(|(kind, count)| {
            format!("{count} {}", if *count == 1 { kind.singular() } else { kind.key() })
        })
        .collect();
    let counts = if counts.is_empty() { "no entries".into() } else { counts.join(", ") };
    print(|output| writeln!(output, "valid: {}", printable(&counts)))
}

/// A refusal names the file of the first fault, and each fault in another file names its own.
fn check(
    checker: &mut Checker,
    paths: &[PathBuf],
    options: Options,
) -> Result<BTreeMap<Kind, usize>> {
    let documents = Documents::read(paths, options)?;
    let document = Document::read(&documents.bytes);
    let document = document.map_err(|fault| Problems::one(fault.path, fault.message));
    document.and_then(|document| checker.check(document)).map_err(|found| {
        let first = found.listed().first().and_then(|fault| documents.file_of(fault));
        let mut faults = Problems::default();
        for fault in found.listed() {
            let is_elsewhere = documents.file_of(fault) != first;
            let fault = if is_elsewhere { &documents.locate(fault) } else { fault };
            faults.add(&fault.path, &fault.message);
        }
        faults.omit(found.omitted());
        FileFaults { file: first.unwrap_or("the configuration").into(), faults }.into()
    })
}
