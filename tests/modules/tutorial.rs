//! A new user, in an empty folder.

use super::*;

#[test]
fn the_tutorial_gives_a_live_filter_in_rust() {
    let folder = follow_the_tutorial("rust", "src/lib.rs");
    assert_says(&native_tests(&folder.path().join("changes")), &["2 passed"]);
}

#[test]
fn the_tutorial_gives_a_live_filter_in_javascript() {
    follow_the_tutorial("js", "src/index.js");
}

#[test]
fn the_tutorial_gives_a_live_filter_in_python() {
    follow_the_tutorial("python", "src/main.py");
}

fn follow_the_tutorial(language: &str, source: &str) -> TempDir {
    let page = fs::read_to_string(repository().join("docs/modules.md")).unwrap();
    let tutorial = page.split("\n## ").find(|section| section.starts_with("Tutorial")).unwrap();
    let mut blocks =
        tutorial.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let [export, run, simulate] = Vec::from_iter(blocks.next().unwrap().lines())[..] else {
        panic!()
    };

    // Only the choice of language is changed, and the ports, to free ones.
    let folder = TempDir::new().unwrap();
    let shell = |script: &str, api: &str| {
        let mut command = developer("bash", folder.path());
        command.args(["-e", "-c", &format!("{export}\n{script}")]);
        command.env("TRAPLINE_API", api).env("TRAPLINE_TRAPS", "127.0.0.1:0");
        command
    };
    let [mut host, mut switch] = [run, &simulate.replace("16100", "0")].map(|line| {
        Process::start(&mut shell(
            &format!("exec {}", line.strip_suffix('&').unwrap()),
            "127.0.0.1:0",
        ))
    });
    let api = host.announced("API listening on http://", 1).remove(0);
    let script = String::from_iter(blocks).replace("16100", &switch.announced(", port ", 1)[0]);
    let script = script.replace("language=rust", &format!("language={language}"));
    // `module test` and the collector would each compile the same interpreter.
    let share = r#"mkdir target && ln -s "$TRAPLINE_DATA_DIR/cache" target/compiled"#;
    let script = script.replace("cd changes\n", &format!("cd changes\n{share}\n"));
    // A tail that gets no record would wait for ever.
    let script = script.replace("trapline tail", "timeout 60 trapline tail");
    let printed = patiently(&mut shell(&script, &api)).success();

    assert_says(
        &printed,
        &["built changes.wasm", "ok: 5 records in, 3 out", "deployed changes 0.1.0"],
    );
    assert_says(
        &printed,
        &["wrote tests/expected.jsonl: 4 records in, 3 out", "The shadow differs on"],
    );
    assert_says(
        &printed,
        &["promoted changes", "state was carried over", "rolled back to changes"],
    );
    let live = printed.lines().filter(|line| line.contains(r#""monitor":"news""#));
    let live: Vec<Value> = live.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&live, "filter"), json!(["changes", "changes", "changes"]));
    assert_eq!(column(&live, "checked"), json!([null, null, true]));
    assert_has(&live[2], json!({"name": "sysUpTime", "had_previous": true}));

    let code = tutorial.split(&format!("```{language}\n")).nth(1).unwrap();
    let template =
        repository().join("host/cli/scaffold").join(language).join("filter").join(source);
    let lines = code.split_once("```").unwrap().0.lines();
    assert_says(&fs::read_to_string(template).unwrap(), &Vec::from_iter(lines));
    drop((host, switch));
    folder
}

/// In the profile of the builds, whose macros are then not compiled again.
pub fn native_tests(project: &Path) -> String {
    patiently(developer("cargo", project).args(["test", "--release", "--locked"])).success()
}

#[test]
fn a_scaffold_has_a_true_lock_file_and_overwrites_nothing() {
    let scaffold = Scaffold::new("locked", &[]);
    patiently(developer("cargo", &scaffold.path).args(["tree", "--locked"])).success();
    for (name, cause) in
        [("src", "not an empty folder"), ("9lives", "a letter first"), ("log", "my-log")]
    {
        assert_says(&scaffold.module(&["new", name]).refusal(), &[cause]);
    }
}

#[test]
fn what_a_build_lacks_comes_with_the_command_that_gets_it() {
    use std::os::unix::fs::PermissionsExt;

    let (scaffold, tools) = (Scaffold::new("lacking", &[]), TempDir::new().unwrap());
    let build_in = |folder: &Path| {
        finish(trapline(&["module", "build"]).current_dir(folder).env("PATH", tools.path()))
            .refusal()
    };
    assert_says(&build_in(tools.path()), &["trapline module new NAME"]);
    assert_says(&build_in(&scaffold.path), &["cannot run cargo", "rustup toolchain install"]);

    // This is how rustc answers about a target that is not installed.
    let rustc = tools.path().join("rustc");
    fs::write(&rustc, format!("#!/bin/sh\necho {}/absent\n", tools.path().display())).unwrap();
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    assert_says(
        &build_in(&scaffold.path.join("src")),
        &["rustup target add wasm32-unknown-unknown"],
    );
}

#[test]
fn a_crate_that_cannot_be_a_module_is_told_why() {
    let folder = TempDir::new().unwrap();
    let manifest = "package = { name = 'unfit', edition = '2024' }\n\
        lib = { path = 'lib.rs', crate-type = ['cdylib'] }\n[workspace]";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    let calls_wasi = r##"
        #[link(wasm_import_module = "wasi_snapshot_preview1")]
        unsafe extern "C" { safe fn sched_yield() -> i32; }
        #[unsafe(export_name = "some#describe")]
        extern "C" fn describe() -> i32 { sched_yield() }"##;
    for (source, causes) in [
        ("", &["export_filter!"][..]),
        ("fn f() -> u8 { \"\" }", &["mismatched types", "unfit does not build;"]),
        ("pub use std::os::wasi::ffi::OsStrExt;", &["no operating system", "wasm32-wasip2"]),
        (calls_wasi, &["wasi_snapshot_preview1", "wasm32-wasip2"]),
    ] {
        fs::write(folder.path().join("lib.rs"), source).unwrap();
        assert_says(&module_in(folder.path(), &["build"]).refusal(), causes);
    }
}
