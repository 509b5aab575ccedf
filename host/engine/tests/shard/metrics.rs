//! What an output that takes all values is given.

use std::collections::BTreeSet;
use std::sync::Arc;

use trapline_config::{Document, Kind};
use trapline_engine::Share;
use trapline_model::batch::flag;
use trapline_model::time::SECOND;
use trapline_model::{Feed, Subscription, Value};
use trapline_snmp::WireValue::{Counter64, Integer, NoSuchObject, TimeTicks};

use crate::consumer::{Consumer, series_of};
use crate::device::text;
use crate::lab::{Lab, address, agents};

const STATUS: &str = "1.3.6.1.2.1.2.2.1.8";
const MTU: &str = "1.3.6.1.2.1.2.2.1.4";
const NAME: &str = "1.3.6.1.2.1.31.1.1.1.1";
const OCTETS: &str = "1.3.6.1.2.1.31.1.1.1.6";
const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";

const MONITORS: &str = "schedules.minute.every = '1m'
    schedules.hour.every = '1h'
    monitors.state = { walk = 'ifOperStatus', label-with = 'ifName', refresh = '1m', on = ['start', 'minute'], filters = 'state-change' }
    monitors.traffic = { walk = 'ifHCInOctets', on = ['start', 'minute'], filters = 'rate' }
    monitors.seldom = { get = ['sysName', 'sysLocation'], walk = 'ifMtu', on = ['start', 'hour'] }
    ";

fn switches(count: u16) -> Lab {
    let mut lab = Lab::new(&(agents(count) + MONITORS));
    for number in 1..=count {
        let device =
            lab.device(number).column(STATUS, 2).column(MTU, 1).set(SYS_NAME, text("core switch"));
        device.set(&format!("{NAME}.1"), text("e1")).set(&format!("{NAME}.2"), text("e2"));
        device
            .set(&format!("{OCTETS}.1"), Counter64(600))
            .set("1.3.6.1.2.1.1.3.0", TimeTicks(1 << 30));
        device.otherwise = NoSuchObject;
    }
    lab
}

fn watched(count: u16) -> (Lab, Consumer) {
    let mut lab = switches(count);
    let consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(125.0);
    (lab, consumer)
}

fn delete(lab: &mut Lab, kind: Kind, name: &str) {
    lab.change(Document::delete(kind, name));
    lab.run(0.1);
}

#[test]
fn each_value_goes_under_its_own_name_and_a_computed_one_under_another() {
    let (lab, mut consumer) = watched(1);
    let live = consumer.take(&lab).live("");
    let live = Vec::from_iter(live.iter().filter(|series| !series.starts_with("snmp_poll")));
    let expected = [
        "ifHCInOctets_rate{a1,traffic,rate,1,ifIndex=1} 0",
        "ifHCInOctets{a1,traffic,1,ifIndex=1} 600",
        "ifMtu{a1,seldom,1,ifIndex=1} 1",
        "ifOperStatus{a1,state,1,ifIndex=1,ifName=e1} 1",
        "ifOperStatus{a1,state,2,ifIndex=2,ifName=e2} 2",
        "snmp_info{a1,seldom,sysName=core switch} 1",
        "snmp_up{a1} 1",
        "sysName{a1,seldom,0}core switch core switch",
    ];
    assert_eq!(live, expected);
    assert_eq!(consumer.live("snmp_poll_duration_seconds{a1,").len(), 3);
}

#[test]
fn the_news_is_as_it_is_without_such_an_output() {
    let news = |mut lab: Lab| {
        ["state", "traffic", "seldom"].map(|monitor| {
            lab.records(monitor, |record| {
                format!("{} {:?}", series_of(record, ("", "")), record.value())
            })
        })
    };
    let mut plain = switches(1);
    plain.run(125.0);
    let news_alone = news(plain);
    assert_eq!(news_alone[1][0], "ifHCInOctets{a1,1} Float(0.0)");
    assert_eq!(news(watched(1).0), news_alone);
}

#[test]
fn only_what_is_polled_less_often_than_repeat_is_repeated() {
    let (mut lab, mut consumer) = watched(1);
    lab.run(600.0);
    consumer.take(&lab);
    for series in ["ifMtu{a1,seldom,1,ifIndex=1}", "snmp_info{a1,seldom,sysName=core switch}"] {
        assert_eq!(consumer.gaps(series), [125, 120, 120, 120, 120], "{series}");
    }
    for series in ["ifHCInOctets{a1,traffic,1,ifIndex=1}", "snmp_up{a1}"] {
        assert_eq!(consumer.gaps(series)[1..12], [60; 11], "{series}");
    }
}

