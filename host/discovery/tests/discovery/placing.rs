//! Which agent each device of a scan gets.

use trapline_config::{Config, Entry, SourceMethod};
use trapline_discovery::{AddressSet, Liveness, Scene, merge, plan_scan};

use crate::network::{Network, ip, recording, with_source};

/// Runs the source `s`. Gives each device's name and placement, and how many agents have changed.
fn scan(config: &mut Config, devices: &[(&[u8], String)]) -> (Vec<String>, usize) {
    let mut network = Network::default();
    devices.iter().for_each(|(hosts, text)| network.add(hosts, &config.credentials["usual"], text));
    let (devices, (name, source)) =
        (merge(network.scan(config).answered), config.sources.first_key_value().unwrap());
    let SourceMethod::Scan(scan) = &source.method else { panic!() };
    let scene = Scene {
        config,
        name: Some(name),
        source,
        scanned: &AddressSet::of(scan),
        liveness: &|_| Liveness::Unknown,
        resolve: &|host| if host == "box.example" { vec![ip(3)] } else { Vec::new() },
    };
    let plan = plan_scan(&scene, &devices);
    let changed = plan.agents.len();
    plan.agents
        .into_iter()
        .for_each(|(name, agent)| config.insert(name, Entry::Agent(agent.into())));
    (plan.placements.iter().map(|(name, how)| format!("{name} {how:?}")).collect(), changed)
}

fn office() -> Config {
    with_source("networks = '192.0.2.0/28'")
}

#[test]
fn names_are_made_valid_and_unique_and_a_second_scan_changes_nothing() {
    let long = "é".repeat(200);
    let names = ["sw", "sw", "<b>Core / 1</b>", "", "...", &long, &long];
    let hosts = [1, 2, 3, 4, 5, 6, 7].map(|host| [host]);
    let devices = Vec::from_iter(
        hosts.iter().zip(names).map(|(hosts, name)| (&hosts[..], recording(name, "", 0, &[]))),
    );
    let mut config = office();
    let (placed, changed) = scan(&mut config, &devices);
    assert_eq!(
        placed[..5],
        ["sw New", "sw-192.0.2.2 New", "b-Core-1-b New", "192.0.2.4 New", "192.0.2.5 New"]
    );
    assert!(
        changed == 7 && config.agents.keys().all(|name| trapline_config::check_name(name).is_ok())
    );
    assert_eq!(scan(&mut config, &devices).1, 0);
}

#[test]
fn devices_that_move_or_swap_keep_their_names_and_none_is_deleted() {
    let (a, b, c) =
        (recording("a", "SA", 0, &[]), recording("b", "", 2, &[]), recording("c", "", 0, &[]));
    let mut config = office();
    scan(
        &mut config,
        &[
            (&[1], a.clone()),
            (&[2], b.clone()),
            (&[3], c.clone()),
            (&[4], recording("d", "", 4, &[])),
        ],
    );
    let renamed = a.replace("|4|a", "|4|renamed");
    let moved =
        [(&[1][..], b), (&[2, 9], renamed), (&[3], recording("e", "SE", 0, &[])), (&[8], c)];
    assert_eq!(scan(&mut config, &moved).0, ["b Moved", "a Moved", "e New", "c Moved"]);
    assert_eq!(config.agents["a"].address.to_string(), "192.0.2.2:161");
    assert_eq!((&*config.agents["a"].aliases, config.agents.len()), (&[ip(9)][..], 5));
    assert_eq!(scan(&mut config, &moved).1, 0);
}

#[test]
fn a_clone_does_not_take_the_agent_of_a_device_that_is_off() {
    let mut config = office();
    scan(&mut config, &[(&[1], recording("sw", "S1", 0, &[]))]);
    assert_eq!(scan(&mut config, &[(&[2], recording("sw", "S2", 0, &[]))]).0, ["sw-192.0.2.2 New"]);
    assert_eq!(scan(&mut config, &[(&[1], recording("sw", "S3", 0, &[]))]).0, ["sw Known"]);
    assert_eq!(config.agents["sw"].device_id.as_deref(), Some("serial:S3"));
}

#[test]
fn a_users_agent_is_left_alone_by_whichever_address_it_has() {
    let mut config = with_source(
        "networks = '192.0.2.0/28'\n[agents]
        second = { address = '192.0.2.2', credential = 'rare' }
        named = { address = 'box.example', credential = 'rare' }
        loopback = { address = '198.51.100.1', credential = 'rare' }
        alias = { address = '198.51.100.2', credential = 'rare', aliases = '192.0.2.5' }",
    );
    let devices = [
        (&[1, 2][..], recording("a", "SA", 0, &[])),
        (&[3], recording("b", "SB", 0, &[])),
        (&[4], recording("c", "SC", 0, &["198.51.100.1"])),
        (&[5], recording("d", "SD", 0, &[])),
    ];
    let (placed, changed) = scan(&mut config, &devices);
    assert_eq!(
        (placed.join(", "), changed),
        ("second Known, named Known, loopback Known, alias Known".into(), 0)
    );
}

#[test]
fn an_address_that_fails_over_follows_its_new_device() {
    let (one, two) = (recording("r1", "S1", 0, &[]), recording("r2", "S2", 0, &[]));
    let mut config = office();
    scan(&mut config, &[(&[1, 9], one.clone()), (&[2], two.clone())]);
    assert_eq!(scan(&mut config, &[(&[1], one), (&[2, 9], two)]).0, ["r1 Known", "r2 Known"]);
    assert_eq!(
        (config.agents["r1"].aliases.len(), &*config.agents["r2"].aliases),
        (0, &[ip(9)][..])
    );
}
