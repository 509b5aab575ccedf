//! Each built-in filter, fed by the real snmpd or snmptrap.

use crate::support::*;

/// The monitor `filtered` has the filters, and `raw` reads the same OID without any.
fn watch(snmpd: &Snmpd, oid: &str, filters: &str) -> Host {
    Host::start(&format!(
        "monitors.raw = {{ get = ['{oid}'], on = ['often'] }}
        monitors.filtered = {{ get = ['{oid}'], on = ['often'], filters = [{filters}] }}
        {}",
        snmpd.agent()
    ))
}

fn records_for(filters: &str, values: &[i64]) -> Vec<Value> {
    let snmpd = Snmpd::start();
    let mut host = watch(&snmpd, DIAL, filters);
    host.wait_for_repeats("raw", 20);
    for &value in values {
        snmpd.set(DIAL, value);
        host.wait_for_repeats("raw", value);
    }
    host.stop();
    // A filter that fails passes everything, and raises an alert.
    assert_eq!(host.records(""), [Value::Null; 0]);
    host.records("filtered")
}

#[test]
fn state_change_passes_only_changes() {
    let records = records_for("{ use = 'state-change' }", &[21, 21, 20]);
    assert_eq!(column(&records, "value"), json!([20, 21, 20]));
    assert_eq!(column(&records, "had_previous"), json!([false, true, true]));
    let expected = json!({"kind": "value", "agent": "box", "oid": DIAL, "type": "integer", "filter": "state-change"});
    assert_has(&records[1], expected);
}

#[test]
fn state_change_repeats_a_steady_value_as_a_heartbeat() {
    let snmpd = Snmpd::start();
    let host = watch(&snmpd, DIAL, "{ use = 'state-change', params = { heartbeat = '300ms' } }");
    assert_eq!(column(&host.wait_for("filtered", 3)[..3], "heartbeat"), json!([null, true, true]));
}

#[test]
fn monotone_passes_the_first_value_and_those_that_have_not_risen() {
    let snmpd = Snmpd::start();
    let mut host = watch(&snmpd, DIAL, "{ use = 'monotone' }");
    host.wait_for_repeats("raw", 20);
    for value in [30, 40, 5] {
        snmpd.set(DIAL, value);
        host.wait_for_repeats("raw", value);
    }
    host.stop();
    let (raw, passed) = (host.records("raw"), host.records("filtered"));
    let mut expected = vec![raw[0].clone()];
    let not_risen =
        raw.windows(2).filter(|pair| pair[1]["value"].as_i64() <= pair[0]["value"].as_i64());
    expected.extend(not_risen.map(|pair| pair[1].clone()));
    assert_eq!(expected.len(), raw.len() - 2);
    assert_eq!(column(&passed, "value"), column(&expected, "value"));
    assert_eq!(column(&passed[..2], "had_previous"), json!([false, true]));
}

#[test]
fn band_passes_what_is_outside_until_it_is_well_back() {
    let filter = "{ use = 'band', params = { min = 10, max = 30, hysteresis = 5 } }";
    let mut records = records_for(filter, &[30, 31, 28, 25, 29, 9]);
    records.dedup_by_key(|record| record["value"].clone());
    assert_eq!(column(&records, "value"), json!([31, 28, 9]));
}

