//! `trapline check`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use trapline_config::{Document, Problems};
use trapline_control::Checker;

use crate::mib_folders;
use crate::print::{print, print_json};
use crate::progress::Progress;
use crate::settings::read_document;
use crate::terminal::{list_faults, note, printable};

#[derive(clap::Args)]
#[command(after_help = "\
The files are checked as if they were applied, in order, to an empty host. So to check a part that
uses entries of a running host, put its export first:  trapline export | trapline check - part.toml")]
pub struct Args {
    /// TOML or JSON documents, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A folder of MIB files; may be repeated, and the later wins
    #[arg(long, env = "TRAPLINE_MIB_DIR", value_name = "DIR", value_delimiter = ':')]
    mib_dir: Vec<PathBuf>,
    /// Do not read the system's MIB folders
    #[arg(long, env = "TRAPLINE_NO_SYSTEM_MIBS", value_parser = clap::builder::BoolishValueParser::new())]
    no_system_mibs: bool,
    /// A custom module that the documents use; may be repeated
    #[arg(long, value_name = "[NAME=]FILE.wasm")]
    module: Vec<String>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { files, mib_dir, no_system_mibs, module, json }: Args) -> Result<()> {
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
    let mut entries = Default::default();
    for file in &files {
        let name = file.display().to_string();
        let document = Document::read(&read_document(file).context(name.clone())?);
        let document = document.map_err(|fault| Problems::one(fault.path, fault.message));
        match document.and_then(|document| checker.check(document)) {
            Ok(counts) => entries = counts,
            Err(faults) if json => {
                drop(progress);
                let (errors, omitted) = (faults.listed(), faults.omitted());
                print_json(
                    &json!({"valid": false, "file": name, "errors": errors, "errors_omitted": omitted}),
                )?;
                bail!("{name} has faults");
            }
            Err(faults) => {
                return Err(anyhow!(list_faults(
                    &format!("{name} has faults"),
                    faults.listed(),
                    faults.omitted()
                )));
            }
        }
    }
    drop(progress);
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
