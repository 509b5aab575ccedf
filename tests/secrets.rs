//! The token, and secrets at rest and in flight.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::receiver::{DOWN, OK, Receiver};
use crate::support::*;

fn all_bytes_below(folder: &Path) -> Vec<u8> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(
            |path| if path.is_dir() { all_bytes_below(&path) } else { fs::read(path).unwrap() },
        )
        .collect()
}

#[test]
fn secrets_are_not_on_disk_in_logs_or_in_replies() {
    let snmpd = Snmpd::start();
    let mut host = Host::with_own_cache(|_| {}).with(&format!(
        "monitors.dial = {{ get = ['{DIAL}'], on = ['start'] }}
        trap-monitors.all = {{}}
        schedules.a-name-that-is-no-secret = {{ every = '1h' }}
        {}",
        snmpd.agent()
    ));
    host.client().trap(LINK_DOWN, &[]);
    host.client().community(&format!("{COMMUNITY}-mistyped")).trap(LINK_DOWN, &[]);
    ["dial", "all", ""].iter().for_each(|monitor| _ = host.wait_for(monitor, 1));

    let mut seen = String::new();
    for path in ["/v1/config", "/v1/credentials", "/v1/credentials/lab", "/v1/status"] {
        seen += &host.get(path).to_string();
    }
    for document in [
        format!("credentials.new = {{ version = '2c', community = '{COMMUNITY}' }}"),
        format!("credentials.lab = {{ version = '1', community = '{COMMUNITY}' }}"),
        format!("credentials.bad = {{ version = '2c', comunity = '{COMMUNITY}' }}"),
        format!("credentials.bad = {{ version = '2c', community = ['{COMMUNITY}'] }}"),
        format!("credentials.bad = {{ version = '2c', community = {COMMUNITY} }}"),
        format!("credentials.bad = {{ version = '2c', community = '{COMMUNITY}"),
    ] {
        seen += &host.call("POST", "/v1/apply?dry-run=true", Some(TOKEN), &document).body;
        let Finished { stdout, stderr, .. } = host.try_apply(&document);
        seen += &(stdout + &stderr);
    }
    host.stop();
    seen += &(host.process.stdout() + &host.process.stderr());
    let stored = String::from_utf8_lossy(&all_bytes_below(&host.data_dir())).into_owned();
    assert!(
        stored.contains("a-name-that-is-no-secret"),
        "a secret in the clear would not be found either"
    );
    for secret in [COMMUNITY, TOKEN] {
        assert!(!seen.contains(secret), "{secret} is in {seen}");
        assert!(!stored.contains(secret), "{secret} is on disk");
    }
}

#[test]
fn the_secrets_of_a_url_reach_its_receiver_and_nothing_else() {
    let (receiver, other) = (Receiver::start(|_| DOWN), Receiver::start(|_| OK));
    let output = receiver.output("").replace("http://", "http://ops:pa%24%24word@");
    let mut host = Host::with_own_cache(|_| {}).with(&format!("{output}trap-monitors.all = {{}}"));
    host.client().trap(LINK_DOWN, &[]);
    host.wait_for_output("web", |web| web["error"].is_string());

    let (export, reader) = (host.cli(&["export"]).success(), host.token("noc", "read"));
    assert!(export.contains("/in?key=********"), "{export}");
    assert!(host.try_apply(&export).success().contains("no changes"));
    let address = |receiver: &Receiver| receiver.output("").split('/').nth(2).unwrap().to_owned();
    let mut seen = host.try_apply(&export.replace(&address(&receiver), &address(&other))).refusal();
    assert!(
        seen.contains("web.url: is masked") && seen.contains("Authorization: is masked"),
        "{seen}"
    );

    let edited = output.replace("/in?", "/other?db=snmp&");
    seen += &host.call("POST", "/v1/apply?dry-run=true", Some(TOKEN), &edited).body;
    host.apply(&export.replace("/in?", "/other?db=snmp&"));
    assert!(host.try_apply(&edited).success().contains("no changes"));
    for path in ["/v1/config", "/v1/outputs", "/v1/outputs/web", "/v1/status", "/v1/revisions/3"] {
        let reply = host.call("GET", path, Some(&reader), "");
        assert_eq!(reply.status, 200, "{path}");
        seen += &reply.body;
    }
    receiver.answer(|_| OK);
    host.wait_for_output("web", |web| web["queued_records"] == 0);
    host.stop();
    let basic = "b3BzOnBhJCR3b3Jk";
    let sent = receiver.requests(|(request, _)| request.headers["authorization"].clone());
    assert_eq!(sent.last(), Some(&format!("Basic {basic}")));

    seen += &(export + &host.process.stderr());
    seen += &String::from_utf8_lossy(&all_bytes_below(&host.data_dir()));
    for secret in ["k3y-in-query", "pa%24%24word", "pa$$word", basic] {
        assert!(!seen.contains(secret), "{secret} is shown or on disk");
    }
}

#[test]
fn only_the_health_checks_work_without_the_token() {
    let host = Host::customized(|command| _ = command.env_remove("TRAPLINE_TOKEN"));
    let file = host.data_dir().join("admin.token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let generated = fs::read_to_string(file).unwrap().trim().to_owned();
    assert!(!host.process.stderr().contains(&generated));

    let schedule = "schedules.new = { every = '1h' }";
    for (method, path, body) in [
        ("GET", "/v1/status", ""),
        ("GET", "/v1/config", ""),
        ("GET", "/v1/tail", ""),
        ("POST", "/v1/apply", schedule),
        ("PUT", "/v1/schedules/new", "every = '1h'"),
        ("DELETE", "/v1/schedules/new", ""),
    ] {
        for token in [None, Some(""), Some(TOKEN), Some(&generated[1..])] {
            assert_eq!(host.call(method, path, token, body).status, 401, "{method} {path}");
        }
    }
    assert_eq!(host.call("GET", "/v1/schedules/new", Some(&generated), "").status, 404);
    assert!(host.cli(&["status"]).refusal().to_lowercase().contains("token"));
    finish(host.command(&["status"]).env("TRAPLINE_TOKEN", &generated)).success();
    for path in ["/healthz", "/readyz"] {
        assert_eq!(host.call("GET", path, None, "").status, 200);
    }
}

#[test]
fn the_store_opens_only_with_its_own_secret_key() {
    let mut host =
        Host::customized(|command| _ = command.env("TRAPLINE_SECRET_KEY", "the right key"))
            .with("trap-monitors.all = {}");
    host.stop();
    let mut command = run_command(&host.data_dir(), "127.0.0.1:0", "127.0.0.1:0");
    assert!(finish(&mut command).refusal().contains("TRAPLINE_SECRET_KEY"));
    assert!(
        finish(command.env("TRAPLINE_SECRET_KEY", "another key"))
            .refusal()
            .contains("TRAPLINE_SECRET_KEY")
    );
    host.crash_and_restart();
    host.client().trap(LINK_DOWN, &[]);
    host.wait_for("all", 1);
}
