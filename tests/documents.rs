//! Configuration that is kept in files and folders, with its secrets elsewhere.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

const LAB: &str = "credentials.lab = { version = '2c', community = 'public' }";

#[test]
fn folders_and_files_are_merged_in_order_and_diff_tells_what_apply_would_do() {
    let agent =
        |more: &str| format!("[agents.a]\naddress = '127.0.0.1:9'\ncredential = 'lab'\n{more}");
    let folder = folder_of(&[
        ("base/agents.toml", &agent("max-oids = 5")),
        (
            "base/more/b.JSON",
            r#"{"agents": {"b": {"address": "::1", "credential": "lab", "zone": null}}}"#,
        ),
        ("base/z.toml", &format!("\u{feff}{LAB}\r\n")),
        ("base/.hidden.toml", "not TOML"),
        ("base/README.md", "not TOML"),
        ("site.toml", &agent("labels = { env = 'test', release = 1.10 }")),
        ("empty.toml", ""),
    ]);
    let host =
        Host::customized(|run| _ = run.args(["--apply", "base", "site.toml"]).current_dir(&folder));
    let labels = json!({"env": "test", "release": "1.10"});
    assert_has(&host.get("/v1/agents/a"), json!({"labels": labels, "max-oids": null}));
    assert_eq!(host.get("/v1/agents/b")["address"], "[::1]:161");

    let cli = |arguments: &[&str]| finish(host.command(arguments).current_dir(&folder));
    assert_eq!(cli(&["diff", "base", "site.toml", "--prune"]).success(), "no differences\n");
    let reversed = cli(&["diff", "site.toml", "base"]);
    assert_eq!(reversed.status.code(), Some(1));
    assert_eq!(
        reversed.stdout,
        format!("update agents.a\n  - labels = {labels}\n  + max-oids = 5\n")
    );
    assert_eq!(cli(&["diff", "missing.toml"]).status.code(), Some(2));

    host.apply("schedules.stray = { every = '1h' }");
    let unpruned = cli(&["diff", "base", "site.toml"]);
    assert!(
        unpruned.status.success() && unpruned.stderr.contains("lack 1 of"),
        "{}",
        unpruned.stderr
    );
    assert_eq!(cli(&["diff", "base", "site.toml", "--prune"]).status.code(), Some(1));
    assert!(
        cli(&["apply", "base", "empty.toml", "--prune"]).refusal().contains("empty.toml is empty")
    );
    assert!(cli(&["apply", "base", "--prune"]).success().contains("1 updated, 1 deleted"));
    cli(&["diff", "base", "--prune"]).success();
}

#[test]
fn a_fault_names_its_file_and_an_entry_given_twice_in_a_folder_names_both() {
    let folder = folder_of(&[
        ("twice/one.toml", LAB),
        ("twice/two.toml", LAB),
        ("faulty/one.toml", "agents.'a.b' = { address = '127.0.0.1:9', credential = 'none' }"),
        ("faulty/two.toml", "agents.a = { address = '127.0.0.1:9', credential = 'other' }"),
        ("bare/notes.txt", ""),
    ]);
    let host = Host::customized(|_| {});
    let apply = |path| finish(host.command(&["apply", path]).current_dir(&folder)).refusal();
    let check = |path| finish(trapline(&["check", path]).current_dir(&folder)).refusal();
    for run in [&apply as &dyn Fn(&'static str) -> String, &check] {
        let twice = run("twice");
        assert!(twice.contains("twice/two.toml has faults"), "{twice}");
        assert!(twice.contains("credentials.lab: is also in twice/one.toml"), "{twice}");
        let faulty = run("faulty");
        assert!(
            faulty.contains("faulty/one.toml: agents.\"a.b\".credential: there is no"),
            "{faulty}"
        );
        assert!(faulty.contains("faulty/two.toml"), "{faulty}");
        assert!(run("bare").contains("no .toml or .json file"));
    }
    assert_eq!(host.get("/v1/status")["revision"], 0);
}

#[test]
fn the_command_reads_secrets_from_variables_and_files_and_the_api_never_does() {
    let snmpd = Snmpd::start();
    let agent = |name| {
        format!("agents.{name} = {{ address = '127.0.0.1:{}', credential = '{name}' }}", snmpd.port)
    };
    let document = format!(
        "credentials.a = {{ version = '2c', community = {{ env = 'SNMP_RO' }} }}
        credentials.b = {{ version = '1', community = {{ file = 'secrets/ro' }} }}
        credentials.c = {{ version = '3', user = 'u', auth = {{ protocol = 'sha1', password.env = 'SNMP_RO' }} }}
        outputs.o = {{ type = 'http', url = {{ env = 'URL' }}, headers = {{ Key = {{ env = 'SNMP_RO' }} }} }}
        {}\n{}",
        agent("a"),
        agent("b"),
    );
    let folder = folder_of(&[("all.toml", &document), ("secrets/ro", &format!("{COMMUNITY}\r\n"))]);
    let path = folder.path().join("all.toml");
    let path = path.to_str().unwrap();
    let host = Host::customized(|run| _ = run.env("SNMP_RO", "of-the-collector"));
    let cli = |command: &str, community: &str| {
        let variables = [("SNMP_RO", community), ("URL", "http://127.0.0.1:9/?token=t")];
        finish(host.command(&[command, path]).envs(variables))
    };

    let unset = host.cli(&["apply", path]).refusal();
    assert!(
        unset.contains("credentials.a.community: the variable \"SNMP_RO\" is not set"),
        "{unset}"
    );
    assert!(cli("apply", "").refusal().contains("is empty"));
    finish(&mut trapline(&["check", path])).refusal();
    finish(trapline(&["check", path, "--allow-missing-secrets"]).env("URL", "http://h")).success();
    let refused = host.call("POST", "/v1/apply", Some(TOKEN), &document);
    assert!(
        refused.status == 422 && refused.body.contains("the API does not read"),
        "{}",
        refused.body
    );

    cli("apply", COMMUNITY).success();
    for agent in ["a", "b"] {
        host.cli(&["probe", agent]).success();
    }
    cli("diff", COMMUNITY).success();
    let rotated = cli("diff", "another-secret");
    assert!(rotated.stdout.contains("update credentials.a"), "{}", rotated.stdout);
    assert!(!rotated.stdout.contains("another-secret") && !rotated.stdout.contains(COMMUNITY));
}

#[test]
fn a_placeholder_of_the_shell_is_refused_with_the_right_form() {
    let host = Host::customized(|_| {});
    let community = |text| format!("credentials.a = {{ version = '2c', community = '{text}' }}");
    let refusal = host.try_apply(&community("${SNMP_RO}")).refusal();
    assert!(
        refusal.contains("credentials.a.community") && refusal.contains("{ env = \"SNMP_RO\" }"),
        "{refusal}"
    );
    let header = "outputs.o = { type = 'http', url = 'http://127.0.0.1:9', headers.Key = 'Bearer ${TOKEN}' }";
    assert!(host.try_apply(header).refusal().contains("the whole text"));
    host.apply(&community("x${y}$Z"));
}
