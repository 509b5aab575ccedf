//! `trapline mib add`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use trapline_api::{MAX_BODY_BYTES, MibFiles};
use trapline_mib::{MAX_FILE_BYTES, MibFile, module_names, read_dir};

use super::listing::needs;
use crate::client::connection::Connection;
use crate::print::print;
use crate::terminal::{list_faults, note, printable};

/// Each request makes the collector load its MIBs once. The rest of the body is room for escapes.
const MAX_REQUEST_BYTES: usize = MAX_BODY_BYTES / 2;

#[derive(clap::Args)]
pub struct Args {
    /// MIB files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(Args { paths, connection }: Args) -> Result<()> {
    let texts = read_all(&paths)?;
    let client = connection.open()?;
    let (mut created, mut updated) = (0, 0);
    let mut rest = texts.iter().peekable();
    while rest.peek().is_some() {
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        while let Some((name, text)) = rest.next_if(|_| bytes < MAX_REQUEST_BYTES) {
            bytes += text.len();
            files.insert(name.clone(), Some(text.clone()));
        }
        let changed = client.change_mibs(&MibFiles { files }).and_then(|reply| reply.read());
        let changed = changed.inspect_err(|_| {
            if created + updated > 0 {
                note(&format!("{} files went in before the next part failed", created + updated));
            }
        })?;
        (created, updated) = (created + changed.created.len(), updated + changed.updated.len());
    }
    // Only now, since a later request may have brought what an earlier one lacked.
    let reports = client.mibs()?.read()?.modules;
    print(|output| {
        for report in reports.iter().filter(|report| texts.contains_key(&report.file)) {
            let needs = needs(report);
            let needs = if needs.is_empty() { needs } else { format!("; needs {needs}") };
            let line = format!("{}: {} names{needs}", report.module, report.objects);
            writeln!(output, "{}", printable(&line))?;
            for problem in &report.problems {
                writeln!(output, "  {}", printable(problem))?;
            }
        }
        let unchanged = texts.len() - created - updated;
        writeln!(output, "{created} added, {updated} replaced, {unchanged} unchanged")
    })
}

/// The text of each file, by the name that it is to be kept under.
fn read_all(paths: &[PathBuf]) -> Result<BTreeMap<String, String>> {
    let (mut named, mut faults) = (BTreeMap::<String, MibFile>::new(), Vec::new());
    for path in paths {
        let files = read(path).map_err(|error| faults.push(error.to_string()));
        for file in files.unwrap_or_default() {
            match upload_name(&file) {
                Err(error) => faults.push(format!("{}: {error}", file.name)),
                Ok(name) => {
                    if let Some(other) = named.get(&name).filter(|other| other.bytes != file.bytes)
                    {
                        note(&format!("{name}: {} is used, and not {}", file.name, other.name));
                    }
                    named.insert(name, file);
                }
            }
        }
    }
    ensure!(faults.is_empty(), list_faults("nothing was changed", &faults, 0));
    let text = |file: MibFile| encoding_rs::UTF_8.decode(&file.bytes).0.into_owned();
    Ok(named.into_iter().map(|(name, file)| (name, text(file))).collect())
}

fn read(path: &Path) -> Result<Vec<MibFile>> {
    let name = path.display().to_string();
    if path.is_dir() {
        let files = read_dir(path)?;
        ensure!(!files.is_empty(), "{name}: holds no MIB file");
        return Ok(files);
    }
    let mut bytes = Vec::new();
    let limit = MAX_FILE_BYTES as u64 + 1;
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(vec![MibFile { name, bytes: bytes.into() }]),
        Err(error) => bail!("{name}: {error}"),
    }
}

/// That of its module, so that a new edition replaces the old one whatever its file is called.
fn upload_name(file: &MibFile) -> Result<String> {
    ensure!(file.bytes.len() <= MAX_FILE_BYTES, "is larger than {} MiB", MAX_FILE_BYTES >> 20);
    match &module_names(file)[..] {
        [] => bail!("holds no MIB module; to pass over such files, name their folder instead"),
        [only] => Ok(only.clone()),
        _ => {
            let name = Path::new(&file.name).file_name().unwrap_or_default().to_string_lossy();
            Ok(name.replace(|char: char| !char.is_alphanumeric() && !"_.".contains(char), "-"))
        }
    }
}
