//! Which node of a cluster runs a source.

use super::server::Server;
use super::{agent_names, settled};
use crate::support::etcd::{Etcd, settle};
use crate::support::*;

#[test]
fn one_node_of_its_zone_runs_a_source_and_another_takes_it_over() {
    let (etcd, server) = (Etcd::start(1), Server::start());
    let outside = etcd.node("outside", &[]);
    let mut east = ["a", "b"].map(|name| etcd.node(name, &["--zone", "east"]));
    settle(&[&outside, &east[0], &east[1]]);
    server.list_targets(1);
    outside.apply(&format!(
        "credentials.lab = {{ version = '2c', community = 'c' }}
        sources.sd = {{ type = 'http-sd', url = '{}', credentials = 'lab', zone = 'east' }}",
        server.url
    ));
    eventually(|| (agent_names(&outside) == json!(["sw1"])).then_some(())).unwrap();
    assert_eq!(outside.get("/v1/agents/sw1")["zone"], "east");

    let status =
        |node: &Host| eventually(|| node.get("/v1/status")["sources"].get(0).cloned()).unwrap();
    let owner = status(&outside)["node"].take();
    if owner == "b" {
        east.reverse();
    }
    let [owning, other] = &mut east;
    assert_has(&settled(owning, "sd"), json!({"state": "ok", "runs": 1}));
    for node in [&outside, &*other] {
        assert_has(&status(node), json!({"state": "elsewhere", "node": owner, "runs": 0}));
    }
    let refusal = outside.cli(&["source", "run", "sd"]).refusal();
    assert!(refusal.contains(&format!("the node {} runs", owner.as_str().unwrap())), "{refusal}");

    server.list_targets(2);
    owning.stop();
    assert_has(&settled(other, "sd"), json!({"state": "ok", "created": 1}));
    assert_eq!(status(&outside)["runs"], 0);
}
