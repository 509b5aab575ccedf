//! Builds a module in Python, with componentize-py.

use std::fs;

use anyhow::{Result, ensure};
use trapline_sandbox::World;

use super::steps::{self, COMPONENT, quoted};
use crate::module::project::{Project, Script};
use crate::terminal::note;

const VENV: &str = "target/venv";
const TOOL: &str = "target/venv/bin/componentize-py";
/// The tool searches all below the folders that it is given, so it gets copies of the sources.
const STAGE: &str = "target/stage";
const GET_PYTHON: &str = "install Python 3.9 or later, with venv (on Debian, python3-venv)";

pub fn build(project: &Project, script: &Script, packages: &[String]) -> Result<Vec<u8>> {
    steps::require(project, "src/main.py")?;
    let _lock = steps::lock(project)?;
    let venv = std::path::absolute(project.folder.join(VENV))?;
    // Scripts are run through it, since their first lines would not survive a move of the folder.
    let python = || project.command(venv.join("bin/python"));
    steps::unless_done(
        project,
        "install",
        TOOL,
        || packages,
        || {
            note(&format!("installing the packages of pyproject.toml in {VENV}"));
            let mut create = project.command("python3");
            let failure = format!("python3 cannot make a virtual environment; {GET_PYTHON}");
            steps::run(
                create.args(["-m", "venv", "--clear", VENV]),
                GET_PYTHON,
                str::to_owned,
                &failure,
            )?;
            let mut pip = python();
            pip.args(["-m", "pip", "install", "--disable-pip-version-check", "--"]).args(packages);
            let failure = "pip cannot install the packages of pyproject.toml; it says why above";
            steps::run(&mut pip, GET_PYTHON, str::to_owned, failure)?;
            ensure!(
                project.folder.join(TOOL).exists(),
                "pyproject.toml must have componentize-py in `build`, under [dependency-groups]"
            );
            Ok(())
        },
    )?;

    let (world, driver, interfaces) = match script.world {
        World::Filter => ("computing-filter", "_filtering", "Filtering = Computing"),
        World::Formatter => ("formatter", "_formatting", "Formatting"),
    };
    let (name, version) = (quoted(&project.name), quoted(&script.version));
    // The tool calls what has the name of an interface, for an object with its functions.
    let entry = format!(
        "from trapline.{driver} import Exports\nimport main\n\
        exports = Exports(main, {name}, {version})\n{interfaces} = lambda: exports\n"
    );
    steps::compile(project, &entry, || {
        stage(project, &entry)?;
        let mut tool = python();
        tool.args([TOOL, "--wit-path", "trapline/wit", "--world", world, "componentize"]);
        tool.args(["-p", &format!("{STAGE}/src"), "-p", &format!("{STAGE}/sdk")]);
        tool.args(["--output", COMPONENT, "trapline_entry"]).env("VIRTUAL_ENV", &venv);
        let failure = format!("{} does not build; the reason is above", project.name);
        steps::run(&mut tool, &format!("delete {VENV}, and build again"), tidy, &failure)
    })
}

fn stage(project: &Project, entry: &str) -> Result<()> {
    let stage = project.folder.join(STAGE);
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    for path in steps::sources(project)? {
        let place = if path.starts_with("src") {
            stage.join(&path)
        } else if path.starts_with("trapline") {
            stage.join("sdk").join(&path)
        } else {
            continue;
        };
        steps::write(&place, steps::read(&project.folder.join(path))?)?;
    }
    steps::write(&stage.join("sdk/trapline_entry.py"), entry)
}

/// Leaves the traceback, with the files as the module's author knows them.
fn tidy(printed: &str) -> String {
    let traceback = printed.rfind("Traceback (most recent call last)").map(|at| &printed[at..]);
    let traceback = traceback.unwrap_or(printed);
    let traceback = traceback.split_once("\nCaused by:").map_or(traceback, |(own, _)| own);
    traceback.replace("File \"/0/", "File \"src/").replace("File \"/1/", "File \"")
}
