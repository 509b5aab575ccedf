//! `trapline module new`

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::build::write;
use super::project::check_name;
use super::text::say;

type Files = &'static [(&'static str, &'static str)];

/// By their paths in the repository.
const SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// What the templates call the module.
const PLACEHOLDER: &str = "my-module";
/// Where a manifest says whether it is a filter or a formatter.
const KIND_PLACEHOLDER: &str = "my-kind";

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../scaffold/", $path))
    };
}

struct Templates {
    /// The module's code is the first of its files.
    filter: Files,
    formatter: Files,
    common: Files,
    /// Folders of the repository, and where their files go.
    sdk: &'static [(&'static str, &'static str)],
}

const CARGO_LOCK: &str = template!("rust/Cargo.lock.in");
const RUST: Templates = Templates {
    filter: &[
        ("src/lib.rs", template!("rust/filter/src/lib.rs")),
        ("src/tests.rs", template!("rust/filter/src/tests.rs")),
    ],
    formatter: &[
        ("src/lib.rs", template!("rust/formatter/src/lib.rs")),
        ("src/tests.rs", template!("rust/formatter/src/tests.rs")),
    ],
    common: &[
        ("Cargo.toml", template!("rust/Cargo.toml.in")),
        ("Cargo.lock", CARGO_LOCK),
        (".gitignore", template!("rust/.gitignore.in")),
    ],
    sdk: &[("sdk/Cargo.toml", "trapline/sdk/Cargo.toml"), ("sdk/src/", "trapline/sdk/src/")],
};
const JS: Templates = Templates {
    filter: &[("src/index.js", template!("js/filter/src/index.js"))],
    formatter: &[("src/index.js", template!("js/formatter/src/index.js"))],
    common: &[
        ("package.json", template!("js/package.json")),
        ("package-lock.json", template!("js/package-lock.json")),
        ("jsconfig.json", template!("js/jsconfig.json")),
        (".gitignore", template!("js/.gitignore.in")),
    ],
    sdk: &[("sdk/js/trapline/", "trapline/")],
};
const PYTHON: Templates = Templates {
    filter: &[("src/main.py", template!("python/filter/src/main.py"))],
    formatter: &[("src/main.py", template!("python/formatter/src/main.py"))],
    common: &[
        ("pyproject.toml", template!("python/pyproject.toml.in")),
        (".gitignore", template!("python/.gitignore.in")),
    ],
    sdk: &[("sdk/python/trapline/", "trapline/")],
};

// The templates do the same in every language, so they have the same test.
const INPUT: (&str, &str) = ("tests/input.jsonl", template!("tests/input.jsonl"));
const RECORDS: (&str, &str) = ("tests/expected.jsonl", template!("tests/expected.jsonl"));
const BODY: (&str, &str) = ("tests/expected.txt", template!("tests/expected.txt"));

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Rust,
    #[value(alias = "javascript")]
    Js,
    #[value(alias = "py")]
    Python,
}

#[derive(clap::Args)]
pub struct Args {
    /// The new folder, whose name is also the module's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// What the module is written in
    #[arg(long, value_enum, ignore_case = true, default_value = "rust")]
    language: Language,
    /// Make an output format instead of a filter
    #[arg(long)]
    formatter: bool,
}

pub fn run(Args { folder, language, formatter }: Args) -> Result<()> {
    let whole = std::path::absolute(&folder)?;
    let name = whole.file_name().unwrap_or_default().display().to_string();
    check_name(&name)?;
    ensure!(
        language != Language::Rust || !is_used_by_the_sdk(&name),
        "the SDK uses a crate called {name}; choose another name, such as my-{name}"
    );
    let shown = folder.display();
    let is_free =
        !folder.exists() || fs::read_dir(&folder).is_ok_and(|mut all| all.next().is_none());
    ensure!(is_free, "{shown} exists, and is not an empty folder; choose another name");

    let templates = match language {
        Language::Rust => RUST,
        Language::Js => JS,
        Language::Python => PYTHON,
    };
    let (world, own, expected) = if formatter {
        ("formatter", templates.formatter, BODY)
    } else {
        ("filter", templates.filter, RECORDS)
    };
    for (path, text) in templates.common.iter().chain(own).chain(&[INPUT, expected]) {
        write(
            &folder.join(path),
            text.replace(KIND_PLACEHOLDER, world).replace(PLACEHOLDER, &name),
        )?;
    }
    for (from, to) in templates.sdk.iter().chain(&[("wit/", "trapline/wit/")]) {
        for (path, text) in SDK {
            if let Some(rest) = path.strip_prefix(from) {
                write(&folder.join(format!("{to}{rest}")), text)?;
            }
        }
    }
    if trapline_sandbox::Sandbox::builtin_bytes(&name).is_some() {
        crate::terminal::note(&format!("once deployed, it takes the place of the built-in {name}"));
    }
    say(&format!(
        "created the {world} {name}; its code is in {}\n\n  cd {shown}\n  trapline module build\n  \
        trapline module test\n  trapline module deploy",
        folder.join(own[0].0).display()
    ))
}

fn is_used_by_the_sdk(name: &str) -> bool {
    let same = |other: &str| other.replace('_', "-") == name.replace('_', "-");
    let mut crates =
        CARGO_LOCK.lines().filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
    name != PLACEHOLDER && crates.any(same)
}