#[test]
fn reachable_reports_an_outage_once_and_then_the_recovery() {
    let mut snmpd = Snmpd::start();
    let filter = "{ use = 'reachable', params = { on-change = true, recovery = true } }";
    let mut host = Host::start(&format!(
        "monitors.raw = {{ get = ['{DIAL}'], on = ['often'], timeout = '1s', retries = 1 }}
        monitors.alive = {{ get = ['{DIAL}'], on = ['often'], timeout = '1s', retries = 1, filters = [{filter}] }}
        outputs.all = {{ type = 'file', path = 'all.jsonl', take = 'all' }}
        {}",
        snmpd.agent()
    ));
    host.wait_for_repeats("raw", 20);
    assert_eq!(host.records("alive").len(), 0);
    snmpd.stop();
    host.wait_for("alive", 1);
    snmpd.restart();
    host.wait_for_repeats("raw", 20);
    host.stop();
    let [lost, back] = &host.records("alive")[..] else { panic!("{:?}", host.records("alive")) };
    assert_has(
        lost,
        json!({"kind": "unreachable", "agent": "box", "filter": "reachable", "reason": "timeout"}),
    );
    assert_has(back, json!({"kind": "value", "value": 20, "recovered": true}));
    let all = std::fs::read_to_string(host.data_dir().join("output/all.jsonl")).unwrap();
    let told = parse_lines(&all).into_iter().filter(|record| record["filter"] == "reachable");
    assert!(told.map(|record| record["kind"].clone()).eq(["unreachable", "value"]), "{all}");
}

#[test]
fn reachable_names_a_variable_that_the_agent_lacks() {
    let snmpd = Snmpd::start();
    let host = watch(&snmpd, MISSING, "{ use = 'reachable' }");
    let expected = json!({"kind": "unreachable", "oid": MISSING, "reason": "no-such-object"});
    assert_has(&host.wait_for("filtered", 2)[1], expected);
}

fn ports(records: &[Value]) -> Value {
    records.iter().map(|record| record["varbinds"][0]["value"].clone()).collect()
}

#[test]
fn batching_limit_drops_or_folds_a_storm_for_each_trap_oid() {
    let mut host = Host::start(
        "[trap-monitors]
        raw = {}
        dropping.filters = [{ use = 'batching-limit', params = { max = 2, per = '1h', mode = 'drop' } }]
        folding.filters = [{ use = 'batching-limit', params = { max = 2, per = '1h', mode = 'batch' } }]
        summing.filters = [{ use = 'batching-limit', params = { max = 0, per = '1h', mode = 'batch', aggregate = 'sum' } }]",
    );
    let client = host.client();
    for port in ["1", "2", "3", "4", "5"] {
        client.trap(LINK_DOWN, &[[IF_INDEX, "i", port]]);
    }
    client.trap(LINK_UP, &[[IF_INDEX, "i", "6"]]);
    host.wait_for("raw", 6);
    host.stop();
    assert_eq!(ports(&host.records("dropping")), json!([1, 2, 6]));
    assert_eq!(ports(&host.records("folding")), json!([1, 2, 6, 5]));
    assert_eq!(column(&host.records("folding"), "count"), json!([null, null, null, 3]));
    let sums = host.records("summing");
    let sum = sums.iter().find(|record| record["oid"] == LINK_DOWN).unwrap();
    assert_eq!((&sum["count"], &sum["varbinds"][0]["value"]), (&json!(5), &json!(15)));
}

#[test]
fn batching_limit_flushes_when_the_window_ends_with_nothing_more_arriving() {
    let host = Host::start(
        "trap-monitors.folding.filters = [{ use = 'batching-limit', params = { max = 0, per = '300ms', mode = 'batch' } }]",
    );
    host.client().trap(LINK_DOWN, &[[IF_INDEX, "i", "1"]]);
    let expected = json!({"kind": "trap", "oid": LINK_DOWN, "count": 1, "uptime": 4711, "filter": "batching-limit"});
    assert_has(&host.wait_for("folding", 1)[0], expected);
}

#[test]
fn filters_of_one_monitor_run_side_by_side() {
    let records =
        records_for("{ use = 'band', params = { max = 50 } }, { use = 'state-change' }", &[60]);
    let of = |filter: &str| {
        records.iter().filter(|record| record["filter"] == filter).cloned().collect::<Vec<_>>()
    };
    assert_eq!(column(&of("state-change"), "value"), json!([20, 60]));
    assert!(of("band").len() > 1 && of("band").iter().all(|record| record["value"] == 60));
}
