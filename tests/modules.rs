//! Custom modules, from `trapline module new` to a host that runs them.

mod computing;
mod containment;
mod deploying;
mod examples;
mod formatters;
mod instances;
mod languages;
mod recordings;
mod tutorial;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::*;

/// The varbind of a test's trap that holds a word.
const WORD: &str = "1.3.6.1.4.1.32473.9.3.0";

fn cache() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// A program that finds `trapline` and Rust. All guests share one target folder, and are optimised little.
fn developer(program: &str, folder: &Path) -> Command {
    let binary = Path::new(env!("CARGO_BIN_EXE_trapline")).parent().unwrap();
    let first = [binary.into(), repository().join("target/tools/guest/bin")];
    let path =
        env::join_paths(first.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap())));
    let is_foreign =
        |key: &str| key.starts_with("TRAPLINE_") || ["CARGO", "RUSTC", "RUSTFLAGS"].contains(&key);
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars().filter(|(key, _)| !is_foreign(key))).current_dir(folder);
    command.env("PATH", path.unwrap()).env("CARGO_TARGET_DIR", cache().join("guests"));
    command.env("CARGO_PROFILE_RELEASE_LTO", "false").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
    command.env("TRAPLINE_NO_SYSTEM_MIBS", "1");
    // The toolchains of JavaScript and Python come from what scripts/setup has fetched.
    let fetched = repository().join("target/tools/module-packages");
    command.env("npm_config_cache", fetched.join("npm")).env("npm_config_offline", "true");
    command.env("PIP_FIND_LINKS", fetched.join("wheels")).env("PIP_NO_INDEX", "1");
    command
}

/// Makes this cache the one that the tests' hosts have, so that an interpreter is compiled once.
fn share_compiled_code(code_cache: &Path) {
    let shared = cache().join("compiled-by-hosts");
    fs::create_dir_all(&shared).and_then(|()| fs::create_dir_all(code_cache)).unwrap();
    std::os::unix::fs::symlink(shared, code_cache.join("modules")).unwrap();
}

/// With no deadline, since compiling may take minutes.
fn patiently(command: &mut Command) -> Finished {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
    Finished { status: output.status, stdout, stderr }
}

fn module_in(folder: &Path, arguments: &[&str]) -> Finished {
    patiently(developer("trapline", folder).arg("module").args(arguments))
}

/// Builds a crate of the repository, and gives the path of its component.
fn build(folder: &str) -> String {
    let folder = repository().join(folder);
    let out =
        cache().join(folder.file_name().unwrap()).with_extension("wasm").display().to_string();
    module_in(&folder, &["build", "--out", &out]).success();
    out
}

static NAUGHTY: LazyLock<String> = LazyLock::new(|| build("tests/fixtures/naughty"));

/// The folder that `trapline module new` makes.
struct Scaffold {
    path: PathBuf,
    _parent: TempDir,
}

impl Scaffold {
    fn new(name: &str, flags: &[&str]) -> Self {
        let parent = TempDir::new().unwrap();
        module_in(parent.path(), &[&["new", name], flags].concat()).success();
        Self { path: parent.path().join(name), _parent: parent }
    }

    fn module(&self, arguments: &[&str]) -> Finished {
        module_in(&self.path, arguments)
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path.join(file)).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(self.path.join(file), text.replacen(old, new, 1)).unwrap();
    }
}

fn built_in(name: &str) -> Vec<u8> {
    trapline_sandbox::Sandbox::builtin_bytes(name).unwrap().into()
}

/// The same code with another digest: it ends in a custom section.
fn edition(name: &str, number: u8) -> Vec<u8> {
    [&built_in(name)[..], &[0, 3, 1, b'n', number]].concat()
}

impl Host {
    fn module(&self, arguments: &[&str]) -> Finished {
        patiently(&mut self.command(&[&["module"], arguments].concat()))
    }

    fn deploy(&self, name: &str, component: &[u8], flags: &[&str]) -> Finished {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, component).unwrap();
        self.module(&[&["deploy", file.path().to_str().unwrap(), "--name", name], flags].concat())
    }

    fn inspect(&self, name: &str) -> Value {
        self.get(&format!("/v1/modules/{name}"))
    }

    fn send_word(&self, word: &str) {
        self.client().trap(LINK_DOWN, &[[WORD, "s", word]]);
    }

    /// Sends a trap, and gives the record that the monitor makes of it.
    #[track_caller]
    fn answer_to(&self, word: &str, monitor: &str) -> Value {
        let before = self.records(monitor).len();
        self.send_word(word);
        self.wait_for(monitor, before + 1).remove(before)
    }
}

fn words(records: &[Value]) -> Value {
    records.iter().map(|record| record["varbinds"][0]["value"].clone()).collect()
}

#[track_caller]
fn assert_says(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no {piece:?} in:\n{text}");
    }
}