#[test]
fn a_series_ends_with_its_row_its_label_its_value_or_its_text() {
    let (mut lab, mut consumer) = watched(1);
    lab.device(1).unset(&format!("{STATUS}.2")).set(&format!("{NAME}.1"), text("uplink"));
    lab.device(1).set(SYS_NAME, text("edge")).set(&format!("{OCTETS}.1"), Counter64(5));
    lab.run(60.0);
    assert_eq!(
        consumer.take(&lab).live("ifOper"),
        ["ifOperStatus{a1,state,1,ifIndex=1,ifName=uplink} 1"]
    );
    assert_eq!(consumer.live("ifHC"), ["ifHCInOctets{a1,traffic,1,ifIndex=1} 5"]);
    lab.run(3600.0);
    assert_eq!(consumer.take(&lab).live("snmp_info"), ["snmp_info{a1,seldom,sysName=edge} 1"]);
    assert_eq!(consumer.live("sysName"), ["sysName{a1,seldom,0}edge edge"]);
    lab.device(1).unset(SYS_NAME);
    lab.run(3600.0);
    assert_eq!(consumer.take(&lab).live("snmp_info").len() + consumer.live("sysName").len(), 0);
}

#[test]
fn a_silent_device_has_only_snmp_up_and_all_is_read_again_when_it_is_back() {
    let (mut lab, mut consumer) = watched(1);
    let before = consumer.take(&lab).live("if");
    lab.device(1).silent = true;
    lab.run(60.0 + 30.0);
    assert_eq!(consumer.take(&lab).live(""), ["snmp_up{a1} 0"]);
    lab.run(900.0);
    assert_eq!(consumer.take(&lab).live(""), ["snmp_up{a1} 0"]);
    assert!(consumer.gaps("snmp_up{a1}").iter().all(|&gap| gap <= 130));
    lab.device(1).silent = false;
    lab.run(185.0);
    assert_eq!(consumer.take(&lab).live("if"), before);
    assert_eq!(consumer.live("snmp_up"), ["snmp_up{a1} 1"]);
}

#[test]
fn a_device_that_dies_in_a_walk_is_down_though_another_monitor_once_worked() {
    let monitors = "schedules.minute.every = '1m'
        monitors.once = { get = 'sysName', on = 'start' }
        monitors.m = { walk = 'ifMtu', on = ['start', 'minute'] }";
    let mut lab = Lab::new(&(agents(1) + monitors));
    lab.device(1).column(MTU, 100).set(SYS_NAME, text("core"));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(1.0);
    lab.device(1).quirk = |exchange| exchange.silent = exchange.asked[0].to_string() != MTU;
    lab.requests.clear();
    while lab.requests.len() < 2 {
        lab.run(0.5);
    }
    assert_eq!(consumer.take(&lab).live("snmp_up"), ["snmp_up{a1} 1"]);
    lab.device(1).silent = true;
    lab.run(200.0);
    assert_eq!(consumer.take(&lab).live("snmp_up"), ["snmp_up{a1} 0"]);
}

#[test]
fn an_agent_that_is_polled_only_in_a_context_is_down_when_that_is_silent() {
    let monitor = "schedules.minute.every = '1m'
        monitors.m = { get = 'sysName', community-suffix = '@1', on = ['start', 'minute'] }";
    let mut lab = Lab::new(&(agents(1) + monitor));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(1.0);
    assert_eq!(consumer.take(&lab).live("snmp_up"), ["snmp_up{a1} 1"]);
    lab.device(1).silent = true;
    lab.run(80.0);
    assert_eq!(consumer.take(&lab).live(""), ["snmp_up{a1} 0"]);
}

