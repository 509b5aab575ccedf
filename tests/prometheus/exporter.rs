//! The ready sets beside Debian's snmp_exporter, on recordings of real devices.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::process::Command;

use super::*;
use crate::corpus::corpus;

const DEVICES: [&str; 3] = ["arista-dcs-7150s-52-cl", "cisco-c3750", "mikrotik-chr"];
const COLUMNS: [&str; 12] = [
    "ifAdminStatus",
    "ifOperStatus",
    "ifMtu",
    "ifSpeed",
    "ifHighSpeed",
    "ifHCInOctets",
    "ifHCOutOctets",
    "ifInDiscards",
    "ifInErrors",
    "ifOutDiscards",
    "ifOutErrors",
    "ifInOctets",
];

/// By name, ifIndex and ifName.
fn ports(exposition: &str) -> BTreeMap<[String; 3], f64> {
    let samples = exposition.lines().filter(|line| line.starts_with("if")).map(|line| {
        let ((name, _), (_, rest)) = (line.split_once('{')?, line.rsplit_once("} ")?);
        let label = |key| {
            line.split_once(key).and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default()
        };
        Some((
            [name, label("ifIndex=\""), label("ifName=\"")].map(String::from),
            rest.split(' ').next()?.parse().ok()?,
        ))
    });
    samples.flatten().collect()
}

#[test]
fn each_port_has_the_names_labels_and_values_that_snmp_exporter_gives() {
    let Some(((walks, _), (profiles, _))) = corpus("walks").zip(corpus("profiles/snmp-exporter"))
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let generated = fs::read_to_string(profiles.join("snmp.yml")).unwrap();
    let module = generated
        .split_once("\n  if_mib:\n")
        .unwrap()
        .1
        .lines()
        .take_while(|line| line.starts_with("   "));
    let module = String::from_iter(module.map(|line| format!("{line}\n")));
    let modules = DEVICES.map(|device| {
        format!("{device}:\n    timeout: 50s\n    auth: {{ community: {device} }}\n{module}")
    });
    fs::write(folder.path().join("snmp.yml"), modules.concat()).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut exporter = Command::new("prometheus-snmp-exporter");
    let _exporter = Process::start(
        exporter
            .arg(format!("--web.listen-address={address}"))
            .arg("--config.file=snmp.yml")
            .current_dir(&folder),
    );

    let (snmpsim, host) = (Snmpsim::start(&walks), Host::customized(|_| {}));
    host.cli(&["enable", "interfaces"]).success();
    host.apply(SCRAPE);
    for device in DEVICES {
        let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let url = format!("http://{address}/snmp?module={device}&target={}", snmpsim.address);
        let theirs = ports(
            &eventually(|| client.get(&url).call().ok()?.body_mut().read_to_string().ok()).unwrap(),
        );
        host.apply(&format!(
            "credentials.{device} = {{ version = '2c', community = '{device}' }}
            agents.{device} = {{ address = '{}', credential = '{device}' }}",
            snmpsim.address
        ));
        // A port's traffic is read from one pair of counters.
        let is_polled = |ours: &BTreeMap<_, _>, [name, index, port]: &[String; 3]| {
            let has = |name: &str| ours.contains_key(&[name.into(), index.clone(), port.clone()]);
            match name.as_str() {
                "ifInOctets" => !has("ifHCInOctets"),
                "ifHCInOctets" | "ifHCOutOctets" => !has("ifInOctets"),
                name => COLUMNS.contains(&name),
            }
        };
        let compare = || {
            let ours = ports(
                &host
                    .call("GET", &format!("/v1/scrape/prometheus?target={device}"), Some(TOKEN), "")
                    .body,
            );
            let polled = theirs.iter().filter(|(series, _)| is_polled(&ours, series));
            polled.partition::<Vec<_>, _>(|(series, value)| ours.get(*series) == Some(value))
        };
        let (same, _) = eventually(|| Some(compare()).filter(|(_, others)| others.is_empty()))
            .unwrap_or_else(|| panic!("{device}: {:?}", compare().1));
        eprintln!("{device}: {} series are the same", same.len());
        assert!(same.len() >= 11);
    }
}
