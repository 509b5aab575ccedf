//! The dashboard and the alert rules in packaging/.

use std::process::Command;

use super::*;

#[test]
fn promtool_passes_the_tests_of_the_alert_rules() {
    let tests = repository().join("tests/fixtures/device-alerts.test.yml");
    assert!(
        finish(Command::new("promtool").args(["test", "rules"]).arg(tests))
            .success()
            .contains("SUCCESS")
    );
}

#[test]
fn each_query_of_the_dashboard_has_data_on_the_demo() {
    let mut demo = Process::start(&mut trapline(&["demo", "--seconds", "150"]));
    let link = eventually(|| {
        Some(demo.stdout().split_once("console: http://")?.1.split_once('\n')?.0.to_owned())
    })
    .unwrap();
    let (api, token) = (link.split_once('/').unwrap().0, link.rsplit_once('=').unwrap().1);
    let shipped = fs::read_to_string(repository().join("packaging/scrape.yml")).unwrap();
    let config =
        shipped.replace("127.0.0.1:8161", api).replace(": 1m", ": 1s").replace(": 30s", ": 1s");
    let config =
        config.replace("credentials_file: trapline.token", &format!("credentials: {token}"));
    let server = Server::prometheus_with(&config, Duration::from_secs(300));

    let dashboard = fs::read_to_string(repository().join("packaging/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = targets.map(|target| target["expr"].as_str().unwrap());
    let queries = Vec::from_iter(
        queries.map(|query| query.replace("$instance", ".*").replace("$__rate_interval", "4m")),
    );
    assert!(queries.len() > 10);
    for query in queries {
        assert!(eventually(|| server.query(&query).pop()).is_some(), "no data for {query}");
    }
    demo.signal("TERM");
    demo.wait().success();
}
