//! A series goes on when another node takes its agent.

use super::*;
use crate::support::etcd::{Etcd, settle};

#[test]
fn a_handover_ends_no_series_and_each_target_is_at_its_owner() {
    let (etcd, (_switches, agents)) = (Etcd::start(1), simulate("switch", 20, &[]));
    let (a, server) = (etcd.node("a", &[]), [Server::prometheus()]);
    a.apply(&agents);
    a.apply(&format!(
        "schedules.often.every = '200ms'
        monitors.seldom = {{ get = 'ifMtu.1', on = 'start' }}
        monitors.often = {{ get = 'sysUpTime', on = 'often' }}
        {}{SCRAPE}",
        server[0].output()
    ));
    wait_for(&server, "count(ifMtu) + count(sysUpTime) + sum(snmp_up)", Some(60.0));
    let began = number(&server[0], "vector(time())").unwrap();

    let b = etcd.node("b", &[]);
    settle(&[&a, &b]);
    b.wait_for_polls(50);
    let ended = number(&server[0], "vector(time())").unwrap();
    let range = format!("{}ms", ((ended - began) * 1000.0) as u64);
    let least =
        format!("min_over_time((count(ifMtu) + count(sysUpTime) + sum(snmp_up))[{range}:10ms])");
    assert_eq!(number(&server[0], &least), Some(60.0));

    let targets = a.get("/v1/scrape/prometheus/targets");
    assert_eq!(targets, b.get("/v1/scrape/prometheus/targets"));
    let of_b =
        targets.as_array().unwrap().iter().find(|target| target["targets"][0] == *b.api).unwrap();
    let path =
        format!("/v1/scrape/prometheus?target={}", of_b["labels"]["instance"].as_str().unwrap());
    eventually(|| b.call("GET", &path, Some(TOKEN), "").body.contains("\nifMtu{").then_some(()))
        .unwrap();
    let client = ureq::Agent::config_builder().max_redirects(0).proxy(None).build().new_agent();
    let moved = client
        .get(format!("http://{}{path}", a.api))
        .header("authorization", format!("Bearer {TOKEN}"));
    assert_eq!(moved.call().unwrap().headers()["location"], format!("//{}{path}", b.api));
}
