//! Builds a module in JavaScript, with componentize-qjs.

use std::fs;

use anyhow::{Result, ensure};
use trapline_sandbox::World;

use super::steps::{self, COMPONENT, quoted};
use crate::module::project::{Project, Script};
use crate::terminal::note;

const TOOL: &str = "node_modules/componentize-qjs/cli.mjs";
const ENTRY: &str = "target/entry.js";
const GET_NODE: &str = "install Node.js 18 or later, with npm";

pub fn build(project: &Project, script: &Script) -> Result<Vec<u8>> {
    steps::require(project, "src/index.js")?;
    let _lock = steps::lock(project)?;
    install(project)?;
    let (world, driver, exports) = match script.world {
        World::Filter => ("js-filter", "filtering", "filtering, computing"),
        World::Formatter => ("js-formatter", "formatting", "formatting"),
    };
    let (name, version) = (quoted(&project.name), quoted(&script.version));
    let entry = format!(
        "import {{ exportsOf }} from \"../trapline/{driver}.js\";\n\
        import * as main from \"../src/index.js\";\n\
        export const {{ {exports} }} = exportsOf(main.default, {name}, {version});\n"
    );
    steps::compile(project, &entry, || {
        steps::write(&project.folder.join(ENTRY), &entry)?;
        let mut node = project.command("node");
        node.args([TOOL, "--sync", "--wit", "trapline/wit", "--world", world]);
        node.args(["--js", ENTRY, "--module-root", ".", "--output", COMPONENT]);
        let failure = format!("{} does not build; the reason is above", project.name);
        steps::run(&mut node, GET_NODE, tidy, &failure)
    })
}

fn install(project: &Project) -> Result<()> {
    let manifests = || {
        ["package.json", "package-lock.json"].map(|file| fs::read(project.folder.join(file)).ok())
    };
    steps::unless_done(project, "install", TOOL, manifests, || {
        note("installing the packages of package.json in node_modules");
        let mut npm = project.command("npm");
        npm.args(["install", "--include=dev", "--include=optional", "--ignore-scripts"]);
        npm.args(["--no-audit", "--no-fund"]);
        let failure = "npm cannot install the packages of package.json; it says why above";
        steps::run(&mut npm, GET_NODE, str::to_owned, failure)?;
        ensure!(
            project.folder.join(TOOL).exists(),
            "package.json must have componentize-qjs among its devDependencies"
        );
        Ok(())
    })
}

/// Leaves the error, and its place in the module's own files.
fn tidy(printed: &str) -> String {
    let stages = ["JavaScript module evaluation: ", "JavaScript module: "];
    let error = stages.iter().find_map(|stage| Some(printed.rsplit_once(stage)?.1));
    let error = error.unwrap_or(printed).replace("(/", "(").replace("at /", "at ");
    let is_own = |line: &&str| !line.contains("(trapline/") && !line.contains("(target/");
    Vec::from_iter(error.lines().filter(is_own)).join("\n")
}
