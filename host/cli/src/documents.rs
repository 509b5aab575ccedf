//! The files and folders that `apply`, `check`, `diff` and `--apply` are given, as one document.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use trapline_api::{ClientError, MAX_BODY_BYTES};
use trapline_config::{Merge, Problem, Problems, Quoted, Secret, SecretReference, decode};

use crate::settings::read_document;
use crate::terminal::list_faults;

/// Ends a circle of links.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// What the files lack is to be deleted.
    pub prunes: bool,
    /// A mask stands for a secret whose variable or file cannot be read.
    pub allows_missing_secrets: bool,
}

/// It has no `Debug`, since it holds secrets.
pub struct Documents {
    pub bytes: Vec<u8>,
    merge: Merge,
    files: Vec<String>,
}

/// What keeps one file from being merged.
#[derive(Debug)]
pub struct FileFaults {
    pub file: String,
    pub faults: Problems,
}

impl std::fmt::Display for FileFaults {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let heading = format!("{} has faults", self.file);
        f.write_str(&list_faults(&heading, self.faults.listed(), self.faults.omitted()))
    }
}

impl std::error::Error for FileFaults {}

impl Documents {
    /// An entry of a later path replaces that of an earlier one.
    pub fn read(paths: &[PathBuf], options: Options) -> Result<Self> {
        let (mut merge, mut files, mut only) = (Merge::default(), Vec::new(), None);
        for path in paths {
            merge.begin_layer();
            for file in files_at(path).with_context(|| path.display().to_string())? {
                let name = file.display().to_string();
                let bytes = read_document(&file).context(name.clone())?;
                let mut has_references = false;
                let added = merge.add(&name, &bytes, &mut |reference| {
                    has_references = true;
                    match read_secret(reference, file.parent().unwrap_or(&file)) {
                        Err(_) if options.allows_missing_secrets => Ok(Secret::MASK.into()),
                        read => read,
                    }
                });
                // One plain file goes as it is, so that all of its faults come at once.
                if paths.len() == 1 && file == *path && !has_references {
                    only = Some(bytes);
                } else {
                    let added =
                        added.map_err(|faults| FileFaults { file: name.clone(), faults })?;
                    ensure!(
                        !(options.prunes && added.is_blank && file == *path),
                        "{name} is empty, so pruning would delete what it should hold; \
                        if that is meant, leave it out"
                    );
                }
                files.push(name);
            }
        }
        let bytes = only.unwrap_or_else(|| merge.document().into());
        ensure!(
            bytes.len() <= MAX_BODY_BYTES,
            "the files are larger than {} MiB together; apply them in parts",
            MAX_BODY_BYTES >> 20
        );
        Ok(Self { bytes, merge, files })
    }

    /// The file in which a fault lies, if any has its entry.
    pub fn file_of(&self, fault: &Problem) -> Option<&str> {
        match &self.files[..] {
            [only] => Some(only),
            _ => self.merge.file_of(fault),
        }
    }

    /// With the name of its file, if there are several.
    pub fn locate(&self, fault: &Problem) -> Problem {
        match self.merge.file_of(fault).filter(|_| self.files.len() > 1) {
            Some(file) => Problem { path: format!("{file}: {}", fault.path), ..fault.clone() },
            None => fault.clone(),
        }
    }

    pub fn locate_all(&self, mut error: ClientError) -> ClientError {
        if let ClientError::Rejected(problem) = &mut error {
            problem.errors.iter_mut().for_each(|fault| *fault = self.locate(fault));
        }
        error
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new("-") || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    collect(path, MAX_DEPTH, &mut files)?;
    ensure!(!files.is_empty(), "the folder has no .toml or .json file");
    files.sort();
    Ok(files)
}

/// Hidden names are those of git, of editors, and of the copies in a volume of Kubernetes.
fn collect(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    let Some(deeper) = depth.checked_sub(1) else {
        bail!("{} lies more than {MAX_DEPTH} folders deep", folder.display());
    };
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_document = |ending: &OsStr| {
            ["toml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        };
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if path.is_dir() {
            collect(&path, deeper, files)?;
        } else if path.extension().is_some_and(is_document) {
            files.push(path);
        }
    }
    Ok(())
}

/// A file's path is relative to `folder`.
pub fn read_secret(reference: SecretReference, folder: &Path) -> Result<String, String> {
    let (place, text) = match reference {
        SecretReference::Env(name) => {
            let place = format!("the variable {}", Quoted(name));
            let value = std::env::var_os(name).ok_or_else(|| format!("{place} is not set"))?;
            let text = value.into_string().map_err(|_| format!("{place} is not UTF-8"))?;
            (place, text)
        }
        SecretReference::File(path) => {
            let path = folder.join(path);
            let place = format!("the file {}", path.display());
            let bytes =
                read_document(&path).map_err(|error| format!("cannot read {place}: {error}"))?;
            let text = decode(&bytes).map_err(|_| format!("{place} is not UTF-8"))?;
            (place, text.into())
        }
    };
    // Editors and `echo` end a file with a line break, and a variable may be read from such a file.
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("{place} is empty")),
        secret => Ok(secret.into()),
    }
}
