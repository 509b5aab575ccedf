//! The files of profiles that a user names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use trapline_config::decode;
use trapline_control::Checker;
use trapline_profile::{Library, MAX_FILE_BYTES, MAX_FILES, MAX_LIBRARY_BYTES, Skipped};
use walkdir::WalkDir;

use crate::terminal::{list_faults, printable};

const ENDINGS: [&str; 3] = ["toml", "yaml", "yml"];
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct Files {
    /// By the path below the folder that was named, or else by the file's name.
    pub texts: BTreeMap<String, String>,
    pub refused: Vec<Skipped>,
    bytes: usize,
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "is larger than {} MiB", MAX_FILE_BYTES >> 20);
    Ok(decode(&bytes)?.into())
}

impl Files {
    fn add(&mut self, path: &Path, name: &Path) -> Result<()> {
        let file = Vec::from_iter(name.iter().map(|part| part.to_string_lossy())).join("/");
        let text = read(path).and_then(|text| match self.texts.get(&file) {
            Some(other) if *other != text => bail!("an earlier file has the name {file} too"),
            _ => Ok(text),
        });
        match text {
            Ok(text) => {
                self.bytes += text.len();
                self.texts.insert(file, text);
            }
            Err(error) => self.refused.push(Skipped::whole(&path.display().to_string(), error)),
        }
        ensure!(
            self.texts.len() <= MAX_FILES && self.bytes <= MAX_LIBRARY_BYTES,
            "a library holds at most {MAX_FILES} files and {} MiB",
            MAX_LIBRARY_BYTES >> 20
        );
        Ok(())
    }
}

/// In a folder, hidden entries and files of other endings are passed over.
pub fn read_files(paths: &[PathBuf]) -> Result<Files> {
    let mut files = Files::default();
    for path in paths {
        if !path.metadata().with_context(|| path.display().to_string())?.is_dir() {
            files.add(path, path.file_name().map_or(path, Path::new))?;
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut has_any = false;
        for entry in walk.into_iter().filter_entry(is_shown) {
            match entry {
                Ok(entry) => {
                    let ending = entry.path().extension().unwrap_or_default();
                    if entry.file_type().is_file()
                        && ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it))
                    {
                        has_any = true;
                        files.add(entry.path(), entry.path().strip_prefix(path)?)?;
                    }
                }
                Err(error) => {
                    files.refused.push(Skipped::whole(&path.display().to_string(), error))
                }
            }
        }
        ensure!(has_any, "{}: holds no .toml, .yaml or .yml file", path.display());
    }
    ensure!(!files.texts.is_empty(), list_faults("no file can be read", &files.refused, 0));
    Ok(files)
}

/// A line for each.
pub fn write_skipped<'a>(
    output: &mut impl Write,
    skipped: impl IntoIterator<Item = &'a Skipped>,
) -> std::io::Result<()> {
    skipped.into_iter().try_for_each(|one| {
        let verdict = if one.is_whole_file() { "refused" } else { "not honoured" };
        writeln!(output, "{verdict}: {}", printable(&one.to_string()))
    })
}

/// For a command that needs no collector. Files that are refused are named on standard error.
pub fn add_offline(checker: &mut Checker, name: &str, files: &Files) -> Result<Arc<Library>> {
    let texts = Vec::from_iter(files.texts.iter().map(|(file, text)| (&**file, text.as_bytes())));
    let library = checker.add_library(name, &texts);
    let refused = files.refused.iter().chain(&library.skipped).filter(|it| it.is_whole_file());
    let refused = Vec::from_iter(refused);
    ensure!(library.profiles().len() > 0, list_faults("no profile can be read", &refused, 0));
    write_skipped(&mut std::io::stderr(), refused)?;
    Ok(library)
}