#[test]
fn what_is_deleted_or_relabelled_ends_at_once() {
    let (mut lab, mut consumer) = watched(2);
    delete(&mut lab, Kind::Agents, "a2");
    delete(&mut lab, Kind::Monitors, "state");
    let live = consumer.take(&lab).live("");
    assert!(
        live.len() == 8 && live.iter().all(|one| !one.contains("a2") && !one.contains("state")),
        "{live:#?}"
    );

    lab.apply(&format!(
        "agents.a1 = {{ address = '{}', credential = 'lab', labels.ifIndex = 'own' }}",
        address(1)
    ));
    lab.run(1.0);
    let live = consumer.take(&lab).live("");
    assert!(live.len() == 8 && live.iter().all(|one| one.contains("ifIndex=own")), "{live:#?}");

    lab.apply("monitors.traffic = { walk = 'ifHCInOctets', label-with = 'ifName', on = 'minute' }");
    lab.run(1.0);
    assert_eq!(
        consumer.take(&lab).live("ifHC"),
        ["ifHCInOctets{a1,traffic,1,ifIndex=own,ifName=e1} 600"]
    );
    delete(&mut lab, Kind::Monitors, "traffic");
    delete(&mut lab, Kind::Monitors, "seldom");
    assert_eq!(consumer.take(&lab).live(""), [] as [&str; 0]);
}

#[test]
fn a_node_that_loses_its_agents_or_its_lease_writes_nothing_more() {
    for has_lease in [true, false] {
        let (mut lab, mut consumer) = watched(1);
        consumer.take(&lab);
        match has_lease {
            true => lab.shard.handle_share(lab.now, Arc::new(Share::default())),
            false => lab.commons.permit_polls(lab.now.steady, i64::MAX),
        }
        lab.run(600.0);
        assert_eq!(lab.sink.published.lock().unwrap().len(), 0);
    }
}

#[test]
fn an_output_that_comes_later_gets_what_is_seldom_polled_but_not_outside_a_window() {
    let mut lab = switches(1);
    lab.apply(
        "schedules.night = { every = '1m', window = { from = '22:00', to = '23:00' } }
        monitors.nightly = { get = 'ifMtu.1', on = 'night' }",
    );
    lab.run(30.0);
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(1.0);
    assert_eq!(consumer.take(&lab).live("ifMtu"), ["ifMtu{a1,seldom,1,ifIndex=1} 1"]);
}

#[test]
fn no_two_values_share_a_series() {
    let monitor = "[monitors.m]\nget = ['ifMtu.1', '1.3.9.1.0', '1.3.9.2.0']\nwalk = ['ifMtu', 'ifHCInOctets']
        on = ['start', 'second']
        read = { '1.3.9.1'.name = 'twin', '1.3.9.2'.name = 'twin' }
        filters = ['rate', { use = 'rate', params.scale = 8 }]
        [schedules.second]\nevery = '1s'";
    let mut lab = Lab::new(&(agents(1) + monitor));
    lab.device(1).column(MTU, 1).set(&format!("{OCTETS}.1"), Counter64(1));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(3.0);
    consumer.take(&lab);
    assert_eq!(
        consumer.live("twin{"),
        ["twin{a1,m,0,object=1.3.9.1} 1", "twin{a1,m,0,object=1.3.9.2} 1"]
    );
    let rates = [
        "ifHCInOctets_rate{a1,m,rate#2,1,ifIndex=1} 0",
        "ifHCInOctets_rate{a1,m,rate,1,ifIndex=1} 0",
    ];
    assert_eq!(consumer.live("ifHCInOctets_"), rates);
    assert_eq!(
        consumer.gaps("ifMtu{a1,m,1,ifIndex=1}"),
        consumer.gaps("twin{a1,m,0,object=1.3.9.1}")
    );
}

