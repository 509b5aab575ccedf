//! Tokens and their roles, TLS, and what the API does about browsers and slow clients.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::streams::{LIVE, printed};
use crate::support::*;

/// Every method and path of the OpenAPI document, which is made of the routes themselves.
fn routes(host: &Host) -> Vec<(String, String)> {
    let mut routes = Vec::new();
    for (path, methods) in host.get("/openapi.json")["paths"].as_object().unwrap() {
        let path = path.replace("{name}", "lab").replace("{revision}", "1");
        routes.extend(
            methods.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone())),
        );
    }
    assert!(routes.len() > 60, "{routes:?}");
    routes
}

fn connect(host: &Host, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&host.api).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

/// All that comes until the host closes the connection, which it must.
#[track_caller]
fn rest(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).expect("the connection stays open");
    reply
}

fn head(host: &Host, line: &str, more: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close\r\n{more}\r\n",
        host.api
    )
}

#[test]
fn every_route_needs_a_token_and_every_write_an_admin() {
    let host = Host::start("");
    let (reader, subscriber) = (host.token("grafana", "read"), host.token("archive", "stream"));
    for (method, path) in routes(&host) {
        let status = |token| host.call(&method, &path, token, "{}").status;
        if matches!(&*path, "/healthz" | "/readyz") {
            assert_eq!(status(None), 200);
            continue;
        }
        assert_eq!([status(None), status(Some(&reader[1..]))], [401; 2], "{method} {path}");
        assert_eq!(status(Some(&subscriber)), 403, "{method} {path}");
        if method != "GET" || path == "/v1/tokens" {
            assert_eq!(status(Some(&reader)), 403, "{method} {path}");
        } else if path != "/v1/tail" {
            assert!(matches!(status(Some(&reader)), 200 | 400 | 404 | 422), "{path}");
        }
    }
    assert_eq!(host.get("/v1/status")["revision"], 1);
    for path in ["/console/../v1/status", "/console/%2e%2e/Cargo.toml", "/console/"] {
        assert!(
            rest(connect(&host, &format!("GET {path} HTTP/1.0\r\n\r\n"))).contains(" 404 "),
            "{path}"
        );
    }
}

#[test]
fn a_token_is_stored_as_a_hash_and_ends_with_its_tails_and_streams() {
    let mut host = Host::serving(LIVE);
    let token = host.token("noc", "read");
    for taken in ["noc", "admin"] {
        assert!(host.cli(&["token", "create", taken]).refusal().contains("already"));
    }
    host.crash_and_restart();
    assert_eq!(
        host.call("GET", "/v1/whoami", Some(&token), "").json(),
        json!({"name": "noc", "role": "read"})
    );
    let stored =
        String::from_utf8_lossy(&fs::read(host.data_dir().join("config/db")).unwrap()).into_owned();
    assert!(stored.contains("tokens/noc"));
    for text in [stored, host.cli(&["token", "list", "--json"]).success(), host.process.stderr()] {
        assert!(!text.contains(&token[9..]));
    }

    let url = host.flight_url();
    let flight = |call: &str| {
        Process::start(script("tests/peers/flight_peer.py").args([call, &url, &token, "live"]))
    };
    assert!(flight("exchange").wait().refusal().contains("needs a token with the role `stream`"));
    let mut reader = flight("get");
    reader.announced("reading ", 1);
    let mut tail = Process::start(host.command(&["tail"]).env("TRAPLINE_TOKEN", &token));
    let send = || host.client().trap(LINK_UP, &[]);
    eventually(|| (send(), !tail.stdout().is_empty()).1.then_some(()))
        .expect("the tail shows nothing");
    printed(&reader, 1);

    let revoked = host.cli(&["token", "revoke", "noc", "--json"]).success();
    assert_eq!(serde_json::from_str::<Value>(&revoked).unwrap()["name"], "noc");
    assert_eq!(host.call("GET", "/v1/status", Some(&token), "").status, 401);
    host.client().trap(LINK_DOWN, &[]);
    for ended in [tail.wait(), reader.wait()] {
        assert!(!ended.stdout.contains(LINK_DOWN) && ended.stderr.contains("revoked"), "{ended:?}");
    }
    assert!(host.cli(&["token", "revoke", "admin"]).refusal().contains("TRAPLINE_TOKEN"));
}

#[test]
fn tls_takes_a_new_certificate_on_sighup_and_keeps_the_old_if_that_is_faulty() {
    let folder = tempfile::tempdir().unwrap();
    let [chain, key] = self_signed(folder.path());
    let mut host = Host::customized(|command| {
        _ = command
            .args(["--flight", "127.0.0.1:0", "--tls-cert"])
            .arg(&chain)
            .arg("--tls-key")
            .arg(&key)
    });
    let url = format!("https://{}", host.api);
    let status = |ca: &std::path::Path| {
        finish(trapline(&["status", "--api", &url, "--ca"]).arg(ca).env("TRAPLINE_TOKEN", TOKEN))
    };
    let first = folder.path().join("first.pem");
    fs::copy(&chain, &first).unwrap();
    status(&first).success();
    assert!(host.cli(&["status"]).refusal().contains("https://"));

    fs::write(&key, "not yet").unwrap();
    host.process.signal("HUP");
    host.process.announced("the certificate stays as it was", 1);
    status(&first).success();

    self_signed(folder.path());
    host.process.signal("HUP");
    host.process.announced("the certificate was read again", 1);
    status(&chain).success();
    finish(host.pyarrow("list", &[]).env("FLIGHT_CA", &chain)).success();
    assert!(status(&first).refusal().contains("--ca"));
}

