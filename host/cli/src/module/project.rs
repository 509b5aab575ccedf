//! A module's folder, and what its manifest says.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use trapline_sandbox::World;

use super::recording::read_text;

pub struct Project {
    pub name: String,
    /// Relative to the working folder, and so empty as a rule.
    pub folder: PathBuf,
    pub manifest: Manifest,
}

pub enum Manifest {
    Rust,
    Js(Script),
    /// With the packages to install.
    Python(Script, Vec<String>),
}

/// What the build must know of a module in JavaScript or Python.
pub struct Script {
    pub version: String,
    pub world: World,
}

impl Project {
    /// That of the working folder, or of one above it.
    pub fn find() -> Result<Self> {
        for depth in 0..env::current_dir()?.ancestors().count() {
            let folder: PathBuf = std::iter::repeat_n("..", depth).collect();
            for file in ["Cargo.toml", "package.json", "pyproject.toml"] {
                let path = folder.join(file);
                if path.is_file()
                    && let Some((name, manifest)) = read_manifest(&path)?
                {
                    return Ok(Self { name, folder, manifest });
                }
            }
        }
        bail!(
            "there is no module in this folder; go to one, or make one with `trapline module new NAME`"
        )
    }

    pub fn component_path(&self) -> PathBuf {
        self.folder.join(format!("{}.wasm", self.name))
    }

    /// Where `trapline module test` keeps machine code, since an interpreter is slow to compile.
    pub fn code_cache(&self) -> Option<PathBuf> {
        (!matches!(self.manifest, Manifest::Rust)).then(|| self.folder.join("target/compiled"))
    }

    /// A program that runs in the module's folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.join(".")).stdin(Stdio::null());
        command
    }
}

/// A module's name is also that of a package and a file, so the rules are narrower than the host's.
pub fn check_name(name: &str) -> Result<()> {
    ensure!(
        name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')),
        "{name:?} cannot name a module; use up to 64 of a-z, 0-9, - and _, with a letter first"
    );
    Ok(())
}

/// None for that of a JavaScript or Python package that is no module.
fn read_manifest(path: &Path) -> Result<Option<(String, Manifest)>> {
    let (text, failed) = (read_text(path)?, || format!("cannot read {}", path.display()));
    if path.ends_with("package.json") {
        let all: Value = serde_json::from_str(&text).with_context(failed)?;
        let found = script(&all, &all["trapline"]).with_context(failed)?;
        return Ok(found.map(|(name, script)| (name, Manifest::Js(script))));
    }
    let all: Value = toml::from_str(&text).with_context(failed)?;
    if path.ends_with("pyproject.toml") {
        let found = script(&all["project"], &all["tool"]["trapline"]).with_context(failed)?;
        let lists = [&all["dependency-groups"]["build"], &all["project"]["dependencies"]];
        let packages = lists.into_iter().filter_map(Value::as_array).flatten();
        let packages = packages.filter_map(Value::as_str).map(String::from).collect();
        return Ok(found.map(|(name, script)| (name, Manifest::Python(script, packages))));
    }
    let kinds = all["lib"]["crate-type"].as_array();
    match all["package"]["name"].as_str() {
        Some(name) if kinds.is_some_and(|kinds| kinds.contains(&"cdylib".into())) => {
            Ok(Some((name.into(), Manifest::Rust)))
        }
        _ => bail!(
            "{} is not that of a module, which has crate-type = [\"cdylib\"] under [lib]; \
            `trapline module new NAME` makes one",
            path.display()
        ),
    }
}

fn script(package: &Value, settings: &Value) -> Result<Option<(String, Script)>> {
    if settings.is_null() {
        return Ok(None);
    }
    let text = |key| package[key].as_str().with_context(|| format!("`{key}` must be a string"));
    let (name, version) = (text("name")?, text("version")?.into());
    check_name(name)?;
    let world = World::deserialize(&settings["kind"]).ok();
    let world = world.context(r#"`trapline.kind` must be "filter" or "formatter""#)?;
    Ok(Some((name.into(), Script { version, world })))
}
