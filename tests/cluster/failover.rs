//! Who polls, as the agents see it.

use std::collections::BTreeSet;

use crate::support::etcd::{Etcd, node_at, settle};
use crate::support::fleet::Fleet;
use crate::support::relay::Relay;
use crate::support::*;

const AGENTS: usize = 120;

fn relay_to(etcd: &Etcd) -> Vec<Relay> {
    etcd.urls.iter().map(|url| Relay::to(url.trim_start_matches("http://"))).collect()
}

fn through(relays: &[Relay]) -> Vec<String> {
    relays.iter().map(|relay| format!("http://{}", relay.address)).collect()
}

fn has_move(cluster: &Value, from: &str, reason: &str) -> bool {
    cluster["moves"]
        .as_array()
        .unwrap()
        .iter()
        .any(|one| one["from"] == from && one["reason"] == reason)
}

#[test]
fn each_agent_has_one_poller_as_nodes_join_die_and_leave() {
    let (etcd, fleet) = (Etcd::start(3), Fleet::start(AGENTS));
    let [a, mut b, mut c] = ["a", "b", "c"].map(|name| etcd.node(name, &[]));
    b.apply(&fleet.document);
    settle(&[&a, &b, &c]);
    let before = fleet.wait_for_rounds();
    for (node, member) in
        [&a, &b, &c].iter().zip(a.get("/v1/cluster")["members"].as_array().unwrap())
    {
        assert!(member["agents"].as_u64() > Some(AGENTS as u64 / 6), "{member}");
        eventually(|| {
            (node.get("/v1/status")["agents"]
                == json!({"up": member["agents"], "down": 0, "unknown": 0, "paused": 0}))
            .then_some(())
        })
        .unwrap();
    }

    let d = etcd.node("d", &[]);
    settle(&[&a, &b, &c, &d]);
    let old_pollers: BTreeSet<_> = before.values().collect();
    let moved: Vec<_> = fleet
        .wait_for_rounds()
        .into_iter()
        .filter(|(agent, poller)| before[agent] != *poller)
        .collect();
    assert_eq!(a.get("/v1/cluster")["members"][3]["agents"], moved.len());
    assert!(moved.iter().all(|(_, poller)| !old_pollers.contains(poller)));

    b.process.kill();
    fleet.wait_for_rounds();
    c.stop();
    settle(&[&a, &d]);
    fleet.wait_for_rounds();
    d.wait_for_cluster(|cluster| {
        has_move(cluster, "b", "failed") && has_move(cluster, "c", "left")
    });
    let status = d.cli(&["status"]).success();
    assert!(
        ["d, polling", "Members", "Recent moves", "failed"]
            .iter()
            .all(|text| status.contains(text)),
        "{status}"
    );
    assert_eq!(fleet.overlaps(), BTreeSet::new());
}

#[test]
fn neither_a_pause_nor_a_cut_nor_the_loss_of_the_leader_makes_two_pollers() {
    let (mut etcd, fleet) = (Etcd::start(3), Fleet::start(AGENTS));
    let relays = relay_to(&etcd);
    let (a, mut b, c) =
        (etcd.node("a", &[]), etcd.node("b", &[]), node_at(&through(&relays), "c", &[]));
    a.apply(&fleet.document);
    settle(&[&a, &b, &c]);
    fleet.wait_for_rounds();

    b.process.signal("STOP");
    settle(&[&a, &c]);
    fleet.wait_for_rounds();
    b.process.signal("CONT");
    settle(&[&a, &b, &c]);
    fleet.wait_for_rounds();

    relays.iter().for_each(Relay::deafen);
    settle(&[&a, &b]);
    fleet.wait_for_rounds();
    c.wait_for_cluster(|cluster| cluster["polling"] == false && cluster["error"].is_string());
    relays.iter().for_each(Relay::cut);
    settle(&[&a, &b, &c]);
    fleet.wait_for_rounds();

    let leader = etcd.leader();
    etcd.members[leader].kill();
    eventually(|| c.try_apply("schedules.later = { every = '1h' }").status.success().then_some(()))
        .unwrap();
    settle(&[&a, &b, &c]);
    fleet.wait_for_rounds();
    assert_eq!(fleet.overlaps(), BTreeSet::new());
}

#[test]
fn a_node_that_is_told_to_continue_polls_on_without_etcd_even_after_a_restart() {
    let (etcd, fleet) = (Etcd::start(1), Fleet::start(AGENTS));
    let relays = relay_to(&etcd);
    let mut a = node_at(&through(&relays), "a", &["--on-etcd-loss", "continue"]);
    a.apply(&fleet.document);
    fleet.wait_for_rounds();
    relays[0].set_open(false);
    relays[0].cut();
    a.crash_and_restart();
    fleet.wait_for_rounds();

    let b = etcd.node("b", &[]);
    eventually(|| (fleet.overlaps().len() == AGENTS).then_some(()))
        .expect("the choice has no price");
    relays[0].set_open(true);
    settle(&[&a, &b]);
    fleet.wait_for_rounds();
}

#[test]
fn agents_stay_with_the_nodes_of_their_zone() {
    let (etcd, snmpd) = (Etcd::start(1), Snmpd::start());
    let (anywhere, mut east) = (etcd.node("anywhere", &[]), etcd.node("east", &["--zone", "east"]));
    settle(&[&anywhere, &east]);
    let agents: String = (0..20)
        .map(|n| snmpd.agent().replace("box", &format!("box{n}")) + "zone = 'east'\n")
        .collect();
    let anywhere = anywhere
        .with(&format!("monitors.name = {{ get = ['{SYS_NAME}'], on = ['start'] }}\n{agents}"));
    east.wait_for("name", 20);
    let refusal = anywhere.try_apply(&(snmpd.agent() + "group = 'box3'")).refusal();
    assert!(
        refusal.contains("agents.box.zone") && refusal.contains("the zone \"east\""),
        "{refusal}"
    );

    east.stop();
    anywhere.wait_for_cluster(|cluster| cluster["unowned"] == json!({"east": 20}));
    anywhere.wait_until("", |alerts| alerts.iter().any(|alert| alert["reason"] == "zone-unserved"));
    assert_eq!(anywhere.get("/v1/status")["polls"]["started"], 0);
    anywhere.apply(&snmpd.agent().replace("box", "box3"));
    eventually(|| (anywhere.get("/v1/status")["polls"]["answered"] == 1).then_some(())).unwrap();
}

#[test]
fn a_node_that_cannot_follow_shares_no_agent_with_one_that_starts_later() {
    let (etcd, fleet) = (Etcd::start(1), Fleet::start(AGENTS));
    let [mut a, b] = ["a", "b"].map(|name| etcd.node(name, &[]));
    a.apply(&fleet.document);
    settle(&[&a, &b]);
    let obstacle = b.data_dir().join("files");
    std::fs::write(&obstacle, "").unwrap();
    super::config::upload(&a, 1);
    let regroup = |line: &str| match line.strip_prefix("[agents.") {
        Some(name) => format!("{line}\ngroup = 'of {name}'\n"),
        None => format!("{line}\n"),
    };
    a.apply(&fleet.document.lines().map(regroup).collect::<String>());
    a.stop();
    a.crash_and_restart();
    a.wait_for_cluster(|cluster| {
        cluster["error"].as_str().is_some_and(|error| error.contains("the node b"))
    });
    fleet.wait_for_rounds();
    std::fs::remove_file(obstacle).unwrap();
    settle(&[&a, &b]);
    fleet.wait_for_rounds();
    assert_eq!(fleet.overlaps(), BTreeSet::new());
}
