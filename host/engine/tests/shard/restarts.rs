//! Which values are known to follow a restart.

use trapline_model::batch::flag;
use trapline_snmp::WireValue::{Counter32, TimeTicks};

use crate::device::oid;
use crate::lab::{Lab, address};

const UPTIME: &str = "1.3.6.1.2.1.1.3.0";

fn rating(agent_keys: &str, monitors: &[(&str, &str)]) -> Lab {
    let monitor = |(name, keys): &(&str, &str)| {
        format!("monitors.{name} = {{ {keys}, on = 'tick', filters = 'rate' }}\n")
    };
    Lab::new(&format!(
        "agents.a1 = {{ credential = 'lab', {agent_keys} }}\nschedules.tick.every = '10s'\n{}",
        monitors.iter().map(monitor).collect::<String>()
    ))
}

/// One round, in which device 1 has this uptime and every counter this count.
fn round(lab: &mut Lab, uptime: u64, count: u64) {
    lab.device(1).set(UPTIME, TimeTicks(uptime)).otherwise = Counter32(count);
    lab.run(10.0);
}

#[test]
fn a_context_with_a_younger_uptime_is_no_restart_and_its_restart_is_its_own() {
    let mut lab = rating(
        "address = '127.0.0.1:1'",
        &[("m", "get = '1.3.1'"), ("guest", "get = '1.3.1', community-suffix = '@guest'")],
    );
    lab.device(1).quirk = |exchange| {
        if let ("public@guest", [(_, TimeTicks(ticks)), ..]) =
            (&*exchange.context, &mut exchange.varbinds[..])
        {
            *ticks %= 10_000;
        }
    };
    let rates = [906_500, 907_500, 908_500, 909_500, 910_500, 911_500].map(|uptime| {
        round(&mut lab, uptime, uptime);
        (lab.agents_in("m").len(), lab.agents_in("guest").len())
    });
    assert_eq!(rates, [(0, 0), (1, 1), (1, 1), (1, 1), (1, 0), (1, 1)]);
}

#[test]
fn a_context_that_shows_no_uptime_restarts_with_its_agent() {
    let mut lab = rating(
        "address = '127.0.0.1:1'",
        &[("m", "get = '1.3.1'"), ("vlan", "get = '1.3.1', community-suffix = '@20'")],
    );
    lab.device(1).quirk = |exchange| {
        if exchange.context == "public@20" {
            exchange.varbinds.retain(|(name, _)| *name != oid(UPTIME));
        }
    };
    for (uptime, count) in [(9_000, 100), (10_000, 200), (50, 300), (1_050, 400), (2_050, 500)] {
        round(&mut lab, uptime, count);
    }
    assert_eq!((lab.agents_in("m").len(), lab.agents_in("vlan").len()), (3, 3));
}

#[test]
fn no_value_overtakes_the_uptime_when_they_need_several_requests() {
    let one = [("m", "get = ['1.3.1', '1.3.2', '1.3.3']")];
    let two = [("a", "get = ['1.3.1', '1.3.2']"), ("m", "get = '1.3.3'")];
    for monitors in [&one[..], &two] {
        let mut lab = rating("address = '127.0.0.1:1', max-oids = 3", monitors);
        round(&mut lab, 9_000, 100);
        lab.device(1).quirk = |exchange| exchange.silent = exchange.asked.contains(&oid(UPTIME));
        round(&mut lab, 50, 200);
        assert!(lab.agents_in("m").is_empty(), "{monitors:?}");
    }
}

#[test]
fn counters_at_a_new_address_are_not_compared_with_those_at_the_old() {
    let moves: [fn(&mut Lab); 2] = [
        |lab| lab.apply("agents.a1 = { address = '127.0.0.2:1', credential = 'lab' }"),
        |lab| lab.shard.handle_resolved(lab.now, "a1", "box.test", &[([127, 0, 0, 2], 0).into()]),
    ];
    for (change, uptime) in moves.into_iter().flat_map(|change| [(change, 50), (change, 900_000)]) {
        let mut lab = rating("address = 'box.test:1'", &[("m", "get = '1.3.1'")]);
        lab.shard.handle_resolved(lab.now, "a1", "box.test", &[address(1)]);
        round(&mut lab, 9_000, 100);
        change(&mut lab);
        round(&mut lab, uptime, 5_000);
        assert!(lab.agents_in("m").is_empty());
        round(&mut lab, uptime + 1_000, 5_100);
        assert_eq!(lab.agents_in("m"), ["a1"]);
    }
}

#[test]
fn a_restart_marks_the_values_that_stand_before_the_uptime_in_any_request() {
    for other in ["", "monitors.packed = { get = '1.3.2', on = 'tick' }"] {
        let mut lab = Lab::new(&format!(
            "agents.a1 = {{ address = '127.0.0.1:1', credential = 'lab' }}
             schedules.tick.every = '10s'
             monitors.m = {{ get = ['1.3.1', '{UPTIME}'], on = 'tick' }}
             {other}"
        ));
        let marks = [9_000, 50, 1_050].map(|uptime| {
            round(&mut lab, uptime, 1);
            lab.records("m", |record| record.flags() & flag::RESTARTED != 0)
        });
        assert_eq!(marks, [[false; 2], [true; 2], [false; 2]], "{other}");
    }
}