#[test]
fn a_rule_says_how_a_value_is_shown() {
    let monitor = "[monitors.m]\nwalk = '1.3.9'\non = ['start', 'minute']
        read.'1.3.9.1' = { name = 'kind', metric = 'info', enum = { 6 = 'ethernet' } }
        read.'1.3.9.2' = { name = 'state', metric = 'state-set', metric-label = 'is', enum = { 1 = 'on', 2 = 'off' } }
        read.'1.3.9.3' = { name = 'has', metric = 'bits', as = 'bytes', enum = { 1 = 'a', 9 = 'b' } }
        [schedules.minute]\nevery = '1m'";
    let mut lab = Lab::new(&(agents(1) + monitor));
    lab.device(1)
        .set("1.3.9.1.0", Integer(6))
        .set("1.3.9.2.0", Integer(2))
        .set("1.3.9.3.0", text("@"));
    let mut consumer = Consumer::new(&mut lab, Feed::Samples, 120);
    lab.run(1.0);
    assert_eq!(consumer.take(&lab).live("kind"), ["kind{a1,m,0,kind=ethernet} 1"]);
    assert_eq!(consumer.live("state"), ["state{a1,m,0,is=off} 1", "state{a1,m,0,is=on} 0"]);
    assert_eq!(consumer.live("has"), ["has{a1,m,0,has=a} 1", "has{a1,m,0,has=b} 0"]);
    lab.device(1).set("1.3.9.1.0", Integer(7));
    lab.run(60.0);
    assert_eq!(consumer.take(&lab).live("kind"), ["kind{a1,m,0,kind=7} 1"]);
    for (state, expected) in [(9, &["9} 1", "off} 0", "on} 0"][..]), (1, &["off} 0", "on} 1"])] {
        lab.device(1).set("1.3.9.2.0", Integer(state));
        lab.run(60.0);
        let expected = Vec::from_iter(expected.iter().map(|end| format!("state{{a1,m,0,is={end}")));
        assert_eq!(consumer.take(&lab).live("state"), expected);
    }
}

#[test]
fn news_as_samples_has_only_what_the_filters_pass_and_still_ends() {
    let mut lab = switches(1);
    let mut consumer = Consumer::new(&mut lab, Feed::NewsSamples, 120);
    lab.run(300.0);
    let port = "ifOperStatus{a1,state,state-change,2,ifIndex=2,ifName=e2}";
    assert_eq!(consumer.take(&lab).series[port].len(), 1);
    assert_eq!(consumer.live("ifHC"), ["ifHCInOctets_rate{a1,traffic,rate,1,ifIndex=1} 0"]);
    assert_eq!(consumer.live("ifMtu"), ["ifMtu{a1,seldom,1,ifIndex=1} 1"]);
    lab.device(1).silent = true;
    lab.run(90.0);
    assert_eq!(consumer.take(&lab).live(""), ["snmp_up{a1} 0"]);
}

#[test]
fn all_values_as_records_keep_their_shape_and_have_no_markers() {
    let mut lab = switches(1);
    let mut consumer = Consumer::new(&mut lab, Feed::Values, 30);
    lab.run(200.0);
    let published = lab.sink.published.lock().unwrap().clone();
    for (batch, _, repeat) in &published {
        assert!(
            batch.records().all(|record| record.field("repeated").is_some() == repeat.is_some())
        );
    }
    delete(&mut lab, Kind::Agents, "a1");
    let expected = [
        "ifHCInOctets{a1,traffic,1} 600",
        "ifHCInOctets{a1,traffic,rate,1} 0",
        "ifMtu{a1,seldom,1} 1",
        "ifOperStatus{a1,state,1,ifName=e1} 1",
        "ifOperStatus{a1,state,2,ifName=e2} 2",
        "sysName{a1,seldom,0}core switch core switch",
    ];
    assert_eq!(consumer.take(&lab).live(""), expected);
    assert_eq!(consumer.gaps("ifMtu{a1,seldom,1}")[..3], [33, 30, 30]);
}

fn scraped(lab: &Lab, subscription: &Subscription) -> BTreeSet<String> {
    let (scraping, mut all) = (lab.shard.scraping(lab.now, subscription), BTreeSet::new());
    for batch in scraping.names().iter().flat_map(|name| scraping.of_name(name, 0).batches) {
        for record in batch.records().filter(|record| record.field("help").is_none()) {
            let (series, value) =
                (series_of(record, (&batch.monitor, &batch.filter)), record.value());
            let text = if value.as_f64().is_none() { value.to_string() } else { String::new() };
            assert!(
                record.flags() & flag::ENDED == 0 && all.insert(format!("{series}{text} {value}"))
            );
        }
    }
    all
}

