//! The values that are kept for people to look at.

use trapline_config::Labels;
use trapline_engine::LatestValue;
use trapline_model::time::MILLISECOND;
use trapline_snmp::WireValue::{Counter64, Integer};

use crate::device::text;
use crate::lab::{Lab, agents};

const OIDS: [&str; 2] = ["1.3.6.1.4.1.32473.1.0", "1.3.6.1.4.1.32473.2.0"];
const IF_NAME: &str = "1.3.6.1.2.1.31.1.1.1.1";
const IN_OCTETS: &str = "1.3.6.1.2.1.31.1.1.1.6";

fn look(lab: &mut Lab, agent: &str) -> Vec<LatestValue> {
    lab.shard.watch(lab.now, agent);
    let monitors = lab.shard.examine(lab.now, agent).unwrap().monitors;
    monitors.iter().flat_map(|one| one.values(&Labels::default())).collect()
}

fn texts(lab: &mut Lab, agent: &str) -> Vec<String> {
    look(lab, agent).into_iter().map(|one| one.value).collect()
}

#[test]
fn a_look_has_any_agent_of_a_fleet_polled_once_for_what_it_was_polled_before() {
    let mut lab = Lab::new(&format!(
        "{}monitors.m = {{ on = 'start', get = {OIDS:?} }}
        monitors.never = {{ on = 'news', get = '1.3.7' }}
        trap-monitors.t.filters = {{ use = 'batching-limit', params = {{ max = 9, per = '1s' }}, event = 'news' }}",
        agents(700)
    ));
    lab.run(5.0);
    lab.requests.clear();
    for agent in (1..=700).map(|number| format!("a{number}")) {
        assert!(texts(&mut lab, &agent).is_empty(), "nothing is kept unless somebody looks");
        lab.run(0.1);
        assert_eq!(texts(&mut lab, &agent), ["1", "1"]);
    }
    lab.run(5.0);
    assert_eq!(lab.requests.len(), 700);
    assert!(lab.requests.iter().all(|request| request.oids() == OIDS));
    let is_kept = |name| lab.shard.examine(lab.now, name).unwrap().monitors[0].time().is_some();
    assert_eq!(["a200", "a201"].map(is_kept), [false, true]);
}

#[test]
fn a_look_sends_nothing_outside_a_window() {
    let mut lab = Lab::new(&format!(
        "{}schedules.tick = {{ every = '10s', window = {{ from = '00:00', to = '00:01' }} }}
        monitors.m = {{ on = 'tick', get = {OIDS:?} }}",
        agents(1)
    ));
    lab.run(120.0);
    assert!(!std::mem::take(&mut lab.requests).is_empty());
    look(&mut lab, "a1");
    lab.run(5.0);
    assert!(lab.requests.is_empty());
}

#[test]
fn a_poll_is_shown_whole_or_not_at_all_until_nobody_has_looked_for_long() {
    let agent = agents(1).replace(" }", ", max-oids = 1, max-in-flight = 1 }");
    let mut lab = Lab::new(&format!(
        "{agent}schedules.tick.every = '1h'\nmonitors.m = {{ on = ['start', 'tick'], get = {OIDS:?} }}"
    ));
    lab.device(1).latency = 300 * MILLISECOND;
    lab.run(0.45);
    let mut counts = Vec::new();
    for _ in 0..20 {
        counts.push(look(&mut lab, "a1").len());
        lab.run(0.1);
    }
    counts.dedup();
    assert_eq!(counts, [0, 2]);
    lab.run(7200.0);
    assert!(look(&mut lab, "a1").is_empty());
}

