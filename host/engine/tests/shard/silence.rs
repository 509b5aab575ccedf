//! Agents, contexts and single OIDs that give no answer, and how polling comes back.

use trapline_model::time::SECOND;
use trapline_snmp::WireValue::Integer;

use crate::device::oid;
use crate::lab::{Lab, address, agents, brief};

const RECOVERY: &str = "[{ use = 'reachable', params = { on-change = true, recovery = true } }]";

#[test]
fn a_poll_between_two_phases_goes_on_once_the_new_host_name_resolves() {
    let mut lab = Lab::new(
        &(agents(1) + "monitors.m = { get = '1.3.1', on = 'start', match.has = '1.3.1' }"),
    );
    lab.device(1).latency = SECOND;
    lab.run(0.5);
    let request = lab.requests[0].bytes.clone();
    let uptime = lab.device(1).answer(0, &request).unwrap();
    lab.shard.handle_reply(lab.now, address(1), &uptime);
    lab.apply("agents.a1 = { address = 'box.test:1', credential = 'lab' }");
    lab.run(1.0);
    lab.shard.handle_resolved(lab.now, "a1", "box.test", &[address(1)]);
    lab.run(5.0);
    assert_eq!(lab.agents_in("m"), ["a1"]);
}

#[test]
fn a_poll_for_an_event_is_tried_ever_more_slowly_until_it_works() {
    for context in ["", ", community-suffix = '@20'"] {
        let mut lab = Lab::new(&format!(
            "{}monitors.m = {{ get = '1.3.1', on = 'start'{context} }}",
            agents(1)
        ));
        lab.device(1).silent = true;
        lab.run(3600.0);
        assert!((55..80).contains(&lab.requests.len()), "{}", lab.requests.len());
        lab.device(1).silent = false;
        lab.run(63.0);
        assert_eq!(lab.agents_in("m"), ["a1"]);
        lab.requests.clear();
        lab.run(600.0);
        assert!(lab.requests.is_empty());
    }
}

#[test]
fn any_change_of_an_agent_ends_its_pause() {
    let mut lab = Lab::new(&(agents(1) + "monitors.m = { get = '1.3.1', on = 'start' }"));
    lab.device(1).replies_from = Some(address(171));
    lab.run(7.0);
    lab.apply("agents.a1 = { address = '127.0.0.1:1', credential = 'lab', any-source = true }");
    lab.run(0.1);
    assert_eq!(lab.agents_in("m"), ["a1"]);
}

#[test]
fn oids_that_hang_the_agent_cost_another_monitor_nothing() {
    for most_in_flight in [1, 2] {
        let mut lab = Lab::new(&format!(
            "agents.a1 = {{ address = '127.0.0.1:1', credential = 'lab', max-in-flight = {most_in_flight} }}
             schedules.tick.every = '60s'
             monitors.hanging = {{ get = ['1.3.1.1', '1.3.1.2', '1.3.1.3'], on = 'tick' }}
             monitors.sound = {{ get = '1.3.2', on = 'tick', filters = ['reachable', {{ use = 'band', params.max = 0 }}] }}"
        ));
        lab.device(1).quirk = |exchange| {
            exchange.silent = exchange.asked.iter().any(|asked| asked.starts_with(&oid("1.3.1")));
        };
        lab.run(600.0);
        let records = lab.records("sound", brief);
        assert!(records.len() >= 9, "{records:?}");
        assert!(records.iter().all(|record| record == "value Integer(1)"), "{records:?}");
        let mixed = lab.requests.iter().filter(|request| request.oids().len() == 4);
        assert_eq!(mixed.count(), 3, "only the first round is packed");
    }
}

#[test]
fn an_oid_that_hangs_the_agent_costs_only_itself() {
    let oids: Vec<_> = (1..=8).map(|arc| format!("1.3.{arc}")).collect();
    let mut lab =
        Lab::new(&format!("{}monitors.m = {{ get = {oids:?}, on = 'start' }}", agents(1)));
    lab.device(1).quirk = |exchange| exchange.silent = exchange.asked.contains(&oid("1.3.3"));
    lab.run(13.0);
    let status = lab.shard.status();
    assert_eq!(
        (lab.agents_in("m").len(), status.polls.failed.total(), status.agents.up),
        (7, 1, 1)
    );
}

#[test]
fn a_dead_agent_is_asked_in_halves_only_once() {
    let oids: Vec<_> = (1..=30).map(|arc| format!("1.3.{arc}")).collect();
    let mut lab =
        Lab::new(&format!("{}monitors.m = {{ get = {oids:?}, on = 'start' }}", agents(1)));
    lab.device(1).silent = true;
    lab.run(20.0);
    let sizes: Vec<_> = lab.requests.iter().map(|request| request.oids().len()).collect();
    assert_eq!(sizes, [30, 30, 30, 15, 15, 30, 30, 30]);
    assert_eq!(lab.shard.status().agents.down, 1);
}

#[test]
fn silent_contexts_leave_a_place_in_flight_and_take_turns() {
    let vlan = |number| {
        format!(
            "monitors.v{number} = {{ walk = '1.3.9', on = 'start', community-suffix = '@{number}' }}\n"
        )
    };
    let mut lab = Lab::new(&(agents(1) + &[1002, 1003, 2000].map(vlan).concat()));
    lab.device(1).set("1.3.9.1", Integer(1)).quirk =
        |exchange| exchange.silent = exchange.context.starts_with("public@100");
    lab.run(0.1);
    lab.apply("monitors.m = { get = '1.3.1', on = 'start' }");
    lab.run(0.1);
    assert_eq!(lab.agents_in("m"), ["a1"]);
    lab.run(12.0);
    assert_eq!(lab.agents_in("v2000"), ["a1"], "before the silent ones are tried with GETNEXT");
}

#[test]
fn recovery_is_reported_once_even_where_there_is_no_value() {
    for keys in ["walk = 'ifOperStatus'", "get = '1.3.1', match.sys-descr = 'acme'"] {
        let mut lab = Lab::new(&format!(
            "{}schedules.tick.every = '1s'
             monitors.m = {{ {keys}, on = 'tick', timeout = '100ms', filters = {RECOVERY} }}",
            agents(1)
        ));
        lab.device(1).silent = true;
        lab.run(3.0);
        lab.device(1).silent = false;
        lab.run(10.0);
        assert_eq!(
            lab.records("m", brief),
            [r#"unreachable Null reason=String("timeout")"#, "value Null recovered=Boolean(true)"],
            "{keys}"
        );
    }
}