#[test]
fn a_scrape_has_the_time_of_each_poll_or_of_its_latest_repeat() {
    let (mut lab, consumer) = watched(1);
    lab.run(275.0);
    let batches = lab.shard.scraping(lab.now, &consumer.subscription).of_agent("a1").unwrap();
    let of = |name| {
        batches.iter().flat_map(|batch| batch.records()).filter(move |one| one.name() == name)
    };
    let described = Vec::from_iter(of("ifOperStatus").map(|record| record.field("help").is_some()));
    assert_eq!(described, [true, false, false]);
    let age = |name| (lab.now.wall() - of(name).last().unwrap().time()) / SECOND;
    assert!(age("ifHCInOctets") < 60 && age("ifMtu") == 39, "{}", age("ifMtu"));
    assert_eq!(of("ifHCInOctets").next().unwrap().field("unit"), Some(Value::String("By")));
    assert!(lab.shard.scraping(lab.now, &consumer.subscription).of_agent("a2").is_none());
}

/// The consumer asserts that times rise, and that only what has begun ends.
#[test]
fn whatever_happens_the_series_that_have_not_ended_are_those_of_a_scrape() {
    for seed in 0..12 {
        let (mut random, mut lab) = (fastrand::Rng::with_seed(seed), switches(3));
        let mut consumer = Consumer::new(&mut lab, Feed::Samples, 20);
        for _ in 0..40 {
            let (number, port, word) =
                (random.u16(1..=3), random.u8(1..=3), ["x", "y"][random.usize(..2)]);
            match random.u8(..9) {
                0 => lab.device(number).silent = random.u8(..3) == 0,
                1 => _ = lab.device(number).set(&format!("{STATUS}.{port}"), Integer(1)),
                2 => _ = lab.device(number).unset(&format!("{STATUS}.{port}")),
                3 => _ = lab.device(number).set(&format!("{NAME}.{port}"), text(word)).set(SYS_NAME, text(word)),
                4 => lab.device(number).latency = random.i64(1..1_500_000),
                5 => lab.apply(&format!(
                    "agents.a{number} = {{ address = '{}', credential = 'lab', labels.site = '{word}' }}",
                    address(number)
                )),
                6 => lab.apply(&format!(
                    "monitors.traffic = {{ walk = 'ifHCInOctets', on = 'minute', {} = 'rate', priority = {port} }}",
                    if random.bool() { "filters" } else { "transforms" }
                )),
                7 => lab.apply(&format!(
                    "monitors.extra = {{ walk = 'ifOperStatus', agents = 'a{number}', on = 'start', \
                    read.ifOperStatus = {{ name = '{word}', scale = {port} }}, \
                    transforms = {{ use = 'formula', params = {{ name = 'z', value = '{word} + 1' }} }} }}"
                )),
                _ => lab.now.offset += random.i64(-900..900),
            }
            lab.run([0.0001, 0.01, 1.0, 45.0][random.usize(..4)]);
        }
        (1..=3).for_each(|number| lab.device(number).silent = true);
        lab.commons.permit_polls(lab.now.steady, i64::MAX);
        lab.run(5.0);
        let live = BTreeSet::from_iter(consumer.take(&lab).live(""));
        assert_eq!(live, scraped(&lab, &consumer.subscription), "seed {seed}");
    }
}

#[test]
fn a_column_that_hangs_the_agent_ends_only_its_own_monitors_series() {
    let (mut lab, mut consumer) = watched(1);
    lab.device(1).quirk = |exchange| {
        exchange.silent = exchange.asked.iter().any(|oid| oid.to_string().starts_with(OCTETS));
    };
    lab.run(900.0);
    assert_eq!(consumer.take(&lab).live("ifHC"), [] as [&str; 0]);
    for series in ["snmp_up{a1}", "ifMtu{a1,seldom,1,ifIndex=1}"] {
        assert!(
            consumer.series[series].iter().all(|(_, value)| value.as_deref() == Some("1")),
            "{series}"
        );
    }
}

#[test]
fn a_paused_agent_has_no_series() {
    let (mut lab, mut consumer) = watched(1);
    lab.apply(&format!(
        "agents.a1 = {{ address = '{}', credential = 'lab', enabled = false }}",
        address(1)
    ));
    lab.run(1.0);
    assert_eq!(consumer.take(&lab).live(""), [] as [&str; 0]);
}

#[test]
fn another_output_puts_no_repeat_off() {
    let (mut lab, mut consumer) = watched(1);
    lab.run(100.0);
    lab.replan(|plan| plan.subscriptions[0].monitors.push("other".into()));
    lab.run(130.0);
    assert!(consumer.take(&lab).gaps("ifMtu{a1,seldom,1,ifIndex=1}").iter().all(|&gap| gap <= 125));
}
