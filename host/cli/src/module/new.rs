//! `trapline module new`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::text::say;

type Files = &'static [(&'static str, &'static str)];

/// They go below `trapline/`.
const SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// What the templates call the module.
const PLACEHOLDER: &str = "my-module";
const LOCK: &str = include_str!("../../scaffold/common/Cargo.lock.in");
const COMMON: Files = &[
    ("Cargo.toml", include_str!("../../scaffold/common/Cargo.toml.in")),
    ("Cargo.lock", LOCK),
    (".gitignore", include_str!("../../scaffold/common/.gitignore.in")),
    ("tests/input.jsonl", include_str!("../../scaffold/common/tests/input.jsonl")),
];
const FILTER: Files = &[
    ("src/lib.rs", include_str!("../../scaffold/filter/src/lib.rs")),
    ("src/tests.rs", include_str!("../../scaffold/filter/src/tests.rs")),
    ("tests/expected.jsonl", include_str!("../../scaffold/filter/tests/expected.jsonl")),
];
const FORMATTER: Files = &[
    ("src/lib.rs", include_str!("../../scaffold/formatter/src/lib.rs")),
    ("src/tests.rs", include_str!("../../scaffold/formatter/src/tests.rs")),
    ("tests/expected.txt", include_str!("../../scaffold/formatter/tests/expected.txt")),
];

#[derive(clap::Args)]
pub struct Args {
    /// The new folder, whose name is also the module's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Make an output format instead of a filter
    #[arg(long)]
    formatter: bool,
}

pub fn run(Args { folder, formatter }: Args) -> Result<()> {
    let whole = std::path::absolute(&folder)?;
    let name = whole.file_name().unwrap_or_default().display().to_string();
    check_name(&name)?;
    let shown = folder.display();
    let is_free =
        !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut all| all.next().is_none());
    ensure!(is_free, "{shown} exists, and is not an empty folder; choose another name");

    let (world, own) = if formatter { ("formatter", FORMATTER) } else { ("filter", FILTER) };
    for (path, text) in COMMON.iter().chain(own) {
        write(&folder.join(path), &text.replace(PLACEHOLDER, &name))?;
    }
    for (path, text) in SDK {
        write(&folder.join("trapline").join(path), text)?;
    }
    if trapline_sandbox::Sandbox::builtin_bytes(&name).is_some() {
        crate::terminal::note(&format!("once deployed, it takes the place of the built-in {name}"));
    }
    say(&format!(
        "created the {world} {name}; its code is in {}\n\n  cd {shown}\n  trapline module build\n  \
        trapline module test\n  trapline module deploy",
        folder.join("src/lib.rs").display()
    ))
}

/// It names a crate too, so the rules are narrower than the host's.
fn check_name(name: &str) -> Result<()> {
    ensure!(
        name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')),
        "{name:?} cannot name a module; use up to 64 of a-z, 0-9, - and _, with a letter first"
    );
    let same = |other: &str| other.replace('_', "-") == name.replace('_', "-");
    let mut crates =
        LOCK.lines().filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
    ensure!(
        name == PLACEHOLDER || !crates.any(same),
        "the SDK uses a crate called {name}; choose another name, such as my-{name}"
    );
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
