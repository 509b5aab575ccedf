//! The plan of a sync.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use trapline_config::{Config, Entry};
use trapline_discovery::{Listed, Response, SyncPlan, http_sd, plan_sync};

const SOURCE: &str =
    "sources.s = { type = 'http-sd', url = 'http://sd', credentials = ['a', 'b'], port = 1161 }\n";

fn targets(groups: &Value) -> Vec<Listed> {
    let get = &mut |_: &str| Ok(Response { status: 200, body: groups.to_string().into() });
    http_sd::read("", &crate::config(SOURCE).sources["s"], get).unwrap().devices
}

fn device(id: u32, name: &str) -> Listed {
    let address = Ok(format!("10.0.{}.{}", id / 200, id % 200).parse().unwrap());
    let (name, labels) = (Some(name.into()), Default::default());
    Listed {
        id: format!("id:{id}").into(),
        name,
        suffix: id.to_string(),
        address,
        labels,
        credential: None,
    }
}

fn plan(config: &Config, devices: &[Listed]) -> SyncPlan {
    let (name, source) = config.sources.get_key_value("s").unwrap();
    plan_sync(config, (name, source), devices, &HashMap::new())
}

/// Also shows that a second sync would change nothing.
fn sync(config: &mut Config, devices: &[Listed]) -> SyncPlan {
    let first = plan(config, devices);
    config.agents.retain(|name, _| !first.removed.contains(name) && !first.renamed.contains(name));
    for (name, agent) in &first.agents {
        config.insert(name.clone(), Entry::Agent(agent.clone().into()));
    }
    let second = plan(config, devices);
    assert!(second.is_empty(), "{second:#?}");
    first
}

fn names(config: &Config) -> Vec<&str> {
    config.agents.keys().map(|name| &**name).collect()
}

#[test]
fn targets_become_agents_with_their_names_ports_labels_and_credentials() {
    let mut config = crate::config(SOURCE);
    let plan = sync(
        &mut config,
        &targets(&json!([
            {"targets": ["192.0.2.1:161"], "labels": {"instance": "core 1", "site": "x", "__meta_y": "z", "__param_auth": "b"}},
            {"targets": ["192.0.2.2:161", "sw.example", "sw.example", "public@192.0.2.3"], "labels": {"__param_auth": "v2"}},
            {"targets": ["192.0.2.4"], "labels": {"name": "twin", "credential": "b"}},
            {"targets": ["192.0.2.5"], "labels": {"name": "twin"}},
            {"targets": ["192.0.2.6"], "labels": {"credential": "not-listed"}},
            {"targets": [], "labels": null},
        ])),
    );
    assert_eq!(
        names(&config),
        ["192.0.2.2", "core-1", "sw.example:1161", "twin", "twin-192.0.2.5:1161"]
    );
    let core = &config.agents["core-1"];
    assert_eq!((core.address.port(), &*core.credential), (161, "b"));
    assert_eq!(Vec::from_iter(core.labels.iter()), [("site", "x")]);
    assert_eq!((plan.open.len(), plan.notes.len()), (3, 2));
    assert!(!plan.notes.concat().contains("public") && !plan.notes.concat().contains("not-listed"));
}

#[test]
fn a_users_settings_outlast_a_rename_and_a_users_agents_are_not_touched() {
    let mut config = crate::config(&format!(
        "{SOURCE}[agents]
        old = {{ address = '10.0.0.1', credential = 'b', source = 's', device-id = 'id:1', enabled = false }}
        mine = {{ address = '192.0.2.1', credential = 'a' }}
        same-address = {{ address = '10.0.0.3', credential = 'a' }}
        left = {{ address = '10.0.0.9', credential = 'a', source = 'deleted' }}"
    ));
    let plan = sync(
        &mut config,
        &[device(1, "new"), device(2, "mine"), device(3, "other"), device(4, "left")],
    );
    assert_eq!(names(&config), ["left", "mine", "new", "same-address"]);
    assert!(!config.agents["new"].enabled && &*config.agents["new"].credential == "b");
    assert_eq!(config.agents["left"].source.as_deref(), Some("s"));
    assert_eq!((plan.removed.len(), plan.notes.len(), plan.agents.len()), (0, 2, 2));
}

#[test]
fn an_agent_stays_while_a_monitor_names_it_or_its_device_has_no_address() {
    let mut config = crate::config(&format!(
        "{SOURCE}monitors.m = {{ agents = 'named', get = '1.3', on = 'start' }}"
    ));
    sync(&mut config, &[device(1, "named"), device(2, "bare"), device(3, "gone")]);
    sync(&mut config, &[Listed { address: Err("it has none".into()), ..device(2, "bare") }]);
    assert_eq!(names(&config), ["bare", "named"]);
}

#[test]
fn approval_is_needed_past_ten_and_a_fifth_and_covers_only_what_was_shown() {
    let fleet = |count| Vec::from_iter((0..count).map(|id| device(id, &format!("sw{id}"))));
    for (before, after, is_held) in
        [(11, 1, false), (12, 1, true), (100, 80, false), (100, 79, true)]
    {
        let mut config = crate::config(SOURCE);
        sync(&mut config, &fleet(before));
        let shown = plan(&config, &fleet(after));
        assert_eq!(shown.needs_approval(&BTreeSet::new()), is_held, "{before} to {after}");
        assert!(!shown.needs_approval(&shown.removed));
        assert_eq!(plan(&config, &fleet(1)).needs_approval(&shown.removed), before == 100);
    }
}

#[test]
fn after_any_renames_each_device_has_one_agent() {
    let (mut config, mut random) = (crate::config(SOURCE), fastrand::Rng::with_seed(3));
    for _ in 0..300 {
        let ids = Vec::from_iter((0..8).filter(|_| random.u8(..5) > 0));
        let name =
            |random: &mut fastrand::Rng| ["a", "b", "a-1", "a-1-2", "b-3"][random.usize(..5)];
        sync(&mut config, &Vec::from_iter(ids.iter().map(|&id| device(id, name(&mut random)))));
        let mut held =
            Vec::from_iter(config.agents.values().map(|one| one.device_id.clone().unwrap()));
        held.sort();
        assert_eq!(held, Vec::from_iter(ids.iter().map(|id| Box::from(format!("id:{id}")))));
    }
}
