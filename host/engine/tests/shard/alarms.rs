//! What the shard tells the alarms, judged by the alarms that come of it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use trapline_alarm::{Alarms, Observation, Observer};
use trapline_config::Document;
use trapline_model::time::SECOND;
use trapline_snmp::WireValue::{Counter64, Integer};

use crate::lab::{Lab, agents};
use crate::trap_words::{IF_ENTRY, LINK_DOWN, link, send, switch};

const PORTS: &str = "
    alarms.device-down.while.agent = 'down'
    [alarms.port-down]
    message = '{ifName} ({ifAlias}) is down'
    raise = { trap = 'IF-MIB::linkDown' }
    clear = { trap = 'IF-MIB::linkUp' }
    key = 'IF-MIB::ifIndex'
    while = { monitor = 'interfaces-status', name = 'ifOperStatus', is = 'down', has-been = 'up' }
    unless = { name = 'ifAdminStatus', is = 'down' }
";
const NOTHING: [&str; 0] = [];

#[derive(Default)]
struct Inbox(Mutex<Vec<Observation>>);

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Inbox")
    }
}

impl Observer for Inbox {
    fn observe(&self, observation: Observation) {
        self.0.lock().unwrap().push(observation);
    }
}

struct Watched {
    lab: Lab,
    inbox: Arc<Inbox>,
    alarms: Alarms,
}

impl Watched {
    fn new(mut lab: Lab, rules: &str) -> Self {
        let (inbox, mut alarms) = (Arc::new(Inbox::default()), Alarms::default());
        lab.apply(rules);
        let mut monitors = BTreeMap::new();
        lab.replan(|plan| {
            (plan.observer, monitors) = (Some(inbox.clone() as _), plan.monitors.clone())
        });
        let rules = Document::read(rules.as_bytes()).unwrap().into_entries().alarms;
        alarms.set_rules(&rules, &monitors);
        Self { lab, inbox, alarms }
    }

    /// Gives what is announced meanwhile.
    fn run(&mut self, seconds: f64) -> Vec<String> {
        self.lab.run(seconds);
        let (now, alarms) = (self.lab.now, &mut self.alarms);
        for observation in self.inbox.0.lock().unwrap().drain(..) {
            match observation {
                Observation::Traps(report) => alarms.handle_traps(now, &report),
                Observation::Poll(report) => alarms.handle_poll(now, &report),
                Observation::Health { agent, config, is_down } => {
                    alarms.handle_health(now, &agent, &config, is_down);
                }
                Observation::Unpolled { agent, source } => {
                    alarms.handle_unpolled(now, &agent, source)
                }
                Observation::Gained { .. } | Observation::Lost { .. } => {
                    panic!("there is no cluster")
                }
            }
        }
        alarms.advance(now);
        let notices = alarms.take_notices().into_iter();
        Vec::from_iter(notices.map(|one| match one.cleared {
            Some(reason) => format!("{}: {}", reason.name(), one.description.message),
            None => one.description.message.to_string(),
        }))
    }

    fn set_port(&mut self, port: i64, status: i64) {
        self.lab.device(1).set(&format!("{IF_ENTRY}.8.{port}"), Integer(status));
    }
}

#[test]
fn a_trap_raises_at_once_with_its_labels_and_polls_make_up_for_lost_ones() {
    let mut net = Watched::new(switch("", 3), PORTS);
    assert_eq!(net.run(5.0), NOTHING);
    net.set_port(1, 2);
    link(&mut net.lab, LINK_DOWN, 1);
    assert_eq!(net.run(0.0), ["Gi1 (to core) is down"]);
    assert_eq!(net.run(120.0), NOTHING);
    net.set_port(1, 1);
    net.set_port(2, 2);
    assert_eq!(net.run(61.0), ["poll: Gi1 (to core) is down", "Gi2 is down"]);
    net.lab.device(1).unset(&format!("{IF_ENTRY}.8.2"));
    assert_eq!(net.run(61.0), ["row-gone: Gi2 is down"]);
}

#[test]
fn a_slow_poll_that_began_before_the_trap_does_not_overrule_it() {
    let mut lab = switch("", 1);
    lab.device(1).latency = SECOND / 2;
    let mut net = Watched::new(lab, PORTS);
    net.run(30.0);
    link(&mut net.lab, "1.3.6.1.6.3.1.1.5.4", 1);
    let asked = net.lab.requests.len();
    let has_asked = |lab: &Lab| {
        lab.requests[asked..].iter().any(|one| one.oids().contains(&format!("{IF_ENTRY}.8")))
    };
    while !has_asked(&net.lab) {
        net.run(0.1);
    }
    net.set_port(1, 2);
    link(&mut net.lab, LINK_DOWN, 1);
    assert_eq!(net.run(120.0), ["Gi1 (to core) is down"]);
}

#[test]
fn a_silent_device_has_one_alarm_and_those_of_its_ports_stay() {
    let mut net = Watched::new(switch("", 3), PORTS);
    net.run(5.0);
    net.set_port(2, 2);
    assert_eq!(net.run(61.0), ["Gi2 is down"]);
    net.lab.device(1).silent = true;
    assert_eq!(net.run(600.0), ["a1 does not answer"]);
    net.lab.device(1).silent = false;
    assert_eq!(net.run(130.0), ["poll: a1 does not answer"]);
}

#[test]
fn alarms_see_every_trap_that_a_filter_folds_and_need_no_trap_monitor() {
    let rules = "alarms.door = { key = '1.3.9.1', message = '{index} is open', \
        raise = { trap = '1.3.9.0.1', name = '1.3.9.2', is = 1 }, \
        clear = { trap = '1.3.9.0.1', name = '1.3.9.2', is-not = 1 } }";
    for lab in [switch("", 0), Lab::new(&agents(1))] {
        let mut net = Watched::new(lab, rules);
        for (door, state) in (0..300).map(|door| (door, 1)).chain([(7, 0)]) {
            send(
                &mut net.lab,
                "1.3.9.0.1",
                &[("1.3.9.1.0", Integer(door)), ("1.3.9.2.0", Integer(state))],
            );
        }
        let news = net.run(0.1);
        assert_eq!((news.len(), &*news[300]), (301, "trap: 7 is open"));
    }
}

#[test]
fn a_computed_value_is_watched_with_no_filter() {
    let monitor = "schedules.often.every = '10s'
        monitors.load = { walk = 'ifHCInOctets', on = 'often', transforms = ['rate'] }";
    let rule =
        "alarms.busy = { while = { monitor = 'load', name = 'ifHCInOctets_rate', above = 50 } }";
    let mut net = Watched::new(Lab::new(&(agents(1) + monitor)), rule);
    let mut news = Vec::new();
    for octets in [0, 100, 1_100, 2_100, 2_200] {
        net.lab.device(1).set("1.3.6.1.2.1.31.1.1.1.6.1", Counter64(octets));
        news.extend(net.run(10.0));
    }
    assert_eq!(news, ["ifHCInOctets_rate is 100", "poll: ifHCInOctets_rate is 100"]);
}