#[test]
fn five_thousand_ports_come_with_their_labels_computed_names_and_rates() {
    let mut lab = Lab::new(&format!(
        "{}[monitors.m]
        on = 'start'
        walk = ['ifHCInOctets', '1.3.7']
        label-with = ['ifName']
        read.'1.3.7' = {{ name = '_halves' }}
        transforms = [{{ use = 'formula', params = {{ name = 'wholes', value = '_halves / 2', keep = true }} }}]",
        agents(1)
    ));
    let set = |lab: &mut Lab, count| {
        for port in 1..=5_000 {
            lab.device(1).set(&format!("{IN_OCTETS}.{port}"), Counter64(count));
            lab.device(1).set(&format!("{IF_NAME}.{port}"), text("eth"));
        }
    };
    set(&mut lab, 0);
    lab.device(1).set("1.3.7.1", Integer(6));
    look(&mut lab, "a1");
    lab.run(100.0);
    set(&mut lab, 50_000);
    lab.shard.poll_now(lab.now, "a1", None);
    lab.run(5.0);
    let (ports, others): (Vec<_>, Vec<_>) =
        look(&mut lab, "a1").into_iter().partition(|one| one.oid.starts_with(IN_OCTETS));
    assert_eq!(ports.len(), 5_000);
    for port in ports {
        assert_eq!(port.labels.unwrap()["ifName"], "eth");
        assert!((490.0..510.0).contains(&port.rate.unwrap()), "{:?}", port.rate);
    }
    let others = Vec::from_iter(others.iter().map(|one| (one.name.as_deref(), &*one.value)));
    assert_eq!(others, [(Some("wholes"), "3")]);
}

#[test]
fn the_first_look_has_the_rates_that_the_filter_knows_and_columns_hold_the_same() {
    let mut lab = Lab::new(&format!(
        "{}[monitors.m]
        on = 'start'
        get = {OIDS:?}
        walk = ['ifHCInOctets']
        label-with = ['ifName']
        filters = [{{ use = 'rate', params = {{ scale = 8 }} }}]",
        agents(1)
    ));
    let set = |lab: &mut Lab, count: u64| {
        for port in 1..=2 {
            lab.device(1).set(&format!("{IN_OCTETS}.{port}"), Counter64(count * port));
            lab.device(1).set(&format!("{IF_NAME}.{port}"), text("eth"));
        }
    };
    set(&mut lab, 100_000);
    lab.run(100.0);
    set(&mut lab, 150_000);
    look(&mut lab, "a1");
    lab.run(1.0);
    let mut listed = look(&mut lab, "a1");
    listed.sort_by(|a, b| a.oid.cmp(&b.oid));
    let rates = Vec::from_iter(listed.iter().map(|one| Some((one.rate? / 100.0).round())));
    assert_eq!(rates, [Some(5.0), Some(10.0), None, None], "in hundreds of octets, not in bits");

    let all = lab.shard.examine(lab.now, "a1").unwrap().monitors[0].columns(&Labels::default());
    let mut unpacked = Vec::new();
    for column in &all.columns {
        for (at, row) in column.rows.iter().map(|&row| &all.rows[row]).enumerate() {
            let (oid, rate) = (column.oid.clone() + &row.suffix, column.rates.get(at).copied());
            unpacked.push((oid, column.values[at].clone(), row.labels.clone(), rate.flatten()));
        }
    }
    unpacked.sort_by(|a, b| a.0.cmp(&b.0));
    let listed = listed.into_iter().map(|one| (one.oid, one.value, one.labels, one.rate));
    assert_eq!(unpacked, Vec::from_iter(listed));
}

#[test]
fn a_look_gives_the_outputs_no_rate_over_a_short_time() {
    for seconds in (60..120).step_by(7) {
        let mut lab = Lab::new(&format!(
            "{}schedules.tick.every = '1m'
            monitors.m = {{ on = 'tick', get = {OIDS:?}, filters = 'rate' }}",
            agents(1)
        ));
        lab.run(seconds.into());
        let looks = (0..60).take_while(|_| {
            lab.run(1.0);
            look(&mut lab, "a1").is_empty()
        });
        assert!(looks.count() <= 17, "after {seconds} s");
        lab.run(120.0);
        let times = Vec::from_iter(lab.requests.iter().map(|request| request.time));
        let least = times.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap();
        assert!(least >= 15_000 * MILLISECOND, "{least} after {seconds} s");
    }
}
