//! Which requests a scan sends, and what it makes of the answers.

use std::collections::BTreeSet;

use trapline_config::Config;
use trapline_discovery::{Findings, merge};
use trapline_model::time::SECOND;

use crate::network::{Network, ip, recording, with_source};

fn credentials_of<'a>(config: &'a Config, findings: &Findings) -> Vec<&'a str> {
    findings.answered.iter().map(|(_, at, _)| &*config.sources["s"].credentials[*at]).collect()
}

#[test]
fn each_device_is_found_with_its_credential_and_v3_gets_no_community() {
    let (config, mut network) = (with_source("networks = '192.0.2.0/28'"), Network::default());
    for (host, credential) in
        (1..).zip(["old", "usual", "lab", "core", "core", "stranger", "other"])
    {
        network.add(&[host], &config.credentials[credential], &recording("sw", "", host, &[]));
    }
    network.add(&[5], &config.credentials["usual"], &recording("sw", "", 5, &[]));
    let findings = network.scan(&config);
    assert_eq!(credentials_of(&config, &findings), ["old", "usual", "lab", "core", "core"]);
    assert!(findings.answered.iter().all(|(.., facts)| facts.macs.len() == 1 && !facts.is_partial));
    assert!([3, 4, 5].iter().all(|&host| network.communities_sent_to(host).is_empty()));
    let refused =
        findings.refused.iter().map(|(address, why)| (address.ip(), why[0].reason, why.len()));
    assert_eq!(Vec::from_iter(refused), [(ip(6), "unknown-user", 5), (ip(7), "wrong-digest", 5)]);
}

#[test]
fn the_community_that_has_worked_most_is_tried_first() {
    let (config, mut network) =
        (with_source("networks = '192.0.2.0/26'\nrate = 2"), Network::default());
    network.add(&[1, 60], &config.credentials["usual"], &recording("sw", "", 0, &[]));
    network.scan(&config);
    assert_eq!(network.communities_sent_to(1), ["rare", "usual"]);
    assert_eq!(network.communities_sent_to(60), ["usual"]);
}

#[test]
fn requests_keep_to_the_rate_and_to_the_hosts_of_the_ranges() {
    let keys =
        "networks = ['192.0.0.0/20', '192.0.2.0/24', '192.0.16.7']\nexclude = '192.0.3.0/24'";
    let mut network = Network::default();
    network.scan(&with_source(keys));
    let asked = BTreeSet::from_iter(network.requests.iter().map(|request| request.1.to_string()));
    assert_eq!(asked.len(), 4096 - 2 - 2 - 256 + 1);
    for host in ["0.0", "15.255", "2.0", "2.255", "3.9", "16.0"] {
        assert!(!asked.contains(&format!("192.0.{host}")), "{host}");
    }
    let times = Vec::from_iter(network.requests.iter().map(|request| request.0));
    assert!(times.windows(212).all(|window| window[211] - window[0] >= SECOND));
    let rate = times.len() as i64 * SECOND / times[times.len() - 1];
    assert!((180..=200).contains(&rate), "{rate}");
}

#[test]
fn a_device_that_is_slower_than_the_timeout_is_read_whole() {
    let (config, mut network) = (with_source("networks = '192.0.2.0/29'"), Network::default());
    for (host, credential) in (1..).zip(["old", "usual", "core"]) {
        network.add(
            &[host],
            &config.credentials[credential],
            &recording("sw", "S1", host, &["192.0.2.99"]),
        );
        network.delays.insert(ip(host), 3 * SECOND);
    }
    let findings = network.scan(&config);
    assert_eq!(credentials_of(&config, &findings), ["old", "usual", "core"]);
    assert!(
        findings.answered.iter().all(|(.., facts)| facts.addresses.len() == 1 && !facts.is_partial)
    );
}

#[test]
fn retries_make_up_for_lost_datagrams() {
    let (config, mut network) =
        (with_source("networks = '192.0.2.0/25'\nretries = 3"), Network::default());
    for host in 1..=100 {
        let credential = &config.credentials[["usual", "lab"][usize::from(host % 2)]];
        network.add(&[host], credential, &recording("sw", "", host, &[]));
    }
    network.loss = 5;
    assert_eq!(merge(network.scan(&config).answered).len(), 100);
}

#[test]
fn the_oids_that_tell_profiles_apart_are_looked_for() {
    let (config, mut network) = (with_source("networks = '192.0.2.1-2'"), Network::default());
    network.add(&[1], &config.credentials["old"], &recording("sw", "S1", 1, &[]));
    network.add(&[2], &config.credentials["usual"], &recording("sw", "S2", 2, &[]));
    let signs = ["1.3.6.1.2.1.1.3.0", "1.3.6.1.2.1.47", "1.3.6.1.2.1.1.4.0", "1.3.6.1.4.1.9"];
    network.signs = signs.map(|oid| oid.parse().unwrap()).into();
    let has =
        network.scan(&config).answered.into_iter().map(|(.., facts)| Vec::from_iter(facts.has));
    assert_eq!(Vec::from_iter(has), [&network.signs[..2]; 2]);
}

/// The hosts of each device, its address first.
fn devices_of(recordings: &[(&[u8], String)]) -> Vec<Vec<u8>> {
    let (config, mut network) = (with_source("networks = '192.0.2.0/28'"), Network::default());
    recordings
        .iter()
        .for_each(|(hosts, text)| network.add(hosts, &config.credentials["lab"], text));
    let host = |address| (0..).find(|&host| ip(host) == address).unwrap();
    merge(network.scan(&config).answered)
        .iter()
        .map(|one| one.addresses().map(host).collect())
        .collect()
}

#[test]
fn each_kind_of_evidence_makes_one_device_of_several_addresses() {
    let devices = devices_of(&[
        (&[1, 2, 3], recording("sw", "", 0, &["192.0.2.1", "192.0.2.2", "192.0.2.3"])),
        (&[4, 6], recording("sw", "S1", 0, &[])),
        (&[5, 7], recording("sw", "", 1, &[])),
    ]);
    assert_eq!(devices, [&[1, 2, 3][..], &[4, 6], &[5, 7]]);
}

#[test]
fn clones_stay_apart() {
    let virtual_mac = "\n1.3.6.1.2.1.2.2.1.6.1|4x|00005e000107";
    let devices = devices_of(&[
        (&[1, 2], recording("sw", "", 0, &["127.0.0.1"])),
        (&[3, 4], recording("sw", "Not Specified", 0, &[]) + virtual_mac),
        (&[5], recording("sw", "S1", 5, &[])),
        (&[6], recording("sw", "S1", 6, &[])),
        (&[7], recording("sw", "S7", 7, &[])),
        (&[8], recording("sw", "S8", 7, &[])),
        (&[9], recording("context", "S8", 7, &[])),
    ]);
    assert_eq!(devices, Vec::from_iter((1..=9).map(|host| vec![host])));
}

#[test]
fn a_shared_address_joins_no_devices_and_is_no_agents() {
    let vrrp = "\n1.3.6.1.2.1.68.1.4.1.2.1.10.192.0.2.5|2|1";
    let devices = devices_of(&[
        (&[1, 3], recording("r", "", 0, &["192.0.2.1", "192.0.2.2", "192.0.2.3"])),
        (&[2, 4], recording("r", "", 0, &["192.0.2.1", "192.0.2.2", "192.0.2.4"])),
        (&[5, 6], recording("master", "", 0, &["192.0.2.5", "192.0.2.6"]) + vrrp),
    ]);
    assert_eq!(devices, [[3], [4], [6]]);
}
