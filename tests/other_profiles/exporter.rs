//! Debian's snmp_exporter and the collector, with one snmp.yml, against snmpsim.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::fixture;
use crate::corpus::corpus;
use crate::support::*;

const OUR_LABELS: [&str; 5] = ["agent", "monitor", "index", "instance", "job"];

/// Each series with its value, and each family with its type.
type Series = BTreeMap<String, String>;

/// Without what either says of itself. An empty label is none, as in Prometheus.
fn parse(exposition: &str) -> Series {
    let mut series = Series::new();
    for line in exposition.split('\n').filter(|it| !it.is_empty() && !it.starts_with("# HELP")) {
        if let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|it| it.split_once(' ')) {
            series.insert(name.into(), kind.into());
            continue;
        }
        let (name, mut rest) = line.split_at(line.find(['{', ' ']).unwrap());
        let mut labels = BTreeMap::new();
        while let Some((key, after)) =
            rest.strip_prefix(['{', ',']).and_then(|it| it.split_once("=\""))
        {
            let mut is_escaped = false;
            let is_end = |char| {
                let was_escaped = std::mem::replace(&mut is_escaped, false);
                is_escaped = char == '\\' && !was_escaped;
                char == '"' && !was_escaped
            };
            let (value, after) = after.split_once(is_end).unwrap();
            labels
                .extend((!value.is_empty() && !OUR_LABELS.contains(&key)).then_some((key, value)));
            rest = after;
        }
        let value: f64 = rest.split(' ').nth(1).unwrap().parse().unwrap();
        // A device's float has 32 bits, and snmp_exporter writes it with the digits of 64.
        let value =
            if value.fract() == 0.0 { value.to_string() } else { (value as f32).to_string() };
        let twin = series.insert(format!("{name}{labels:?}"), value);
        assert!(twin.is_none() || name.starts_with("snmp_"), "twice: {line}");
    }
    series.retain(|name, _| !name.starts_with("snmp_"));
    series
}

fn start_exporter(config: &Path) -> Option<(Process, String)> {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("prometheus-snmp-exporter");
    command.arg("--config.file").arg(config).args(["--web.listen-address", &address]);
    let mut process = Process::start(&mut command);
    let is_up = || TcpStream::connect(&address).is_ok();
    eventually(|| (process.has_ended() || is_up()).then_some(()))?;
    assert!(!process.stderr().contains("Error parsing"), "{}", process.stderr());
    (!process.has_ended()).then_some((process, address))
}

/// Each module is tried on the recording whose name is its community. Gives how many series it had.
fn compare(recordings: &Path, config: &Path, modules: &[(String, &str)]) -> Vec<usize> {
    let snmpsim = Snmpsim::start(recordings);
    // Another process may take the port between its choice and its use.
    let (_exporter, address) = (0..3).find_map(|_| start_exporter(config)).unwrap();
    let host = Host::start("outputs.scraped.type = 'scrape'");
    host.cli(&["profile", "add", "exporter", config.to_str().unwrap()]).success();
    let (mut counts, mut differences) = (Vec::new(), Vec::new());
    for (module, recording) in modules {
        let url = format!("http://{address}/snmp?module={module}&target={}", snmpsim.address);
        let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let theirs = parse(&client.get(&url).call().unwrap().body_mut().read_to_string().unwrap());
        host.apply(&format!(
            "credentials.{recording} = {{ version = '2c', community = '{recording}' }}
            agents.{module} = {{ address = '{}', credential = '{recording}', max-repetitions = 64 }}
            monitors.{module} = {{ agents = '{module}', profiles = 'exporter/{module}', on = 'start', timeout = '1m' }}",
            snmpsim.address
        ));
        let mut ours = Series::new();
        eventually(|| {
            let path = format!("/v1/scrape/scraped?target={module}");
            let reply = host.call("GET", &path, Some(TOKEN), "");
            ours = if reply.status == 200 { parse(&reply.body) } else { Series::new() };
            std::thread::sleep(std::time::Duration::from_millis(100));
            (ours == theirs).then_some(())
        });
        for (whose, one, other) in [("theirs", &theirs, &ours), ("ours", &ours, &theirs)] {
            let own = one.iter().filter(|(series, value)| other.get(*series) != Some(value));
            differences
                .extend(own.take(20).map(|(it, value)| format!("{module}, {whose}: {it} {value}")));
        }
        counts.push(theirs.keys().filter(|key| key.ends_with('}')).count());
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    counts
}

#[test]
fn each_type_of_value_and_of_index_is_written_as_snmp_exporter_writes_it() {
    // snmpsim may run as another user.
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    fs::copy(fixture("acme.snmprec"), folder.path().join("acme.snmprec")).unwrap();
    let counts = compare(folder.path(), &fixture("snmp-0.21.yml"), &[("acme".into(), "acme")]);
    assert_eq!(counts, [38]);
}

/// The body of one module of a newer file, without what 0.21 cannot read.
fn older_module(config: &str, module: &str) -> String {
    let (_, body) = config.split_once(&format!("\n  {module}:\n")).unwrap();
    let (mut older, mut is_in_lookups, mut dropped_at) = (String::new(), false, usize::MAX);
    for line in body.lines().take_while(|line| line.starts_with("    ")) {
        let (text, depth) = (line.trim_start(), line.len() - line.trim_start().len());
        if depth > dropped_at {
            continue;
        } else if depth <= 6 && !(depth == 6 && text.starts_with('-')) {
            is_in_lookups = text == "lookups:";
        }
        let is_newer =
            ["scale:", "offset:", "datetime_pattern:"].iter().any(|it| text.starts_with(it))
                || is_in_lookups && text == "enum_values:";
        dropped_at = if is_newer { depth } else { usize::MAX };
        older.extend((!is_newer).then(|| format!("{line}\n")));
    }
    older
}

#[test]
fn the_published_modules_give_the_same_series_from_real_devices() {
    let (Some((walks, _)), Some((folder, _))) = (corpus("walks"), corpus("profiles/snmp-exporter"))
    else {
        return;
    };
    let published = fs::read_to_string(folder.join("snmp.yml")).unwrap();
    let (mut config, mut modules) = (String::new(), Vec::new());
    for (recording, names) in [
        ("slackware", "system if_mib hrStorage hrDevice hrSystem ucd_la_table ucd_memory"),
        ("mikrotik-chr", "mikrotik if_mib"),
        ("eaton-93e-80", "ups_mib if_mib"),
        ("paloalto-pa-5000", "paloalto_fw if_mib"),
        ("server-2003-5-2", "hrSWInstalled hrSWRun if_mib"),
        ("arista-dcs-7150s-52-cl", "arista_sw system"),
    ] {
        for name in names.split(' ') {
            let (module, body) = (format!("{recording}-{name}"), older_module(&published, name));
            config += &format!(
                "{module}:\n    auth: {{ community: {recording} }}\n    timeout: 1m\n{body}"
            );
            modules.push((module, recording));
        }
    }
    let file = tempfile::Builder::new().suffix(".yml").tempfile().unwrap();
    fs::write(&file, config).unwrap();
    let counts = compare(&walks, file.path(), &modules);
    println!("series of each module: {counts:?}");
    assert!(!counts.contains(&0), "{counts:?}");
}
