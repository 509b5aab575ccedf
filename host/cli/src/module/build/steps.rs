//! What the builds of JavaScript and Python share. Their tools do not know what has changed.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::module::project::Project;
use crate::terminal::note;

/// Relative to the module's folder.
pub const COMPONENT: &str = "target/module.wasm";

const NOT_SOURCES: [&str; 4] = ["target", "tests", "node_modules", "trapline-data"];
const SOURCE_ENDINGS: [&str; 7] = ["js", "mjs", "cjs", "json", "py", "toml", "wit"];

/// Held while a build runs, so that another in the same folder waits for it.
pub fn lock(project: &Project) -> Result<fs::File> {
    let path = project.folder.join("target/lock");
    write(&path, "")?;
    let file = fs::File::open(path)?;
    file.lock()?;
    Ok(file)
}

/// Does a step, unless its result is there and was made from the same inputs.
pub fn unless_done<T: Hash>(
    project: &Project,
    step: &str,
    result: &str,
    inputs: impl Fn() -> T,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stamp = project.folder.join("target").join(step).with_extension("stamp");
    let is_same = fs::read_to_string(&stamp).is_ok_and(|done| done == digest(inputs()));
    if is_same && project.folder.join(result).exists() {
        return Ok(());
    }
    write(&stamp, "")?;
    work()?;
    // Asked again, since npm may rewrite its lock file.
    write(&stamp, digest(inputs()))
}

/// Gives the component, which `work` writes to [`COMPONENT`] from the sources and that entry file.
pub fn compile(
    project: &Project,
    entry: &str,
    work: impl FnOnce() -> Result<()>,
) -> Result<Vec<u8>> {
    let contents = |path: PathBuf| Ok(digest((read(&project.folder.join(&path))?, path)));
    let sources = sources(project)?.into_iter().map(contents).collect::<Result<Vec<_>>>()?;
    let inputs = || (entry, &sources);
    unless_done(project, "build", COMPONENT, inputs, || {
        note(&format!("compiling {}", project.name));
        work()
    })?;
    read(&project.folder.join(COMPONENT))
}

/// All of `src`, and the code and manifests elsewhere; relative to the module's folder.
pub fn sources(project: &Project) -> Result<Vec<PathBuf>> {
    let root = project.folder.join(".");
    let is_left_out = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        name.starts_with('.')
            || name == "__pycache__"
            || entry.depth() == 1 && NOT_SOURCES.contains(&&*name)
            || entry.path().join("pyvenv.cfg").exists()
    };
    let walk = WalkDir::new(&root).min_depth(1).follow_links(true).sort_by_file_name();
    let mut paths = Vec::new();
    // An editor's lock file is a link to nothing.
    for entry in walk.into_iter().filter_entry(|entry| !is_left_out(entry)).flatten() {
        let path = entry.path().strip_prefix(&root)?;
        let is_code = path.extension().is_some_and(|end| SOURCE_ENDINGS.iter().any(|e| end == *e));
        if entry.file_type().is_file() && (is_code || path.starts_with("src")) {
            paths.push(path.into());
        }
    }
    Ok(paths)
}

pub fn require(project: &Project, main: &str) -> Result<()> {
    ensure!(project.folder.join(main).is_file(), "there is no {main}, where the module must begin");
    ensure!(
        project.folder.join("trapline/wit").is_dir(),
        "the SDK is missing; copy trapline/ from a folder that `trapline module new` has made"
    );
    Ok(())
}

/// Runs a tool. If it fails, this shows what it printed, through `tidy`, and gives `failure`.
pub fn run(
    command: &mut Command,
    how_to_get: &str,
    tidy: impl Fn(&str) -> String,
    failure: &str,
) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|why| anyhow!("cannot run {program}: {why}; {how_to_get}"))?;
    if !output.status.success() {
        let printed = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        let _ = writeln!(io::stderr(), "{}", tidy(&String::from_utf8_lossy(printed)).trim());
    }
    ensure!(output.status.success(), "{failure}");
    Ok(())
}

/// The same in JavaScript and in Python.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn digest(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
