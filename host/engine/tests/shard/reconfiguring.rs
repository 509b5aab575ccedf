use trapline_config::{Document, Kind};
use trapline_model::time::{MILLISECOND, SECOND};

use crate::lab::{Lab, agents};

const WATCH: &str = "
    schedules.tick.every = '1s'
    monitors.m = { get = '1.3.1', on = ['start', 'tick'], filters = ['state-change'] }
";

#[test]
fn a_change_keeps_the_timing_and_state_of_what_it_does_not_touch() {
    let mut lab = Lab::new(&(agents(1) + WATCH));
    lab.run(2.0);
    assert_eq!(lab.agents_in("m"), ["a1"]);
    lab.requests.clear();
    for change in [
        "monitors.other = { get = '1.3.9', on = 'tick' }",
        "schedules.more.every = '3s'",
        "agents.a1 = { address = '127.0.0.1:1', credential = 'lab', labels.role = 'core' }",
        "monitors.m = { get = '1.3.1', on = ['start', 'tick'], priority = 7, filters = ['reachable', 'state-change'] }",
    ] {
        lab.apply(change);
        lab.run(1.0);
    }
    assert!(lab.agents_in("m").is_empty());
    let times = lab.times(1);
    assert_eq!(times.len(), 4);
    assert!(times.windows(2).all(|pair| (pair[1] - pair[0] - SECOND).abs() < MILLISECOND));
}

#[test]
fn a_new_variable_is_news_and_the_old_ones_are_not() {
    let mut lab = Lab::new(&(agents(1) + WATCH));
    lab.device(1).latency = 300 * MILLISECOND;
    lab.run(2.0);
    lab.agents_in("m");
    for (get, news) in
        [("['1.3.2', '1.3.1']", "1.3.2"), ("['1.3.3']", "1.3.3"), ("['1.3.3', '1.3.1']", "1.3.1")]
    {
        lab.apply(&WATCH.replace("'1.3.1'", get));
        lab.run(2.4);
        assert_eq!(lab.records("m", |record| record.oid().to_owned()), [news]);
    }
}

#[test]
fn an_agent_that_takes_a_deleted_ones_place_inherits_nothing() {
    let mut lab = Lab::new(&(agents(1) + WATCH));
    lab.run(2.0);
    lab.device(1).latency = 10 * SECOND;
    lab.run(1.0);
    lab.change(Document::delete(Kind::Agents, "a1"));
    lab.apply("agents.a2 = { address = '127.0.0.1:2', credential = 'lab' }");
    lab.requests.clear();
    lab.run(20.0);
    assert_eq!(lab.agents_in("m"), ["a1", "a2"]);
    assert!(lab.times(1).is_empty());
    assert_eq!((lab.shard.status().agents.up, lab.shard.status().polls.in_flight), (1, 0));
}

#[test]
fn labels_decide_which_agents_a_monitor_serves() {
    let mut lab = Lab::new(
        &(agents(2)
            + "schedules.tick.every = '1s'\nmonitors.m = { select.role = 'core', get = '1.3.1', on = 'tick' }"),
    );
    for (labels, polls) in [("{}", 0), ("{ role = 'core' }", 2), ("{ role = 'edge' }", 0)] {
        lab.apply(&format!(
            "agents.a2 = {{ address = '127.0.0.1:2', credential = 'lab', labels = {labels} }}"
        ));
        lab.requests.clear();
        lab.run(2.0);
        assert_eq!((lab.times(1).len(), lab.times(2).len()), (0, polls));
    }
}

#[test]
fn a_changed_schedule_takes_effect_at_once() {
    let mut lab = Lab::new(&(agents(1) + WATCH));
    lab.run(1.0);
    lab.apply("schedules.tick.every = '100ms'");
    lab.requests.clear();
    lab.run(1.0);
    assert_eq!(lab.requests.len(), 10);
    lab.change(Document::delete(Kind::Monitors, "m"));
    lab.run(1.0);
    assert_eq!(lab.requests.len(), 10);
}