#[test]
fn plain_text_beyond_loopback_takes_a_flag() {
    // No interface has this address, so a host that gets as far as listening fails there.
    const FOREIGN: &str = "192.0.2.1:0";
    let folder = tempfile::tempdir().unwrap();
    for (api, flight) in [(FOREIGN, "127.0.0.1:0"), ("127.0.0.1:0", FOREIGN)] {
        let mut command = run_command(folder.path(), api, "127.0.0.1:0");
        assert!(
            finish(command.args(["--flight", flight])).refusal().contains("--insecure-plaintext")
        );
        assert!(finish(command.arg("--insecure-plaintext")).refusal().contains("cannot listen"));
    }
}

#[test]
fn only_the_hosts_own_pages_may_call_it_and_they_load_nothing_else() {
    let host = Host::start("");
    let own = format!("Origin: http://{}\r\n", host.api);
    for (headers, status) in [
        ("Origin: http://example.com\r\n", " 403 "),
        ("Origin: null\r\n", " 403 "),
        ("Sec-Fetch-Site: same-site\r\n", " 403 "),
        ("Origin: https://proxy.example.com\r\nSec-Fetch-Site: same-origin\r\n", " 200 "),
        (&own, " 200 "),
    ] {
        let reply = rest(connect(&host, &head(&host, "POST /v1/status/reset", headers)));
        assert!(
            reply[..13].contains(status) && !reply.contains("access-control"),
            "{headers}{reply}"
        );
    }
    let page = rest(connect(&host, "GET / HTTP/1.0\r\n\r\n"));
    assert!(
        page.contains("content-security-policy: default-src 'none'") && !page.contains("unsafe-")
    );
    assert!(page.contains("text/html") && page.contains("<title>"), "{page}");
}

#[test]
fn slow_and_oversized_requests_are_cut_off_and_crowd_nobody_out() {
    let host = Host::start("");
    let idle: Vec<_> = (0..300).map(|_| connect(&host, "")).collect();
    let slow_head = connect(&host, "GET /healthz HTTP/1.1\r\nHost:");
    let slow_body =
        connect(&host, &(head(&host, "POST /v1/apply", "Content-Length: 99\r\n") + "{"));
    let huge = connect(&host, &head(&host, "POST /v1/apply", "Content-Length: 99000000\r\n"));
    assert_eq!(host.get("/v1/status")["revision"], 1);
    assert!(rest(huge).starts_with("HTTP/1.1 413"));
    assert!(rest(slow_body).starts_with("HTTP/1.1 408"));
    for stream in idle.into_iter().chain([slow_head]) {
        assert_eq!(rest(stream), "");
    }
}

#[test]
fn text_from_devices_and_users_steers_no_terminal() {
    const HOSTILE: &str = "\x1b[2J\u{9b}1m\u{202e}";
    let snmpd =
        Snmpd::with_config(&format!("rocommunity {COMMUNITY} 127.0.0.1\nsysName a{HOSTILE}z"));
    for format in ["text", "json"] {
        let mut host = Host::customized(|command| _ = command.args(["--log-format", format]))
            .with(&snmpd.agent());
        let mut tail = Process::start(&mut host.command(&["tail", "--kind", "value"]));
        host.apply(&format!(
            r#"agents.odd = {{ address = "127.0.0.1:{}", credential = "lab", labels = {{ a = "\u001b[2J\u009b\n" }} }}
            monitors.name = {{ get = "sysName", on = "often" }}"#,
            snmpd.port
        ));
        printed(&tail, 2);
        host.call(
            "PUT",
            "/v1/mibs/x",
            Some(TOKEN),
            &format!("X DEFINITIONS ::= BEGIN {HOSTILE} END"),
        );
        let commands: [&[&str]; 7] = [
            &["probe", "box"],
            &["probe", "box", "--json"],
            &["agents", "--json"],
            &["get", "agents"],
            &["history", "3"],
            &["export"],
            &["mib", "list", "--json"],
        ];
        let shown = commands.map(|command| host.cli(command).success());
        assert!(shown[0].contains(r"a\u{1b}[2J"), "{}", shown[0]);
        host.stop();
        for text in shown.into_iter().chain([tail.wait().stdout, host.process.stderr()]) {
            assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}']), "{text:?}");
        }
        if format == "json" {
            let lines = parse_lines(&host.process.stderr());
            let change = lines.iter().find(|line| line["token"] == "admin").unwrap();
            assert!(change["level"] == "INFO" && change["timestamp"].is_string(), "{change}");
        }
    }
}

#[test]
fn silent_connections_to_the_streams_give_way_and_readers_do_not() {
    let mut host = Host::serving(LIVE);
    let early = host.reader("get", "live");
    let address = host.flight_url().split("://").last().unwrap().to_owned();
    let mut silent: Vec<_> = (0..520).map(|_| TcpStream::connect(&address).unwrap()).collect();
    silent[0].set_read_timeout(Some(PATIENCE)).unwrap();
    silent[0].read_to_end(&mut Vec::new()).expect("the oldest stays open");

    let late = host.reader("get", "live");
    host.client().trap(LINK_UP, &[]);
    for reader in [early, late] {
        assert_eq!(printed(&reader, 1)[0]["oid"], LINK_UP);
    }
}
