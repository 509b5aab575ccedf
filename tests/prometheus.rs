//! Devices as Debian's Prometheus shows them, by remote write and by scraping.
//!
//! All times are a thirtieth of the defaults, unless `TRAPLINE_TEST_TRUE_TIMES` is set.

mod cluster;
mod exporter;
mod formulas;
mod shipped;

use std::fs;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::support::consumers::Server;
use crate::support::*;

const SCRAPE: &str = "[outputs.prometheus]\ntype = 'scrape'\n";
/// Simulated, it rises by a hundred times what it leaves over from 9,973, each second.
const RECORDED_OCTETS: u64 = 9_973 * 1_000_000 + 5_000;
const BITS_A_SECOND: f64 = 5_000.0 * 100.0 * 8.0;

fn has_true_times() -> bool {
    std::env::var_os("TRAPLINE_TEST_TRUE_TIMES").is_some()
}

fn scaled(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into()) / if has_true_times() { 1 } else { 30 }
}

/// As Prometheus and Trapline both read it.
fn spelled(seconds: u32) -> String {
    format!("{}ms", scaled(seconds).as_millis())
}

/// The shipped configuration, for this host.
fn scrape_config(host: &Host) -> String {
    let shipped = fs::read_to_string(repository().join("packaging/scrape.yml")).unwrap();
    let token = format!("credentials: {}", host.token("prometheus", "read"));
    let config = shipped
        .replace("127.0.0.1:8161", &host.api)
        .replace("credentials_file: trapline.token", &token);
    config
        .replace(": 1m", &format!(": {}", spelled(60)))
        .replace(": 30s", &format!(": {}", spelled(30)))
}

/// One that is written to, and one that scrapes.
fn both_ways(host: &Host) -> [Server; 2] {
    let servers =
        ["", &scrape_config(host)].map(|config| Server::prometheus_with(config, scaled(300)));
    let repeat =
        if has_true_times() { String::new() } else { format!("repeat = '{}'\n", spelled(120)) };
    host.apply(&format!("{}{repeat}{SCRAPE}{repeat}", servers[0].output()));
    servers
}

fn enable_sets(host: &Host) {
    host.cli(&["enable"]).success();
    let schedules = host.get("/v1/schedules")["items"].as_array().unwrap().clone();
    let shortened = schedules.iter().map(|schedule| {
        let every =
            trapline_model::units::parse_duration(schedule["every"].as_str().unwrap()).unwrap();
        format!("schedules.{}.every = '{}'\n", schedule["name"], spelled(every.as_secs() as u32))
    });
    host.apply(&shortened.collect::<String>());
}

/// Simulated devices, and the document that lists them as `NAME-1` and so on.
fn simulate(name: &str, count: usize, flags: &[&str]) -> (Process, String) {
    let mut command = trapline(&["simulate", "agents", "--port=0", "--seconds=3600", "--count"]);
    let mut process = Process::start(command.arg(count.to_string()).args(flags));
    let port = process.announced(" up, port ", 1).remove(0);
    let agent = |number| {
        format!(
            "agents.{name}-{number} = {{ address = '127.1.0.{number}:{port}', credential = 'sim' }}\n"
        )
    };
    (
        process,
        "credentials.sim = { version = '2c', community = 'public' }\n".to_owned()
            + &String::from_iter((1..=count).map(agent)),
    )
}

fn number(server: &Server, query: &str) -> Option<f64> {
    server.query(query).first()?["value"][1].as_str()?.parse().ok()
}

#[track_caller]
fn wait_for(servers: &[Server], query: &str, expected: Option<f64>) {
    for server in servers {
        let is_there =
            || eventually(|| (number(server, query) == expected).then_some(())).is_some();
        let tries = if has_true_times() { 5 } else { 1 };
        assert!((0..tries).any(|_| is_there()), "{query} is {:#?}", server.query(query));
    }
}

#[track_caller]
fn assert_none_refused(host: &Host, servers: &[Server]) {
    let written = host.wait_for_output("out", |_| true);
    assert_has(&written, json!({"dropped": [], "rejected_records": 0, "error": null}));
    for account in servers.iter().map(Server::own_account) {
        let is_refusal = |line: &&str| {
            line.starts_with("prometheus_")
                && ["out_of_", "duplicate", "too_old"].iter().any(|word| line.contains(word))
        };
        let refusals = Vec::from_iter(account.lines().filter(is_refusal));
        assert!(
            refusals.len() > 3 && refusals.iter().all(|line| line.ends_with(" 0")),
            "{refusals:#?}"
        );
    }
}

#[track_caller]
fn assert_only_spelling_faults(exposition: &str) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, exposition).unwrap();
    let checked = finish(
        std::process::Command::new("sh")
            .args(["-c", "promtool check metrics <\"$0\""])
            .arg(file.path()),
    );
    let is_spelling = |line: &&str| {
        line.contains("should be written in 'snake_case'")
            || line.starts_with(|c: char| c.is_lowercase())
                && line.contains(char::is_uppercase)
                && line.ends_with("\"_total\" suffix")
    };
    let faults = Vec::from_iter(checked.stderr.lines().filter(|line| !is_spelling(line)));
    assert!(faults.is_empty() && checked.stderr.contains("ifOperStatus"), "{faults:#?}");
}

