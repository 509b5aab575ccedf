//! GETs, walks and polls that a person asks for.

use trapline_engine::{Answers, Query};
use trapline_model::time::MILLISECOND;
use trapline_snmp::WireValue::Integer;

use crate::device::{oid, text};
use crate::lab::{Lab, address, agents};

fn ask(lab: &mut Lab, query: Query) -> Answers {
    let answers = lab.shard.query(lab.now, "a1", query).unwrap();
    lab.run(60.0);
    answers.try_recv().unwrap()
}

/// All of its pages, as a .snmprec file.
fn walk(lab: &mut Lab, root: &str, limit: u64) -> String {
    let (mut lines, mut after) = (String::new(), None);
    loop {
        let page = ask(lab, Query::Walk { subtree: oid(root).into(), after, limit });
        assert!(page.failure.is_none(), "{:?}", page.failure);
        lines += &page.snmprec();
        after = page.next;
        if after.is_none() {
            return lines;
        }
    }
}

#[test]
fn a_walk_gives_no_secret_in_a_value_or_an_index_wherever_its_pages_end() {
    let mut lab = Lab::new(&agents(1));
    lab.apply("credentials.lab = { version = '2c', community = 'ABCDEFGH' }");
    lab.device(1)
        .set("1.3.6.1.4.1.32473.1.0", text("snmp-server community ABCDEFGH"))
        .set("1.3.6.1.4.1.32473.2.65.66.67.68.69.70.71.72", Integer(1))
        .set("1.3.6.1.4.1.32473.3.0", text("two\nlines"))
        .set("1.3.6.1.6.3.15.1.1.1.0", Integer(7))
        .set("1.3.6.1.6.3.16.1.2.1.3.2.2.114.119", text("rw"))
        .set("1.3.6.1.6.3.18.1.1.1.2.114.111", text("ro"))
        .set("1.3.6.1.6.3.18.1.1.1.2.114.119", text("rw"))
        .set("1.3.6.1.6.3.19.0", Integer(8));
    let expected = "1.3.6.1.4.1.32473.1.0|4|********
1.3.6.1.4.1.32473.2|4|********
1.3.6.1.4.1.32473.3.0|4x|74776f0a6c696e6573
1.3.6.1.6.3.15.1.1.1.0|2|7
1.3.6.1.6.3.16.0|4|********
1.3.6.1.6.3.18.0|4|********
1.3.6.1.6.3.19.0|2|8
";
    for limit in [3, 4, 5, 6, 100] {
        assert_eq!(walk(&mut lab, "1.3.6", limit), expected, "in pages of {limit}");
    }
    assert_eq!(walk(&mut lab, "1.3.6.1.6.3.18.1", 1), "1.3.6.1.6.3.18.1.0|4|********\n");
    let secret = "1.3.6.1.6.3.18.1.1.1.2.114.119";
    assert_eq!(walk(&mut lab, secret, 9), format!("{secret}|4|********\n"));
}

#[test]
fn a_get_keeps_to_the_agents_limits_and_gives_no_record() {
    let mut lab = Lab::new(&agents(1).replace(" }", ", max-oids = 2, max-in-flight = 1 }"));
    let oids = Vec::from_iter((1..=5).map(|number| oid(&format!("1.3.7.{number}"))));
    assert_eq!(ask(&mut lab, Query::Get(oids)).snmprec().lines().count(), 5);
    assert_eq!(Vec::from_iter(lab.requests.iter().map(|one| one.oids().len())), [2, 2, 1]);
    assert!(lab.times(1).windows(2).all(|pair| pair[1] - pair[0] >= MILLISECOND));
    assert_eq!(lab.shard.status().polls.started, 0);
}

#[test]
fn a_query_ends_when_its_agent_is_silent_or_paused() {
    let mut lab = Lab::new(&agents(1));
    lab.device(1).silent = true;
    let query = || Query::Walk { subtree: oid("1.3.6").into(), after: None, limit: 9 };
    assert_eq!(ask(&mut lab, query()).failure.unwrap().reason, "timeout");
    let answers = lab.shard.query(lab.now, "a1", query()).unwrap();
    lab.run(0.1);
    lab.apply(&agents(1).replace(" }", ", enabled = false }"));
    assert_eq!(answers.try_recv().unwrap().failure.unwrap().reason, "cancelled");
    assert!(lab.shard.query(lab.now, "a1", query()).is_none());
}

#[test]
fn an_agent_whose_address_is_mended_is_polled_at_once() {
    let mut lab = Lab::new(&format!(
        "{}schedules.tick.every = '1h'\nmonitors.m = {{ on = 'tick', get = '1.3.7' }}",
        agents(1)
    ));
    lab.device(1).silent = true;
    lab.run(3_620.0);
    assert!(lab.shard.examine(lab.now, "a1").unwrap().vitals.failure.is_some());
    lab.apply(&format!("agents.a1 = {{ address = '{}', credential = 'lab' }}", address(2)));
    lab.run(0.5);
    assert!(lab.shard.examine(lab.now, "a1").unwrap().vitals.failure.is_none());
}
