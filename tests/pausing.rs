//! `enabled = false`

use crate::support::*;

#[test]
fn a_paused_agent_is_not_polled_nor_down_and_its_traps_give_nothing() {
    let mut snmpd = Snmpd::start();
    let host = Host::start(&format!(
        "monitors.m = {{ get = '{DIAL}', on = 'often', timeout = '100ms', retries = 0 }}
        outputs.pull.type = 'scrape'
        trap-monitors.t = {{}}\n{}",
        snmpd.agent()
    ));
    host.wait_for("m", 1);
    host.apply(&format!("{}enabled = false", snmpd.agent()));
    host.cli(&["probe", "box"]).success();
    snmpd.stop();
    let started = host.get("/v1/status")["polls"]["started"].take();
    host.client().trap(LINK_DOWN, &[]);
    host.wait_for_stage("trap-monitors", |stage| stage["filtered"] == 1);
    let status = host.get("/v1/status");
    assert_eq!(status["agents"], json!({"up": 0, "down": 0, "unknown": 0, "paused": 1}));
    assert_eq!(host.get("/v1/fleet?state=paused")["items"][0]["name"], "box");
    assert_eq!(host.get("/v1/scrape/pull/targets"), json!([]));
    let scraped = host.call("GET", "/v1/scrape/pull?target=box", Some(TOKEN), "");
    assert_eq!((scraped.status, &*scraped.body), (200, ""));

    snmpd.restart();
    assert_eq!(host.get("/v1/status")["polls"]["started"], started);
    let before = host.records("m").len();
    host.apply(&snmpd.agent());
    host.wait_for("m", before + 3);
    host.client().trap(LINK_UP, &[]);
    assert_eq!(column(&host.wait_for("t", 1), "oid"), json!([LINK_UP]));
}

#[test]
fn a_paused_monitor_does_nothing_and_others_may_still_wait_for_its_events() {
    let snmpd = Snmpd::start();
    let document = |enabled: bool| {
        format!(
            "monitors.first = {{ get = '{DIAL}', on = 'often', enabled = {enabled}, filters = {{ use = 'band', params.max = 1, event = 'high' }} }}
            monitors.second = {{ get = '{SYS_NAME}', on = 'high' }}
            monitors.witness = {{ get = '{DIAL}', on = 'often' }}
            trap-monitors.t = {{ enabled = {enabled} }}\n{}",
            snmpd.agent()
        )
    };
    let host = Host::start(&document(false));
    host.client().trap(LINK_DOWN, &[]);
    host.wait_for_stage("trap-monitors", |stage| stage["filtered"] == 1);
    host.wait_for("witness", 3);
    assert_eq!(["first", "second", "t"].map(|name| host.records(name).len()), [0; 3]);
    host.apply(&document(true));
    host.wait_for("second", 1);
}