#[test]
fn with_the_ready_sets_prometheus_has_each_port_and_knows_what_is_down_or_gone() {
    let recording = NamedTempFile::new().unwrap();
    fs::write(&recording, format!("1.3.6.1.2.1.31.1.1.1.6.7|70|{RECORDED_OCTETS}\n")).unwrap();
    let (_switches, switches) = simulate("switch", 3, &["--interfaces=12"]);
    let (mut fragile, fragile_one) = simulate("fragile", 1, &[]);
    let (_steady, steady_one) =
        simulate("steady", 1, &["--recording", recording.path().to_str().unwrap()]);
    let host = Host::customized(|_| {});
    enable_sets(&host);
    [switches, fragile_one, steady_one].iter().for_each(|agents| host.apply(agents));
    let servers = both_ways(&host);
    wait_for(&servers, "sum(snmp_up{job='snmp', monitor=''})", Some(5.0));
    wait_for(&servers, "count(ifHighSpeed{instance=~'switch.*'})", Some(36.0));

    std::thread::sleep(3 * scaled(300));
    for name in ["ifOperStatus", "ifHighSpeed", "ifInErrors", "ifHCInOctets", "ifHCInOctets_rate"] {
        let ports =
            format!("count({name}{{instance=~'switch.*', ifIndex=~'[0-9]+', ifName=~'ge-.*'}})");
        wait_for(&servers, &ports, Some(36.0));
    }
    let info =
        "snmp_info{instance='switch-1', sysName!='', sysDescr=~'Simulated.*', sysLocation!=''}";
    wait_for(
        &servers,
        &format!("{info} * on (instance) count by (instance) (sysUpTime)"),
        Some(1.0),
    );
    wait_for(
        &servers,
        "count(snmp_poll_duration_seconds{monitor='interfaces-status'} > 0)",
        Some(5.0),
    );
    for server in &servers {
        let bits = number(
            server,
            &format!("rate(ifHCInOctets{{instance='steady-1'}}[{}]) * 8", spelled(600)),
        )
        .unwrap();
        eprintln!("{bits} bit/s, of {BITS_A_SECOND}");
        assert!((bits / BITS_A_SECOND - 1.0).abs() < 0.02, "{bits}");
    }
    for path in ["/v1/scrape/prometheus", "/v1/scrape/prometheus?target=switch-2"] {
        assert_only_spelling_faults(&host.call("GET", path, Some(TOKEN), "").body);
    }

    fragile.signal("STOP");
    wait_for(&servers, "snmp_up{instance='fragile-1'}", Some(0.0));
    wait_for(&servers, "count(ifOperStatus{instance='fragile-1'})", None);
    fragile.signal("CONT");
    wait_for(&servers, "snmp_up{instance='fragile-1'}", Some(1.0));
    wait_for(&servers, "count(ifHighSpeed{instance='fragile-1'})", Some(4.0));

    host.cli(&["delete", "agents", "switch-3"]).success();
    for server in &servers {
        wait_for(std::slice::from_ref(server), "count(ifOperStatus{instance='switch-3'})", None);
        // Only a marker ends a series while its last sample is within the look-back.
        let recent =
            format!("count(last_over_time(ifOperStatus{{instance='switch-3'}}[{}]))", spelled(290));
        assert_eq!(number(server, &recent), Some(12.0));
    }
    assert_eq!(number(&servers[0], "count({instance='switch-3'})"), None);
    assert_none_refused(&host, &servers);
}

#[test]
fn a_scrape_names_what_it_cannot_find_and_needs_a_token() {
    let snmpd = Snmpd::start();
    let host = Host::start(&format!(
        "monitors.m = {{ get = 'sysUpTime', on = 'often' }}\n{}{SCRAPE}",
        snmpd.agent()
    ));
    let scrape = |path: &str, token| host.call("GET", &format!("/v1/scrape/{path}"), token, "");
    let text = eventually(|| {
        Some(scrape("prometheus?target=box", Some(TOKEN)))
            .filter(|one| one.body.contains("\nsysUpTime{"))
    });
    assert_eq!(text.unwrap().content_type, "text/plain");
    for (path, token, status, words) in [
        ("prometheus", None, 401, "token"),
        ("prometheus?target=nobody", Some(TOKEN), 404, "no agent"),
        ("log", Some(TOKEN), 404, "of the type `scrape`"),
        ("log/targets", Some(TOKEN), 404, "of the type `scrape`"),
    ] {
        let reply = scrape(path, token);
        assert!(reply.status == status && reply.body.contains(words), "{path}: {}", reply.body);
    }
}
