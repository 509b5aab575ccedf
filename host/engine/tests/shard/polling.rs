use trapline_model::time::{MILLISECOND, SECOND};
use trapline_snmp::WireValue;

use crate::lab::{Lab, address, agents, brief};

#[test]
fn monitors_that_are_due_together_share_a_request() {
    let mut lab = Lab::new(
        &(agents(1)
            + "schedules.fast.every = '5s'
           schedules.slow.every = '10s'
           monitors.a = { get = ['1.3.1', '1.3.2'], on = 'fast' }
           monitors.b = { get = ['1.3.2', '1.3.3'], on = 'slow' }"),
    );
    lab.run(10.1);
    let mut asked: Vec<_> = lab.requests.iter().map(|request| request.oids().join(" ")).collect();
    asked.sort();
    assert_eq!(asked, ["1.3.1 1.3.2", "1.3.1 1.3.2 1.3.3"]);
    assert_eq!(lab.records("b", |record| record.oid().to_owned()), ["1.3.2", "1.3.3"]);
}

#[test]
fn requests_in_flight_are_limited_for_each_agent() {
    let mut lab = Lab::new(
        "agents.a1 = { address = '127.0.0.1:1', credential = 'lab', max-oids = 1, max-in-flight = 2 }
         monitors.m = { get = ['1.3.1', '1.3.2', '1.3.3', '1.3.4', '1.3.5'], on = 'start' }",
    );
    lab.device(1).latency = SECOND;
    lab.run(4.0);
    assert_eq!(lab.times(1).iter().map(|time| time / SECOND).collect::<Vec<_>>(), [0, 0, 1, 1, 2]);
    assert_eq!(lab.agents_in("m").len(), 5);
}

#[test]
fn the_throttle_holds_for_retries_too_and_starves_no_agent() {
    let document = agents(100)
        + "schedules.tick.every = '1s'\nmonitors.m = { get = '1.3.1', on = 'tick', timeout = '100ms' }";
    let mut lab = Lab::throttled(Some(20), &document);
    lab.device(1).silent = true;
    lab.run(10.0);
    assert!((195..=201).contains(&lab.requests.len()), "{}", lab.requests.len());
    assert!((1..=100).all(|device| !lab.times(device).is_empty()));
}

#[test]
fn a_late_reply_to_the_first_try_counts_and_its_twin_does_not() {
    let mut lab = Lab::new(
        &(agents(1) + "monitors.m = { get = '1.3.1', on = 'start', timeout = '1s', retries = 1 }"),
    );
    lab.device(1).latency = 1500 * MILLISECOND;
    lab.run(5.0);
    assert_eq!((lab.requests.len(), lab.agents_in("m").len()), (2, 1));
    assert_eq!(lab.shard.status().ledger[0].filtered, 1);
}

#[test]
fn a_reply_from_another_address_is_not_believed() {
    let mut lab = Lab::new(&(agents(1) + "monitors.m = { get = '1.3.1', on = 'start' }"));
    lab.device(1).silent = true;
    lab.run(0.1);
    let request = lab.requests[0].bytes.clone();
    let forged = lab.device(2).answer(0, &request).unwrap();
    lab.shard.handle_reply(lab.now, address(2), &forged);
    lab.run(0.1);
    assert_eq!(
        (lab.agents_in("m").len(), lab.shard.status().ledger[0].dropped.get("wrong-source")),
        (0, 1)
    );
}

#[test]
fn a_dead_agent_is_backed_off_delays_no_other_and_is_seen_to_return() {
    let mut lab = Lab::new(
        &(agents(2)
            + "schedules.tick.every = '1s'
           monitors.inventory = { get = '1.3.2', on = 'start' }
           monitors.m = { get = '1.3.1', on = 'tick', timeout = '200ms', filters = [
               { use = 'reachable', params = { on-change = true, recovery = true } }] }"),
    );
    lab.device(1).silent = true;
    lab.run(600.0);
    assert!(lab.times(1).len() < 50, "{} requests", lab.times(1).len());
    assert_eq!(lab.times(2).len(), 601);
    assert_eq!(lab.records("m", brief), [r#"unreachable Null reason=String("timeout")"#]);
    assert_eq!((lab.shard.status().agents.up, lab.shard.status().agents.down), (1, 1));

    lab.device(1).silent = false;
    lab.run(62.0);
    assert_eq!(lab.records("m", brief), ["value Integer(1) recovered=Boolean(true)"]);
    assert_eq!(lab.agents_in("inventory"), ["a1", "a2"], "the poll for `start` is made up");
}

#[test]
fn a_missing_variable_is_unreachable_and_the_others_pass() {
    let mut lab = Lab::new(
        &(agents(1)
            + "monitors.m = { get = ['1.3.1', '1.3.2'], on = 'start', filters = ['reachable', 'state-change'] }"),
    );
    lab.device(1).set("1.3.1", WireValue::NoSuchInstance);
    lab.run(1.0);
    assert_eq!(
        lab.records("m", |record| format!("{} {}", record.oid(), brief(record))),
        [r#"1.3.1 unreachable Null reason=String("no-such-instance")"#, "1.3.2 value Integer(1)"]
    );
}

#[test]
fn a_poll_waits_for_its_host_name_and_follows_it() {
    let mut lab = Lab::new(
        "agents.box = { address = 'box.test:1', credential = 'lab' }
         monitors.m = { get = '1.3.1', on = 'start', filters = ['reachable', 'state-change'] }",
    );
    lab.run(1.0);
    assert!(lab.agents_in("m").is_empty());
    lab.shard.handle_resolved(lab.now, "box", "box.test", &[]);
    lab.run(1.0);
    lab.shard.handle_resolved(lab.now, "box", "box.test", &[address(1)]);
    lab.run(1.0);
    assert_eq!(
        lab.records("m", brief),
        [r#"unreachable Null reason=String("unresolved")"#, "value Integer(1)"]
    );
}
