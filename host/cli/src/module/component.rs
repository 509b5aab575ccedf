//! Finding the module to test or deploy.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::build::build;
use super::project::Project;

/// As much as a host takes in one request.
const MAX_FILE_BYTES: usize = trapline_api::MAX_BODY_BYTES;

/// A module to test or deploy.
pub struct Component {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Where its machine code may be kept.
    pub code_cache: Option<PathBuf>,
}

impl Component {
    /// That file, or else the module of this folder, built afresh if its sources have changed.
    pub fn get(file: Option<&Path>, name: Option<String>) -> Result<Self> {
        let (own_name, bytes, code_cache) = match file {
            Some(file) => {
                (file.file_stem().unwrap_or_default().display().to_string(), read_file(file)?, None)
            }
            None => {
                let project = Project::find()?;
                let bytes = build(&project, &project.component_path())?;
                (project.name.clone(), bytes, project.code_cache())
            }
        };
        Ok(Self { name: name.unwrap_or(own_name), bytes, code_cache })
    }
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    let limit = MAX_FILE_BYTES >> 20;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{} is larger than {limit} MiB", path.display());
    Ok(bytes)
}
